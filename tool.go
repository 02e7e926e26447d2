package errand

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/internal/rule"
	"github.com/errand-go/errand/internal/schema"
)

// A Tool is a function that a model can call. Make one with [NewTool] or [RawTool],
// and then set what fields it needs.
type Tool struct {
	Name        string
	Description string

	// Validate checks arguments that match the schema, before anyone is asked to approve them.
	// It can return any signal: [NeedApproval] makes it an approval rule. See [Validator].
	Validate func(ctx context.Context, args json.RawMessage) error
	// Approval makes every call wait for a person.
	Approval bool
	// DefaultApproval says that Approval is only the tool's default, as for the built-in ones. An allow rule of
	// any agent above then lifts it, and not only one of the tool's own agent.
	DefaultApproval bool
	// Only, if set, are patterns as in a rule. A call that they do not cover is denied.
	Only []string
	// Subject tells rules what a call with valid arguments acts on. By default that is their JSON text.
	Subject func(ctx context.Context, args json.RawMessage) (Subject, error)
	// Preview shows what a call would do, to the person who is asked to approve it. It must change nothing.
	Preview func(ctx context.Context, args json.RawMessage) (Preview, error)
	// Expiry, if set, is how long a call stays parked. It is then denied or, if it waits for a result, failed.
	Expiry time.Duration
	// Idempotent says that a call can be run again without harm, as after a timeout or a crash.
	Idempotent bool
	// Alone keeps the agent's other tools from running at the same time. Such calls run in the order in which
	// they were made.
	Alone bool
	// Timeout, if set, bounds each attempt. It is the deadline of the tool's context.
	Timeout time.Duration
	// Retries is on how many turns in a row the model may be asked to correct a call: 2, or [None].
	Retries int
	// FailWhenSpent reports the call as failed when Retries are spent. By default the agent ends.
	FailWhenSpent bool
	// DisableAfter, if set, disables the tool after so many failures in a row.
	DisableAfter int

	schema *schema.Schema
	// decode returns the body, bound to its arguments. It is nil for a deferred tool.
	decode func(args json.RawMessage) (body, error)
}

// A body is a tool's function with its arguments.
type body interface {
	run(context.Context) (Content, error)
}

type typedBody[In, Out any] struct {
	f  func(context.Context, In) (Out, error)
	in In
}

func (b *typedBody[In, Out]) run(ctx context.Context) (Content, error) {
	out, err := b.f(ctx, b.in)
	if err != nil {
		return Content{}, err
	}
	var content Content
	if err := protect(func() (err error) { content, err = contentOf(out); return err }); err != nil {
		return Content{}, resultError{err}
	}
	return content, nil
}

// A resultError is about the result of a body that has succeeded.
type resultError struct{ error }

func (e resultError) Unwrap() error { return e.error }

// NewTool makes a tool from a function. In is a struct, from which the schema is made: a field
// is required unless its json tag has omitempty or omitzero, and its jsonschema tag describes it.
//
// A result that is a string, a [chat.File] or a [Content] reaches the model as it is, and any
// other as JSON. If run is nil, the tool is deferred: its result comes from outside the run.
func NewTool[In, Out any](name, description string, run func(context.Context, In) (Out, error)) Tool {
	return newTool(name, description, schema.For(reflect.TypeFor[In]()), run)
}

// RawTool is like [NewTool], for a tool whose arguments have the given JSON Schema.
// An empty schema takes any object.
func RawTool(
	name, description string, parameters json.RawMessage, run func(context.Context, json.RawMessage) (Content, error),
) Tool {
	if len(parameters) == 0 {
		parameters = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return newTool(name, description, schema.Parse(parameters), run)
}

func newTool[In, Out any](name, description string, s *schema.Schema, run func(context.Context, In) (Out, error)) Tool {
	t := Tool{Name: name, Description: description, schema: s}
	if run != nil {
		t.decode = func(args json.RawMessage) (body, error) {
			b := &typedBody[In, Out]{f: run}
			return b, decodeArgs(args, &b.in)
		}
	}
	return t
}

func (t *Tool) check() error {
	switch {
	case t.schema == nil:
		return fmt.Errorf("tool %q was not made with NewTool or RawTool", t.Name)
	case !machine.ValidName(t.Name):
		return fmt.Errorf("%q cannot be a tool's name: %s", t.Name, nameRule)
	case t.schema.Err != nil:
		return fmt.Errorf("tool %q has a bad schema: %w", t.Name, t.schema.Err)
	case !t.schema.IsObject():
		return fmt.Errorf(`tool %q has a bad schema: its type must be "object", as a struct's is`, t.Name)
	}
	_, err := t.only()
	return err
}

func (t *Tool) only() (rules rule.List, err error) {
	for _, pattern := range t.Only {
		r, err := rule.Parse(t.Name + "(" + pattern + ")")
		if err != nil {
			return nil, err
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func (t *Tool) settings() machine.Tool {
	only, _ := t.only() // which has been checked
	return machine.Tool{
		DefaultApproval: t.DefaultApproval, Only: only,
		Name: t.Name, Schema: t.schema, Code: t, Timeout: t.Timeout, Expiry: t.Expiry,
		Retries: t.Retries, DisableAfter: t.DisableAfter, FailWhenSpent: t.FailWhenSpent,
		Idempotent: t.Idempotent, Alone: t.Alone, Approval: t.Approval, Deferred: t.decode == nil,
		Checked: t.Validate != nil || t.Subject != nil || t.Preview != nil,
	}
}

func (t *Tool) spec() chat.ToolSpec {
	return chat.ToolSpec{Name: t.Name, Description: t.Description, Schema: t.schema.Text}
}

// Validator adapts a function of typed arguments for [Tool.Validate].
func Validator[In any](check func(context.Context, In) error) func(context.Context, json.RawMessage) error {
	return func(ctx context.Context, args json.RawMessage) error {
		var in In
		if err := decodeArgs(args, &in); err != nil {
			return err
		}
		return check(ctx, in)
	}
}

// Content is the result of a tool: text, and any images and documents.
type Content struct {
	Text  string
	Files []chat.File
}

func contentOf[T any](value T) (Content, error) {
	switch v := any(value).(type) {
	case nil:
		return Content{}, nil
	case string:
		return Content{Text: v}, nil
	case Content:
		return v, nil
	case chat.File:
		return Content{Files: []chat.File{v}}, nil
	}
	data, err := marshal(value)
	if err != nil {
		return Content{}, fmt.Errorf("encoding its result: %w", err)
	}
	return Content{Text: string(data)}, nil
}
