package anthropic

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/config"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

// margin is how long before its end a token is renewed.
const margin = time.Minute

// A login gets short-lived tokens for a profile or a workload identity, and keeps the last.
type login struct {
	profile *config.Config
	server  string // that issues tokens
	client  *http.Client
	current *config.Credentials // guarded by turn
}

// turn holds a value while a login is in use. All of them share it, since the models of a process
// have one profile, whose refresh token may work only once.
var turn = make(chan struct{}, 1)

const refreshTimeout = 30 * time.Second

// findProfile returns the profile or workload identity that the environment names, in the
// order of Anthropic's SDKs, or nil.
func findProfile() (*config.Config, error) {
	if name := wire.Env("ANTHROPIC_PROFILE"); name != "" {
		profile, err := config.LoadProfile(config.DefaultDir(), name)
		if err != nil {
			return nil, fmt.Errorf("ANTHROPIC_PROFILE is %q: %w", name, err)
		}
		return profile, nil
	}
	rule, organization := wire.Env("ANTHROPIC_FEDERATION_RULE_ID"), wire.Env("ANTHROPIC_ORGANIZATION_ID")
	if rule != "" && organization != "" && wire.Env("ANTHROPIC_IDENTITY_TOKEN_FILE", "ANTHROPIC_IDENTITY_TOKEN") != "" {
		identity := config.OIDCFederation{FederationRuleID: rule, ServiceAccountID: wire.Env("ANTHROPIC_SERVICE_ACCOUNT_ID")}
		return &config.Config{
			AuthenticationInfo: config.NewOIDCFederationAuthentication(identity),
			OrganizationID:     organization,
			WorkspaceID:        wire.Env("ANTHROPIC_WORKSPACE_ID"),
		}, nil
	}
	profile, err := config.LoadConfig()
	if err != nil && rule != "" {
		return nil, errors.New("workload identity also needs ANTHROPIC_ORGANIZATION_ID and ANTHROPIC_IDENTITY_TOKEN_FILE")
	}
	return profile, nil // which is nil if there is none
}

func newLogin(profile *config.Config, baseURL string, client *http.Client) *login {
	server := profile.BaseURL
	if u, err := url.Parse(baseURL); err == nil && server == "" {
		server = u.Scheme + "://" + u.Host
	}
	return &login{profile: profile, server: strings.TrimRight(server, "/"), client: client}
}

// authorize adds a token to a request's header, and returns it. rejected, if set, is a token not to use again.
func (l *login) authorize(ctx context.Context, header http.Header, rejected string) (token string, err error) {
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if !usable(l.current, rejected) {
		l.current, err = l.renew(ctx, rejected)
		if err != nil {
			return "", loginError(err)
		}
	}
	header.Set("Authorization", "Bearer "+l.current.AccessToken)
	header.Set("Anthropic-Beta", strings.TrimPrefix(header.Get("Anthropic-Beta")+","+config.OAuthAPIBetaHeader, ","))
	if l.profile.WorkspaceID != "" && l.profile.AuthenticationInfo.OIDCFederation == nil {
		// an exchanged token names its own
		header.Set("Anthropic-Workspace-Id", l.profile.WorkspaceID)
	}
	return l.current.AccessToken, nil
}

func usable(c *config.Credentials, rejected string) bool {
	return c != nil && c.AccessToken != "" && c.AccessToken != rejected &&
		(c.ExpiresAt == nil || time.Until(*c.ExpiresAt) > margin)
}

// renew returns the profile's saved token, which another program may have renewed, or else gets and saves a new one.
func (l *login) renew(ctx context.Context, rejected string) (*config.Credentials, error) {
	auth := l.profile.AuthenticationInfo
	if auth == nil || auth.OIDCFederation == nil && auth.UserOAuth == nil {
		return nil, errors.New("the profile has no known kind of authentication")
	}
	saved, err := readCredentials(auth.CredentialsPath)
	switch {
	case usable(saved, rejected):
		return saved, nil
	case auth.OIDCFederation != nil:
		fresh, err := l.exchange(ctx, auth.OIDCFederation)
		if err == nil && auth.CredentialsPath != "" && fresh.ExpiresAt != nil {
			_ = config.WriteCredentials(auth.CredentialsPath, *fresh) // that is only a cache
		}
		return fresh, err
	case err != nil:
		return nil, err
	case auth.UserOAuth.ClientID == "" || saved.RefreshToken == "":
		return nil, errors.New("the profile's token has expired, and cannot be refreshed: log in again")
	}
	if err := l.refresh(ctx, auth.UserOAuth.ClientID, saved); err != nil {
		return nil, err
	}
	return saved, config.WriteCredentials(auth.CredentialsPath, *saved) // the old refresh token may be spent
}

func readCredentials(path string) (*config.Credentials, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf("%s must be a plain file that only its owner can read", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	saved := new(config.Credentials)
	if err := json.Unmarshal(data, saved); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return saved, nil
}

func (l *login) exchange(ctx context.Context, identity *config.OIDCFederation) (*config.Credentials, error) {
	assertion, file := wire.Env("ANTHROPIC_IDENTITY_TOKEN"), wire.Env("ANTHROPIC_IDENTITY_TOKEN_FILE")
	if identity.IdentityToken != nil {
		file = identity.IdentityToken.Path
	}
	if file != "" {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		assertion = strings.TrimSpace(string(data))
	}
	return config.ExchangeFederationAssertion(ctx, config.FederationExchangeParams{
		Assertion: assertion, FederationRuleID: identity.FederationRuleID, ServiceAccountID: identity.ServiceAccountID,
		OrganizationID: l.profile.OrganizationID, WorkspaceID: l.profile.WorkspaceID, BaseURL: l.server, HTTPClient: l.client,
	})
}

// refresh trades the refresh token in c for new tokens.
func (l *login) refresh(ctx context.Context, clientID string, c *config.Credentials) error {
	if err := config.RequireSecureTokenEndpoint(l.server); err != nil {
		return err
	}
	grant := map[string]string{
		"grant_type": config.GrantTypeRefreshToken, "refresh_token": c.RefreshToken, "client_id": clientID,
	}
	body, _ := json.Marshal(grant) // strings can be encoded
	// Once it is sent, the old token may be spent, so the answer is awaited even if the request is cancelled.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.server+config.TokenEndpoint, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = http.Header{"Content-Type": {wire.JSON}, "Anthropic-Beta": {config.OAuthAPIBetaHeader}}
	res, err := l.client.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return refreshError(res.StatusCode)
	}
	var issued struct {
		Access  string `json:"access_token"`
		Refresh string `json:"refresh_token"`
		Seconds int    `json:"expires_in"`
	}
	if err := json.NewDecoder(io.LimitReader(res.Body, 1<<20)).Decode(&issued); err != nil || issued.Access == "" {
		return errors.New("the answer to a refresh holds no token")
	}
	c.AccessToken, c.RefreshToken, c.ExpiresAt = issued.Access, cmp.Or(issued.Refresh, c.RefreshToken), nil
	if issued.Seconds > 0 {
		c.ExpiresAt = new(time.Now().Add(time.Duration(issued.Seconds) * time.Second))
	}
	return nil
}

// A refreshError is the HTTP status with which a refresh was refused.
type refreshError int

func (e refreshError) Error() string {
	return fmt.Sprintf("refreshing the profile's token gave HTTP %d", int(e))
}

// loginError tells an outage of the server that issues tokens from a mistake in the setup.
func loginError(err error) error {
	status, _ := errors.AsType[refreshError](err)
	if e, ok := errors.AsType[*config.FederationExchangeError](err); ok {
		status = refreshError(e.StatusCode)
	}
	if _, network := errors.AsType[*url.Error](err); network {
		return err
	}
	if status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError {
		return &chat.Error{Kind: chat.Transient, Err: err}
	}
	return &chat.Error{Kind: chat.Setup, Err: err}
}
