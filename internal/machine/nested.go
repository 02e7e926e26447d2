package machine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A running tool can call another tool, or run an agent. Such a call or agent is nested, and the
// call of the running tool is its host. Nested work is journaled, so that a host which has to start
// again finds it by its key and does not repeat it.

// A NestedRequest is a host's request for a nested call or agent.
// Each gets one [NestedResult].
type NestedRequest struct {
	From *Step
	// Context is the caller's. The machine only hands it back.
	Context context.Context

	Tool *Tool
	Args json.RawMessage
	// Question makes the call a live question. See [LiveQuestion].
	Question *journal.Question

	Agent   *Agent
	History []chat.Message
	Prompt  chat.Message

	call *call
	task *Task
}

// A NestedResult answers a [NestedRequest].
type NestedResult struct {
	Request *NestedRequest
	// Parked lists the calls that must be decided first. The tool has to return, and will start again.
	Parked []journal.Pending

	Result *chat.Result // of a nested call
	Retry  bool         // its failure asks for a corrected call
	Err    error        // as its tool returned it, if that was in this process

	Task    *journal.Task // of an agent
	Tasks   []journal.Task
	Failure *journal.Failure
}

// StartNested starts a nested call or run. If the tool made the same one on an earlier attempt,
// that one goes on, or its end is given again.
func (m *Machine) StartNested(now time.Time, e *NestedRequest) {
	m.now = now
	s := e.From
	if !s.inFlight || s.cancelledFor != 0 || s.call == nil {
		m.out.NestedResults = append(m.out.NestedResults, NestedResult{
			Request: e, Failure: newFailure(s.task, journal.Cancellation, context.Canceled),
		})
	} else if e.Tool != nil {
		m.startNestedCall(s, e)
	} else {
		m.startNestedRun(s, e)
	}
}

// occurrence returns a key for the next nested call or run with this input.
func (s *Step) occurrence(input ...string) string {
	key := digest(input...)
	setKey(&s.nestedCounts, key, s.nestedCounts[key]+1)
	return fmt.Sprint(key, "#", s.nestedCounts[key])
}

func (m *Machine) startNestedCall(s *Step, e *NestedRequest) {
	outer, t := s.call, s.task
	args, ok := object(e.Args)
	if !ok {
		m.out.NestedResults = append(m.out.NestedResults, NestedResult{
			Request: e, Retry: true, Result: &chat.Result{Outcome: chat.Failed, Text: TextNotObject},
		})
		return
	}
	key := s.occurrence(e.Tool.Name, string(args))
	i := -1
	if outer.attempt > 1 {
		i = slices.IndexFunc(outer.inner, func(c *call) bool { return c.key == key && !c.wentUnanswered() })
	}
	if i < 0 {
		i = len(outer.inner)
		id := fmt.Sprintf("%s/%d", outer.ID, i+1)
		for m.calls[callKey{t, id}] != nil {
			id += "+"
		}
		m.emit(t, nil, journal.Event{
			Kind: journal.CallNested, Call: id, Nested: &journal.Nested{In: outer.ID, Key: key, Tool: e.Tool.Name, Args: args},
		})
	}
	e.call = outer.inner[i]
	m.dismissNested(e.call.mem.caller)
	e.call.mem.caller, e.call.mem.tool = e, e.Tool
	m.touchCall(e.call)
}

func (m *Machine) startNestedRun(s *Step, e *NestedRequest) {
	host, parent := s.call, s.task
	if text, deep := m.tooDeep(parent); deep {
		m.out.NestedResults = append(m.out.NestedResults, NestedResult{
			Request: e, Result: &chat.Result{Outcome: chat.Failed, Text: text},
		})
		return
	}
	messages := firstMessages(nil, e.History, e.Prompt)
	input, _ := json.Marshal(messages) // a repaired history can be encoded
	key := s.occurrence(e.Agent.Name, string(input))
	if i := slices.IndexFunc(host.runs, func(t *Task) bool { return t.key == key }); i >= 0 {
		e.task = host.runs[i]
	} else {
		e.task = m.startTask(m.newID(), &journal.TaskStart{
			Agent: e.Agent.Name, Parent: parent.ID, Call: host.ID, Key: key, Messages: messages,
		})
	}
	t := e.task
	m.dismissNested(t.mem.caller)
	t.mem.caller = e
	if t.phase == ended {
		m.returnRun(t)
		return
	}
	t.walk(func(t *Task) {
		t.mem.scope = nil
		for _, c := range t.replyCalls {
			c.mem.tool = nil
		}
	})
	t.mem.scope = newScope(e.Agent, s.Scope, nil)
	t.walk(func(t *Task) {
		if f := m.missingFrom(t); f != nil {
			m.failTask(t, f)
		}
	})
	m.touchTree(t)
	if m.Stop != nil {
		m.cancelStep(s, runStopping)
	}
}

// dismissNested answers a request that its tool no longer waits for.
func (m *Machine) dismissNested(e *NestedRequest) {
	if e != nil {
		m.out.NestedResults = append(m.out.NestedResults, NestedResult{
			Request: e, Failure: newFailure(nil, journal.Cancellation, errors.New("the tool was stopped")),
		})
	}
}

// WithdrawNested cancels a nested call or run, whose own context has ended. Its result still follows.
func (m *Machine) WithdrawNested(now time.Time, e *NestedRequest) {
	m.now = now
	switch {
	case e.Question != nil && e.call != nil && e.call.mem.caller == e && e.call.isOpen():
		m.closeCall(e.call)
	case e.From.cancelledFor != 0: // what is nested was stopped along with it
	case e.task != nil && e.task.mem.caller == e:
		m.cancelTask(e.task, journal.Hard)
	case e.call != nil && e.call.mem.caller == e && e.call.state == running:
		m.cancelStep(e.call.mem.step, unwanted)
	}
}

func (m *Machine) advanceNested(c *call) {
	switch {
	case c.mem.caller == nil: // until its tool makes it again
	case c.stalled() && !c.mem.again:
		m.returnCall(c)
	case m.applyDecision(c):
	case c.mem.caller.From.cancelledFor != 0:
		m.dismissNested(c.mem.caller)
		c.mem.caller = nil
	case c.state == running:
		m.recoverLostCall(c)
	default:
		f, wholeRun := m.overLimit(c.task, true)
		switch {
		case c.mem.caller.Question != nil && f == nil:
			m.askLive(c)
		case c.mem.caller.Question != nil:
			m.interruptCall(c, textUnanswered)
		case f == nil || c.attempt > 0:
			m.startAttempt(c)
		case (wholeRun || m.limitStopsRun(c.task, f)) && m.config.Durable && c.outermost().mem.tool.Idempotent:
			m.stopRun(c.task, f)
			m.cancelStep(c.mem.caller.From, runStopping)
			m.touchCall(c)
		default:
			m.failCallAndTask(c, f)
		}
	}
}

func (c *call) outermost() *call {
	for c.outer != nil {
		c = c.outer
	}
	return c
}

// returnCall answers the tool that made a nested call, which has settled or parked.
func (m *Machine) returnCall(c *call) {
	e := c.mem.caller
	if e == nil {
		return
	}
	r := NestedResult{Request: e}
	c.mem.caller = nil
	if c.state == settled {
		r.Result, r.Retry, r.Failure, r.Err = c.result, c.effect.Retry, c.failure, c.mem.err
	} else {
		e.From.blocked = true
		r.Parked = m.pendingIn(func(p *call) bool {
			for p != nil && p != c {
				p = p.host()
			}
			return p == c
		})
	}
	m.out.NestedResults = append(m.out.NestedResults, r)
}

// returnRun answers the tool that ran t, which has ended.
func (m *Machine) returnRun(t *Task) { m.answerRun(t, nil) }

// returnParked does the same for a task that has stalled.
func (m *Machine) returnParked(t *Task) {
	if t.mem.caller != nil {
		t.mem.caller.From.blocked = true
		m.answerRun(t, m.pendingIn(func(p *call) bool { return p.task.isUnder(t) }))
	}
}

func (m *Machine) answerRun(t *Task, parked []journal.Pending) {
	if t.mem.caller == nil {
		return
	}
	r := NestedResult{Request: t.mem.caller, Parked: parked, Task: new(t.Describe()), Failure: t.Failure}
	for below := slices.Clone(t.children); len(below) > 0; below = below[1:] {
		r.Tasks = append(r.Tasks, below[0].Describe())
		below = append(below, below[0].children...)
	}
	t.mem.caller = nil
	m.out.NestedResults = append(m.out.NestedResults, r)
}

// isUnder reports whether t, which may be nil, is top or a task below it.
func (t *Task) isUnder(top *Task) bool {
	for t != nil && t != top {
		t = t.parent
	}
	return t == top
}

// host returns the call whose tool made c, or runs the agent that c is under. It is nil if none does.
func (c *call) host() *call {
	if c.outer != nil {
		return c.outer
	}
	for t := c.task; t != nil; t = t.parent {
		if t.host != nil {
			return t.host
		}
	}
	return nil
}

func (m *Machine) touchHosts(c *call) {
	for ; c != nil; c = c.host() {
		m.touchCall(c)
	}
}

// stalled reports whether a call cannot start again until something nested in it is decided.
func (c *call) stalled() bool {
	return c.state == waiting && c.wait.Nested && (slices.ContainsFunc(c.runs, (*Task).stalled) ||
		slices.ContainsFunc(c.inner, func(in *call) bool { return in.state == parked || in.stalled() }))
}

// cancelNested passes the stop of a tool on to what it is waiting for.
func (m *Machine) cancelNested(c *call, why cancelReason) {
	if why == timedOut {
		why = unwanted
	}
	for _, in := range c.inner {
		if s := in.mem.step; s != nil && s.Op == RunTool && (why != runStopping || s.repeatable() || in.runsAgent()) {
			m.cancelStep(s, why)
		}
	}
	for _, t := range c.runs {
		if why == runStopping {
			m.dismissNested(t.mem.caller)
			t.mem.caller = nil
		} else {
			m.cancelTask(t, journal.Hard)
		}
	}
}

// closeNested ends whatever is still open inside a call that is about to settle.
func (m *Machine) closeNested(c *call) {
	for _, in := range c.inner {
		if in.state != settled {
			m.closeCall(in)
		}
	}
	for _, t := range c.runs {
		m.cancelTask(t, journal.Hard)
	}
}
