package machine

import (
	"errors"
	"fmt"
	"time"

	"github.com/errand-go/errand/journal"
)

// A run stops, rather than ends, on an error that an operator can fix. It can then be resumed.

// stopRunOrFail deals with such an error, as of a bad key or a spent budget. It stops a durable run if
// the error would end the root, or if everywhere is set. Otherwise it fails t.
func (m *Machine) stopRunOrFail(t *Task, f *journal.Failure, everywhere bool) {
	top := t
	for top.failsParent() {
		top = top.parent
	}
	if m.config.Durable && (everywhere || top == m.Root) {
		m.stopRun(t, f)
	} else {
		m.failTask(t, f)
	}
}

// failsParent reports whether t's parent waits for it in a call that a resumed run would take up again.
func (t *Task) failsParent() bool { return t.awaiter != nil || t.host != nil && t.host.restartable() }

// restartable reports whether a call's tool, and each that it is nested in, can be stopped and started again.
func (c *call) restartable() bool {
	return c.mem.tool != nil && c.mem.tool.Idempotent && (c.outer == nil || c.outer.restartable())
}

// stopRun begins to stop the run, so that nothing more starts. Model requests and tools that cannot be
// repeated are left to finish.
func (m *Machine) stopRun(t *Task, f *journal.Failure) {
	if m.Stop != nil {
		return
	}
	m.emit(t, nil, journal.Event{Kind: journal.RunStopping, Failure: f})
	for _, s := range m.InFlight() {
		switch {
		case s.Op == AskApprover:
			m.abandonStep(s)
		case s.Op == RunTool && (s.repeatable() && s.call.outer == nil || s.call.runsAgent()):
			m.cancelStep(s, runStopping)
		case s.Op == RunTool:
			eachOpen(s.call.inner, m.touchCall) // a live question would keep it from finishing
		}
	}
}

// Leave stops the run so that another process can resume it. A tool that cannot be
// repeated has Grace to finish before it is cancelled. A run that is not durable is cancelled.
func (m *Machine) Leave(now time.Time) {
	m.now = now
	if m.over || !m.Resumable() || !m.leaveBy.IsZero() {
		return
	}
	m.causes.note(Left, "", "")
	if !m.config.Durable {
		m.cancelTask(m.Root, journal.Hard)
		return
	}
	m.stopRun(nil, newFailure(nil, journal.Departure, errors.New("the process left the run before it had finished")))
	m.leaveBy = now.Add(Grace)
	for _, s := range m.InFlight() {
		if s.GracePeriod() == 0 {
			m.cancelStep(s, runStopping)
		} else if s.cancelledFor == 0 {
			m.setDeadline(s, m.leaveBy)
		}
	}
}

// GracePeriod returns how long a step may go on once its process is leaving.
func (s *Step) GracePeriod() time.Duration {
	if s.repeatable() && s.Nested == nil {
		return 0
	}
	return Grace
}

// newFailure makes a failure from an error of the machine's own, whose text is safe to show.
func newFailure(t *Task, kind journal.FailureKind, err error) *journal.Failure {
	return metBy(t, &journal.Failure{Kind: kind, Message: err.Error(), Public: err.Error(), Err: err})
}

func configFailure(t *Task, format string, args ...any) *journal.Failure {
	return newFailure(t, journal.ConfigFailure, fmt.Errorf(format, args...))
}

// metBy returns f as met by t, unless it already says where it was met.
func metBy(t *Task, f *journal.Failure) *journal.Failure {
	if t != nil && f.Agent == "" {
		f = clone(f)
		f.Agent = t.Path
	}
	return f
}

// errorForModel returns what t's model is told of a failure.
func (m *Machine) errorForModel(t *Task, f *journal.Failure) string {
	if s := m.scope(t); s != nil && s.reveal {
		return f.Message
	}
	return f.Public
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
