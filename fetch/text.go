package fetch

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var metaCharset = regexp.MustCompile(`(?i)<meta[^>]+charset\s*=\s*["']?([\w-]+)`)

// toText returns the text of a body, and of HTML as Markdown.
func toText(u *url.URL, contentType string, body []byte) (string, error) {
	sniffed := http.DetectContentType(body)
	mediaType, parameters, _ := mime.ParseMediaType(cmp.Or(contentType, sniffed)) // a bad one is taken for plain text
	if !strings.HasPrefix(sniffed, "text/") && !strings.HasPrefix(mediaType, "text/") {
		return "", fmt.Errorf("it is not text, but %.100s", mediaType)
	}
	isHTML := mediaType == "text/html" || mediaType == "application/xhtml+xml"
	charset := parameters["charset"]
	if meta := metaCharset.FindSubmatch(body[:min(len(body), 4096)]); isHTML && meta != nil &&
		(charset == "" || contentType == "") {
		charset = string(meta[1])
	}
	e := encodingNamed(charset)
	if e == nil {
		return "", fmt.Errorf("its encoding, %.40s, is not supported", charset)
	}
	body, _, err := transform.Bytes(unicode.BOMOverride(e.NewDecoder()), body)
	if err != nil || !isHTML {
		return string(bytes.ToValidUTF8(body, []byte("\uFFFD"))), err
	}
	return markdown(u, body)
}

// encodingNamed knows Unicode and the encodings with a byte for each character. The tables for the
// others would add 700 kB to a program.
func encodingNamed(name string) encoding.Encoding {
	plain := strings.NewReplacer("-", "", "_", "", " ", "", "cp", "windows")
	switch name = plain.Replace(strings.ToLower(name)); name {
	case "", "utf8", "utf16", "utf16le", "utf16be", "usascii", "ascii": // UTF-16 is known by its mark
		return unicode.UTF8
	case "iso88591", "latin1":
		return charmap.Windows1252 // as browsers read it
	}
	for _, e := range charmap.All {
		if plain.Replace(strings.ToLower(fmt.Sprint(e))) == name {
			return e
		}
	}
	return nil
}
