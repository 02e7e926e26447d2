package web

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui"
)

func (s *Server) reopen(ctx context.Context, stored *journal.Summary, decisions ...errand.Decision) error {
	if engine := stored.Labels[s.Engine]; engine != "" {
		return fmt.Errorf(`%w: it is on %s, so use "errand resume"`, journal.ErrOwned, engine)
	}
	run, err := ui.WithClientTools(s.Runner, stored.Labels).Reopen(context.WithoutCancel(ctx), stored.Run, decisions...)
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

// PickUp resumes the server's runs that crashed, were stopped or have their decisions. Those that
// seem to have an owner are tried again after patience, in case it has just died.
func (s *Server) PickUp(ctx context.Context, patience time.Duration) {
	owned := s.pickUp(ctx, func(*journal.Summary) bool { return true })
	if len(owned) == 0 {
		return
	}
	select {
	case <-time.After(patience):
		s.pickUp(ctx, func(run *journal.Summary) bool { return owned[run.Run] && run.Status == journal.Running })
	case <-ctx.Done():
	}
}

func (s *Server) pickUp(ctx context.Context, wanted func(*journal.Summary) bool) (owned map[string]bool) {
	runs, err := s.Runner.Store.List(ctx, journal.Filter{Labels: s.Own, Resumable: true})
	if err != nil && ctx.Err() == nil {
		s.logger().Error("unfinished runs could not be listed", "error", err)
	}
	owned = map[string]bool{}
	for i := len(runs) - 1; i >= 0 && ctx.Err() == nil; i-- {
		switch run := &runs[i]; {
		case !wanted(run):
		case run.Live:
			owned[run.Run] = true
		default:
			if err := s.nudge(ctx, run); err != nil {
				s.logger().Error("an unfinished run could not be resumed", "run", run.Run, "error", err)
			}
		}
	}
	return owned
}
