package storetest_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/journal/storetest"
)

// A mistake is one way to get a store wrong.
type mistake string

// caughtBy has the test that must fail for each mistake.
var caughtBy = map[mistake]string{
	"drops a letter's late result":         "EveryKindOfLetterSurvives",
	"drops a letter's report":              "EveryKindOfLetterSurvives",
	"remembers a deleted run's letters":    "DeleteLeavesNothing",
	"deletes all runs when given none":     "DeleteRemovesAllThatItIsGivenOrNone",
	"deletes the runs before a missing id": "DeleteRemovesAllThatItIsGivenOrNone",
	"leaves appends out of a history":      "HistoryAndSearchHaveWhatWasAppended",
	"searches prompts alone":               "HistoryAndSearchHaveWhatWasAppended",
	"never lists a reopened run":           "EndedRunCanBeReopened",
	"lets many claim a run that has ended": "EndedRunCanBeReopened",
	"refuses a repeat of the last append":  "RepeatedLastAppendStoresNothing",
	"refuses a repeat of a released start": "RepeatedCreateTakesOnlyARunThatIsFree",
	"takes a peer's start for a repeat":    "RepeatedCreateTakesOnlyARunThatIsFree",
	"closes a gap before an append":        "MisnumberedAppendAddsNothing",
}

const mistakeVariable = "ERRAND_TEST_MISTAKE"

// try runs the test that must catch the mistake in a process of its own, and returns what that prints.
func (m mistake) try(t *testing.T) string {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestTheStore$/^"+caughtBy[m]+"$")
	cmd.Env = append(os.Environ(), mistakeVariable+"="+string(m))
	out, _ := cmd.CombinedOutput() // it is meant to fail
	return string(out)
}

func TestAFailureShowsValuesAndNotTheirAddresses(t *testing.T) {
	if out := mistake("drops a letter's late result").try(t); !strings.Contains(out, "it failed") {
		t.Error(out)
	}
}

func TestAWrongStoreFails(t *testing.T) {
	for mistake, test := range caughtBy {
		t.Run(string(mistake), func(t *testing.T) {
			if out := mistake.try(t); !strings.Contains(out, "--- FAIL: TestTheStore/"+test) {
				t.Errorf("%s did not fail:\n%s", test, out)
			}
		})
	}
}

// TestTheStore passes, unless its environment names a mistake to make.
func TestTheStore(t *testing.T) {
	storetest.Run(t, func(*testing.T) storetest.Subject {
		shared := &data{mistake: mistake(os.Getenv(mistakeVariable))}
		return storetest.Subject{Store: &store{data: shared}, Peer: &store{data: shared}, Freeze: shared.freeze}
	})
}

// data is what a store and its peer share.
type data struct {
	journal.Memory
	mistake  mistake
	mu       sync.Mutex // held by Create
	creators map[string]*store
	watched  sync.Map // the notify of each journal.Lease that is to die at a freeze
	frozen   atomic.Bool
	posted   sync.Map // by run and letter
	appended sync.Map // the Seq at which each run's first append began
	ended    sync.Map // by run
}

func (d *data) freeze() {
	d.frozen.Store(true)
	for l, notify := range d.watched.Range {
		_ = l.(journal.Lease).Release() // it cannot fail
		notify.(func())()
	}
}

type store struct{ *data }

type lease struct {
	journal.Lease
	*store
	run string
}

func (s *store) Create(ctx context.Context, run string, events []journal.Event) (journal.Lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, err := s.Get(ctx, run)
	if found.Live && s.creators[run] != s && s.mistake != "takes a peer's start for a repeat" ||
		err == nil && !found.Live && s.mistake == "refuses a repeat of a released start" {
		return nil, journal.ErrExists
	}
	l, err := s.Memory.Create(ctx, run, events)
	if err != nil {
		return nil, err
	}
	if s.creators == nil {
		s.creators = map[string]*store{}
	}
	s.creators[run] = s
	s.watched.Store(l, func() {})
	return lease{l, s, run}, nil
}

func (s *store) Claim(ctx context.Context, run string) (journal.Lease, error) {
	l, err := s.Memory.Claim(ctx, run)
	if found, _ := s.Get(ctx, run); errors.Is(err, journal.ErrOwned) && !found.Resumable &&
		s.mistake == "lets many claim a run that has ended" {
		err = nil
	}
	return lease{l, s, run}, err
}

func (s *store) Post(ctx context.Context, run string, letter journal.Letter) error {
	_, seen := s.posted.Load([2]string{run, letter.ID})
	switch {
	case s.mistake == "drops a letter's late result":
		letter.Late = nil
	case s.mistake == "drops a letter's report":
		letter.Report = nil
	case s.mistake == "remembers a deleted run's letters" && seen:
		return nil
	}
	s.posted.Store([2]string{run, letter.ID}, true)
	return s.Memory.Post(ctx, run, letter)
}

func (s *store) Delete(ctx context.Context, runs ...string) error {
	if s.mistake == "deletes all runs when given none" && len(runs) == 0 {
		all, _ := s.List(ctx, journal.Filter{}) // it cannot fail
		for _, found := range all {
			runs = append(runs, found.Run)
		}
	}
	err := s.Memory.Delete(ctx, runs...)
	if s.mistake == "deletes the runs before a missing id" && errors.Is(err, journal.ErrNotFound) {
		_ = s.Memory.Delete(ctx, runs[0]) // it may be the missing one
	}
	return err
}

func (s *store) History(ctx context.Context, run string, limit int) ([][]journal.Event, error) {
	turns, err := s.Memory.History(ctx, run, limit)
	for i, events := range turns {
		if seq, ok := s.appended.Load(events[0].Run.ID); ok && s.mistake == "leaves appends out of a history" {
			turns[i] = events[:seq.(int)-1]
		}
	}
	return turns, err
}

func (s *store) List(ctx context.Context, filter journal.Filter) ([]journal.Summary, error) {
	list, err := s.Memory.List(ctx, filter)
	for i := range list {
		if s.frozen.Load() && !list[i].Live {
			list[i].Silent = time.Minute
		}
	}
	return slices.DeleteFunc(list, func(found journal.Summary) bool {
		_, ended := s.ended.Load(found.Run)
		if s.mistake == "searches prompts alone" && filter.Text != "" {
			events, _ := s.Events(ctx, found.Run, 0) // it was just listed
			return !filter.MatchText(slices.DeleteFunc(events, func(e journal.Event) bool { return e.Reply != nil }))
		}
		return s.mistake == "never lists a reopened run" && filter.Resumable && ended
	}), err
}

func (l lease) Watch(notify func()) {
	l.watched.Store(l.Lease, notify)
	l.Lease.Watch(notify)
}

func (l lease) Append(ctx context.Context, events []journal.Event) error {
	before, _ := l.Get(ctx, l.run) // if it is gone, so is the lease
	if len(events) == 0 {
		return l.Lease.Append(ctx, events)
	}
	switch gap := events[0].Seq - before.Seq - 1; {
	case l.mistake == "refuses a repeat of the last append" && gap < 0 && !before.Resumable:
		return journal.ErrLost
	case l.mistake == "closes a gap before an append" && gap > 0:
		events = slices.Clone(events)
		for i := range events {
			events[i].Seq -= gap
		}
	}
	l.appended.LoadOrStore(l.run, events[0].Seq)
	err := l.Lease.Append(ctx, events)
	if after, _ := l.Get(ctx, l.run); !after.Resumable {
		l.ended.Store(l.run, true)
	}
	return err
}
