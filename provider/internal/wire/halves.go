package wire

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
)

// Servers cut their text anywhere: between the bytes of a character, or between the two escapes
// of a surrogate pair. The pieces are kept as bytes until they are joined, a lone surrogate as
// the three bytes that UTF-8 would give it.

var (
	secondHalf = regexp.MustCompile(`^\\u[dD][c-fC-F][[:xdigit:]]{2}`)
	firstHalf  = regexp.MustCompile(`(?:^|[^\\])(?:\\\\)*(\\u[dD][89abAB][[:xdigit:]]{2})$`)
)

// unquotePiece returns the text of a JSON string that may begin or end inside a character.
func unquotePiece(v jsontext.Value) string {
	body := []byte(v[1:max(len(v)-1, 1)])
	var head, tail []byte
	if half := secondHalf.Find(body); half != nil {
		head, body = surrogateBytes(half), body[len(half):]
	}
	for len(body) > 0 && len(head) < utf8.UTFMax-1 && !utf8.RuneStart(body[0]) {
		head, body = append(head, body[0]), body[1:]
	}
	if match := firstHalf.FindSubmatch(body); match != nil {
		tail, body = surrogateBytes(match[1]), body[:len(body)-len(match[1])]
	} else {
		end := len(body) - unfinished(string(body))
		tail, body = body[end:], body[:end]
	}
	// what is still invalid is replaced
	text, _ := jsontext.AppendUnquote(head, bytes.Join([][]byte{{'"'}, body, {'"'}}, nil))
	return string(text) + string(tail)
}

func surrogateBytes(escape []byte) []byte {
	unit, _ := hex.DecodeString(string(escape[len(`\u`):])) // it was matched
	return []byte{0xED, 0x80 | unit[0]&0x0F<<2 | unit[1]>>6, 0x80 | unit[1]&0x3F}
}

// surrogateAt returns the surrogate that text begins with, or 0.
func surrogateAt(text string) rune {
	if len(text) < 3 || text[0] != 0xED || text[1] < 0xA0 {
		return 0
	}
	return 0xD000 | rune(text[1]&0x3F)<<6 | rune(text[2]&0x3F)
}

// unfinished returns how many bytes at the end of text begin a character and do not finish it.
func unfinished(text string) int {
	for n := 1; n <= min(len(text), utf8.UTFMax-1); n++ {
		if end := text[len(text)-n:]; utf8.RuneStart(end[0]) {
			if r := surrogateAt(end); !utf8.FullRuneInString(end) || r != 0 && r < 0xDC00 {
				return n
			}
			break
		}
	}
	return 0
}

// joinHalves makes valid text of joined pieces.
func joinHalves(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if first := surrogateAt(text); first != 0 {
			r, size = utf16.DecodeRune(first, surrogateAt(text[3:])), 3
			if r != utf8.RuneError {
				size = 6
			}
		}
		b.WriteRune(r)
		text = text[size:]
	}
	return b.String()
}

// wholeDeltas returns a function that passes deltas to emit, which may be nil, holding back
// the beginning of a character until its end has come.
func wholeDeltas(emit func(chat.Delta)) func(chat.Delta) {
	var held string
	return func(d chat.Delta) {
		text := held + d.Text
		end := len(text) - unfinished(text)
		d.Text, held = joinHalves(text[:end]), text[end:]
		if emit != nil && d.Text != "" {
			emit(d)
		}
	}
}
