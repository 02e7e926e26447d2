package machine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/journal"
)

func (m *Machine) advanceCall(c *call) {
	t := c.task
	switch {
	case c.state == settled:
		m.returnCall(c)
	case t.ending != nil && c.outer == nil:
		m.windDownCall(c)
	case c.state == parked:
		m.advanceParked(c)
	case c.now.step != nil, c.now.held:
	case c.outer != nil:
		m.advanceNested(c)
	case !m.attached(t):
	case c.state == waiting && !c.wait.Nested:
		m.advanceWait(c)
	case m.Stop != nil:
	case c.state == running:
		m.recover(c)
	case c.state == retrying:
		if tool := m.tool(c); tool != nil && tool.Alone { // a restart forgets this
			t.now.alone = c
		}
		if m.due(timer{at: c.until, call: c}, &c.now.timer) {
			m.run(c)
		}
	case !c.now.ready && !c.stalled():
		if t.now.ready == nil {
			t.now.ready = make([]*call, 0, t.open)
		}
		c.now.ready, t.now.ready = true, append(t.now.ready, c)
		m.touch(t)
	}
}

// startCalls starts the calls that are ready, in order, until one has to wait.
func (m *Machine) startCalls(t *Task) {
	for len(t.now.ready) > 0 && m.mayStart(t) {
		c := t.now.ready[0]
		if c.state != settled && !m.start(c) {
			return
		}
		c.now.ready, t.now.ready = false, t.now.ready[1:]
	}
	if len(t.now.ready) == 0 {
		t.now.ready = nil
	}
}

// start starts a model's call or answers it at once. It returns false if the call has to wait.
func (m *Machine) start(c *call) bool {
	t, tool := c.task, m.tool(c)
	s := m.scope(t)
	switch {
	case m.obey(c):
	case tool == nil && !s.offered(c.Name):
		m.correct(c, unknownTool(c.Name, s), unknownBudget, nil)
	case t.off[c.Name]:
		m.refuse(c, fmt.Sprintf(textIsDisabled, c.Name))
	case t.now.alone != nil && t.now.alone.isActive(), tool != nil && tool.Alone && t.active > 0:
		return false
	case m.tooManyCalls(t):
		return false
	case m.outOfTurn(c, tool):
		m.hold(c)
	default:
		if f, tree := m.overLimit(t, true); f != nil && c.attempt == 0 {
			if t.active == 0 { // the calls that the limit allowed finish first
				m.exceed(t, f, tree)
			}
			return false
		}
		if (tool != nil || s.hooked) && !c.hosting() && !m.slot(t) {
			return false
		}
		m.run(c)
	}
	return true
}

// unknownBudget is the retry budget that all unknown tools share. No tool can have this name.
const unknownBudget = "?"

func unknownTool(name string, s *Scope) string {
	var names []string
	for _, spec := range s.offer() {
		names = append(names, spec.Name)
	}
	slices.Sort(names)
	return fmt.Sprintf(textUnknownTool, name, list(names))
}

func list(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

// tool returns the settings of the user's tool that c calls, or nil.
func (m *Machine) tool(c *call) *Tool {
	if s := m.scope(c.task); c.now.tool == nil && c.outer == nil && s != nil {
		c.now.tool = s.tool(c.Name)
	}
	return c.now.tool
}

// run begins an attempt at a call.
func (m *Machine) run(c *call) {
	t, tool := c.task, m.tool(c)
	m.emit(t, c, journal.Event{Kind: journal.CallStarted})
	switch {
	case tool == nil && (c.Name != toolTask || !m.scope(t).hooked):
		m.builtin(c, c.given())
	case !m.settleRepeat(c, tool):
		m.launchCall(t, c, tool)
	}
}

// launchCall hands the driver the attempt at c that has been recorded. tool is nil for a delegation.
func (m *Machine) launchCall(t *Task, c *call, tool *Tool) {
	s := &Step{
		Op: RunTool, Tool: tool, Args: c.given(), Attempt: c.attempt, Approved: c.approved, Entry: c.now.entry, Notes: slices.Clip(t.notes),
		Last: c.outer == nil && c.retries >= m.scope(t).retry.Retries,
	}
	if c.approved && c.edited {
		s.Args = c.agreed
	} else if c.approved {
		s.Agreed = c.agreed
	}
	if tool == nil {
		s.Op, s.Tool = BeforeTask, &delegation
	}
	s.MustAsk = m.mustAsk(c, s.Tool)
	m.launch(t, c, s)
	if s.Tool.Alone && c.outer == nil {
		t.now.alone = c
	}
}

// given returns the arguments as the model wrote them.
func (c *call) given() json.RawMessage {
	if c.Malformed != "" {
		return json.RawMessage(c.Malformed)
	}
	return c.Args
}

// recover deals with a call that was started and never reported.
func (m *Machine) recover(c *call) {
	if tool := m.tool(c); tool == nil || tool.Idempotent || tool.Deferred || m.mustAsk(c, tool) {
		m.run(c)
	} else {
		m.interruptUnknown(c, textLost, nil)
	}
}

// windDownCall closes a call of a task that is ending, keeping any result that it has or is about to.
func (m *Machine) windDownCall(c *call) {
	s, force := c.now.step, c.task.force
	switch {
	case s != nil && s.Op != AskApprover:
		if force == journal.Hard || force == journal.Firm && s.Op == RunTool && s.repeatable() {
			m.stop(s, cancelled)
		}
	case c.state == waiting && c.child != nil:
		if c.child.phase == ended {
			m.advanceWait(c)
		}
	default:
		m.close(c)
	}
}

// close gives a call that will not be run again the result that fits its state.
func (m *Machine) close(c *call) {
	s, started := c.now.step, m.startedWork(c)
	m.drop(s)
	if c.state == parked {
		m.withdraw(c)
	}
	switch {
	case started:
		m.interruptUnknown(c, textCancelled, c.pending.Args)
	case m.obey(c):
	case c.state == running && s == nil:
		m.interruptUnknown(c, textLost, nil)
	case c.state == running && !s.repeatable():
		m.interruptUnknown(c, textCancelled, nil)
	case c.state == fresh:
		m.interrupt(c, textNotRun)
	case c.state == waiting && !c.wait.Nested:
		m.interrupt(c, textWaitEnded)
	default:
		m.interrupt(c, textCancelled)
	}
}
