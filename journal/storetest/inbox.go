package storetest

import "github.com/errand-go/errand/journal"

var inboxTests = []test{
	{"LettersStayUntilRead", func(s *suite) {
		w, other := s.start("r"), s.start("other")
		s.inbox(w)
		for _, id := range []string{"c", awkward, "a", "b"} {
			s.is("Post", s.Peer.Post(s.Context(), "r", letter(id)), nil)
		}
		s.is("Post", s.Peer.Post(s.Context(), "other", letter("a")), nil)
		s.inbox(w, "c", awkward, "a", "b")
		w.Append(Read("a"), Read("never sent"), Read(awkward))
		s.inbox(w, "c", "b")
		s.inbox(other, "a")
		w.Release()
		s.inbox(w.Claim(s.Peer), "c", "b")
	}},
	{"OwnerHearsOfEveryLetter", func(s *suite) {
		s.both(func(s *suite, through journal.Store, run string) {
			w := s.start(run)
			notified := watch(w)
			for _, id := range []string{"a", "b", "c"} {
				s.is("Post", through.Post(s.Context(), run, letter(id)), nil)
				receive(s, "notify", notified)
				s.inbox(w, id)
				w.Append(Read(id))
			}
		})
	}},
	{"OwnerHearsOfLettersFromBeforeWatch", func(s *suite) {
		s.both(func(s *suite, through journal.Store, run string) {
			w := s.start(run)
			s.is("Post", through.Post(s.Context(), run, letter("a")), nil)
			receive(s, "notify", watch(w))
			w.Release()
			s.is("Post without an owner", through.Post(s.Context(), run, letter("b")), nil)
			w = w.Claim(s.Store)
			receive(s, "notify", watch(w))
			s.inbox(w, "a", "b")
		})
	}},
}

func letter(id string) journal.Letter {
	return journal.Letter{ID: id, Order: journal.Order{Decisions: []journal.Decision{
		{ID: "p", Verdict: journal.Approve, Args: []byte(`{}`), Details: []byte(`"\u00e9"`), By: awkward}}}}
}

func watch(w *Writer) <-chan struct{} {
	notified := make(chan struct{}, 1)
	w.Lease.Watch(func() {
		select {
		case notified <- struct{}{}:
		default:
		}
	})
	return notified
}

// inbox checks the unread letters.
func (s *suite) inbox(w *Writer, ids ...string) {
	s.Helper()
	var want []journal.Letter
	for _, id := range ids {
		want = append(want, letter(id))
	}
	got, err := w.Lease.Letters(s.Context())
	s.is("Letters", err, nil)
	same(s, "letters", got, want)
}
