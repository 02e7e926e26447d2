// Package google provides Gemini models, through the Gemini API or Vertex AI.
package google

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/auth"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
	"github.com/errand-go/errand/provider/internal/wire"
)

// Model returns a model that is configured by the environment.
func Model(name string) chat.Model { return Config{}.Model(name) }

// A Config says where a model is served. The zero value reads the environment.
type Config struct {
	// BaseURL has no API version. It defaults to $GOOGLE_GEMINI_BASE_URL or $GOOGLE_VERTEX_BASE_URL,
	// then to Google's. If it names another host, no credential is read from the environment.
	BaseURL string
	// APIKey defaults to $GOOGLE_API_KEY, then $GEMINI_API_KEY, unless a Vertex project is set.
	APIKey string
	// Vertex selects Vertex AI, as do Project, Credentials, $GOOGLE_GENAI_USE_ENTERPRISE and
	// $GOOGLE_GENAI_USE_VERTEXAI.
	Vertex bool
	// Project defaults to $GOOGLE_CLOUD_PROJECT, and Location to $GOOGLE_CLOUD_LOCATION,
	// then $GOOGLE_CLOUD_REGION, then "global".
	Project, Location string
	// Credentials are for Vertex AI. They default to Application Default Credentials.
	Credentials *auth.Credentials
	// Header is added to every request.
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
	provider  = "google"
	ownDomain = "googleapis.com"
)

var location = regexp.MustCompile(`^[a-z0-9-]+$`)

// wantsVertex reads the two variables that select Vertex AI, of which the newer wins.
func wantsVertex() bool {
	vertex, _ := strconv.ParseBool(strings.ToLower(wire.Env("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")))
	return vertex
}

// Model returns the named model.
func (c Config) Model(name string) chat.Model {
	useEnv := c.BaseURL == "" || wire.Within(c.BaseURL, ownDomain)
	a := &api{header: c.Header.Clone()}
	var setup error
	version, path := "v1beta", name
	if useEnv && wantsVertex() || c.Vertex || c.Project != "" || c.Credentials != nil {
		version = "v1beta1"
		path, setup = c.vertex(name)
		if c.Credentials != nil || c.APIKey == "" && c.Project != "" && useEnv {
			a.login = &login{credentials: c.Credentials}
		}
	} else {
		c.BaseURL = cmp.Or(c.BaseURL, wire.Env("GOOGLE_GEMINI_BASE_URL"), "https://generativelanguage."+ownDomain)
		if !strings.Contains(name, "/") {
			path = "models/" + name
		}
	}
	if a.login == nil && useEnv {
		c.APIKey = cmp.Or(c.APIKey, wire.Env("GOOGLE_API_KEY", "GEMINI_API_KEY"))
	}
	if a.login == nil && c.APIKey == "" && wire.Within(c.BaseURL, ownDomain) {
		setup = errors.New("no API key: set GOOGLE_API_KEY or GEMINI_API_KEY, or GOOGLE_CLOUD_PROJECT for Vertex AI")
	}
	if chosen := wire.Env("GOOGLE_GENAI_API_VERSION"); chosen != "" && chosen != "beta" {
		version = chosen
	}
	path = "/" + version + "/" + path
	entry, unlisted := c.Catalog.For(provider, name, c.BaseURL)
	a.entry = entry
	a.url, a.key = strings.TrimRight(c.BaseURL, "/")+(&url.URL{Path: path}).EscapedPath(), c.APIKey
	return model{wire.New(a, wire.Options{
		Provider: provider, Model: name, BaseURL: c.BaseURL, APIKey: c.APIKey, HTTPClient: c.HTTPClient,
		StallTimeout: c.StallTimeout, Entry: entry,
		Check: func() error { return cmp.Or(unlisted, setup) },
	})}
}

// vertex fills in the defaults of Vertex AI and returns the model's resource name.
func (c *Config) vertex(name string) (path string, err error) {
	if c.APIKey == "" {
		c.Project = cmp.Or(c.Project, wire.Env("GOOGLE_CLOUD_PROJECT"))
	}
	c.Location = cmp.Or(c.Location, wire.Env("GOOGLE_CLOUD_LOCATION", "GOOGLE_CLOUD_REGION"), "global")
	host := c.Location + "-aiplatform."
	switch {
	case !location.MatchString(c.Location):
		host, err = "aiplatform.", fmt.Errorf("%q is not a location", c.Location)
	case c.Location == "global" || c.Project == "":
		host = "aiplatform."
	case c.Location == "us" || c.Location == "eu":
		host = "aiplatform." + c.Location + ".rep."
	}
	c.BaseURL = cmp.Or(c.BaseURL, wire.Env("GOOGLE_VERTEX_BASE_URL"), "https://"+host+ownDomain)
	path = name
	if !strings.Contains(strings.TrimPrefix(name, "models/"), "/") {
		path = "publishers/google/models/" + strings.TrimPrefix(name, "models/")
	}
	if c.Project != "" && !strings.HasPrefix(path, "projects/") {
		path = "projects/" + c.Project + "/locations/" + c.Location + "/" + path
	}
	return path, err
}

type api struct {
	url, key string
	login    *login // nil if the key is used
	header   http.Header
	entry    catalog.Entry
}

func (a *api) Send(ctx context.Context, x *wire.Exchange) error {
	method := ":generateContent"
	if x.Streamed {
		method = ":streamGenerateContent?alt=sse"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url+method, nil)
	if err == nil && a.login != nil {
		err = a.login.authorize(req)
	} else if err == nil && a.key != "" {
		req.Header.Set("X-Goog-Api-Key", a.key)
	}
	if err != nil {
		return credentialError(err)
	}
	wire.AddHeader(req.Header, a.header)
	_, err = x.Do(req)
	return err
}
