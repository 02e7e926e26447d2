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
	"github.com/errand-go/errand/internal/rule"
)

// compile checks a tree of agents, opens its toolsets, and returns its settings as the machine
// reads them. release, which is never nil, lets go of the toolsets. A nested tree may inherit its model.
func compile(ctx context.Context, root *Agent, nested bool) (_ *machine.Agent, release func(), err error) {
	if root == nil {
		return nil, func() {}, &ConfigError{errors.New("there is no agent")}
	}
	c := compiler{ctx: ctx, needPrices: root.Budget.Cost > 0 && !nested}
	name := cmp.Or(root.Name, machine.Unnamed)
	if root.Model == nil && root.plan == nil && !nested {
		c.mistake(name, "it has no model")
	}
	var inherited machine.Model
	if nested { // the machine checks the prices of the model that it inherits
		inherited.Tiers = make([]chat.Tier, 1)
	} else {
		c.root = root
	}
	var a *machine.Agent
	if err := protect(func() error { a = c.agent(root, name, name, inherited); return nil }); err != nil {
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
	root       *Agent // nil for a nested tree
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

// agent compiles one agent. model is the one that it would inherit.
func (c *compiler) agent(a *Agent, name, path string, model machine.Model) *machine.Agent {
	if m := c.seen[a]; m != nil {
		return m
	}
	h := &a.Hooks
	m := &machine.Agent{
		Model: c.model(a.Model, path), Context: c.context(&a.Context, path),
		Instructions: a.Instructions, Settings: a.Settings,
		Name: name, Code: a, Limits: a.Limits, Budget: machine.Budget(a.Budget), Timeout: a.Timeout,
		Backoff: machine.Backoff{
			Retries: a.Backoff.Retries, Delay: a.Backoff.Delay, MaxDelay: a.Backoff.MaxDelay,
			MaxRetryAfter: a.Backoff.MaxRetryAfter,
		},
		Repeats: machine.Repeats(a.Permissions.Repeats), Notifies: a.Permissions.Notify != nil,
		Rules: machine.Rules{
			Allow: c.rules(a.Permissions.Allow, path),
			Ask:   c.rules(a.Permissions.Ask, path),
			Deny:  c.rules(a.Permissions.Deny, path),
		},
		Prices: a.Prices, OutputRetries: a.Output.Retries,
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
	model = m.ModelUnder(model)
	if a.plan != nil {
		c.compilePlan(a, m, path)
	} else if c.needPrices || a.Limits.Cost > 0 {
		c.priced(&model, "its model", path)
		c.priced(m.Context.Model, "the model that writes its summaries", path)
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
		c.subagents(a, m, path, model)
	}
	if c.seen != nil {
		c.seen[a] = m
	}
	c.reserved(m, nil, path)
	return m
}

// model checks a model, which may be nil, and describes it.
func (c *compiler) model(model chat.Model, path string) *machine.Model {
	if model == nil {
		return nil
	}
	if checker, ok := model.(chat.Checker); ok {
		if err := checker.Check(); err != nil {
			c.mistake(path, "%w", err)
		}
	}
	m := &machine.Model{Info: chat.Describe(model)}
	if named, ok := model.(fmt.Stringer); ok {
		m.Name = named.String()
	}
	return m
}

// priced reports a model, which may be nil, whose replies a cost limit could not count.
func (c *compiler) priced(model *machine.Model, which, path string) {
	switch {
	case model == nil || model.Priced():
	case len(model.Tiers) > 0:
		c.mistake(path, "a cost limit needs prices for each fallback of %s", which)
	default:
		c.mistake(path, "a cost limit needs prices for %s", which)
	}
}

func (c *compiler) context(own *Context, path string) machine.Context {
	if own.Window < 0 {
		c.mistake(path, "its context window is negative")
	}
	if own.Model != nil && own.Summarize != nil {
		c.mistake(path, "its summaries are written by a Model or by Summarize, not both")
	}
	return machine.Context{
		Window: own.Window, Off: own.NoCompact, Instructions: own.Instructions,
		Model: c.model(own.Model, path), Summarizer: own.Summarize != nil, ToolSearch: machine.ToolSearch(own.ToolSearch),
	}
}

func (c *compiler) rules(texts []string, path string) (rules rule.List) {
	for _, text := range texts {
		r, err := rule.Parse(text)
		if err != nil {
			c.mistake(path, "%w", err)
		}
		rules = append(rules, r)
	}
	return rules
}

// reserved reports tools that have the name of a built-in one which the agent is offered.
func (c *compiler) reserved(m *machine.Agent, terms *machine.Subagent, path string) {
	for i := range m.Tools {
		if name := m.Tools[i].Name; m.Reserves(name, terms) && (terms == nil || !m.Reserves(name, nil)) {
			c.mistake(path, "tool %q has the name of a built-in tool", name)
		}
	}
}

func (c *compiler) subagents(a *Agent, m *machine.Agent, path string, model machine.Model) {
	c.seen[a] = m
	subs := a.Subagents
	if im := a.Improvise; im != nil {
		made := &Agent{
			Name: "general-purpose", Description: "Does any task that no other subagent fits.", Tools: im.Tools,
			Limits: im.Limits,
		}
		template := Subagent{Agent: made, MaxQuestions: im.MaxQuestions}
		m.Improvise = &machine.Improvise{
			Template: c.subagent(&template, path, model), Models: slices.Sorted(maps.Keys(im.Models)), Max: im.Max,
		}
		m.Improvise.Described = map[string]*machine.Model{}
		for _, name := range m.Improvise.Models {
			m.Improvise.Described[name] = c.model(im.Models[name], path)
			if im.Models[name] == nil {
				c.mistake(path, "model %q for its made subagents is nil", name)
			}
			if c.needPrices || im.Limits.Cost > 0 {
				c.priced(m.Improvise.Described[name], fmt.Sprintf("model %q of its made subagents", name), path)
			}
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
		case sub.Agent.plan != nil && a.plan == nil:
			c.mistake(path, "subagent %q is a plan, which a model cannot delegate to: run it from a tool", sub.Agent.Name)
		case sub.Agent.plan == nil && sub.Agent.Model == nil && a == c.root && a.Model == nil && a.plan != nil:
			c.mistake(path+"/"+sub.Agent.Name, "it has no model, and neither has its plan")
		case names[sub.Agent.Name]:
			c.mistake(path, "it has two subagents named %q", sub.Agent.Name)
		default:
			names[sub.Agent.Name] = true
			m.Subagents = append(m.Subagents, c.subagent(sub, path, model))
		}
	}
}

func (c *compiler) subagent(sub *Subagent, path string, model machine.Model) machine.Subagent {
	path += "/" + sub.Agent.Name
	if sub.Mode != "" && sub.Mode != Sync && sub.Mode != Async {
		c.mistake(path, "its mode is %q, not %q or %q", sub.Mode, Sync, Async)
	}
	m := machine.Subagent{
		Agent: c.agent(sub.Agent, sub.Agent.Name, path, model), Code: sub, Description: sub.Agent.Description,
		OnFailure: sub.OnFailure, Crashes: machine.Crashes(sub.Crashes), Mode: machine.Mode(sub.Mode),
		MaxQuestions: sub.MaxQuestions, Retries: sub.Retries, Prepared: sub.Limits != nil,
	}
	c.reserved(m.Agent, &m, path)
	return m
}

func (c *compiler) tools(a *Agent, m *machine.Agent, path string) {
	tools := a.Tools
	if len(a.Toolsets) > 0 {
		m.Supplied = &machine.Supplied{From: len(tools)}
	}
	for _, set := range a.Toolsets {
		more, release, err := set.Open(c.ctx)
		if err != nil {
			c.mistake(path, "%w", err)
			continue
		}
		tools = slices.Concat(tools, more)
		if guide, ok := set.(interface{ Instructions() string }); ok && len(more) > 0 {
			text := guide.Instructions()
			m.Instructions = joinParagraphs(m.Instructions, text)
			m.Supplied.Instructions = joinParagraphs(m.Supplied.Instructions, text)
		}
		if release != nil {
			c.releases = append(c.releases, release)
		}
	}
	m.Grow = growth(a)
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
			m.Specs = append(m.Specs, t.spec())
		}
	}
}
