package storetest

import (
	"math/rand/v2"

	jt "github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
)

// A caller that never got the answer to a write repeats it.
var repeatTests = []test{
	{"RepeatedCreateStoresNothing", func(s *suite) {
		first := s.start("r", jt.Parked("p"))
		again := s.start("r", jt.Parked("p"))
		s.fenced(first)
		again.Append(jt.Told("mine"))
		s.holds(again)
		same(s, "list", s.list(journal.Filter{}), []journal.Summary{summarize(again, true)})
		_, err := s.Store.Create(s.Context(), "r", first.Events)
		s.is("Create of a run that has gone on", err, journal.ErrExists)
	}},
	{"RepeatedCreateTakesOnlyARunThatIsFree", func(s *suite) {
		first := s.start("r", jt.Parked("p"))
		if s.hasPeer {
			_, err := s.Peer.Create(s.Context(), "r", first.Events)
			s.is("Create of a run that another store owns", err, journal.ErrExists)
		}
		first.Release()
		again := jt.Start(s.T, s.Peer, "r", nil, jt.Parked("p"))
		again.Append(jt.Told("mine"))
		s.holds(again)
	}},
	{"RepeatedAppendStoresNothing", func(s *suite) {
		w := s.start("r")
		events := w.Next(jt.Told("once"), jt.Parked("p"))
		other := w.Next(jt.Told("other"), jt.Parked("p"))
		w.Append(events...)
		s.is("Append again", w.Lease.Append(s.Context(), events), nil)
		if w.Lease.Append(s.Context(), other) == nil {
			s.Fatal("other events passed for a repeat")
		}
		w.Append(jt.Told("next"))
		s.holds(w)
		same(s, "list", s.list(journal.Filter{}), []journal.Summary{summarize(w, true)})
	}},
	{"RepeatedLastAppendStoresNothing", func(s *suite) {
		w := s.start("r")
		events := w.Next(ended...)
		w.Append(events...)
		s.is("Append again", w.Lease.Append(s.Context(), events), nil)
		s.holds(w)
	}},
	{"RepeatedLetterStoresNothing", func(s *suite) {
		w := s.start("r")
		for range 2 {
			s.is("Post", s.Peer.Post(s.Context(), "r", letter("l")), nil)
		}
		s.inbox(w, "l")
		w.Append(jt.Read("l"))
		s.is("Post once it is read", s.Peer.Post(s.Context(), "r", letter("l")), nil)
		s.inbox(w)
	}},
}

// rival returns the first event of another run with the same id.
func rival(run string) []journal.Event {
	e := jt.Started(run, nil)
	e.Run.Seed = rand.Uint64()
	return []journal.Event{e}
}
