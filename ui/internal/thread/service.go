// Package thread keeps conversations as chains of runs, and shows them in the terms of package
// public. It is the only part of the handlers that sees a journal.
package thread

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"net/http"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/live"
)

// Options are those of package ui.
type Options struct {
	MayDecide       func(caller string, p errand.Pending) bool
	MaxRequestBytes int64
	Scope           string
	Labels          map[string]string
	OnStart         func(*errand.Run)
	RunnerFor       func(labels map[string]string) (*errand.Runner, error)
}

// A Service has the threads of one agent.
type Service struct {
	runner  *errand.Runner
	caller  func(*http.Request) string
	options Options
	runs    live.Runs
	refuse  context.CancelFunc
	open    context.Context // ends when the shutdown begins
	cut     context.CancelFunc
	serving context.Context // ends when the runs have been left
}

// New returns a service.
func New(runner *errand.Runner, caller func(*http.Request) string, o Options) *Service {
	o.MaxRequestBytes = cmp.Or(o.MaxRequestBytes, 32<<20)
	o.Scope = cmp.Or(o.Scope, runner.Agent.Name)
	if o.MaxRequestBytes < 0 {
		o.MaxRequestBytes = math.MaxInt64
	}
	s := &Service{runner: runner, caller: caller, options: o}
	s.open, s.refuse = context.WithCancel(context.Background())
	s.serving, s.cut = context.WithCancel(context.Background())
	return s
}

// Shutdown leaves the service's runs and ends its streams.
func (s *Service) Shutdown(ctx context.Context) error {
	s.refuse()
	defer s.cut()
	return s.runs.Leave(ctx)
}

func (s *Service) logger() *slog.Logger { return cmp.Or(s.runner.Logger, slog.Default()) }

// runnerFor returns the runner for a run with the given labels.
func (s *Service) runnerFor(labels map[string]string) (runner *errand.Runner, err error) {
	runner = s.runner
	if s.options.RunnerFor != nil {
		if runner, err = s.options.RunnerFor(labels); err != nil {
			return nil, err
		}
	}
	return WithClientTools(runner, labels), nil
}

// hold keeps a run's handle while it is at work here.
func (s *Service) hold(run *errand.Run) {
	s.runs.Add(run, s.logger())
	if s.options.OnStart != nil {
		s.options.OnStart(run)
	}
}
