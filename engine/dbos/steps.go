package dbos

import (
	"context"
	"errors"
	"sync"

	sdk "github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/errand-go/errand"
)

// steps runs the steps of one workflow.
type steps struct {
	workflow  sdk.Context
	numbering sync.Mutex
	recording sync.RWMutex // read-locked for each finished step that DBOS has yet to record
}

// begin is an [errand.StepFunc]. The run does not wait for DBOS to record an outcome: the journal makes it durable.
func (s *steps) begin(ctx context.Context, step errand.Step) (func(outcome string, failed bool), error) {
	begun, summary := make(chan struct{}), make(chan string, 1)
	s.numbering.Lock()
	recorded, err := sdk.Go(s.workflow, func(context.Context) (string, error) {
		close(begun)
		return <-summary, nil
	}, sdk.WithStepName(step.Title))
	s.numbering.Unlock()
	if err != nil {
		return func(string, bool) {}, nil //nolint:nilerr // the step runs, though DBOS will not show it
	}
	select {
	case <-begun:
	case <-ctx.Done():
	case refused := <-recorded:
		if errors.Is(refused.Err, sdk.ErrWorkflowCancelled) {
			close(summary)
			return nil, refused.Err
		}
	}
	return func(outcome string, _ bool) {
		summary <- outcome
		s.recording.RLock()
		go func() {
			defer s.recording.RUnlock()
			<-recorded
		}()
	}, nil
}

func (s *steps) wait() {
	s.recording.Lock()
	defer s.recording.Unlock()
}
