package storetest

import (
	"fmt"
	"strings"

	"github.com/errand-go/errand/chat"
	jt "github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
)

var ended = []journal.Event{
	{Kind: journal.TaskEnded, Task: journal.Root, Status: journal.Completed},
	{Kind: journal.RunEnded, Status: journal.Completed},
}

var listTests = []test{
	{"SummaryFollowsTheJournal", func(s *suite) {
		w := jt.Start(s.T, s.Store, "r", map[string]string{"user": "u1"}, jt.Parked("z"))
		replied := journal.Event{
			Kind: journal.Replied, Reply: &chat.Reply{Usage: chat.Usage{InputTokens: 7, OutputTokens: 3, Cost: 0.1}},
		}
		for i, events := range [][]journal.Event{
			{replied},
			{jt.Parked("b"), jt.Parked("a"), jt.Parked("brief"), jt.Decided("brief")},
			{jt.Decided("b"), {Kind: journal.RunEnded, Status: journal.Suspended}},
			{{Kind: journal.RunResumed}, replied, jt.Decided("unknown")},
			{jt.Decided("a"), jt.Decided("z")},
			ended,
		} {
			w.Append(events...)
			if want := summarize(w, true); want.Resumable { // or else the store may have let go of it
				same(s, fmt.Sprint("list after append ", i), s.list(journal.Filter{}), []journal.Summary{want})
			}
			w.Release()
			same(s, fmt.Sprint("list after release ", i), s.list(journal.Filter{}), []journal.Summary{summarize(w, false)})
			w = w.Claim(s.Store)
		}
	}},
	{"FiltersSelectNewestFirst", func(s *suite) {
		type labels = map[string]string
		long := strings.Repeat("long", 2000)
		jt.Start(s.T, s.Store, "c", labels{"user": "1", "team": "x"}, jt.Parked("p"), jt.Parked("q"))
		jt.Start(s.T, s.Store, "a", labels{"user": "1", "empty": ""}).Append(ended...)
		jt.Start(s.T, s.Store, "e", labels{"user": "2", "team": "x"}, jt.Parked("p")).Append(jt.Decided("p"))
		jt.Start(s.T, s.Store, "b", labels{"use": "r1", long: long}, jt.Parked("p"), jt.Parked("q"))
		s.start("d", ended...)
		for _, c := range []struct {
			filter journal.Filter
			want   string
		}{
			{journal.Filter{}, "dbeac"},
			{journal.Filter{Limit: 3}, "dbe"},
			{journal.Filter{ID: "a"}, "a"},
			{journal.Filter{ID: "z"}, ""},
			{journal.Filter{ID: "a", Resumable: true}, ""},
			{journal.Filter{Resumable: true}, "bec"},
			{journal.Filter{Pending: true}, "bc"},
			{journal.Filter{Pending: true, Limit: 1}, "b"},
			{journal.Filter{Labels: labels{"user": "1"}}, "ac"},
			{journal.Filter{Labels: labels{"user": "1", "team": "x"}}, "c"},
			{journal.Filter{Labels: labels{"empty": ""}}, "a"},
			{journal.Filter{Labels: labels{long: long}}, "b"},
			{journal.Filter{Labels: labels{"team": "x"}, Pending: true, Resumable: true, Limit: 1}, "c"},
		} {
			s.lists(c.filter, c.want)
		}
	}},
	{"DeleteLeavesNothing", func(s *suite) {
		labels := map[string]string{"user": "1"}
		kept := jt.Start(s.T, s.Store, "kept", labels, jt.Parked("p"))
		w := jt.Start(s.T, s.Store, "r", labels, jt.Parked("p"))
		s.is("Post", s.Store.Post(s.Context(), "r", letter("l")), nil)
		w.Release()
		s.is("Delete", s.Peer.Delete(s.Context(), "r"), nil)
		_, err := s.Store.Events(s.Context(), "r", 0)
		s.is("Events", err, journal.ErrNotFound)

		w = s.start("r")
		s.holds(w)
		s.holds(kept)
		s.inbox(w)
		s.is("Post", s.Store.Post(s.Context(), "r", letter("l")), nil)
		s.inbox(w, "l") // which is no repeat of the deleted run's
		same(s, "list", s.list(journal.Filter{}), []journal.Summary{summarize(w, true), summarize(kept, true)})
		same(s, "list by label", s.list(journal.Filter{Labels: labels}), []journal.Summary{summarize(kept, true)})
	}},
	{"DeleteRemovesAllThatItIsGivenOrNone", func(s *suite) {
		for _, run := range []string{"a", "b", "c"} {
			s.start(run).Release()
		}
		s.is("Delete of no runs", s.Peer.Delete(s.Context()), nil)
		s.is("Delete", s.Peer.Delete(s.Context(), "a", "gone"), journal.ErrNotFound)
		s.lists(journal.Filter{}, "cba")
		s.is("Delete", s.Peer.Delete(s.Context(), "a", "c"), nil)
		s.lists(journal.Filter{}, "b")
	}},
}

func summarize(w *jt.Writer, live bool) journal.Summary {
	summary := journal.Summary{Live: live}
	for i := range w.Events {
		summary.Apply(&w.Events[i])
	}
	if len(summary.Pending) == 0 {
		summary.Pending = nil
	}
	return summary
}
