package errand

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Turn is one run of a conversation, with what was said in it.
type Turn struct {
	journal.Summary
	// Messages is the part of the root agent's history that this turn added.
	Messages []chat.Message
}

// Transcript yields a run and the turns before it, newest first. It reads each from the store only
// when it is asked for. For a conversation's latest run, list it with [journal.Filter].
func (r *Runner) Transcript(ctx context.Context, run string) iter.Seq2[Turn, error] {
	return func(yield func(Turn, error) bool) {
		for run := run; run != ""; {
			turn, err := r.turn(ctx, run)
			if !yield(turn, storeError(err)) || err != nil {
				return
			}
			run = turn.Previous
		}
	}
}

func (r *Runner) turn(ctx context.Context, run string) (Turn, error) {
	if r.Store == nil {
		return Turn{}, errNoStore
	}
	summary, err := driver.Get(ctx, r.Store, run)
	if err != nil {
		return Turn{}, err
	}
	state, events, err := driver.Load(ctx, r.Store, run)
	if err != nil {
		return Turn{}, err
	}
	messages := state.Root.Describe().Messages
	if summary.Previous != "" && state.Run.Previous == "" {
		messages = messages[machine.CopiedMessages(events):]
	}
	return Turn{summary, messages}, nil
}

// Requests returns each request that the run has made, retries included, as its model got it.
func (r *Run) Requests(ctx context.Context) ([]journal.Request, error) {
	state, events, err := driver.LoadWhole(ctx, r.store, r.ID)
	if err == nil {
		err = driver.AddTurns(ctx, r.store, state, true) // the first of them has the instructions
	}
	if err != nil {
		return nil, storeError(err)
	}
	return machine.Requests(events, state), nil
}

// previousTurn returns the stored run that in continues, or nil if that is not in the runner's store.
func (r *Runner) previousTurn(ctx context.Context, in *Input) (*journal.Summary, error) {
	switch earlier := in.continued(); {
	case in.conversation() != "" && r.Store == nil:
		return nil, &ConfigError{errors.New("a conversation with an id needs a runner with a Store")}
	case in.conversation() != "":
		latest, err := latestTurn(ctx, r.Store, in.conversation())
		if err != nil || latest == nil || !latest.HandingOver {
			return latest, err
		}
		holder, err := driver.Holder(ctx, r.Store, latest.Run)
		return &holder, err
	case r.Store == nil || earlier == nil:
		return nil, nil
	default:
		stored, err := driver.Get(ctx, r.Store, earlier.Run)
		if errors.Is(err, journal.ErrNotFound) || err == nil && !stored.Created.Equal(earlier.created) {
			return nil, nil
		}
		if stored.HandingOver {
			_, err = driver.Holder(ctx, r.Store, stored.Run)
		}
		return &stored, err
	}
}

func latestTurn(ctx context.Context, store journal.Store, conversation string) (*journal.Summary, error) {
	turns, err := driver.List(ctx, store, journal.Filter{Conversation: conversation, Limit: 1})
	if err != nil || len(turns) == 0 {
		return nil, err
	}
	return &turns[0], nil
}

// follow ends the previous turn if it could be resumed, and makes opening the turn after it.
func (o *opening) follow(ctx context.Context, store journal.Store) (err error) {
	if o.in.KeepWaiting && o.previous.Resumable {
		o.handOver, err = driver.BeginHandOver(ctx, store, o.previous.Run, &o.Run)
	}
	if err != nil {
		return o.refuseIfOwned(err)
	}
	if o.handOver != nil {
		return o.handOver.Follow(ctx, store, &o.Opening)
	}
	state, events, err := supersede(ctx, store, o.previous.Run)
	if err == nil && state.MayReopen() {
		o.held, state, events, err = driver.ClaimEnded(ctx, store, o.previous.Run)
	}
	if err != nil {
		return o.refuseIfOwned(err)
	}
	return driver.Follow(ctx, store, &o.Opening, state, events)
}

func (o *opening) refuseIfOwned(err error) error {
	if errors.Is(err, journal.ErrOwned) {
		return driver.Refused(fmt.Errorf("run %s is still at work", o.previous.Run))
	}
	return err
}

// copy does the same for a run that is in another store, or in none, and so has to be copied.
func (o *opening) copy(ctx context.Context, earlier *Result) error {
	state, _, err := supersede(ctx, earlier.store, earlier.Run)
	if err == nil {
		err = driver.AddTurns(ctx, earlier.store, state, true)
	}
	if err == nil {
		err = driver.AddHistories(ctx, earlier.store, state, true)
	}
	if err != nil {
		return err
	}
	o.History, o.Run.Earlier = slices.Concat(state.Root.Messages, o.History), state.Earlier()
	o.Run.Guarded = state.GuardedNext()
	return nil
}

// supersede ends a run that could be resumed, which denies its parked calls, and loads it.
func supersede(ctx context.Context, store journal.Store, run string) (*machine.State, []Event, error) {
	state, events, err := driver.Load(ctx, store, run)
	if err != nil || !state.Resumable() {
		return state, events, err
	}
	if err := driver.Send(ctx, store, run, journal.Order{Supersede: true}); err != nil {
		return nil, nil, err
	}
	return driver.Load(ctx, store, run)
}
