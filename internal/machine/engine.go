package machine

import (
	"fmt"
	"time"

	"github.com/errand-go/errand/journal"
)

// This file is for engines, on which one process records that a run is to go on, another holds
// its machine, and yet others may execute its steps.

// Recorded returns the events of the inputs so far without working out what follows from
// them, which is left to the machine that resumes the run. This one must not be used again.
func (m *Machine) Recorded() []journal.Event { return m.out.Events }

// Decline stops a run that this process cannot resume, so that whoever waits for it learns why.
func (m *Machine) Decline(now time.Time, f *journal.Failure) {
	m.now = now
	m.emit(nil, nil, journal.Event{Kind: journal.RunStopping, Failure: f})
	m.emit(nil, nil, journal.Event{Kind: journal.RunEnded, Status: journal.Failed, Failure: f})
}

// A Ref names one attempt at a request or call among all those of its run, in any process.
type Ref struct {
	Task string `json:"task"`
	Call string `json:"call,omitempty"`
	N    int    `json:"n"`
}

// Ref names a step that is [Step.Portable].
func (s *Step) Ref() Ref {
	if s.Op == Request {
		return Ref{Task: s.Task(), N: s.sent}
	}
	return Ref{Task: s.Task(), Call: s.Call(), N: s.Attempt}
}

// Portable reports whether another process can make the step again from the journal and the
// root agent. What a tool has nested in itself exists only in that tool's process.
func (s *Step) Portable() bool {
	for scope := s.Scope; scope.Parent != nil; scope = scope.Parent {
		if scope.Terms == nil {
			return false
		}
	}
	return s.Op == Request || s.Op == RunTool && s.Nested == nil && !s.IsFunction()
}

// Adopt says, after [Machine.Resume], that a step was not lost with the run's last owner: it is
// still at work elsewhere, or has yet to be heard. It is among the next steps to start, with no
// new event. Adopt returns nil if the run does not wait for that step, and an error if the agent
// lacks what it needs.
func (m *Machine) Adopt(ref Ref) (*Step, error) {
	t := m.tasks[ref.Task]
	if t == nil || t.phase == ended {
		return nil, nil
	}
	s, c := m.scope(t), m.calls[callKey{t, ref.Call}]
	switch {
	case s == nil:
		return nil, fmt.Errorf("there is no subagent %s", t.Path)
	case ref.Call == "":
		if t.phase != requesting || t.Attempts != ref.N || t.mem.step != nil {
			return nil, nil
		}
		m.causes.note(StepAdopted, t.ID, "")
		if t.summary != nil {
			m.launchSummary(t)
		} else {
			m.launchRequest(t, s)
		}
		return t.mem.step, nil
	case c == nil || c.state != running || c.attempt != ref.N || c.mem.step != nil:
		return nil, nil
	case m.tool(c) == nil:
		return nil, fmt.Errorf("agent %s has no tool %q", t.Path, c.Name)
	}
	m.causes.note(StepAdopted, t.ID, c.ID)
	m.launchCall(t, c, m.tool(c))
	return c.mem.step, nil
}

// Rebuild is like [Machine.Adopt], for a machine that only follows the journal and is never flushed.
func (m *Machine) Rebuild(ref Ref) (*Step, error) {
	s, err := m.Adopt(ref)
	if s != nil {
		m.removeStep(s)
		m.out, m.timers, m.causes = Output{}, nil, causes{}
	}
	return s, err
}

// CutShort returns what to report of a step whose context ended without its machine's knowing.
// An outcome that could be the mere effect of that is lost.
func (o Outcome) CutShort() Outcome {
	switch {
	case o.Signal == OK, o.Signal == Skip, o.Signal == NeedApproval, o.Signal == Defer, o.Reply != nil && !o.FromModel:
		return o
	case o.Signal == NeedAnswer, o.Signal == Stop:
		return o
	case o.Signal == Fail:
		return Outcome{Signal: Lost, Text: o.Text, Details: o.Details, TimedOut: o.TimedOut, Spent: o.Spent}
	}
	return Outcome{Signal: Lost, TimedOut: o.TimedOut, Spent: o.Spent}
}

// Acknowledge records that a letter which holds no order has been read.
func (m *Machine) Acknowledge(now time.Time, letter string) {
	m.now = now
	m.emit(nil, nil, journal.Event{Kind: journal.LetterRead, Letter: letter})
}
