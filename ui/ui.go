// Package ui keeps the conversations that packages agui and vercel serve to chat clients.
//
// A thread is a chain of runs in the runner's Store, one for each message from its user. The
// server holds the truth: of a client's history it takes the new message, and answers to calls
// that are parked at that moment. Clients see what a model may see, and no real error.
package ui

import (
	"cmp"
	"context"
	"net/http"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/ui/internal/thread"
)

// Threads are the conversations of all callers with one agent. They are safe for concurrent use,
// and any number of processes can serve them from one Store.
type Threads thread.Service

// Options tune [NewThreads].
type Options struct {
	// MayDecide says whether a caller is asked about a parked call, and may answer it. By default
	// callers decide all the calls of their own threads, deferred ones included. A new message leaves the
	// others waiting. To offer "always", it is also asked about the same call from each agent of the tree.
	MayDecide func(caller string, p errand.Pending) bool
	// MaxRequestBytes caps a request's body, which has the whole conversation. The default is
	// 32 MiB, and [errand.None] sets no cap.
	MaxRequestBytes int64
	// Scope keeps apart the threads of applications that share a Store. The default is the agent's name.
	Scope string
	// Labels are kept with each run.
	Labels map[string]string
	// OnStart, if set, is given each run as it starts or resumes.
	OnStart func(*errand.Run)
	// RunnerFor, if set, chooses the runner that starts or resumes a run with the given labels,
	// as when runs differ in their model. It must have the same Store.
	RunnerFor func(labels map[string]string) (*errand.Runner, error)
}

// NewThreads returns the threads in a runner's Store. opts may be nil.
//
// caller says who made a request, and reaches only that caller's threads. If it returns "",
// the request is refused with 401. A run has the values of the request's context, and outlives it.
//
// NewThreads panics if caller is nil, or the runner has no Agent or no Store.
func NewThreads(runner *errand.Runner, caller func(*http.Request) string, opts *Options) *Threads {
	if caller == nil || runner.Agent == nil || runner.Store == nil {
		panic("ui: threads need a function that names the caller, and a runner with an Agent and a Store")
	}
	return (*Threads)(thread.New(runner, caller, thread.Options(*cmp.Or(opts, new(Options)))))
}

// Shutdown refuses further requests, leaves the runs under way so that they can be resumed, and
// ends their streams. Call it before [http.Server.Shutdown], which waits for those streams.
func (t *Threads) Shutdown(ctx context.Context) error { return (*thread.Service)(t).Shutdown(ctx) }

// CallerLabel is the label of a thread's runs that holds its caller. A tool finds it in [errand.Call.Labels].
const CallerLabel = thread.LabelCaller

// WithClientTools returns a runner that can resume the run with these labels: its agent also
// has the tools that the run's client declared, if any.
func WithClientTools(runner *errand.Runner, labels map[string]string) *errand.Runner {
	return thread.WithClientTools(runner, labels)
}
