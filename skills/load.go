package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand-go/errand/internal/frontmatter"
	"github.com/errand-go/errand/internal/textfile"
)

// A Skill is a folder with instructions for one kind of task, and the files that they refer to.
type Skill struct {
	Name string
	// Description tells a model when to load the skill.
	Description  string
	Instructions string
	// Dir is the absolute path of its folder. A skill that has no files needs none.
	Dir string
}

const (
	maxDepth       = 4    // of a skill's folder under the one that is named
	maxDescription = 1024 // characters, as the format has it
)

// Load reads the skills in some folders, each of which is one skill or has skills below it. It leaves out
// those with "disable-model-invocation: true". Of two with one name, the first is taken.
//
// The error names each skill that could not be loaded, and comes with the rest.
func Load(folders ...string) ([]Skill, error) {
	var l loader
	for _, folder := range folders {
		if dir, err := filepath.Abs(folder); err != nil {
			l.fail(folder, err)
		} else {
			l.walk(dir, 0)
		}
	}
	return l.skills, errors.Join(l.errs...)
}

type loader struct {
	skills []Skill
	seen   map[string]bool // folders, after links
	errs   []error
}

func (l *loader) fail(path string, err error) {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	l.errs = append(l.errs, fmt.Errorf("%s: %w", path, err))
}

func (l *loader) walk(dir string, depth int) {
	real, err := filepath.EvalSymlinks(dir)
	if l.seen[real] {
		return
	}
	var entries []fs.DirEntry
	if err == nil {
		entries, err = os.ReadDir(dir)
	}
	if err != nil {
		l.fail(dir, err)
		return
	}
	if l.seen == nil {
		l.seen = map[string]bool{}
	}
	l.seen[real] = true
	i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), "SKILL.md") })
	if i >= 0 {
		l.add(dir, entries[i].Name())
		return
	}
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		if depth == maxDepth || slices.Contains([]string{".git", "node_modules", "__MACOSX"}, e.Name()) {
			continue
		}
		if info, err := os.Stat(path); err != nil || info.IsDir() { // a link that leads nowhere is reported
			l.walk(path, depth+1)
		}
	}
}

func (l *loader) add(dir, file string) {
	path := filepath.Join(dir, file)
	text, err := textfile.Read(openLinked, path)
	if err != nil {
		l.fail(path, err)
		return
	}
	s, forModels, err := parse(text)
	s.Name, s.Dir = cmp.Or(s.Name, filepath.Base(dir)), dir
	switch first := slices.IndexFunc(l.skills, func(other Skill) bool { return other.Name == s.Name }); {
	case err != nil:
		l.fail(path, err)
	case first >= 0:
		l.fail(path, fmt.Errorf("there is already a skill named %q, in %s", s.Name, l.skills[first].Dir))
	case forModels:
		l.skills = append(l.skills, s)
	}
}

// openLinked opens a regular file, wherever a link to it leads.
func openLinked(path string) (*os.File, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	return textfile.InFolder(filepath.Dir(path))(filepath.Base(path))
}

// parse reads a SKILL.md. Keys that it does not know, such as allowed-tools, have no effect.
func parse(text string) (s Skill, forModels bool, err error) {
	const manualKey = "disable-model-invocation"
	front, first, body, err := frontmatter.Split(text)
	if err != nil {
		return s, false, err
	}
	s.Instructions, forModels = body, true
	entries, _ := frontmatter.Entries(front, first, func(key string) bool { return key == "name" || key == manualKey })
	for _, e := range entries {
		value := strings.Join(strings.Fields(e.Prose()), " ")
		uncommented, _, _ := strings.Cut(value, " #")
		switch strings.ToLower(e.Key) {
		case "name":
			s.Name = fmt.Sprintf("%.64s", uncommented)
		case "description":
			s.Description = fmt.Sprintf("%.*s", maxDescription, value)
		case manualKey:
			forModels = !strings.EqualFold(uncommented, "true")
		}
	}
	if s.Description == "" && forModels {
		err = errors.New("it has no description, by which a model would choose it")
	}
	return s, forModels, err
}
