package thread

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui/internal/public"
)

// patience is how long a new message waits for a run that it may not cancel.
const patience = time.Minute

var (
	errShared = public.Refuse(http.StatusConflict,
		"that would lose a call that somebody else decides, or that was kept waiting: send a new message instead")
	errAtWork = public.Refuse(http.StatusConflict,
		"this thread is at work on a call that must not be cancelled: send the message again later")
)

// close readies the newest run for another to follow or replace it, and reports whether that one is to take over
// its open calls. It keeps the answers that came with the new message.
func (t *thread) close(ctx context.Context, req *public.Request, replaced bool) (takeOver bool, err error) {
	newest := t.newest()
	shared, err := t.shared(ctx)
	if err != nil {
		return false, err
	}
	if shared && replaced {
		return false, errShared
	}
	takeOver = shared || req.KeepWaiting && !replaced && len(newest.Pending) > 0
	decisions := t.decisions(req)
	if !takeOver {
		decisions = slices.DeleteFunc(decisions, func(d errand.Decision) bool { return d.Verdict == journal.Approve })
	} else if !req.KeepWaiting {
		decisions = append(decisions, t.refusals(decisions)...)
	}
	switch err := t.record(ctx, decisions); {
	case err != nil:
		return false, err
	case takeOver:
		return true, t.outwait(ctx)
	case newest.Resumable && (newest.Live || replaced):
		return false, t.cancel(ctx)
	}
	return false, nil
}

// shared reports whether the newest run is unfinished, and has a call that somebody else has decided or is to.
func (t *thread) shared(ctx context.Context) (bool, error) {
	if !t.newest().Resumable {
		return false, nil
	}
	events, err := t.runner.Store.Events(ctx, t.newest().Run, 0)
	return slices.ContainsFunc(events, func(e journal.Event) bool {
		if d := e.Decision; d != nil {
			return (d.Verdict == journal.Approve || d.Verdict == journal.Supply) && d.By != t.caller
		}
		return e.Kind == journal.CallParked && !t.mayDecide(*e.Pending)
	}), err
}

// refusals returns decisions that refuse the caller's own parked calls, except those that have one.
func (t *thread) refusals(made []errand.Decision) (refusals []errand.Decision) {
	for _, p := range t.newest().Pending {
		decided := slices.ContainsFunc(made, func(d errand.Decision) bool { return d.ID == p.ID })
		if decided || !t.mayDecide(p) || p.Expired(time.Now()) {
			continue
		}
		d := errand.Decision{ID: p.ID, Verdict: journal.Deny, Text: "the user sent a new message instead.", By: t.caller}
		if p.Kind == journal.NeedsResult {
			d.Verdict = journal.Fail
		}
		refusals = append(refusals, d)
	}
	return refusals
}

// record gives decisions to the newest run, and starts nothing.
func (t *thread) record(ctx context.Context, decisions []errand.Decision) error {
	if len(decisions) == 0 {
		return nil
	}
	run, err := t.runner.Attach(ctx, t.newest().Run)
	if err == nil {
		err = run.Decide(ctx, decisions...)
	}
	if errors.Is(err, errand.ErrRefused) { // they came too late
		return nil
	}
	return err
}

// outwait waits until no process is at work on the newest run.
func (t *thread) outwait(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errAtWork)
	defer cancel()
	for {
		run, err := t.runner.Store.Get(ctx, t.newest().Run)
		if err == nil && run.Live {
			err = t.runner.Store.Wait(ctx, run.Run, run.Seq)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil || !run.Live {
			return err
		}
	}
}

// stop cancels the newest run, unless that would also end what an earlier turn left for somebody else to decide.
func (t *thread) stop(ctx context.Context) error {
	if len(t.holders()) > 1 {
		if shared, err := t.shared(ctx); err != nil {
			return err
		} else if shared {
			return errShared
		}
	}
	return t.cancel(ctx)
}

// cancel cancels the newest run, and waits until it has ended.
func (t *thread) cancel(ctx context.Context) error {
	run, err := t.runs.Attach(ctx, t.runner, t.newest().Run)
	if err == nil {
		err = run.Cancel(ctx, journal.Root, true)
	}
	if err != nil && !errors.Is(err, errand.ErrRefused) { // it may have just ended
		return err
	}
	for _, err := range run.Events(ctx, t.newest().Seq) {
		if err != nil {
			return err
		}
	}
	return nil
}
