package live

import (
	"context"
	"slices"
	"time"

	"github.com/errand-go/errand/journal"
)

// Waits reports whether only a decision can move a run that has no owner. A summary cannot tell:
// a run with parked calls may also have been left, or been sent orders that nobody has acted on.
func Waits(ctx context.Context, store journal.Store, run *journal.Summary) (bool, error) {
	if run.Status != journal.Suspended || len(run.Pending) == 0 || slices.ContainsFunc(run.Pending, Expired) {
		return false, nil
	}
	last, err := store.Events(ctx, run.Run, run.Seq-1)
	return len(last) > 0 && last[0].Kind == journal.RunEnded && last[0].Failure == nil, err
}

// Expired reports whether it is too late to decide a call.
func Expired(p journal.Pending) bool { return !p.Expires.IsZero() && !time.Now().Before(p.Expires) }
