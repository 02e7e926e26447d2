package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// OAuth is how a [Toolset] logs in. Its zero value suits a server that lets clients register themselves.
type OAuth struct {
	// ClientID and ClientSecret are those of a client that is registered already. A public one has no secret.
	ClientID, ClientSecret string
	// Scopes, if set, are asked for in place of those that the server names.
	Scopes []string
	// CallbackPort is the port of the redirect URI, http://127.0.0.1:PORT/callback. Zero takes a free one.
	CallbackPort int
	// Dir is where logins are kept. The default is errand/logins in the user's state folder.
	// A program that acts for several people gives each a Toolset with a Dir of their own.
	Dir string
	// Hint says how to log in, in the error that asks for it.
	Hint string
}

func (o *OAuth) isSet() bool { return o.ClientID != "" || len(o.Scopes) > 0 || o.CallbackPort != 0 }

// oauthTimeout bounds each request of a login or a refresh.
const oauthTimeout = 30 * time.Second

// Login signs in to the server with OAuth. It calls visit with the page that the person has to open, in a
// browser on this machine, and waits until that has come back or ctx ends.
//
// The tokens are kept in a file that only this user can read. Every process of theirs uses and
// refreshes them, for any toolset with the same URL and client.
func (s *Toolset) Login(ctx context.Context, visit func(page string) error) error {
	if err := s.login(ctx, visit); err != nil {
		return fmt.Errorf("logging in to MCP server %q: %w", s.Name, withoutBody(err))
	}
	return nil
}

// Logout forgets the server's login, and reports whether there was one. It does not revoke its tokens.
func (s *Toolset) Logout(ctx context.Context) (found bool, err error) {
	file, err := s.loginFile()
	if err != nil {
		return false, err
	}
	unlock, err := file.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	err = os.Remove(string(file))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (s *Toolset) login(ctx context.Context, visit func(string) error) error {
	if err := s.Check(); err != nil {
		return err
	}
	switch u, _ := url.Parse(s.URL); { // it has been checked
	case !s.usesLogin():
		return errors.New("a login is for a URL that has no Authorization header")
	case u.Scheme != "https" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback():
		return errors.New("its URL must start with https://, or its tokens would travel unencrypted")
	}
	file, err := s.loginFile()
	if err != nil {
		return err
	}
	old, _ := file.read() // one that is damaged is replaced
	l, err := s.authorize(ctx, cmp.Or(old, new(login)).Wanted, visit)
	if err != nil {
		return err
	}
	unlock, err := file.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return file.write(l)
}

// authorize takes the person through the SDK's authorization code flow.
func (s *Toolset) authorize(ctx context.Context, wanted []string, visit func(string) error) (*login, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(s.OAuth.CallbackPort))
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	l := &login{Wanted: wanted}
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: "http://" + listener.Addr().String() + "/callback", Client: &http.Client{Timeout: oauthTimeout},
		RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		ScopeFilter: func(named []string) []string {
			if len(s.OAuth.Scopes) > 0 {
				named = s.OAuth.Scopes
			}
			return union(named, wanted)
		},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			page, err := url.Parse(args.URL)
			if err != nil || !isWeb(page) {
				return nil, errors.New("its page for logging in is not a web page")
			}
			l.Resource = page.Query().Get("resource")
			return awaitRedirect(ctx, listener, page, visit)
		},
		NewTokenSource: func(_ context.Context, c *oauth2.Config, t *oauth2.Token) (oauth2.TokenSource, error) {
			l.ClientID, l.ClientSecret, l.Scopes = c.ClientID, c.ClientSecret, c.Scopes
			l.TokenURL, l.AuthStyle = c.Endpoint.TokenURL, c.Endpoint.AuthStyle
			l.setToken(t)
			return oauth2.StaticTokenSource(t), nil
		},
	}
	s.OAuth.setClient(config)
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return nil, err
	}
	req, refusal, err := s.knock(ctx, config.Client)
	if err != nil {
		return nil, err
	}
	err = handler.Authorize(ctx, req, refusal)
	if err != nil && l.Resource == "" && s.OAuth.ClientID == "" && strings.Contains(err.Error(), "regist") {
		why, _, _ := strings.Cut(err.Error(), "\n") // which can quote a whole page
		err = fmt.Errorf("%.200s; if it uses OAuth, register a client with it and give that client's id", why)
	}
	return l, err
}

func (o *OAuth) setClient(config *auth.AuthorizationCodeHandlerConfig) {
	if o.ClientID == "" {
		config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{
				ClientName: implementation.Name, RedirectURIs: []string{config.RedirectURL}, TokenEndpointAuthMethod: "none",
				GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
			},
		}
		return
	}
	config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: o.ClientID}
	if o.ClientSecret != "" {
		config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: o.ClientSecret}
	}
}

// knock gets the server's challenge, and returns it as the refusal of a request for the server's resource.
// A server that refuses only some calls gives none, and the SDK then looks in the well-known places.
func (s *Toolset) knock(ctx context.Context, client *http.Client) (*http.Request, *http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL,
		strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := client.Do(req)
	if err != nil {
		return nil, nil, errors.Unwrap(err) // without the URL, which may hold a key
	}
	resp.Body.Close()
	req.URL = resourceURL(ctx, client, *req.URL, challenge(resp)["resource_metadata"])
	return req, &http.Response{StatusCode: http.StatusUnauthorized, Header: resp.Header, Body: http.NoBody}, nil
}

// resourceURL returns a server's URL as its metadata spells it, which the SDK compares letter by letter.
func resourceURL(ctx context.Context, client *http.Client, whole url.URL, metadata string) *url.URL {
	whole.Fragment = ""
	bare := whole
	bare.RawQuery = ""
	spellings := []*url.URL{&bare, &whole}
	for _, path := range []string{strings.TrimSuffix(bare.Path, "/"), bare.Path + "/", "", "/"} {
		spellings = append(spellings, &url.URL{Scheme: bare.Scheme, Host: bare.Host, Path: path})
	}
	for _, u := range spellings {
		if _, err := oauthex.GetProtectedResourceMetadata(ctx, metadata, u.String(), client); err == nil {
			return u
		}
	}
	return &bare
}

// awaitRedirect has the person visit a page, and returns what their browser brings back.
func awaitRedirect(
	ctx context.Context, listener net.Listener, page *url.URL, visit func(string) error,
) (*auth.AuthorizationResult, error) {
	came := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: oauthTimeout}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != page.Query().Get("state") {
			http.Error(w, "This is not the login that errand is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "errand has the answer to its login. You can close this page.")
		select {
		case came <- r.URL.Query():
		default:
		}
	})
	go func() { _ = server.Serve(listener) }() // it ends with an error when it is shut down
	defer func() {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
		if server.Shutdown(closing) != nil { // a browser keeps spare connections open
			server.Close()
		}
	}()
	if err := visit(page.String()); err != nil {
		return nil, err
	}
	select {
	case query := <-came:
		if query.Get("code") == "" {
			why := strings.TrimSpace(query.Get("error") + " " + query.Get("error_description"))
			return nil, fmt.Errorf("it was refused: %.200q", why)
		}
		return &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
