package web

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui"
)

func (s *Server) reopen(ctx context.Context, stored *journal.Summary, decisions ...errand.Decision) error {
	if engine := stored.Labels[s.Engine]; engine != "" {
		return fmt.Errorf(`%w: it is on %s, so use "errand resume"`, journal.ErrOwned, engine)
	}
	runner, err := s.RunnerFor(stored.Labels)
	if err != nil {
		return err
	}
	run, err := ui.WithClientTools(runner, stored.Labels).Reopen(context.WithoutCancel(ctx), stored.Run, decisions...)
	if err == nil {
		s.runs.Add(run, s.logger())
	}
	return err
}

// nudge resumes a run that can go on without a decision.
func (s *Server) nudge(ctx context.Context, run *journal.Summary) error {
	if run.Waits(time.Now()) {
		return nil
	}
	if err := s.reopen(ctx, run); !errors.Is(err, journal.ErrOwned) {
		return err
	}
	return nil
}

// Sweeper returns what resumes the server's runs when they can go on by themselves. Those on an engine are its workers'.
func (s *Server) Sweeper() *driver.Sweeper {
	resume := func(ctx context.Context, run *journal.Summary) error { return s.reopen(ctx, run) }
	return &driver.Sweeper{Store: s.Runner.Store, Labels: s.Own, Logger: s.logger(), Resume: resume}
}
