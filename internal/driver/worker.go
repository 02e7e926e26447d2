package driver

import (
	"context"
	"errors"
	"log/slog"
	"math"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Worker does what is the same on every engine: it claims a run, resumes it from its journal,
// and says how it left it. The engine decides where and when, and how each step is executed.
type Worker struct {
	Agent  string
	Store  journal.Store
	Logger *slog.Logger
	// Configure checks the agent, opens its toolsets, and returns the settings for a run. Their OnOver
	// closes the toolsets. A process that only executes steps passes no events, and gets no trace.
	Configure func(ctx context.Context, run *journal.RunStart, past []journal.Event) (machine.Config, Config, error)
}

// Execute runs a step in this process.
type Execute = func(ctx context.Context, job *Job) *machine.Outcome

// Hooks are an engine's part in a worker's work on a run.
type Hooks struct {
	// Execute runs a step: with here, or on another worker.
	Execute func(ctx context.Context, job *Job, here Execute) *machine.Outcome
	// Resumed, if set, is called before the machine decides anything. It returns the lease to use.
	Resumed func(ctx context.Context, m *machine.Machine, lease journal.Lease) (journal.Lease, error)
}

// An End is how a worker left a run. Engines store it, so it holds nothing private.
type End struct {
	Status  journal.Status `json:"status"`
	Error   string         `json:"error,omitempty"`
	Pending int            `json:"pending,omitempty"`
}

// Drive takes a run as far as it goes, or until ctx ends. It waits for any other owner to finish
// first, and does nothing to a run that is not waiting for a worker. An error is the store's or ctx's.
func (w *Worker) Drive(ctx context.Context, run string, hooks Hooks) (End, error) {
	lease, state, past, err := w.claim(ctx, run)
	if errors.Is(err, journal.ErrNotFound) {
		w.Logger.ErrorContext(ctx, "this worker's store has no such run: its client must have the same store", "run", run)
	}
	if err != nil {
		return End{}, err
	}
	session, err := w.resume(ctx, lease, state, past, hooks)
	if session == nil {
		return endOf(state), errors.Join(err, lease.Release())
	}
	defer context.AfterFunc(ctx, session.Leave)()
	state, err = session.Wait()
	return endOf(state), err
}

func (w *Worker) claim(ctx context.Context, run string) (journal.Lease, *machine.State, []journal.Event, error) {
	for {
		lease, state, past, err := Claim(ctx, w.Store, run)
		if !errors.Is(err, journal.ErrOwned) {
			return lease, state, past, err
		}
		if err := Wait(ctx, w.Store, run, math.MaxInt32); err != nil { // until it has no owner
			return nil, nil, nil, err
		}
	}
}

// resume returns no session if there is nothing to do, or if it has recorded why it cannot be done.
func (w *Worker) resume(
	ctx context.Context, lease journal.Lease, state *machine.State, past []journal.Event, hooks Hooks,
) (*Session, error) {
	if state.Status != journal.Running {
		return nil, nil
	}
	if err := AddPast(ctx, w.Store, state); err != nil {
		return nil, err
	}
	rules, config, err := w.Configure(ctx, state.Run, past)
	rules.OnEngine = true
	m := machine.New(state, rules)
	if err == nil {
		if err = m.Resume(Now(), nil); err != nil {
			config.OnOver()
		}
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		m.Decline(Now(), SetupFailure(err))
		return nil, Append(ctx, lease, m.Recorded())
	}
	if hooks.Resumed != nil {
		if lease, err = hooks.Resumed(ctx, m, lease); err != nil {
			config.OnOver()
			return nil, err
		}
	}
	here := config.Execute
	config.Execute = func(ctx context.Context, job *Job) *machine.Outcome { return hooks.Execute(ctx, job, here) }
	return Resume(context.WithoutCancel(ctx), w.Store, lease, past, m, config), nil
}

// SetupFailure describes a mistake in a worker's setup.
func SetupFailure(err error) *journal.Failure {
	if f, ok := errors.AsType[*journal.Failure](err); ok {
		return f
	}
	return &journal.Failure{
		Kind: journal.ConfigFailure, Message: err.Error(), Public: "the agent is not set up correctly on its worker",
	}
}

func endOf(state *machine.State) End {
	end := End{Status: state.Status, Pending: len(state.Pending())}
	if f := state.Failure(); f != nil && f.Kind == journal.Departure {
		end.Status = journal.Running
	} else if f != nil {
		end.Error = f.Public
	}
	return end
}
