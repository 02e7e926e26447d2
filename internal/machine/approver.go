package machine

import (
	"slices"

	"github.com/errand-go/errand/journal"
)

// A plan's function that is told of a parked call has to start again, and go through all that it has done.
// So while the approver is being asked about the call, the function is left to wait for the answer instead.

// approverDone applies the decision of the approver or the answerer. Without one that fits, the call stays parked.
func (m *Machine) approverDone(s *Step, o *Outcome) {
	if o.Decision == nil || o.Decision.Verdict == "" || s.cancelledFor != 0 {
		return
	}
	d := *o.Decision
	d.ID = s.Pending.ID
	if err := m.order(journal.Order{Decisions: []journal.Decision{d}}); err != nil {
		m.out.Refused = append(m.out.Refused, err)
	}
}

// waitsForApprover reports whether a request for a call or an agent stays open, although the given calls
// in it have parked. In an item it does not, since the item would keep its place in its batch.
func (m *Machine) waitsForApprover(e *NestedRequest, parked []*call) bool {
	inItem := e.batch != nil || e.From.task.isInItem()
	if !e.From.IsFunction() || !e.From.takesNested() || e.withdrawn || e.released || inItem {
		return false
	}
	asked := slices.ContainsFunc(parked, func(c *call) bool { return c.mem.step != nil })
	if m.config.Replay.isLed() || asked && !m.isTimed(e) {
		return true
	}
	m.causes.tookEffect()
	m.causes.noteRequest(Returned, e)
	return false
}

// isParked reports whether a function's request is for a call or an agent that only waits for decisions.
func (e *NestedRequest) isParked() bool {
	if c := e.call; c != nil {
		return e.From.IsFunction() && c.mem.caller == e && (c.state == parked || c.stalled() && !c.mem.again)
	}
	return e.From.IsFunction() && e.task != nil && e.task.mem.caller == e && e.task.stalled()
}

// release answers such a request, which then waits for the approver no longer.
func (m *Machine) release(e *NestedRequest) {
	e.released = true
	if e.call != nil {
		m.returnCall(e.call)
	} else {
		m.returnParked(e.task)
	}
}

// batchWaitsForApprover is the same for a batch that has no item at work.
func (m *Machine) batchWaitsForApprover(e *NestedRequest) bool {
	t := e.From.task
	if r := m.config.Replay; r != nil {
		return r.Busy && t.treeLoad.parked > 0
	}
	return !m.isTimed(e) &&
		slices.ContainsFunc(m.steps, func(s *Step) bool { return s.Op == AskApprover && s.task.isUnder(t) })
}

// isTimed reports whether a timeout or a deadline would run while a request waits.
func (m *Machine) isTimed(e *NestedRequest) bool {
	for t := e.From.task; t != nil; t = t.parent {
		if s := m.scope(t); s != nil && s.Timeout > 0 || t.mem.caller != nil && t.mem.caller.HasDeadline {
			return true
		}
	}
	return e.HasDeadline
}

func (t *Task) isInItem() bool {
	for t != nil && t.Item == 0 {
		t = t.parent
	}
	return t != nil
}
