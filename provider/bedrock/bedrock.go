// Package bedrock provides the models of Amazon Bedrock, through its Converse API.
package bedrock

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
	"github.com/errand-go/errand/provider/internal/wire"
)

// Model returns a model, by its id or ARN, that is configured by the environment.
func Model(id string) chat.Model { return Config{}.Model(id) }

// A Config says where a model is served. The zero value reads the environment and AWS's shared files.
type Config struct {
	// BaseURL defaults to $AWS_ENDPOINT_URL_BEDROCK_RUNTIME, then $AWS_ENDPOINT_URL, then the
	// region's. If it names a host that is not Amazon's, no credential is read from the environment.
	BaseURL string
	// Region defaults to that of the model's ARN, then to the AWS SDK's.
	Region string
	// APIKey is a bearer token. Unless Credentials are set, it defaults to $AWS_BEARER_TOKEN_BEDROCK.
	APIKey string
	// Credentials sign requests if there is no key. They default to the AWS SDK's chain.
	Credentials aws.CredentialsProvider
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

const ownDomain = "amazonaws.com"

var region = regexp.MustCompile(`^[a-z0-9-]+$`)

// Model returns the model with that id or ARN.
func (c Config) Model(id string) chat.Model {
	if arn := strings.Split(id, ":"); len(arn) > 4 && arn[0] == "arn" {
		c.Region = cmp.Or(c.Region, arn[3])
	}
	setup := c.load()
	if setup != nil {
		c.BaseURL = "https://" + ownDomain // never used: it keeps the URL from being blamed
	}
	entry, unlisted := c.Catalog.For("bedrock", id, c.BaseURL)
	a := &api{
		url: strings.TrimRight(c.BaseURL, "/") + "/model/" + strings.ReplaceAll(url.PathEscape(id), ":", "%3A"),
		key: c.APIKey, region: c.Region, signer: v4.NewSigner(), family: familyOf(id, entry), header: c.Header.Clone(),
	}
	if c.Credentials != nil {
		a.credentials = aws.NewCredentialsCache(c.Credentials)
	}
	return wire.New(a, wire.Options{
		Provider: "bedrock", Model: id, BaseURL: c.BaseURL, APIKey: c.APIKey, HTTPClient: c.HTTPClient,
		StallTimeout: c.StallTimeout, Entry: entry,
		StrayThink: true,                           // Kimi's answers do here
		NeedsLimit: entry.Family == catalog.Claude, // Bedrock's own default is 4,096
		Check:      func() error { return cmp.Or(unlisted, setup) },
	})
}

// load fills in the defaults. It reads files, but asks for no credential.
func (c *Config) load() error {
	useEnv := c.BaseURL == "" || wire.Within(c.BaseURL, ownDomain)
	if c.Credentials == nil && !useEnv {
		return nil
	}
	// The mode "auto" would ask the instance where it runs.
	shared, err := config.LoadDefaultConfig(context.Background(), config.WithRegion(c.Region),
		config.WithDefaultsMode(aws.DefaultsModeStandard))
	if err != nil {
		return err
	}
	if c.Credentials == nil {
		c.APIKey, c.Credentials = cmp.Or(c.APIKey, wire.Env("AWS_BEARER_TOKEN_BEDROCK")), shared.Credentials
	}
	c.BaseURL = cmp.Or(c.BaseURL, wire.Env("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"),
		profileEndpoint(shared))
	c.Region = shared.Region
	switch {
	case c.APIKey != "" && c.BaseURL != "":
	case c.Region == "":
		return errors.New("no region: set AWS_REGION")
	case !region.MatchString(c.Region):
		return fmt.Errorf("%q is not a region", c.Region)
	case c.BaseURL == "" && strings.EqualFold(wire.Env("AWS_USE_FIPS_ENDPOINT"), "true"):
		c.BaseURL = "https://bedrock-runtime-fips." + c.Region + "." + ownDomain
	case c.BaseURL == "":
		c.BaseURL = "https://bedrock-runtime." + c.Region + "." + ownDomain
	}
	return nil
}

func profileEndpoint(shared aws.Config) string {
	for _, source := range shared.ConfigSources {
		if profile, ok := source.(config.SharedConfig); ok {
			endpoint, _, _ := profile.GetServiceBaseEndpoint(context.Background(), "Bedrock Runtime")
			return cmp.Or(endpoint, aws.ToString(shared.BaseEndpoint))
		}
	}
	return ""
}

type api struct {
	family
	url, key, region string
	header           http.Header
	credentials      aws.CredentialsProvider
	signer           *v4.Signer
	loggedIn         atomic.Bool // credentials have been found
}

func (a *api) Send(ctx context.Context, x *wire.Exchange) error {
	method := "/converse"
	if x.Streamed {
		method = "/converse-stream"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url+method, nil)
	if err != nil {
		return &chat.Error{Kind: chat.Setup, Err: err}
	}
	if a.key != "" {
		req.Header.Set("Authorization", "Bearer "+a.key)
	}
	wire.AddHeader(req.Header, a.header)
	if a.key == "" && a.credentials != nil {
		err = a.sign(req, x.Body.Reader())
	}
	if err != nil {
		return a.credentialError(err)
	}
	_, err = x.Do(req)
	return err
}

func (a *api) sign(req *http.Request, body io.Reader) error {
	credentials, err := a.credentials.Retrieve(req.Context())
	if err != nil {
		return err
	}
	a.loggedIn.Store(true)
	hash := sha256.New()
	_, _ = io.Copy(hash, body) // it is in memory
	return a.signer.SignHTTP(req.Context(), credentials, req, hex.EncodeToString(hash.Sum(nil)), "bedrock", a.region,
		time.Now())
}

// credentialError takes only a failed renewal for an outage: on a machine without
// credentials, the SDK's search for them also ends in a network error.
func (a *api) credentialError(err error) error {
	if a.loggedIn.Load() && retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool() {
		return &chat.Error{Kind: chat.Transient, Message: "the AWS credentials could not be renewed", Err: err}
	}
	return &chat.Error{Kind: chat.Setup, Message: "no AWS credentials", Err: err}
}
