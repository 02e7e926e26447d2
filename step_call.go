package errand

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/internal/schema"
	"github.com/errand-go/errand/journal"
)

// A pipeline takes one call through its hooks, checks and body, noting how far it got.
type pipeline struct {
	*execution
	tool  *Tool // nil for a delegation
	stage machine.Stage
	// The first requests to park are held until the arguments are final, so that a person is shown those.
	approval, deferral error
	reasons            []journal.Reason // of those who ask for approval
	verdict            machine.Verdict
	subject            *Subject
	preview            *Preview
	result             Content
}

func (x *execution) tool(o *machine.Outcome) {
	p := pipeline{execution: x}
	p.tool, _ = x.job.Tool.Code.(*Tool)
	defer func() { x.job.Stage, x.job.HookedArgs = p.stage, p.args }()
	err := protect(p.run)
	if panicked := protect(func() error { p.report(o, err); return nil }); panicked != nil {
		p.report(o, panicked) // the error's own methods did that, and how far the call got still counts
	}
}

func (p *pipeline) report(o *machine.Outcome, err error) {
	if err != nil {
		*o = outcomeOf(err, "tool '"+p.job.Tool.Name+"'")
	} else {
		o.Text, o.Files = p.result.Text, p.result.Files
	}
	// An agent that the tool runs may have a toolset that cannot be opened until something is mended.
	if s, ok := errors.AsType[*Signal](err); ok && s.Kind == SignalStop && p.job.Tool.Idempotent &&
		o.Failure != nil && o.Failure.Kind == journal.ConfigFailure {
		o.Signal = machine.Stop
	}
	if o.Signal == machine.NeedApproval {
		o.Reasons, o.Preview, o.Subject, o.Stale = p.reasons, p.preview, p.subject, p.verdict.Stale
	}
	o.Stage, o.Args = p.stage, p.args
	p.mu.Lock()
	defer p.mu.Unlock()
	o.Notes = maps.Clone(p.notes)
}

func (p *pipeline) run() error {
	if p.job.Op == machine.AfterTask {
		p.result.Text = p.job.Text
		return p.after()
	}
	body, err := p.before()
	if err != nil {
		return err
	}
	if err := p.gate(); err != nil {
		return err
	}
	switch {
	case p.verdict.Signal == machine.Denied:
		return &Signal{Kind: SignalDenied, Message: p.verdict.Denial}
	case p.verdict.Signal == machine.NeedApproval:
		p.reasons = append(p.verdict.Reasons, p.reasons...)
		return cmp.Or(p.showPreview(), p.approval, error(NeedApproval(nil)))
	case p.verdict.Signal == machine.Defer:
		return cmp.Or[error](p.deferral, Defer(nil))
	case p.tool == nil:
		return nil
	case p.cancelled() != nil:
		return p.cancelled()
	}
	p.stage = machine.InBody
	if err := protect(func() error { return p.runBody(body) }); err != nil {
		_, badResult := err.(resultError) //nolint:errorlint // not that of a nested call
		if badResult || isSignal(err, SignalSkip) {
			p.stage = machine.AfterBody
		}
		err = p.onError(err)
		if isSignal(err, SignalApproval) {
			return cmp.Or(p.hold(journal.AskedByBody, err), p.showPreview(), err)
		}
		return err
	}
	return p.after()
}

// runBody runs the body, unless a replay stands in for it.
func (p *pipeline) runBody(body body) (err error) {
	if replay := p.job.Replay; replay != nil {
		if err := replay.Body(p.job.Step, p.args); err != nil {
			return err
		}
	}
	p.result, err = body.run(p.execution)
	return err
}

// gate gives the machine's gate what it needs to know of the call, and keeps its verdict.
func (p *pipeline) gate() error {
	if p.tool != nil && p.tool.Subject != nil {
		subject, err := p.tool.Subject(p.execution, slices.Clone(p.args))
		if err != nil {
			return err
		}
		p.subject = &subject
	}
	if p.job.ChecksPreview() {
		if err := p.showPreview(); err != nil {
			return err
		}
	}
	p.verdict = p.job.Gate(machine.Checks{
		Args: p.args, AsksApproval: p.approval != nil, Defers: p.deferral != nil, Subject: p.subject, Preview: p.preview,
	})
	return nil
}

// showPreview has the tool preview the call, if it can and has not yet.
func (p *pipeline) showPreview() error {
	if p.tool == nil || p.tool.Preview == nil || p.preview != nil {
		return nil
	}
	if replay := p.job.Replay; replay != nil {
		replay.Previewed.Store(true)
		p.preview = new(Preview)
		return nil
	}
	preview, err := p.tool.Preview(p.execution, slices.Clone(p.args))
	p.preview = &preview
	return err
}

// cancelled returns the error of the step's context.
func (p *pipeline) cancelled() error { return p.Err() }

// before runs all that comes before approval, and returns the body bound to the final arguments.
func (p *pipeline) before() (body body, err error) {
	for _, h := range p.hooks {
		if h.BeforeValidate != nil {
			if err := p.rewrite(h.BeforeValidate); err != nil {
				return nil, err
			}
		}
	}
	if body, err = p.bind(); err != nil {
		return nil, err
	}
	p.stage = machine.Checked
	if p.tool != nil && p.tool.Validate != nil {
		if err := p.hold(journal.AskedByValidator, p.tool.Validate(p.execution, slices.Clone(p.args))); err != nil {
			return nil, err
		}
	}
	valid := p.args
	for _, h := range p.hooks {
		if h.BeforeTool != nil {
			if err := p.hold(journal.AskedByHook, p.rewrite(h.BeforeTool)); err != nil {
				return nil, err
			}
		}
	}
	p.args = p.job.FinalArgs(p.args)
	if !bytes.Equal(valid, p.args) {
		return p.bind()
	}
	return body, nil
}

// rewrite calls a hook that may change the arguments.
func (p *pipeline) rewrite(hook func(context.Context, *Call) error) error {
	call := p.call()
	err := hook(p.execution, &call)
	p.args = call.Args
	return err
}

// bind checks the arguments against the schema, and decodes them for the body. There is no body
// for a delegation, or for a deferred tool, which the gate never lets through.
func (p *pipeline) bind() (body, error) {
	if p.tool == nil {
		return nil, checkArgs(anyObject, p.args)
	}
	if !p.job.Valid || !bytes.Equal(p.args, p.job.Args) {
		if err := checkArgs(p.tool.schema, p.args); err != nil {
			return nil, err
		}
	}
	if p.tool.decode == nil {
		return nil, nil
	}
	return p.tool.decode(p.args)
}

var anyObject = schema.Parse(json.RawMessage(`{"type":"object"}`))

// hold keeps back a request to park, and returns any other error.
func (p *pipeline) hold(from journal.Asker, err error) error {
	switch {
	case isSignal(err, SignalApproval):
		p.approval = cmp.Or(p.approval, err)
		p.reasons = append(p.reasons, journal.Reason{From: from, Metadata: outcomeOf(err, "").Details})
	case isSignal(err, SignalDefer):
		p.deferral = cmp.Or(p.deferral, err)
	default:
		return err
	}
	return nil
}

func (p *pipeline) after() error {
	p.stage = machine.AfterBody
	for _, h := range slices.Backward(p.hooks) {
		if h.AfterTool != nil {
			result := p.result
			if err := h.AfterTool(p.execution, new(p.call()), &result); err != nil {
				return err
			}
			p.result = result
		}
	}
	return nil
}

// onError offers the hooks an error that would end the agent.
func (p *pipeline) onError(err error) error {
	for _, h := range slices.Backward(p.hooks) {
		if h.OnToolError == nil || p.cancelled() != nil {
			continue
		}
		if o := outcomeOf(err, ""); o.Signal == machine.Error && machine.IsRecoverable(o.Failure) ||
			o.Signal == machine.Transient && p.job.LastAttempt {
			if replaced := h.OnToolError(p.execution, new(p.call()), err); replaced != nil {
				err = replaced
			}
		}
	}
	return err
}

func isSignal(err error, kind SignalKind) bool {
	s, ok := meaning(err).(*Signal) //nolint:errorlint // already unwrapped
	return ok && s.Kind == kind
}
