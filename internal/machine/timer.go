package machine

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/errand-go/errand/journal"
)

// A timer has the machine look at a step, call or task again. One that is out of date does no harm.
type timer struct {
	at   time.Time
	n    int // those for the same time fire in the order in which they were set, in a replay too
	step *Step
	call *call
	task *Task
}

// isRetry reports whether a failed step is waiting for this timer.
func (t timer) isRetry() bool {
	return t.call != nil && t.call.state == retrying && t.call.retryAt.Equal(t.at) ||
		t.call != nil && t.call.state == parked && t.call.mem.notice.retryAt.Equal(t.at) ||
		t.task != nil && t.task.phase == backingOff && t.task.retryAt.Equal(t.at)
}

type timers []timer

func (h timers) Len() int           { return len(h) }
func (h timers) Less(i, j int) bool { return cmp.Or(h[i].at.Compare(h[j].at), h[i].n-h[j].n) < 0 }
func (h timers) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *timers) Push(t any)        { *h = append(*h, t.(timer)) }

func (m *Machine) setTimer(t timer) {
	m.lastTimer++
	t.n = m.lastTimer
	heap.Push(&m.timers, t)
}

func (h *timers) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = timer{}, (*h)[:last]
	return t
}

// An alarm is the time for which a timer has been set, in Unix nanoseconds.
type alarm int64

// dueOrSetTimer reports whether t's time has come. If not it sets the timer, unless *set shows that it is.
func (m *Machine) dueOrSetTimer(t timer, set *alarm) bool {
	if !m.now.Before(t.at) {
		return true
	}
	if at := alarm(t.at.UnixNano()); *set != at {
		*set = at
		m.setTimer(t)
	}
	return false
}

func (m *Machine) fireTimers() {
	for len(m.timers) > 0 && !m.now.Before(m.timers[0].at) {
		switch t := heap.Pop(&m.timers).(timer); {
		case t.step != nil:
			m.deadlinePassed(t.step)
		case t.call != nil:
			m.touchCall(t.call)
		default:
			m.touchTask(t.task)
		}
	}
}

// waitsTooLong reports whether t's next attempt is further off than its settings would now put it.
func (m *Machine) waitsTooLong(t *Task) bool {
	policy, wait := m.scope(t).backoff, t.retryAt.Sub(m.now)
	return exceeds(wait, policy.MaxRetryAfter) && exceeds(wait, policy.MaxDelay)
}

// exceeds reports whether d is past a bound, which is none if it is not positive.
func exceeds(d, bound time.Duration) bool { return bound > 0 && d > bound }

// backoff says when to try again after so many failed attempts: between half and all of a delay
// that doubles, or when the server asked, if that is later.
func (m *Machine) backoff(policy Backoff, failed int, o *Outcome) *journal.Retry {
	delay := max(policy.Delay, 0)
	for ; failed > 0 && !o.Crowded && !reached(delay, policy.MaxDelay) && delay < 24*time.Hour; failed-- {
		delay *= 2
	}
	if reached(delay, policy.MaxDelay) {
		delay = policy.MaxDelay
	}
	delay -= time.Duration(m.random(0) % uint64(delay/2+1))
	if r := m.config.Replay; r != nil && r.ending != nil && r.ending.delay > 0 {
		delay = r.ending.delay
	}
	return &journal.Retry{At: m.now.Add(max(delay, o.retryAfter())), Free: o.Crowded}
}
