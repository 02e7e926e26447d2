package cli

import (
	"context"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	rundriver "github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
)

// findRun returns the summary of one run.
func findRun(ctx context.Context, s journal.Store, id string) (*journal.Summary, error) {
	found, err := s.Get(ctx, id)
	return &found, storeFailure(err)
}

// findHolder returns the summary of the run that has a run's parked calls now: that one, or a later turn.
func findHolder(ctx context.Context, s journal.Store, id string) (*journal.Summary, error) {
	found, err := rundriver.Holder(ctx, s, id)
	return &found, storeFailure(err)
}

// loadRun returns a stored run as it stands.
func loadRun(ctx context.Context, s journal.Store, id string) (*errand.Result, error) {
	run, err := (&errand.Runner{Store: s}).Attach(ctx, id)
	if err != nil {
		return nil, err
	}
	return run.Snapshot(ctx)
}

// ownerPatience is a little longer than a dead process counts as the owner of its runs.
const ownerPatience = 6500 * time.Millisecond

// outwaitOwner waits until a run's owner is gone or has shown that it lives.
func outwaitOwner(ctx context.Context, s journal.Store, run *journal.Summary) error {
	if !run.Live {
		return nil
	}
	notef("run %s has an owner: waiting a few seconds to see whether that process is alive", view.Line(run.Run))
	wait, cancel := context.WithTimeout(ctx, ownerPatience)
	defer cancel()
	if err := s.Wait(wait, run.Run, run.Seq); wait.Err() == nil {
		return storeFailure(err)
	}
	return context.Cause(ctx)
}
