package driver

import (
	"context"
	"errors"
	"time"

	"github.com/errand-go/errand/journal"
)

// Tries is how often in a row a failing store is tried before the engine gives a run up, to be resumed.
const Tries = 10

// Pause is how long to wait after so many failures of the store.
func Pause(failures int) time.Duration { return min(time.Second<<min(failures-1, 5), 30*time.Second) }

// Lasting reports whether an error of [Worker.Drive] would be the same on another try.
func Lasting(err error) bool {
	return errors.Is(err, journal.ErrNotFound) || errors.Is(err, journal.ErrDamaged) || errors.Is(err, journal.ErrNewer)
}

// DriveWithRetries is [Worker.Drive], tried again while the store fails.
func (w *Worker) DriveWithRetries(ctx context.Context, run string, hooks Hooks) (End, error) {
	for failures := 1; ; failures++ {
		end, err := w.Drive(ctx, run, hooks)
		if err == nil || Lasting(err) || failures == Tries || ctx.Err() != nil {
			return end, err
		}
		w.Logger.WarnContext(ctx, "the store failed; trying again", "run", run, "error", err)
		if !Sleep(ctx, Pause(failures)) {
			return end, err
		}
	}
}

// Sleep waits for d, and reports whether ctx lasted that long.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
