package storetest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/errand-go/errand/chat"
	jt "github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
)

// turnEvents returns the journal of a turn in which the root is asked its run's id, and a subagent is told "aside".
func turnEvents(run, conversation string, turn int, previous string) []journal.Event {
	start := jt.Started(run, map[string]string{"user": conversation})
	start.Run.Conversation = conversation
	start.Run.Turn = turn
	start.Run.Previous = previous
	return new(jt.Writer).Next(start,
		journal.Event{
			Kind: journal.TaskStarted, Task: journal.Root,
			Start: &journal.TaskStart{Messages: []chat.Message{chat.UserMessage("É" + run)}},
		},
		journal.Event{Kind: journal.TaskTold, Task: "sub", Text: "aside"},
		jt.Told("after"))
}

func (s *suite) turn(run, conversation string, turn int, previous string) error {
	lease, err := s.Store.Create(s.Context(), run, turnEvents(run, conversation, turn, previous))
	if err != nil {
		return err
	}
	return lease.Release()
}

// family stores the turns a, b and c of conversation 1, the branch d from a, and the unrelated run e.
func (s *suite) family() {
	s.Helper()
	s.is("Create", errors.Join(
		s.turn("a", "1", 1, ""), s.turn("b", "1", 2, "a"), s.turn("c", "1", 3, "b"),
		s.turn("d", "2", 2, "a"), s.turn("e", "3", 1, "")), nil)
}

// lists checks the ids that a filter selects.
func (s *suite) lists(filter journal.Filter, want string) {
	s.Helper()
	got := ""
	for _, summary := range s.list(filter) {
		got += summary.Run
	}
	if got != want {
		s.Errorf("List(%+.20v) = %q, want %q", filter, got, want)
	}
}

// hasHistory checks that a run's history has what it needs of the given journals.
func (s *suite) hasHistory(run string, journals ...[]journal.Event) {
	s.Helper()
	needed := func(events []journal.Event) []journal.Event {
		return slices.DeleteFunc(slices.Clone(events), func(e journal.Event) bool { return !e.InHistory() })
	}
	turns, err := s.Peer.History(s.Context(), run, 0)
	s.is("History", err, nil)
	same(s, "the number of turns", []int{len(turns)}, []int{len(journals)})
	for i := range turns {
		same(s, fmt.Sprint("history of turn ", i+1), needed(turns[i]), needed(journals[i]))
	}
}

var conversationTests = []test{
	{"ATurnIsTakenOnce", func(s *suite) {
		s.family()
		s.is("a second turn 3", s.turn("x", "1", 3, "b"), journal.ErrContinued)
		s.is("a second turn 1", s.turn("x", "1", 1, ""), journal.ErrContinued)
		s.is("a turn after none", s.turn("x", "1", 4, "gone"), journal.ErrNotFound)
		s.lists(journal.Filter{}, "edcba")

		errs := make(chan error)
		for i := range 8 {
			go func() { errs <- s.turn(fmt.Sprint("next", i), "1", 4, "c") }()
		}
		var refused int
		for range 8 {
			if errors.Is(receive(s, "Create", errs), journal.ErrContinued) {
				refused++
			}
		}
		same(s, "refused and stored", []int{refused, len(s.list(journal.Filter{Previous: "c"}))}, []int{7, 1})
	}},
	{"HistoryFollowsPrevious", func(s *suite) {
		s.family()
		s.hasHistory("d", turnEvents("a", "1", 1, ""), turnEvents("d", "2", 2, "a"))
		events, err := s.Peer.Events(s.Context(), "d", 0)
		s.is("Events", err, nil)
		same(s, "events", events, turnEvents("d", "2", 2, "a"))
		for limit, want := range []string{"abc", "c", "bc", "abc", "abc"} {
			turns, err := s.Peer.History(s.Context(), "c", limit)
			s.is("History", err, nil)
			got := ""
			for _, turn := range turns {
				got += turn[0].Run.ID
			}
			same(s, fmt.Sprint("the latest ", limit), []string{got}, []string{want})
		}
		_, err = s.Peer.History(s.Context(), "gone", 0)
		s.is("History", err, journal.ErrNotFound)
	}},
	{"HistoryAndSearchHaveWhatWasAppended", func(s *suite) {
		replied := func(task, text string) journal.Event {
			return journal.Event{Kind: journal.Replied, Task: task, Reply: &chat.Reply{Parts: []chat.Part{chat.TextPart(text)}}}
		}
		w := s.start("r")
		w.Append(journal.Event{Kind: journal.PieceStored, Piece: &journal.Piece{ID: "p"}})
		start := &journal.TaskStart{Parent: journal.Root, Messages: []chat.Message{chat.UserMessage("Look")}}
		w.Append(journal.Event{Kind: journal.TaskStarted, Task: "sub", Start: start}, replied("sub", "aside"))
		w.Append(journal.Event{Kind: journal.TaskEnded, Task: "sub", Status: journal.Failed})
		w.Append(journal.Event{Kind: journal.TaskReopened, Task: "sub"}, replied(journal.Root, "Refunded."))
		s.hasHistory("r", w.Events)
		s.lists(journal.Filter{Text: "refunded"}, "r")
		s.lists(journal.Filter{Text: "aside"}, "")
	}},
	{"GetFindsOneRun", func(s *suite) {
		w := s.start("r", jt.Parked("p"), jt.Parked("q"))
		got, err := s.Peer.Get(s.Context(), "r")
		s.is("Get", err, nil)
		same(s, "summary", []journal.Summary{got}, []journal.Summary{summarize(w, true)})
		for _, id := range []string{"", "gone"} {
			_, err = s.Peer.Get(s.Context(), id)
			s.is("Get", err, journal.ErrNotFound)
		}
	}},
	{"FiltersByConversationStatusTimeAndText", func(s *suite) {
		s.family()
		w := s.start("f", ended...)
		end := w.Events[len(w.Events)-1].Time // which is before the others' last events
		s.lists(journal.Filter{Conversation: "1"}, "cba")
		s.lists(journal.Filter{Conversation: "1", Limit: 1}, "c")
		s.lists(journal.Filter{Conversation: "1", Before: "c", Limit: 1}, "b")
		s.lists(journal.Filter{Conversation: "2", Labels: map[string]string{"user": "1"}}, "")
		s.lists(journal.Filter{Previous: "a"}, "db")
		s.lists(journal.Filter{Previous: "gone"}, "")
		s.lists(journal.Filter{Before: "d"}, "cba")
		s.lists(journal.Filter{Status: journal.Completed}, "f")
		s.lists(journal.Filter{Status: journal.Failed}, "")
		s.lists(journal.Filter{Since: end}, "fedcba")
		s.lists(journal.Filter{Since: end.Add(1)}, "edcba")
		s.lists(journal.Filter{Until: end}, "")
		s.lists(journal.Filter{Until: end.Add(1)}, "f")
		s.lists(journal.Filter{Since: end.AddDate(-1000, 0, 0), Until: end.AddDate(1000, 0, 0)}, "fedcba")
		s.lists(journal.Filter{Text: "éB"}, "b")
		s.lists(journal.Filter{Text: "é", Limit: 2, Before: "e"}, "dc")
		s.lists(journal.Filter{Text: "%"}, "")
		s.lists(journal.Filter{Text: "aside"}, "")
		_, err := s.Peer.List(s.Context(), journal.Filter{Before: "gone"})
		s.is("List", err, journal.ErrNotFound)
	}},
	{"ATurnGoesOnlyWithThoseAfterIt", func(s *suite) {
		s.family()
		s.is("Delete", s.Peer.Delete(s.Context(), "e", "b"), journal.ErrContinued)
		s.is("Delete", s.Peer.Delete(s.Context(), "c", "b", "a"), journal.ErrContinued)
		lease, err := s.Store.Claim(s.Context(), "b")
		s.is("Claim", err, nil)
		_, err = journal.Remove(s.Context(), s.Peer, journal.Removal{Conversation: "1"})
		s.is("Remove", err, journal.ErrOwned)
		s.is("Release", lease.Release(), nil)
		s.lists(journal.Filter{}, "edcba")

		s.is("Delete", s.Peer.Delete(s.Context(), "c"), nil)
		s.is("the turn again", s.turn("c", "1", 3, "b"), nil)
		_, err = journal.Remove(s.Context(), s.Peer, journal.Removal{Labels: map[string]string{"user": "1"}})
		s.is("Remove", err, nil)
		s.lists(journal.Filter{}, "e")
	}},
}
