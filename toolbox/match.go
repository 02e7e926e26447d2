package toolbox

import (
	"bytes"
	"context"
	"iter"
	"slices"
)

// A matcher finds the lines that match a pattern, for one goroutine. Package regexp is slow, so it
// is shown only lines that hold text which every match needs.
type matcher struct {
	*pattern
	folded []byte
}

func (p *pattern) matcher() *matcher { return &matcher{pattern: p} }

var lowerCase = func() (table [256]byte) {
	for i := range table {
		table[i] = byte(i)
		if 'A' <= i && i <= 'Z' {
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

// lines yields each matching line with its number.
func (m *matcher) lines(ctx context.Context, data []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		haystack, needles := data, m.needles
		if m.fold && needles != nil {
			m.folded = lower(m.folded, data)
			haystack = m.folded
			// The long s and the Kelvin sign are the only other letters that fold to ASCII.
			needles = append(slices.Clip(needles), []byte("\u017F"), []byte("\u212A"))
		}
		next := slices.Repeat([]int{-1}, len(needles)) // where each was last found
		number, counted := 1, 0
		for at, tried := 0, 0; at < len(data); tried++ {
			if tried%256 == 255 && ctx.Err() != nil {
				return
			}
			if needles != nil {
				for i, needle := range needles {
					if next[i] < at {
						next[i] = at + bytes.Index(haystack[at:], needle)
						if next[i] < at {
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
			if text := trimEnd(line); m.re.Match(text) {
				number, counted = number+bytes.Count(data[counted:at], newline), at
				if !yield(number, text) {
					return
				}
			}
			at += len(line) + 1
		}
	}
}
