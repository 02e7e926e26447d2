package toolbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand-go/errand"
)

// A walk lists the files under a folder that match a pattern and that Git would not ignore.
// It follows no link to a folder.
type walk struct {
	root    *os.Root
	start   string // the folder: empty, or with a slash at its end
	pattern string // relative to start
	// withheld reports whether rules leave a file out, given its name and its real one.
	withheld  func(name, real string) bool
	noSecrets bool // it skips the files that usually hold secrets

	realStart string
	skipped   []string
	leftOut   int
}

// prefix returns what comes before the names in a folder.
func prefix(dir string) string {
	if dir == "." {
		return ""
	}
	return dir + "/"
}

// Each name is matched against every spelling of a pattern.
const maxPatternBytes, maxSpellings = 4096, 256

// spellings returns in how many ways the braces of a valid pattern can be filled in, or more than maxSpellings.
func spellings(pattern string) int {
	type group struct{ closed, current int } // the spellings of its choices so far, and of the last
	open := []group{{0, 1}}
	for i := 0; i < len(pattern); i++ {
		top := &open[len(open)-1]
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '[':
			for i++; i < len(pattern) && pattern[i] != ']'; i++ {
				if pattern[i] == '\\' {
					i++
				}
			}
		case c == '{':
			open = append(open, group{0, 1})
		case c == ',' && len(open) > 1:
			*top = group{top.closed + top.current, 1}
		case c == '}' && len(open) > 1:
			open = open[:len(open)-1]
			outer := &open[len(open)-1]
			outer.current = min(outer.current*(top.closed+top.current), maxSpellings+1)
		}
	}
	return open[0].current
}

func newWalk(root *os.Root, dir, pattern string) (*walk, error) {
	if !doublestar.ValidatePattern(pattern) {
		return nil, errand.Retry("%q is not a valid glob pattern", pattern)
	}
	if len(pattern) > maxPatternBytes || spellings(pattern) > maxSpellings {
		return nil, errand.Retry("the glob pattern is too long, or its braces give more than %d choices", maxSpellings)
	}
	// What the pattern spells out need not be searched for.
	base, rest := doublestar.SplitPattern(pattern)
	if !strings.HasPrefix(base, "/") {
		base = dir + "/" + base
	}
	if _, err := root.Stat(dir); err != nil {
		return nil, failure(dir, err)
	}
	dir, err := local(root.Name(), base)
	if err != nil {
		return nil, errand.Fail("%s is outside the root folder", pattern)
	}
	return &walk{root: root, start: prefix(dir), realStart: prefix(realName(root, dir)), pattern: rest}, nil
}

// run calls visit with each file, in order of name, until it returns false.
func (w *walk) run(ctx context.Context, visit func(name string) bool) error {
	var rules ignoreRules
	if data, err := readFile(w.root, ".git/info/exclude", nil); err == nil {
		rules = rules.with("", data)
	}
	for i := range len(w.start) {
		if i == 0 || w.start[i-1] == '/' {
			if data, err := readFile(w.root, w.start[:i]+".gitignore", nil); err == nil {
				rules = rules.with(w.start[:i], data)
			}
		}
	}
	dir, err := w.root.OpenRoot(w.start + ".")
	if errors.Is(err, fs.ErrNotExist) { // a folder that only the pattern names
		return nil
	} else if err != nil {
		return failure(strings.TrimSuffix(w.start, "/"), err)
	}
	w.folder(ctx, dir, w.start, rules, visit)
	return ctx.Err()
}

// folder walks dir, whose names begin with at, and closes it.
func (w *walk) folder(ctx context.Context, dir *os.Root, at string, rules ignoreRules, visit func(string) bool) bool {
	defer dir.Close()
	entries, err := readDir(dir)
	if err != nil {
		w.skip(at, err)
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".gitignore" }) {
		if data, err := readFile(dir, ".gitignore", nil); err == nil {
			rules = rules.with(at, data)
		}
	}
	deeper := strings.Contains(w.pattern, "**") || strings.Count(at[len(w.start):], "/") < strings.Count(w.pattern, "/")
	for _, e := range entries {
		name := at + e.Name()
		switch {
		case ctx.Err() != nil:
			return false
		case e.Name() == ".git":
		case e.IsDir():
			if !deeper || rules.ignore(name, true) {
				continue
			}
			if sub, err := dir.OpenRoot(e.Name()); err != nil {
				w.skip(name, err)
			} else if !w.folder(ctx, sub, name+"/", rules, visit) {
				return false
			}
		case doublestar.MatchUnvalidated(w.pattern, name[len(w.start):]) && !rules.ignore(name, false) && w.isFile(e, name):
			if w.admits(e, name) && !visit(name) {
				return false
			}
		}
	}
	return ctx.Err() == nil
}

func readDir(dir *os.Root) ([]fs.DirEntry, error) {
	f, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	entries, err := listFolder(f)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

func (w *walk) isFile(e fs.DirEntry, name string) bool {
	if e.Type()&fs.ModeSymlink == 0 {
		return e.Type().IsRegular()
	}
	info, err := w.root.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// admits reports whether a file may be visited, and notes one that may not.
func (w *walk) admits(e fs.DirEntry, name string) bool {
	real := w.realStart + name[len(w.start):]
	if e.Type()&fs.ModeSymlink != 0 {
		real = realName(w.root, name)
	}
	switch {
	case w.withheld(name, real):
		w.leftOut++
	case w.noSecrets && (looksSecret(name) || real != name && looksSecret(real)):
		w.skip(name, errSecret)
	default:
		return true
	}
	return false
}

func (w *walk) skip(name string, err error) {
	w.skipped = append(w.skipped, failure(name, err).Error())
}
