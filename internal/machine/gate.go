package machine

import (
	"encoding/json"
	"fmt"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// The gate stands between a call's checks and its body. The whole call is one step, so that it costs
// one commit, and so the step's code consults the gate itself. The gate reads only the step.

// Checks is what a call's validator, hooks and tool made of it.
type Checks struct {
	Args         json.RawMessage // as [Step.FinalArgs] gave them
	AsksApproval bool
	Defers       bool
	Subject      *journal.Subject // if the tool gives one
	Preview      *journal.Preview // if [Step.ChecksPreview]
}

// A Verdict says what becomes of a call whose arguments are valid.
type Verdict struct {
	Signal  Signal           // Denied, NeedApproval, Defer, or OK to run its body
	Denial  string           // for the model
	Reasons []journal.Reason // to ask, besides those of its validator and hooks
	Stale   bool             // it is asked about again, since what was approved no longer holds
}

// mustAsk reports whether an attempt at a call has to be approved before its body may run, whatever its checks say.
func (m *Machine) mustAsk(c *call, tool *Tool) bool {
	return !c.approved && (tool.Approval && !c.granted && !c.waived || c.isRepeat(tool) || m.guard(c, tool) != nil)
}

// guard returns a reason to ask about a call, if work that its task knows nothing of may have done the same:
// the run that this one was forked from, a plan's task that its own replaces, or a later try at the same work.
func (m *Machine) guard(c *call, tool *Tool) *journal.Reason {
	if tool.Idempotent {
		return nil
	}
	if m.guardedByFork(c, tool) {
		return &journal.Reason{From: journal.AskedByFork, Text: m.whyGuarded(c)}
	}
	return c.redoGuard()
}

const textDeniedUnasked = "The call was denied, and did not run. %s Nobody can be asked from inside tool '%s'."

// denyUnasked denies a guarded call that nobody can be asked about, and reports whether it did.
func (m *Machine) denyUnasked(c *call, tool *Tool) bool {
	host := c.unrestartableHost()
	if tool == nil || c.approved || host == nil {
		return false
	}
	why := m.guard(c, tool)
	if why == nil {
		return false
	}
	if why.From == journal.AskedByFork {
		why.Text = textForked // without what an approval would cover
	}
	text := fmt.Sprintf(textDeniedUnasked, why.Text, host.Name)
	m.settle(c, chat.Result{Outcome: chat.Denied, Text: text}, journal.Effect{}, nil)
	return true
}

// mayWaive reports whether a rule may lift the approval that a call's tool needs.
func (m *Machine) mayWaive(c *call, tool *Tool) bool {
	return tool.Approval && !c.approved && len(m.scope(c.task).lifting(tool)) > 0
}

// alwaysAsks reports whether the next attempt at a call can do nothing but ask for approval.
func (m *Machine) alwaysAsks(c *call, tool *Tool) bool {
	return tool.Approval && !c.approved && !c.granted && !m.mayWaive(c, tool)
}

// FinalArgs returns the arguments for the body, given those that the hooks left.
// What a person was shown and approved wins over the hooks.
func (s *Step) FinalArgs(hooked json.RawMessage) json.RawMessage {
	if s.Agreed != nil {
		return s.Agreed
	}
	return hooked
}

// ChecksPreview reports whether the gate needs the call's preview, to compare it with the one that was approved.
func (s *Step) ChecksPreview() bool {
	return s.preview != nil
}

// Gate decides on a call. A deny rule beats everything. An approval satisfies all that ask for one, unless
// hooks have changed what the person edited, or the preview or subject no longer holds. A grant satisfies only rules
// and the tool.
func (s *Step) Gate(checks Checks) Verdict {
	denial, reasons := s.applyRules(checks)
	if s.granted && encode(s.subject) == encode(checks.Subject) {
		reasons = nil // the grant still covers it
	}
	if s.guard != nil {
		reasons = append(reasons, *s.guard)
	}
	edited := s.Approved && s.Agreed == nil // edited arguments are not fixed, but go through the hooks again
	switch {
	case denial != "":
		return Verdict{Signal: Denied, Denial: denial}
	case s.ChecksPreview() && checks.Preview != nil && digest(checks.Preview.Basis) != s.preview.Basis,
		s.Approved && s.subject != nil && encode(s.subject) != encode(checks.Subject):
		return Verdict{Signal: NeedApproval, Reasons: reasons, Stale: true}
	case s.MustAsk, !s.Approved && (checks.AsksApproval || len(reasons) > 0), edited && !sameJSON(s.Args, checks.Args):
		return Verdict{Signal: NeedApproval, Reasons: reasons}
	case checks.Defers, s.Tool.Deferred:
		return Verdict{Signal: Defer}
	}
	return Verdict{Signal: OK}
}
