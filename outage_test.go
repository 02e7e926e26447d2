package errand_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// A shaky store can be down, can lose the answers to its writes, and can lose a run to another owner.
type shaky struct {
	journal.Memory
	down, loseAnswers atomic.Bool
	lost              atomic.Bool // the last answer was
	lease             journal.Lease
}

func (s *shaky) write(do func() error) error {
	if s.down.Load() {
		return errDisk
	}
	err := do()
	if s.loseAnswers.Load() && !s.lost.Swap(!s.lost.Load()) {
		return errDisk
	}
	return err
}

func (s *shaky) Create(ctx context.Context, run string, events []errand.Event) (journal.Lease, error) {
	err := s.write(func() (err error) { s.lease, err = s.Memory.Create(ctx, run, stored(events)); return err })
	return shakyLease{s.lease, s}, err
}

func (s *shaky) Post(ctx context.Context, run string, letter journal.Letter) error {
	return s.write(func() error { return s.Memory.Post(ctx, run, letter) })
}

type shakyLease struct {
	journal.Lease
	store *shaky
}

func (l shakyLease) Append(ctx context.Context, events []errand.Event) error {
	return l.store.write(func() error { return l.Lease.Append(ctx, stored(events)) })
}

// paying starts a run whose payment takes two seconds, and returns one second into it.
func paying(t *testing.T, a *errand.Agent) (*shaky, *errand.Run) {
	store := new(shaky)
	run := must((&errand.Runner{Agent: a, Store: store}).Start(t.Context(), begin))
	time.Sleep(time.Second)
	return store, run
}

func TestARunRidesOutAnOutageOfItsStore(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay, check := sleeping("pay", 2*time.Second), sleeping("check", time.Second)
		pay.Timeout, check.Timeout = 5*time.Second, 5*time.Second // which the outage must not use up
		store, run := paying(t, agent("a", thenDone(et.Together(call("pay"), call("pay")), call("check")), pay, check))
		store.down.Store(true)
		time.Sleep(journal.Patience - time.Second)
		store.down.Store(false)
		outcomes(t, completed(t)(run.Wait()).Messages, "success success success")
		pay.ran(t, 2)
	})
}

func TestAWriteWhoseAnswerIsLostIsStoredOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		store, pay := new(shaky), sleeping("pay", time.Minute)
		store.loseAnswers.Store(true)
		r := &errand.Runner{Agent: agent("a", thenDone(call("pay")), pay), Store: store}
		run := must(r.Start(t.Context(), begin))
		equal(t, must(r.Attach(t.Context(), "r")).Send(t.Context(), journal.Root, "mind this"), nil)
		outcomes(t, completed(t)(run.Wait()).Messages, "success")
		equal(t, len(ofKind(must(store.Events(t.Context(), "r", 0)), journal.TaskTold)), 1)
		pay.ran(t, 1)
	})
}

func TestAStoreThatStaysDownStopsTheRun(t *testing.T) {
	bubble(t, func(t *testing.T) {
		store, run := paying(t, agent("a", thenDone(call("pay")), sleeping("pay", 2*time.Second)))
		store.down.Store(true)
		start := time.Now()
		res, err := run.Wait()
		is(t, err, errDisk)
		equal(t, res.Resumable, true)
		equal(t, time.Since(start) > journal.Patience, true)
	})
}

func TestAnOwnerThatLostItsRunPostsWhatItFinished(t *testing.T) {
	// The next owner resumes before or after the old one is back, and its model repeats the call at once or after a while.
	for name, c := range map[string]struct {
		resumeFirst bool
		thinking    time.Duration
		want        string
	}{
		"before the resume":          {false, 0, "success"},
		"while the model thinks":     {true, time.Minute, "interrupted success"},
		"while the repeat is parked": {true, 0, "interrupted success"},
	} {
		subtest(t, name, func(t *testing.T) {
			pay, model := sleeping("pay", 2*time.Second), thenDone(call("pay"))
			if c.resumeFirst {
				model = thenDone(call("pay"), after(c.thinking, call("pay")))
			}
			a := agent("a", model, pay)
			next, reconnect := cutOff(t, a)
			var run *errand.Run
			if c.resumeFirst {
				run = must(next.Reopen(t.Context(), "r"))
				synctest.Wait()
			}
			reconnect()
			if c.thinking == 0 {
				run = must(next.Reopen(t.Context(), "r"))
			}
			got := outcomes(t, completed(t)(run.Wait()).Messages, c.want)
			equal(t, got[len(got)-1].Text, "slept")
			pay.ran(t, 1)
		})
	}
}

func TestALateFailureOfAToolThatHasDoneItsWorkIsNotRepeatedUnasked(t *testing.T) {
	for name, resumeFirst := range map[string]bool{"before the resume": false, "while the repeat is parked": true} {
		subtest(t, name, func(t *testing.T) {
			pay := sleeping("pay", 2*time.Second)
			plan := payingPlan(pay)
			plan.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error { return errDisk }
			next, reconnect := cutOff(t, plan)
			var denials []errand.Decision
			if resumeFirst {
				denials = append(denials, errand.Deny(suspended(t)(next.Resume(t.Context(), "r")).Pending[0].ID, ""))
			}
			reconnect()
			res, _ := next.Resume(t.Context(), "r", denials...)
			equal(t, res.Status, journal.Failed)
			equal(t, suspended(t)(next.ResumeFailed(t.Context(), "r")).Pending[0].Repeat, true)
			pay.ran(t, 1)
		})
	}
}

func TestOrdersHonourTheirDeadlineOnASlowStore(t *testing.T) {
	bubble(t, func(t *testing.T) {
		store, run := paying(t, agent("a", thenDone(call("pay")), sleeping("pay", time.Minute)))
		store.down.Store(true)
		for _, order := range []func(context.Context) error{
			func(ctx context.Context) error { return run.Send(ctx, journal.Root, "hello") },
			func(ctx context.Context) error { return run.Cancel(ctx, journal.Root, true) },
			func(ctx context.Context) error { return run.Decide(ctx, errand.Approve("x")) },
			func(ctx context.Context) error { _, err := run.Snapshot(ctx); return err },
		} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			start := time.Now()
			is(t, order(ctx), context.DeadlineExceeded)
			equal(t, time.Since(start), time.Second)
			cancel()
		}
		store.down.Store(false)
		completed(t)(run.Wait()) // the cancellation was dropped with its deadline
	})
}

func TestAResultFromAnEarlierOwnerIsCutToTheAgentsLimit(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := tool("pay", func(context.Context, args) (string, error) {
			time.Sleep(2 * time.Second)
			return strings.Repeat("x", 50_000), nil
		})
		model := thenDone(call("pay"), after(time.Minute, et.Say("it may have")))
		a := agent("a", model, pay)
		a.MaxResultBytes = 1000
		next, reconnect := cutOff(t, a)
		run := must(next.Reopen(t.Context(), "r"))
		synctest.Wait()
		reconnect()
		completed(t)(run.Wait())
		told := lastRequest(model).Messages[4].Text()
		has(t, told, "did finish")
		equal(t, len(told) < 1200, true)
	})
}
