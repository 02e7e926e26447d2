package replay_test

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

var (
	worlds    = flag.Int("worlds", defaultWorlds, "how many simulated conversations to replay")
	firstSeed = flag.Uint64("seed", 0, "that of the first")
)

// export returns a run's recording as it reads from a file.
func export(t testing.TB, store journal.Store, run string) *replay.Recording {
	t.Helper()
	rec, err := replay.Export(t.Context(), store, run)
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if _, err := rec.WriteTo(&file); err != nil {
		t.Fatal(err)
	}
	if rec, err = replay.Read(&file); err != nil {
		t.Fatal(err)
	}
	return rec
}

func load(t testing.TB, store journal.Store, id string) *errand.Result {
	t.Helper()
	run, err := (&errand.Runner{Store: store}).Attach(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	res, err := run.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return res
}

// listing shows the events around a step.
func listing(rec *replay.Recording, step int) string {
	var b strings.Builder
	events := rec.Events()
	for _, e := range events[max(step-25, 0):min(step+40, len(events))] {
		at := e.Time.Sub(events[0].Time)
		causes := e.Causes
		e.Time, e.Causes = time.Time{}, nil
		data, _ := journal.Encode([]journal.Event{e}) // it was just decoded
		fmt.Fprintf(&b, "%v %v %.260s\n", at, causes, strings.Replace(string(data), `"time":"0001-01-01T00:00:00Z",`, "", 1))
	}
	return b.String()
}

// replaysTheSame replays a run of a world, and counts the kinds of its events.
func (w *world) replaysTheSame(t *testing.T, run string, seen map[string]int) {
	t.Helper()
	rec, want, called := export(t, w.store, run), load(t, w.store, run), w.called.Load()
	got, err := replay.Run(t.Context(), w.agent, rec)
	switch {
	case err != nil:
		t.Fatal(err)
	case got.Difference != nil:
		t.Fatalf("%v\n%s", got.Difference, listing(rec, got.Difference.Step))
	case got.Status != want.Status || got.Output != want.Output || got.Usage != want.Usage ||
		fmt.Sprint(got.Failure) != fmt.Sprint(want.Failure):
		t.Fatalf(
			"the replay ends with\n%+v\nand the run with\n%s %q %v %+v",
			got,
			want.Status,
			want.Output,
			want.Failure,
			want.Usage,
		)
	case w.called.Load() != called:
		t.Fatal("the replay called a model, a tool, an after-hook, a preview or a notifier")
	}
	if d, err := replay.OutOfOrder(t.Context(), w.agent, rec); err != nil {
		t.Fatal(err)
	} else if d != nil {
		t.Fatalf("%v\n%s", d, listing(rec, d.Step))
	}
	status := journal.Running
	for _, e := range rec.Events() {
		seen[string(e.Kind)]++
		switch {
		case e.Kind == journal.RunResumed && status == journal.Running:
			seen["crash"]++
		case e.Start != nil && e.Start.Background:
			seen["background"]++
		case e.Wait != nil && e.Wait.Question != "":
			seen["ask_parent"]++
		case e.Pending != nil:
			seen[string(e.Pending.Kind)]++
		}
		if e.Kind == journal.RunResumed || e.Kind == journal.RunEnded {
			status = cmp.Or(e.Status, journal.Running)
		}
	}
}

// untilVaried yields n seeds, and then more for as long as the runs lack any of these kinds or the usual ones.
func untilVaried(t *testing.T, n int, seen map[string]int, kinds ...string) iter.Seq[uint64] {
	kinds = append(kinds, strings.Fields("background ask_parent question approval deferred compacted crash call_nested")...)
	lacks := func(kind string) bool { return seen[kind] == 0 }
	return func(yield func(uint64) bool) {
		for i := 0; i < n || slices.ContainsFunc(kinds, lacks) && !t.Failed(); i++ {
			if i > n+200 {
				t.Fatalf("the runs lack some of %q: %v", kinds, seen)
			}
			if !yield(*firstSeed + uint64(i)) {
				return
			}
		}
		t.Log(seen)
	}
}

func TestSimulatedRunsReplayToTheSameResult(t *testing.T) {
	seen := map[string]int{}
	for seed := range untilVaried(t, *worlds, seen) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(seed, 100*time.Millisecond)
				for _, run := range w.converse(t, pick(w, 1, 1, 1, 1, 3)) {
					w.replaysTheSame(t, run, seen)
				}
			})
		})
	}
}
