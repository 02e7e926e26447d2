package machine

import (
	"slices"
	"time"

	"github.com/errand-go/errand/journal"
)

// CaughtUp is a kind of cause that is never recorded, since it comes before each change of status:
// all that was touched has been advanced.
const CaughtUp journal.CauseKind = "caught_up"

// Repeat has a machine that a journal leads do what a cause says, and no more. It is for the kinds that need no
// outcome, order or request. A cause that no longer applies does nothing.
func (m *Machine) Repeat(now time.Time, cause journal.EventCause) error {
	m.now = now
	t := m.tasks[cause.Task]
	c := m.calls[callKey{t, cause.Call}]
	switch {
	case cause.Kind == Left:
		m.Leave(now)
	case cause.Kind == Abandoned:
		m.ContextEnded(now)
	case cause.Kind == CaughtUp:
		m.fireTimers()
		m.advance()
	case cause.Kind == Filled:
		m.fireTimers()
		m.advanceAll()
		m.advanceBatches()
	case t == nil, cause.Call != "" && (c == nil || c == spentID):
	case cause.Kind == Advanced && c != nil:
		m.advanceCall(c)
	case cause.Kind == Advanced, cause.Kind == Admitted:
		m.giveTurn(t, cause.Kind == Admitted)
	case cause.Kind == Released:
		m.releaseBatches(t)
	case cause.Kind == Withdrawn:
		if e := m.requestFor(t, c, cause.Name); e != nil {
			m.WithdrawNested(now, e)
		}
	case cause.Kind == Returned:
		if e := m.requestFor(t, c, ""); e != nil && e.isParked() {
			m.release(e)
		}
	case cause.Kind == StepAdopted:
		ref := Ref{Task: t.ID, N: t.Attempts}
		if c != nil {
			ref.Call, ref.N = c.ID, c.attempt
		}
		_, err := m.Adopt(ref)
		return err
	}
	return nil
}

// giveTurn advances a task, which may take a slot. As in any flush, the calls that were touched come first.
func (m *Machine) giveTurn(t *Task, admitted bool) {
	for i := 0; i < len(m.dirtyCalls); i++ {
		m.dirtyCalls[i].mem.dirty = false
		m.advanceCall(m.dirtyCalls[i])
	}
	m.dirtyCalls = m.dirtyCalls[:0]
	m.config.Replay.turn = t
	if admitted {
		m.admitted = t
	}
	m.advanceTask(t)
	m.config.Replay.turn, m.admitted = nil, nil
	if t.mem.queued && t.ownLoad.work > 0 {
		m.leaveQueue(slices.Index(m.slotQueue, t))
	}
	m.touchTask(t)
}

// releaseBatches answers for the batches of t that only wait for decisions.
func (m *Machine) releaseBatches(t *Task) {
	m.batches = slices.DeleteFunc(m.batches, func(b *batch) bool {
		waits := b.request.From.task == t && b.working == 0
		if waits {
			m.answerBatch(b)
		}
		return waits
	})
}

// requestFor returns the request that waits for a batch of t with a name, for c or else for t. It may be nil.
func (m *Machine) requestFor(t *Task, c *call, name string) *NestedRequest {
	switch {
	case c == nil:
		return t.mem.caller
	case name == "":
		return c.mem.caller
	}
	for _, b := range m.batches {
		if b.request.From.task == t && m.config.Replay.SameName(name, b.request.Name()) {
			return b.request
		}
	}
	return nil
}
