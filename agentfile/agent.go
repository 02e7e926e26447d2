package agentfile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/skills"
)

// A scope is what an agent hands down to its subagents.
type scope struct {
	files    []string // that lead to it
	aliases  map[string]modelSpec
	tools    []errand.Tool
	servers  []server
	skills   []skills.Skill
	project  bool         // it has the project's instructions
	sandbox  *sandboxSpec // of the nearest shell that says
	unpriced string       // the name of its model or a fallback, if that has no prices
	asks     bool         // it, or one above it, has rules that ask
	costed   bool         // the tree has a budget of cost
}

// termKeys say how a parent delegates to an agent.
var termKeys = []string{"on_failure", "retries", "mode", "max_questions", "contain_errors_below"}

func (l *loader) root(spec *agentSpec) *errand.Agent {
	for _, key := range termKeys {
		if !spec.markdown {
			l.reject(&spec.place, "on the root agent: it is for a subagent", key)
		} else if spec.has(key) {
			l.warn(spec.at(key), "%s is ignored on the root agent", key)
		}
	}
	a := l.agent(spec, scope{costed: spec.Budget.Cost > 0}, true)
	a.Budget = errand.Budget{
		Limits: spec.Budget.limits(), Depth: int(spec.Budget.Depth),
		Concurrency: int(spec.Budget.Concurrency), ParallelCalls: int(spec.Budget.ParallelCalls),
	}
	a.Crashes = crashes(spec.ContainErrors)
	return a
}

func (l *loader) subagent(spec *agentSpec, parent scope) errand.Subagent {
	if spec.has("budget") && spec.has("file") && spec.at("budget").file == spec.file {
		l.warn(spec.at("budget"), "budget is ignored while this agent is a subagent")
	} else {
		l.reject(&spec.place, "on a subagent: the root's covers the whole tree, and limits cover one agent", "budget")
	}
	if spec.has("on_failure") {
		l.reject(&spec.place, "beside on_failure, with which a crash never ends the parent", "retries")
	}
	a := l.agent(spec, parent, false)
	a.Crashes = crashes(spec.ContainErrorsBelow)
	return errand.Subagent{
		Agent: a, OnFailure: spec.OnFailure, Retries: int(spec.Retries), Crashes: crashes(spec.ContainErrors),
		Mode: errand.Mode(spec.Mode), MaxQuestions: int(spec.MaxQuestions),
	}
}

func crashes(contain *bool) errand.Crashes {
	switch {
	case contain == nil:
		return 0
	case *contain:
		return errand.Contain
	}
	return errand.Propagate
}

func (l *loader) agent(spec *agentSpec, parent scope, isRoot bool) *errand.Agent {
	a := &errand.Agent{
		Name: l.name(spec, isRoot), Description: spec.Description, Instructions: spec.Instructions,
		Settings: chat.Settings{
			MaxTokens: int(spec.Settings.MaxTokens), Temperature: spec.Settings.Temperature, TopP: spec.Settings.TopP,
			Stop: spec.Settings.Stop, Reasoning: string(spec.Settings.Reasoning), Extra: json.RawMessage(spec.Settings.Extra),
		},
		Limits: spec.Limits.limits(), Timeout: time.Duration(spec.Timeout),
		Backoff: errand.Backoff{
			Retries: int(spec.Retry.Retries), Delay: time.Duration(spec.Retry.Delay),
			MaxDelay: time.Duration(spec.Retry.MaxDelay), MaxRetryAfter: time.Duration(spec.Retry.MaxRetryAfter),
		},
		MaxResultBytes: int(spec.MaxResultBytes), MaxTurnBytes: int(spec.MaxTurnBytes),
		WrapUp: spec.WrapUp, CancelTasks: spec.CancelTasks, RevealErrors: spec.RevealErrors,
		ToolDescriptions: spec.ToolDescriptions,
	}
	if spec.Output != nil {
		a.Output = errand.RawOutput(json.RawMessage(spec.Output))
		l.probe(spec.at("output"), errand.Agent{Output: a.Output})
	}
	a.Output.Retries = int(spec.OutputRetries)
	l.probe(spec.at("tool_descriptions"), errand.Agent{ToolDescriptions: spec.ToolDescriptions})

	own := scope{
		files: append(slices.Clip(parent.files), spec.file), aliases: map[string]modelSpec{}, costed: parent.costed,
	}
	maps.Copy(own.aliases, parent.aliases)
	maps.Copy(own.aliases, spec.Models)
	models := l.modelOf(a, spec, own.aliases, isRoot)
	own.unpriced = parent.unpriced
	if a.Prices != nil || len(models) > 0 {
		own.unpriced = firstUnpriced(models, a.Prices)
	}
	a.Context = l.context(&spec.Context, own.aliases)
	if unpriced := cmp.Or(own.unpriced, firstUnpriced([]chat.Model{a.Context.Model}, nil)); unpriced != "" &&
		(own.costed || spec.Limits.Cost > 0) {
		l.fail(cmp.Or(spec.Limits.keys["cost"], spec.Budget.keys["cost"], spec.at("model")),
			"a cost limit needs prices for %s, which the catalog lacks: give them under models", unpriced)
	}
	parent.asks = parent.asks || len(spec.Permissions.Ask) > 0
	own.asks, own.sandbox = parent.asks, parent.sandbox
	for i := range spec.Tools {
		own.sandbox = spec.Tools[i].sandbox(own.sandbox)
	}
	own.tools, own.servers = l.toolsOf(spec, parent)
	l.addSkills(a, spec, &own, parent)
	a.Tools = own.tools
	for _, s := range own.servers {
		a.Toolsets = append(a.Toolsets, s.toolset())
	}
	if spec.Improvise.keys != nil {
		a.Improvise = l.improvise(&spec.Improvise, own)
	}
	own.project = parent.project
	set(&own.project, spec.ProjectInstructions)
	if own.project {
		l.project.AddTo(a)
	}
	if own.project && !parent.project { // or else they are guarded already
		for _, path := range l.project.Files() {
			l.guard(path)
		}
	}
	l.subagents(a, spec, own)
	a.Permissions = l.permissions(spec, a)
	if find(a.Tools, "task") != nil && (len(a.Subagents) > 0 || a.Improvise != nil) {
		l.fail(spec.at("tools"), "an agent with subagents cannot have a tool of its own named task")
	}
	if len(spec.Subagents) == 0 && a.Improvise == nil {
		l.reject(&spec.place, "without subagents", "cancel_tasks", "contain_errors_below")
	}
	return a
}

func (l *loader) subagents(a *errand.Agent, spec *agentSpec, own scope) {
	names := map[string]*agentSpec{}
	for i := range spec.Subagents {
		for _, sub := range l.expand(&spec.Subagents[i], own.files) {
			l.agents++
			if l.agents > maxAgents {
				l.fail(position{file: own.files[0]}, "the tree has more than %d agents", maxAgents)
				return
			}
			s := l.subagent(sub, own)
			if first := names[s.Agent.Name]; first != nil && s.Agent.Name != "" {
				l.fail(sub.at("name"), "there is already a subagent named %q, at %v", s.Agent.Name, first.at("name"))
			}
			a.Subagents = append(a.Subagents, s)
			names[s.Agent.Name] = sub
		}
	}
}

// probe has the root package check one part of an agent, so that its mistakes get a line.
func (l *loader) probe(at position, part errand.Agent) {
	part.Model = chat.ModelFunc(nil)
	var all interface{ Unwrap() []error }
	if errors.As(part.Check(context.Background()), &all) {
		for _, err := range all.Unwrap() {
			l.fail(at, "%w", cmp.Or(errors.Unwrap(err), err)) // without the name of the probe
		}
	}
}

func (l *loader) context(spec *contextSpec, aliases map[string]modelSpec) errand.Context {
	c := errand.Context{
		Window: int(spec.Window), NoCompact: spec.Compact != nil && !*spec.Compact, Instructions: spec.Instructions,
	}
	switch {
	case spec.ToolSearch == nil:
	case *spec.ToolSearch:
		c.ToolSearch = errand.AlwaysSearch
	default:
		c.ToolSearch = errand.NeverSearch
	}
	if c.NoCompact {
		l.reject(&spec.place, "beside compact: false", "model", "instructions")
	}
	if name := l.expandEnv(spec.Model, spec.at("model")); name != "" {
		c.Model = l.model(name, aliases, spec.at("model"))
	}
	return c
}

func (s *limitsSpec) limits() errand.Limits {
	return errand.Limits{
		Requests: int(s.Requests), ToolCalls: int(s.ToolCalls), InputTokens: int(s.InputTokens),
		OutputTokens: int(s.OutputTokens), TotalTokens: int(s.TotalTokens), Cost: float64(s.Cost),
	}
}

func (l *loader) improvise(spec *improviseSpec, own scope) *errand.Improvise {
	im := &errand.Improvise{
		Max: int(spec.Max), GeneralPurpose: spec.GeneralPurpose, Limits: spec.Limits.limits(),
		MaxQuestions: int(spec.MaxQuestions),
	}
	im.Tools = l.tools(withShellOutput(spec.Tools), own)
	for _, name := range spec.Models {
		if im.Models == nil {
			im.Models = map[string]chat.Model{}
		}
		name = l.expandEnv(name, spec.at("models"))
		im.Models[name] = l.model(name, own.aliases, spec.at("models"))
	}
	return im
}
