package errand_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// pickingUp has a runner look after its runs until the returned function is called, or the test ends.
func pickingUp(t *testing.T, r *errand.Runner) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := r.PickUp(ctx, nil); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

func statusAfter(t *testing.T, r *errand.Runner, wait time.Duration) journal.Status {
	time.Sleep(wait)
	return must(r.Store.Get(t.Context(), "r")).Status
}

func TestPickUpExpiresAnApprovalOnTime(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := gated("pay")
		pay.Expiry = time.Hour
		r := durable(agent("a", thenDone(call("pay")), pay))
		pickingUp(t, r)
		_ = suspended(t)(r.Run(t.Context(), begin))
		seq := must(r.Store.Get(t.Context(), "r")).Seq
		equal(t, statusAfter(t, r, time.Hour-time.Second), journal.Suspended)
		equal(t, must(r.Store.Get(t.Context(), "r")).Seq, seq)
		equal(t, statusAfter(t, r, 2500*time.Millisecond), journal.Completed)
		pay.ran(t, 0)
	})
}

func TestPickUpActsOnADecisionAndLeavesOtherAgentsAlone(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := gated("pay")
		r := durable(agent("a", thenDone(call("pay")), pay))
		s := suspended(t)(r.Run(t.Context(), begin))
		is(t, must(r.Attach(t.Context(), "r")).Decide(t.Context(), errand.Approve(s.Pending[0].ID)), nil)
		pickingUp(t, &errand.Runner{Agent: agent("other", et.Say("hi")), Store: r.Store})
		equal(t, statusAfter(t, r, time.Minute), journal.Suspended)
		pickingUp(t, r)
		pickingUp(t, r)
		equal(t, statusAfter(t, r, time.Second), journal.Completed)
		pay.ran(t, 1)
	})
}

func TestPickUpLogsOnlyARunThatStillNeedsResuming(t *testing.T) {
	for name, meanwhile := range map[string]func(context.Context, *errand.Runner) error{
		"ended": func(ctx context.Context, r *errand.Runner) error {
			_, err := r.Resume(ctx, "r")
			return err
		},
		"removed": func(ctx context.Context, r *errand.Runner) error { return r.Store.Delete(ctx, "r") },
		"broken":  func(context.Context, *errand.Runner) error { return errors.New("no runner") },
	} {
		subtest(t, name, func(t *testing.T) {
			r := durable(agent("a", thenDone(call("pay")), gated("pay")))
			s := suspended(t)(r.Run(t.Context(), begin))
			is(t, must(r.Attach(t.Context(), "r")).Decide(t.Context(), errand.Approve(s.Pending[0].ID)), nil)
			var log strings.Builder
			late := *r
			late.Logger = slog.New(slog.NewTextHandler(&log, nil))
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			is(t, late.PickUp(ctx, &errand.PickUpOptions{RunnerFor: func(map[string]string) (*errand.Runner, error) {
				return &late, meanwhile(ctx, r)
			}}), nil)
			equal(t, strings.Contains(log.String(), "could not be resumed"), name == "broken")
		})
	}
}

func TestPickUpOutwaitsAnOutageButNotABadKey(t *testing.T) {
	for status, want := range map[int]journal.Status{503: journal.Completed, 401: journal.Failed} {
		subtest(t, string(want), func(t *testing.T) {
			var asked atomic.Int32
			mended := time.Now().Add(time.Hour)
			r := durable(agent("a", et.Then(func(*chat.Request) chat.Model {
				asked.Add(1)
				if time.Now().Before(mended) {
					return et.Status(status)
				}
				return et.Say("done")
			})))
			r.Agent.Backoff.Retries = errand.None
			pickingUp(t, r)
			time.Sleep(time.Second)
			_, _ = r.Run(t.Context(), begin) // it stops
			equal(t, statusAfter(t, r, time.Hour+6*time.Minute), want)
			if n := asked.Load(); n > 20 || want == journal.Failed && n > 1 {
				t.Errorf("the model was asked %d times", n)
			}
		})
	}
}

func TestPickUpLeavesItsRunsToTheNextProcess(t *testing.T) {
	bubble(t, func(t *testing.T) {
		slow := sleeping("slow", time.Minute).idempotent()
		first := durable(agent("a", thenDone(call("slow")), slow))
		run := must(first.Start(t.Context(), begin))
		time.Sleep(time.Second)
		r := crashed(t, first)
		completed(t)(run.Wait())

		stop := pickingUp(t, r)
		time.Sleep(time.Second)
		stop()
		equal(t, statusAfter(t, r, 0), journal.Suspended)
		pickingUp(t, r)
		equal(t, statusAfter(t, r, 2*time.Minute), journal.Completed)
	})
}

func TestPickUpTellsTheHostOfACallInARunThatStopped(t *testing.T) {
	bubble(t, func(t *testing.T) {
		d := newDesk(t, call("pay"))
		d.Agent.Model = et.InOrder(et.Background("payer", "Pay."), after(time.Second, et.Status(401)), et.Status(401))
		var up atomic.Bool
		d.Agent.Permissions.Notify = func(context.Context, errand.Notice) error {
			if !up.Load() {
				return errors.New("mail is down")
			}
			d.told.Add(1)
			return nil
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		time.AfterFunc(2*time.Second, func() {
			_, _ = d.say("Go.") // it stops
			up.Store(true)
		})
		_ = d.PickUp(ctx, nil)
		equal(t, d.told.Load(), 1)
	})
}

func TestPickUpTellsTheHostOfAnAgentThatAToolRuns(t *testing.T) {
	bubble(t, func(t *testing.T) {
		up, told, pay := false, 0, gated("pay")
		inner := agent("inner", thenDone(call("pay")), pay)
		inner.Permissions.Notify = func(context.Context, errand.Notice) error {
			if !up {
				return errors.New("mail is down")
			}
			told++
			return nil
		}
		host := tool("host", func(ctx context.Context, _ args) (string, error) {
			res, err := inner.Run(ctx, "go")
			return res.Output, err
		}).idempotent()
		r := durable(agent("a", thenDone(call("host")), host))
		s := suspended(t)(r.Run(t.Context(), begin))
		up = true
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_ = r.PickUp(ctx, nil)
		equal(t, told, 1)
		host.ran(t, 2)
		completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		pay.ran(t, 1)
	})
}
