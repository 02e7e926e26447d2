package toolbox

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// An ignoreRule is one line of a .gitignore file.
type ignoreRule struct {
	dir                       string // of the file: empty, or with a slash at its end
	pattern                   string
	negated, folder, anchored bool
}

// ignoreRules are in rising order of precedence.
type ignoreRules []ignoreRule

// literalBraces escapes what doublestar gives a meaning to and Git does not.
var literalBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

// with returns the rules followed by those of a file in dir.
func (rules ignoreRules) with(dir string, file []byte) ignoreRules {
	rules = slices.Clip(rules)
	for line := range strings.Lines(strings.TrimPrefix(string(file), "\uFEFF")) {
		line = strings.TrimRight(line, "\r\n")
		for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
			line = line[:len(line)-1]
		}
		if line == "" || line[0] == '#' {
			continue
		}
		r := ignoreRule{dir: dir}
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.folder = strings.CutSuffix(line, "/")
		if strings.HasSuffix(line, "/**") { // what is inside, not the folder itself
			line += "/*"
		}
		r.anchored, r.pattern = strings.Contains(line, "/"), literalBraces.Replace(strings.TrimPrefix(line, "/"))
		if doublestar.ValidatePattern(r.pattern) {
			rules = append(rules, r)
		}
	}
	return rules
}

func (rules ignoreRules) ignore(name string, isDir bool) bool {
	base := path.Base(name)
	for _, r := range slices.Backward(rules) {
		subject := base
		if r.anchored {
			subject = name[len(r.dir):]
		}
		if (isDir || !r.folder) && doublestar.MatchUnvalidated(r.pattern, subject) {
			return !r.negated
		}
	}
	return false
}
