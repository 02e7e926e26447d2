package machine

import (
	"fmt"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// What failed in a plan is given again to each later attempt of its function, like any result. To try it again,
// it is first marked as retryable. When the function next asks for it, it is reopened at the step that failed.

const textAnswerAgain = "Your last reply could not be used. Try again."

// A Resumption is what a run is resumed with.
type Resumption struct {
	Decisions []journal.Decision
	Failed    bool // it is that of a plan, and may have ended; its failures are to be tried again
}

// ResumeWith is [Machine.Resume]. If it fails, the machine must not be used again.
func (m *Machine) ResumeWith(now time.Time, how Resumption) error {
	if !how.Failed {
		return m.Resume(now, how.Decisions)
	}
	m.now = now
	switch root := m.Root; {
	case root.function == nil:
		return fmt.Errorf("run %s is not that of a plan, so it has no items to run again", m.Run.ID)
	case root.phase != ended:
	case !m.MayReopen():
		return fmt.Errorf("run %s has no failed items", m.Run.ID)
	default:
		m.reopen(root)
	}
	if err := m.Resume(now, how.Decisions); err != nil {
		return err
	}
	m.emit(m.Root, nil, journal.Event{Kind: journal.RetryAsked})
	return nil
}

// MayReopen reports whether a run that has ended could go on to try its failures again.
func (s *State) MayReopen() bool {
	return s.Root.function != nil && (s.Root.Status != journal.Completed || s.Root.hasFailedItem())
}

// hasFailedItem reports whether t is a plan with an item that is to be tried again.
func (t *Task) hasFailedItem() bool {
	return t.function != nil &&
		slices.ContainsFunc(t.function.runs, func(run *Task) bool { return run.Item > 0 && run.unfinished() })
}

// unfinished reports whether t has ended with work left to do, which nobody has called off.
func (t *Task) unfinished() bool {
	return t.phase == ended && !t.unwanted() && (t.Status != journal.Completed || t.hasFailedItem())
}

func (t *Task) unwanted() bool { return t.ending != nil && t.ending.Ordered }

// markRetryable marks what has failed in a call, with or without its items, and in those that are still open.
func (c *call) markRetryable(items bool) {
	c.woken = c.isFunction()
	for _, in := range c.inner {
		in.retryable = in.state == settled && in.result.Outcome != chat.Success
	}
	for _, t := range c.runs {
		t.retryable = t.retryable || t.unfinished() && (items || t.Item == 0)
		if items && t.phase != ended && t.function != nil {
			t.function.markRetryable(items)
		}
	}
}

// reopen has a task that has ended go on. If a call ended it, that call is made again, and else its request.
func (m *Machine) reopen(t *Task) {
	m.emit(t, nil, journal.Event{Kind: journal.TaskReopened, Retried: t.counted})
	for _, c := range m.unsentCalls(t) {
		cutShort := c.result.Outcome == chat.Interrupted && c.effect.Unknown == "" // or else its model has to hear of it
		if c.failure == nil && !cutShort || c.child != nil && c.child.unwanted() {
			continue
		}
		if c.child != nil && c.child.Status != journal.Completed {
			m.reopen(c.child)
		}
		m.reopenCall(c)
	}
	if n := len(t.Messages); t.phase == ready && n > 0 && t.Messages[n-1].Role == chat.Assistant {
		m.emit(t, nil, journal.Event{Kind: journal.TaskTold, Text: textAnswerAgain, Injected: true})
	}
}

func (m *Machine) reopenCall(c *call) {
	m.emit(c.task, c, journal.Event{Kind: journal.CallReopened, Retried: c.counted})
}

// unsentCalls returns the calls of t's last reply, if one of them failed and its model has not heard of that.
func (s *State) unsentCalls(t *Task) (calls []*call) {
	if t.unsentFailure {
		for _, r := range t.Messages[len(t.Messages)-1].Results() {
			calls = append(calls, s.calls[callKey{t, r.CallID}])
		}
	}
	return calls
}

func (s *State) canReopenTask(t *Task) bool {
	if t == nil || t.phase != ended || !t.hasNothingOpen() || s.handingOver {
		return false
	}
	if t == s.Root {
		return t.function != nil
	}
	return t.listed && t.parent.phase != ended && t.awaiter == nil && (t.host == nil || t.host.isUnparked())
}

// taskReopened gives the task its limits and its time afresh.
func (s *State) taskReopened(e *journal.Event, t *Task) {
	if t.function != nil && t.Output != "" {
		t.dropLastMessage()
	}
	t.setReported(true)
	was := t.assignment
	t.assignment = assignment{
		startSeq: was.startSeq, openedAt: was.openedAt,
		prepared: was.prepared, instructions: was.instructions, limits: was.limits, limitsOutdated: was.limits != nil,
	}
	t.Output, t.Failure, t.Ended, t.retryable = "", nil, time.Time{}, false
	t.reopened = true
	t.setStatus(journal.Queued, e.Time)
	s.setPhase(t, ready)
	if t.parent != nil {
		s.enlist(t)
	}
	if t.function != nil {
		s.openFunction(e, t)
		s.resetCall(t.function)
	} else if was.untaken != "" {
		t.Output = was.untaken
		s.setPhase(t, answered)
	}
}

// dropLastMessage leaves alone the copies of the history that have been handed out.
func (t *Task) dropLastMessage() { t.Messages = slices.Clip(t.Messages[:len(t.Messages)-1]) }

func (s *State) canReopenCall(t *Task, c *call) bool {
	switch {
	case c == nil || c == spentID || c.state != settled || c.child != nil && c.child.awaiter != nil:
		return false
	case c.outer != nil:
		return c.outer.isUnparked()
	}
	return slices.Contains(t.replyCalls, c) || slices.Contains(s.unsentCalls(t), c)
}

func (s *State) callReopened(c *call) {
	t := c.task
	if c.outer == nil && t.unsentFailure {
		t.replyCalls, t.unsentFailure = s.unsentCalls(t), false
		t.dropLastMessage()
		s.setPhase(t, calling)
	}
	if t.unsureCalls[c.ID] && !s.repeatedBy(c).isOf(c) {
		s.addUnknownOf(c) // so that its next attempt is a repeat, which goes to a person
	}
	t.openCalls += oneIf(c.outer == nil)
	s.resetCall(c)
	if c.child != nil {
		s.callWaiting(&journal.Event{Wait: &journal.Wait{Task: c.child.ID}}, c)
	}
}

// resetCall takes back the result of a call, and any approval, which was for one time.
func (s *State) resetCall(c *call) {
	*c = call{
		Call: c.Call, task: c.task, place: c.place, attempt: c.attempt, child: c.child, origin: c.origin,
		outer: c.outer, key: c.key, inner: c.inner, runs: c.runs, state: settled, load: c.load, mem: c.mem,
		reopened: true,
	}
	c.mem.public, c.mem.notes, c.mem.ran = "", nil, false
	c.markRetryable(true)
	s.setState(c, unstarted)
}
