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
	Context     context.Context
	HasDeadline bool // of Context

	Tool *Tool
	Args json.RawMessage
	Key  string // that a plan gave the call
	// Question makes the call a live question. See [LiveQuestion].
	Question *journal.Question

	Agent   *Agent
	History []chat.Message
	Prompt  chat.Message

	// Items, if not nil, are the inputs of a batch of the plan Agent. Limit is how many may be at work at once.
	Items []string
	Limit int
	// Index is set in the request that the machine makes for each of them.
	Index int
	// Keys are set in the replay of a redacted journal: the recorded key of its work, or of each item, or else "".
	Keys []string

	call  *call
	task  *Task
	batch *batch // of an item
	key   string // likewise

	withdrawn bool // its Context has ended
	released  bool // its function is to be told that it has parked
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
	Items   []Standing // of a batch
	Failure *journal.Failure
}

// StartNested starts a nested call or run. If the tool made the same one on an earlier attempt,
// that one goes on, or its end is given again.
func (m *Machine) StartNested(now time.Time, e *NestedRequest) {
	m.now = now
	switch s := e.From; {
	case !s.takesNested():
		m.answer(NestedResult{Request: e, Failure: newFailure(s.task, journal.Cancellation, context.Canceled)})
	case e.Tool != nil:
		m.startNestedCall(s, e)
	case e.Items != nil:
		m.startBatch(s, e)
	default:
		m.startNestedRun(s, e)
	}
}

// takesNested reports whether a step may start nested work. A tool is left to finish when its task
// is ending, but a function could take hours.
func (s *Step) takesNested() bool {
	return s.inFlight && s.cancelledFor == 0 && s.call != nil && (!s.IsFunction() || s.task.ending == nil)
}

// answer gives a request its result.
func (m *Machine) answer(r NestedResult) {
	if r.Request.batch != nil {
		m.itemLeft(r.Request)
	} else {
		m.out.NestedResults = append(m.out.NestedResults, r)
	}
}

func (m *Machine) startNestedCall(s *Step, e *NestedRequest) {
	outer, t := s.call, s.task
	args, ok := object(e.Args)
	if !ok {
		m.answer(NestedResult{Request: e, Retry: true, Result: &chat.Result{Outcome: chat.Failed, Text: TextNotObject}})
		return
	}
	key, misfit := m.keyOfCall(s, e, args)
	if misfit != nil {
		m.stopAtMisfit(e, misfit)
		return
	}
	e.call = s.claimCall(key)
	if !e.call.isFinished() {
		m.causes.noteRequest(Asked, e)
	}
	if e.call == nil {
		id := fmt.Sprintf("%s/%d", outer.ID, len(outer.inner)+1)
		for m.calls[callKey{t, id}] != nil {
			id += "+"
		}
		m.emit(t, nil, journal.Event{
			Kind: journal.CallNested, Call: id, Nested: &journal.Nested{In: outer.ID, Key: key, Tool: e.Tool.Name, Args: args},
		})
		e.call = m.calls[callKey{t, id}]
	} else if e.call.retryable {
		m.reopenCall(e.call)
	}
	m.dismissNested(e.call.mem.caller)
	e.call.mem.caller, e.call.mem.tool = e, e.Tool
	m.touchCall(e.call)
}

func (m *Machine) startNestedRun(s *Step, e *NestedRequest) {
	if text, deep := m.tooDeep(s.task); deep && !s.IsFunction() {
		m.answer(NestedResult{Request: e, Result: &chat.Result{Outcome: chat.Failed, Text: text}})
		return
	}
	messages := firstMessages(nil, e.History, e.Prompt)
	input, _ := json.Marshal(messages) // a repaired history can be encoded
	if misfit := s.checkNamesake(e.Agent, string(input)); misfit != nil {
		m.stopAtMisfit(e, misfit)
		return
	}
	key := e.keyOr(0, s.occurrence(e.Agent.Name, string(input)))
	e.task = s.claimRun(key)
	if !e.task.isFinished() {
		m.causes.noteRequest(Asked, e)
	}
	if e.task == nil {
		e.task = m.startRun(e, key, messages)
	}
	m.attachRun(e)
}

func (m *Machine) startRun(e *NestedRequest, key string, messages []chat.Message) *Task {
	start := &journal.TaskStart{
		Agent: e.Agent.Name, Parent: e.From.task.ID, Call: e.From.call.ID, Key: key, Messages: messages,
	}
	if e.batch != nil {
		start.Item = int32(e.Index + 1)
	}
	return m.startTask(m.idFor(e.From.call), start)
}

// attachRun gives a request's task its settings, so that it goes on, or answers with how it has ended.
func (m *Machine) attachRun(e *NestedRequest) {
	s, t := e.From, e.task
	if t.retryable {
		m.reopen(t)
	}
	m.dismissNested(t.mem.caller)
	t.mem.caller = e
	if t.phase == ended {
		m.returnRun(t)
		return
	}
	t.forgetSettings()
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

// forgetSettings drops the settings of a nested task, and of those that it has delegated.
func (t *Task) forgetSettings() {
	t.mem.scope = nil
	for _, c := range t.replyCalls {
		c.mem.tool = nil
	}
	for _, child := range t.children {
		if child.phase != ended || child.host == nil {
			child.forgetSettings()
		}
	}
}

// dismissNested answers a request that its tool no longer waits for.
func (m *Machine) dismissNested(e *NestedRequest) {
	if e != nil {
		m.answer(NestedResult{Request: e, Failure: newFailure(nil, journal.Cancellation, errors.New("the tool was stopped"))})
	}
}

// WithdrawNested cancels a nested call or run, whose own context has ended. Its result still follows.
func (m *Machine) WithdrawNested(now time.Time, e *NestedRequest) {
	m.now, e.withdrawn = now, true
	m.causes.noteRequest(Withdrawn, e)
	switch {
	case e.Question != nil && e.call != nil && e.call.mem.caller == e && e.call.isOpen():
		m.closeCall(e.call)
	case e.isParked():
		m.release(e)
	case e.From.cancelledFor != 0: // what is nested was stopped along with it
	case e.From.blocked && e.From.IsFunction(): // it will start again, and want the work after all
	case e.Items != nil:
		m.withdrawBatch(e)
	case e.call != nil && e.call.mem.caller == e && e.call.state == running:
		m.cancelStep(e.call.mem.step, unwanted)
	default:
		m.withdrawRun(e)
	}
}

func (m *Machine) withdrawRun(e *NestedRequest) {
	if e.task != nil && e.task.mem.caller == e {
		m.cancelTask(e.task, journal.Hard)
	}
}

func (m *Machine) advanceNested(c *call) {
	switch {
	case c.mem.caller == nil: // until its tool makes it again
	case c.stalled() && !c.mem.again:
		m.returnCall(c)
	case m.applyDecision(c):
	case c.mem.caller.From.cancelledFor != 0, c.outer.isFunction() && c.task.ending != nil:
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
	if c.state == settled {
		r.Result, r.Retry, r.Failure, r.Err = c.result, c.effect.Retry, c.failure, c.mem.err
	} else {
		parked := c.appendParked(nil)
		if m.waitsForApprover(e, parked) {
			return
		}
		e.From.blocked = true
		r.Parked = pendingOf(parked)
	}
	c.mem.caller = nil
	m.answer(r)
}

// returnRun answers the tool that ran t, which has ended.
func (m *Machine) returnRun(t *Task) { m.answerRun(t, nil) }

// returnParked does the same for a task that has stalled.
func (m *Machine) returnParked(t *Task) {
	e := t.mem.caller
	if e == nil {
		return
	}
	if parked := t.appendParked(nil); !m.waitsForApprover(e, parked) {
		e.From.blocked = e.From.blocked || e.batch == nil // an item may be decided before its batch is done
		m.answerRun(t, pendingOf(parked))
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
	m.answer(r)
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
	if c.isFunction() {
		return c.state == waiting && !c.woken && c.task.treeLoad.parked > 0
	}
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
