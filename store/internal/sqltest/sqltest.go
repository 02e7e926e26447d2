// Package sqltest holds the tests that every SQL store must pass.
package sqltest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/errand-go/errand/journal"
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
		"DeleteEmptiesEveryTable":         e.deletion,
		"FailedWritesHoldNoRun":           e.failedWrites,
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

// Benchmark runs the benchmarks.
func (e Engine) Benchmark(b *testing.B) {
	storetest.Benchmark(b, func(b *testing.B) journal.Store {
		store, _ := e.open(b, e.Place(b))
		return store
	})
	b.Run("LetterToOwnStore", func(b *testing.B) { e.benchmarkLetters(b, false) })
	b.Run("LetterToOtherStore", func(b *testing.B) { e.benchmarkLetters(b, true) })
}

// benchmarkLetters posts each letter just after the last was noticed, which for a poll is the worst time.
func (e Engine) benchmarkLetters(b *testing.B, apart bool) {
	place := e.Place(b)
	sender, _ := e.open(b, place)
	w := storetest.Start(b, sender, "r", nil)
	if apart {
		w.Release()
		owner, _ := e.open(b, place)
		w = w.Claim(owner)
	}
	notified := make(chan struct{}, 1)
	w.Lease.Watch(func() {
		select {
		case notified <- struct{}{}:
		default:
		}
	})
	for b.Loop() {
		is(b, "Post", sender.Post(b.Context(), "r", journal.Letter{ID: "l"}), nil)
		<-notified
	}
}

// faulty is a database that can be made to misbehave.
type faulty struct {
	sqlstore.Database
	refuse, loseAnswer atomic.Bool

	mu     sync.Mutex
	owner  string
	frozen bool
}

var errFault = errors.New("the connection broke")

func (f *faulty) Write(ctx context.Context, statements []sqlstore.Statement) (bool, error) {
	if f.refuse.Load() {
		return false, errFault
	}
	ok, err := f.Database.Write(ctx, statements)
	if f.loseAnswer.Swap(false) {
		return false, errFault
	}
	return ok, err
}

func (f *faulty) Beat(ctx context.Context, owner string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.owner = owner; f.frozen {
		return nil
	}
	return f.Database.Beat(ctx, owner)
}

// freeze stops the heartbeat, and skips the wait for it to lapse.
func (f *faulty) freeze(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.frozen = true
	return f.Retire(ctx, f.owner)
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
