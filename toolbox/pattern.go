package toolbox

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/errand-go/errand"
)

// A pattern is a regular expression, with what speeds up the search for it.
type pattern struct {
	re      *regexp.Regexp
	needles [][]byte // a matching line has one of them; none means that any line may match
	fold    bool     // the needles are to be sought in lower-case text
}

func newPattern(expression string, ignoreCase bool) (*pattern, error) {
	if ignoreCase {
		expression = "(?i)" + expression
	}
	re, err := regexp.Compile(expression)
	if err != nil {
		return nil, errand.Retry("pattern: %v", err)
	}
	p := &pattern{re: re}
	tree, _ := syntax.Parse(expression, syntax.Perl) // as Compile just did
	for _, needle := range p.needed(tree) {
		if p.fold {
			p.needles = append(p.needles, lower(nil, []byte(needle)))
		} else {
			p.needles = append(p.needles, []byte(needle))
		}
	}
	return p, nil
}

// needed returns texts of which each match of re holds at least one, or nil if it knows of none.
func (p *pattern) needed(re *syntax.Regexp) (texts []string) {
	switch re.Op {
	case syntax.OpLiteral:
		fold := re.Flags&syntax.FoldCase != 0
		p.fold = p.fold || fold
		// Only ASCII is folded, and U+FFFD also matches bytes that are not UTF-8.
		parts := strings.FieldsFunc(string(re.Rune), func(r rune) bool {
			return r == utf8.RuneError || fold && r >= utf8.RuneSelf
		})
		if len(parts) > 0 {
			return []string{slices.MaxFunc(parts, byLength)}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return p.needed(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return p.needed(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if t := p.needed(sub); t != nil &&
				(texts == nil || len(slices.MinFunc(t, byLength)) > len(slices.MinFunc(texts, byLength))) {
				texts = t
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			t := p.needed(sub)
			if texts = append(texts, t...); t == nil || len(texts) > 32 {
				return nil
			}
		}
	}
	return texts
}

func byLength(a, b string) int { return len(a) - len(b) }

// excerpt returns a line, or the part of a long one where it matches.
func (p *pattern) excerpt(line []byte) []byte {
	const width = 400
	if len(line) <= width {
		return line
	}
	from := len(cut(line, max(0, p.re.FindIndex(line)[0]-width/4)))
	return fmt.Appendf(nil, "[from byte %d of %d] %s", from, len(line), cut(line[from:], width))
}
