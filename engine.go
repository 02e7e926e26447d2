package errand

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// An Engine has runs worked on by other processes, each with a [Worker]. It is told only names and
// ids: all else goes through the Store. The packages under engine have Temporal, DBOS and Prefect.
type Engine interface {
	// Add has a worker for the agent call [Worker.Work] on the run. Doing so twice is harmless.
	Add(ctx context.Context, agent, run string) error
	// Has reports whether a worker is yet to take up the run, or to finish with it.
	Has(ctx context.Context, agent, run string) (bool, error)
}

var errEngineNeedsStore = &ConfigError{
	fmt.Errorf("a runner on an engine needs a Store that its clients and workers share: %w", errors.ErrUnsupported),
}

// A Worker works on the runs of one agent for an [Engine]. It is safe for concurrent use.
type Worker struct{ *worker }

// worker also has what Temporal needs to execute a step on another worker, which is not part of the API.
type worker = driver.Worker

// NewWorker returns a worker for r's agent, or the mistakes in r's setup. It ignores r's Engine.
func NewWorker(ctx context.Context, r *Runner) (*Worker, error) {
	if r.Store == nil {
		return nil, errEngineNeedsStore
	}
	if err := r.Agent.Check(ctx); err != nil {
		return nil, err
	}
	return &Worker{&worker{Agent: r.Agent.name(), Store: r.Store, Logger: r.logger(), Configure: r.configureWorker}}, nil
}

// A Step is a model request or a tool call, as an engine may show it.
type Step struct {
	ID    int    // unique within one call of [Worker.Work]
	Title string // such as "lead/payer: pay"
}

// A StepFunc is called before each step, on that step's goroutine. Done is then called with one
// word for its outcome. If the StepFunc returns an error the step does not run, and the run is cancelled.
type StepFunc func(ctx context.Context, step Step) (done func(outcome string, failed bool), err error)

// A WorkResult is how a worker left a run. It holds nothing private, so an engine can show it.
type WorkResult struct {
	// Status is Running if the worker left work for another, which the engine must then find.
	Status  journal.Status `json:"status"`
	Error   string         `json:"error,omitempty"`
	Pending int            `json:"pending,omitempty"` // parked calls
}

// Work takes a run as far as it goes, or until ctx ends. It waits for any other owner to finish
// first, and does nothing to a run that is not waiting for a worker. onStep may be nil.
// An error is ctx's, or that of a store which has failed for about three minutes.
func (w *Worker) Work(ctx context.Context, run string, onStep StepFunc) (WorkResult, error) {
	end, err := w.DriveWithRetries(ctx, run, driver.Hooks{Execute: onStep.execute})
	return WorkResult(end), err
}

// Cancel cancels a run, for an operator who did so in the engine's own view. The run may have ended.
func (w *Worker) Cancel(ctx context.Context, run string) error {
	err := driver.Send(ctx, w.Store, run, cancelRun)
	if errors.Is(err, ErrRefused) {
		return nil
	}
	return err
}

var cancelRun = journal.Order{Task: journal.Root, Cancel: journal.Hard}

func (onStep StepFunc) execute(ctx context.Context, job *driver.Job, here driver.Execute) *machine.Outcome {
	if onStep == nil || !driver.Visible(job.Step) {
		return here(ctx, job)
	}
	done, err := onStep(ctx, Step{ID: job.ID, Title: driver.Title(job.Step)})
	if err != nil {
		_ = job.Session.Order(context.WithoutCancel(ctx), cancelRun) // it may be ending already
		return &machine.Outcome{Signal: machine.Lost}
	}
	o := here(ctx, job)
	done(driver.Summary(o), o.Failure != nil || o.Signal == machine.Fail || o.Signal == machine.Retry)
	return o
}

// configureWorker is [driver.Worker.Configure].
func (r *Runner) configureWorker(
	ctx context.Context, run *journal.RunStart, past []Event,
) (machine.Config, driver.Config, error) {
	agent, release, err := compile(withRun(ctx, run), r.agentFor(run.Labels), false)
	if err != nil {
		return machine.Config{}, driver.Config{}, err
	}
	runner := *r
	if past == nil {
		runner.Tracer = nil
	}
	rules, config := runner.configure(ctx, run, past, agent, release)
	return rules, config, nil
}

// compile compiles the runner's agent. If an engine's workers run it, only its name is needed here.
func (r *Runner) compile(ctx context.Context, run *journal.RunStart) (_ *machine.Agent, release func(), err error) {
	if err := r.replayRefusal(ctx); err != nil {
		return nil, func() {}, err
	}
	if r.Engine != nil && r.Agent != nil {
		return &machine.Agent{Name: r.Agent.name()}, func() {}, nil
	}
	return compile(withRun(ctx, run), r.agentFor(run.Labels), false)
}

func (a *Agent) name() string { return cmp.Or(a.Name, machine.Unnamed) }
