// Package web is the server of "errand serve": the operator's page, its API, and the endpoints
// of the chat protocols and MCP, behind one token.
package web

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/live"
	"github.com/errand-go/errand/mcp"
	"github.com/errand-go/errand/ui"
	"github.com/errand-go/errand/ui/agui"
	"github.com/errand-go/errand/ui/page"
	"github.com/errand-go/errand/ui/vercel"
)

// Config is what a [Server] serves.
type Config struct {
	// Runner must have a Store.
	Runner *errand.Runner
	// RunnerFor, if set, returns the runner for a run with the given labels, which may name another model.
	RunnerFor func(labels map[string]string) (*errand.Runner, error)
	// Own are the labels of the stored runs that the server works on. Its page shows the others too.
	Own map[string]string
	// Labels are given to the runs that it starts, and must include Own.
	Labels map[string]string
	// Engine is the label that names the engine of a run, which the server shows but does not resume.
	Engine string
	Token  string
	// Hosts are the names that it answers to, besides localhost and IP addresses.
	Hosts []string
	// MCPWait is [mcp.ServerOptions.Wait].
	MCPWait time.Duration
	// Suggestion fills the page's box for a prompt.
	Suggestion string
}

// A Server is an [http.Handler].
type Server struct {
	Config
	http.Handler
	threads *ui.Threads
	page    *page.Page
	runs    live.Runs
}

// operator is who holds the token.
const operator = "operator"

// New returns a server.
func New(c Config) *Server {
	if c.RunnerFor == nil {
		c.RunnerFor = func(map[string]string) (*errand.Runner, error) { return c.Runner, nil }
	}
	s := &Server{Config: c}
	scope, _ := json.Marshal(c.Own)                          // strings can always be encoded
	caller := func(*http.Request) string { return operator } // who has passed the check of the token
	s.page = page.New(c.Runner, caller, &page.Options{
		Labels: c.Labels, Resumes: s.resumes, RunnerFor: c.RunnerFor, Suggestion: c.Suggestion,
	})
	s.threads = ui.NewThreads(c.Runner, caller, &ui.Options{
		Scope: string(scope), Labels: c.Labels, OnStart: s.watch, RunnerFor: c.RunnerFor,
	})
	private := http.NewServeMux()
	for path, handler := range map[string]http.Handler{
		"/agui": agui.Handler(s.threads), "/vercel": vercel.Handler(s.threads),
	} {
		private.Handle(path, handler)
		private.Handle(path+"/", handler)
	}
	private.Handle("/mcp", mcp.Handler(mcp.NewServer(c.Runner, &mcp.ServerOptions{
		Labels: c.Labels, OnStart: s.watch, Wait: c.MCPWait,
	})))
	private.Handle("/api/", s.page)

	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.page)
	mux.Handle("GET /static/", s.page)
	mux.Handle("/", s.authorized(private))
	s.Handler = s.guarded(mux)
	return s
}

// watch holds a run whose failure is logged elsewhere.
func (s *Server) watch(run *errand.Run) { s.hold(run, slog.New(slog.DiscardHandler)) }

func (s *Server) hold(run *errand.Run, logger *slog.Logger) {
	s.runs.Add(run, logger)
	s.page.Watch(run)
}

func (s *Server) logger() *slog.Logger { return cmp.Or(s.Runner.Logger, slog.Default()) }

// Start starts a run that outlives ctx.
func (s *Server) Start(ctx context.Context, prompt string) (id string, err error) {
	run, err := s.Runner.Start(context.WithoutCancel(ctx), errand.Input{Prompt: prompt, Labels: s.Labels})
	if err != nil {
		return "", err
	}
	s.hold(run, s.logger())
	return run.ID, nil
}

// Shutdown leaves the runs under way, so that they can be resumed.
func (s *Server) Shutdown(ctx context.Context) error {
	var all sync.WaitGroup
	for _, leave := range []func(context.Context) error{s.threads.Shutdown, s.page.Shutdown, s.runs.Leave} {
		all.Go(func() { _ = leave(ctx) }) // their only error is that of ctx
	}
	all.Wait()
	return ctx.Err()
}
