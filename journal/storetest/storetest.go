// Package storetest checks that an implementation of [journal.Store] keeps its contract.
package storetest

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/errand-go/errand/journal"
)

// A Subject is an empty store to test.
type Subject struct {
	Store journal.Store
	// Peer is the same store as another process sees it. If it is nil, Store stands in.
	Peer journal.Store
	// Freeze makes the owners of runs in Store look dead to Peer, though their leases can
	// still be called. If it is nil, the tests of takeovers are skipped.
	Freeze func()
}

// Run runs every test, each on a new subject from open.
func Run(t *testing.T, open func(t *testing.T) Subject) {
	for _, test := range slices.Concat(journalTests, ownerTests, inboxTests, listTests) {
		t.Run(test.name, func(t *testing.T) {
			s := &suite{T: t, Subject: open(t)}
			if s.Peer == nil {
				s.Peer = s.Store
			}
			test.run(s)
		})
	}
}

type test struct {
	name string
	run  func(*suite)
}

type suite struct {
	*testing.T
	Subject
}

const (
	patience = 10 * time.Second       // for what must happen
	quiet    = 250 * time.Millisecond // for what must not
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 123456789, time.UTC)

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
	w.Events = w.Next(append([]journal.Event{opening(run, labels)}, events...)...)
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

func opening(run string, labels map[string]string) journal.Event {
	return journal.Event{Seq: 1, Time: epoch, Kind: journal.RunStarted,
		Run: &journal.RunStart{Version: journal.Version, ID: run, Agent: "lead", Prompt: "Refund order 7", Labels: labels, Seed: 1<<64 - 1}}
}

// Told returns an event that holds text.
func Told(text string) journal.Event {
	return journal.Event{Kind: journal.TaskTold, Task: journal.Root, Text: text}
}

// Parked returns an event that parks a call.
func Parked(id string) journal.Event {
	return journal.Event{Kind: journal.CallParked, Task: journal.Root, Call: "c1", Pending: &journal.Pending{
		ID: id, Kind: journal.NeedsApproval, Agent: "lead", Task: journal.Root, Call: "c1", Tool: "pay", Args: []byte(`{"cents":1e2,"to":"\u00e9<"}`)}}
}

// Decided returns an event that approves a parked call.
func Decided(id string) journal.Event {
	return journal.Event{Kind: journal.CallDecided, Task: journal.Root, Call: "c1", Decision: &journal.Decision{ID: id, Verdict: journal.Approve}}
}

// Read returns an event that answers a letter.
func Read(letter string) journal.Event {
	return journal.Event{Kind: journal.LetterRead, Letter: letter}
}

func (s *suite) start(run string, events ...journal.Event) *Writer {
	s.Helper()
	return Start(s.T, s.Store, run, nil, events...)
}

func (s *suite) is(what string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("%s: error %v, want %v", what, err, want)
	}
}

func same[T any](s *suite, what string, got, want []T) {
	s.Helper()
	if len(got) != len(want) {
		s.Fatalf("%s: got %d, want %d", what, len(got), len(want))
	}
	for i := range got {
		if !reflect.DeepEqual(got[i], want[i]) {
			s.Fatalf("%s, at %d:\n got %+.200v\nwant %+.200v", what, i, got[i], want[i])
		}
	}
}

// holds checks that the journal is what w has appended.
func (s *suite) holds(w *Writer) {
	s.Helper()
	got, err := s.Peer.Events(s.Context(), w.Events[0].Run.ID, 0)
	s.is("Events", err, nil)
	same(s, "events", got, w.Events)
}

func (s *suite) list(filter journal.Filter) []journal.Summary {
	s.Helper()
	list, err := s.Peer.List(s.Context(), filter)
	s.is("List", err, nil)
	return list
}

// both runs f as a subtest through Store, and again through Peer, each time with another run id.
func (s *suite) both(f func(s *suite, through journal.Store, run string)) {
	s.Run("Own", func(t *testing.T) { f(&suite{t, s.Subject}, s.Store, "own") })
	s.Run("Peer", func(t *testing.T) { f(&suite{t, s.Subject}, s.Peer, "peer") })
}

func receive[T any](s *suite, what string, c <-chan T) (v T) {
	s.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		s.Fatalf("%s: nothing after %v", what, patience)
	}
	return v
}
