package fetch

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/errand-go/errand"
)

const pageBytes = 20_000

// page returns the part of a text that begins at offset, and ends with a line if it can.
func page(text string, offset int) (string, error) {
	if offset < 0 || offset >= len(text) {
		return "", errand.Retry("offset must be between 0 and %d.", len(text)-1)
	}
	from := runeStart(text, offset)
	if len(text)-from <= pageBytes {
		return text[from:], nil
	}
	to := runeStart(text, from+pageBytes)
	if end := strings.LastIndexByte(text[from:to], '\n'); end > pageBytes/2 {
		to = from + end + 1
	}
	return text[from:to] + fmt.Sprintf("\n[Bytes %d to %d of %d. Go on with offset=%[2]d.]", from, to, len(text)), nil
}

func runeStart(text string, i int) int {
	for i > 0 && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}

// recent holds the last few long texts, so that their later pages fit the first and cost no request.
type recent struct {
	mu    sync.Mutex
	texts []recentText
}

const maxRecent = 4

// A pageKey keeps one task's pages from another, whose rules may differ.
type pageKey struct{ run, task, url string }

type recentText struct {
	key  pageKey
	text string
}

func (r *recent) get(key pageKey) (text string, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.texts, func(t recentText) bool { return t.key == key }); i >= 0 {
		return r.texts[i].text, true
	}
	return "", false
}

func (r *recent) put(key pageKey, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.texts = slices.DeleteFunc(r.texts, func(t recentText) bool { return t.key == key })
	if len(text) > pageBytes {
		r.texts = append(r.texts, recentText{key, text})
	}
	r.texts = slices.Delete(r.texts, 0, max(len(r.texts)-maxRecent, 0))
}
