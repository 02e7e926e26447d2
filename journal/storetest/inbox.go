package storetest

import (
	"github.com/errand-go/errand/chat"
	jt "github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
)

var inboxTests = []test{
	{"LettersStayUntilRead", func(s *suite) {
		w, other := s.start("r"), s.start("other")
		s.inbox(w)
		for _, id := range []string{"c", awkward, "a", "b"} {
			s.is("Post", s.Peer.Post(s.Context(), "r", letter(id)), nil)
		}
		s.is("Post", s.Peer.Post(s.Context(), "other", letter("a")), nil)
		s.inbox(w, "c", awkward, "a", "b")
		w.Append(jt.Read("a"), jt.Read("never sent"), jt.Read(awkward))
		s.inbox(w, "c", "b")
		s.inbox(other, "a")
		w.Release()
		s.inbox(w.Claim(s.Peer), "c", "b")
	}},
	{"EveryKindOfLetterSurvives", func(s *suite) {
		w := s.start("r")
		want := []journal.Letter{
			{ID: "message", Order: journal.Order{Task: "sub", Message: awkward}},
			{ID: "cancel", Order: journal.Order{Task: "sub", Cancel: journal.Hard}},
			{ID: "compact", Order: journal.Order{Task: "sub", Compact: true}},
			{ID: "withdraw", Order: journal.Order{Withdraw: "g"}},
			{ID: "supersede", Order: journal.Order{Supersede: true}},
			{ID: "report", Report: []byte{0, 0xff}},
			{ID: "late", Late: &journal.LateResult{
				Task: "sub", Call: "c", Attempt: 2, Ran: true, Retry: true,
				Result:  chat.Result{CallID: "c", Name: "pay", Outcome: chat.Failed, Text: awkward},
				Failure: &journal.Failure{Kind: journal.ToolFailure, Message: awkward, Public: "it failed"},
			}},
		}
		for _, letter := range want {
			s.is("Post", s.Peer.Post(s.Context(), "r", letter), nil)
		}
		got, err := w.Lease.Letters(s.Context())
		s.is("Letters", err, nil)
		same(s, "letters", got, want)
	}},
	{"OwnerHearsOfEveryLetter", func(s *suite) {
		s.both(func(s *suite, through journal.Store, run string) {
			w := s.start(run)
			notified := w.Watch()
			for _, id := range []string{"a", "b", "c"} {
				s.is("Post", through.Post(s.Context(), run, letter(id)), nil)
				receive(s, "notify", notified)
				s.inbox(w, id)
				w.Append(jt.Read(id))
			}
		})
	}},
	{"OwnerHearsOfLettersFromBeforeWatch", func(s *suite) {
		s.both(func(s *suite, through journal.Store, run string) {
			w := s.start(run)
			s.is("Post", through.Post(s.Context(), run, letter("a")), nil)
			receive(s, "notify", w.Watch())
			w.Release()
			s.is("Post without an owner", through.Post(s.Context(), run, letter("b")), nil)
			w = w.Claim(s.Store)
			receive(s, "notify", w.Watch())
			s.inbox(w, "a", "b")
		})
	}},
}

func letter(id string) journal.Letter {
	return journal.Letter{ID: id, Order: journal.Order{Decisions: []journal.Decision{
		{ID: "p", Verdict: journal.Approve, Args: []byte(`{}`), Details: []byte(`"\u00e9"`), By: awkward}}}}
}

// inbox checks the unread letters.
func (s *suite) inbox(w *jt.Writer, ids ...string) {
	s.Helper()
	var want []journal.Letter
	for _, id := range ids {
		want = append(want, letter(id))
	}
	got, err := w.Lease.Letters(s.Context())
	s.is("Letters", err, nil)
	same(s, "letters", got, want)
}
