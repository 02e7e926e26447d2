// Package page serves the operator's web page: the conversations of a store, their failures and
// cost, and the calls that wait for a decision.
//
// The page shows every run of the store, with real errors and whole results. It is for the people
// who operate a program, not for its end users.
package page

import (
	"cmp"
	"context"
	"embed"
	"log/slog"
	"net/http"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/live"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

//go:embed static
var static embed.FS

// policy lets the page use its own files and API alone, and never turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Options tune [New].
type Options struct {
	// Labels are given to the runs that the page starts.
	Labels map[string]string
	// Resumes reports whether this process may work on a run. Other runs are shown, and decisions on them
	// are recorded for their own program to act on. By default it may work on those that a Go program
	// started with an agent of the same name as the runner's.
	Resumes func(*journal.Summary) bool
	// RunnerFor, if set, chooses the runner that starts or resumes a run with the given labels,
	// as when runs differ in their model. It must have the same Store.
	RunnerFor func(labels map[string]string) (*errand.Runner, error)
	// Suggestion fills the box in which a conversation is started.
	Suggestion string
}

// A Page is an [http.Handler]. To serve it below the root, use [http.StripPrefix] and a path that ends in a slash.
type Page struct {
	runner   *errand.Runner
	store    journal.Store
	operator func(*http.Request) string
	opts     Options
	handler  http.Handler

	runs     live.Runs // that it has started or resumed
	drafts   drafts
	drawings cache[runKey, *drawing]
	earlier  cache[runKey, *totals]

	open  context.Context // ends with Shutdown
	close context.CancelFunc
}

// New returns the page of a runner's Store. A runner without an Agent starts and resumes nothing. opts may be nil.
//
// operator says who made a request, which the journal keeps with their decisions. If it returns "", the
// request is refused with 401. The page's own scripts and styles hold no data, and are served to anyone.
// Other sites cannot make a browser act on the page, so a login may use cookies.
//
// New panics if operator is nil, or the runner has no Store.
func New(runner *errand.Runner, operator func(*http.Request) string, opts *Options) *Page {
	if operator == nil || runner.Store == nil {
		panic("page: it needs a function that names the operator, and a runner with a Store")
	}
	p := &Page{runner: runner, store: runner.Store, operator: operator, opts: *cmp.Or(opts, new(Options))}
	p.open, p.close = context.WithCancel(context.Background())
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, static, "static/index.html")
	})
	mux.Handle("GET /static/", http.FileServerFS(static))
	p.route(mux)
	p.handler = http.NewCrossOriginProtection().Handler(mux)
	return p
}

// ServeHTTP implements [http.Handler].
func (p *Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	p.handler.ServeHTTP(w, r)
}

// Watch has the page show the replies of a run as they are written. It is for runs that the program starts
// or resumes itself, with [errand.Runner.Stream] set. Without it their replies appear whole.
func (p *Page) Watch(run *errand.Run) { go p.drafts.collect(p.open, run) }

// Shutdown leaves the runs that the page has started or resumed, so that they can be resumed again,
// and waits until that is on record or ctx ends.
func (p *Page) Shutdown(ctx context.Context) error {
	p.close()
	return p.runs.Leave(ctx)
}

// hold looks after a run that the page has started or resumed.
func (p *Page) hold(run *errand.Run) {
	p.runs.Add(run, cmp.Or(p.runner.Logger, slog.Default()))
	p.Watch(run)
}

// agent returns the name of the agent that the page can start, or "".
func (p *Page) agent() string {
	if p.runner.Agent == nil {
		return ""
	}
	return cmp.Or(p.runner.Agent.Name, machine.Unnamed)
}

func (p *Page) resumes(run *journal.Summary) bool {
	switch {
	case p.runner.Agent == nil:
		return false
	case p.opts.Resumes != nil:
		return p.opts.Resumes(run)
	}
	return run.Agent == p.agent() && run.Labels[machine.LabelFile] == ""
}

func (p *Page) runnerFor(labels map[string]string) (*errand.Runner, error) {
	if p.opts.RunnerFor == nil {
		return p.runner, nil
	}
	return p.opts.RunnerFor(labels)
}
