// Package anthropic provides models that speak Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
	"github.com/errand-go/errand/provider/internal/wire"
)

// Model returns a model that is configured by the environment.
func Model(name string) chat.Model { return Config{}.Model(name) }

// A Config says where a model is served. The zero value reads the environment.
type Config struct {
	// BaseURL defaults to $ANTHROPIC_BASE_URL, then to Anthropic's. If it names another
	// host, no credential is read from the environment.
	BaseURL string
	// APIKey defaults to $ANTHROPIC_API_KEY. Without one, the model tries $ANTHROPIC_AUTH_TOKEN,
	// a profile and workload identity. Only Anthropic's own host must have a credential.
	APIKey string
	// Header is added to every request, to turn on a beta for example. So is $ANTHROPIC_CUSTOM_HEADERS,
	// where credentials are read from the environment.
	Header http.Header
	// HTTPClient defaults to a shared client that keeps enough connections for a fan-out.
	HTTPClient *http.Client
	// StallTimeout is how long the server may stay silent. It defaults to $ERRAND_STALL_TIMEOUT,
	// then to 5 minutes for a streamed reply and 15 for a plain one.
	StallTimeout time.Duration
	// Catalog corrects, or adds to, what the catalog says of the model.
	Catalog catalog.Entry
}

const (
	provider = "anthropic"
	// version is not the newest, which refuses sampling settings.
	version = "2023-06-01"
	ownHost = "api.anthropic.com"
)

// Model returns the named model.
func (c Config) Model(name string) chat.Model {
	a := &api{header: http.Header{"Anthropic-Version": {version}}, model: name}
	var setup error
	var custom http.Header
	if c.BaseURL == "" || wire.Within(c.BaseURL, ownHost) {
		custom = customHeaders()
		c.BaseURL = cmp.Or(c.BaseURL, wire.Env("ANTHROPIC_BASE_URL"), "https://"+ownHost)
		c.APIKey = cmp.Or(c.APIKey, wire.Env("ANTHROPIC_API_KEY"))
		if c.APIKey == "" {
			setup = a.findCredential(c)
		}
	}
	if c.APIKey != "" { // Anthropic takes a bearer token, but some gateways know only the older header
		a.header.Set("Authorization", "Bearer "+c.APIKey)
		a.header.Set("X-Api-Key", c.APIKey)
	}
	wire.AddHeader(a.header, custom)
	wire.AddHeader(a.header, c.Header)
	entry, unlisted := c.Catalog.For(provider, name, c.BaseURL)
	entry.Traits |= catalog.CacheMarks // this API is always sent them
	a.entry = entry
	a.url = wire.JoinURL(c.BaseURL, "v1/messages")
	return wire.New(a, wire.Options{
		Provider: provider, Model: name, BaseURL: c.BaseURL, APIKey: c.APIKey,
		HTTPClient: c.HTTPClient, StallTimeout: c.StallTimeout, Entry: entry, NeedsLimit: true,
		Check: func() error { return cmp.Or(unlisted, setup) },
	})
}

// customHeaders reads a variable that has a "Name: value" on each line.
func customHeaders() http.Header {
	header := http.Header{}
	for line := range strings.Lines(wire.Env("ANTHROPIC_CUSTOM_HEADERS")) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return header
}

type api struct {
	url    string
	header http.Header
	login  *login // nil with a fixed credential
	model  string
	entry  catalog.Entry
}

// findCredential looks in the environment for a credential other than a key.
func (a *api) findCredential(c Config) error {
	if token := wire.Env("ANTHROPIC_AUTH_TOKEN"); token != "" {
		a.header.Set("Authorization", "Bearer "+token)
		return nil
	}
	profile, err := findProfile()
	switch {
	case profile != nil:
		a.login = newLogin(profile, c.BaseURL, wire.Client(c.HTTPClient))
	case err == nil && wire.Within(c.BaseURL, ownHost):
		return errors.New("no API key: set ANTHROPIC_API_KEY")
	}
	return err
}

func (a *api) Send(ctx context.Context, x *wire.Exchange) error {
	if a.login == nil || a.header.Get("Authorization")+a.header.Get("X-Api-Key") != "" {
		_, err := x.Post(a.url, a.header)
		return err
	}
	rejected := ""
	for {
		header := a.header.Clone()
		token, err := a.login.authorize(ctx, header, rejected)
		if err != nil {
			return err
		}
		res, err := x.Post(a.url, header)
		if err != nil || res.StatusCode != http.StatusUnauthorized || rejected != "" {
			return err
		}
		rejected = token // it may have been revoked, so a new one gets one try
	}
}
