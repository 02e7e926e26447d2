package sqltest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

// fill stores the run "r", whose appends end at 2, 4 and 5, with a row in every table.
func fill(t *testing.T, store journal.Store) {
	w := journaltest.Start(t, store, "r", map[string]string{"user": "1"}, journaltest.Parked("p"))
	w.Append(journaltest.Told("a"), journaltest.Told("b"))
	is(t, "Post", store.Post(t.Context(), "r", journal.Letter{ID: "read"}), nil)
	w.Append(journaltest.Read("read"))
	is(t, "Post", store.Post(t.Context(), "r", journal.Letter{ID: "l"}), nil)
	w.Release()
}

func (e Engine) damage(t *testing.T) {
	events := func(store journal.Store) error { _, err := store.Events(t.Context(), "r", 0); return err }
	claim := func(store journal.Store) error { _, err := store.Claim(t.Context(), "r"); return err }
	list := func(store journal.Store) error { _, err := store.List(t.Context(), journal.Filter{}); return err }
	post := func(store journal.Store) error { return store.Post(t.Context(), "r", journal.Letter{ID: "m"}) }
	remove := func(store journal.Store) error { return store.Delete(t.Context(), "r") }
	type calls = []func(journal.Store) error
	for _, c := range []struct {
		name, sql string
		want      error
		message   string
		calls     calls
	}{
		{
			"ChangedRow", `UPDATE errand_appends SET data = substr(data, 2) WHERE last_seq = 4`, journal.ErrDamaged,
			"events 3 to 4: wrong checksum", calls{events, claim},
		},
		{
			"Gap", `DELETE FROM errand_appends WHERE last_seq = 4`, journal.ErrDamaged, "events 3 to 4 are missing",
			calls{events, claim},
		},
		{
			"NoBeginning", `DELETE FROM errand_appends WHERE last_seq = 2`, journal.ErrDamaged, "events 1 to 2 are missing",
			calls{events, claim},
		},
		{
			"NoEnd", `DELETE FROM errand_appends WHERE last_seq = 5`, journal.ErrDamaged, "events 5 to 5 are missing",
			calls{events, claim},
		},
		{
			"Overlap", `UPDATE errand_appends SET first_seq = 2 WHERE last_seq = 4`, journal.ErrDamaged,
			"event 2 is out of place", calls{events, claim},
		},
		{
			"Rewound", `UPDATE errand_runs SET seq = 4`, journal.ErrDamaged, "summary does not match",
			calls{events, claim, list},
		},
		{
			"ChangedSummary", `UPDATE errand_runs SET summary = substr(summary, 2)`, journal.ErrDamaged,
			"its summary: wrong checksum", calls{events, claim, list},
		},
		{
			"ChangedParkedCall", `UPDATE errand_pending SET data = substr(data, 2)`, journal.ErrDamaged,
			"a parked call: wrong checksum", calls{list},
		},
		{
			"NewerJournal", `UPDATE errand_runs SET version = 99`, journal.ErrNewer, "has format 99",
			calls{events, claim, post, remove},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			place := e.Place(t)
			store, db := e.open(t, place)
			fill(t, store)
			if ok, err := db.Write(t.Context(), []sqlstore.Statement{{SQL: c.sql}}); !ok {
				t.Fatal("nothing was damaged:", err)
			}
			is(t, "Close", store.Close(), nil)
			before := e.Snapshot(t, place)

			store, _ = e.open(t, place)
			for i, call := range c.calls {
				err := call(store)
				is(t, "call", err, c.want)
				if !strings.Contains(err.Error(), c.message) || !strings.Contains(err.Error(), `run "r"`) {
					t.Errorf("call %d: error %q, want the run and %q", i, err, c.message)
				}
			}
			is(t, "Close", store.Close(), nil)
			if e.Snapshot(t, place) != before {
				t.Error("the store was changed")
			}
			if c.want == journal.ErrDamaged { //nolint:errorlint // it is the sentinel itself
				store, _ = e.open(t, place)
				is(t, "Delete", remove(store), nil)
			}
		})
	}
}

func (e Engine) deletion(t *testing.T) {
	store, db := e.open(t, e.Place(t))
	fill(t, store)
	expect := func(filled bool) {
		for _, table := range sqlstore.Tables {
			var rows int
			query := sqlstore.Statement{SQL: `SELECT count(*) FROM ` + table}
			is(t, "count", db.Query(t.Context(), query, func(row sqlstore.Row) error { return row.Scan(&rows) }), nil)
			if (rows > 0) != filled {
				t.Errorf("%s has %d rows", table, rows)
			}
		}
	}
	expect(true)
	is(t, "Delete", store.Delete(t.Context(), "r"), nil)
	expect(false)
}

func (e Engine) failedWrites(t *testing.T) {
	place := e.Place(t)
	store, db := e.open(t, place)
	peer, _ := e.open(t, place)
	journaltest.Start(t, store, "keeps the heart beating", nil)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	w := journaltest.Start(t, store, "r", nil)
	db.loseAnswer.Store(true)
	is(t, "Append", w.Lease.Append(ctx, w.Next(journaltest.Told("once"))), errFault)
	is(t, "Append of others", w.Lease.Append(ctx, w.Next(journaltest.Told("twice"))), journal.ErrLost)
	w.Append(journaltest.Told("once"))

	db.refuse.Store(true)
	is(t, "Release", w.Lease.Release(), errFault)
	db.refuse.Store(false)
	is(t, "Wait for the release", peer.Wait(ctx, "r", 2), nil)

	db.loseAnswer.Store(true)
	_, err := store.Claim(ctx, "r")
	is(t, "Claim", err, errFault)
	is(t, "Wait for the claim to be undone", peer.Wait(ctx, "r", 2), nil)
	w.Claim(peer)

	db.loseAnswer.Store(true)
	_, err = store.Create(ctx, "new", []journal.Event{journaltest.Started("new", nil)})
	is(t, "Create", err, errFault)
	lease, err := store.Create(ctx, "new", []journal.Event{journaltest.Started("new", nil)})
	is(t, "Create again", err, nil)
	is(t, "Release", lease.Release(), nil)
}

func (e Engine) lastAppend(t *testing.T) {
	place := e.Place(t)
	store, db := e.open(t, place)
	peer, _ := e.open(t, place)
	end := []journal.Event{
		{Kind: journal.TaskEnded, Task: journal.Root, Status: journal.Failed},
		{Kind: journal.RunEnded, Status: journal.Failed},
	}

	w := journaltest.Start(t, store, "r", nil)
	db.loseAnswer.Store(true)
	is(t, "Append", w.Lease.Append(t.Context(), w.Next(end...)), errFault)
	w.Append(end...)
	w.Release()

	w = w.Claim(store)
	w.Append(journal.Event{Kind: journal.TaskReopened, Task: journal.Root})
	w.Append(end...)
	w.Append(journal.Event{Kind: journal.TaskReopened, Task: journal.Root})
	_, err := peer.Claim(t.Context(), "r")
	is(t, "Claim of a run that went on", err, journal.ErrOwned)

	w.Append(end...)
	db.refuse.Store(true)
	is(t, "Release", w.Lease.Release(), nil)
	w.Claim(peer)
}

func (e Engine) times(t *testing.T) {
	store, _ := e.open(t, e.Place(t))
	w := journaltest.Start(t, store, "r", nil)
	now := time.Now().UTC()
	var events []journal.Event
	for i, at := range []time.Time{{}, {}, now, now, {}, now, now.Add(1), now.Add(1), now} {
		events = append(events, journal.Event{Seq: i + 2, Time: at, Kind: journal.TaskTold, Task: journal.Root})
	}
	events[3].Task, events[7].Task = "other", "other"
	is(t, "Append", w.Lease.Append(t.Context(), events), nil)
	stored, err := store.Events(t.Context(), "r", 1)
	is(t, "Events", err, nil)
	equal(t, "the same events", journal.SameEvents(stored, events), true)
}

func (e Engine) closing(t *testing.T) {
	place := e.Place(t)
	store, _ := e.open(t, place)
	peer, _ := e.open(t, place)
	w := journaltest.Start(t, store, "r", nil)
	waited := make(chan error)
	go func() { waited <- store.Wait(t.Context(), "r", 1) }()
	time.Sleep(200 * time.Millisecond)
	is(t, "Close", store.Close(), nil)
	is(t, "Wait", <-waited, journal.ErrClosed)
	is(t, "Append", w.Lease.Append(t.Context(), w.Next(journaltest.Told("late"))), journal.ErrClosed)
	w.Claim(peer).Append(journaltest.Told("next"))
}
