package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
	"github.com/errand-go/errand/store/internal/sqltest"
)

var engine = sqltest.Engine{
	Place:    func(t testing.TB) string { return filepath.Join(t.TempDir(), "runs.db") },
	Open:     func(ctx context.Context, path string) (sqlstore.Database, error) { return open(ctx, path) },
	Snapshot: snapshot,
}

func TestMain(m *testing.M) { engine.Main(m) }
func TestAStoreWhoseFileIsGoneTakesNoMoreEvents(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be deleted")
	}
	for _, suffix := range []string{"", "-wal"} {
		path := filepath.Join(t.TempDir(), "runs.db")
		store, err := Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		events := []journal.Event{journaltest.Started("r", nil)}
		lease, err := store.Create(t.Context(), "r", events)
		if err = errors.Join(err, os.Remove(path+suffix)); err != nil {
			t.Fatal(err)
		}
		if err := lease.Append(t.Context(), []journal.Event{{Seq: 2, Kind: journal.RunResumed}}); !errors.Is(err,
			journal.ErrDamaged) {
			t.Errorf("without runs.db%s: error %v", suffix, err)
		}
	}
}

func TestStore(t *testing.T)      { t.Parallel(); engine.Run(t) }
func BenchmarkStore(b *testing.B) { engine.Benchmark(b) }

// snapshot returns the names and bytes of the files beside path, but for SQLite's index of its log.
func snapshot(t testing.TB, path string) string {
	var all strings.Builder
	for _, entry := range must(os.ReadDir(filepath.Dir(path))) {
		if name := entry.Name(); !strings.HasSuffix(name, "-shm") && !entry.IsDir() {
			all.WriteString(name)
			all.Write(must(os.ReadFile(filepath.Join(filepath.Dir(path), name))))
		}
	}
	return all.String()
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func opened(t *testing.T, path string) *Store {
	t.Helper()
	store, err := Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(store.Close()) })
	return store
}

func filled(t *testing.T, path string) {
	store := opened(t, path)
	journaltest.Start(t, store, "r", nil, journaltest.Told(strings.Repeat("secret ", 5000))).Release()
	check(store.Close())
}

func execute(path, script string) {
	db := must(connect(path, "rwc"))
	must(db.Exec(script))
	check(db.Close())
}

// crashed leaves at path what a process would that died after running script in WAL mode.
func crashed(t *testing.T, path string, prepare func(*testing.T, string), script string) {
	source := engine.Place(t)
	prepare(t, source)
	db := must(connect(source, "rwc", "journal_mode(WAL)"))
	defer db.Close()
	must(db.Exec(script))
	for _, suffix := range []string{"", "-wal"} {
		check(os.WriteFile(path+suffix, must(os.ReadFile(source+suffix)), 0o600))
	}
}

func TestBadFilesAreRefusedAndLeftAlone(t *testing.T) {
	text := func(s string) func(*testing.T, string) {
		return func(_ *testing.T, path string) { check(os.WriteFile(path, []byte(s), 0o600)) }
	}
	foreign := func(script string) func(*testing.T, string) {
		return func(_ *testing.T, path string) { execute(path, script) }
	}
	altered := func(script string) func(*testing.T, string) {
		return func(t *testing.T, path string) { filled(t, path); execute(path, script) }
	}
	edited := func(edit func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			filled(t, path)
			check(os.WriteFile(path, edit(must(os.ReadFile(path))), 0o600))
		}
	}
	for name, c := range map[string]struct {
		prepare func(*testing.T, string)
		want    error
		message string
	}{
		"OneByte": {text("\n"), journal.ErrDamaged, "not an errand store"},
		"Text":    {text(strings.Repeat("model: gpt\n", 500)), journal.ErrDamaged, "not an errand store"},
		"Foreign": {foreign("CREATE TABLE notes (text)"), journal.ErrDamaged, "not an errand store"},
		"ForeignWAL": {
			foreign("PRAGMA journal_mode = WAL; CREATE TABLE notes (text)"), journal.ErrDamaged, "not an errand store",
		},
		"ForeignAfterCrash": {func(t *testing.T, path string) { crashed(t, path, text(""), "CREATE TABLE notes (text)") },
			journal.ErrDamaged, "not an errand store"},
		"Newer": {altered("PRAGMA user_version = 99"), journal.ErrNewer, "format 99"},
		"NewerAfterCrash": {func(t *testing.T, path string) { crashed(t, path, filled, "PRAGMA user_version = 99") },
			journal.ErrNewer, "format 99"},
		"GapAfterCrash": {func(t *testing.T, path string) { crashed(t, path, filled, "DELETE FROM errand_appends") },
			journal.ErrDamaged, "missing"},
		"NoTable":   {altered("DROP TABLE errand_letters"), journal.ErrDamaged, "a table is missing"},
		"WrongType": {altered("UPDATE errand_runs SET seq = 'two'"), journal.ErrDamaged, "seq"},
		"Halved":    {edited(func(b []byte) []byte { return b[:len(b)/2] }), journal.ErrDamaged, "malformed"},
		"ChangedByte": {edited(func(b []byte) []byte { return bytes.Replace(b, []byte("secret"), []byte("secreT"), 1) }),
			journal.ErrDamaged, "wrong checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			path := engine.Place(t)
			c.prepare(t, path)
			before := snapshot(t, path)
			store, err := Open(t.Context(), path)
			if err == nil {
				_, err = store.Claim(t.Context(), "r")
				check(store.Close())
			}
			if !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.message) {
				t.Errorf("error %v, want %v with %q", err, c.want, c.message)
			}
			if snapshot(t, path) != before {
				t.Error("the files were changed")
			}
		})
	}
}

func TestLogOfACrashIsReadAndThenFolded(t *testing.T) {
	path := engine.Place(t)
	crashed(t, path, filled, `UPDATE errand_runs SET owner = 'gone', lease = 7, resumable = FALSE`)
	store := opened(t, path)
	if list := must(store.List(t.Context(), journal.Filter{Resumable: true})); len(list) != 0 {
		t.Errorf("the log was not read: %+v", list)
	}
	check(must(store.Claim(t.Context(), "r")).Append(t.Context(), []journal.Event{{Seq: 3, Kind: journal.RunResumed}}))
	if events := must(store.Events(t.Context(), "r", 0)); len(events) != 3 {
		t.Errorf("%d events, want 3", len(events))
	}
	check(store.Close())
	if left := must(os.ReadDir(filepath.Dir(path))); len(left) != 1 {
		t.Errorf("after Close there are %v", left)
	}
}

func TestAnyPathIsAPlainPrivateFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("these names and modes are Unix's")
	}
	for _, name := range []string{
		":memory:", "file:x?mode=memory", "a b/#1/100%41/é😀?&_pragma=x'\"\\\n.db", "new/deep/runs",
	} {
		t.Chdir(t.TempDir())
		filled(t, name)
		store := opened(t, name)
		journaltest.Start(t, store, "live", nil)
		if n := len(must(store.List(t.Context(), journal.Filter{}))); n != 2 || must(os.Stat(name)).Size() == 0 {
			t.Errorf("%q: %d runs, or an empty file", name, n)
		}
		check(filepath.Walk(".", func(path string, info os.FileInfo, err error) error {
			if err == nil && path != "." && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%q has mode %v", path, info.Mode())
			}
			return err
		}))
		check(store.Close())
		if left := must(os.ReadDir(filepath.Dir(name))); len(left) != 1 {
			t.Errorf("%q: after Close there are %v", name, left)
		}
	}
}

func TestLinksShareOwners(t *testing.T) {
	path, link := engine.Place(t), engine.Place(t)
	journaltest.Start(t, opened(t, path), "r", nil)
	if err := os.Symlink(path, link); err != nil {
		t.Skip(err)
	}
	if _, err := opened(t, link).Claim(t.Context(), "r"); !errors.Is(err, journal.ErrOwned) {
		t.Errorf("error %v, want %v", err, journal.ErrOwned)
	}
}

func TestFolderOrNoPathIsRefused(t *testing.T) {
	for path, want := range map[string]string{"": "the path is empty", t.TempDir(): "not a file"} {
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v, want %q", path, err, want)
		}
	}
}

func TestDeletedTextLeavesTheFile(t *testing.T) {
	path := engine.Place(t)
	filled(t, path)
	store := opened(t, path)
	check(errors.Join(store.Delete(t.Context(), "r"), store.Close()))
	if strings.Contains(snapshot(t, path), "secret") {
		t.Error("the run's text is still there")
	}
}

func TestCommitsAreSynced(t *testing.T) {
	db := must(open(t.Context(), engine.Place(t)))
	defer db.Close()
	var mode string
	var level int
	check(db.conn.QueryRowContext(t.Context(), "SELECT * FROM pragma_journal_mode, pragma_synchronous").Scan(&mode,
		&level))
	if mode != "wal" || level != 2 {
		t.Errorf("journal_mode %s, synchronous %d; want wal and 2 (FULL)", mode, level)
	}
}

// locked holds the file's write lock, as a busy process does.
func locked(t *testing.T, path string) (unlock func() error) {
	db := must(connect(path, "rw"))
	t.Cleanup(func() { check(db.Close()) })
	tx := must(db.BeginTx(t.Context(), &sql.TxOptions{}))
	must(tx.Exec("DELETE FROM errand_labels"))
	return tx.Rollback
}

func TestOwnerOutlivesALongLock(t *testing.T) {
	t.Parallel()
	path := engine.Place(t)
	w := journaltest.Start(t, opened(t, path), "r", nil)
	unlock := locked(t, path)
	peer := opened(t, path)
	ctx, cancel := context.WithTimeout(t.Context(), sqlstore.Lifetime+time.Second)
	defer cancel()
	if err := w.Lease.Append(ctx, w.Next(journaltest.Told("given up"))); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Append: error %v, want a timeout", err)
	}
	if _, err := peer.Claim(t.Context(), "r"); !errors.Is(err, journal.ErrOwned) {
		t.Fatalf("Claim: error %v, want %v", err, journal.ErrOwned)
	}
	check(unlock())
	w.Append(journaltest.Told("still mine"))
}

func TestQueuedWritesShareACommitButNotAFailure(t *testing.T) {
	for _, broken := range []int{-1, 7} {
		path := engine.Place(t)
		db := must(open(t.Context(), path))
		defer db.Close()
		unlock := locked(t, path)
		before := must(os.Stat(path + "-wal")).Size()
		var group sync.WaitGroup
		for i := range 50 {
			group.Go(func() {
				statements := []sqlstore.Statement{{SQL: fmt.Sprintf("INSERT INTO errand_labels VALUES (%d, x'00')", i)}}
				if i == broken {
					statements = append(statements, statements[0])
				}
				if ok, err := db.Write(t.Context(), statements); ok != (i != broken) || (err == nil) != ok {
					t.Errorf("write %d: %v, %v", i, ok, err)
				}
			})
		}
		for queued := 0; queued < 50; time.Sleep(time.Millisecond) {
			db.mu.Lock()
			queued = len(db.queue)
			db.mu.Unlock()
		}
		check(unlock())
		group.Wait()
		var rows int
		check(db.reading.QueryRow("SELECT count(*) FROM errand_labels").Scan(&rows))
		pages := (must(os.Stat(path+"-wal")).Size() - before) / 4096
		if broken < 0 && (rows != 50 || pages > 10) || broken >= 0 && rows != 49 {
			t.Errorf("with write %d broken: %d rows, %d pages logged", broken, rows, pages)
		}
	}
}
