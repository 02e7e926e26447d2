package agentfile

import (
	"os"
	"regexp"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/fallback"
)

// modelOf sets an agent's model and prices.
func (l *loader) modelOf(a *errand.Agent, spec *agentSpec, aliases map[string]string, isRoot bool) {
	if p := spec.Prices; p.keys != nil {
		if a.Prices = (&errand.Prices{Input: p.Input, Output: p.Output, CacheRead: p.CacheRead, CacheWrite: p.CacheWrite}); !p.has("input") || !p.has("output") {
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
		l.fail(at, "the root agent needs a model, such as openai:gpt-5")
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
	if l.OpenModel == nil {
		l.fail(at, "model %q cannot be opened without Options.OpenModel", name)
	} else if l.models[name] == nil {
		model, err := l.OpenModel(name)
		if err != nil {
			l.fail(at, "%w", err)
			return nil
		}
		l.models[name] = model
	}
	return l.models[name]
}

var envReference = regexp.MustCompile(`\$(\$?)\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// expandEnv replaces ${NAME} and ${NAME:-default}, and reports a variable that is not set.
func (l *loader) expandEnv(text string, at position) string {
	text, unset := expandEnv(text)
	for _, name := range unset {
		l.fail(at, "the environment variable %s is not set", name)
	}
	return text
}

func expandEnv(text string) (expanded string, unset []string) {
	expanded = envReference.ReplaceAllStringFunc(text, func(reference string) string {
		match := envReference.FindStringSubmatch(reference)
		value, ok := os.LookupEnv(match[2])
		switch {
		case match[1] != "":
			return reference[1:]
		case value == "" && match[3] != "":
			return match[3][2:]
		case !ok:
			unset = append(unset, match[2])
		}
		return value
	})
	return expanded, unset
}
