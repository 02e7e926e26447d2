package machine

import (
	"slices"
	"time"

	"github.com/errand-go/errand/journal"
)

const (
	noticeTimeout    = 30 * time.Second
	maxNoticeRetries = 2
)

// A notice is this process's attempts to tell the host of a parked call.
type notice struct {
	of       *journal.Pending
	step     *Step
	failures int
	retryAt  time.Time
	timer    alarm
	givenUp  bool
}

// An Untold is a parked call of which the host could not be told.
type Untold struct{ ID, Error string }

// notifier returns the scope whose host is told of c, or nil. A nested agent has none until its tool runs again.
func (m *Machine) notifier(c *call) *Scope {
	t := c.task
	for t != nil && m.scope(t) == nil {
		t = t.parent
	}
	if t == nil || !m.scope(t).notifies {
		return nil
	}
	return m.scope(t)
}

// recallNotifiers has the tools start again whose agents have yet to tell their hosts of a parked call.
func (m *Machine) recallNotifiers() {
	for _, p := range m.Pending() {
		if c := m.byPendingID[p.ID]; c.toNotify && !c.notified && m.notifier(c) == nil {
			for host := c.host(); host != nil; host = host.host() {
				host.mem.again = true
			}
		}
	}
}

// notify tells the host of a parked call, unless it has been told. As with any step, the call's parking
// is durable by then. It does so even while the run stops, since the call still waits.
func (m *Machine) notify(c *call) {
	n, s := &c.mem.notice, m.notifier(c)
	if s == nil || c.notified || n.step != nil || !m.leaveBy.IsZero() || m.config.Replay != nil {
		return
	}
	if n.of != c.pending {
		*n = notice{of: c.pending}
	}
	if !n.givenUp && m.dueOrSetTimer(timer{at: n.retryAt, call: c}, &n.timer) {
		step := &Step{Op: Notify, Pending: c.pending, Attempt: n.failures + 1}
		m.launch(c.task, c, step)
		step.Scope = s
	}
}

func (m *Machine) noticeDone(s *Step, o *Outcome) {
	c, n := s.call, &s.call.mem.notice
	switch {
	case c.state != parked || c.pending != s.Pending: // it has been decided meanwhile
	case o.Signal == OK:
		m.emit(c.task, c, journal.Event{Kind: journal.CallNotified})
	case s.cancelledFor != runStopping && n.failures < min(s.Scope.backoff.Retries, maxNoticeRetries):
		n.retryAt = m.backoff(s.Scope.backoff, n.failures, o).At
		n.failures++
	default:
		n.givenUp = true
		untold := Untold{ID: s.Pending.ID, Error: "it did not return in time"}
		if o.Failure != nil {
			untold.Error = o.Failure.Message
		}
		m.out.Untold = append(m.out.Untold, untold)
	}
}

// abandonNotices ends the notices of a run whose root has ended, so that the run's end is in the same commit.
// After a crash between the two, nobody would record it.
func (m *Machine) abandonNotices() {
	for _, s := range slices.Clone(m.steps) {
		if s.Op == Notify {
			m.abandonStep(s)
		}
	}
}

// hasUntold reports whether there is a parked call of which the host has yet to be told.
func (m *Machine) hasUntold() bool {
	return len(m.pendingIn(func(c *call) bool { return !c.notified && m.notifier(c) != nil })) > 0
}
