package errand

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"

	"github.com/errand-go/errand/journal"
)

// A Call is a tool call in progress, as hooks and [CallFrom] show it.
type Call struct {
	ID   string
	Tool string
	Args json.RawMessage
	// Run and Task are ids, and Agent is a path such as "lead/payer".
	Run, Task, Agent string
	// Labels are those of the run. They say whom it acts for, in whichever process resumes it.
	// The context's other values do not: they are those of whoever resumed it last.
	Labels map[string]string
	// Attempt counts from 1. It rises after a transient failure, a decision or a crash.
	Attempt  int
	Approved bool
	// Answer is set if an earlier attempt returned [NeedAnswer].
	Answer *Answer
	// Compacting tells a model and the model hooks that the request is for the summary of a history.
	Compacting bool
	// Replay says that a recording is being replayed or drilled, so that code with side effects can leave them out.
	Replay bool

	origin journal.Origin // the run in which it was made
}

// IdempotencyKey is the same for every attempt at the call, in any process, and for no other call.
func (c Call) IdempotencyKey() string {
	run := cmp.Or(c.origin.Run, c.Run)
	if c.origin.Nonce != "" {
		run += ":" + c.origin.Nonce
	}
	return run + ":" + c.Task + ":" + c.ID
}

// CallFrom returns the call that a tool's context belongs to. In a model, a model hook or
// a function that computes settings, only Run, Labels, Task, Agent, Attempt, Compacting and Replay are set.
// In [Toolset.Open] only Run and Labels are, and nothing is when [Agent.Check] opens it.
func CallFrom(ctx context.Context) Call {
	if c, ok := ctx.Value(callKey{}).(interface{ call() Call }); ok {
		return c.call()
	}
	return Call{}
}

type callKey struct{}

// A runInfo is what user code can know of a run before any of its steps.
type runInfo struct{ *journal.RunStart }

func (r runInfo) call() Call {
	return Call{Run: r.ID, Labels: sharedLabels(r.Labels), origin: journal.Origin{Run: r.ID, Nonce: r.Nonce}}
}

// withRun returns the context in which a run's toolsets are opened.
func withRun(ctx context.Context, run *journal.RunStart) context.Context {
	return context.WithValue(ctx, callKey{}, runInfo{run})
}

// sharedLabels returns a copy of a run's labels that can be passed on to another run, without making that a batch.
func sharedLabels(labels map[string]string) map[string]string {
	labels = maps.Clone(labels)
	delete(labels, journal.EachLabel)
	return labels
}
