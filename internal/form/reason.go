package form

import (
	"cmp"

	"github.com/errand-go/errand/journal"
)

var askers = map[journal.Asker]string{
	journal.AskedByValidator: "The tool's validator asks.",
	journal.AskedByHook:      "A hook asks.",
	journal.AskedByBody:      "The tool asked as it ran.",
}

// Reason says in words why a call waits for approval. They are not escaped.
func Reason(r journal.Reason) string {
	if r.From == journal.AskedByRule {
		return "A rule asks: " + r.Text
	}
	return cmp.Or(r.Text, askers[r.From])
}
