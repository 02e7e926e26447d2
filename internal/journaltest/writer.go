// Package journaltest writes journals for the tests of stores.
package journaltest

import (
	"slices"
	"testing"
	"time"

	"github.com/errand-go/errand/journal"
)

// A Writer numbers events and appends them to a run. Its methods end the test if they fail.
type Writer struct {
	Lease  journal.Lease
	Events []journal.Event // all so far
	t      testing.TB
}

// Start creates a run, which is released when the test ends.
func Start(t testing.TB, store journal.Store, run string, labels map[string]string, events ...journal.Event) *Writer {
	t.Helper()
	w := &Writer{t: t}
	w.Events = w.Next(append([]journal.Event{Started(run, labels)}, events...)...)
	lease, err := store.Create(t.Context(), run, slices.Clone(w.Events))
	if err != nil {
		t.Fatalf("Create(%q): %v", run, err)
	}
	w.Lease = lease
	t.Cleanup(w.Release)
	return w
}

// Next returns events numbered to follow those appended so far.
func (w *Writer) Next(events ...journal.Event) []journal.Event {
	events = slices.Clone(events)
	for i := range events {
		events[i].Seq = len(w.Events) + 1 + i
		events[i].Time = epoch.Add(time.Duration(events[i].Seq) * time.Millisecond)
	}
	return events
}

// Append appends events.
func (w *Writer) Append(events ...journal.Event) {
	w.t.Helper()
	events = w.Next(events...)
	if err := w.Lease.Append(w.t.Context(), events); err != nil {
		w.t.Fatalf("Append: %v", err)
	}
	w.Events = append(w.Events, events...)
}

// Claim takes the run through store, and returns a writer that goes on from w.
func (w *Writer) Claim(store journal.Store) *Writer {
	w.t.Helper()
	lease, err := store.Claim(w.t.Context(), w.Events[0].Run.ID)
	if err != nil {
		w.t.Fatalf("Claim: %v", err)
	}
	next := &Writer{Lease: lease, Events: slices.Clone(w.Events), t: w.t}
	w.t.Cleanup(next.Release)
	return next
}

// Release releases the run.
func (w *Writer) Release() {
	w.t.Helper()
	if err := w.Lease.Release(); err != nil {
		w.t.Errorf("Release: %v", err)
	}
}

// Watch returns a channel that holds a value once the lease has been notified.
func (w *Writer) Watch() <-chan struct{} {
	notified := make(chan struct{}, 1)
	w.Lease.Watch(func() {
		select {
		case notified <- struct{}{}:
		default:
		}
	})
	return notified
}
