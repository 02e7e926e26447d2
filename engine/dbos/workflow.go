package dbos

import (
	"context"
	"errors"
	"time"

	sdk "github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
)

type worker struct {
	*errand.Worker
	root sdk.Context // calls on it are no steps of a workflow
}

func (w *worker) workflow(ctx sdk.Context, run string) (errand.WorkResult, error) {
	id, err := sdk.GetWorkflowID(ctx)
	if err != nil {
		return errand.WorkResult{}, err
	}
	first := false
	if _, err := sdk.RunAsStep(ctx, func(context.Context) (bool, error) { first = true; return true, nil },
		sdk.WithStepName("begin")); err != nil {
		return errand.WorkResult{}, err
	}
	// DBOS replays steps by their order, which concurrent steps do not keep. So a recovered
	// workflow hands the run to a new one, which goes on from the journal.
	if !first {
		return errand.WorkResult{Status: journal.Running}, queue{w.root}.enqueue(w.Agent, run, id)
	}
	watching, stop := context.WithCancel(w.root)
	defer stop()
	go func() {
		for driver.Sleep(watching, time.Second) && !w.passCancel(watching, id, run) {
		}
	}()
	s := &steps{workflow: ctx}
	end, err := w.Work(w.root, run, s.begin)
	s.wait()
	switch {
	case w.root.Err() != nil && (err != nil || end.Status == journal.Running):
		return end, w.root.Err() // DBOS is shutting down, and keeps the workflow to recover it
	case err == nil && end.Error != "":
		return end, errors.New(end.Error)
	}
	return end, err
}

// passCancel cancels a run if its workflow was cancelled, of which DBOS tells no running step.
func (w *worker) passCancel(ctx context.Context, id, run string) bool {
	cancelled, _ := queue{w.root}.exists(sdk.WithFilterWorkflowIDs(id), sdk.WithFilterStatus(sdk.WorkflowStatusCancelled))
	return cancelled && w.Cancel(ctx, run) == nil // it is asked again
}
