package wire

import (
	"net/http"
	"slices"

	"github.com/errand-go/errand/chat"
)

var (
	// fileWords matches, in lower case, a refusal that speaks of a file.
	fileWords = Pattern(`\b(images?|image_\w+|\w+_image|vision|multi-?modal\w*|modalit\w+|mmproj|pdfs?|` +
		`documents?|files?|file_(data|url|uri)|input_file|(input_)?audio|videos?|media|media_type|mime_?(type)?|base64|` +
		`inline_?data|vlm)\b|content\S* (must|should) be a (valid )?string|only (supports? )?text|text[- ]only|` +
		`(download|fetch).{0,30}(url|http)|unsupported content|content.{0,12}\btype\b|invalid message format`)
	// unfitWords tells those refusals apart from an unknown model or an outage, whose statuses some servers use.
	unfitWords = Pattern(`support|missing data required|unknown format|` +
		`(failed|unable) to (process|decode|load|read) (the |input )?(image|audio)`)
	// vagueWords matches the refusals that give no cause.
	vagueWords = Pattern(`^\W*(request contains an invalid argument|param incorrect|invalid api parameter.*|` +
		`provider returned error|bad request|invalid request)?\W*$`)
)

// blamesFile reports whether a refusal of a request that holds files is about them.
func blamesFile(status int, words string) bool {
	switch {
	case status == http.StatusRequestEntityTooLarge, status == http.StatusUnsupportedMediaType:
		return true
	case status == http.StatusNotFound, status >= http.StatusInternalServerError:
		return fileWords().MatchString(words) && unfitWords().MatchString(words)
	case status != http.StatusBadRequest && status != http.StatusUnprocessableEntity:
		return false
	}
	return fileWords().MatchString(words) && !ContainsAny(words, "schema", "tools[", "tools.") ||
		vagueWords().MatchString(words) || ContainsAny(words, "payload size")
}

// holdsFiles reports whether a request has a file that is not sent as text.
func holdsFiles(req *chat.Request) bool {
	isBinary := func(f chat.File) bool { return !isText(&f) }
	return slices.ContainsFunc(req.Messages, func(m chat.Message) bool {
		return slices.ContainsFunc(m.Parts, func(p chat.Part) bool {
			return p.File != nil && isBinary(*p.File) || p.Result != nil && slices.ContainsFunc(p.Result.Files, isBinary)
		})
	})
}
