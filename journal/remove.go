package journal

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A Removal chooses what [Remove] removes. It must set at least one field, and all that are set must hold.
type Removal struct {
	Conversation string
	Labels       map[string]string
	// OlderThan chooses conversations whose last turn, in any of their branches, had its last event before it.
	OlderThan time.Time
}

// Remove removes the chosen runs, and all that continue them, in branches too. It returns their ids.
// If one of them has a live owner it fails with [ErrOwned], and removes none.
func Remove(ctx context.Context, store Store, r Removal) (removed []string, err error) {
	if r.Conversation == "" && len(r.Labels) == 0 && r.OlderThan.IsZero() {
		return nil, errors.New("a removal must name a conversation, labels or an age")
	}
	chosen, err := store.List(ctx, Filter{Conversation: r.Conversation, Labels: r.Labels, Until: r.OlderThan})
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, first := range slices.Backward(chosen) {
		if seen[first.Run] {
			continue
		}
		family, err := withSuccessors(ctx, store, first)
		if err != nil {
			return nil, err
		}
		recent := slices.ContainsFunc(family, func(run Summary) bool {
			return !r.OlderThan.IsZero() && !run.Updated.Before(r.OlderThan)
		})
		for _, run := range family {
			// An old branch of a conversation that stays is judged by itself.
			seen[run.Run] = !recent || run.Conversation == first.Conversation
			if !recent {
				removed = append(removed, run.Run)
			}
		}
	}
	slices.Reverse(removed)
	if err := store.Delete(ctx, removed...); err != nil {
		return nil, err
	}
	return removed, nil
}

// withSuccessors returns a run and all that build on it, each after the run that it continues.
func withSuccessors(ctx context.Context, store Store, first Summary) ([]Summary, error) {
	family := []Summary{first}
	for i := 0; i < len(family); i++ {
		next, err := store.List(ctx, Filter{Previous: family[i].Run})
		if err != nil {
			return nil, err
		}
		family = append(family, next...)
	}
	return family, nil
}
