package driver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// Refused marks the machine's reason for not taking an order.
func Refused(reason error) error { return fmt.Errorf("%w: %w", journal.ErrRefused, reason) }

// StoreFailure describes an error from a store.
func StoreFailure(err error) *journal.Failure {
	return &journal.Failure{
		Kind: journal.StoreFailure, Message: "store: " + err.Error(), Public: "the run's store failed", Err: err,
	}
}

// Load reads and folds a run's journal.
func Load(ctx context.Context, store journal.Store, run string) (*machine.State, []journal.Event, error) {
	events, err := readEvents(ctx, store, run, 0)
	if err != nil {
		return nil, nil, err
	}
	state, err := machine.Fold(events)
	if err == nil && journal.CheckAppend(run, 0, events[:1]) != nil {
		err = fmt.Errorf("%w: it is that of run %.40q", journal.ErrDamaged, state.Run.ID)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("run %s: %w", run, err)
	}
	if state.Run.Conversation == "" { // in format 1, only the store knows it
		summary, err := Get(ctx, store, run)
		if err != nil {
			return nil, nil, err
		}
		state.Run = new(*state.Run)
		state.Run.Conversation, state.Run.Turn = summary.Conversation, summary.Turn
	}
	return state, events, nil
}

// Claim takes a run over and loads it. A journal that cannot be read is not claimed.
func Claim(
	ctx context.Context, store journal.Store, run string,
) (journal.Lease, *machine.State, []journal.Event, error) {
	state, events, err := Load(ctx, store, run)
	if err != nil {
		return nil, nil, nil, err
	}
	lease, err := retryRead(ctx, func() (journal.Lease, error) { return store.Claim(ctx, run) })
	if err != nil {
		return nil, nil, nil, err
	}
	more, err := readEvents(ctx, store, run, state.Seq)
	for i := 0; i < len(more) && err == nil; i++ {
		err = state.Apply(&more[i])
	}
	if err != nil {
		return nil, nil, nil, errors.Join(err, lease.Release())
	}
	return lease, state, append(events[:len(events):len(events)], more...), nil
}

// Wait is the store's, riding out an outage.
func Wait(ctx context.Context, store journal.Store, run string, after int) error {
	return retryStore(ctx, func() error { return store.Wait(ctx, run, after) })
}

// Follow yields a run's stored events past after, for as long as it has a live owner or its engine has it in hand.
func (c Client) Follow(ctx context.Context, run string, after int) iter.Seq2[journal.Event, error] {
	return func(yield func(journal.Event, error) bool) {
		for {
			err := retryStore(ctx, func() error { return c.wait(ctx, run, after) })
			var events []journal.Event
			if err == nil {
				events, err = readEvents(ctx, c.Store, run, after)
			}
			if err != nil {
				yield(journal.Event{}, err)
				return
			}
			if len(events) == 0 {
				return
			}
			for _, e := range events {
				after = e.Seq
				if !yield(e, nil) {
					return
				}
			}
		}
	}
}

// Send gives an order to a run wherever it is, and returns once its effects are durable. If the
// run has an owner, the order goes through its inbox. If not, it is recorded, but starts nothing.
func Send(ctx context.Context, store journal.Store, run string, o journal.Order) error {
	return Deliver(ctx, store, run, journal.Letter{ID: rand.Text(), Order: o})
}

// Deliver is [Send] for a letter that may have been sent before. It takes effect once, and a repeat
// gets the same answer.
func Deliver(ctx context.Context, store journal.Store, run string, letter journal.Letter) error {
	state, events, err := Load(ctx, store, run)
	if err != nil {
		return err
	}
	if read, refusal := Answer(letter.ID, events...); read {
		return refusal
	}
	if err := machine.New(state, machine.Config{}).Refusal(Now(), letter.Order); err != nil {
		return Refused(err)
	}
	if err := post(ctx, store, run, letter); err != nil {
		return err
	}
	for after := state.Seq; ; {
		for e, err := range (Client{Store: store}).Follow(ctx, run, after) {
			if err != nil {
				return err
			}
			if read, refusal := Answer(letter.ID, e); read {
				return refusal
			}
			after = e.Seq
		}
		if err := readInbox(ctx, store, run); err != nil && !errors.Is(err, journal.ErrOwned) {
			return err
		}
	}
}

// Answer reports whether events show that a letter was read, and why its order was refused, if it was.
func Answer(letter string, events ...journal.Event) (read bool, refusal error) {
	for i := range events {
		switch e := &events[i]; {
		case e.Letter == letter && e.Text != "":
			return true, Refused(errors.New(e.Text))
		case e.Letter == letter:
			return true, nil
		}
	}
	return false, nil
}

// readInbox records the letters of a run that has no owner.
func readInbox(ctx context.Context, store journal.Store, run string) error {
	lease, state, _, err := Claim(ctx, store, run)
	if err != nil {
		return err
	}
	_, err = recordLetters(ctx, lease, state)
	_ = lease.Release() // what was appended stands, and at worst the lease runs out
	return err
}

// recordLetters acts on the letters of a claimed run without starting anything, and returns the new events.
func recordLetters(ctx context.Context, lease journal.Lease, state *machine.State) ([]journal.Event, error) {
	m, now := machine.New(state, machine.Config{Durable: true}), Now()
	if err := readLetters(ctx, lease, m, now); err != nil {
		return nil, err
	}
	events := m.Flush(now).Events
	return events, Append(ctx, lease, events)
}

func readLetters(ctx context.Context, lease journal.Lease, m *machine.Machine, now time.Time) error {
	letters, err := retryRead(ctx, func() ([]journal.Letter, error) { return lease.Letters(ctx) })
	for _, letter := range letters {
		if letter.Report == nil {
			m.Read(now, letter)
		}
	}
	return err
}

// ClaimEnded claims a run that has ended, so that it stays so. If it has gone on meanwhile, the error is
// [journal.ErrOwned].
func ClaimEnded(
	ctx context.Context, store journal.Store, run string,
) (journal.Lease, *machine.State, []journal.Event, error) {
	for {
		lease, state, events, err := Claim(ctx, store, run)
		if err == nil && state.Resumable() {
			return nil, nil, nil, errors.Join(journal.ErrOwned, lease.Release())
		}
		if !errors.Is(err, journal.ErrOwned) {
			return lease, state, events, err
		}
		summary, err := Get(ctx, store, run)
		if err != nil || summary.Resumable {
			return nil, nil, nil, cmp.Or(err, journal.ErrOwned)
		}
		if err := Wait(ctx, store, run, summary.Seq); err != nil {
			return nil, nil, nil, err
		}
	}
}

// ClaimIdle claims a run that has just been sent decisions, if nobody is going to act on them.
// It returns no lease if the run is at work elsewhere, or has ended.
func ClaimIdle(
	ctx context.Context, store journal.Store, run string,
) (journal.Lease, *machine.State, []journal.Event, error) {
	for {
		state, _, err := Load(ctx, store, run)
		if err != nil || !state.Resumable() {
			return nil, nil, nil, err
		}
		lease, claimed, events, err := Claim(ctx, store, run)
		switch {
		case err == nil && !claimed.Resumable():
			return nil, nil, nil, lease.Release()
		case !errors.Is(err, journal.ErrOwned):
			return lease, claimed, events, err
		case state.Status == journal.Running:
			return nil, nil, nil, nil
		}
		// The owner is only recording letters, or about to let go or to resume.
		if err := Wait(ctx, store, run, state.Seq); err != nil {
			return nil, nil, nil, err
		}
	}
}
