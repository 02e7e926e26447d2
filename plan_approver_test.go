package errand_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

// asking has, for each way in which a plan comes to need an approval, a function that takes one such step.
func asking(pay *counted) map[string]func(ctx context.Context, key string) error {
	host := tool("host", func(ctx context.Context, _ args) (string, error) {
		_, err := pay.Call(ctx, args{})
		return "", err
	}).idempotent()
	return map[string]func(context.Context, string) error{
		"a call": func(ctx context.Context, key string) error {
			_, err := errand.CallTool[string](ctx, key, pay.Tool, args{})
			return err
		},
		"a call in a tool": func(ctx context.Context, key string) error {
			_, err := errand.CallTool[string](ctx, key, host.Tool, args{})
			return err
		},
		"an agent": func(ctx context.Context, key string) error {
			_, err := errand.CallAgent[string](ctx, agent("a", thenDone(call("pay")), pay), key)
			return err
		},
		"an item": func(ctx context.Context, key string) error {
			items, err := errand.Map(ctx, "item", []string{key}, 0, func(ctx context.Context, key string) (string, error) {
				return errand.CallTool[string](ctx, key, pay.Tool, args{})
			})
			if err == nil {
				err = items[0].Err
			}
			return err
		},
	}
}

// eachWayOfAsking runs a test for each of those, on a plan of three steps whose approver takes an hour for each.
func eachWayOfAsking(t *testing.T, deadline time.Duration, test func(t *testing.T, r *errand.Runner, pay *counted)) {
	for name := range asking(gated("pay")) {
		subtest(t, name, func(t *testing.T) {
			pay := gated("pay")
			r := durable(planOf(func(ctx context.Context) (_ string, err error) {
				if deadline > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, deadline)
					defer cancel()
				}
				for i := 0; i < 3 && err == nil; i++ {
					err = asking(pay)[name](ctx, fmt.Sprint(i))
				}
				return "done", err
			}))
			r.Approver = func(ctx context.Context, p errand.Pending) errand.Decision {
				select {
				case <-time.After(time.Hour):
				case <-ctx.Done():
				}
				return errand.Approve(p.ID)
			}
			test(t, r, pay)
		})
	}
}

func TestAnApproverDoesNotStartThePlanAgainForAnyStep(t *testing.T) {
	eachWayOfAsking(t, 0, func(t *testing.T, r *errand.Runner, pay *counted) {
		completed(t)(r.Run(t.Context(), begin))
		pay.ran(t, 3)
		starts := 0
		for _, e := range ofKind(must(r.Store.Events(t.Context(), "r", 0)), journal.CallStarted) {
			if e.Task == journal.Root && e.Call == journal.Function {
				starts++
			}
		}
		equal(t, starts, 1)
	})
}

func TestAnApproverTakesNoneOfAPlansTime(t *testing.T) {
	t.Run("its timeout", func(t *testing.T) {
		eachWayOfAsking(t, 0, func(t *testing.T, r *errand.Runner, pay *counted) {
			r.Agent.Timeout = time.Minute
			completed(t)(r.Run(t.Context(), begin))
			pay.ran(t, 3)
		})
	})
	t.Run("a deadline of its function", func(t *testing.T) {
		eachWayOfAsking(t, time.Minute, func(t *testing.T, r *errand.Runner, pay *counted) {
			completed(t)(r.Run(t.Context(), begin))
			pay.ran(t, 3)
		})
	})
}

func TestAPlanSuspendsIfItsApproverDoesNotDecide(t *testing.T) {
	eachWayOfAsking(t, 0, func(t *testing.T, r *errand.Runner, _ *counted) {
		r.Approver = func(context.Context, errand.Pending) errand.Decision { return errand.Decision{} }
		equal(t, len(suspended(t)(r.Run(t.Context(), begin)).Pending), 1)
	})
}

func TestAPlanThatWaitsForItsApproverEndsAtOnce(t *testing.T) {
	for how, end := range map[string]func(*testing.T, *errand.Run){
		"left":      func(_ *testing.T, run *errand.Run) { run.Leave() },
		"cancelled": func(t *testing.T, run *errand.Run) { is(t, run.Cancel(t.Context(), journal.Root, false), nil) },
	} {
		t.Run(how, func(t *testing.T) {
			eachWayOfAsking(t, 0, func(t *testing.T, r *errand.Runner, pay *counted) {
				run := must(r.Start(t.Context(), begin))
				time.Sleep(time.Minute)
				began := time.Now()
				end(t, run)
				res, _ := run.Wait()
				equal(t, time.Since(began), 0)
				equal(t, res.Resumable, how == "left")
				pay.ran(t, 0)
			})
		})
	}
}
