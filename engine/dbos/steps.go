package dbos

import (
	"context"
	"errors"
	"sync"

	sdk "github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/errand-go/errand/engine/internal/work"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// steps runs the steps of one workflow.
type steps struct {
	workflow  sdk.Context
	numbering sync.Mutex
	recording sync.RWMutex // read-locked for each finished step that DBOS has yet to record
}

// execute returns an outcome as soon as there is one: it is the journal that makes it durable.
func (s *steps) execute(ctx context.Context, job *driver.Job, here work.Execute) machine.Outcome {
	if !work.Visible(job.Step) {
		return here(ctx, job)
	}
	begun, summary := make(chan struct{}), make(chan string, 1)
	defer close(summary)
	s.numbering.Lock()
	recorded, err := sdk.Go(s.workflow, func(context.Context) (string, error) {
		close(begun)
		return <-summary, nil
	}, sdk.WithStepName(work.Title(job.Step)))
	s.numbering.Unlock()
	if err != nil {
		return here(ctx, job)
	}
	select {
	case <-begun:
	case <-ctx.Done():
	case refused := <-recorded:
		if errors.Is(refused.Err, sdk.ErrWorkflowCancelled) {
			_ = job.Session.Order(context.WithoutCancel(ctx), journal.Order{Task: journal.Root, Cancel: journal.Hard}) // it may be ending
			return machine.Outcome{Signal: machine.Lost}
		}
	}
	o := here(ctx, job)
	summary <- work.Summary(&o)
	s.recording.RLock()
	go func() {
		defer s.recording.RUnlock()
		<-recorded
	}()
	return o
}

func (s *steps) wait() {
	s.recording.Lock()
	defer s.recording.Unlock()
}
