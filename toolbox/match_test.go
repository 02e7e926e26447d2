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
	f.Fuzz(func(t *testing.T, pattern, text string, ignoreCase bool) {
		m, err := newMatcher(pattern, ignoreCase)
		if err != nil {
			return
		}
		var got, want []int
		for at := range m.lines(context.Background(), []byte(text), new([]byte)) {
			got = append(got, at)
		}
		at := 0
		for line := range bytes.Lines([]byte(text)) {
			if m.re.Match(trimEnd(line)) {
				want = append(want, at)
			}
			at += len(line)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got the lines at %v, want %v", got, want)
		}
	})
}
