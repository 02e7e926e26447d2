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

// maxCrashes is how many processes in a row may die on a run before the server leaves it alone.
const maxCrashes = 3

// PickUp resumes the server's runs that crashed, were stopped or have their decisions. A run whose
// owner has not let go of it is watched for a while, in case that process has died.
func (s *Server) PickUp(ctx context.Context) {
	watched := s.pickUp(ctx, func(*journal.Summary) bool { return true })
	for until := time.Now().Add(journal.Patience + 10*time.Second); len(watched) > 0 && time.Now().Before(until); {
		select {
		case <-time.After(time.Second):
			watched = s.pickUp(ctx, func(run *journal.Summary) bool { return watched[run.Run] && run.Status == journal.Running })
		case <-ctx.Done():
			return
		}
	}
}

// pickUp resumes the wanted runs, oldest first, and returns those that may have an owner.
func (s *Server) pickUp(ctx context.Context, wanted func(*journal.Summary) bool) (owned map[string]bool) {
	runs, err := driver.List(ctx, s.Runner.Store, journal.Filter{Labels: s.Own, Resumable: true})
	if err != nil && ctx.Err() == nil {
		s.logger().Error("unfinished runs could not be listed", "error", err)
	}
	owned = map[string]bool{}
	for i := len(runs) - 1; i >= 0 && ctx.Err() == nil; i-- {
		switch run := &runs[i]; {
		case !wanted(run):
		case run.MayHaveOwner():
			owned[run.Run] = true
		case run.Crashes >= maxCrashes && run.Labels[s.Engine] == "":
			s.logger().Error("an unfinished run is not resumed, since its last processes died on it", "run", run.Run)
		default:
			if err := s.nudge(ctx, run); err != nil {
				s.logger().Error("an unfinished run could not be resumed", "run", run.Run, "error", err)
			}
		}
	}
	return owned
}
