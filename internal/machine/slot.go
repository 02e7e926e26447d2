package machine

import (
	"cmp"
	"slices"
)

// slot reports whether t may work now. If not, it is queued.
func (m *Machine) slot(t *Task) bool {
	if t.parent == nil || t.own.work > 0 || t == m.admitted || m.slotFree() {
		return true
	}
	if !t.now.queued {
		t.now.queued, m.queue = true, append(m.queue, t)
	}
	return false
}

func (m *Machine) slotFree() bool {
	return !reached(m.working, cmp.Or(m.config.Agent.Budget.Concurrency, defaultConcurrency))
}

// admit gives a free slot to the task that has waited longest, and reports whether it did.
func (m *Machine) admit() bool {
	if len(m.queue) == 0 || m.Stop != nil || !m.slotFree() && !m.starved() {
		return false
	}
	t := m.queue[0]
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
