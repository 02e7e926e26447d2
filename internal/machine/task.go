package machine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/errand-go/errand/journal"
)

func (m *Machine) startTask(id string, start *journal.TaskStart) *Task {
	m.emit(m.tasks[id], nil, journal.Event{Kind: journal.TaskStarted, Task: id, Start: start})
	t := m.tasks[id]
	m.touchTask(t)
	return t
}

// advanceTask takes the next action for a task, if there is one.
func (m *Machine) advanceTask(t *Task) {
	if t.phase == ended || m.given(t, nil) {
		return
	}
	m.checkTimeout(t)
	if t.phase != calling || m.gaveUp(t) {
		m.startCalls(t) // which are detached
	}
	switch {
	case t.ending != nil:
		m.windDown(t)
	case m.gaveUp(t):
		m.endTurnIfDone()
	case !m.attached(t) || t.mem.step != nil: // it waits for the tool that runs it, or for its step
	case t.phase == answered:
		m.acceptAnswer(t)
	case m.Stop != nil: // it waits for the run to be resumed
	case t.historyUnloaded:
		m.readHistory(t, nil, t)
	case t.limitsOutdated:
		m.prepare(t)
	case t.phase == calling:
		m.startCalls(t)
	case t.phase != backingOff || m.waitsTooLong(t) || m.dueOrSetTimer(timer{at: t.retryAt, task: t}, &t.mem.retryTimer):
		m.request(t)
	}
}

// checkTimeout ends a task that has had its time, or sets a timer for when it will have.
func (m *Machine) checkTimeout(t *Task) {
	if !m.timeoutRuns(t) {
		return
	}
	s := m.scope(t)
	if m.dueOrSetTimer(timer{at: t.timesOut(s), task: t}, &t.mem.deadline) {
		f := newFailure(t, journal.TimeoutFailure, fmt.Errorf("timed out after %v", s.Timeout))
		f.Err = context.DeadlineExceeded
		m.endWithFailure(t, journal.Hard, f)
	}
}

// timesOut returns when t has had its time. That is never the instant at which its clock starts, so that it makes
// no difference how often a flush advances it.
func (t *Task) timesOut(s *Scope) time.Time { return t.clockStarted.Add(max(s.Timeout-t.elapsed, 1)) }

func (m *Machine) timeoutRuns(t *Task) bool {
	s := m.scope(t)
	return s != nil && s.Timeout > 0 && !t.clockStarted.IsZero() && m.Stop == nil && !m.gaveUp(t)
}

// currentStatus returns what a task is doing, going by what is going on in it and below it.
func (t *Task) currentStatus() journal.Status {
	return t.status(t.mem.step == nil && (t.mem.queued || t.Status == journal.Queued && t.phase == ready))
}

// toldStatus is the same for a model. It takes from the journal whether the task waits for its turn, as a replay does.
func (t *Task) toldStatus() journal.Status { return t.status(t.Status == journal.Queued) }

func (t *Task) status(queued bool) journal.Status {
	switch {
	case t.phase == ended:
		return t.Status
	case t.question != nil:
		return journal.Asking
	case t.stalled():
		return journal.Deferred
	case t.phase == backingOff:
		return journal.Retrying
	case queued && t.ownLoad.work == 0:
		return journal.Queued
	}
	return journal.Running
}

// recordStatus records a task's status, if it has changed.
func (m *Machine) recordStatus(t *Task) {
	if m.given(t, nil) {
		return
	}
	status := t.currentStatus()
	if status != t.Status && !m.config.Replay.isLed() {
		m.emit(t, nil, journal.Event{Kind: journal.TaskChanged, Status: status})
	}
	if status == journal.Deferred {
		m.returnParked(t)
	}
	if s := m.scope(t); m.timeoutRuns(t) && t.force < journal.Hard {
		m.dueOrSetTimer(timer{at: later(t.timesOut(s), m.now.Add(1)), task: t}, &t.mem.deadline)
	}
}

// stalled reports whether only a decision can move the task or anything below it.
func (t *Task) stalled() bool {
	return t.phase != ended && t.treeLoad.busy == 0 && t.treeLoad.parked > 0
}

// acceptAnswer lets an answer stand, once the agent has heard from all its background tasks.
func (m *Machine) acceptAnswer(t *Task) {
	switch {
	case len(t.openDetached()) > 0 && !slices.ContainsFunc(t.children, (*Task).hasNews) && !t.newQuestion():
		// it waits for those
	case len(t.openDetached()) == 0 && (m.scope(t).CancelTasks || t.Partial || t.unawaited == 0 && t.unread == 0):
		if t.liveChildren > 0 {
			m.beginEnding(t, journal.Completed, journal.Hard, nil)
		} else {
			m.endTask(t, journal.Completed, nil)
		}
	case t.unawaited == 0 || t.newQuestion() || len(t.openDetached()) > 0:
		text, reported, _ := m.reports(t, t.uncollected(), m.errorForModel)
		m.emit(t, nil, journal.Event{Kind: journal.TaskTold, Text: textCollected + text, Injected: true, Reported: reported})
		m.touchTask(t)
	default:
		for len(t.asking) > 0 { // it has seen these questions and passed over them
			m.refuseCall(t.asking[0].question, textNoAnswer)
		}
	}
}

// hasNews reports whether t has ended unheard, and no call is about to tell its parent so.
func (t *Task) hasNews() bool {
	return t.phase == ended && t.host == nil && !t.reported && t.awaiter == nil
}

// failTask ends a task with an error, unless that is a limit which stops the run instead.
func (m *Machine) failTask(t *Task, f *journal.Failure) {
	if m.limitStopsRun(t, f) {
		m.stopRun(t, f)
	} else {
		m.endWithFailure(t, journal.Firm, f)
	}
}

// beginEnding has a task wind down, and cancels the tasks below it. The first status and failure stand; a
// later call can only add force.
func (m *Machine) beginEnding(t *Task, status journal.Status, force journal.Force, f *journal.Failure) {
	m.recordEnding(t, journal.Event{Kind: journal.TaskEnding, Status: status, Force: force, Failure: f})
}

func (m *Machine) recordEnding(t *Task, e journal.Event) {
	force := e.Force
	if t.phase == ended || force <= t.force {
		return
	}
	m.emit(t, nil, e)
	m.touchTask(t)
	t.eachOpen(m.touchCall)
	if force < journal.Hard {
		force = journal.Soft
	}
	for _, child := range t.children {
		// One that a tool runs is part of that call, which is left to finish.
		if child.host == nil || child.host.isFunction() || force == journal.Hard {
			m.cancelTask(child, force)
		}
	}
}

func (m *Machine) cancelTask(t *Task, force journal.Force) {
	if t.phase != ended {
		m.recordEnding(t, cancellation(t, force))
	}
}

func cancellation(t *Task, force journal.Force) journal.Event {
	f := newFailure(t, journal.Cancellation, context.Canceled)
	return journal.Event{Kind: journal.TaskEnding, Status: journal.Cancelled, Force: force, Failure: f}
}

// windDown ends an ending task once its request, calls and tasks have.
func (m *Machine) windDown(t *Task) {
	if t.force > journal.Soft {
		m.cancelStep(t.mem.step, unwanted)
	}
	if t.mem.step == nil && t.hasNothingOpen() {
		m.endTask(t, t.ending.Status, t.ending.Failure)
	}
}

func (t *Task) hasNothingOpen() bool {
	return t.openCalls == 0 && t.liveChildren == 0 && len(t.openDetached()) == 0
}

// endTask records the end of a task that has nothing left in flight, and tells whoever waits for it.
func (m *Machine) endTask(t *Task, status journal.Status, f *journal.Failure) {
	m.emit(t, nil, journal.Event{Kind: journal.TaskEnded, Status: status, Failure: f, Relayed: t.relays()})
	for _, c := range t.mem.ready { // which may be reopened
		c.mem.ready = false
	}
	t.mem.view, t.mem.memo, t.mem.ready, t.mem.waiters = nil, nil, nil, nil
	if t.parent == nil {
		m.abandonNotices()
		return
	}
	if t.host != nil {
		m.returnRun(t)
		t.forgetSettings()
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
	for _, c := range t.parent.mem.waiters {
		m.touchCall(c)
	}
	m.touchTask(t.parent)
}
