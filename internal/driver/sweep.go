package driver

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/errand-go/errand/journal"
)

const (
	// maxCrashes is how many processes in a row may die on a run before it is left alone.
	maxCrashes = 3
	// A run that stops again and again is tried at intervals that double between these.
	firstPause, lastPause = 5 * time.Second, 5 * time.Minute
)

// A Sweeper resumes the runs that can go on with nobody's help: those that crashed, were left or met an
// outage, and those with a decision to act on, a call to expire or a host to tell. It is for one goroutine.
type Sweeper struct {
	Store  journal.Store
	Labels map[string]string
	Logger *slog.Logger
	// Resume resumes a run without waiting for it, or does nothing if it is not this process's to resume.
	Resume func(ctx context.Context, run *journal.Summary) error

	tried map[string]sweptRun // nil before the first sweep
}

type sweptRun struct {
	pause time.Duration
	next  time.Time
}

// Run sweeps every second until ctx ends. In a store so large that a sweep takes over 50 ms, it does so less often.
func (s *Sweeper) Run(ctx context.Context) {
	for {
		began := time.Now()
		s.Sweep(ctx)
		if !Sleep(ctx, min(max(time.Second, 20*time.Since(began)), time.Minute)) {
			return
		}
	}
}

// Sweep resumes the runs that are due, oldest first. The first sweep also tries those that stopped for
// a mistake in the setup or a limit, which the new process may have mended.
func (s *Sweeper) Sweep(ctx context.Context) {
	runs, err := List(ctx, s.Store, journal.Filter{Labels: s.Labels, Resumable: true})
	if err != nil {
		if ctx.Err() == nil {
			s.Logger.ErrorContext(ctx, "unfinished runs could not be listed", "error", err)
		}
		return
	}
	first, tried := s.tried == nil, map[string]sweptRun{}
	for _, run := range slices.Backward(runs) {
		now := time.Now()
		last, known := s.tried[run.Run]
		switch {
		case ctx.Err() != nil, run.Waits(now):
			continue
		case run.MayHaveOwner(), !first && !isDue(&run, now, last):
		case run.Crashes >= maxCrashes:
			if last.pause != never {
				s.Logger.ErrorContext(ctx, "an unfinished run is not resumed, since its last processes died on it", "run", run.Run)
			}
			last, known = sweptRun{pause: never}, true
		default:
			last.pause = min(max(2*last.pause, firstPause), lastPause)
			last.next, known = now.Add(last.pause), true
			if err := s.Resume(ctx, &run); err != nil && !s.overtaken(ctx, run.Run, err) && ctx.Err() == nil {
				s.Logger.ErrorContext(ctx, "an unfinished run could not be resumed", "run", run.Run, "error", err)
			}
		}
		if known {
			tried[run.Run] = last
		}
	}
	s.tried = tried
}

// overtaken reports whether a run could not be resumed because, since it was listed,
// another process has claimed, ended or removed it.
func (s *Sweeper) overtaken(ctx context.Context, id string, failure error) bool {
	if errors.Is(failure, journal.ErrOwned) {
		return true
	}
	run, err := s.Store.Get(ctx, id)
	return errors.Is(err, journal.ErrNotFound) || err == nil && !run.Resumable
}

// never is the pause of a run that is left alone.
const never = -1

// isDue reports whether a run that has no owner, and does not just wait, should be resumed now.
func isDue(run *journal.Summary, now time.Time, last sweptRun) bool {
	lastTry := last.next.Add(-last.pause)
	newlyExpired := slices.ContainsFunc(run.Pending, func(p journal.Pending) bool {
		return p.Expired(now) && p.Expires.After(lastTry)
	})
	switch {
	case newlyExpired:
		return true
	case run.Status == journal.Failed && !run.Outage && !run.Owes:
		return false
	case run.Outage && now.Before(run.Updated.Add(firstPause)):
		return false
	}
	return !now.Before(last.next)
}
