package errand

import (
	"errors"
	"reflect"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
)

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

// summarizer returns the settings of the nearest agent that says who writes a scope's summaries.
func summarizer(s *machine.Scope) Context {
	for ; s != nil; s = s.Parent {
		if c := agentOf(s).Context; c.Model != nil || c.Summarize != nil {
			return c
		}
	}
	return Context{}
}

// newRequest returns the step's request, its model, and the test for that model's transient errors.
func (x *execution) newRequest() (*chat.Request, chat.Model, func(error) bool) {
	job, setup := x.job, x.job.Setup.Setup
	req := &chat.Request{
		Instructions: setup.Instructions, Messages: job.Messages, Tools: setup.Tools, Output: setup.Output,
		Settings: agentOf(job.Scope).Settings, OnDelta: job.OnDelta, Memo: job.Memo, Compacting: job.Summary != nil,
	}
	model, transient := model(job.Scope)
	if req.Compacting && summarizer(job.Scope).Model != nil {
		model, req.Settings = summarizer(job.Scope).Model, chat.Settings{}
	}
	if req.Compacting {
		req.Settings.Stop = nil
	}
	return req, model, transient
}

// summarize has the user's function write a summary.
func (x *execution) summarize(o *machine.Outcome) {
	write := summarizer(x.job.Scope).Summarize
	err := protect(func() (err error) {
		o.Text, err = write(x, slices.Clone(x.job.Messages))
		return err
	})
	if err != nil {
		*o = errorOutcome(err, "the function that writes its summaries", machine.Transient)
	}
}

// request asks the model, between its hooks, and checks an answer against the agent's output type.
func (x *execution) request(o *machine.Outcome) {
	if x.job.Summary != nil && summarizer(x.job.Scope).Summarize != nil {
		x.summarize(o)
		return
	}
	req, model, transient := x.newRequest()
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
	fromHook := reply != nil
	if !fromHook {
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
	given := reply
	reply, err := x.afterModel(given)
	overruled := err != nil || fromHook && !reflect.DeepEqual(reply, given)
	who := "the AfterModel hook"
	if err == nil && machine.IsAnswer(reply) && x.job.Summary == nil {
		who = "the output validator"
		err = protect(func() (err error) {
			o.Text, err = agentOf(x.job.Scope).Output.check(x, reply.Message().Text())
			return err
		})
	}
	if err != nil {
		*o = errorOutcome(err, who, machine.Skip, machine.Retry)
	}
	o.Reply, o.FromHook, o.Overruled = reply, fromHook, overruled
}

// afterModel runs the AfterModel hooks on a copy of a reply, and returns it as they left it, even with an error.
func (x *execution) afterModel(reply *chat.Reply) (*chat.Reply, error) {
	for _, h := range slices.Backward(x.hooks) {
		if h.AfterModel == nil {
			continue
		}
		reply = copyReply(reply)
		if err := protect(func() error { return h.AfterModel(x, reply) }); err != nil {
			return reply, err
		}
	}
	return reply, nil
}

func copyReply(reply *chat.Reply) *chat.Reply {
	reply = new(*reply)
	reply.Parts = slices.Clone(reply.Parts)
	for i, p := range reply.Parts {
		if p.Call != nil {
			reply.Parts[i].Call = new(*p.Call)
			reply.Parts[i].Call.Args = slices.Clone(p.Call.Args)
		}
	}
	return reply
}
