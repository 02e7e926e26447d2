package mcp_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/mcptest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/mcp"
)

// A guarded server's tool echoes the Authorization that it was called with.
type guarded struct {
	*mcptest.Guarded
	dir   string
	calls atomic.Int32
}

func newGuarded(t *testing.T, older bool) *guarded {
	g := &guarded{dir: filepath.Join(t.TempDir(), "logins")}
	server := serverWith(func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		g.calls.Add(1)
		return say("did it for " + req.Extra.Header.Get("Authorization")), nil
	})
	g.Guarded = mcptest.Guard(t, mcptest.Handler(server, older))
	return g
}

// toolset returns one that shares only the folder of logins with the others, as another process's does.
func (g *guarded) toolset() *mcp.Toolset {
	return &mcp.Toolset{Name: "test", URL: g.URL + "/mcp?team=1", OAuth: mcp.OAuth{Dir: g.dir, Hint: "sign in"}}
}

func (g *guarded) login(t *testing.T) {
	t.Helper()
	if err := g.toolset().Login(t.Context(), mcptest.Visit); err != nil {
		t.Fatal(err)
	}
}

func needsLogin(t *testing.T, err error) {
	t.Helper()
	has(t, err, `MCP server "test"`, "sign in")
	if !errors.Is(err, mcp.ErrLogin) || !errors.As(err, new(*errand.ConfigError)) {
		t.Errorf("got %v, want a setup mistake that asks for a login", err)
	}
}

func TestLoginIsKeptForItsUserAndURLUntilLogout(t *testing.T) {
	g := newGuarded(t, false)
	needsLogin(t, agentWith(g.toolset()).Check(t.Context()))
	g.login(t)
	is(t, results(t, g.toolset(), calls("do"))[0], chat.Success, "did it for Bearer [token]")
	files, _ := filepath.Glob(filepath.Join(g.dir, "*"))
	for _, file := range append(files, g.dir) {
		if info, err := os.Stat(file); runtime.GOOS != "windows" && (err != nil || info.Mode().Perm()&0o077 != 0) {
			t.Errorf("others can read %s", file)
		}
	}
	other := g.toolset()
	other.URL += "&another"
	needsLogin(t, agentWith(other).Check(t.Context()))
	for _, want := range []bool{true, false} {
		if found, err := g.toolset().Logout(t.Context()); found != want || err != nil {
			t.Errorf("Logout gave %v, %v", found, err)
		}
	}
	needsLogin(t, agentWith(g.toolset()).Check(t.Context()))
}

func TestTokenIsRefreshedOnceAmongAllWhoShareIt(t *testing.T) {
	g := newGuarded(t, true)
	g.login(t)
	for round := 1; round <= 3; round++ {
		g.Expire()
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() { is(t, results(t, g.toolset(), calls("do"))[0], chat.Success) })
		}
		all.Wait()
		if refreshes, _ := g.Seen(); refreshes != round || int(g.calls.Load()) != 8*round {
			t.Fatalf("%d refreshes and %d calls after round %d", refreshes, g.calls.Load(), round)
		}
	}
}

func TestTokenIsRefreshedBeforeItIsRefused(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, false)
	g.Set(func(p *mcptest.Policy) { p.Lifetime = 1 })
	g.login(t)
	g.Set(func(p *mcptest.Policy) { p.Lifetime = 3600 })
	time.Sleep(time.Second)
	is(t, results(t, g.toolset(), calls("do"))[0], chat.Success)
	if refreshes, _ := g.Seen(); refreshes != 1 {
		t.Errorf("%d refreshes", refreshes)
	}
}

func TestLapsedLoginStopsTheRunUntilTheNext(t *testing.T) {
	for name, lapse := range map[string]func(*guarded){
		"revoked":       func(g *guarded) { g.Revoke() },
		"logged out":    func(g *guarded) { _, _ = g.toolset().Logout(context.Background()) },
		"lacks a scope": func(g *guarded) { g.Set(func(p *mcptest.Policy) { p.Scope = "write" }) },
	} {
		for _, older := range []bool{true, false} {
			t.Run(name, func(t *testing.T) {
				g := newGuarded(t, older)
				g.login(t)
				r := delegating(g.toolset(), before(func() { lapse(g) }, calls("do")))
				res, err := r.Run(t.Context(), goOn)
				needsLogin(t, err)
				_, err = r.Resume(t.Context(), res.Run)
				needsLogin(t, err)
				g.login(t)
				is(t, clerkGot(t)(r.Resume(t.Context(), res.Run)), chat.Success)
				if g.calls.Load() != 1 {
					t.Errorf("the tool ran %d times", g.calls.Load())
				}
				events, _ := r.Store.Events(t.Context(), res.Run, 0)
				stored, _ := journal.Encode(events)
				has(t, string(stored), "needs a login")
				_, grant := g.Seen()
				has(t, grant.Get("scope"), "read")
			})
		}
	}
}

func TestLapsedLoginOfAnAgentInsideAToolStopsTheRun(t *testing.T) {
	g := newGuarded(t, false)
	inner := agentWith(g.toolset(), calls("do"))
	host := errand.NewTool("test__host", "", func(ctx context.Context, _ struct{}) (string, error) {
		res, err := inner.Run(ctx, "go")
		return res.Output, err
	})
	host.Idempotent = true
	r := delegating(nil, calls("host"))
	clerk := r.Agent.Subagents[0].Agent
	clerk.Toolsets, clerk.Tools = nil, []errand.Tool{host}
	res, err := r.Run(t.Context(), goOn)
	needsLogin(t, err)
	g.login(t)
	is(t, clerkGot(t)(r.Resume(t.Context(), res.Run)), chat.Success, "done")
}

func TestOutageOfTheAuthorizationServerCostsNoLogin(t *testing.T) {
	g := newGuarded(t, false)
	g.login(t)
	r := delegating(g.toolset(), before(func() {
		g.Expire()
		g.Set(func(p *mcptest.Policy) { p.Down = true })
	}, calls("do")))
	res, err := r.Run(t.Context(), goOn)
	has(t, err, "could not be refreshed just now", "HTTP 503")
	g.Set(func(p *mcptest.Policy) { p.Down = false })
	is(t, clerkGot(t)(r.Resume(t.Context(), res.Run)), chat.Success)
}

func TestDamagedLoginIsReplacedByTheNext(t *testing.T) {
	g := newGuarded(t, false)
	g.login(t)
	files, _ := filepath.Glob(filepath.Join(g.dir, "*.json"))
	if err := os.Truncate(files[0], 40); err != nil {
		t.Fatal(err)
	}
	needsLogin(t, agentWith(g.toolset()).Check(t.Context()))
	g.login(t)
	is(t, results(t, g.toolset(), calls("do"))[0], chat.Success)
}

func TestLoginTakesItsOwnClientAndIgnoresAForeignRedirect(t *testing.T) {
	g := newGuarded(t, false)
	set := g.toolset()
	set.OAuth.ClientID, set.OAuth.Scopes = "ours", []string{"read", "more"}
	err := set.Login(t.Context(), func(page string) error {
		u, _ := url.Parse(page)
		return errors.Join(mcptest.Visit(u.Query().Get("redirect_uri")+"?code=other&state=other"), mcptest.Visit(page))
	})
	_, grant := g.Seen()
	if err != nil || grant.Get("client_id") != "ours" {
		t.Errorf("got %v, after asking for %v", err, grant)
	}
	has(t, grant.Get("scope"), "read", "more")
	g.Expire()
	is(t, results(t, set, calls("do"))[0], chat.Success)
}

func TestLoginDoesNotQuoteAWholePage(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<html>\n"+strings.Repeat("<p>Not here</p>\n", 100), http.StatusNotFound)
	}))
	defer web.Close()
	set := &mcp.Toolset{Name: "test", URL: web.URL, OAuth: mcp.OAuth{Dir: t.TempDir()}}
	err := set.Login(t.Context(), mcptest.Visit)
	has(t, err, "register a client")
	if strings.Contains(err.Error(), "\n") || len(err.Error()) > 400 {
		t.Errorf("got %q", err)
	}
}

func TestLoginSaysWhyItFails(t *testing.T) {
	g := newGuarded(t, false)
	g.Set(func(p *mcptest.Policy) { p.Deny = true })
	for why, set := range map[string]*mcp.Toolset{
		"access_denied": g.toolset(), "no Authorization header": overHTTP(t).Toolset,
		"register a client": served(t, serverWith(nil), false),
		"unencrypted":       {Name: "test", URL: "http://tracker.invalid/mcp"},
	} {
		set.OAuth.Dir = g.dir
		has(t, set.Login(t.Context(), mcptest.Visit), why)
	}
}

func TestRefusedKeyStopsTheRunAtItsCall(t *testing.T) {
	f := overHTTP(t)
	r := delegating(f, before(func() { f.status.Store(401) }, calls("echo")))
	res, err := r.Run(t.Context(), goOn)
	has(t, err, "refused the credentials")
	f.status.Store(0)
	is(t, clerkGot(t)(r.Resume(t.Context(), res.Run)), chat.Success)
}

// Servers on the Python SDK redirect /mcp to /mcp/.
func TestRefusalBehindARedirectStopsTheRunAtItsCall(t *testing.T) {
	var refuses atomic.Bool
	server := mcptest.Handler(serverWith(func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return say("did it"), nil
	}), true)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/mcp":
			http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
		case refuses.Load():
			w.WriteHeader(http.StatusUnauthorized)
		default:
			server.ServeHTTP(w, r)
		}
	}))
	defer web.Close()
	set := &mcp.Toolset{Name: "test", URL: web.URL + "/mcp", OAuth: mcp.OAuth{Dir: t.TempDir(), Hint: "sign in"}}
	r := delegating(set, before(func() { refuses.Store(true) }, calls("do")))
	res, err := r.Run(t.Context(), goOn)
	needsLogin(t, err)
	refuses.Store(false)
	is(t, clerkGot(t)(r.Resume(t.Context(), res.Run)), chat.Success, "did it")
}
