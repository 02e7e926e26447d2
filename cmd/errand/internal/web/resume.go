package web

import (
	"context"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui"
)

// resumes reports whether a run is the server's to work on. Those on an engine are its workers'.
func (s *Server) resumes(run *journal.Summary) bool {
	return journal.Filter{Labels: s.Own}.Match(run) && run.Labels[s.Engine] == ""
}

func (s *Server) resume(ctx context.Context, stored *journal.Summary) error {
	if !s.resumes(stored) {
		return nil
	}
	runner, err := s.RunnerFor(stored.Labels)
	if err != nil {
		return err
	}
	run, err := ui.WithClientTools(runner, stored.Labels).Reopen(context.WithoutCancel(ctx), stored.Run)
	if err == nil {
		s.hold(run, s.logger())
	}
	return err
}

// Sweeper returns what resumes the server's runs when they can go on by themselves.
func (s *Server) Sweeper() *driver.Sweeper {
	return &driver.Sweeper{Store: s.Runner.Store, Labels: s.Own, Logger: s.logger(), Resume: s.resume}
}
