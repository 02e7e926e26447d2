package errand

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// NewPlan returns an agent whose work a Go function does, in place of a model. Its runs are ordinary ones.
// The input is [Input.Value] or the prompt: text if In is a string, and otherwise JSON. So is the answer.
//
// The function starts again after a crash, a stop or a decision. What it has done through [CallAgent], [CallTool],
// [Do] and [Map] is then not repeated, but gives the same results. Anything else that it does must be harmless
// to repeat. It should return the [*Suspended] that any of those can give.
//
// Set the agent's Model, Budget, Hooks or Permissions for the agents and tools that it calls. Agents that are
// listed in its Subagents are checked before it starts, and their toolsets stay open while it runs.
func NewPlan[In, Out any](name string, run func(context.Context, In) (Out, error)) *Agent {
	read := func(input string) (In, error) {
		in, err := decode[In](input)
		if err != nil {
			err = &ConfigError{fmt.Errorf("the input of plan %q is no %v: %w", name, reflect.TypeFor[In](), err)}
		}
		return in, err
	}
	return &Agent{Name: name, plan: &plan{
		check: func(input string) error {
			if err := checkExported(reflect.TypeFor[Out](), fmt.Sprintf("the answer of plan %q", name)); err != nil {
				return err
			}
			_, err := read(input)
			return err
		},
		run: func(x *execution) (string, error) {
			in, err := read(x.job.Text)
			if err != nil {
				return "", err
			}
			return encodeAnswer(run(x, in))
		},
	}}
}

// A plan is the function of an agent that has no model of its own, with its types hidden.
type plan struct {
	check func(input string) error
	run   func(*execution) (answer string, err error)
}

// encodeAnswer encodes what the function of a plan or an item returned.
func encodeAnswer[T any](value T, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return encodeResult(value)
}

// function runs a plan's function.
func (x *execution) function(o *machine.Outcome) {
	a := agentOf(x.job.Scope)
	err := protect(func() (err error) { o.Text, err = a.plan.run(x); return err })
	if err == nil {
		return
	}
	*o = outcomeOf(err, "plan '"+a.name()+"'")
	// A failure that it only passes on is that of the agent or call which met it.
	if f, bare := err.(*Failure); bare && f.Kind != journal.Cancellation { //nolint:errorlint // not if it is wrapped
		o.Failure = f
	}
}

// compilePlan adds a plan's function to its settings.
func (c *compiler) compilePlan(a *Agent, m *machine.Agent, path string) {
	m.Function = &machine.Tool{Name: m.Name, Idempotent: true}
	if len(a.Tools)+len(a.Toolsets) > 0 || a.Improvise != nil || a.Instructions != "" || a.MoreInstructions != nil {
		c.mistake(path, "%w", errors.New("a plan has no model of its own to give tools or instructions to"))
	}
}
