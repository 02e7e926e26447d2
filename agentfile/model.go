package agentfile

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider"
	"github.com/errand-go/errand/provider/catalog"
	"github.com/errand-go/errand/provider/fallback"
)

// modelOf sets an agent's model and prices. It returns the agent's own model and fallbacks, if it has any.
func (l *loader) modelOf(a *errand.Agent, spec *agentSpec, aliases map[string]modelSpec, isRoot bool) []chat.Model {
	if spec.Prices.keys != nil {
		a.Prices = new(l.prices(spec.Prices, spec.at("prices")))
	}
	name, at, mistakes := l.Model, spec.at("model"), len(l.mistakes)
	if !isRoot || name == "" {
		name = l.expandEnv(spec.Model, at)
		if _, isAlias := aliases[name]; name == "inherit" {
			name = ""
		} else if spec.markdown && name != "" && !isAlias && !namesProvider(name) {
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
	if a.Model == nil {
		return nil
	}
	return models
}

var providerPrefix = regexp.MustCompile(`^[\w-]+:`)

// namesProvider reports whether name has the form PROVIDER:MODEL. Bedrock's ids and ARNs also hold colons.
func namesProvider(name string) bool {
	return providerPrefix.MatchString(name) && !strings.HasPrefix(name, "arn:")
}

func (l *loader) prices(p pricesSpec, at position) chat.Prices {
	if !p.has("input") || !p.has("output") {
		l.fail(at, "prices need both input and output")
	}
	return chat.Prices{Input: p.Input, Output: p.Output, CacheRead: p.CacheRead, CacheWrite: p.CacheWrite}
}

// firstUnpriced names the first of the models that has no prices, or returns "".
// An agent's own prices count for its first model.
func firstUnpriced(models []chat.Model, own *errand.Prices) string {
	for i, m := range models {
		if m == nil || i == 0 && own != nil || len(chat.Describe(m).Tiers) > 0 {
			continue
		}
		if name, ok := m.(fmt.Stringer); ok {
			return name.String()
		}
		return "this agent's model"
	}
	return ""
}

// A modelKey tells apart the models that must be opened apart.
type modelKey struct {
	name, alias string
	at          position // of the mapping that describes the model, if there is one
}

// model opens a model once, so that the agents which use it share its rate limit.
func (l *loader) model(name string, aliases map[string]modelSpec, at position) chat.Model {
	spec := aliases[name]
	key := modelKey{name: cmp.Or(l.expandEnv(spec.Model, at), name)}
	if spec.keys == nil { // the model that an alias stands for may be described under its own name
		name, spec = key.name, aliases[key.name]
	}
	if spec.keys != nil {
		key.alias, key.at = name, spec.position
	}
	if l.models[key] == nil {
		model, err := l.open(key.name, &spec)
		if err != nil {
			l.fail(at, "%w", err)
			return nil
		}
		l.models[key] = model
	}
	return l.models[key]
}

func (l *loader) open(name string, spec *modelSpec) (chat.Model, error) {
	config := l.modelConfig(spec)
	if l.OpenModel == nil {
		return config.Open(name)
	}
	model, err := l.OpenModel(name)
	if err != nil || spec.keys == nil {
		return model, err
	}
	entry, _ := config.Catalog.For("", "", "") // modelConfig has reported a bad base
	return &described{model, name, entry.Info}, nil
}

// described adds a file's figures to a model from [Options.OpenModel].
type described struct {
	chat.Model
	name string
	info chat.Info
}

func (d *described) String() string { return d.name }

func (d *described) Info() chat.Info {
	info := chat.Describe(d.Model)
	info.Window, info.MaxOutput = cmp.Or(d.info.Window, info.Window), cmp.Or(d.info.MaxOutput, info.MaxOutput)
	if d.info.Tiers != nil {
		info.Tiers = d.info.Tiers
	}
	return info
}

func (d *described) Check() error {
	if checker, ok := d.Model.(chat.Checker); ok {
		return checker.Check()
	}
	return nil
}

func (l *loader) modelConfig(spec *modelSpec) provider.Config {
	c := provider.Config{Header: http.Header{}, Catalog: catalog.Entry{
		Base: l.expandEnv(spec.Base, spec.at("base")),
		Info: chat.Info{Window: int(spec.Window), MaxOutput: int(spec.MaxOutput)},
	}}
	if _, err := c.Catalog.For("", "", ""); err != nil {
		l.fail(spec.at("base"), "%w", err)
	}
	if spec.Prices.keys != nil {
		c.Catalog.Tiers = []chat.Tier{{Prices: l.prices(spec.Prices, spec.at("prices"))}}
	}
	for _, e := range spec.Efforts {
		c.Catalog.Efforts = append(c.Catalog.Efforts, string(e))
	}
	for name, value := range l.env(spec.Headers, spec.at("headers"), l.expandEnv) {
		c.Header.Set(name, value)
	}
	return c
}
