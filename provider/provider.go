// Package provider opens a model by its name, such as "anthropic:claude-sonnet-5-5".
//
// It links every provider. A program that needs only one imports that one's package.
package provider

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/anthropic"
	"github.com/errand-go/errand/provider/bedrock"
	"github.com/errand-go/errand/provider/catalog"
	"github.com/errand-go/errand/provider/google"
	"github.com/errand-go/errand/provider/internal/wire"
	"github.com/errand-go/errand/provider/openai"
)

// A Config holds the settings that every provider has, beyond those of the environment.
type Config struct {
	// Header is added to every request.
	Header http.Header
	// Catalog corrects, or adds to, what the catalog says of the model.
	Catalog catalog.Entry
}

var providers = map[string]func(c Config, model string) chat.Model{
	"anthropic": func(c Config, model string) chat.Model {
		return anthropic.Config{Header: c.Header, Catalog: c.Catalog}.Model(model)
	},
	"bedrock": func(c Config, model string) chat.Model {
		return bedrock.Config{Header: c.Header, Catalog: c.Catalog}.Model(model)
	},
	"google": func(c Config, model string) chat.Model {
		return google.Config{Header: c.Header, Catalog: c.Catalog}.Model(model)
	},
	"openai": func(c Config, model string) chat.Model {
		return openai.Config{Header: c.Header, Catalog: c.Catalog}.Responses(model)
	},
	"openai-chat": func(c Config, model string) chat.Model {
		return openai.Config{Header: c.Header, Catalog: c.Catalog}.Chat(model)
	},
	"ollama":     preset{"ollama", "http://localhost:11434/v1", false}.open,
	"openrouter": preset{"openrouter", "https://openrouter.ai/api/v1", true}.open,
	"groq":       preset{"groq", "https://api.groq.com/openai/v1", true}.open,
	"deepseek":   preset{"deepseek", "https://api.deepseek.com", true}.open,
}

// Open returns the model named "provider:model", configured by the environment.
//
// It fails only on a name of the wrong form or an unknown provider. Other mistakes, such
// as a missing key, are reported by the model: see [chat.Checker]. Each model value has its
// own rate-limit gate, so agents that use the same model should share one value.
func Open(name string) (chat.Model, error) { return Config{}.Open(name) }

// Open is like the function [Open], with the settings of c.
func (c Config) Open(name string) (chat.Model, error) {
	provider, model, _ := strings.Cut(name, ":")
	open, ok := providers[provider]
	if model = strings.TrimSpace(model); !ok || model == "" {
		return nil, fmt.Errorf("model %q: want PROVIDER:MODEL, where PROVIDER is one of %s", name,
			strings.Join(slices.Sorted(maps.Keys(providers)), ", "))
	}
	return open(c, model), nil
}

// A preset is a Chat Completions server with variables of its own.
type preset struct {
	name, baseURL string
	needsKey      bool
}

func (p preset) open(c Config, model string) chat.Model {
	prefix := strings.ToUpper(p.name)
	base, key := wire.Env(prefix+"_BASE_URL"), wire.Env(prefix+"_API_KEY")
	if base == "" && p.name == "ollama" {
		base = ollamaHost()
	}
	if base == "" && key == "" && p.needsKey {
		entry, _ := c.Catalog.For(p.name, model, p.baseURL) // the key is the first thing to mend
		return wire.New(nil, wire.Options{
			Provider: p.name, Model: model, BaseURL: p.baseURL, Entry: entry,
			Check: func() error { return fmt.Errorf("no API key: set %s_API_KEY", prefix) },
		})
	}
	// The vendors' own clients take a bare host and add the path.
	if u, err := url.Parse(base); err == nil && u.Host != "" && strings.Trim(u.Path, "/") == "" {
		usual, _ := url.Parse(p.baseURL)
		base = u.JoinPath(usual.Path).String()
	}
	return openai.Config{
		Provider: p.name, BaseURL: cmp.Or(base, p.baseURL), APIKey: key, Header: c.Header, Catalog: c.Catalog,
	}.Chat(model)
}

// ollamaHost reads OLLAMA_HOST, which may lack its scheme, host or port.
func ollamaHost() string {
	s := wire.Env("OLLAMA_HOST")
	if s == "" || strings.Contains(s, "://") {
		return s
	}
	host, port, err := net.SplitHostPort(s)
	if err != nil {
		host, port = strings.Trim(s, "[]"), "11434"
	}
	return "http://" + net.JoinHostPort(cmp.Or(host, "localhost"), port)
}
