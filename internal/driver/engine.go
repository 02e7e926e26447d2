package driver

import (
	"context"
	"fmt"
	"time"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// An Engine is the root package's.
type Engine interface {
	Add(ctx context.Context, agent, run string) error
	Has(ctx context.Context, agent, run string) (bool, error)
}

// A Client records runs in a store, and has an engine's workers work on them. Without an engine it can only
// follow runs.
type Client struct {
	Store  journal.Store
	Engine Engine
}

// Start records a new run and gives it to the engine. It fails as [journal.Store.Create] does.
func (c Client) Start(ctx context.Context, agent *machine.Agent, opening machine.Opening) error {
	m := machine.New(nil, machine.Config{Agent: agent})
	m.Start(Now(), opening)
	lease, err := create(ctx, c.Store, m.Run.ID, m.Recorded())
	if err != nil {
		return err
	}
	defer lease.Release() //nolint:errcheck // at worst it runs out
	return c.add(ctx, m.Run)
}

// Resume records decisions on a claimed run, gives it to the engine, and releases it.
func (c Client) Resume(ctx context.Context, lease journal.Lease, s *machine.State, how machine.Resumption) error {
	defer lease.Release() //nolint:errcheck // at worst it runs out
	m := machine.New(s, machine.Config{})
	if err := m.ResumeWith(Now(), how); err != nil {
		return Refused(err)
	}
	// The engine first, so that if it cannot be reached nothing has changed. Its worker waits for the lease.
	if err := c.add(ctx, m.Run); err != nil {
		return err
	}
	if err := Append(ctx, lease, m.Recorded()); err != nil {
		return StoreFailure(err)
	}
	return nil
}

func (c Client) add(ctx context.Context, run *journal.RunStart) error {
	if err := c.Engine.Add(ctx, run.Agent, run.ID); err != nil {
		return &journal.Failure{
			Kind: journal.StoreFailure, Public: "the run's engine failed", Err: err,
			Message: fmt.Sprintf("run %s is stored and can be resumed, but its engine did not take it: %v", run.ID, err),
		}
	}
	return nil
}

// wait is [journal.Store.Wait], except that it also waits while the engine, if there is one, has the run in hand.
func (c Client) wait(ctx context.Context, run string, after int) error {
	asked, dropped := time.Now(), false
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if err := c.Store.Wait(ctx, run, after); err != nil || c.Engine == nil {
			return err
		}
		found, err := c.Store.Get(ctx, run)
		if err != nil || found.Seq > after || found.Status != journal.Running || dropped && !found.Live {
			return err
		}
		if time.Since(asked) > 2*time.Second {
			has, err := c.Engine.Has(ctx, found.Agent, run)
			asked, dropped = time.Now(), err == nil && !has // an engine that is down still has it
		}
		if !Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}
