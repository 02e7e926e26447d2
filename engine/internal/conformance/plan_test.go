package conformance_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/errand-go/errand"
	et "github.com/errand-go/errand/errandtest"
)

func init() {
	scenarios["a plan parks, fails and goes on"] = scenario{
		agent: func(l ledger) *errand.Agent {
			agents := []*errand.Agent{
				l.payer().Agent,
				{Name: "fine", Model: l.model("fine", done)},
				{Name: "flaky", Model: l.model("flaky", call("read"), et.Say("read")), Tools: tools(
					l.tool("read", func(_ context.Context, n int) error {
						if n == 1 {
							return errors.New("down")
						}
						return nil
					}))},
			}
			return errand.NewPlan("agent", func(ctx context.Context, _ string) ([]errand.Item[string], error) {
				return errand.Map(ctx, "item", []int{0, 1, 2}, 0, func(ctx context.Context, i int) (string, error) {
					_, err := errand.Do(ctx, fmt.Sprint("note ", i), i, func(context.Context, int) (int, error) {
						return l.note("step"), nil
					})
					if err != nil {
						return "", err
					}
					return errand.CallAgent[string](ctx, agents[i], "go")
				})
			})
		},
		check: func(r *rig) {
			_, err := r.start().Wait()
			s := r.suspended(err, "pay")
			res, err := s.Resume(r.ctx, errand.Approve(s.Pending[0].ID))
			r.must(err)
			if want := `[{"value":"paid"},{"value":"done"},{"error":"tool 'read' returned an error"}]`; res.Output != want {
				r.Errorf("got %s", res.Output)
			}
			res, err = r.client.ResumeFailed(r.ctx, res.Run)
			r.must(err)
			if want := `[{"value":"paid"},{"value":"done"},{"value":"read"}]`; res.Output != want {
				r.Errorf("got %s", res.Output)
			}
			r.ran(map[string]int{"step": 3, "payer": 2, "pay": 1, "fine": 1, "flaky": 2, "read": 2})
		},
	}
}
