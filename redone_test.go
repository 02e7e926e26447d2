package errand_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

func TestWorkThatIsDoneAgainIsDeniedWhereNobodyCanBeAsked(t *testing.T) {
	subtest(t, "reopened", func(t *testing.T) {
		tries := 0
		pay := tool("pay", func(context.Context, args) (string, error) {
			if tries++; tries == 1 {
				return "", errand.Fail("busy")
			}
			return "paid", nil
		})
		host := tool("host", func(ctx context.Context, _ args) (string, error) {
			_, err := pay.Call(ctx, args{})
			if _, failed := errors.AsType[*errand.Signal](err); failed {
				_, err = pay.Call(ctx, args{})
			}
			if errand.CallFrom(ctx).Attempt == 1 {
				return "", errand.Transient(errors.New("busy"))
			}
			return "ordered", err
		})
		outcomes(t, completes(t, agent("a", thenDone(call("host")), host)).Messages, "success")
		pay.ran(t, 2)
	})
	subtest(t, "replaced", func(t *testing.T) {
		pay, input := returning("pay", "paid", nil), "order"
		order, renew := ordering(pay), ordering(pay)
		renew.Name = "renew"
		model := thenDone(et.Then(func(*chat.Request) chat.Model { return call(input) }))
		r := durable(doing(func(ctx context.Context) error {
			_, err := agent("a", model, order, renew).Run(ctx, input)
			return errors.Join(err, errors.New("a later step failed"))
		}))
		_, _ = r.Run(t.Context(), begin)
		input = "renew"
		_, _ = r.ResumeFailed(t.Context(), "r")
		has(t, outcomes(t, lastRequest(model).Messages, "denied")[0].Text, "has already used this tool")
		pay.ran(t, 1)
	})
}

func TestAFailedItemAsksBeforeItDoesWhatALaterMapDidForIt(t *testing.T) {
	for _, oneMap := range []bool{false, true} {
		subtest(t, fmt.Sprint("one map=", oneMap), func(t *testing.T) {
			pay, mended := returning("pay", "paid", nil), false
			payer := agent("payer", thenDone(until(&mended, et.Status(400), call("pay"))), pay)
			each := func(ctx context.Context, text string) (string, error) {
				defer func() { mended = true }()
				return errand.CallAgent[string](ctx, payer, text)
			}
			r := durable(doing(func(ctx context.Context) error {
				if oneMap {
					return onlyErr(errand.Map(ctx, "pay", []string{"x", "x"}, 1, each))
				}
				items, err := errand.Map(ctx, "pay", []string{"x"}, 1, each)
				if err == nil && items[0].Err != nil {
					_, err = errand.Map(ctx, "pay", []string{"x"}, 1, each)
				}
				return err
			}))
			completed(t)(r.Run(t.Context(), begin))
			res, err := r.ResumeFailed(t.Context(), "r")
			if !oneMap {
				pay.ran(t, 1)
				s := suspended(t)(res, err)
				res, err = s.Resume(t.Context(), approvals(s.Pending)...)
			}
			completed(t)(res, err)
			pay.ran(t, 2)
		})
	}
}

func TestAFailedPlanInAToolAsksBeforeItDoesWhatItsNextTryDid(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay, mended := returning("pay", "paid", nil), false
		plan := doing(func(ctx context.Context) error {
			if !mended {
				return errors.New("down")
			}
			return onlyErr(errand.CallTool[string](ctx, "pay", pay.Tool, args{}))
		})
		host := tool("host", func(ctx context.Context, _ args) (string, error) {
			if _, err := plan.Run(ctx, "x"); mended {
				return "", err
			}
			mended = true
			equal(t, onlyErr(plan.Run(ctx, "x")), nil)
			return "", errand.Transient(errors.New("busy"))
		}).idempotent()
		_, err := durable(agent("a", thenDone(call("host")), host)).Run(t.Context(), begin)
		pay.ran(t, 1)
		has(t, asJSON(as[*errand.Suspended](t, err).Pending), "has already used this tool")
	})
}
