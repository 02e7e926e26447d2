// Package work is what a worker does on every engine: it claims a run, resumes it from its
// journal on the goroutine driver, and says how it left it. The engine decides only where and
// when that happens, and how each step is executed.
package work

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/link"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Worker works on the runs of one agent.
type Worker struct {
	Agent  string
	Store  journal.Store
	Logger *slog.Logger

	runner *errand.Runner
}

// New returns a worker, or the mistakes in r's setup.
func New(ctx context.Context, r *errand.Runner) (*Worker, error) {
	if r.Store == nil {
		return nil, errNoStore
	}
	if err := r.Agent.Check(ctx); err != nil {
		return nil, err
	}
	return &Worker{Agent: cmp.Or(r.Agent.Name, machine.Unnamed), Store: driver.Plain(r.Store), Logger: cmp.Or(r.Logger, slog.Default()), runner: r}, nil
}

// Execute runs a step in this process.
type Execute = func(ctx context.Context, job *driver.Job) machine.Outcome

// A Shift is an engine's part in one worker's turn at a run.
type Shift struct {
	// Execute runs a step, which here does in this process.
	Execute func(ctx context.Context, job *driver.Job, here Execute) machine.Outcome
	// Resumed, if set, is called before the machine decides anything. It returns the lease to use.
	Resumed func(ctx context.Context, m *machine.Machine, lease journal.Lease) (journal.Lease, error)
}

// An End is how a worker left a run. It holds nothing private, since engines show it.
type End struct {
	// Status is Running if the worker left work for another.
	Status  journal.Status `json:"status"`
	Error   string         `json:"error,omitempty"`
	Pending int            `json:"pending,omitempty"` // parked calls
}

// Work takes a run as far as it goes, or until ctx ends. It waits for any other owner to finish
// first, and does nothing to a run that is not waiting for a worker. An error is the store's or ctx's.
func (w *Worker) Work(ctx context.Context, run string, shift Shift) (End, error) {
	lease, state, past, err := w.claim(ctx, run)
	if err != nil {
		return End{}, err
	}
	session, err := w.resume(ctx, lease, state, past, shift)
	if session == nil {
		return endOf(state), errors.Join(err, lease.Release())
	}
	defer context.AfterFunc(ctx, session.Leave)()
	state, err = session.Wait()
	return endOf(state), err
}

func (w *Worker) claim(ctx context.Context, run string) (journal.Lease, *machine.State, []journal.Event, error) {
	for {
		lease, state, past, err := driver.Claim(ctx, w.Store, run)
		if !errors.Is(err, journal.ErrOwned) {
			return lease, state, past, err
		}
		if err := driver.Wait(ctx, w.Store, run, math.MaxInt32); err != nil { // until it has no owner
			return nil, nil, nil, err
		}
	}
}

// resume returns no session if there is nothing to do, or if it has recorded why it cannot be done.
func (w *Worker) resume(ctx context.Context, lease journal.Lease, state *machine.State, past []journal.Event, shift Shift) (*driver.Session, error) {
	if state.Status != journal.Running {
		return nil, nil
	}
	if err := driver.AddPast(ctx, w.Store, state); err != nil {
		return nil, err
	}
	rules, config, err := link.Configure(ctx, w.runner, state.Run, past)
	m := machine.New(state, rules)
	if err == nil {
		if err = m.Resume(driver.Now(), nil); err != nil {
			config.OnOver()
		}
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		m.Decline(driver.Now(), SetupFailure(err))
		return nil, driver.Append(ctx, lease, m.Recorded())
	}
	if shift.Resumed != nil {
		if lease, err = shift.Resumed(ctx, m, lease); err != nil {
			config.OnOver()
			return nil, err
		}
	}
	here := config.Execute
	config.Execute = func(ctx context.Context, job *driver.Job) machine.Outcome { return shift.Execute(ctx, job, here) }
	return driver.Resume(context.WithoutCancel(ctx), w.Store, requeuing{lease}, past, m, config), nil
}

// ConfigureSteps compiles the agent for a process that executes a run's steps but does not own
// it. The driver's OnOver must be called after the last step.
func (w *Worker) ConfigureSteps(ctx context.Context, run *journal.RunStart) (machine.Config, driver.Config, error) {
	untraced := *w.runner
	untraced.Tracer = nil
	return link.Configure(ctx, &untraced, run, nil)
}

// SetupFailure describes a mistake in a worker's setup.
func SetupFailure(err error) *journal.Failure {
	if f, ok := errors.AsType[*journal.Failure](err); ok {
		return f
	}
	return &journal.Failure{Kind: journal.ConfigFailure, Message: err.Error(), Public: "the agent is not set up correctly on its worker"}
}

// requeuing keeps a run that its worker leaves from reading as ended: the engine will go on with it.
type requeuing struct{ journal.Lease }

func (l requeuing) Append(ctx context.Context, events []journal.Event) error {
	if last := len(events) - 1; events[last].Kind == journal.RunEnded && left(events[last].Failure) {
		events = slices.Clone(events)
		events[last] = journal.Event{Seq: events[last].Seq, Time: events[last].Time, Kind: journal.RunResumed}
	}
	return l.Lease.Append(ctx, events)
}

func left(f *journal.Failure) bool { return f != nil && f.Kind == journal.Departure }

func endOf(state *machine.State) End {
	end := End{Status: state.Status, Pending: len(state.Pending())}
	if f := state.Failure(); left(f) {
		end.Status = journal.Running
	} else if f != nil {
		end.Error = f.Public
	}
	return end
}

// Cancel cancels a run, for an operator who did so in the engine's own view. It may have ended.
func (w *Worker) Cancel(ctx context.Context, run string) error {
	err := driver.Send(ctx, w.Store, run, journal.Order{Task: journal.Root, Cancel: journal.Hard})
	if errors.Is(err, driver.ErrRefused) {
		return nil
	}
	return err
}
