// Package web is the server of "errand serve": the operator's page, its API, and the endpoints
// of the chat protocols and MCP, behind one token.
package web

import (
	"cmp"
	"context"
	"embed"
	"io/fs"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/live"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/mcp"
	"github.com/errand-go/errand/ui"
	"github.com/errand-go/errand/ui/agui"
	"github.com/errand-go/errand/ui/vercel"
)

//go:embed page
var embedded embed.FS

// Config is what a [Server] serves.
type Config struct {
	// Runner must have a Store.
	Runner *errand.Runner
	// RunnerFor, if set, returns the runner for a run with the given labels, which may name another model.
	RunnerFor func(labels map[string]string) (*errand.Runner, error)
	// Own are the labels of the stored runs that the server shows and works on.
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
	s.threads = ui.NewThreads(c.Runner, func(*http.Request) string { return operator }, &ui.Options{
		Scope: string(encode(c.Own)), Labels: c.Labels, OnStart: s.watch, RunnerFor: c.RunnerFor,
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
	s.route(private)

	page, _ := fs.Sub(embedded, "page") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.FileServerFS(page))
	mux.Handle("GET /page/{file}", http.FileServerFS(embedded))
	mux.Handle("/", s.authorized(private))
	s.Handler = s.guarded(mux)
	return s
}

// watch holds a run whose failure is logged elsewhere.
func (s *Server) watch(run *errand.Run) { s.runs.Add(run, slog.New(slog.DiscardHandler)) }

func (s *Server) logger() *slog.Logger { return cmp.Or(s.Runner.Logger, slog.Default()) }

// Start starts a run that outlives ctx.
func (s *Server) Start(ctx context.Context, in errand.Input) (id string, err error) {
	in.Labels = s.Labels
	if in.Continue != nil {
		in.Labels = machine.InheritLabels(in.Continue.Labels, s.Labels)
	}
	runner, err := s.RunnerFor(in.Labels)
	if err != nil {
		return "", err
	}
	run, err := runner.Start(context.WithoutCancel(ctx), in)
	if err != nil {
		return "", err
	}
	s.runs.Add(run, s.logger())
	return run.ID, nil
}

// Shutdown leaves the runs under way, so that they can be resumed.
func (s *Server) Shutdown(ctx context.Context) error {
	var both sync.WaitGroup
	both.Go(func() { _ = s.threads.Shutdown(ctx) }) // its only error is that of ctx
	defer both.Wait()
	return s.runs.Leave(ctx)
}
