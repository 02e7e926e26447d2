package errand

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// CallAgent runs an agent and returns its answer. An input that is not a string is sent as JSON. If the agent has no
// Output, it is asked for an Out. In a plan or a tool the agent joins that run, and is matched by its input.
func CallAgent[Out any](ctx context.Context, agent *Agent, input any) (Out, error) {
	if agent != nil && agent.plan == nil && agent.Output.schema == nil && agent.Output.validate == nil {
		retries := agent.Output.Retries
		agent = new(*agent)
		agent.Output = OutputOf[Out](nil)
		agent.Output.Retries = retries
	}
	res, err := (&Runner{Agent: agent}).Run(ctx, Input{Value: input})
	if err != nil {
		return *new(Out), err
	}
	return decodeResult[Out](res.Output, fmt.Sprintf("agent %q", agent.name()))
}

// CallTool is [Tool.Call] with a typed result, and a key by which a plan finds the call again.
// Only an Idempotent tool may have none, and is then matched by its arguments.
//
// A key names one call of the whole run, so in a [Map] it should name the item. To use it twice, or with other
// arguments than it had before the plan started again, stops the run.
func CallTool[Out any](ctx context.Context, key string, tool Tool, args any) (Out, error) {
	result, err := tool.call(ctx, key, args)
	if err != nil {
		return *new(Out), err
	}
	if key == "" {
		return decodeResult[Out](result.Text, fmt.Sprintf("tool %q", tool.Name))
	}
	return decodeResult[Out](result.Text, fmt.Sprintf("step %q", key))
}

// Do runs a side effect of a plan once, or anything else whose result must not change, such as reading the clock.
// It is a call of a tool named "do", with a key as for [CallTool]. input is recorded, to tell if it changes.
//
// If the process dies during the step, a person is asked whether to run it again. If they say that it
// did happen, and give no result, it is the zero value.
func Do[In, Out any](ctx context.Context, key string, input In, run func(context.Context, In) (Out, error)) (Out, error) {
	args, err := marshal(struct {
		Key   string `json:"key"`
		Input In     `json:"input"`
	}{key, input})
	if err != nil {
		return *new(Out), fmt.Errorf("the input of step %q: %w", key, err)
	}
	step := newTool("do", "", anyObject, func(ctx context.Context, _ json.RawMessage) (string, error) {
		return encodeResult(run(ctx, input))
	})
	step.Validate = func(_ context.Context, given json.RawMessage) error {
		if !bytes.Equal(given, args) {
			return Retry("the input of a step cannot be changed")
		}
		return nil
	}
	return CallTool[Out](ctx, key, step, args)
}

// An Item is the outcome of one item of a [Map]: its value, or else why it has none.
type Item[T any] struct {
	Value T
	// Err is a [*Failure], or a [*Suspended] for an item that is not finished.
	Err error
}

// Map runs a function on each item, at most limit at once, and returns the outcomes in order. A limit of zero
// means the budget's Concurrency. It needs the context of a plan. Each item is a task with the given name,
// and a plan of its own. It is matched by its JSON, and an item that is finished does not start again.
//
// An item's failure ends only that item. See [Runner.ResumeFailed]. A parked call holds up only its own
// item, and if any is still parked when the rest are done, the error is a [*Suspended]. Any other error is not
// an item's own: a cancellation, or in a run without a store, a setup mistake or a spent budget.
func Map[In, Out any](
	ctx context.Context, name string, items []In, limit int, run func(context.Context, In) (Out, error),
) ([]Item[Out], error) {
	x := toolExecution(ctx)
	if x == nil || !x.job.IsFunction() {
		return nil, &ConfigError{errors.New("a Map needs the context of a plan")}
	}
	each := &plan{run: func(x *execution) (string, error) { return encodeResult(run(x, items[x.job.Nested.Index])) }}
	agent, _, err := compile(ctx, &Agent{Name: name, plan: each}, true) // which opens no toolset
	if err != nil {
		return nil, err
	}
	inputs := make([]string, len(items))
	for i, item := range items {
		inputs[i], err = encodeValue(item)
		if err != nil {
			return nil, fmt.Errorf("item %d of %q: %w", i+1, name, err)
		}
	}
	r := x.job.Session.RunNested(ctx, &machine.NestedRequest{
		From: x.job.Step, Context: ctx, Agent: agent, Items: inputs, Limit: limit,
	})
	outcomes := make([]Item[Out], len(items))
	err = returnedError(&r)
	for i := range outcomes {
		switch {
		case r.Items != nil && r.Items[i].Failure != nil:
			outcomes[i].Err = errorOf(r.Items[i].Failure)
		case r.Items == nil || r.Items[i].Status != journal.Completed:
			outcomes[i].Err = err
		default:
			value, misfit := decodeResult[Out](r.Items[i].Output, fmt.Sprintf("item %d of %q", i+1, name))
			if misfit != nil {
				return nil, misfit
			}
			outcomes[i].Value = value
		}
	}
	return outcomes, err
}
