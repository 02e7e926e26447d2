package errand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Runner starts and resumes runs of an agent. It is safe for concurrent use.
type Runner struct {
	Agent *Agent
	// Store keeps runs so that they can be resumed by id, from any process, after a suspension,
	// a crash or a stop. Without one, a run lives only in its [Suspended] and its [Result].
	Store journal.Store
	// Stream asks models to stream, which adds Streamed events to the run's.
	Stream bool
	// Approver, if set, is asked about each call that needs approval, possibly about several
	// at once, while the rest of the run goes on. A zero Decision leaves the call parked.
	Approver func(ctx context.Context, p Pending) Decision
	// Logger is told of failures that a parent contained. The default is [slog.Default].
	Logger *slog.Logger
	// Tracer, if set, watches each run. Package telemetry has one for OpenTelemetry.
	Tracer journal.Tracer
}

// Run starts a run and waits for it. The result is never nil. Inside a tool, with the tool's
// context, a runner without a Store joins that tool's run.
func (r *Runner) Run(ctx context.Context, in Input) (*Result, error) {
	if x := toolExecution(ctx); x != nil && r.Store == nil {
		return x.runNested(ctx, r.Agent, &in)
	}
	run, err := r.Start(ctx, in)
	if err != nil {
		return in.failed(), err
	}
	return run.Wait()
}

// Start checks the setup, starts a run and returns a handle on it. Cancelling ctx cancels the run.
func (r *Runner) Start(ctx context.Context, in Input) (*Run, error) {
	if toolExecution(ctx) != nil && r.Store == nil {
		return nil, &ConfigError{errors.New("inside a tool an agent is run with Run, not Start")}
	}
	if err := in.check(); err != nil {
		return nil, &ConfigError{err}
	}
	agent, release, err := r.compileFor(ctx, r.Store)
	if err != nil {
		return nil, err
	}
	run, err := r.start(ctx, agent, release, &in)
	if run == nil || run.session == nil {
		release()
	}
	return run, err
}

func (r *Runner) start(ctx context.Context, agent *machine.Agent, release func(), in *Input) (*Run, error) {
	run := &Run{ID: in.ID, ctx: ctx, runner: r, store: r.Store}
	if run.store == nil {
		run.store = new(driver.Private)
	}
	if run.ID == "" {
		run.ID = fmt.Sprintf("%016x", rand.Uint64())
	} else if same, err := run.store.List(ctx, journal.Filter{ID: run.ID}); err != nil {
		return nil, driver.StoreFailure(err)
	} else if len(same) > 0 {
		return run, nil
	}
	start, history := journal.RunStart{ID: run.ID, Labels: maps.Clone(in.Labels), Seed: rand.Uint64()}, in.History
	if in.Continue != nil {
		var err error
		if history, start.Earlier, err = in.Continue.supersede(ctx); err != nil {
			return nil, err
		}
	}
	if queued, ok := run.store.(*driver.Queued); ok {
		return handedOver(run, queued.Start(ctx, agent, start, history, in.message()))
	}
	rules, config := r.configure(ctx, run.ID, nil, agent, release)
	m := machine.New(nil, rules)
	m.Start(driver.Now(), start, history, in.message())
	if ctx.Err() != nil {
		_ = m.Order(driver.Now(), journal.Order{Task: journal.Root, Cancel: journal.Hard}) // a new run takes it
	}
	session, err := driver.Create(ctx, run.store, m, config)
	if run.session = session; err != nil && !errors.Is(err, journal.ErrExists) {
		return nil, driver.StoreFailure(err)
	}
	return run, nil
}

func (r *Runner) configure(ctx context.Context, run string, past []Event, agent *machine.Agent, release func()) (machine.Config, driver.Config) {
	rules := machine.Config{Agent: agent, Durable: r.Store != nil, Approver: r.Approver != nil}
	config := driver.Config{
		Stream: r.Stream, Logger: r.logger(), OnOver: release, Trace: driver.Trace(ctx, r.Tracer, run, past, r.logger()),
		Execute: func(ctx context.Context, job *driver.Job) machine.Outcome { return r.execute(ctx, run, job) },
	}
	if config.Trace != nil {
		rules.Trace = config.Trace.Link()
	}
	return rules, config
}

func (r *Runner) logger() *slog.Logger { return cmp.Or(r.Logger, slog.Default()) }
