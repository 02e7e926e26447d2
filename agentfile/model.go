package agentfile

import (
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/fallback"
)

// modelOf sets an agent's model and prices.
func (l *loader) modelOf(a *errand.Agent, spec *agentSpec, aliases map[string]string, isRoot bool) {
	if p := spec.Prices; p.keys != nil {
		a.Prices = (&errand.Prices{Input: p.Input, Output: p.Output, CacheRead: p.CacheRead, CacheWrite: p.CacheWrite})
		if !p.has("input") || !p.has("output") {
			l.fail(spec.at("prices"), "prices need both input and output")
		}
	}
	name, at, mistakes := l.Model, spec.at("model"), len(l.mistakes)
	if !isRoot || name == "" {
		name = l.expandEnv(spec.Model, at)
		if name == "inherit" {
			name = ""
		} else if spec.markdown && name != "" && !strings.Contains(name, ":") && aliases[name] == "" {
			l.warn(at, "model %.80q is ignored: it is neither PROVIDER:MODEL nor an alias in models", name)
			name = ""
		}
	} else if at = (position{file: "the chosen model"}); a.Prices != nil && spec.Model != "" && spec.Model != name {
		l.warn(spec.at("prices"), "these prices were written for %s, and now count for %s", spec.Model, name)
	}
	switch {
	case len(l.mistakes) > mistakes:
	case name == "" && isRoot:
		l.fail(at, "the root agent needs a model, such as openai:gpt-5.5, from this file or from --model")
	case name == "":
		l.reject(&spec.place, "without a model", "fallback")
	default:
		a.Model = l.model(name, aliases, at)
	}
	models := []chat.Model{a.Model}
	for _, name := range spec.Fallback {
		models = append(models, l.model(l.expandEnv(name, spec.at("fallback")), aliases, spec.at("fallback")))
	}
	if len(models) > 1 && len(l.mistakes) == 0 {
		a.Model = fallback.New(models...)
	}
}

// model opens a model once, so that the agents which use it share its rate limit.
func (l *loader) model(name string, aliases map[string]string, at position) chat.Model {
	if full, ok := aliases[name]; ok {
		name = l.expandEnv(full, at)
	}
	if l.models[name] == nil {
		model, err := l.OpenModel(name)
		if err != nil {
			l.fail(at, "%w", err)
			return nil
		}
		l.models[name] = model
	}
	return l.models[name]
}
