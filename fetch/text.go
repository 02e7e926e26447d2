package fetch

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// toText returns the text of a body, and of HTML as Markdown.
func toText(u *url.URL, contentType string, body []byte) (string, error) {
	sniffed := http.DetectContentType(body)
	mediaType, _, _ := mime.ParseMediaType(cmp.Or(contentType, sniffed)) // a bad one is taken for plain text
	if !strings.HasPrefix(sniffed, "text/") && !strings.HasPrefix(mediaType, "text/") {
		return "", fmt.Errorf("it is not text, but %.100s", mediaType)
	}
	encoding, name, certain := charset.DetermineEncoding(body, contentType)
	if !certain && name == "windows-1252" && utf8.Valid(body) { // that is its guess if the first 1,024 bytes are ASCII
		encoding = unicode.UTF8
	}
	body, _, err := transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), body)
	if err != nil || mediaType != "text/html" && mediaType != "application/xhtml+xml" {
		return string(bytes.ToValidUTF8(body, []byte("\uFFFD"))), err
	}
	return markdown(u, body)
}
