package thread

import (
	"cmp"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// An errorMask keeps from clients the real errors that [errand.Agent.RevealErrors] puts in results for a
// model. A journal has the public text of such results. In format 1 it has only the failures
// themselves, whose words the mask takes out.
type errorMask struct {
	on       bool
	failures []*journal.Failure
}

func (v *errorMask) learn(e *journal.Event) {
	if e.Run != nil {
		v.on = e.Run.Version == 1
	}
	switch {
	case !v.on:
	case e.Failure != nil && e.Task != "":
		v.failures = append(v.failures, e.Failure)
	case e.Run != nil && e.Run.Earlier != nil:
		for _, t := range e.Run.Earlier.Tasks {
			if t.Failure != nil {
				v.failures = append(v.failures, t.Failure)
			}
		}
	}
}

// result returns a settled call's result as a client may see it.
func (v *errorMask) result(e *journal.Event) *chat.Result {
	r := *e.Result
	r.Text = cmp.Or(e.Public, r.Text)
	for _, f := range slices.Backward(v.failures) { // the later ones may quote the earlier
		if message := strings.TrimSuffix(f.Message, "."); !strings.Contains(f.Public, message) {
			r.Text = strings.ReplaceAll(r.Text, message, strings.TrimSuffix(f.Public, "."))
		}
	}
	return &r
}
