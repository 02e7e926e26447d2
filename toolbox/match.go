package toolbox

import (
	"bytes"
	"context"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// A matcher finds the lines that match a regular expression. Package regexp is slow at looking
// for where a match might be, so it is shown only lines that hold text which every match needs.
type matcher struct {
	re      *regexp.Regexp
	needles [][]byte // a matching line has one of them; none means that any line may match
	fold    bool     // the needles are to be sought in lower-case text
}

func newMatcher(pattern string, ignoreCase bool) (*matcher, error) {
	if ignoreCase {
		pattern = "(?i)" + pattern
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	tree, _ := syntax.Parse(pattern, syntax.Perl) // as Compile just did
	m := &matcher{re: re}
	for _, needle := range m.needed(tree) {
		if m.fold {
			m.needles = append(m.needles, lower(nil, []byte(needle)))
		} else {
			m.needles = append(m.needles, []byte(needle))
		}
	}
	return m, nil
}

// needed returns texts of which each match of re holds at least one, or nil if it knows of none.
func (m *matcher) needed(re *syntax.Regexp) (texts []string) {
	switch re.Op {
	case syntax.OpLiteral:
		fold := re.Flags&syntax.FoldCase != 0
		m.fold = m.fold || fold
		// Only ASCII is folded, and U+FFFD also matches bytes that are not UTF-8.
		parts := strings.FieldsFunc(string(re.Rune), func(r rune) bool { return r == utf8.RuneError || fold && r >= utf8.RuneSelf })
		if len(parts) > 0 {
			return []string{slices.MaxFunc(parts, byLength)}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return m.needed(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return m.needed(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if t := m.needed(sub); t != nil && (texts == nil || len(slices.MinFunc(t, byLength)) > len(slices.MinFunc(texts, byLength))) {
				texts = t
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			t := m.needed(sub)
			if texts = append(texts, t...); t == nil || len(texts) > 32 {
				return nil
			}
		}
	}
	return texts
}

func byLength(a, b string) int { return len(a) - len(b) }

var lowerCase = func() (table [256]byte) {
	for i := range table {
		if table[i] = byte(i); 'A' <= i && i <= 'Z' {
			table[i] += 'a' - 'A'
		}
	}
	return table
}()

// lower copies text into buf's memory with ASCII in lower case, so that offsets stay the same.
func lower(buf, text []byte) []byte {
	buf = slices.Grow(buf[:0], len(text))[:len(text)]
	for i, c := range text {
		buf[i] = lowerCase[c]
	}
	return buf
}

// lines yields each matching line with its offset. It may use scratch.
func (m *matcher) lines(ctx context.Context, data []byte, scratch *[]byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		haystack, needles := data, m.needles
		if m.fold && needles != nil {
			*scratch = lower(*scratch, data)
			haystack = *scratch
			// The long s and the Kelvin sign are the only other letters that fold to ASCII.
			needles = append(slices.Clip(needles), []byte("\u017F"), []byte("\u212A"))
		}
		next := slices.Repeat([]int{-1}, len(needles)) // where each was last found
		for at, tried := 0, 0; at < len(data); tried++ {
			if tried%256 == 255 && ctx.Err() != nil {
				return
			}
			if needles != nil {
				for i, needle := range needles {
					if next[i] < at {
						if next[i] = at + bytes.Index(haystack[at:], needle); next[i] < at {
							next[i] = len(data)
						}
					}
				}
				found := slices.Min(next)
				if found == len(data) {
					return
				}
				at += bytes.LastIndexByte(data[at:found], '\n') + 1
			}
			line, _, _ := bytes.Cut(data[at:], newline)
			if text := trimEnd(line); m.re.Match(text) && !yield(at, text) {
				return
			}
			at += len(line) + 1
		}
	}
}
