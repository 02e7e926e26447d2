package errand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
)

// compile checks a tree of agents, opens its toolsets, and returns its settings as the machine
// reads them. release, which is never nil, lets go of the toolsets. A nested tree may inherit its model.
func compile(ctx context.Context, root *Agent, nested bool) (_ *machine.Agent, release func(), err error) {
	if root == nil {
		return nil, func() {}, &ConfigError{errors.New("there is no agent")}
	}
	c := compiler{ctx: ctx, needPrices: root.Budget.Cost > 0 && !nested}
	name := cmp.Or(root.Name, machine.Unnamed)
	if root.Model == nil && !nested {
		c.mistake(name, "it has no model")
	}
	var a *machine.Agent
	if err := protect(func() error { a = c.agent(root, name, name, nested); return nil }); err != nil {
		c.mistake(name, "%w", err)
	}
	releases := c.releases
	release = func() {
		for _, release := range releases {
			release()
		}
	}
	if len(c.mistakes) > 0 {
		release()
		return nil, func() {}, &ConfigError{errors.Join(c.mistakes...)}
	}
	return a, release, nil
}

type compiler struct {
	ctx        context.Context
	needPrices bool
	seen       map[*Agent]*machine.Agent // agents may delegate in a circle
	mistakes   []error
	releases   []func()
}

func (c *compiler) mistake(path, format string, args ...any) {
	who := "agent " + path
	if path == machine.Unnamed {
		who = "the agent"
	}
	c.mistakes = append(c.mistakes, fmt.Errorf("%s: %w", who, fmt.Errorf(format, args...)))
}

const nameRule = "a name has up to 64 ASCII letters, digits, '_' and '-', and starts with a letter or '_'"

// agent compiles one agent. priced says whether the model that it would inherit has prices.
func (c *compiler) agent(a *Agent, name, path string, priced bool) *machine.Agent {
	if m := c.seen[a]; m != nil {
		return m
	}
	h := &a.Hooks
	m := &machine.Agent{
		Model: modelName(a.Model), Instructions: a.Instructions, Settings: a.Settings,
		Name: name, Code: a, Limits: a.Limits, Budget: machine.Budget(a.Budget), Timeout: a.Timeout,
		Backoff: machine.Backoff{
			Retries: a.Backoff.Retries, Delay: a.Backoff.Delay, MaxDelay: a.Backoff.MaxDelay,
			MaxRetryAfter: a.Backoff.MaxRetryAfter,
		},
		Repeats: machine.Repeats(a.Permissions.Repeats),
		Prices:  (*machine.Prices)(a.Prices), OwnModel: a.Model != nil, OutputRetries: a.Output.Retries,
		ResultBytes: a.MaxResultBytes, TurnBytes: a.MaxTurnBytes, Crashes: machine.Crashes(a.Crashes),
		WrapUp: a.WrapUp, CancelTasks: a.CancelTasks, RevealErrors: a.RevealErrors, Descriptions: a.ToolDescriptions,
		Prepared: a.MoreInstructions != nil,
		Hooked:   h.BeforeValidate != nil || h.BeforeTool != nil || h.AfterTool != nil,
	}
	if !machine.ValidName(name) {
		c.mistake(path, "%q cannot be its name: %s", name, nameRule)
	}
	if r := a.Permissions.Repeats; r != "" && r != AskRepeats && r != DenyRepeats {
		c.mistake(path, "its setting for repeats is %q, not %q or %q", r, AskRepeats, DenyRepeats)
	}
	c.model(a.Model, path)
	if priced = a.Prices != nil || a.Model == nil && priced; !priced && (c.needPrices || a.Limits.Cost > 0) {
		c.mistake(path, "a cost limit needs prices for its model")
	}
	if s := a.Output.schema; s != nil && s.Err != nil {
		c.mistake(path, "its output has a bad schema: %w", s.Err)
	} else if s != nil {
		m.Output = s.Text
	}
	for name := range a.ToolDescriptions {
		if !machine.IsBuiltin(name) {
			c.mistake(path, "%q is no built-in tool, so its description cannot be replaced", name)
		}
	}
	c.tools(a, m, path)
	if len(a.Subagents) > 0 || a.Improvise != nil {
		if c.seen == nil {
			c.seen = map[*Agent]*machine.Agent{}
		}
		c.subagents(a, m, path, priced)
	}
	if c.seen != nil {
		c.seen[a] = m
	}
	c.reserved(m, nil, path)
	return m
}

func modelName(model chat.Model) string {
	if named, ok := model.(fmt.Stringer); ok {
		return named.String()
	}
	return ""
}

func (c *compiler) model(model chat.Model, path string) {
	if checker, ok := model.(chat.Checker); ok {
		if err := checker.Check(); err != nil {
			c.mistake(path, "%w", err)
		}
	}
}

// reserved reports tools that have the name of a built-in one which the agent is offered.
func (c *compiler) reserved(m *machine.Agent, terms *machine.Subagent, path string) {
	for i := range m.Tools {
		if name := m.Tools[i].Name; m.Reserves(name, terms) && (terms == nil || !m.Reserves(name, nil)) {
			c.mistake(path, "tool %q has the name of a built-in tool", name)
		}
	}
}

func (c *compiler) subagents(a *Agent, m *machine.Agent, path string, priced bool) {
	c.seen[a] = m
	subs := a.Subagents
	if im := a.Improvise; im != nil {
		made := &Agent{
			Name: "general-purpose", Description: "Does any task that no other subagent fits.", Tools: im.Tools,
			Limits: im.Limits,
		}
		template := Subagent{Agent: made, MaxQuestions: im.MaxQuestions}
		m.Improvise = &machine.Improvise{
			Template: c.subagent(&template, path, priced), Models: slices.Sorted(maps.Keys(im.Models)), Max: im.Max,
		}
		m.Improvise.ModelNames = map[string]string{}
		for _, name := range m.Improvise.Models {
			m.Improvise.ModelNames[name] = modelName(im.Models[name])
			c.model(im.Models[name], path)
			if im.Models[name] == nil {
				c.mistake(path, "model %q for its made subagents is nil", name)
			}
		}
		if len(im.Models) > 0 && (c.needPrices || im.Limits.Cost > 0) {
			c.mistake(path, "a cost limit cannot cover the models for its made subagents, which have no prices")
		}
		if im.GeneralPurpose {
			subs = append(slices.Clip(subs), template)
		}
	}
	names := map[string]bool{}
	for i := range subs {
		switch sub := &subs[i]; {
		case sub.Agent == nil:
			c.mistake(path, "subagent %d has no Agent", i+1)
		case sub.Agent.Name == "":
			c.mistake(path, "subagent %d has no name", i+1)
		case names[sub.Agent.Name]:
			c.mistake(path, "it has two subagents named %q", sub.Agent.Name)
		default:
			names[sub.Agent.Name] = true
			m.Subagents = append(m.Subagents, c.subagent(sub, path, priced))
		}
	}
}

func (c *compiler) subagent(sub *Subagent, path string, priced bool) machine.Subagent {
	path += "/" + sub.Agent.Name
	if sub.Mode != "" && sub.Mode != Sync && sub.Mode != Async {
		c.mistake(path, "its mode is %q, not %q or %q", sub.Mode, Sync, Async)
	}
	m := machine.Subagent{
		Agent: c.agent(sub.Agent, sub.Agent.Name, path, priced), Code: sub, Description: sub.Agent.Description,
		OnFailure: sub.OnFailure, Crashes: machine.Crashes(sub.Crashes), Mode: machine.Mode(sub.Mode),
		MaxQuestions: sub.MaxQuestions, Retries: sub.Retries, Prepared: sub.Limits != nil,
	}
	c.reserved(m.Agent, &m, path)
	return m
}

func (c *compiler) tools(a *Agent, m *machine.Agent, path string) {
	tools := a.Tools
	for _, set := range a.Toolsets {
		more, release, err := set.Open(c.ctx)
		if err != nil {
			c.mistake(path, "%w", err)
			continue
		}
		tools = slices.Concat(tools, more)
		if release != nil {
			c.releases = append(c.releases, release)
		}
	}
	m.Tools = make([]machine.Tool, 0, len(tools))
	m.Specs = make([]chat.ToolSpec, 0, len(tools))
	names := make(map[string]bool, len(tools))
	for i := range tools {
		t := &tools[i]
		switch err := t.check(); {
		case err != nil:
			c.mistake(path, "%w", err)
		case names[t.Name]:
			c.mistake(path, "it has two tools named %q", t.Name)
		default:
			names[t.Name] = true
			m.Tools = append(m.Tools, t.settings())
			m.Specs = append(m.Specs, chat.ToolSpec{Name: t.Name, Description: t.Description, Schema: t.schema.Text})
		}
	}
}
