package errand

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// Call calls the tool from inside another tool, whose context ctx must be, through the same
// hooks, checks and approval as a model's call. args are encoded as JSON. A signal comes back as
// the error that it was, and spends no retries.
//
// If the call parks, the error is a [*Suspended], which the outer tool must return. After the
// decision that tool starts again, so it must be Idempotent; the calls that it had finished give
// the same results without running again.
func (t Tool) Call(ctx context.Context, args any) (Content, error) { return t.call(ctx, "", args) }

func (t Tool) call(ctx context.Context, key string, args any) (Content, error) {
	x := toolExecution(ctx)
	if x == nil {
		return Content{}, &ConfigError{fmt.Errorf("tool %q can only be called with the context of a tool or a plan", t.Name)}
	}
	if err := x.job.Replay.Refusal(false); err != nil {
		return Content{}, err
	}
	if err := t.check(); err != nil {
		return Content{}, &ConfigError{err}
	}
	data, err := marshal(args)
	if err != nil {
		return Content{}, fmt.Errorf("arguments for tool %q: %w", t.Name, err)
	}
	r := x.job.Session.RunNested(ctx, &machine.NestedRequest{
		From: x.job.Step, Context: ctx, Tool: new(t.settings()), Args: data, Key: key,
	})
	if err := returnedError(&r); err != nil {
		return Content{}, err
	}
	return Content{Text: r.Result.Text, Files: r.Result.Files}, nil
}

// toolExecution returns the execution of the tool, or of its hook, that ctx belongs to, or nil.
func toolExecution(ctx context.Context) *execution {
	if x := executionFrom(ctx); x != nil && x.job.Op == machine.RunTool && x.job.Session != nil {
		return x
	}
	return nil
}

// runNested runs an agent as part of the run that x is in.
func (x *execution) runNested(ctx context.Context, agent *Agent, in *Input) (*Result, error) {
	if err := x.job.Replay.Refusal(false); err != nil {
		return in.failed(), err
	}
	if replay := x.job.Replay; replay != nil {
		agent = replay.StandIn(agent).(*Agent)
	}
	labels, err := labelsWithin(in.Labels, x.call().Labels)
	if err != nil {
		return in.failed(), err
	}
	a, release, err := compile(withRun(ctx, &journal.RunStart{ID: x.run.ID, Labels: labels}), agent, true)
	defer release()
	if err == nil && (in.ID != "" || in.Conversation != "" || in.Continue != nil) {
		err = &ConfigError{errors.New("a run inside a tool has no id of its own and continues no other: give it a History")}
	}
	if inherited, _ := model(x.job.Scope); err == nil && inherited == nil && agent.Model == nil && agent.plan == nil {
		err = &ConfigError{fmt.Errorf("agent %s: it has no model, and neither has its plan", a.Name)}
	}
	if err != nil {
		return in.failed(), err
	}
	a.Labels = labels
	r := x.job.Session.RunNested(ctx, &machine.NestedRequest{
		From: x.job.Step, Context: ctx, Agent: a, History: in.History, Prompt: in.message(),
	})
	res := in.failed()
	if t := r.Task; t != nil {
		res = &Result{
			Run: x.run.ID, Labels: maps.Clone(labels), Status: t.Status, Output: t.Output, Partial: t.Partial,
			Messages: t.Messages, Usage: t.Usage, Tasks: r.Tasks, Pending: r.Parked,
		}
		for _, sub := range r.Tasks {
			res.Usage.Add(sub.Usage)
		}
		if len(r.Parked) > 0 {
			res.Status = journal.Suspended
		}
	}
	return res, returnedError(&r)
}

// returnedError gives the end of a nested call or run as its caller sees it.
func returnedError(r *machine.NestedResult) error {
	switch {
	case len(r.Parked) > 0:
		return &Suspended{Pending: r.Parked}
	case r.Result != nil && r.Result.Outcome == chat.Success:
		return nil
	case r.Result != nil && r.Result.Outcome == chat.Denied:
		return &Signal{Kind: SignalDenied, Message: r.Result.Text}
	case r.Result != nil && r.Result.Outcome == chat.Interrupted:
		return &Signal{Kind: SignalInterrupted, Message: r.Result.Text}
	case r.Err != nil:
		return r.Err
	case r.Failure != nil:
		return errorOf(r.Failure)
	case r.Retry:
		return Retry("%s", r.Result.Text)
	case r.Result != nil && r.Result.Details != nil:
		return Fail("%s", r.Result.Text).With(r.Result.Details)
	case r.Result != nil:
		return Fail("%s", r.Result.Text)
	}
	return nil
}
