package thread

import (
	"slices"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A veil takes out of results the real errors that [errand.Agent.RevealErrors] puts there for a model.
type veil struct {
	on       bool
	failures []*journal.Failure
}

func reveals(a *errand.Agent, seen map[*errand.Agent]bool) bool {
	if a == nil || seen[a] {
		return false
	}
	seen[a] = true
	return a.RevealErrors || slices.ContainsFunc(a.Subagents, func(s errand.Subagent) bool { return reveals(s.Agent, seen) })
}

func (v *veil) learn(e *journal.Event) {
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
func (v *veil) result(e *journal.Event) *chat.Result {
	r := *e.Result
	for _, f := range slices.Backward(v.failures) { // the later ones may quote the earlier
		if message := strings.TrimSuffix(f.Message, "."); !strings.Contains(f.Public, message) {
			r.Text = strings.ReplaceAll(r.Text, message, strings.TrimSuffix(f.Public, "."))
		}
	}
	return &r
}
