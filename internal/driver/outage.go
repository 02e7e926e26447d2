package driver

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/errand-go/errand/journal"
)

// lasting are the errors of a store that another try would only repeat.
var lasting = []error{
	journal.ErrNotFound, journal.ErrExists, journal.ErrContinued, journal.ErrOwned, journal.ErrLost,
	journal.ErrDamaged, journal.ErrNewer, journal.ErrClosed, errors.ErrUnsupported,
}

// retryStore calls a store until it answers, ctx ends, or it has failed for [journal.Patience].
func retryStore(ctx context.Context, call func() error) error {
	var giveUp time.Time
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := call()
		if err == nil || slices.ContainsFunc(lasting, func(target error) bool { return errors.Is(err, target) }) {
			return err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(journal.Patience)
		}
		if !time.Now().Before(giveUp) {
			return err
		}
		select {
		case <-time.After(pause - rand.N(pause/2)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// retryRead is [retryStore] for a call that has a result.
func retryRead[T any](ctx context.Context, call func() (T, error)) (result T, err error) {
	err = retryStore(ctx, func() (err error) {
		result, err = call()
		return err
	})
	return result, err
}

// Append appends events, if there are any, riding out an outage of the store.
func Append(ctx context.Context, lease journal.Lease, events []journal.Event) error {
	if len(events) == 0 {
		return nil
	}
	return retryStore(ctx, func() error { return lease.Append(ctx, events) })
}

// List is the store's, riding out an outage.
func List(ctx context.Context, store journal.Store, filter journal.Filter) ([]journal.Summary, error) {
	return retryRead(ctx, func() ([]journal.Summary, error) { return store.List(ctx, filter) })
}

// Get is the store's, riding out an outage.
func Get(ctx context.Context, store journal.Store, run string) (journal.Summary, error) {
	return retryRead(ctx, func() (journal.Summary, error) { return store.Get(ctx, run) })
}

// create stores a new run. Each try is seen to its end even if ctx ends, since only its answer says whether
// the run exists.
func create(ctx context.Context, store journal.Store, run string, events []journal.Event) (journal.Lease, error) {
	return retryRead(ctx, func() (journal.Lease, error) { return store.Create(context.WithoutCancel(ctx), run, events) })
}

func readEvents(ctx context.Context, store journal.Store, run string, after int) ([]journal.Event, error) {
	return retryRead(ctx, func() ([]journal.Event, error) { return store.Events(ctx, run, after) })
}

func post(ctx context.Context, store journal.Store, run string, letter journal.Letter) error {
	return retryStore(ctx, func() error { return store.Post(ctx, run, letter) })
}
