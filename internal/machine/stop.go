package machine

import (
	"errors"
	"fmt"
	"time"

	"github.com/errand-go/errand/journal"
)

// meet deals with a failure that comes from outside the agents, and can be mended. If it would
// end the root, or if everywhere is set, it stops the run where it is, to be resumed.
func (m *Machine) meet(t *Task, f *journal.Failure, everywhere bool) {
	top := t
	for top.failsParent() {
		top = top.parent
	}
	if m.config.Durable && (everywhere || top == m.Root) {
		m.halt(t, f)
	} else {
		m.fail(t, f)
	}
}

// failsParent reports whether t's parent waits for it in a call that a resumed run would take up again.
func (t *Task) failsParent() bool { return t.awaiter != nil || t.host != nil && t.host.restartable() }

// restartable reports whether a call's tool, and each that it is nested in, can be stopped and started again.
func (c *call) restartable() bool {
	return c.now.tool != nil && c.now.tool.Idempotent && (c.outer == nil || c.outer.restartable())
}

// halt starts nothing more. Model requests and tools that cannot be repeated are left to finish.
func (m *Machine) halt(t *Task, f *journal.Failure) {
	if m.Stop != nil {
		return
	}
	m.emit(t, nil, journal.Event{Kind: journal.RunStopping, Failure: f})
	for _, s := range m.InFlight() {
		switch {
		case s.Op == AskApprover:
			m.drop(s)
		case s.Op == RunTool && (s.repeatable() && s.call.outer == nil || s.call.hosting()):
			m.stop(s, halted)
		}
	}
}

// Leave stops the run so that another process can resume it. A tool that cannot be
// repeated has Grace to finish before it is cancelled. A run that is not durable is cancelled.
func (m *Machine) Leave(now time.Time) {
	if m.now = now; m.over || !m.Resumable() || !m.leaveBy.IsZero() {
		return
	}
	if !m.config.Durable {
		m.cancel(m.Root, journal.Hard)
		return
	}
	m.halt(nil, newFailure(nil, journal.Departure, errors.New("the process left the run before it had finished")))
	m.leaveBy = now.Add(Grace)
	for _, s := range m.InFlight() {
		if s.Notice() == 0 {
			m.stop(s, halted)
		} else if s.stopped == 0 {
			m.expireAt(s, m.leaveBy)
		}
	}
}

// Notice returns how long a step may go on once its process is leaving.
func (s *Step) Notice() time.Duration {
	if s.repeatable() && s.Entry == nil {
		return 0
	}
	return Grace
}

// newFailure makes a failure from an error of the machine's own, whose text is safe to show.
func newFailure(t *Task, kind journal.FailureKind, err error) *journal.Failure {
	return at(t, &journal.Failure{Kind: kind, Message: err.Error(), Public: err.Error(), Err: err})
}

func configFailure(t *Task, format string, args ...any) *journal.Failure {
	return newFailure(t, journal.ConfigFailure, fmt.Errorf(format, args...))
}

// at returns f as met by t, unless it already says where it was met.
func at(t *Task, f *journal.Failure) *journal.Failure {
	if t != nil && f.Agent == "" {
		f = clone(f)
		f.Agent = t.Path
	}
	return f
}

// shown returns what t's model is told of a failure.
func (m *Machine) shown(t *Task, f *journal.Failure) string {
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
