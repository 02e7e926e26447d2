package machine

import (
	"strings"
	"testing"
	"unicode"
)

func TestASearchForWordsIgnoresCaseAsAnExpressionDoes(t *testing.T) {
	for _, r := range unicode.CaseRanges {
		for letter := rune(r.Lo); letter <= rune(r.Hi); letter++ {
			text, pattern := "a "+string(letter)+" b", "A "+string(unicode.SimpleFold(letter))
			if found := search([]entry{{text: "other"}, {text: text}}, pattern); !strings.Contains(found, text) {
				t.Errorf("%q is not found in %q", pattern, text)
			}
		}
	}
}
