package storetest

import (
	"errors"
	"sync"

	jt "github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
)

var ownerTests = []test{
	{"LiveOwnerKeepsItsRun", func(s *suite) {
		s.both(func(s *suite, through journal.Store, run string) {
			w := s.start(run)
			_, err := through.Create(s.Context(), run, rival(run))
			s.is("Create", err, journal.ErrExists)
			_, err = through.Claim(s.Context(), run)
			s.is("Claim", err, journal.ErrOwned)
			s.is("Delete", through.Delete(s.Context(), run), journal.ErrOwned)
			w.Append(jt.Told("still mine"))
			s.holds(w)
		})
	}},
	{"ReleasedLeaseIsFenced", func(s *suite) {
		s.both(func(s *suite, through journal.Store, run string) {
			old := s.start(run)
			old.Release()
			s.fenced(old)
			next := old.Claim(through)
			s.fenced(old)
			next.Append(jt.Told("next"))
			s.holds(next)
		})
	}},
	{"OneOfManyCreates", func(s *suite) {
		s.race(journal.ErrExists, func(store journal.Store) (journal.Lease, error) {
			return store.Create(s.Context(), "r", rival("r"))
		})
	}},
	{"OneOfManyClaims", func(s *suite) {
		s.start("r").Release()
		s.race(journal.ErrOwned, func(store journal.Store) (journal.Lease, error) { return store.Claim(s.Context(), "r") })
	}},
	{"EndedRunCanBeReopened", func(s *suite) {
		w := s.start("r")
		w.Append(ended...)
		w.Release()
		s.lists(journal.Filter{Status: journal.Completed}, "r")
		w = w.Claim(s.Store)
		_, err := s.Peer.Claim(s.Context(), "r")
		s.is("a second Claim", err, journal.ErrOwned)
		w.Append(journal.Event{Kind: journal.TaskReopened, Task: journal.Root}, journal.Event{Kind: journal.RunResumed})
		s.holds(w)
		s.lists(journal.Filter{Status: journal.Completed}, "")
		s.lists(journal.Filter{Status: journal.Running, Resumable: true}, "r")
	}},
	{"DeadOwnerIsTakenOverAndFenced", func(s *suite) {
		s.needFreeze()
		old := s.start("r", jt.Parked("p"))
		notified := old.Watch()
		s.is("Post", s.Peer.Post(s.Context(), "r", letter("l")), nil)
		receive(s, "notify of a letter", notified)
		done := s.waiting(s.Peer, "r", 2, func() {})
		select {
		case <-notified:
		default:
		}
		s.Freeze()
		s.is("Wait for a death", receive(s, "Wait", done), nil)
		list := s.list(journal.Filter{})
		for i := range list {
			list[i].Silent = 0 // which depends on how the owner was frozen
		}
		same(s, "list", list, []journal.Summary{summarize(old, false)})

		next := old.Claim(s.Peer)
		receive(s, "notify of the loss", notified)
		s.fenced(old)
		s.inbox(next, "l")
		next.Append(jt.Told("next"))
		s.holds(next)
		same(s, "list", s.list(journal.Filter{}), []journal.Summary{summarize(next, true)})
	}},
	{"DeadOwnerCannotWriteToANewRunOfTheSameID", func(s *suite) {
		s.needFreeze()
		old := s.start("r")
		s.Freeze()
		s.is("Wait for a death", s.Peer.Wait(s.Context(), "r", 1), nil)
		s.is("Delete", s.Peer.Delete(s.Context(), "r"), nil)
		next := jt.Start(s.T, s.Peer, "r", nil)
		s.fenced(old)
		s.holds(next)
	}},
}

func (s *suite) needFreeze() {
	if s.Freeze == nil {
		s.Skip("the store cannot simulate an owner's death")
	}
}

// fenced checks that a lease that is gone can do nothing, not even free its run for others.
func (s *suite) fenced(w *jt.Writer) {
	s.Helper()
	s.is("Append", w.Lease.Append(s.Context(), w.Next(jt.Decided("p"), jt.Read("l"), jt.Parked("q"))), journal.ErrLost)
	_, err := w.Lease.Letters(s.Context())
	s.is("Letters", err, journal.ErrLost)
	w.Release()
}

// race checks that exactly one of many attempts gets a lease.
func (s *suite) race(refusal error, attempt func(journal.Store) (journal.Lease, error)) {
	s.Helper()
	leases := make(chan journal.Lease, 20)
	var group sync.WaitGroup
	for i := range cap(leases) {
		group.Go(func() {
			if lease, err := attempt([]journal.Store{s.Store, s.Peer}[i%2]); err == nil {
				leases <- lease
			} else if !errors.Is(err, refusal) {
				s.Errorf("error %v, want %v", err, refusal)
			}
		})
	}
	group.Wait()
	if len(leases) != 1 {
		s.Fatalf("%d got a lease, want 1", len(leases))
	}
	s.is("Release", (<-leases).Release(), nil)
}
