package errand

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
)

// PickUpOptions say which runs [Runner.PickUp] looks after.
type PickUpOptions struct {
	// Labels, if set, are those that a run must have.
	Labels map[string]string
	// RunnerFor, if set, returns the runner for a run with the given labels. Without it, the
	// runs of chat clients that bring their own tools are left to those clients.
	RunnerFor func(labels map[string]string) (*Runner, error)
}

// PickUp looks after the stored runs of the runner's agent until ctx ends, and then leaves those that it is at work on.
// It expires parked calls on time, acts on recorded decisions, and resumes runs that crashed, were left, met an
// outage or could not tell their host. Any number of processes can call it. opts may be nil.
//
// A run that stopped for a mistake in the setup or for a limit is tried once, when PickUp begins.
// Failures go to the Logger. The error is a mistake in the runner's own setup.
func (r *Runner) PickUp(ctx context.Context, opts *PickUpOptions) error {
	switch {
	case r.Store == nil:
		return errNoStore
	case r.Agent == nil:
		return &ConfigError{errors.New("there is no agent")}
	}
	opts = cmp.Or(opts, new(PickUpOptions))
	var working sync.WaitGroup
	defer working.Wait()
	resume := func(ctx context.Context, stored *journal.Summary) error {
		runner, err := r.pickerOf(ctx, stored, opts)
		if runner == nil || err != nil {
			return err
		}
		run, err := runner.Reopen(context.WithoutCancel(ctx), stored.Run)
		if err == nil && run.session != nil {
			working.Go(func() { r.seeThrough(ctx, run) })
		}
		return err
	}
	(&driver.Sweeper{Store: r.Store, Labels: opts.Labels, Logger: r.logger(), Resume: resume}).Run(ctx)
	return nil
}

// pickerOf returns the runner that should resume a run, or nil if none should.
func (r *Runner) pickerOf(ctx context.Context, stored *journal.Summary, opts *PickUpOptions) (*Runner, error) {
	if stored.Agent != r.Agent.name() || opts.RunnerFor == nil && stored.Labels[journal.ClientToolsLabel] != "" {
		return nil, nil
	}
	if r.Engine != nil && stored.Status == journal.Running {
		if has, err := r.Engine.Has(ctx, stored.Agent, stored.Run); has || err != nil {
			return nil, err
		}
	}
	if opts.RunnerFor != nil {
		return opts.RunnerFor(stored.Labels)
	}
	return r, nil
}

// seeThrough waits for a run that no caller waits for, and leaves it if ctx ends first.
func (r *Runner) seeThrough(ctx context.Context, run *Run) {
	defer context.AfterFunc(ctx, func() { run.Leave() })()
	if res, err := run.Wait(); res.Status == journal.Failed {
		r.logger().ErrorContext(ctx, "a run that was picked up gave no answer", "run", run.ID, "error", err)
	}
}
