//go:build integration

package postgres

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

func init() { engine.Place, engine.Snapshot = place, snapshot }

func TestIntegrationStore(t *testing.T) { t.Parallel(); engine.Run(t) }
func BenchmarkStore(b *testing.B)       { engine.Benchmark(b) }

// place returns the URL of a new, empty schema.
func place(t testing.TB) string {
	server := os.Getenv("ERRAND_TEST_POSTGRES")
	if server == "" {
		t.Fatal("ERRAND_TEST_POSTGRES is not set: run .ci/integration postgres")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	execute(t, server, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, server, "DROP SCHEMA "+schema+" CASCADE") })
	return with(t, server, "search_path", schema)
}

func with(t testing.TB, place, key, value string) string {
	u, err := url.Parse(place)
	check(t, err)
	query := u.Query()
	query.Set(key, value)
	u.RawQuery = query.Encode()
	return u.String()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// execute runs a script, and returns the values that it selects.
func execute(t testing.TB, place, script string) string {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, place)
	check(t, err)
	defer conn.Close(ctx)
	results, err := conn.PgConn().Exec(ctx, script).ReadAll()
	check(t, err)
	var values strings.Builder
	for _, result := range results {
		for _, row := range result.Rows {
			values.Write(row[0])
		}
	}
	return values.String()
}

func snapshot(t testing.TB, place string) string {
	return execute(t, place, "SELECT schema_to_xml(current_schema, true, false, '')")
}

func opened(t *testing.T, place string) *Store {
	t.Helper()
	store, err := Open(t.Context(), place)
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func TestIntegrationBadTablesAreRefusedAndLeftAlone(t *testing.T) {
	for script, want := range map[string]error{
		"UPDATE errand_store SET version = 99": journal.ErrNewer,
		"DELETE FROM errand_store":             journal.ErrDamaged,
		"DROP TABLE errand_store":              journal.ErrDamaged,
		"DROP TABLE errand_letters":            journal.ErrDamaged,
	} {
		place := place(t)
		check(t, opened(t, place).Close())
		execute(t, place, script)
		before := snapshot(t, place)
		if _, err := Open(t.Context(), place); !errors.Is(err, want) {
			t.Errorf("after %s: error %v, want %v", script, err, want)
		}
		if snapshot(t, place) != before {
			t.Errorf("after %s: the tables were changed", script)
		}
	}
}

func TestIntegrationWrongPasswordIsNotShown(t *testing.T) {
	_, err := Open(t.Context(), with(t, place(t), "password", "secret"))
	if err == nil || !strings.Contains(err.Error(), "password authentication failed") ||
		strings.Contains(err.Error(), "secret") {
		t.Errorf("error %v", err)
	}
}

func TestIntegrationStrictIsolationByDefault(t *testing.T) {
	place := with(t, place(t), "default_transaction_isolation", "serializable")
	w, peer := journaltest.Start(t, opened(t, place), "r", nil), opened(t, place)
	posted := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 100 && err == nil; i++ {
			err = peer.Post(t.Context(), "r", journal.Letter{ID: "l"})
		}
		posted <- err
	}()
	for len(posted) == 0 {
		w.Append(journaltest.Told("a"))
	}
	check(t, <-posted)
}

func TestIntegrationOwnerOutlivesAFullPool(t *testing.T) {
	t.Parallel()
	place := place(t)
	db, err := open(t.Context(), with(t, place, "pool_max_conns", "1"))
	check(t, err)
	store := sqlstore.New(db)
	defer store.Close()
	w := journaltest.Start(t, store, "r", nil)
	conn, err := db.pool.Acquire(t.Context())
	check(t, err)
	time.Sleep(sqlstore.Lifetime + time.Second)
	if _, err := opened(t, place).Claim(t.Context(), "r"); !errors.Is(err, journal.ErrOwned) {
		t.Errorf("Claim: error %v, want %v", err, journal.ErrOwned)
	}
	conn.Release()
	w.Append(journaltest.Told("still mine"))
}

func TestIntegrationOwnerOutlivesItsConnections(t *testing.T) {
	t.Parallel()
	place, name := place(t), rand.Text()
	w := journaltest.Start(t, opened(t, with(t, place, "application_name", name)), "r", nil)
	if execute(t, place, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '"+name+
		"'") == "" {
		t.Fatal("the store had no connections")
	}
	time.Sleep(sqlstore.Lifetime + time.Second)
	if _, err := opened(t, place).Claim(t.Context(), "r"); !errors.Is(err, journal.ErrOwned) {
		t.Errorf("Claim: error %v, want %v", err, journal.ErrOwned)
	}
	w.Append(journaltest.Told("still mine"))
}

// unpolled is a database whose polls get no answer while the test lasts.
type unpolled struct {
	*database
	test context.Context
}

func (u unpolled) Query(ctx context.Context, query sqlstore.Statement, row func(sqlstore.Row) error) error {
	if strings.Contains(query.SQL, dialect.Unhex) {
		<-u.test.Done()
	}
	return u.database.Query(ctx, query, row)
}

func TestIntegrationLettersAnswersAndReleasesNeedNoPoll(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	place, name := place(t), rand.Text()
	var stores [2]*sqlstore.Store
	for i := range stores {
		db, err := open(ctx, with(t, place, "application_name", name))
		check(t, err)
		stores[i] = sqlstore.New(unpolled{db, t.Context()})
		t.Cleanup(func() { check(t, stores[i].Close()) })
	}
	owner, sender := stores[0], stores[1]
	listeners := " FROM pg_stat_activity WHERE application_name = '" + name +
		"' AND query LIKE 'LISTEN%' AND state = 'idle'"

	for _, run := range []string{"first", "after the connections broke"} {
		w := journaltest.Start(t, owner, run, nil)
		notified, answered, released := w.Watch(), make(chan error, 1), make(chan error, 1)
		go func() { answered <- sender.Wait(ctx, run, 1) }()
		go func() { released <- sender.Wait(ctx, run, 2) }()
		for execute(t, place, "SELECT count(*)"+listeners) != "2" {
			check(t, ctx.Err())
		}
		check(t, sender.Post(ctx, run, journal.Letter{ID: "l"}))
		select {
		case <-notified:
		case <-ctx.Done():
			t.Fatalf("%s: the owner did not hear of the letter", run)
		}
		w.Append(journaltest.Read("l"))
		check(t, <-answered)
		time.Sleep(200 * time.Millisecond) // for the other wait to block again
		w.Release()
		check(t, <-released)
		execute(t, place, "SELECT pg_terminate_backend(pid, 10000)"+listeners)
	}
}

func TestIntegrationFormat1IsUpgraded(t *testing.T) {
	t.Parallel()
	packed, err := os.ReadFile("testdata/format1-conversations.sql.gz")
	check(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	dump, err := io.ReadAll(unpacker)
	check(t, err)
	restore := func(t *testing.T) string {
		url := place(t)
		execute(t, url, string(dump))
		return url
	}
	engine.Upgrade(t, restore, func(t *testing.T, url string) {
		execute(t, url, `INSERT INTO errand_owners VALUES ('old', now())`)
	})
}
