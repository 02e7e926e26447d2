package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// ErrLogin is wrapped by the error of a server that needs [Toolset.Login]: for the first time, or again.
var ErrLogin = errors.New("it needs a login")

// An accessError says that a request was not let in, so that no tool got it.
type accessError struct{ error }

func (e *accessError) Unwrap() error { return e.error }

func (s *Toolset) needsLogin(why string) error {
	return &accessError{fmt.Errorf("%w (%s): %s", ErrLogin, why, cmp.Or(s.OAuth.Hint, "call Toolset.Login"))}
}

func (s *Toolset) usesLogin() bool {
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return false
		}
	}
	u, err := url.Parse(s.URL)
	return s.URL != "" && err == nil && u.User == nil
}

// authorized makes a request with the kept login, if there is one, and returns the token that it sent.
// If the server refuses that token, it tries once more with a fresh one.
func (s *Toolset) authorized(next http.RoundTripper, req *http.Request) (_ *http.Response, token string, err error) {
	for refused := ""; ; refused = token {
		if token, err = s.token(req.Context(), refused); err != nil {
			return nil, "", err
		}
		attempt := req.Clone(req.Context())
		if token != "" {
			attempt.Header.Set("Authorization", "Bearer "+token)
		}
		if refused != "" && req.GetBody != nil {
			attempt.Body, _ = req.GetBody() // it is in memory
		}
		resp, err := next.RoundTrip(attempt)
		if err != nil {
			return nil, "", err
		}
		lacksScope := resp.StatusCode == http.StatusForbidden && token != "" &&
			challenge(resp)["error"] == "insufficient_scope"
		if resp.StatusCode != http.StatusUnauthorized && !lacksScope {
			return resp, token, nil
		}
		resp.Body.Close()
		switch {
		case lacksScope:
			return nil, "", s.wantScopes(req.Context(), strings.Fields(challenge(resp)["scope"]))
		case !s.usesLogin(), token == "" && len(s.Headers) > 0 && challenge(resp)["resource_metadata"] == "":
			return nil, "", &accessError{errors.New("it refused the credentials: HTTP 401 Unauthorized")}
		case token == "":
			return nil, "", s.needsLogin("HTTP 401 Unauthorized")
		case refused != "":
			return nil, "", s.needsLogin("it refuses even a fresh token")
		}
	}
}

// challenge returns the parameters of a response's Bearer challenge.
func challenge(resp *http.Response) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate")) // a bad one says nothing
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return c.Params
		}
	}
	return nil
}

// token returns an access token other than the one that was refused, or "" if there is no login.
func (s *Toolset) token(ctx context.Context, refused string) (string, error) {
	file, noPlace := s.loginFile()
	if noPlace != nil || !s.usesLogin() {
		return "", nil //nolint:nilerr // where none can be kept, there is none
	}
	l, err := file.read()
	if err == nil && l.isStale(refused) {
		// Many servers take a refresh token only once, and end the login if they see it again.
		// So one process refreshes, and the others find its token when they get the lock.
		unlock, err := file.lock(ctx)
		if err != nil {
			return "", &accessError{fmt.Errorf("its login could not be refreshed: %w", err)}
		}
		defer unlock()
		if l, err = file.read(); err == nil && l.isStale(refused) {
			return s.refreshToken(ctx, file, l, refused)
		}
	}
	if err != nil {
		return "", s.needsLogin(err.Error())
	}
	return cmp.Or(l, new(login)).AccessToken, nil
}

// isStale reports whether l, which may be nil, is due to be refreshed.
func (l *login) isStale(refused string) bool {
	return l != nil && (l.AccessToken == refused || !l.RefreshAt.IsZero() && time.Now().After(l.RefreshAt))
}

// refreshToken gets and keeps a new access token. The caller holds the file's lock.
func (s *Toolset) refreshToken(ctx context.Context, file loginFile, l *login, refused string) (string, error) {
	stillGood := l.AccessToken != refused && time.Now().Before(l.Expires)
	token, err := l.refresh(ctx)
	switch e, answered := errors.AsType[*oauth2.RetrieveError](err); {
	case err == nil:
		l.setToken(token)
		err = file.write(l)
	case stillGood:
		err = nil
	case l.RefreshToken == "":
		return "", s.needsLogin("the last one has expired")
	case answered && e.Response.StatusCode < 500 && e.Response.StatusCode != http.StatusTooManyRequests:
		return "", s.needsLogin("the last one has lapsed: " + withoutBody(e).Error())
	}
	if err != nil {
		return "", &accessError{fmt.Errorf("its login could not be refreshed just now: %w", withoutBody(err))}
	}
	return l.AccessToken, nil
}

func (l *login) refresh(ctx context.Context) (*oauth2.Token, error) {
	if l.RefreshToken == "" {
		return nil, errors.New("there is no refresh token")
	}
	// Once it is sent, the old refresh token may be spent, so the answer is awaited even if the call is cancelled.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{
		Timeout: oauthTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	// Of the library's grants, only this one takes another type, and the resource that MCP requires.
	grant := clientcredentials.Config{
		ClientID: l.ClientID, ClientSecret: l.ClientSecret, TokenURL: l.TokenURL, AuthStyle: l.AuthStyle,
		EndpointParams: url.Values{
			"grant_type": {"refresh_token"}, "refresh_token": {l.RefreshToken}, "resource": {l.Resource},
		},
	}
	return grant.Token(ctx)
}

// withoutBody keeps what a token endpoint answered out of an error, since it may quote the request.
func withoutBody(err error) error {
	if e, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the authorization server answered %s", strings.TrimSpace(
			fmt.Sprintf("HTTP %d %.24s", e.Response.StatusCode, e.ErrorCode)))
	}
	return err
}

// wantScopes notes for the next login the scopes that this one lacks, and returns the error that asks for it.
func (s *Toolset) wantScopes(ctx context.Context, scopes []string) error {
	needed := s.needsLogin(fmt.Sprintf("the last one lacks the scope %.200q", strings.Join(scopes, " ")))
	file, _ := s.loginFile() // it has been read
	unlock, err := file.lock(ctx)
	if err != nil {
		return errors.Join(needed, err)
	}
	defer unlock()
	l, err := file.read()
	if l != nil {
		l.Wanted = union(l.Wanted, l.Scopes, scopes)
		err = file.write(l)
	}
	return errors.Join(needed, err)
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
