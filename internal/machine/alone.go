package machine

import "slices"

// Calls of tools that run alone keep the order in which the model made them, even when an
// earlier one waits for a decision. A later one is then held, and the task's other calls go on.

// outOfTurn reports whether c runs alone, and would overtake an earlier call that does too.
// A call that is only about to ask for approval overtakes nothing.
func (m *Machine) outOfTurn(c *call, tool *Tool) bool {
	if tool == nil || !tool.Alone || m.alwaysAsks(c, tool) {
		return false
	}
	siblings := c.task.replyCalls
	if c.detached {
		siblings = c.task.detached
	}
	return slices.ContainsFunc(siblings[:c.place], func(earlier *call) bool {
		return earlier.state != settled && m.tool(earlier) != nil && m.tool(earlier).Alone
	})
}

// holdCall sets c aside until another call of its task settles.
func (m *Machine) holdCall(c *call) {
	m.causes.tookEffect() // its task may now count as stalled
	c.mem.held = true
	c.task.mem.held = append(c.task.mem.held, c)
	m.updateLoad(c)
}

// releaseHeld has t's held calls try again.
func (m *Machine) releaseHeld(t *Task) {
	for _, c := range t.mem.held {
		c.mem.held = false
		m.updateLoad(c)
		m.touchCall(c)
	}
	t.mem.held = nil
}
