package machine

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// LimitPrefix begins the message of every limit failure.
const LimitPrefix = "usage limit exceeded: "

// limitQuota is the [journal.Failure.Limit] of a provider's quota.
const limitQuota = "quota"

// limitsOf returns the limits of t's current assignment.
func (m *Machine) limitsOf(t *Task) journal.Limits {
	l := *cmp.Or(t.limits, &m.scope(t).Limits)
	l.Requests = cmp.Or(l.Requests, defaultRequests)
	return l
}

// overLimit returns the failure that keeps t from its next request, or from its next tool
// call, and whether it is the budget of the whole run that is spent.
func (m *Machine) overLimit(t *Task, toolCall bool) (f *journal.Failure, wholeRun bool) {
	if name, bound := spentLimit(m.limitsOf(t), t.spent, toolCall); name != "" {
		return limitFailure(t, "its limit", name, bound), false
	}
	return m.overBudget(t, toolCall)
}

func limitFailure(t *Task, whose, name string, bound float64) *journal.Failure {
	amount := fmt.Sprintf("%.0f %s", bound, strings.ReplaceAll(name, "_", " "))
	if name == "cost" {
		amount = fmt.Sprintf("%g in cost", bound)
	}
	if t.looping != "" && name == "requests" {
		amount += fmt.Sprintf(" while repeating a failing call to '%s'", t.looping)
	}
	f := newFailure(t, journal.LimitFailure,
		fmt.Errorf("%sagent '%s' reached %s of %s", LimitPrefix, t.Agent, whose, amount))
	f.Limit = name
	return f
}

func spentLimit(l journal.Limits, u chat.Usage, toolCall bool) (name string, bound float64) {
	switch {
	case toolCall && reached(u.ToolCalls, l.ToolCalls):
		return "tool_calls", float64(l.ToolCalls)
	case toolCall:
	case reached(u.Requests, l.Requests):
		return "requests", float64(l.Requests)
	case reached(u.InputTokens, l.InputTokens):
		return "input_tokens", float64(l.InputTokens)
	case reached(u.OutputTokens, l.OutputTokens):
		return "output_tokens", float64(l.OutputTokens)
	case reached(u.InputTokens+u.OutputTokens, l.TotalTokens):
		return "total_tokens", float64(l.TotalTokens)
	case reached(u.Cost, l.Cost):
		return "cost", l.Cost
	}
	return "", 0
}

// overSummaryLimit is overLimit for a request for a summary, which is not one of the agent's own.
func (m *Machine) overSummaryLimit(t *Task) (f *journal.Failure, wholeRun bool) {
	limits := m.limitsOf(t)
	limits.Requests = -1
	if name, bound := spentLimit(limits, t.spent, false); name != "" {
		return limitFailure(t, "its limit", name, bound), false
	}
	return m.overBudget(t, false)
}

// limitReached stops the run for its budget, and fails t for any other limit.
func (m *Machine) limitReached(t *Task, f *journal.Failure, wholeRun bool) {
	if wholeRun {
		m.stopRunOrFail(t, f, true)
	} else {
		m.failTask(t, f)
	}
}

// limitStopsRun reports whether f is a limit that would end the root through t, in a run that can be resumed instead.
func (m *Machine) limitStopsRun(t *Task, f *journal.Failure) bool {
	if f.Kind != journal.LimitFailure || !m.config.Durable {
		return false
	}
	for t.ending == nil && t.failsParent() && (t.Item == 0 || f.Limit == limitQuota) {
		t = t.parent
	}
	return t.ending == nil && t == m.Root
}
