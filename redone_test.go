package errand_test

import (
	"context"
	"errors"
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
