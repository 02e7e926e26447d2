// Package instructions gives agents the instructions that a project keeps for them: in each folder
// its AGENTS.md, or else its CLAUDE.md.
//
// The root folder's file follows an agent's own instructions. That of a folder below it comes with the result
// of the first call that touches the folder. Compaction keeps both.
package instructions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/textfile"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/toolbox"
)

// A Project is a folder with instructions. It must not be copied once it is in use.
type Project struct {
	// Root is the folder, which should be that of the file tools. The default is the current one.
	Root string
	// Warn is told, once, of each file that cannot be loaded. The default logs to [slog.Default].
	Warn func(string)

	warned sync.Map
}

// AddTo gives an agent the project's instructions, which are read afresh for each run or task. Call it once
// the agent has its tools. Its subagents are left as they are, but for those that its model makes on the spot,
// which get the files of the folders that they touch.
func (p *Project) AddTo(a *errand.Agent) {
	own := a.MoreInstructions
	a.MoreInstructions = func(ctx context.Context) (text string, err error) {
		if own != nil {
			text, err = own(ctx)
		}
		if name, rules := p.read(ctx, "."); rules != "" {
			text += fmt.Sprintf("\n\nThe project's instructions, from %s:\n\n%s", name, rules)
		}
		return strings.TrimSpace(text), err
	}
	a.Tools = p.watch(a.Tools, false)
	if a.Improvise != nil {
		a.Improvise = new(*a.Improvise)
		a.Improvise.Tools = p.watch(a.Improvise.Tools, true)
	}
}

// watch returns tools that also give the instructions for the paths which their subjects name.
func (p *Project) watch(tools []errand.Tool, withRoot bool) (watched []errand.Tool) {
	for _, t := range tools {
		if subject := t.Subject; subject != nil {
			t.Subject = func(ctx context.Context, args json.RawMessage) (errand.Subject, error) {
				s, err := subject(ctx, args)
				for _, target := range s.Targets {
					if target.Kind == journal.Path && !target.Hidden && filepath.IsLocal(target.Text) {
						p.touch(ctx, target.Text, withRoot)
					}
				}
				return s, err
			}
		}
		watched = append(watched, t)
	}
	return watched
}

// touch gives the instructions of each folder that holds a path. That of a folder ends with a slash.
func (p *Project) touch(ctx context.Context, touched string, withRoot bool) {
	for dir := path.Dir(touched); dir != "." || withRoot; dir = path.Dir(dir) {
		if name, rules := p.read(ctx, dir); rules != "" {
			errand.Instruct(ctx, dir+"/", fmt.Sprintf("%s says, for the files under %s/:\n\n%s", name, dir, rules))
		}
		withRoot = withRoot && dir != "."
	}
}

// pointer is a file that only names another, as an import does, or a link that Git on Windows has checked out.
var pointer = regexp.MustCompile(`^@?([\w./-]+\.md)$`)

var baseNames = []string{"AGENTS.md", "CLAUDE.md"}

// Files returns the paths of the root folder's instructions and of the files that they lead to,
// for [toolbox.Sandbox.ReadOnly].
func (p *Project) Files() (paths []string) {
	names := slices.Clone(baseNames)
	for _, name := range baseNames {
		text, _ := textfile.Read(textfile.InFolder(cmp.Or(p.Root, ".")), name) // a run warns of a failure
		if other := pointer.FindStringSubmatch(strings.TrimSpace(text)); other != nil {
			names = append(names, other[1])
		}
	}
	for _, name := range names {
		if file, err := filepath.EvalSymlinks(filepath.Join(p.Root, name)); err == nil {
			paths = append(paths, file)
		}
	}
	return paths
}

// read returns the first of a folder's files that has instructions.
func (p *Project) read(ctx context.Context, dir string) (name, text string) {
	for _, base := range baseNames {
		name = path.Join(dir, base)
		if _, err := os.Lstat(filepath.Join(p.Root, name)); err != nil {
			continue
		}
		text = p.readFile(ctx, name)
		if other := pointer.FindStringSubmatch(text); other != nil {
			name = path.Join(dir, other[1])
			text = p.readFile(ctx, name)
		}
		if text != "" {
			return name, text
		}
	}
	return "", ""
}

// readFile returns the text of a file that should be there, or warns.
func (p *Project) readFile(ctx context.Context, name string) string {
	text, err := textfile.Read(textfile.InFolder(cmp.Or(p.Root, ".")), name)
	if err == nil {
		err = p.mayRead(ctx, name)
	}
	if err == nil {
		return strings.TrimSpace(text)
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	p.warn(fmt.Sprintf("%s is left out: %v", filepath.Join(p.Root, name), err))
	return ""
}

// mayRead refuses a file that the tool "read" would not give unasked, such as a link to a secret.
func (p *Project) mayRead(ctx context.Context, name string) error {
	args, _ := json.Marshal(map[string]string{"path": name}) // a text always can be
	s, err := toolbox.Read(p.Root).Subject(ctx, args)
	if err != nil {
		return err
	}
	if denied, asked := errand.Restricted(ctx, "read", s); denied || asked {
		return errors.New("a rule keeps it from being read unasked")
	}
	if s.Targets[0].Sensitive != "" {
		return errors.New("it is, or leads to, a file that usually holds secrets")
	}
	return nil
}

func (p *Project) warn(text string) {
	switch _, told := p.warned.LoadOrStore(text, true); {
	case told:
	case p.Warn != nil:
		p.Warn(text)
	default:
		slog.Warn(text)
	}
}
