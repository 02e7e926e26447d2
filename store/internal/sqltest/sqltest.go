// Package sqltest holds the tests that every SQL store must pass.
package sqltest

import (
	"context"
	"errors"
	"testing"

	"github.com/errand-go/errand/journal/storetest"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

// An Engine is a kind of database.
type Engine struct {
	// Place returns a path or URL at which there is no store yet.
	Place func(t testing.TB) string
	Open  func(ctx context.Context, place string) (sqlstore.Database, error)
	// Snapshot returns all that is stored in a closed store.
	Snapshot func(t testing.TB, place string) string
}

// Run runs the tests. The test binary's TestMain must call [Engine.Main].
func (e Engine) Run(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"Conformance":                     e.conformance,
		"DamageIsRefusedAndLeftAlone":     e.damage,
		"RunsAndConversationsGoOn":        e.current,
		"DeleteEmptiesEveryTable":         e.deletion,
		"FailedWritesHoldNoRun":           e.failedWrites,
		"TheLastAppendFreesItsRun":        e.lastAppend,
		"EventsKeepTimesThatAreLeftOut":   e.times,
		"CloseFreesRunsAndEndsWaits":      e.closing,
		"TwentyProcessesRace":             e.twentyProcesses,
		"KilledOwnerIsTakenOverNotBefore": e.killedOwner,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (e Engine) open(t testing.TB, place string) (*sqlstore.Store, *faulty) {
	t.Helper()
	db, err := e.Open(t.Context(), place)
	is(t, "Open", err, nil)
	f := &faulty{Database: db}
	store := sqlstore.New(f)
	t.Cleanup(func() { is(t, "Close", store.Close(), nil) })
	return store, f
}

func is(t testing.TB, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("%s: error %v, want %v", what, err, want)
	}
}

func (e Engine) conformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		place := e.Place(t)
		store, db := e.open(t, place)
		peer, _ := e.open(t, place)
		return storetest.Subject{Store: store, Peer: peer, Freeze: func() { is(t, "freeze", db.freeze(t.Context()), nil) }}
	})
}
