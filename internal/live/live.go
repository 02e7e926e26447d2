// Package live has what the command and the servers share about runs at work: holding their
// handles, and leaving them.
package live

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/errand-go/errand"
)

// Runs holds each handle until its run ends, suspends or stops. The zero value is ready to use.
type Runs struct {
	mu      sync.Mutex
	byID    map[string][]*held
	leaving bool
}

type held struct {
	run  *errand.Run
	done chan struct{}
}

// Add holds a handle. If the run fails, the logger is told, since no caller waits for the error.
// After [Runs.Leave] the run is left at once.
func (r *Runs) Add(run *errand.Run, logger *slog.Logger) {
	h := &held{run, make(chan struct{})}
	r.mu.Lock()
	if r.byID == nil {
		r.byID = map[string][]*held{}
	}
	r.byID[run.ID] = append(r.byID[run.ID], h)
	leaving := r.leaving
	r.mu.Unlock()
	if leaving {
		run.Leave()
	}
	go func() {
		defer close(h.done)
		_, err := run.Wait()
		r.mu.Lock()
		r.byID[run.ID] = slices.DeleteFunc(r.byID[run.ID], func(other *held) bool { return other == h })
		if len(r.byID[run.ID]) == 0 {
			delete(r.byID, run.ID)
		}
		r.mu.Unlock()
		_, suspended := errors.AsType[*errand.Suspended](err)
		if err != nil && !suspended && !errors.Is(err, context.Canceled) && !errors.Is(err, errand.ErrLeft) {
			logger.Error("a run gave no answer", "run", run.ID, "error", err)
		}
	}()
}

// Attach returns the newest handle on a run, which also has its streamed text, or else one from the store.
func (r *Runs) Attach(ctx context.Context, runner *errand.Runner, id string) (*errand.Run, error) {
	var run *errand.Run
	r.mu.Lock()
	if all := r.byID[id]; len(all) > 0 {
		run = all[len(all)-1].run
	}
	r.mu.Unlock()
	if run != nil {
		return run, nil
	}
	return runner.Attach(ctx, id)
}

// Leave leaves every run resumable, and waits until that is on record or ctx ends.
func (r *Runs) Leave(ctx context.Context) error {
	r.mu.Lock()
	r.leaving = true
	all := slices.Concat(slices.Collect(maps.Values(r.byID))...)
	r.mu.Unlock()
	var leaving sync.WaitGroup
	for _, h := range all {
		leaving.Go(func() {
			if !h.run.Leave() {
				return
			}
			select {
			case <-h.done:
			case <-ctx.Done():
			}
		})
	}
	leaving.Wait()
	return ctx.Err()
}
