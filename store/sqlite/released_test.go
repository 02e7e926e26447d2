package sqlite

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqltest"
)

// restored returns the path of a copy of a store in testdata.
func restored(t *testing.T, name string) string {
	path := filepath.Join(t.TempDir(), "runs.db")
	if err := os.WriteFile(path, must(os.ReadFile(filepath.Join("testdata", name))), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFormat1RunsResume(t *testing.T) {
	store := must(Open(t.Context(), restored(t, "format1.db")))
	defer store.Close()
	sqltest.CheckRuns(t, store)
}

func TestFormat1IsUpgraded(t *testing.T) {
	t.Parallel()
	restore := func(t *testing.T) string { return restored(t, "format1-conversations.db") }
	engine.Upgrade(t, restore, func(t *testing.T, path string) {
		if err := owners(path+"-owners").Beat(t.Context(), "old"); err != nil {
			t.Fatal(err)
		}
	})
}

func TestADamagedRunDoesNotStopTheUpgrade(t *testing.T) {
	path := restored(t, "format1-conversations.db")
	db := must(sql.Open("sqlite", path))
	must(db.Exec(`UPDATE errand_appends SET checksum = 1 WHERE run = 2; UPDATE errand_runs SET checksum = 1 WHERE run = 4`))
	db.Close()
	store := must(Open(t.Context(), path))
	defer store.Close()
	for run, want := range map[string]error{
		"ask": nil, "two": journal.ErrDamaged, "three": nil, "branch": journal.ErrDamaged,
	} {
		if _, err := store.Events(t.Context(), run, 0); !errors.Is(err, want) {
			t.Errorf("%s: error %v, want %v", run, err, want)
		}
	}
	if err := store.Delete(t.Context(), "two", "branch"); err != nil {
		t.Error(err)
	}
}
