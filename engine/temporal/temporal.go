// Package temporal runs agents on Temporal. Workers [Register] an agent, and clients use the
// runner that [NewRunner] returns as they would any other.
//
// A run is the workflow "errand:RUN", and each model request and tool call is an activity that any
// worker may take. One more activity owns the run and decides what comes next. Prompts, replies and results
// travel through the runner's Store, which clients and workers must share, and never through Temporal.
package temporal

import (
	"cmp"
	"context"
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/machine"
)

// NewRunner returns a copy of r whose runs are worked on by the workers of a task queue. Of its
// Agent it needs only the name. A context that ends stops the wait for a run, not the run.
func NewRunner(c client.Client, taskQueue string, r *errand.Runner) *errand.Runner {
	runner := *r
	runner.Engine = queue{c, taskQueue}
	return &runner
}

// Options are a worker's settings for one agent.
type Options struct {
	// Local names the tools that run on the worker which owns the run, and not as activities.
	// Only these can call other tools or run agents.
	Local []string
	// StepsPerWorkflow is after how many activities a run continues as new: 1,000.
	StepsPerWorkflow int
}

// WorkerOptions returns the settings that a worker needs for a cancellation to reach a tool
// within a second or two, and for tools to finish when it is stopped. Add your own to them.
func WorkerOptions() worker.Options {
	return worker.Options{MaxHeartbeatThrottleInterval: beat, WorkerStopTimeout: 3 * machine.Grace}
}

// Register checks r's agent, and registers the workflow "errand.NAME" and its activities with
// w, which c is the client of. A worker can have several agents with different names. opts may be nil.
func Register(ctx context.Context, w worker.Registry, c client.Client, r *errand.Runner, opts *Options) error {
	base, err := errand.NewWorker(ctx, r)
	if err != nil {
		return err
	}
	a := &activities{
		Worker: base, client: c, options: *cmp.Or(opts, new(Options)), copies: copies{held: map[string]*runCopy{}},
	}
	a.options.StepsPerWorkflow = cmp.Or(a.options.StepsPerWorkflow, 1000)
	if a.options.StepsPerWorkflow < 0 {
		return &errand.ConfigError{
			Err: errors.New("StepsPerWorkflow must be positive, since Temporal limits a workflow's history"),
		}
	}
	name := workflowName(base.Agent)
	w.RegisterWorkflowWithOptions(runWorkflow, workflow.RegisterOptions{Name: name})
	w.RegisterActivityWithOptions(a.own, activity.RegisterOptions{Name: name + ownActivity})
	w.RegisterActivityWithOptions(a.step, activity.RegisterOptions{Name: name + requestActivity})
	w.RegisterActivityWithOptions(a.step, activity.RegisterOptions{Name: name + toolActivity})
	w.RegisterActivityWithOptions(a.lost, activity.RegisterOptions{Name: name + lostActivity})
	w.RegisterActivityWithOptions(a.Cancel, activity.RegisterOptions{Name: name + cancelActivity})
	return nil
}

func workflowName(agent string) string { return "errand." + agent }

func workflowID(run string) string { return "errand:" + run }

type queue struct {
	client client.Client
	name   string
}

func (q queue) Add(ctx context.Context, agent, run string) error {
	options := client.StartWorkflowOptions{TaskQueue: q.name}
	_, err := q.client.SignalWithStartWorkflow(ctx, workflowID(run), resumeSignal, nil, options, workflowName(agent), run)
	return err
}

func (q queue) Has(ctx context.Context, _, run string) (bool, error) {
	found, err := q.client.DescribeWorkflow(ctx, workflowID(run), "")
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return false, nil
	}
	return err == nil && found.Status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, err
}
