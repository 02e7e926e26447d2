package toolbox

import (
	"bytes"
	"context"
	"slices"
	"testing"
)

// The needles only save time: the lines are those that trying each one would give.
func FuzzMatcher(f *testing.F) {
	f.Add(`foo|ba[rz]+`, "foo\nx\r\nbazz", false)
	f.Add(`mask é`, "MA\u017F\u212A É\nmask e", true)
	f.Add(`a(?i:b)C{2,}|^$`, "aBCC\n\nabcc\n", false)
	f.Add("a\uFFFDb?\n?", "a\xff\n", false)
	f.Add(`\b[A-Z]{2}\d+\b|^\s+$`, "AB1\nxAB1\nAB1_\n \t\r\n\né AB12 é\néAB1x", false)
	f.Add(`(\B|[k-s]*)*?\z.|\A(?m:$)|(?s:.)[^\w]$`, "\n\u212A!\na\nab!", true)
	f.Add(`^\s*a+b|(?m)^c`, " aab\nxab\nc\n c", false)
	f.Add(`^\s*a+b`, " aab\nxab\n\n", false)
	f.Fuzz(func(t *testing.T, pattern, text string, ignoreCase bool) {
		p, err := newPattern(pattern, ignoreCase)
		if err != nil {
			return
		}
		var got, want []int
		for number := range p.matcher().lines(context.Background(), []byte(text)) {
			got = append(got, number)
		}
		number := 0
		for line := range bytes.Lines([]byte(text)) {
			number++
			if p.re.Match(trimEnd(line)) {
				want = append(want, number)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got the lines %v, want %v", got, want)
		}
	})
}
