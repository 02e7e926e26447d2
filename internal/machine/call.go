package machine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/journal"
)

// advanceCall takes the next action for a call, if there is one.
func (m *Machine) advanceCall(c *call) {
	t := c.task
	switch {
	case m.given(t, c):
	case c.state == settled:
		m.returnCall(c)
	case t.ending != nil && c.outer == nil:
		m.windDownCall(c, t.force)
	case m.gaveUpOn(c) && c.outer == nil:
		m.windDownCall(c, m.forceAfterTurn())
	case c.state == parked:
		m.advanceParked(c)
	case c.mem.step != nil, c.mem.held: // it waits for its step, or for an earlier call
	case c.outer != nil:
		m.advanceNested(c)
	case !m.attached(t): // it waits for the tool that runs its agent
		m.requeue(c)
	case t.historyUnloaded: // it was taken over, and waits for the notes of its task's earlier turns
	case c.state == waiting && !c.wait.Nested:
		m.advanceWait(c)
	case m.Stop != nil: // it waits for the run to be resumed
	case c.state == running: // but it has no step, so it was lost
		m.recoverLostCall(c)
	case c.state == retrying:
		if tool := m.tool(c); tool != nil && tool.Alone { // restore what a restart loses
			t.mem.alone = c
		}
		if m.dueOrSetTimer(timer{at: c.retryAt, call: c}, &c.mem.timer) {
			m.startAttempt(c)
		}
	case !c.mem.ready && (!c.stalled() || c.mem.again):
		m.makeReady(c)
	}
}

// compareCalls orders a task's calls: those of earlier turns, and then those of its reply.
func compareCalls(a, b *call) int {
	return cmp.Or(oneIf(b.detached)-oneIf(a.detached), a.place-b.place)
}

// makeReady queues a call in that order, whichever became ready first.
func (m *Machine) makeReady(c *call) {
	t := c.task
	i, _ := slices.BinarySearchFunc(t.mem.ready, c, compareCalls)
	c.mem.ready = true
	t.mem.ready = slices.Insert(t.mem.ready, i, c)
	m.touchTask(t)
}

// startCalls starts the calls that are ready, in order, until one has to wait.
func (m *Machine) startCalls(t *Task) {
	for len(t.mem.ready) > 0 && m.mayStart(t) {
		c := t.mem.ready[0]
		if c.state != settled && !m.gaveUpOn(c) && !m.startCall(c) {
			return
		}
		c.mem.ready, t.mem.ready = false, t.mem.ready[1:]
	}
	if len(t.mem.ready) == 0 {
		t.mem.ready = nil
	}
}

// startCall starts a model's call or answers it at once. It returns false if the call has to wait.
func (m *Machine) startCall(c *call) bool {
	t, tool := c.task, m.tool(c)
	s := m.scope(t)
	if settled := m.applyDecision(c); settled {
		return true
	}
	switch {
	case c.isFunction():
		m.startAttempt(c)
	case m.lacksTool(c): // it was approved after the run had been resumed without it
		m.stopRunOrFail(t, lacks(t, "tool", c.Name), true)
		return false
	case tool == nil && !s.offered(c.Name) && !m.isSearch(c) && (c.Name != s.recallName() || !m.recalls(t)):
		m.askForRetry(c, m.unknownTool(c), unknownToolsKey, nil)
	case m.twinWaits(c):
		m.refuseCall(c, textTwinWaits)
	case t.disabledTools[c.Name]:
		m.refuseCall(c, fmt.Sprintf(textIsDisabled, c.Name))
	case t.mem.alone != nil && t.mem.alone.isActive(), tool != nil && tool.Alone && t.activeCalls > 0:
		return false
	case m.tooManyCalls(t):
		return false
	case m.outOfTurn(c, tool):
		m.holdCall(c)
	default:
		if f, wholeRun := m.overLimit(t, true); f != nil && c.attempt == 0 {
			if t.activeCalls == 0 { // the calls that the limit allowed finish first
				m.limitReached(t, f, wholeRun)
			}
			return false
		}
		if needsSlot := (tool != nil || s.hooked) && !c.runsAgent(); needsSlot {
			if !m.takeSlot(t) {
				return false
			}
		}
		m.startAttempt(c)
	}
	return true
}

// unknownToolsKey names the retry budget that all unknown tools share. No tool can have this name.
const unknownToolsKey = "?"

func (m *Machine) unknownTool(c *call) string {
	var names []string
	for _, spec := range m.setup(c.task).Setup.Tools {
		names = append(names, spec.Name)
	}
	slices.Sort(names)
	return fmt.Sprintf(textUnknownTool, c.Name, list(names))
}

func list(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

// tool returns the settings of the user's tool that c calls, or nil.
func (m *Machine) tool(c *call) *Tool {
	switch s := m.scope(c.task); {
	case c.mem.tool != nil || c.outer != nil || s == nil:
	case c.isFunction():
		c.mem.tool = s.Function
	default:
		c.mem.tool = m.toolIn(s, c.Name)
	}
	return c.mem.tool
}

// startAttempt begins an attempt at a call.
func (m *Machine) startAttempt(c *call) {
	t, tool := c.task, m.tool(c)
	c.mem.again = false
	m.emit(t, c, journal.Event{Kind: journal.CallStarted, Waived: tool != nil && m.mayWaive(c, tool)})
	builtIn, hookedDelegation := tool == nil, c.Name == toolTask && m.scope(t).hooked
	if builtIn && !hookedDelegation {
		m.runBuiltin(c, c.rawArgs())
		return
	}
	if settled := m.settleRepeat(c, tool) || m.denyUnasked(c, tool); !settled {
		m.launchCall(t, c, tool)
	}
}

// launchCall hands the driver the attempt at c that has been recorded. tool is nil for a delegation.
func (m *Machine) launchCall(t *Task, c *call, tool *Tool) {
	s := &Step{
		Op: RunTool, Tool: tool, Args: c.rawArgs(), Attempt: c.attempt, Approved: c.approved, Nested: c.mem.caller,
		Notes: slices.Clip(t.notes), Answer: c.answer, Valid: c.mem.valid, Origin: c.origin,
		LastAttempt: c.outer == nil && c.transientRetries >= m.scope(t).backoff.Retries,
	}
	// Edited arguments go through the hooks again. A plain approval fixes the arguments that were shown.
	if c.approved && c.edited {
		s.Args, s.Valid = c.agreed, false
	} else if c.approved {
		s.Agreed, s.preview, s.subject = c.agreed, c.preview, c.subject
	} else if c.granted {
		s.Agreed, s.granted, s.subject = c.agreed, true, c.subject
	}
	if tool == nil {
		s.Op, s.Tool, s.Args = BeforeTask, &delegation, m.withSubagent(t, s.Args)
	}
	s.MustAsk, s.waived, s.guard = m.mustAsk(c, s.Tool), c.waived, m.guard(c, s.Tool)
	if c.isFunction() {
		s.Text, s.Nested = t.Description, t.mem.caller
	}
	m.launch(t, c, s)
	if e := c.mem.caller; e != nil && e.withdrawn && !e.From.blocked {
		m.cancelStep(s, unwanted)
	}
	if s.Tool.Alone && c.outer == nil {
		t.mem.alone = c
	}
}

// rawArgs returns the arguments as the model wrote them.
func (c *call) rawArgs() json.RawMessage {
	if c.Malformed != "" {
		return json.RawMessage(c.Malformed)
	}
	return c.Args
}

// recoverLostCall deals with a call that was started and never reported. It starts again if that is
// harmless, which includes a call that still needs approval, since its body cannot have run.
func (m *Machine) recoverLostCall(c *call) {
	if tool := m.tool(c); tool == nil || tool.Idempotent || tool.Deferred || m.mustAsk(c, tool) {
		m.startAttempt(c)
		return
	}
	m.interruptUnknown(c, textLost, nil)
	if c.outer.isFunction() { // which has no model to decide on a repeat, so that goes to a person at once
		m.reopenCall(c)
	}
}

// windDownCall closes a call of a task that is ending, keeping any result that it has or is about to.
func (m *Machine) windDownCall(c *call, force journal.Force) {
	switch s := c.mem.step; {
	case s != nil && s.Op != AskApprover:
		if force == journal.Hard || force == journal.Firm && s.Op == RunTool && s.repeatable() {
			m.cancelStep(s, unwanted)
		}
	case c.state == waiting && c.child != nil:
		if c.child.phase == ended {
			m.advanceWait(c)
		}
	default:
		m.closeCall(c)
	}
}

// closeCall gives a call that will not be run again the result that fits its state.
func (m *Machine) closeCall(c *call) {
	s, deferred := c.mem.step, c.deferredAfterEffect()
	m.abandonStep(s)
	if c.state == parked {
		m.withdrawPending(c)
		m.touchHosts(c) // which may have waited for nothing else
	}
	if settled := m.applyDecision(c); settled {
		return
	}
	switch {
	case c.answer != nil && c.state != running:
		m.interruptAtQuestion(c)
	case deferred:
		m.interruptUnknown(c, textCancelled, c.pending.Args)
	case c.state == running && s == nil:
		m.interruptUnknown(c, textLost, nil)
	case c.state == running && !s.repeatable():
		m.interruptUnknown(c, textCancelled, nil)
	case c.state == unstarted:
		m.interruptCall(c, textNotRun)
	case c.state == waiting && !c.wait.Nested:
		m.interruptCall(c, textWaitEnded)
	default:
		m.interruptCall(c, textCancelled)
	}
}
