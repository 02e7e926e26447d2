package errand

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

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
	// Engine, if set, has its workers run the agent, of which this runner then needs only the name.
	// They must share the Store. A context that ends stops the wait for a run, and not the run.
	Engine Engine
	// Stream asks models to stream, which adds Streamed events to the run's.
	Stream bool
	// Approver, if set, is asked about each call that needs approval, possibly about several
	// at once, while the rest of the run goes on. A zero Decision leaves the call parked.
	Approver func(ctx context.Context, p Pending) Decision
	// Answerer, if set, is asked in the same way about each [Question] of a tool or MCP server.
	// It answers with [Supply], or declines with [Deny].
	Answerer func(ctx context.Context, p Pending) Decision
	// Logger is told of failures that a parent contained. The default is [slog.Default].
	Logger *slog.Logger
	// Tracer, if set, watches each run. Package telemetry has one for OpenTelemetry.
	Tracer journal.Tracer
}

// Run starts a run and waits for it. The result is never nil. Inside a tool, with the tool's
// context, a runner without a Store joins that tool's run.
func (r *Runner) Run(ctx context.Context, in Input) (*Result, error) {
	if x := toolExecution(ctx); x != nil && r.Store == nil && r.Engine == nil {
		if err := in.encodeValue(r); err != nil {
			return in.failed(), err
		}
		return x.runNested(ctx, r.agentFor(in.Labels), &in)
	}
	run, err := r.Start(ctx, in)
	if err != nil {
		return in.failed(), err
	}
	return run.Wait()
}

// Start checks the setup, starts a run and returns a handle on it. Cancelling ctx cancels the run.
func (r *Runner) Start(ctx context.Context, in Input) (*Run, error) {
	if r.Engine != nil && r.Store == nil {
		return nil, errEngineNeedsStore
	}
	if toolExecution(ctx) != nil && r.Store == nil {
		return nil, &ConfigError{errors.New("inside a tool an agent is run with Run, not Start")}
	}
	if err := in.encodeValue(r); err != nil {
		return nil, err
	}
	if err := in.check(); err != nil {
		return nil, &ConfigError{err}
	}
	if outer := executionFrom(ctx); outer != nil && r.Store != nil {
		var err error
		if in.Labels, err = labelsWithin(in.Labels, machine.UserLabels(outer.call().Labels)); err != nil {
			return nil, err
		}
	}
	o, err := r.newOpening(ctx, &in)
	if err != nil {
		return nil, err
	}
	agent, release, err := r.compile(ctx, &o.Run)
	if err != nil {
		return nil, err
	}
	run := &Run{ID: o.Run.ID, ctx: ctx, runner: r, store: r.Store}
	if run.store == nil {
		run.store = new(journal.Memory)
	}
	err = r.start(run, o, agent, release)
	if run.session == nil {
		release()
	}
	if errors.Is(err, journal.ErrExists) {
		err = run.checkSame(in.identity(agent.Name))
	}
	if err != nil {
		return nil, storeError(err)
	}
	return run, nil
}

func (r *Runner) configure(
	ctx context.Context, run *journal.RunStart, past []Event, agent *machine.Agent, release func(),
) (machine.Config, driver.Config) {
	rules := machine.Config{
		Agent: agent, Durable: r.Store != nil, Approver: r.Approver != nil, Answerer: r.Answerer != nil,
	}
	payer := r.payer(ctx)
	config := driver.Config{
		Stream: r.Stream, Logger: r.logger(), OnOver: release, Trace: driver.Trace(ctx, r.Tracer, run.ID, past, r.logger()),
		Execute: func(ctx context.Context, job *driver.Job) *machine.Outcome {
			if payer != nil {
				return r.executeFor(ctx, payer, runInfo{run}, job)
			}
			return r.execute(&execution{Context: ctx, job: job, run: runInfo{run}})
		},
	}
	if config.Trace != nil {
		rules.Trace = config.Trace.Link()
	}
	return rules, config
}

func (r *Runner) logger() *slog.Logger { return cmp.Or(r.Logger, slog.Default()) }
