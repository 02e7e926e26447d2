package machine

import (
	"errors"
	"fmt"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A plan is an agent with a Go function in place of a model. Its task makes one call, of that function, and
// all that the function does is nested in that call. The function is idempotent, since what is nested is not
// repeated. So it simply starts again after a crash, a stop or a decision.

const (
	textParksItself    = "the function of '%s' cannot wait for a decision itself: it must call a tool that does"
	textAnswerTooLarge = "its answer of %d bytes is over the limit of %d"
	textNotForPlan     = "task %s runs a Go function, which has no history to add to or compact"
)

// MaxResult is the size of the largest result that a function can give.
const MaxResult = maxResult

// isFunction reports whether c, which may be nil, is the call of a plan's function.
func (c *call) isFunction() bool { return c != nil && c.task != nil && c.task.function == c }

// IsFunction reports whether the step runs a plan's function, whose input is its Text.
func (s *Step) IsFunction() bool { return s.call.isFunction() }

// IsPlan reports whether a task has begun to run a function.
func (s *State) IsPlan(task string) bool {
	return s.tasks[task] != nil && s.tasks[task].function != nil
}

// startFunction begins the first attempt at t's function.
func (m *Machine) startFunction(t *Task) {
	m.emit(t, nil, journal.Event{Kind: journal.CallStarted, Call: journal.Function})
	m.launchCall(t, t.function, m.tool(t.function))
}

// opensFunction reports whether an event is the first start of t's function.
func opensFunction(e *journal.Event, t *Task) bool {
	return e.Call == journal.Function && t.function == nil && t.phase == ready && t.Attempts == 0
}

// addFunction folds that.
func (s *State) addFunction(e *journal.Event, t *Task) *call {
	t.function = &call{Call: &chat.Call{ID: e.Call, Name: t.Agent}, task: t, origin: e.Origin}
	s.calls[callKey{t, e.Call}] = t.function
	s.openFunction(e, t)
	return t.function
}

func (s *State) openFunction(e *journal.Event, t *Task) {
	t.replyCalls, t.openCalls = []*call{t.function}, 1
	t.setStatus(journal.Running, s.clock(e))
	s.setPhase(t, calling)
}

// functionDone turns what a function returned into the end of its task, unless it has to start again.
// What it returns after it was stopped, or was told of a parked call, rests on work that is not done, and is ignored.
func (m *Machine) functionDone(s *Step, o *Outcome) {
	switch c, t := s.call, s.task; {
	case s.cutShort(o):
		m.callCutShort(s, o)
	case t.ending != nil:
		m.interruptCall(c, textCancelled)
	case s.blocked:
		m.emit(t, c, journal.Event{Kind: journal.CallWaiting, Wait: &journal.Wait{Nested: true}})
		m.touchTree(t) // whatever still waits for the approver on its behalf
	case (o.Signal == OK || o.Signal == Skip) && len(o.Text) <= maxResult:
		m.succeedCall(c, o.Text, nil)
	case o.Signal == Transient && !s.LastAttempt:
		m.callFailed(s, o)
	default:
		f := functionFailure(t, o)
		if f.Kind == journal.ConfigFailure || m.limitStopsRun(t, f) {
			m.stopAtCall(c, f)
		} else {
			m.failCallAndTask(c, f)
		}
	}
}

// functionFailure returns the failure of a function. It has no model to read a signal's text, so that is its message.
func functionFailure(t *Task, o *Outcome) *journal.Failure {
	switch {
	case o.Failure != nil:
		return metBy(t, o.Failure)
	case o.Signal == OK, o.Signal == Skip:
		return newFailure(t, journal.ToolFailure, fmt.Errorf(textAnswerTooLarge, len(o.Text), maxResult))
	case o.Signal == NeedApproval, o.Signal == Defer, o.Signal == NeedAnswer:
		return configFailure(t, textParksItself, t.Agent)
	}
	return newFailure(t, journal.ToolFailure, errors.New(withDetails(o.Text, o.Details)))
}

// functionSettled folds the result of t's function, which is its answer.
func (s *State) functionSettled(t *Task) {
	t.replyCalls, t.openCalls = nil, 0
	if r := t.function.result; r.Outcome == chat.Success {
		t.Output = r.Text
		s.setPhase(t, answered)
	} else {
		s.setPhase(t, ready) // to end
	}
}

// wakeFunctions has the functions that wait for c start again, whatever else they wait for.
func (c *call) wakeFunctions() {
	for ; c != nil; c = c.host() {
		c.woken = c.isFunction()
	}
}

// relays reports whether t fails with the error of a task below it, or is a plan that fails after something in it did.
func (t *Task) relays() bool {
	if t.function == nil || t.function.failure == nil {
		return t.ending != nil && t.ending.Status == journal.Failed && t.childFailedWith(t.ending.Failure)
	}
	for _, c := range t.function.inner {
		if c.result.Outcome == chat.Failed && c.failure == nil {
			return true
		}
	}
	for _, run := range t.function.runs {
		if run.Status == journal.Failed {
			return true
		}
	}
	return false
}

func (t *Task) childFailedWith(f *journal.Failure) bool {
	for _, child := range t.children {
		if child.Status == journal.Failed && child.Failure.Agent == f.Agent && child.Failure.Message == f.Message {
			return true
		}
	}
	return false
}
