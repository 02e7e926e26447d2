package machine

import (
	"slices"
)

// Budget.Concurrency bounds how many subagents work at once. A task holds one of those slots while it
// has a request or a tool at work, and none while it only waits.

// takeSlot reports whether t may work now. If not, it is queued.
func (m *Machine) takeSlot(t *Task) bool {
	if t.parent == nil || t.ownLoad.work > 0 || t == m.admitted || m.slotFree(t) {
		return true
	}
	if !t.mem.queued {
		t.mem.queued = true
		m.slotQueue = append(m.slotQueue, t)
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
	return m.config.Replay.admits(t)
}

// giveFreeSlot gives a free slot to the task that has waited longest for one, and reports whether it did.
func (m *Machine) giveFreeSlot() bool {
	if len(m.slotQueue) == 0 || m.Stop != nil || m.config.Replay.isLed() {
		return false
	}
	i, kind := -1, Advanced
	if !reached(m.Root.share.working, m.budget.Concurrency) {
		i = slices.IndexFunc(m.slotQueue, m.slotFree)
	}
	if i < 0 && m.starved() {
		i, kind = 0, Admitted
	}
	if i < 0 {
		return false
	}
	t := m.leaveQueue(i)
	m.admitted = t
	m.causes.act(kind, t.ID, "")
	m.advanceTask(t)
	m.admitted = nil
	m.touchTask(t)
	return true
}

// leaveQueue takes out the task that is at a place in the queue.
func (m *Machine) leaveQueue(i int) *Task {
	t := m.slotQueue[i]
	copy(m.slotQueue[1:], m.slotQueue[:i])
	t.mem.queued, m.slotQueue = false, m.slotQueue[1:]
	return t
}

// starved reports whether no slot will come free by itself: all are held by tools that wait
// for what is nested in them, or by lost work that no tool has picked up again.
func (m *Machine) starved() bool {
	for _, s := range m.steps {
		if s.IsFunction() { // which holds none
			continue
		}
		if s.call == nil || s.Pending == nil && !s.call.runsAgent() && !slices.ContainsFunc(s.call.inner, (*call).isOpen) {
			return false
		}
	}
	return !m.config.Replay.isBusy() && !slices.ContainsFunc(m.timers, timer.isRetry)
}

func (c *call) isOpen() bool { return c.state != settled }
