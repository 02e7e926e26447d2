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

// An Entry is a raw call, or an agent run by hand, made by a tool that is running.
// Each gets one [Return].
type Entry struct {
	From *Step
	// Context is the caller's. The machine only hands it back.
	Context context.Context

	Tool *Tool
	Args json.RawMessage

	Agent   *Agent
	History []chat.Message
	Prompt  chat.Message

	call *call
	task *Task
}

// A Return answers an [Entry].
type Return struct {
	Entry *Entry
	// Parked lists the calls that must be decided first. The tool has to return, and will start again.
	Parked []journal.Pending

	Result  *chat.Result // of a raw call
	Correct bool         // its failure asks for a corrected call
	Err     error        // as its tool returned it, if that was in this process

	Task    *journal.Task // of an agent
	Tasks   []journal.Task
	Failure *journal.Failure
}

// Enter starts a nested call or run. If the tool made the same one on an earlier attempt,
// that one goes on, or its end is given again.
func (m *Machine) Enter(now time.Time, e *Entry) {
	m.now = now
	s := e.From
	if !s.flying || s.stopped != 0 || s.call == nil {
		m.out.Returns = append(m.out.Returns, Return{Entry: e, Failure: newFailure(s.task, journal.Cancellation, context.Canceled)})
	} else if e.Tool != nil {
		m.enterCall(s, e)
	} else {
		m.enterRun(s, e)
	}
}

// occurrence returns a key for the next nested call or run with this input.
func (s *Step) occurrence(input ...string) string {
	key := digest(input...)
	put(&s.entered, key, s.entered[key]+1)
	return fmt.Sprint(key, "#", s.entered[key])
}

func (m *Machine) enterCall(s *Step, e *Entry) {
	outer, t := s.call, s.task
	args, ok := object(e.Args)
	if !ok {
		m.out.Returns = append(m.out.Returns, Return{Entry: e, Correct: true, Result: &chat.Result{Outcome: chat.Failed, Text: TextNotObject}})
		return
	}
	key := s.occurrence(e.Tool.Name, string(args))
	i := -1
	if outer.attempt > 1 {
		i = slices.IndexFunc(outer.inner, func(c *call) bool { return c.key == key })
	}
	if i < 0 {
		i = len(outer.inner)
		id := fmt.Sprintf("%s/%d", outer.ID, i+1)
		for m.calls[callKey{t, id}] != nil {
			id += "+"
		}
		m.emit(t, nil, journal.Event{Kind: journal.CallNested, Call: id, Nested: &journal.Nested{In: outer.ID, Key: key, Tool: e.Tool.Name, Args: args}})
	}
	e.call = outer.inner[i]
	m.displace(e.call.now.entry)
	e.call.now.entry, e.call.now.tool = e, e.Tool
	m.touchCall(e.call)
}

func (m *Machine) enterRun(s *Step, e *Entry) {
	host, parent := s.call, s.task
	if text, deep := m.tooDeep(parent); deep {
		m.out.Returns = append(m.out.Returns, Return{Entry: e, Result: &chat.Result{Outcome: chat.Failed, Text: text}})
		return
	}
	messages := firstMessages(nil, e.History, e.Prompt)
	input, _ := json.Marshal(messages) // a repaired history can be encoded
	key := s.occurrence(e.Agent.Name, string(input))
	if i := slices.IndexFunc(host.runs, func(t *Task) bool { return t.key == key }); i >= 0 {
		e.task = host.runs[i]
	} else {
		e.task = m.startTask(m.newID(), &journal.TaskStart{Agent: e.Agent.Name, Parent: parent.ID, Call: host.ID, Key: key, Messages: messages})
	}
	t := e.task
	m.displace(t.now.entry)
	if t.now.entry = e; t.phase == ended {
		m.returnRun(t)
		return
	}
	t.walk(func(t *Task) {
		t.now.scope = nil
		for _, c := range t.turn {
			c.now.tool = nil
		}
	})
	t.now.scope = newScope(e.Agent, s.Scope, nil)
	t.walk(func(t *Task) {
		if f := m.missingFrom(t); f != nil {
			m.fail(t, f)
		}
	})
	if m.touchTree(t); m.Stop != nil {
		m.stop(s, halted)
	}
}

// displace answers an entry that its tool no longer waits for.
func (m *Machine) displace(e *Entry) {
	if e != nil {
		m.out.Returns = append(m.out.Returns, Return{Entry: e, Failure: newFailure(nil, journal.Cancellation, errors.New("the tool was stopped"))})
	}
}

// Withdraw cancels a nested call or run, whose own context has ended. Its Return still follows.
func (m *Machine) Withdraw(now time.Time, e *Entry) {
	switch m.now = now; {
	case e.From.stopped != 0: // what is nested was stopped along with it
	case e.task != nil && e.task.now.entry == e:
		m.cancel(e.task, journal.Hard)
	case e.call != nil && e.call.now.entry == e && e.call.state == running:
		m.stop(e.call.now.step, cancelled)
	}
}

func (m *Machine) advanceNested(c *call) {
	switch {
	case c.now.entry == nil: // until its tool makes it again
	case c.stalled():
		m.returnCall(c)
	case m.obey(c):
	case c.now.entry.From.stopped != 0:
		m.displace(c.now.entry)
		c.now.entry = nil
	case c.state == running:
		m.recover(c)
	default:
		f, tree := m.overLimit(c.task, true)
		switch {
		case f == nil || c.attempt > 0:
			m.run(c)
		case (tree || m.limitStopsRun(c.task, f)) && m.config.Durable && c.outermost().now.tool.Idempotent:
			m.halt(c.task, f)
			m.stop(c.now.entry.From, halted)
			m.touchCall(c)
		default:
			m.crash(c, f)
		}
	}
}

func (c *call) outermost() *call {
	for c.outer != nil {
		c = c.outer
	}
	return c
}

// returnCall answers the tool that made a raw call, which has settled or parked.
func (m *Machine) returnCall(c *call) {
	e := c.now.entry
	if e == nil {
		return
	}
	r := Return{Entry: e}
	if c.now.entry = nil; c.state == settled {
		r.Result, r.Correct, r.Failure, r.Err = c.result, c.effect.Retry, c.failure, c.now.err
	} else {
		e.From.blocked = true
		r.Parked = m.pendingIn(func(p *call) bool {
			for ; p != nil && p != c; p = p.host() {
			}
			return p == c
		})
	}
	m.out.Returns = append(m.out.Returns, r)
}

// returnRun answers the tool that ran t by hand, which has ended.
func (m *Machine) returnRun(t *Task) { m.answerRun(t, nil) }

// returnParked does the same for a task that has stalled.
func (m *Machine) returnParked(t *Task) {
	if t.now.entry != nil {
		t.now.entry.From.blocked = true
		m.answerRun(t, m.pendingIn(func(p *call) bool { return p.task.under(t) }))
	}
}

func (m *Machine) answerRun(t *Task, parked []journal.Pending) {
	if t.now.entry == nil {
		return
	}
	r := Return{Entry: t.now.entry, Parked: parked, Task: new(t.Describe()), Failure: t.Failure}
	for below := slices.Clone(t.children); len(below) > 0; below = below[1:] {
		r.Tasks, below = append(r.Tasks, below[0].Describe()), append(below, below[0].children...)
	}
	t.now.entry, m.out.Returns = nil, append(m.out.Returns, r)
}

func (t *Task) under(top *Task) bool {
	for ; t != nil && t != top; t = t.parent {
	}
	return t == top
}

// host returns the call whose tool made c, or runs by hand the agent that c is under. It is nil if none does.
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

// stopNested passes the stop of a tool on to what it is waiting for.
func (m *Machine) stopNested(c *call, why stopReason) {
	if why == timedOut {
		why = cancelled
	}
	for _, in := range c.inner {
		if s := in.now.step; s != nil && s.Op == RunTool && (why != halted || s.repeatable() || in.hosting()) {
			m.stop(s, why)
		}
	}
	for _, t := range c.runs {
		if why == halted {
			m.displace(t.now.entry)
			t.now.entry = nil
		} else {
			m.cancel(t, journal.Hard)
		}
	}
}

// closeNested ends whatever is still open inside a call that is about to settle.
func (m *Machine) closeNested(c *call) {
	for _, in := range c.inner {
		if in.state != settled {
			m.close(in)
		}
	}
	for _, t := range c.runs {
		m.cancel(t, journal.Hard)
	}
}
