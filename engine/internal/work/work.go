// Package work is what a worker does on every engine: it claims a run, resumes it from its
// journal on the goroutine driver, and says how it left it. The engine decides only where and
// when that happens, and how each step is executed.
package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/link"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// Client returns a copy of r whose runs go to queue.
func Client(r *errand.Runner, queue driver.Queue) *errand.Runner {
	client := *r
	var store journal.Store = noStore{}
	if r.Store != nil {
		store = driver.Plain(r.Store)
	}
	client.Store = &driver.Queued{Store: store, Queue: queue}
	return &client
}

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
	return &Worker{Agent: cmp.Or(r.Agent.Name, "agent"), Store: driver.Plain(r.Store), Logger: cmp.Or(r.Logger, slog.Default()), runner: r}, nil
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
	<-session.Done()
	var end End
	session.Read(func(state *machine.State, broken error) { end, err = endOf(state), broken })
	return end, err
}

func (w *Worker) claim(ctx context.Context, run string) (journal.Lease, *machine.State, []journal.Event, error) {
	for {
		lease, state, past, err := driver.Claim(ctx, w.Store, run)
		if !errors.Is(err, journal.ErrOwned) {
			return lease, state, past, err
		}
		const never = 1<<31 - 1
		if err := w.Store.Wait(ctx, run, never); err != nil {
			return nil, nil, nil, err
		}
	}
}

// resume returns no session if there is nothing to do, or if it has recorded why it cannot be done.
func (w *Worker) resume(ctx context.Context, lease journal.Lease, state *machine.State, past []journal.Event, shift Shift) (*driver.Session, error) {
	if state.Status != journal.Running {
		return nil, nil
	}
	rules, config, err := w.Configure(ctx, state.Run.ID, past)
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
		return nil, lease.Append(ctx, m.Recorded())
	}
	if shift.Resumed != nil {
		if lease, err = shift.Resumed(ctx, m, lease); err != nil {
			config.OnOver()
			return nil, err
		}
	}
	here := config.Execute
	config.Execute = func(ctx context.Context, job *driver.Job) machine.Outcome { return shift.Execute(ctx, job, here) }
	return driver.Resume(context.WithoutCancel(ctx), requeuing{lease}, past, m, config), nil
}

// Configure compiles the agent for a run. The driver's OnOver must be called after the last step.
func (w *Worker) Configure(ctx context.Context, run string, past []journal.Event) (machine.Config, driver.Config, error) {
	return link.Configure(ctx, w.runner, run, past)
}

// ConfigureSteps is [Worker.Configure] for a process that executes steps but does not own the run.
func (w *Worker) ConfigureSteps(ctx context.Context, run string) (machine.Config, driver.Config, error) {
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

// Tries is how often in a row a failing store is tried before the engine gives a run up, to be resumed.
const Tries = 10

// Pause is how long to wait after so many failures of the store.
func Pause(failures int) time.Duration { return min(time.Second<<min(failures-1, 5), 30*time.Second) }

// Lasting reports whether an error of [Worker.Work] would be the same on another try.
func Lasting(err error) bool {
	return errors.Is(err, journal.ErrNotFound) || errors.Is(err, journal.ErrDamaged) || errors.Is(err, journal.ErrNewer)
}

// Persist is [Worker.Work], tried again while the store fails.
func (w *Worker) Persist(ctx context.Context, run string, shift Shift) (End, error) {
	for failures := 1; ; failures++ {
		end, err := w.Work(ctx, run, shift)
		if err == nil || Lasting(err) || failures == Tries || ctx.Err() != nil {
			return end, err
		}
		w.Logger.WarnContext(ctx, "the store failed; trying again", "run", run, "error", err)
		if !Sleep(ctx, Pause(failures)) {
			return end, err
		}
	}
}

// Cancel cancels a run, for an operator who did so in the engine's own view. It may have ended.
func (w *Worker) Cancel(ctx context.Context, run string) error {
	err := driver.Send(ctx, w.Store, run, journal.Order{Task: journal.Root, Cancel: journal.Hard})
	if errors.Is(err, driver.ErrRefused) {
		return nil
	}
	return err
}

// Sleep waits for d, and reports whether ctx lasted that long.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Visible reports whether an engine should show the step: it is a model request or a tool.
func Visible(s *machine.Step) bool { return s.Op == machine.Request || s.Op == machine.RunTool }

// Title names a visible step, as "lead/payer: pay".
func Title(s *machine.Step) string {
	if s.Op == machine.Request {
		return s.Path + ": model request"
	}
	return fmt.Sprintf("%s: %s", s.Path, s.Tool.Name)
}

var summaries = map[machine.Signal]string{
	machine.OK: "success", machine.Skip: "success", machine.Fail: "failed", machine.Correct: "retry",
	machine.Transient: "transient", machine.NeedApproval: "needs approval", machine.Defer: "deferred",
	machine.Blocked: "waits for a decision", machine.Denied: "denied", machine.Interrupted: "interrupted",
	machine.Error: "error", machine.Lost: "lost",
}

// Summary is all that an engine is told of an outcome. The rest is in the journal.
func Summary(o *machine.Outcome) string { return summaries[o.Signal] }
