package journal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// ThreadLabel is the label that all the runs of one chat thread share, those that an edit replaced included.
const ThreadLabel = "errand.thread_key"

// ClientToolsLabel is the label of a run that has tools from a chat client.
const ClientToolsLabel = "errand.client_tools"

// EachLabel is the label of a run whose agent answers each of many prompts by itself.
const EachLabel = "errand.each"

// A Removal chooses what [Remove] removes. It must set at least one field, and all that are set must hold.
type Removal struct {
	Conversation string
	Labels       map[string]string
	// OlderThan chooses conversations whose last turn, in any of their branches, had its last event before it.
	OlderThan time.Time
}

// Remove removes the chosen runs, the rest of their chat threads, and all that continue those, in branches
// too. It returns their ids. If one of them has a live owner it fails with [ErrOwned], and removes none.
func Remove(ctx context.Context, store Store, r Removal) (removed []string, err error) {
	if r.Conversation == "" && len(r.Labels) == 0 && r.OlderThan.IsZero() {
		return nil, errors.New("a removal must name a conversation, labels or an age")
	}
	for range 3 { // another process may remove or continue one of the runs meanwhile
		removed, err = r.choose(ctx, store)
		if err == nil {
			err = store.Delete(ctx, removed...)
		}
		if !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrContinued) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return removed, nil
}

// choose returns the ids of the runs to remove, each before the run that it continues.
func (r Removal) choose(ctx context.Context, store Store) (ids []string, err error) {
	matches, err := store.List(ctx, Filter{Conversation: r.Conversation, Labels: r.Labels, Until: r.OlderThan})
	if err != nil {
		return nil, err
	}
	isRecent := func(run Summary) bool { return !r.OlderThan.IsZero() && !run.Updated.Before(r.OlderThan) }
	going, staying := map[string]Summary{}, map[string]bool{}
	for _, first := range slices.Backward(matches) {
		if _, chosen := going[first.Run]; chosen || staying[first.Conversation] {
			continue
		}
		family, err := familyOf(ctx, store, first)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(family, isRecent) {
			staying[first.Conversation] = true // an old branch of it is judged by itself
			continue
		}
		for _, run := range family {
			going[run.Run] = run
		}
	}
	lastFirst := func(a, b Summary) int { return cmp.Or(b.Turn-a.Turn, cmp.Compare(a.Run, b.Run)) }
	for _, run := range slices.SortedFunc(maps.Values(going), lastFirst) {
		ids = append(ids, run.Run)
	}
	return ids, nil
}

// familyOf returns a run, all that build on it, and all in the same chat thread as any of those.
func familyOf(ctx context.Context, store Store, first Summary) ([]Summary, error) {
	family, known, threads := []Summary{first}, map[string]bool{first.Run: true}, map[string]bool{"": true}
	for i := 0; i < len(family); i++ {
		filters := []Filter{{Previous: family[i].Run}}
		if thread := family[i].Labels[ThreadLabel]; !threads[thread] {
			threads[thread] = true
			filters = append(filters, Filter{Labels: map[string]string{ThreadLabel: thread}})
		}
		for _, filter := range filters {
			relatives, err := store.List(ctx, filter)
			if err != nil {
				return nil, err
			}
			for _, run := range relatives {
				if !known[run.Run] {
					known[run.Run] = true
					family = append(family, run)
				}
			}
		}
	}
	return family, nil
}
