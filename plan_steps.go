package errand

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// CallAgent runs an agent and returns its answer. An input that is not a string is sent as JSON. If the agent has no
// Output, it is asked for an Out. In a plan or a tool the agent joins that run, and is matched by its name and input.
// So in a plan, agents that get the same input need different names if their instructions, model or output differ.
// To tell whether an agent with WrapUp gave a partial answer, use [Agent.Run].
func CallAgent[Out any](ctx context.Context, agent *Agent, input any) (Out, error) {
	if text, isText := input.(string); input == nil || isText && strings.TrimSpace(text) == "" {
		return *new(Out), errors.New("the input for an agent is empty") // no setup mistake, so it fails only its item
	}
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
	what := fmt.Sprintf("agent %q", agent.name())
	if schema := agent.Output.schema; schema != nil { // the answer may have been recorded for another
		if _, mismatch := schema.Answer(res.Output); mismatch != "" {
			return *new(Out), misfit[Out](what, errors.New(mismatch))
		}
	}
	return decodeResult[Out](res.Output, what)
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
func Do[In, Out any](
	ctx context.Context, key string, input In, run func(context.Context, In) (Out, error),
) (Out, error) {
	what := fmt.Sprintf("step %q", key)
	if err := checkExported(reflect.TypeFor[Out](), "the result of "+what); err != nil {
		return *new(Out), err
	}
	args, err := marshal(struct {
		Key   string `json:"key"`
		Input In     `json:"input"`
	}{key, input})
	if err != nil {
		return *new(Out), fmt.Errorf("the input of %s: %w", what, err)
	}
	step := newTool("do", "", anyObject, func(ctx context.Context, _ json.RawMessage) (string, error) {
		value, err := run(ctx, input)
		if err != nil {
			return "", err
		}
		var text string
		if panicked := protect(func() error { text, err = encodeResult(value); return nil }); panicked != nil {
			return "", resultError{panicked}
		}
		if err != nil { // not a failure, which could be tried again unasked
			return "", &Signal{Kind: SignalInterrupted, Message: fmt.Sprintf("%s ran, but %v", what, err)}
		}
		return text, nil
	})
	step.Validate = func(_ context.Context, given json.RawMessage) error {
		if !bytes.Equal(given, args) {
			return Retry("the input of a step cannot be changed")
		}
		return nil
	}
	result, err := step.call(ctx, key, args)
	if err != nil {
		return *new(Out), err
	}
	return decodeWhole[Out](result.Text, what)
}
