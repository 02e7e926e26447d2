package errand_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func TestACallThatSucceedsAtLastShowsNoEarlierFailure(t *testing.T) {
	bubble(t, func(t *testing.T) {
		mended := false
		a := over(agent("a", thenDone(et.Delegate("sub", "x"))), agent("sub", until(&mended, et.Status(400), et.Say("up"))))
		a.Crashes = errand.Propagate
		r := durable(planOf(func(ctx context.Context) (string, error) {
			answer, err := errand.CallAgent[string](ctx, a, "x")
			if err != nil && !mended {
				mended = true
				return "", errand.Transient(err)
			}
			return answer, err
		}))
		completed(t)(r.Run(t.Context(), begin))
		var shown []string
		for _, e := range must(r.Store.Events(t.Context(), "r", 0)) {
			if e.Kind == journal.CallSettled && e.Result.Text == "up" {
				shown = append(shown, e.Public)
			}
		}
		equal(t, len(shown), 1)
		equal(t, shown[0], "")
	})
}

func TestAToolThatHasDoneItsWorkIsNotRunAgainUnasked(t *testing.T) {
	auditFails := errand.Hooks{AfterTool: func(context.Context, *errand.Call, *errand.Content) error {
		return errors.New("the audit log is down")
	}}
	for name, c := range map[string]struct {
		result  float64
		hooks   errand.Hooks
		byModel bool
	}{
		"a hook fails after a plan's call":  {hooks: auditFails},
		"a hook fails after a model's call": {hooks: auditFails, byModel: true},
		"its result cannot be encoded":      {result: math.NaN()},
	} {
		subtest(t, name, func(t *testing.T) {
			paid := 0
			pay := errand.NewTool("pay", "", func(context.Context, args) (float64, error) { paid++; return c.result, nil })
			r := durable(planOf(func(ctx context.Context) (string, error) {
				if c.byModel {
					return errand.CallAgent[string](ctx, &errand.Agent{Model: thenDone(call("pay")), Tools: []errand.Tool{pay}}, "x")
				}
				return errand.CallTool[string](ctx, "pay", pay, args{})
			}))
			r.Agent.Hooks = c.hooks
			res, _ := r.Run(t.Context(), begin)
			equal(t, res.Status, journal.Failed)
			s := suspended(t)(r.ResumeFailed(t.Context(), "r"))
			equal(t, s.Pending[0].Repeat, true)
			completed(t)(s.Resume(t.Context(), errand.Supply(s.Pending[0].ID, "7", nil)))
			equal(t, paid, 1)
		})
	}
}

func TestAReopenedCallIsARepeatAsItRan(t *testing.T) {
	for _, by := range []string{"a person", "a hook"} {
		subtest(t, by, func(t *testing.T) {
			pay := returning("pay", "paid", nil)
			payer := agent("a", thenDone(et.Call("pay", args{N: 5000}), et.Call("pay", args{N: 2500})), pay)
			payer.Hooks.BeforeTool = func(_ context.Context, c *errand.Call) error {
				if by == "a person" && strings.Contains(string(c.Args), "5000") {
					return errand.NeedApproval(nil)
				}
				c.Args = []byte(`{"n":2500}`)
				return nil
			}
			payer.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error { return errors.New("down") }
			r := durable(planOf(func(ctx context.Context) (string, error) { return errand.CallAgent[string](ctx, payer, "x") }))
			res, _ := r.Run(t.Context(), begin)
			if by == "a person" {
				edit := errand.Approve(res.Pending[0].ID)
				edit.Args = []byte(`{"n":2500}`)
				res, _ = r.Resume(t.Context(), "r", edit)
			}
			equal(t, res.Status, journal.Failed)
			s := suspended(t)(r.ResumeFailed(t.Context(), "r"))
			res, err := s.Resume(t.Context(), errand.Deny(s.Pending[0].ID, "no"))
			pay.ran(t, 1)
			equal(t, suspended(t)(res, err).Pending[0].Repeat, true)
		})
	}
}

func TestATransientToolDoesNotRepeatANestedCallThatHasDoneItsWork(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := returning("pay", "paid", nil)
		host := tool("host", func(ctx context.Context, _ args) (string, error) {
			_, err := pay.Call(ctx, args{})
			return "", errand.Transient(err)
		})
		a := agent("a", thenDone(call("host")), host)
		a.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error { return errors.New("down") }
		res, _ := run(t, a)
		equal(t, res.Status, journal.Failed)
		pay.ran(t, 1)
	})
}

// slowToOpen takes its time to create a run, and to claim one.
type slowToOpen struct {
	journal.Memory
	create, claim time.Duration
}

func (s *slowToOpen) Create(ctx context.Context, run string, events []errand.Event) (journal.Lease, error) {
	time.Sleep(s.create)
	return s.Memory.Create(ctx, run, events)
}

func (s *slowToOpen) Claim(ctx context.Context, run string) (journal.Lease, error) {
	time.Sleep(s.claim)
	return s.Memory.Claim(ctx, run)
}

func TestAPlanIsNotTriedAgainUnderItsNextTurn(t *testing.T) {
	const create, claim = 4 * time.Second, 2 * time.Second
	for lead := -7; lead <= 7; lead += 2 {
		subtest(t, fmt.Sprint(lead), func(t *testing.T) {
			mended, store := false, &slowToOpen{create: create, claim: claim}
			item := agent("a", until(&mended, et.Status(400), after(time.Minute, et.Say("up"))))
			plan := &errand.Runner{Agent: mapping(item, 0), Store: store}
			first := completed(t)(plan.Run(t.Context(), errand.Input{Prompt: "x", ID: "r", Conversation: "c"}))
			mended = true

			var again, next error
			var both sync.WaitGroup
			both.Go(func() {
				time.Sleep(time.Duration(lead) * time.Second)
				_, again = plan.ResumeFailed(t.Context(), "r")
			})
			both.Go(func() {
				time.Sleep(time.Duration(-lead) * time.Second)
				talk := &errand.Runner{Agent: agent("next", et.Say("ok")), Store: store}
				_, next = talk.Run(t.Context(), errand.Input{Prompt: "and?", Conversation: "c"})
			})
			both.Wait()
			if (again == nil) == (next == nil) {
				t.Fatalf("one of the two should be refused: %v, %v", again, next)
			}
			if next == nil {
				equal(t, must(store.Get(t.Context(), "r")).Seq, first.Seq)
			}
		})
	}
}

func TestBranchesFromAPlanWithFailedItemsCanStartTogether(t *testing.T) {
	bubble(t, func(t *testing.T) {
		store := &slowToOpen{create: time.Second}
		plan := &errand.Runner{Agent: mapping(agent("a", et.Status(400)), 0), Store: store}
		first := completed(t)(plan.Run(t.Context(), words("x")))
		talk := &errand.Runner{Agent: agent("next", shouting()), Store: store}
		var all sync.WaitGroup
		for range 3 {
			all.Go(func() {
				if _, err := talk.Run(t.Context(), errand.Input{Prompt: "and?", Continue: first}); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
	})
}
