package machine

// An input does not work out its consequences itself. It touches the calls and tasks that it
// may have affected, and Flush advances each of them, which may touch others, until none is left.

// advance moves everything that was touched as far as it can go without the driver.
func (m *Machine) advance() {
	for calls, tasks := 0, 0; ; {
		switch {
		case calls < len(m.dirtyCalls):
			c := m.dirtyCalls[calls]
			calls++
			c.mem.dirty = false
			m.causes.act(Advanced, c.task.ID, c.ID)
			m.advanceCall(c)
		case tasks < len(m.dirtyTasks):
			t := m.dirtyTasks[tasks]
			tasks++
			t.mem.dirty = false
			m.causes.act(Advanced, t.ID, "")
			m.advanceTask(t)
		default:
			if m.giveFreeSlot() {
				continue // that touched a task
			}
			m.causes.rest()
			m.dirtyCalls, m.dirtyTasks = m.dirtyCalls[:0], m.dirtyTasks[:0]
			return
		}
	}
}

// touchTask has t advanced, and its status and those above it brought up to date.
func (m *Machine) touchTask(t *Task) {
	if !t.mem.dirty {
		t.mem.dirty = true
		m.dirtyTasks = append(m.dirtyTasks, t)
	}
	for ; t != nil && !t.mem.staleStatus; t = t.parent {
		t.mem.staleStatus = true
		m.staleStatus = append(m.staleStatus, t)
	}
}

func (m *Machine) touchCall(c *call) {
	if !c.mem.dirty {
		c.mem.dirty = true
		m.dirtyCalls = append(m.dirtyCalls, c)
	}
	m.touchTask(c.task)
}

func (m *Machine) touchTree(top *Task) {
	top.walk(func(t *Task) {
		t.eachOpen(m.touchCall)
		m.touchTask(t)
	})
}
