package driver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A HandOver is a run that is passing its parked calls to the next turn. It holds the run's lease.
type HandOver struct {
	lease  journal.Lease
	state  *machine.State
	events []journal.Event
}

// BeginHandOver stops anything more from happening in a run. It returns nil if the run has nothing to hand over.
// next, if there is one yet, is the turn that would take it, and gets the labels for that.
func BeginHandOver(ctx context.Context, store journal.Store, run string, next *journal.RunStart) (*HandOver, error) {
	lease, state, events, err := Claim(ctx, store, run)
	if err != nil {
		return nil, err
	}
	read, err := recordLetters(ctx, lease, state)
	if err != nil || !state.CanHandOver() {
		return nil, errors.Join(err, lease.Release())
	}
	if next != nil {
		if next.Labels, err = state.LabelsToTakeOver(next); err != nil {
			return nil, errors.Join(Refused(err), lease.Release())
		}
	}
	m := machine.New(state, machine.Config{})
	m.BeginHandOver(Now())
	if err := Append(ctx, lease, m.Recorded()); err != nil {
		return nil, errors.Join(err, lease.Release())
	}
	return &HandOver{lease, state, slices.Concat(events, read, m.Recorded())}, nil
}

// Follow makes an opening the turn that takes over the run's parked calls.
func (h *HandOver) Follow(ctx context.Context, store journal.Store, o *machine.Opening) error {
	o.Carried = h.state.Carried(h.events)
	return Follow(ctx, store, o, h.state, h.events)
}

// End ends the run, once the next turn is stored, and releases it.
func (h *HandOver) End(ctx context.Context, next string) error {
	defer h.Release()
	m := machine.New(h.state, machine.Config{})
	m.EndHandOver(Now(), next)
	return Append(ctx, h.lease, m.Recorded())
}

// Release lets go of the run. If it has not been ended, whoever comes to it next does that.
func (h *HandOver) Release() { _ = h.lease.Release() } // at worst the lease runs out

// Follow makes an opening the turn after the run with the given state and events.
func Follow(
	ctx context.Context, store journal.Store, o *machine.Opening, previous *machine.State, events []journal.Event,
) (err error) {
	o.Run.Conversation = previous.Run.Conversation
	o.Run.Turn = max(previous.Run.Turn, 1) + 1
	o.Run.Previous = previous.Run.ID
	o.Run.Earlier = previous.Unsettled()
	o.Run.Reads = previous.NextReads()
	o.Run.Guarded = previous.GuardedNext()
	turns := o.Run.Reads
	if o.Carried != nil && previous.NamesOldTask() {
		turns = 0
	}
	o.Past, err = readNextPast(ctx, store, events, turns)
	if err == nil {
		recent.keep(&o.Run, o.Past)
	}
	return err
}

// Holder returns the run that has a run's parked calls now: that one, or the later turn that took them over.
func Holder(ctx context.Context, store journal.Store, run string) (journal.Summary, error) {
	for {
		summary, err := Get(ctx, store, run)
		switch {
		case err != nil, summary.Next == "" && !summary.HandingOver:
			return summary, err
		case summary.Next != "":
			run = summary.Next
		case summary.Live:
			err = Wait(ctx, store, run, summary.Seq)
		default:
			err = finishHandOver(ctx, store, run)
		}
		if err != nil && !errors.Is(err, journal.ErrOwned) {
			return summary, err
		}
	}
}

// finishHandOver does what a process left undone. If it did not store the next turn, the calls pass to
// one that has no prompt, and that waits to be resumed.
func finishHandOver(ctx context.Context, store journal.Store, run string) error {
	h, err := BeginHandOver(ctx, store, run, nil)
	if h == nil {
		return err
	}
	defer h.Release()
	o := machine.Opening{Run: NewRun()}
	o.Run.Labels = maps.Clone(h.state.Run.Labels)
	delete(o.Run.Labels, machine.LabelMessage)
	if err := h.Follow(ctx, store, &o); err != nil {
		return err
	}
	m := machine.New(nil, machine.Config{Agent: &machine.Agent{Name: h.state.Run.Agent}})
	m.Start(Now(), o)
	lease, err := create(ctx, store, o.Run.ID, m.Recorded())
	if err == nil {
		_ = lease.Release() // at worst it runs out
	} else if !errors.Is(err, journal.ErrContinued) {
		return err
	}
	next, err := List(ctx, store, journal.Filter{Previous: run, Conversation: o.Run.Conversation})
	if err != nil || len(next) == 0 {
		return errors.Join(err, fmt.Errorf("the turn after run %s was not found", run))
	}
	return h.End(ctx, next[0].Run)
}

// NewRun returns the start of a conversation's first turn, with random ids.
func NewRun() journal.RunStart {
	return journal.RunStart{ID: RandomID(), Conversation: RandomID(), Turn: 1, Seed: rand.Uint64(), Nonce: RandomID()}
}

// RandomID returns an id for a run or a conversation.
func RandomID() string { return fmt.Sprintf("%016x", rand.Uint64()) }
