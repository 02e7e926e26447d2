package public

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/errand-go/errand/chat"
)

// URL returns a file's URL, or its data as one.
func URL(f chat.File) string {
	if f.URL != "" {
		return f.URL
	}
	return "data:" + f.MediaType + ";base64," + base64.StdEncoding.EncodeToString(f.Data)
}

// FileAt reads a client's file. Any scheme but data, http and https could make a provider read
// the server's own storage, and is refused.
func FileAt(address, mediaType, name string) (chat.File, error) {
	f := chat.File{MediaType: mediaType, Name: name}
	if rest, ok := strings.CutPrefix(address, "data:"); ok {
		given, encoded, found := strings.Cut(rest, ";base64,")
		data, err := base64.StdEncoding.DecodeString(encoded)
		if !found || err != nil {
			return f, Bad("a file's data is not in base64")
		}
		f.MediaType, f.Data = cmp.Or(mediaType, given), data
		return f, nil
	}
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return f, Bad("a file must be given as data or as an http or https URL, not as %.40q", address)
	}
	f.URL = address
	return f, nil
}
