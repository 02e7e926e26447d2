package machine

import (
	"slices"
	"time"

	"github.com/errand-go/errand/journal"
)

// A turn that fails must not take down what it took over from an earlier one, or any message could
// end a call that somebody else is to decide. So the root gives up only its own work. The rest goes
// as far as it can, and the run then stops, or ends if nothing is left.

// ContextEnded cancels the run, except for what it took over from an earlier turn.
func (m *Machine) ContextEnded(now time.Time) {
	m.now = now
	m.causes.act(Abandoned, "", "")
	defer m.causes.rest()
	switch {
	case m.over:
	case m.holdsCarried():
		m.giveUpTurn(cancellation(m.Root, journal.Hard).Failure)
	default:
		m.cancelTask(m.Root, journal.Hard)
	}
}

// holdsCarried reports whether the root has open calls or tasks from an earlier turn.
func (m *Machine) holdsCarried() bool {
	carried := func(t *Task) bool { return t.carried && t.phase != ended }
	return m.tookOver && m.Root.ending == nil && (len(m.Root.openDetached()) > 0 || slices.ContainsFunc(m.Root.children, carried))
}

// endWithFailure has a task wind down for a failure of its own.
func (m *Machine) endWithFailure(t *Task, force journal.Force, f *journal.Failure) {
	if t == m.Root && m.holdsCarried() {
		m.giveUpTurn(f)
	} else {
		m.beginEnding(t, journal.Failed, force, f)
	}
}

func (m *Machine) giveUpTurn(f *journal.Failure) {
	if m.turnFailure != nil {
		return
	}
	root := m.Root
	m.emit(root, nil, journal.Event{Kind: journal.TurnGivenUp})
	m.turnFailure = f
	m.cancelStep(root.mem.step, unwanted)
	eachOpen(root.replyCalls, m.touchCall)
	for _, child := range root.children {
		if !child.carried && child.host == nil {
			m.cancelTask(child, m.forceAfterTurn())
		}
	}
	m.touchTask(root)
}

// forceAfterTurn returns how the root's own work is ended. As ever, an error lets tools finish.
func (m *Machine) forceAfterTurn() journal.Force {
	if kind := m.turnFailure.Kind; kind == journal.Cancellation || kind == journal.TimeoutFailure {
		return journal.Hard
	}
	return journal.Soft
}

// gaveUp reports whether t is a root that only waits for what it took over.
func (m *Machine) gaveUp(t *Task) bool { return m.turnFailure != nil && t == m.Root && t.ending == nil }

// gaveUpOn reports whether c is such a root's own call.
func (m *Machine) gaveUpOn(c *call) bool { return m.gaveUp(c.task) && !c.detached }

// endTurnIfDone ends a root that has given up, once nothing is left of what it took over.
func (m *Machine) endTurnIfDone() {
	switch f := m.turnFailure; {
	case m.holdsCarried():
		for m.Root.treeLoad.parked == 0 && len(m.Root.asking) > 0 { // nothing else keeps the run for a turn that could answer
			m.refuseCall(m.Root.asking[0].question, textNoAnswer)
		}
	case f.Kind == journal.Cancellation:
		m.beginEnding(m.Root, journal.Cancelled, journal.Hard, f)
	default:
		m.beginEnding(m.Root, journal.Failed, max(journal.Firm, m.forceAfterTurn()), f)
	}
}
