package storetest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/errand-go/errand/chat"
	jt "github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
)

// awkward is text that databases are known to refuse or change.
const awkward = "nul\x00 '\"\\x41 %_ $1 é😀\r\n"

var journalTests = []test{
	{"EventsComeBackFromAnyPosition", func(s *suite) {
		w := s.start("r", jt.Told("a"))
		other := s.start("other", jt.Told("x"))
		w.Append(jt.Parked("p"), jt.Told("b"), jt.Told("c"))
		other.Append(jt.Told("y"))
		w.Append()
		w.Append(jt.Decided("p"))
		w.Append(jt.Told(""), jt.Told("d"))
		for after := -1; after <= len(w.Events)+1; after++ {
			got, err := s.Peer.Events(s.Context(), "r", after)
			s.is("Events", err, nil)
			same(s, fmt.Sprint("events after ", after), got, w.Events[min(max(after, 0), len(w.Events)):])
		}
	}},
	{"ContentSurvives", func(s *suite) {
		w := jt.Start(s.T, s.Store, awkward, map[string]string{awkward: awkward}, jt.Told(awkward), jt.Parked(awkward))
		w.Append(journal.Event{Kind: journal.Replied, Task: journal.Root, Reply: &chat.Reply{Parts: []chat.Part{
			{Kind: chat.KindCall, Call: &chat.Call{ID: "c", Name: "f", Args: []byte(`{}`)}},
			{
				Kind:   chat.KindOpaque,
				Native: &chat.Native{Provider: "p", Data: []byte(`{"z":"\u0000\/","a":12345678901234567890.0}`)},
			},
			{Kind: chat.KindFile, File: &chat.File{MediaType: "image/png", Data: []byte{0, 0xff, 0xfe}}},
		}}})
		s.holds(w)
		same(s, "list", s.list(journal.Filter{ID: awkward, Labels: map[string]string{awkward: awkward}}),
			[]journal.Summary{summarize(w, true)})
	}},
	{"LargeAppend", func(s *suite) {
		w := s.start("r")
		w.Append(jt.Told(strings.Repeat("0123456789", 5<<20)), jt.Told("after"))
		s.holds(w)
	}},
	{"MisnumberedAppendAddsNothing", func(s *suite) {
		w := s.start("r", jt.Told("a"))
		for _, shifts := range [][2]int{{0, -1}, {0, 1}, {-1, -1}, {1, 1}} {
			events := w.Next(jt.Parked("p"), jt.Told("b"))
			events[0].Seq += shifts[0]
			events[1].Seq += shifts[1]
			if w.Lease.Append(s.Context(), events) == nil {
				s.Fatal("Append took events that are out of order")
			}
		}
		w.Append(jt.Told("c"))
		s.holds(w)
		same(s, "list", s.list(journal.Filter{}), []journal.Summary{summarize(w, true)})
	}},
	{"RunMustBeginWithItsStart", func(s *suite) {
		for _, events := range [][]journal.Event{nil, {{Seq: 1, Kind: journal.TaskTold}}, {jt.Started("other", nil)}} {
			if _, err := s.Store.Create(s.Context(), "r", events); err == nil {
				s.Fatalf("Create took %+v", events)
			}
		}
		same(s, "list", s.list(journal.Filter{}), nil)
	}},
	{"UnusableIDIsRefused", func(s *suite) {
		longest := strings.Repeat("x", 1024)
		for _, run := range []string{"", "\xff", longest + "x"} {
			if _, err := s.Store.Create(s.Context(), run, []journal.Event{jt.Started(run, nil)}); err == nil {
				s.Fatalf("Create took the id %.20q", run)
			}
		}
		w := s.start(longest)
		same(s, "list", s.list(journal.Filter{}), []journal.Summary{summarize(w, true)})
	}},
	{"UnknownRunIsNotFound", func(s *suite) {
		s.start("R")
		for _, run := range []string{"r", "", "R "} {
			_, err := s.Store.Events(s.Context(), run, 0)
			s.is("Events", err, journal.ErrNotFound)
			_, err = s.Store.Claim(s.Context(), run)
			s.is("Claim", err, journal.ErrNotFound)
			s.is("Wait", s.Store.Wait(s.Context(), run, 0), journal.ErrNotFound)
			s.is("Post", s.Store.Post(s.Context(), run, letter("l")), journal.ErrNotFound)
			s.is("Delete", s.Store.Delete(s.Context(), run), journal.ErrNotFound)
		}
	}},
	{"ManyRunsAppendAtOnce", func(s *suite) {
		var writers []*jt.Writer
		for i := range 16 {
			writers = append(writers, jt.Start(s.T, []journal.Store{s.Store, s.Peer}[i%2], fmt.Sprint(i), nil))
		}
		var group sync.WaitGroup
		for i, w := range writers {
			group.Go(func() {
				for n := range 20 {
					events := w.Next(jt.Told(fmt.Sprint(i, n)))
					if err := w.Lease.Append(s.Context(), events); err != nil {
						s.Errorf("Append: %v", err)
						return
					}
					w.Events = append(w.Events, events...)
				}
			})
		}
		group.Wait()
		for _, w := range writers {
			s.holds(w)
		}
	}},
	{"CancelledAppendTellsTheTruth", func(s *suite) {
		w := s.start("r")
		for i := range 50 {
			ctx, cancel := context.WithTimeout(s.Context(), time.Duration(i)*20*time.Microsecond)
			if events := w.Next(jt.Told("a")); w.Lease.Append(ctx, events) == nil {
				w.Events = append(w.Events, events...)
			}
			cancel()
		}
		w.Append(jt.Told("b"))
		s.holds(w)
	}},
	{"WaitEndsAtAnAppendOrARelease", func(s *suite) {
		s.both(func(s *suite, through journal.Store, run string) {
			w := s.start(run)
			s.is("Wait for what is there", through.Wait(s.Context(), run, 0), nil)
			done := s.waiting(through, run, 2, func() { w.Append(jt.Told("not enough")) })
			w.Append(jt.Told("enough"))
			s.is("Wait for an append", receive(s, "Wait", done), nil)
			done = s.waiting(through, run, 3, func() { s.is("Post", s.Store.Post(s.Context(), run, letter("l")), nil) })
			w.Release()
			s.is("Wait for a release", receive(s, "Wait", done), nil)
			s.is("Wait without an owner", through.Wait(s.Context(), run, 3), nil)
		})
	}},
	{"WaitEndsWithItsContext", func(s *suite) {
		s.start("r")
		ctx, cancel := context.WithTimeout(s.Context(), 50*time.Millisecond)
		defer cancel()
		s.is("Wait", s.Peer.Wait(ctx, "r", 1), context.DeadlineExceeded)
	}},
}

// waiting calls Wait, and checks that it goes on blocking through meanwhile.
func (s *suite) waiting(store journal.Store, run string, after int, meanwhile func()) <-chan error {
	s.Helper()
	done := make(chan error, 1)
	go func() { done <- store.Wait(s.Context(), run, after) }()
	meanwhile()
	select {
	case err := <-done:
		s.Fatalf("Wait ended early, with error %v", err)
	case <-time.After(quiet):
	}
	return done
}
