package errand

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// Resume goes on with a stored run that is suspended, stopped or crashed, and waits for it.
// It repeats no finished request or tool.
//
// If a later turn has taken over the run's parked calls, that turn is resumed.
//
// The decisions apply first, all or none: one that is unknown, already made or of the wrong kind
// gives an error that wraps [ErrRefused]. If another process is working on the run, it is sent the
// decisions and Resume waits for it; with none to send, the error wraps [journal.ErrOwned].
func (r *Runner) Resume(ctx context.Context, id string, decisions ...Decision) (*Result, error) {
	run, err := r.Reopen(ctx, id, decisions...)
	return waitOrLoad(ctx, r.Store, id, run, err)
}

// Reopen is like [Runner.Resume], but returns a handle at once.
func (r *Runner) Reopen(ctx context.Context, id string, decisions ...Decision) (*Run, error) {
	if r.Store == nil {
		return nil, errNoStore
	}
	return r.reopen(ctx, r.Store, id, machine.Resumption{Decisions: decisions})
}

// ResumeFailed is like [Runner.Resume] for the run of a plan, which may have ended. It also tries again each
// item, agent and call in it that did not succeed, from the step that failed and with its limits afresh.
// A call that needed approval needs it again. A task that was cancelled by its own id stays so.
func (r *Runner) ResumeFailed(ctx context.Context, id string, decisions ...Decision) (*Result, error) {
	run, err := r.ReopenFailed(ctx, id, decisions...)
	return waitOrLoad(ctx, r.Store, id, run, err)
}

// ReopenFailed is like [Runner.ResumeFailed], but returns a handle at once.
func (r *Runner) ReopenFailed(ctx context.Context, id string, decisions ...Decision) (*Run, error) {
	if r.Store == nil {
		return nil, errNoStore
	}
	if err := refuseIfContinued(ctx, r.Store, id); err != nil {
		return nil, err
	}
	return r.reopen(ctx, r.Store, id, machine.Resumption{Decisions: decisions, Failed: true})
}

func refuseIfContinued(ctx context.Context, store journal.Store, id string) error {
	next, err := driver.List(ctx, store, journal.Filter{Previous: id, Limit: 1})
	if err != nil || len(next) == 0 {
		return storeError(err)
	}
	return driver.Refused(fmt.Errorf("run %s has gone on from the answer of run %s", next[0].Run, id))
}

var errNoStore = &ConfigError{errors.New("the runner has no Store to find the run in")}

func (r *Runner) reopen(ctx context.Context, store journal.Store, id string, how machine.Resumption) (*Run, error) {
	if err := ctx.Err(); err != nil { // to go on would be to start the run's work, only to cancel it for good
		return nil, err
	}
	var run *Run
	err := atHolder(ctx, store, id, func(holder *journal.Summary) (err error) {
		run, err = r.reopenStored(ctx, store, holder, how)
		return err
	})
	return run, err
}

// atHolder calls do with the run that has another's parked calls. If that is refused because a later
// turn has taken them over meanwhile, it calls do again with that turn.
func atHolder(ctx context.Context, store journal.Store, id string, do func(*journal.Summary) error) (refusal error) {
	for {
		holder, err := driver.Holder(ctx, store, id)
		switch {
		case refusal != nil && (err != nil || holder.Run == id):
			return refusal
		case err != nil:
			return storeError(err)
		}
		id, refusal = holder.Run, do(&holder)
		if !errors.Is(refusal, ErrRefused) && !errors.Is(refusal, journal.ErrOwned) {
			return refusal
		}
	}
}

func (r *Runner) reopenStored(
	ctx context.Context, store journal.Store, stored *journal.Summary, how machine.Resumption,
) (*Run, error) {
	id := stored.Run
	agent, release, err := r.compile(ctx, &journal.RunStart{ID: id, Labels: stored.Labels})
	if err != nil {
		return nil, err
	}
	run := &Run{ID: id, ctx: ctx, runner: r, store: store}
	defer func() {
		if run.session == nil {
			release()
		}
	}()
	lease, state, past, err := driver.Claim(ctx, store, id)
	if errors.Is(err, journal.ErrOwned) && len(how.Decisions) > 0 && !how.Failed {
		if err := run.order(ctx, journal.Order{Decisions: how.Decisions}); err != nil {
			return nil, err
		}
		// The owner may have let go meanwhile, leaving the decisions recorded but not acted on.
		if lease, state, past, err = driver.ClaimIdle(ctx, store, id); err == nil && lease == nil {
			return run, nil
		}
		how.Decisions = nil
	}
	if err != nil {
		return nil, storeError(err)
	}
	if how.Failed { // a turn may have started just before the claim
		if err := refuseIfContinued(ctx, store, id); err != nil {
			return nil, errors.Join(err, lease.Release())
		}
	}
	if r.Engine != nil {
		if err := run.client().Resume(ctx, lease, state, how); err != nil {
			return nil, err
		}
		return run, nil
	}
	if err := driver.AddPast(ctx, store, state); err != nil {
		return nil, errors.Join(storeError(err), lease.Release())
	}
	rules, config := r.configure(ctx, state.Run, past, agent, release)
	m := machine.New(state, rules)
	if err = m.ResumeWith(driver.Now(), how); err != nil {
		if f, ok := errors.AsType[*Failure](err); ok {
			return nil, errors.Join(errorOf(f), lease.Release())
		}
		return nil, errors.Join(driver.Refused(err), lease.Release())
	}
	run.session = driver.Resume(ctx, store, lease, past, m, config)
	return run, nil
}

// Attach returns a handle on a stored run, whether it is live in any process, suspended or
// ended. It needs no Agent, and starts nothing. ctx bounds only the handle's Wait.
func (r *Runner) Attach(ctx context.Context, id string) (*Run, error) {
	if r.Store == nil {
		return nil, errNoStore
	}
	if _, err := driver.Get(ctx, r.Store, id); err != nil {
		return nil, storeError(err)
	}
	return &Run{ID: id, ctx: ctx, runner: r, store: r.Store}, nil
}

// waitAtHolder is [Run.Wait]. If r only watches a run whose calls then pass to a later turn, it waits for that.
func (r *Run) waitAtHolder() (*Result, error) {
	res, err := r.Wait()
	if r.session != nil {
		return res, err
	}
	if holder, unread := driver.Holder(r.ctx, r.store, r.ID); unread == nil && holder.Run != r.ID {
		return (&Run{ID: holder.Run, ctx: r.ctx, runner: r.runner, store: r.store}).waitAtHolder()
	}
	return res, err
}

// waitOrLoad waits for a run that was reopened. If it was not, it returns err with the run as it stands.
func waitOrLoad(ctx context.Context, store journal.Store, id string, run *Run, err error) (*Result, error) {
	if err == nil {
		return run.waitAtHolder()
	}
	if f, ok := errors.AsType[*Failure](err); store != nil && (!ok || f.Kind != journal.StoreFailure) {
		// even if that has ended, but not for long
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if holder, holderErr := driver.Holder(ctx, store, id); holderErr == nil {
			id = holder.Run
		}
		if state, _, loadErr := driver.LoadWhole(ctx, store, id); loadErr == nil {
			return newResult(state, store), err
		}
	}
	return &Result{Run: id, Status: journal.Failed}, err
}
