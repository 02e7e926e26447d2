package mcptest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

// Secret is in every token of a [Guarded] server.
const Secret = "hidden-token"

// A Guarded server is an MCP server at /mcp, with its own strict authorization server. A refresh
// token works once, and a second use ends the login.
type Guarded struct {
	*httptest.Server

	mu sync.Mutex
	Policy
	grant           url.Values // the last request for authorization
	access, refresh string
	refreshes       int
}

// A Policy is what a test can change of a [Guarded] server.
type Policy struct {
	Lifetime int    // of an access token, in seconds
	Scope    string // that requests need
	Down     bool   // the token endpoint answers 503
	Deny     bool   // the person refuses
}

// Guard puts a login before a handler.
func Guard(t testing.TB, next http.Handler) *Guarded {
	g, mux := &Guarded{Policy: Policy{Lifetime: 3600, Scope: "read"}}, http.NewServeMux()
	g.Server = httptest.NewServer(mux)
	t.Cleanup(g.Close)
	for pattern, body := range map[string]string{
		"GET /about": `{"resource":"URL/mcp","authorization_servers":["URL"],"scopes_supported":["read"]}`,
		"GET /.well-known/oauth-authorization-server": `{"issuer":"URL","authorization_endpoint":"URL/authorize",
			"token_endpoint":"URL/token","registration_endpoint":"URL/register","code_challenge_methods_supported":["S256"]}`,
		"POST /register": `{"client_id":"registered","token_endpoint_auth_method":"none"}`,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, strings.ReplaceAll(body, "URL", g.URL))
		})
	}
	mux.HandleFunc("GET /authorize", g.authorize)
	mux.HandleFunc("POST /token", g.token)
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if status, challenge := g.check(r); status != 0 {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+g.URL+`/about"`+challenge)
			http.Error(w, "refused "+r.Header.Get("Authorization"), status)
			return
		}
		next.ServeHTTP(w, r)
	})
	return g
}

func (g *Guarded) check(r *http.Request) (status int, challenge string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.access == "" || r.Header.Get("Authorization") != "Bearer "+g.access:
		return http.StatusUnauthorized, ""
	case !slices.Contains(strings.Fields(g.grant.Get("scope")), g.Scope):
		return http.StatusForbidden, `, error="insufficient_scope", scope="` + g.Scope + `"`
	}
	return 0, ""
}

func (g *Guarded) authorize(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.grant = r.URL.Query()
	back := url.Values{"state": {g.grant.Get("state")}, "code": {"the-code"}}
	if g.Deny {
		back = url.Values{"state": back["state"], "error": {"access_denied"}}
	}
	http.Redirect(w, r, g.grant.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
}

func (g *Guarded) token(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Down {
		http.Error(w, "down: "+r.FormValue("refresh_token"), http.StatusServiceUnavailable)
		return
	}
	client, _, _ := r.BasicAuth()
	good := oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == g.grant.Get("code_challenge")
	if r.FormValue("grant_type") == "refresh_token" {
		g.refreshes++
		good = g.refresh != "" && r.FormValue("refresh_token") == g.refresh
	}
	w.Header().Set("Content-Type", "application/json")
	if !good || r.FormValue("resource") != g.URL+"/mcp" || client+r.FormValue("client_id") != g.grant.Get("client_id") {
		g.access, g.refresh = "", ""
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":"invalid_grant","error_description":"not %s"}`, r.FormValue("refresh_token"))
		return
	}
	g.access, g.refresh = Secret+rand.Text(), Secret+rand.Text()
	_ = json.NewEncoder(w).Encode(oauth2.Token{ // the client may have gone
		AccessToken: g.access, RefreshToken: g.refresh, TokenType: "Bearer", ExpiresIn: int64(g.Lifetime),
	})
}

// Set changes the policy.
func (g *Guarded) Set(change func(*Policy)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change(&g.Policy)
}

// Expire ends the access token early.
func (g *Guarded) Expire() { g.Set(func(*Policy) { g.access = "" }) }

// Revoke ends the login.
func (g *Guarded) Revoke() { g.Set(func(*Policy) { g.access, g.refresh = "", "" }) }

// Seen returns how many refreshes it was asked for, and the last request for authorization.
func (g *Guarded) Seen() (refreshes int, grant url.Values) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.refreshes, g.grant
}

// Visit is a browser that opens a page and follows its redirects.
func Visit(page string) error {
	resp, err := http.Get(page) //nolint:noctx // it ends with the test's servers
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
