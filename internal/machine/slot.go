package machine

import (
	"slices"
)

// slot reports whether t may work now. If not, it is queued.
func (m *Machine) slot(t *Task) bool {
	if t.parent == nil || t.own.work > 0 || t == m.admitted || m.slotFree(t) {
		return true
	}
	if !t.now.queued {
		t.now.queued, m.queue = true, append(m.queue, t)
	}
	return false
}

// slotFree reports whether every budget above t has room for another task at work.
func (m *Machine) slotFree(t *Task) bool {
	for top, budget := range m.budgets(t.parent) {
		if reached(top.share.working, budget.Concurrency) {
			return false
		}
	}
	return true
}

// admit gives a free slot to the task that has waited longest for one, and reports whether it did.
func (m *Machine) admit() bool {
	if len(m.queue) == 0 || m.Stop != nil {
		return false
	}
	i := -1
	if !reached(m.Root.share.working, m.budget.Concurrency) {
		i = slices.IndexFunc(m.queue, m.slotFree)
	}
	if i < 0 && !m.starved() {
		return false
	}
	i = max(i, 0)
	t := m.queue[i]
	copy(m.queue[1:], m.queue[:i])
	t.now.queued, m.queue, m.admitted = false, m.queue[1:], t
	m.advanceTask(t)
	m.admitted = nil
	m.touch(t)
	return true
}

// starved reports whether no slot will come free by itself: all are held by tools that wait
// for what is nested in them, or by lost work that no tool has picked up again.
func (m *Machine) starved() bool {
	for _, s := range m.steps {
		if s.call == nil || s.Op != AskApprover && !s.call.hosting() && !slices.ContainsFunc(s.call.inner, (*call).isOpen) {
			return false
		}
	}
	return !slices.ContainsFunc(m.timers, timer.isRetry)
}

func (c *call) isOpen() bool { return c.state != settled }
