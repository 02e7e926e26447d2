package toolbox

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// A model sees neither a file's byte order mark nor its carriage returns, so its changes keep both.

var utf16Marks = map[string]encoding.Encoding{
	"\xff\xfe": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"\xfe\xff": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

// encodeLike returns text in the encoding of a file's old content.
func encodeLike(old []byte, text string) ([]byte, error) {
	const mark = "\uFEFF"
	if bytes.HasPrefix(old, []byte(mark)) {
		return []byte(mark + strings.TrimPrefix(text, mark)), nil
	}
	for begin, e := range utf16Marks {
		if bytes.HasPrefix(old, []byte(begin)) {
			return e.NewEncoder().Bytes([]byte(strings.TrimPrefix(text, mark)))
		}
	}
	return []byte(text), nil
}

func allCRLF(text string) bool {
	crlf := strings.Count(text, "\r\n")
	return crlf > 0 && crlf == strings.Count(text, "\n")
}

var toCRLF = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")

var errNotUTF8 = errors.New(
	"it is not UTF-8, so the change would damage its other characters: use edit with ASCII text, or convert the file first")

func isASCII(text string) bool { return utf8.RuneCountInString(text) == len(text) }
