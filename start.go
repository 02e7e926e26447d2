package errand

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// An opening is a run that is about to start.
type opening struct {
	machine.Opening
	in       *Input
	previous *journal.Summary // the turn before it, if that is in its store
	handOver *driver.HandOver // of that turn's parked calls
	held     journal.Lease    // on that turn, if it is a plan's whose failures could be tried again
}

// release lets go of the previous turn.
func (o *opening) release() {
	if o.handOver != nil {
		o.handOver.Release()
	}
	if o.held != nil {
		_ = o.held.Release() // at worst the lease runs out
	}
}

// newOpening gives a run its id and labels. It changes nothing in the store.
func (r *Runner) newOpening(ctx context.Context, in *Input) (o *opening, err error) {
	o = &opening{in: in}
	o.Run = driver.NewRun()
	o.Run.ID, o.Run.Conversation = cmp.Or(in.ID, o.Run.ID), cmp.Or(in.conversation(), o.Run.Conversation)
	o.History, o.Prompt, o.Compact = in.ownHistory(), in.message(), in.Compact
	o.previous, err = r.previousTurn(ctx, in)
	if err != nil {
		return nil, storeError(err)
	}
	o.Run.Labels = machine.InheritLabels(in.inherited(), in.Labels)
	if in.conversation() != "" && o.previous != nil {
		if key := machine.ChangedLabel(o.previous.Labels, o.Run.Labels); key != "" {
			return nil, fmt.Errorf("%w: conversation %q has another value for the label %q", ErrConflict, in.conversation(), key)
		}
		o.Run.Labels = machine.InheritLabels(o.previous.Labels, o.Run.Labels)
	}
	if outer := executionFrom(ctx); outer != nil && r.Store == nil {
		o.Run.Labels, err = labelsWithin(o.Run.Labels, outer.call().Labels)
	}
	return o, err
}

// start stores a run and sets it going. If the store has its id, the error wraps [journal.ErrExists].
func (r *Runner) start(run *Run, o *opening, agent *machine.Agent, release func()) error {
	ctx, in := run.ctx, o.in
	o.Run.Agent = agent.Name
	if in.ID != "" { // before anything is done to the run that it continues
		if _, err := driver.Get(ctx, run.store, in.ID); !errors.Is(err, journal.ErrNotFound) {
			return cmp.Or(err, journal.ErrExists)
		}
	}
	var err error
	defer o.release()
	switch {
	case in.KeepWaiting && in.continued() != nil && in.continued().Resumable && (o.previous == nil || o.branches()):
		err = &ConfigError{errors.New("only the next turn of a stored conversation can keep its calls waiting")}
	case in.conversation() != "" && o.previous != nil && len(in.History) > 0:
		err = &ConfigError{fmt.Errorf("conversation %q has begun, so it takes no History", in.conversation())}
	case o.previous != nil && o.previous.Status == journal.Running && r.Engine != nil:
		err = driver.Refused(fmt.Errorf("run %s is still at work, or waits for a worker", o.previous.Run))
	case o.previous != nil:
		err = o.follow(ctx, run.store)
		if o.branches() {
			o.branch()
		}
	case in.continued() != nil:
		err = o.copy(ctx, in.continued())
		if err == nil && (r.Store != nil || machine.Branches(in.continued().Labels, o.Run.Labels)) {
			o.branch()
		}
	}
	if err != nil {
		return err
	}
	err = r.create(run, o, agent, release)
	switch {
	case err == nil && o.handOver != nil:
		_ = o.handOver.End(context.WithoutCancel(ctx), run.ID) // if that fails, whoever next comes to that run does it
		return nil
	case !errors.Is(err, journal.ErrContinued):
		return err
	case in.conversation() != "" || o.handOver != nil:
		return driver.Refused(fmt.Errorf("another turn of conversation %q started first", o.Run.Conversation))
	}
	o.branch() // since it continues an earlier turn
	return r.create(run, o, agent, release)
}

// branches reports whether the run leaves the conversation of the turn that it continues, whatever else follows that.
func (o *opening) branches() bool {
	return o.in.conversation() == "" && machine.Branches(o.previous.Labels, o.Run.Labels)
}

// branch makes the run the first of a new conversation, which has no grants.
func (o *opening) branch() {
	o.Run.Conversation = driver.RandomID()
	if o.Run.Earlier != nil {
		o.Run.Earlier.Grants = nil
	}
}

func (r *Runner) create(run *Run, o *opening, agent *machine.Agent, release func()) (err error) {
	if r.Engine != nil {
		return run.client().Start(run.ctx, agent, o.Opening)
	}
	rules, config := r.configure(run.ctx, &o.Run, nil, agent, release)
	m := machine.New(nil, rules)
	m.Start(driver.Now(), o.Opening)
	if run.ctx.Err() != nil {
		m.ContextEnded(m.Now())
	}
	run.session, err = driver.Create(run.ctx, run.store, m, config)
	return err
}

// checkSame returns a conflict unless the stored run was started with the given input.
func (r *Run) checkSame(in *machine.Input) error {
	_, events, err := driver.Load(r.ctx, r.store, r.ID)
	if err == nil && !in.Started(events) {
		return fmt.Errorf("%w: run %q was started with another agent, input or labels", ErrConflict, r.ID)
	}
	return err
}
