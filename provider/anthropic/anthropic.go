// Package anthropic provides models that speak Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/config"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

// Model returns a model that is configured by the environment.
func Model(name string) chat.Model { return Config{}.Model(name) }

// A Config says where a model is served. The zero value reads the environment.
type Config struct {
	// BaseURL defaults to $ANTHROPIC_BASE_URL, then to Anthropic's. If it names another
	// host, no credential is read from the environment.
	BaseURL string
	// APIKey defaults to $ANTHROPIC_API_KEY. Without one, the SDK tries $ANTHROPIC_AUTH_TOKEN,
	// a profile and workload identity. Only Anthropic's own host must have a credential.
	APIKey string
	// Header is added to every request, to turn on a beta for example.
	Header http.Header
	// HTTPClient defaults to a shared client that keeps enough connections for a fan-out.
	HTTPClient *http.Client
	// StallTimeout is how long the server may stay silent. It defaults to $ERRAND_STALL_TIMEOUT,
	// then to 5 minutes for a streamed reply and 15 for a plain one.
	StallTimeout time.Duration
}

const (
	provider = "anthropic"
	// version is older than the SDK's, which refuses sampling settings.
	version = "2023-06-01"
	ownHost = "api.anthropic.com"
)

// Model returns the named model.
func (c Config) Model(name string) chat.Model {
	useChain := false
	if c.BaseURL == "" || wire.Within(c.BaseURL, ownHost) {
		c.BaseURL = cmp.Or(c.BaseURL, wire.Env("ANTHROPIC_BASE_URL"), "https://"+ownHost)
		c.APIKey = cmp.Or(c.APIKey, wire.Env("ANTHROPIC_API_KEY"))
		useChain = c.APIKey == "" && hasOtherCredential()
	}
	client := option.WithHTTPClient(&doer{wire.Client(c.HTTPClient)})
	var opts []option.RequestOption
	if !useChain {
		opts = append(opts, option.WithoutEnvironmentDefaults())
	} else if wire.Env("ANTHROPIC_FEDERATION_RULE_ID") != "" && wire.Env("ANTHROPIC_PROFILE") == "" {
		// Workload identity fetches its tokens with the client that is set just before it.
		opts = append(opts, option.WithoutEnvironmentDefaults())
		for _, o := range sdk.DefaultClientOptions() {
			opts = append(opts, client, o)
		}
	}
	opts = append(opts, client, option.WithBaseURL(c.BaseURL), option.WithMaxRetries(0), option.WithHeader("anthropic-version", version))
	if c.APIKey != "" { // the SDK sends a bearer token, but some gateways know only the older header
		opts = append(opts, option.WithAPIKey(c.APIKey), option.WithHeader("X-Api-Key", c.APIKey), option.WithHeader("Authorization", "Bearer "+c.APIKey))
	}
	for key, values := range c.Header {
		opts = append(opts, option.WithHeader(key, strings.Join(values, ",")))
	}
	o := wire.Options{Provider: provider, Model: name, BaseURL: c.BaseURL, APIKey: c.APIKey, HTTPClient: c.HTTPClient, StallTimeout: c.StallTimeout}
	if c.APIKey == "" && !useChain && wire.Within(c.BaseURL, ownHost) {
		o.Check = func() error { return errors.New("no API key: set ANTHROPIC_API_KEY") }
	}
	return wire.New(&api{client: new(sdk.NewClient(opts...)), model: name, claude: wire.ClaudeVersion(name)}, o)
}

func hasOtherCredential() bool {
	if wire.Env("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID") != "" {
		return true
	}
	_, err := config.LoadConfig()
	return err == nil
}

type api struct {
	client *sdk.Client
	model  string
	claude wire.Claude
}

type exchangeKey struct{}

func (a *api) Send(ctx context.Context, x *wire.Exchange) error {
	var res *http.Response
	err := a.client.Post(context.WithValue(ctx, exchangeKey{}, x), "v1/messages", nil, &res)
	if _, network := errors.AsType[*url.Error](err); err != nil && !network && ctx.Err() == nil {
		return &chat.Error{Kind: chat.Setup, Err: err} // the SDK could not get a credential
	}
	return err
}

// A doer finds the exchange in the context, because the SDK caches tokens for each HTTP client.
type doer struct{ tokens *http.Client }

func (d *doer) Do(req *http.Request) (*http.Response, error) {
	if x, ok := req.Context().Value(exchangeKey{}).(*wire.Exchange); ok && strings.HasSuffix(req.URL.Path, "/v1/messages") {
		return x.Do(req)
	}
	res, err := d.tokens.Do(req)
	if err == nil && (res.StatusCode == http.StatusRequestTimeout || res.StatusCode == http.StatusTooManyRequests || res.StatusCode >= http.StatusInternalServerError) {
		// The SDK's error for an outage cannot be told from that for a rejected credential.
		res.Body.Close()
		return nil, &url.Error{Op: req.Method, URL: req.URL.Redacted(), Err: errors.New(res.Status)}
	}
	return res, err
}
