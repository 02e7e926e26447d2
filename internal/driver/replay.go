package driver

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Replay marks a job as part of one.
type Replay struct {
	// Body is called in place of a tool's body, with the final arguments. If it returns nil, the body runs after all.
	Body func(step *machine.Step, args json.RawMessage) error
	// StandIn returns what is to run in place of an agent that the job's code runs. Both are the root package's.
	StandIn func(agent any) any
	// Live says that the job's code may run agents and call tools, within its own run.
	Live bool
	// Refused is set once that code has tried to do so and may not.
	Refused atomic.Bool
	// Previewed is set once the tool's preview would have been called.
	Previewed atomic.Bool
}

var errOffline = errors.New("a replay runs no agent and calls no tool from here")

// Refusal returns why code in a job, whose Replay may be nil, may not start work. stored says that the work
// would be a run with a store of its own.
func (r *Replay) Refusal(stored bool) error {
	if r == nil || r.Live && !stored {
		return nil
	}
	r.Refused.Store(true)
	return errOffline
}

// ReplayJob returns a job for a step that a replay executes outside any session.
func ReplayJob(step *machine.Step, r *Replay) *Job {
	job := RemoteJob(step, &journal.Failure{
		Kind: journal.ToolFailure, Message: errOffline.Error(), Public: errOffline.Error(), Err: errOffline,
	})
	job.Replay = r
	return job
}

// ReadStep runs a step that reads earlier turns from a store.
func ReadStep(ctx context.Context, store journal.Store, step *machine.Step) *machine.Outcome {
	return (&Session{store: store}).execute(ctx, &Job{Step: step})
}

// FunctionJob is like [ReplayJob] for a plan's function, whose nested work goes to ask.
func FunctionJob(step *machine.Step, r *Replay, ask func(*machine.NestedRequest) machine.NestedResult) *Job {
	r.Live = true
	return &Job{Step: step, Session: &Session{replayNested: ask}, Replay: r}
}
