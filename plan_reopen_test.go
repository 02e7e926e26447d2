package errand_test

import (
	"context"
	"testing"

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
