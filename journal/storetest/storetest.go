// Package storetest checks that an implementation of [journal.Store] keeps its contract.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	jt "github.com/errand-go/errand/internal/journaltest"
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
	for _, test := range slices.Concat(journalTests, ownerTests, inboxTests, repeatTests, listTests, conversationTests) {
		t.Run(test.name, func(t *testing.T) {
			s := &suite{T: t, Subject: open(t)}
			s.hasPeer = s.Peer != nil
			if !s.hasPeer {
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
	hasPeer bool // Store does not stand in for it
}

const (
	patience = 10 * time.Second       // for what must happen
	quiet    = 250 * time.Millisecond // for what must not
)

func (s *suite) start(run string, events ...journal.Event) *jt.Writer {
	s.Helper()
	return jt.Start(s.T, s.Store, run, nil, events...)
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
			s.Fatalf("%s, at %d:\n%s", what, i, contrast(got[i], want[i]))
		}
	}
}

// contrast shows two values as JSON, which follows pointers, unless that hides how they differ.
func contrast[T any](got, want T) string {
	first, _ := json.Marshal(got, journal.Format()) // if it fails, they are shown in Go's way
	second, _ := json.Marshal(want, journal.Format())
	if len(first) == 0 || bytes.Equal(first, second) {
		first, second = fmt.Appendf(nil, "%#v", got), fmt.Appendf(nil, "%#v", want)
	}
	return fmt.Sprintf(" got %.2000s\nwant %.2000s", first, second)
}

// holds checks that the journal is what w has appended.
func (s *suite) holds(w *jt.Writer) {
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
	s.Run("Own", func(t *testing.T) { f(&suite{t, s.Subject, s.hasPeer}, s.Store, "own") })
	s.Run("Peer", func(t *testing.T) { f(&suite{t, s.Subject, s.hasPeer}, s.Peer, "peer") })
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
