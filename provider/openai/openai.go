// Package openai provides models that speak OpenAI's Responses and Chat Completions APIs,
// at OpenAI or at any compatible server.
package openai

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
	"github.com/errand-go/errand/provider/internal/wire"
)

// Responses returns a model of the Responses API, which suits OpenAI's own models best.
// It is configured by the environment.
func Responses(model string) chat.Model { return Config{}.Responses(model) }

// Chat returns a Chat Completions model that is configured by the environment.
func Chat(model string) chat.Model { return Config{}.Chat(model) }

// A Config says where a model is served. The zero value reads the environment.
type Config struct {
	// BaseURL defaults to $OPENAI_BASE_URL, then to OpenAI's. If it names another host,
	// none of OpenAI's variables is read, so that its key cannot go there.
	BaseURL string
	// APIKey defaults to $OPENAI_API_KEY. Only OpenAI's own host must have one.
	APIKey string
	// Header is added to every request.
	Header http.Header
	// HTTPClient defaults to a shared client that keeps enough connections for a fan-out.
	HTTPClient *http.Client
	// StallTimeout is how long the server may stay silent. It defaults to $ERRAND_STALL_TIMEOUT,
	// then to 5 minutes for a streamed reply and 15 for a plain one.
	StallTimeout time.Duration
	// Catalog corrects, or adds to, what the catalog says of the model.
	Catalog catalog.Entry
	// Provider names the server in errors and events, as in "groq:openai/gpt-oss-120b".
	Provider string
}

// Responses returns a model that speaks the Responses API.
func (c Config) Responses(model string) chat.Model {
	s, o := c.server("openai", "responses", model)
	return wire.New(&responsesAPI{s}, o)
}

// Chat returns a model that speaks Chat Completions.
func (c Config) Chat(model string) chat.Model {
	s, o := c.server("openai-chat", "chat/completions", model)
	return wire.New(newChatAPI(s), o)
}

// A server is an endpoint of either API.
type server struct {
	url      string
	header   http.Header
	model    string
	entry    catalog.Entry
	official bool   // it is OpenAI's own, or Azure's
	identity string // marks reasoning, which only the server that made it can read
}

const ownHost = "api.openai.com"

func (c Config) server(provider, path, model string) (server, wire.Options) {
	header := http.Header{}
	if c.BaseURL == "" || wire.Within(c.BaseURL, ownHost) {
		c.BaseURL = cmp.Or(c.BaseURL, wire.Env("OPENAI_BASE_URL"), "https://api.openai.com/v1")
		c.APIKey = cmp.Or(c.APIKey, wire.Env("OPENAI_API_KEY"))
		if org := wire.Env("OPENAI_ORG_ID"); org != "" {
			header.Set("OpenAI-Organization", org)
		}
		if project := wire.Env("OPENAI_PROJECT_ID"); project != "" {
			header.Set("OpenAI-Project", project)
		}
	}
	if c.APIKey != "" {
		header.Set("Authorization", "Bearer "+c.APIKey)
	}
	wire.AddHeader(header, c.Header)

	o := wire.Options{
		Provider: cmp.Or(c.Provider, provider), Model: model,
		BaseURL: c.BaseURL, APIKey: c.APIKey, HTTPClient: c.HTTPClient, StallTimeout: c.StallTimeout,
	}
	var setup error
	o.Entry, setup = c.Catalog.For(o.Provider, model, c.BaseURL)
	if c.APIKey == "" && wire.Within(c.BaseURL, ownHost) {
		setup = errors.New("no API key: set OPENAI_API_KEY")
	}
	o.Check = func() error { return setup }
	return server{
		url:      wire.JoinURL(c.BaseURL, path),
		header:   header,
		model:    model,
		entry:    o.Entry,
		official: wire.Within(c.BaseURL, ownHost) || wire.Within(c.BaseURL, "openai.azure.com"),
		identity: o.Provider + "@" + wire.Host(c.BaseURL) + "/" + path,
	}, o
}

func (s *server) Send(_ context.Context, x *wire.Exchange) error {
	_, err := x.Post(s.url, s.header)
	return err
}
