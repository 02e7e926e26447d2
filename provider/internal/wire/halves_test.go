package wire

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/errand-go/errand/chat"
)

func FuzzTextCutAnywhereIsJoinedAgain(f *testing.F) {
	f.Add("a😀é\\u€", uint(2), uint(3))
	f.Add("\xed\xa0\xff", uint(1), uint(0))
	f.Fuzz(func(t *testing.T, text string, i, j uint) {
		i %= uint(len(text) + 1)
		j = i + j%(uint(len(text))-i+1)
		var whole, streamed strings.Builder
		emit := wholeDeltas(func(d chat.Delta) { streamed.WriteString(d.Text) })
		for _, piece := range []string{text[:i], text[i:j], text[j:]} {
			piece = Text([]byte(`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(piece) + `"`))
			whole.WriteString(piece)
			emit(chat.Delta{Text: piece})
		}
		got := joinHalves(whole.String())
		sound := utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' })
		if !utf8.ValidString(got) || !utf8.ValidString(streamed.String()) ||
			sound && (got != text || streamed.String() != text) {
			t.Errorf("%q came out as %q, and streamed as %q", text, got, &streamed)
		}
	})
}
