package driver

import (
	"context"
	"fmt"
	"time"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Queue is an engine as its clients see it.
type Queue interface {
	// Add has a worker for the agent take up the run. Doing so twice is harmless.
	Add(ctx context.Context, agent, run string) error
	// Has reports whether a worker is yet to take up the run or to finish with it.
	Has(ctx context.Context, agent, run string) (bool, error)
}

// Queued is a store whose runs are worked on by an engine's workers, not by the process that
// starts them. To the journal, a run that waits for a worker is one that has crashed.
type Queued struct {
	journal.Store
	Queue Queue
}

// Plain returns a store without its queue, if it has one.
func Plain(store journal.Store) journal.Store {
	if q, ok := store.(*Queued); ok {
		return q.Store
	}
	return store
}

// Start records a new run and gives it to the engine. It fails with [journal.ErrExists].
func (q *Queued) Start(ctx context.Context, agent *machine.Agent, opening machine.Opening) error {
	m := machine.New(nil, machine.Config{Agent: agent})
	m.Start(Now(), opening)
	lease, err := create(ctx, q.Store, m.Run.ID, m.Recorded())
	if err != nil {
		return err
	}
	defer lease.Release() //nolint:errcheck // at worst it runs out
	return q.add(ctx, m.Run)
}

// Resume records decisions on a claimed run, gives it to the engine, and releases it.
func (q *Queued) Resume(ctx context.Context, lease journal.Lease, state *machine.State, decisions []journal.Decision) error {
	defer lease.Release() //nolint:errcheck // at worst it runs out
	m := machine.New(state, machine.Config{})
	if err := m.Resume(Now(), decisions); err != nil {
		return Refused(err)
	}
	// The engine first, so that if it cannot be reached nothing has changed. Its worker waits for the lease.
	if err := q.add(ctx, m.Run); err != nil {
		return err
	}
	if err := Append(ctx, lease, m.Recorded()); err != nil {
		return StoreFailure(err)
	}
	return nil
}

func (q *Queued) add(ctx context.Context, run *journal.RunStart) error {
	if err := q.Queue.Add(ctx, run.Agent, run.ID); err != nil {
		return &journal.Failure{
			Kind: journal.StoreFailure, Public: "the run's engine failed", Err: err,
			Message: fmt.Sprintf("run %s is stored and can be resumed, but its engine did not take it: %v", run.ID, err),
		}
	}
	return nil
}

// Wait is the store's, but takes the engine for a live owner of the runs that it has in hand.
func (q *Queued) Wait(ctx context.Context, run string, after int) error {
	asked, dropped := time.Now(), false
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if err := q.Store.Wait(ctx, run, after); err != nil {
			return err
		}
		found, err := q.Get(ctx, run)
		if err != nil || found.Seq > after || found.Status != journal.Running || dropped && !found.Live {
			return err
		}
		if time.Since(asked) > 2*time.Second {
			has, err := q.Queue.Has(ctx, found.Agent, run)
			asked, dropped = time.Now(), err == nil && !has // an engine that is down still has it
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
