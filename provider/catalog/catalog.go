// Package catalog holds what is known of hosted models: their windows, output limits, prices and abilities.
//
// The figures are embedded, and nothing is fetched. They are derived from genai-prices by Pydantic and from
// LiteLLM by Berri AI, both under the MIT licence: see [Source]. To correct or add to them, set the Catalog
// field of a provider's Config.
package catalog

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
)

// An Entry is what is known of a model. A zero field is unknown.
type Entry struct {
	// Base names the listed model that this one is, as "provider:model". It is for an ARN, a deployment or
	// a gateway's alias. [None] says that this is no listed model, whatever its name.
	Base string
	chat.Info
	Family Family
	Traits Traits
	// Efforts lists the settings of reasoning that the model takes, from among [Efforts].
	Efforts []string
	// Retires is the day on which the provider ends the model, as in "2027-01-14".
	Retires string
}

// None is the Base of a model that only has the name of a listed one.
const None = "none"

// Efforts are the settings of reasoning, from least to most.
var Efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Effort returns the setting that the model takes which is nearest to want. A tie goes to the one that is
// nearer to "medium". It returns "" for a model that does not reason, and want if nothing is known.
func (e Entry) Effort(want string) string {
	rank := slices.Index(Efforts, want)
	switch {
	case e.Has(NoReasoning):
		return ""
	case rank < 0 || len(e.Efforts) == 0:
		return want
	}
	distance := func(effort string, to int) int {
		d := slices.Index(Efforts, effort) - to
		return d * d
	}
	medium := slices.Index(Efforts, "medium")
	return slices.MinFunc(e.Efforts, func(a, b string) int {
		return cmp.Or(distance(a, rank)-distance(b, rank), distance(a, medium)-distance(b, medium))
	})
}

// Has reports whether the model has the trait.
func (e Entry) Has(t Traits) bool { return e.Traits&t != 0 }

// Lookup returns the entry of "provider:model", as that provider serves it, and whether it is listed.
// Of a model that is not listed, the entry has only the family and traits that its name shows.
func Lookup(name string) (Entry, bool) {
	provider, model, _ := strings.Cut(strings.ToLower(name), ":")
	provider = strings.TrimSuffix(provider, "-chat")
	e := byName(provider, model)
	for _, spelling := range spellings(provider, model) {
		if row, ok := find(provider + ":" + spelling); ok {
			e.read(row)
			return e, true
		}
	}
	return e, false
}

// For returns the entry of a provider's model at a base URL. What is set in e replaces what is listed.
// It fails if e.Base is not listed.
//
// A model that only its maker can serve is taken to be that model behind any gateway. One with open
// weights has figures only where they were taken, since every server sets its own.
func (e Entry) For(provider, model, baseURL string) (Entry, error) {
	listed, ok := Lookup(cmp.Or(e.Base, seller(provider, model, baseURL)+":"+model))
	switch {
	case e.Base == None:
		listed = Entry{}
	case e.Base != "" && !ok:
		return e, fmt.Errorf("the base model %q is not in the catalog: want PROVIDER:MODEL or %s", e.Base, None)
	}
	if provider == "bedrock" && listed.Family == Claude {
		listed.Traits = listed.Traits&^OutputSchema | byName(provider, cmp.Or(e.Base, model)).Traits&OutputSchema
	}
	if e.Window == 0 {
		e.Window, e.MaxInput = listed.Window, cmp.Or(e.MaxInput, listed.MaxInput)
	}
	e.MaxOutput = cmp.Or(e.MaxOutput, listed.MaxOutput)
	e.Family = cmp.Or(e.Family, listed.Family)
	e.Traits = cmp.Or(e.Traits, listed.Traits)
	e.Retires = cmp.Or(e.Retires, listed.Retires)
	if e.Tiers == nil {
		e.Tiers = listed.Tiers
	}
	if e.Efforts == nil {
		e.Efforts = listed.Efforts
	}
	return e, nil
}

var sellers = map[string]string{
	"api.anthropic.com":                 "anthropic",
	"api.deepseek.com":                  "deepseek",
	"api.groq.com":                      "groq",
	"api.openai.com":                    "openai",
	"generativelanguage.googleapis.com": "google",
	"openrouter.ai":                     "openrouter",
}

// localPorts are those of Ollama and LM Studio, whose users give local models the names of hosted ones.
var localPorts = []string{"11434", "1234"}

// seller returns the provider whose list holds for a model at a base URL, or "".
func seller(provider, model, baseURL string) string {
	u, err := url.Parse(strings.ToLower(baseURL))
	if err != nil || slices.Contains(localPorts, u.Port()) {
		return ""
	}
	if seller, ok := sellers[u.Hostname()]; ok {
		return seller
	}
	switch {
	case slices.Contains([]string{"bedrock", "deepseek", "groq", "ollama", "openrouter"}, provider):
		return provider
	case strings.HasSuffix(u.Hostname(), ".googleapis.com"):
		return "google"
	}
	return maker(strings.ToLower(model))
}
