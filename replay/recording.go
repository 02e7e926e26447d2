// Package replay turns a stored run into a test. [Export] makes a [Recording] of it. [Run] checks today's agents
// against that, with no model and no side effect, and [Live] does so with the real model. [Drill] says who would
// hear of each way in which each step can fail. [Fork] goes on from a step for real.
package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Recording is the journal of a run, with those of the turns before it. It holds real prompts, results and
// errors, unless they are taken out with [Recording.Redact]. It is safe for concurrent use.
type Recording struct {
	turns [][]journal.Event // oldest first
	masks []string          // that stand for redacted texts
}

// Export returns the recording of a stored run as it stands.
func Export(ctx context.Context, store journal.Store, run string) (*Recording, error) {
	r, seen := new(Recording), map[string]bool{}
	for run != "" {
		if seen[run] {
			return nil, fmt.Errorf("%w: run %s continues itself", journal.ErrDamaged, run)
		}
		state, events, err := driver.Load(ctx, store, run)
		if err != nil {
			return nil, err
		}
		r.turns = append(r.turns, events)
		seen[run], run = true, state.Run.Previous
	}
	if len(r.turns) == 0 {
		return nil, fmt.Errorf("%w: its id is empty", journal.ErrNotFound)
	}
	slices.Reverse(r.turns)
	return r, nil
}

// Events returns the run's journal, which must not be changed.
func (r *Recording) Events() []journal.Event { return r.turns[len(r.turns)-1] }

// Start returns how the run began, with its id and labels. It must not be changed.
func (r *Recording) Start() *journal.RunStart { return r.Events()[0].Run }

// Turns returns a recording of each turn up to this one, oldest first.
func (r *Recording) Turns() []*Recording {
	turns := make([]*Recording, len(r.turns))
	for i := range turns {
		turns[i] = &Recording{turns: r.turns[:i+1], masks: r.masks}
	}
	return turns
}

// Redacted reports whether any text has been taken out.
func (r *Recording) Redacted() bool { return len(r.masks) > 0 }

// check reports turns that are damaged, or that do not follow each other.
func (r *Recording) check() error {
	if len(r.turns) == 0 {
		return fmt.Errorf("%w: it has no run", journal.ErrDamaged)
	}
	previous, seen := "", map[string]bool{}
	for i, events := range r.turns {
		state, err := machine.Fold(events)
		if err != nil {
			return fmt.Errorf("turn %d: %w", i+1, err)
		}
		if err := journal.CheckAppend(state.Run.ID, 0, events); err != nil {
			return fmt.Errorf("%w: %w", journal.ErrDamaged, err)
		}
		if state.Run.Previous != previous || seen[state.Run.ID] {
			return fmt.Errorf("%w: run %q does not follow the turn before it", journal.ErrDamaged, state.Run.ID)
		}
		previous, seen[state.Run.ID] = state.Run.ID, true
	}
	return nil
}

// earlierTurns returns a store with the turns before the run.
func (r *Recording) earlierTurns(ctx context.Context) (journal.Store, error) {
	store := new(journal.Memory)
	for _, events := range r.turns[:len(r.turns)-1] {
		if err := create(ctx, store, events); err != nil {
			return nil, fmt.Errorf("%w: %w", journal.ErrDamaged, err)
		}
	}
	return store, nil
}

// create stores a run that has no owner.
func create(ctx context.Context, store journal.Store, events []journal.Event) error {
	lease, err := store.Create(ctx, events[0].Run.ID, events)
	if err != nil {
		return err
	}
	return lease.Release()
}
