package errand

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// An Item is the outcome of one item of a [Map]: its value, or else why it has none.
type Item[T any] struct {
	Value T
	// Err is a [*Failure], or a [*Suspended] for an item that is not finished.
	Err error
}

type itemJSON[T any] struct {
	Value *T     `json:"value,omitzero"`
	Error string `json:"error,omitzero"`
}

// MarshalJSON gives {"value": …}, or {"error": …} with the error's public text, so that a model can be given it.
func (item Item[T]) MarshalJSON() ([]byte, error) {
	if item.Err == nil {
		return marshal(itemJSON[T]{Value: &item.Value})
	}
	if f, ok := errors.AsType[*Failure](item.Err); ok && f.Public != "" {
		return marshal(itemJSON[T]{Error: f.Public})
	}
	return marshal(itemJSON[T]{Error: "it is not finished"})
}

// UnmarshalJSON is the reverse, so that a plan can answer with its items.
func (item *Item[T]) UnmarshalJSON(data []byte) error {
	*item = Item[T]{}
	read := itemJSON[T]{Value: &item.Value}
	err := json.Unmarshal(data, &read)
	if read.Error != "" {
		item.Err = &Failure{Kind: journal.ToolFailure, Message: read.Error, Public: read.Error}
	}
	return err
}

// Map runs a function on each item, at most limit at once, and returns the outcomes in order. A limit of zero
// means the budget's Concurrency. It needs the context of a plan. Each item is a task with the given name,
// and a plan of its own. It is matched by its JSON, and an item that is finished does not start again.
// Maps that work on the same items at the same time need different names.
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
	err := cmp.Or(
		checkExported(reflect.TypeFor[In](), fmt.Sprintf("an item of %q", name)),
		checkExported(reflect.TypeFor[Out](), fmt.Sprintf("a result of %q", name)),
	)
	if err != nil {
		return nil, err
	}
	each := &plan{run: func(x *execution) (string, error) { return encodeAnswer(run(x, items[x.job.Nested.Index])) }}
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
	return outcomesOf[Out](&r, name, len(items))
}

// outcomesOf gives the end of a batch as [Map] returns it.
func outcomesOf[Out any](r *machine.NestedResult, name string, items int) ([]Item[Out], error) {
	outcomes := make([]Item[Out], items)
	err := returnedError(r)
	for i := range outcomes {
		switch {
		case r.Items != nil && r.Items[i].Failure != nil:
			outcomes[i].Err = errorOf(r.Items[i].Failure)
		case r.Items == nil || r.Items[i].Status != journal.Completed:
			outcomes[i].Err = err
		default:
			value, misfit := decodeWhole[Out](r.Items[i].Output, fmt.Sprintf("item %d of %q", i+1, name))
			if misfit != nil {
				return nil, misfit
			}
			outcomes[i].Value = value
		}
	}
	return outcomes, err
}
