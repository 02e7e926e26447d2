package errand

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
)

// An execution is one step's user code at work. It is also that code's context.
type execution struct {
	context.Context
	job     *driver.Job
	run     runInfo
	payer   *execution // the step that is charged for this run, if any
	inModel atomic.Bool
	args    json.RawMessage // of a call, as the hooks so far have left them
	hooks   []*Hooks        // outermost first

	mu    sync.Mutex
	notes map[string]string
}

type executionKey struct{}

func (x *execution) Value(key any) any {
	if key == (executionKey{}) || key == (callKey{}) {
		return x
	}
	return x.Context.Value(key)
}

func executionFrom(ctx context.Context) *execution {
	x, _ := ctx.Value(executionKey{}).(*execution)
	return x
}

// call describes the step to user code, which may change what it is given.
func (x *execution) call() Call {
	job := x.job
	c := x.run.call()
	c.Task, c.Agent, c.Attempt = job.Task(), job.Path(), job.Attempt
	for s := job.Scope; s != nil; s = s.Parent {
		if s.Labels != nil { // the innermost agent that a tool runs has those of all above it
			c.Labels = maps.Clone(s.Labels)
			break
		}
	}
	if job.Tool != nil {
		c.ID, c.Tool, c.Args, c.Approved = job.Call(), job.Tool.Name, slices.Clone(x.args), job.Approved
		c.Answer = answerOf(job.Answer)
	}
	return c
}

// execute runs the user code of one step of a run.
func (r *Runner) execute(x *execution) *machine.Outcome {
	o := new(machine.Outcome)
	x.args = x.job.Args
	for s := x.job.Scope; s != nil; s = s.Parent {
		if h := &agentOf(s).Hooks; h.any() && !slices.Contains(x.hooks, h) {
			x.hooks = slices.Insert(x.hooks, 0, h)
		}
	}
	// Even an error's own methods are user code, and may panic.
	if err := protect(func() error { r.dispatch(x, o); return nil }); err != nil {
		*o = errorOutcome(err, "the agent's code")
	}
	return o
}

// dispatch runs the step's code, and fills in o.
func (r *Runner) dispatch(x *execution, o *machine.Outcome) {
	switch x.job.Op {
	case machine.Prepare:
		x.prepare(o)
	case machine.Request:
		x.request(o)
	case machine.AskApprover:
		o.Decision = r.ask(x)
	default:
		x.tool(o)
	}
}

func (r *Runner) ask(x *execution) *Decision {
	var d Decision
	ask := r.Approver
	if x.job.Pending.Question != nil {
		ask = r.Answerer
	}
	if err := protect(func() error { d = ask(x, *x.job.Pending); return nil }); err != nil {
		r.logger().ErrorContext(x, "the approver panicked; the call stays parked", "error", err)
	}
	return &d
}

func agentOf(s *machine.Scope) *Agent { return s.Code.(*Agent) }

func (h *Hooks) any() bool {
	return h.BeforeModel != nil || h.AfterModel != nil || h.BeforeValidate != nil || h.BeforeTool != nil ||
		h.AfterTool != nil || h.OnToolError != nil
}

func (x *execution) prepare(o *machine.Outcome) {
	s := x.job.Scope
	err := protect(func() (err error) {
		if more := agentOf(s).MoreInstructions; more != nil {
			o.Text, err = more(x)
		}
		if err == nil && s.Terms != nil && s.Terms.Prepared {
			o.Limits = new(Limits)
			*o.Limits, err = s.Terms.Code.(*Subagent).Limits(x, x.job.Text)
		}
		return err
	})
	if err != nil {
		*o = errorOutcome(err, "the function that computes its instructions or limits")
	}
}

// model returns the model of a scope and the test for its transient errors, both of which are inherited.
func model(s *machine.Scope) (model chat.Model, transient func(error) bool) {
	for ; s != nil; s = s.Parent {
		a := agentOf(s)
		if model == nil && s.Made != nil && s.Made.Model != "" {
			model = agentOf(s.Parent).Improvise.Models[s.Made.Model]
		}
		if model == nil {
			model = a.Model
		}
		if transient == nil {
			transient = a.Backoff.Transient
		}
	}
	return model, transient
}

func (x *execution) newRequest() *chat.Request {
	job, setup := x.job, x.job.Setup.Setup
	return &chat.Request{
		Instructions: setup.Instructions, Messages: job.Messages, Tools: setup.Tools, Output: setup.Output,
		Settings: agentOf(job.Scope).Settings, OnDelta: job.OnDelta, Memo: job.Memo,
	}
}

// request asks the model, between its hooks, and checks an answer against the agent's output type.
func (x *execution) request(o *machine.Outcome) {
	req := x.newRequest()
	var reply *chat.Reply
	var change *machine.Change
	defer func() { o.Change = change }()
	for _, h := range x.hooks {
		if h.BeforeModel != nil && reply == nil {
			req.Messages, req.Tools = slices.Clone(req.Messages), slices.Clone(req.Tools)
			if err := protect(func() (err error) { reply, err = h.BeforeModel(x, req); return err }); err != nil {
				*o = errorOutcome(err, "the BeforeModel hook", machine.Skip, machine.Transient)
				return
			}
		}
	}
	if slices.ContainsFunc(x.hooks, func(h *Hooks) bool { return h.BeforeModel != nil }) {
		change = x.job.Change(req)
	}
	if reply == nil {
		model, transient := model(x.job.Scope)
		x.inModel.Store(true)
		err := protect(func() (err error) { reply, err = model.Reply(x, req); return err })
		x.inModel.Store(false)
		if err == nil && reply == nil {
			err = errors.New("it returned neither a reply nor an error")
		}
		if err != nil {
			*o = modelOutcome(err, transient)
			return
		}
	}
	who := "the AfterModel hook"
	err := protect(func() (err error) {
		for _, h := range slices.Backward(x.hooks) {
			if h.AfterModel != nil && err == nil {
				reply = new(*reply)
				reply.Parts = slices.Clone(reply.Parts)
				err = h.AfterModel(x, reply)
			}
		}
		if err == nil && machine.IsAnswer(reply) {
			who = "the output validator"
			o.Text, err = agentOf(x.job.Scope).Output.check(x, reply.Message().Text())
		}
		return err
	})
	if err != nil {
		*o = errorOutcome(err, who, machine.Skip, machine.Retry)
	}
	o.Reply = reply
}
