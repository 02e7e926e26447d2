package machine

import (
	"context"
	"fmt"

	"github.com/errand-go/errand/journal"
)

func (m *Machine) startTask(id string, start *journal.TaskStart) *Task {
	m.emit(m.tasks[id], nil, journal.Event{Kind: journal.TaskStarted, Task: id, Start: start})
	t := m.tasks[id]
	m.touch(t)
	return t
}

func (m *Machine) advanceTask(t *Task) {
	if t.phase == ended {
		return
	}
	m.checkTimeout(t)
	switch {
	case t.ending != nil:
		m.windDown(t)
	case !m.attached(t) || t.now.step != nil:
	case t.phase == answered:
		m.conclude(t)
	case m.Stop != nil:
	case t.outdated:
		m.prepare(t)
	case t.phase == calling:
		m.startCalls(t)
	case t.phase != backingOff || m.waitsTooLong(t) || m.due(timer{at: t.retryAt, task: t}, &t.now.retryTimer):
		m.request(t)
	}
}

// checkTimeout ends a task that has had its time, or sets a timer for when it will have.
func (m *Machine) checkTimeout(t *Task) {
	s := m.scope(t)
	if s == nil || s.Timeout <= 0 || t.since.IsZero() || m.Stop != nil {
		return
	}
	if m.due(timer{at: t.since.Add(s.Timeout - t.elapsed), task: t}, &t.now.deadline) {
		f := newFailure(t, journal.TimeoutFailure, fmt.Errorf("timed out after %v", s.Timeout))
		f.Err = context.DeadlineExceeded
		m.end(t, journal.Failed, journal.Hard, f)
	}
}

// status returns what a task is doing, going by what is going on in it and below it.
func (m *Machine) status(t *Task) journal.Status {
	switch {
	case t.phase == ended:
		return t.Status
	case t.question != nil:
		return journal.Asking
	case t.stalled():
		return journal.Deferred
	case t.phase == backingOff:
		return journal.Retrying
	case t.own.work == 0 && t.now.step == nil && (t.now.queued || t.Status == journal.Queued && t.phase == ready):
		return journal.Queued
	}
	return journal.Running
}

// restate records a task's status, if it has changed.
func (m *Machine) restate(t *Task) {
	status := m.status(t)
	if status != t.Status {
		m.emit(t, nil, journal.Event{Kind: journal.TaskChanged, Status: status})
	}
	if status == journal.Deferred {
		m.returnParked(t)
	}
	if s := m.scope(t); s != nil && s.Timeout > 0 && !t.since.IsZero() && t.force < journal.Hard && m.Stop == nil {
		m.due(timer{at: later(t.since.Add(s.Timeout-t.elapsed), m.now.Add(1)), task: t}, &t.now.deadline)
	}
}

// stalled reports whether only a decision can move the task or anything below it.
func (t *Task) stalled() bool { return t.phase != ended && t.tree.busy == 0 && t.tree.parked > 0 }

// conclude lets an answer stand, once the agent has heard from all its background tasks.
func (m *Machine) conclude(t *Task) {
	switch {
	case m.scope(t).CancelTasks || t.Partial || t.loose == 0 && t.unread == 0:
		if t.live > 0 {
			m.end(t, journal.Completed, journal.Hard, nil)
		} else {
			m.ended(t, journal.Completed, nil)
		}
	case t.loose == 0 || t.newQuestion():
		text, reported, _ := m.reports(t, t.uncollected(), m.shown)
		m.emit(t, nil, journal.Event{Kind: journal.TaskTold, Text: textCollected + text, Reported: reported})
		m.touch(t)
	default:
		for len(t.asking) > 0 { // it has seen these questions and passed over them
			m.refuse(t.asking[0].question, textNoAnswer)
		}
	}
}

// fail ends a task with an error, unless that is a limit which stops the run instead.
func (m *Machine) fail(t *Task, f *journal.Failure) {
	if m.limitStopsRun(t, f) {
		m.halt(t, f)
	} else {
		m.end(t, journal.Failed, journal.Firm, f)
	}
}

// end begins to end a task. The first status and failure stand; a later call can only add force.
func (m *Machine) end(t *Task, status journal.Status, force journal.Force, f *journal.Failure) {
	if t.phase == ended || force <= t.force {
		return
	}
	m.emit(t, nil, journal.Event{Kind: journal.TaskEnding, Status: status, Force: force, Failure: f})
	m.touch(t)
	t.eachOpen(m.touchCall)
	if force < journal.Hard {
		force = journal.Soft
	}
	for _, child := range t.children {
		if child.host == nil || force == journal.Hard { // one run by hand is part of a call, and follows that
			m.cancel(child, force)
		}
	}
}

func (m *Machine) cancel(t *Task, force journal.Force) {
	if t.phase != ended {
		m.end(t, journal.Cancelled, force, newFailure(t, journal.Cancellation, context.Canceled))
	}
}

// windDown ends an ending task once its request, calls and tasks have.
func (m *Machine) windDown(t *Task) {
	if t.force > journal.Soft {
		m.stop(t.now.step, cancelled)
	}
	if t.now.step == nil && t.open == 0 && t.live == 0 {
		m.ended(t, t.ending.Status, t.ending.Failure)
	}
}

func (m *Machine) ended(t *Task, status journal.Status, f *journal.Failure) {
	m.emit(t, nil, journal.Event{Kind: journal.TaskEnded, Status: status, Failure: f})
	t.now.view, t.now.memo, t.now.ready, t.now.waiters = nil, nil, nil, nil
	if t.parent == nil {
		return
	}
	if t.host != nil {
		m.returnRun(t)
		m.touchHosts(t.host)
	} else if status == journal.Failed && t.awaiter == nil {
		m.out.Warn = append(m.out.Warn, t.Task)
	}
	m.tellParent(t)
}

// tellParent has whatever waits for t's end or question look again.
func (m *Machine) tellParent(t *Task) {
	if t.awaiter != nil {
		m.touchCall(t.awaiter)
	}
	for _, c := range t.parent.now.waiters {
		m.touchCall(c)
	}
	m.touch(t.parent)
}
