package journal

import (
	"context"
	"errors"
	"time"
)

// The errors of a [Store], found with [errors.Is].
var (
	ErrNotFound  = errors.New("no such run")
	ErrExists    = errors.New("the run already exists")
	ErrContinued = errors.New("another run continues it")
	ErrOwned     = errors.New("the run is owned by a live process")
	ErrLost      = errors.New("the run was taken over by another process")
	ErrClosed    = errors.New("the store is closed")
)

// ErrRefused is wrapped by the error for an [Order] that a run would not take.
var ErrRefused = errors.New("refused")

// Patience is how long a run keeps trying a store that fails, before it stops.
// Only the errors of this package, and [errors.ErrUnsupported], are not tried again.
const Patience = 30 * time.Second

// A Store keeps the journals of runs, and an inbox for each. It is safe for concurrent
// use. Package storetest checks an implementation.
//
// A write can fail after it has committed, and is then repeated. Repeating a Create, Append or
// Post that had committed succeeds, and stores nothing.
type Store interface {
	// Create stores a run with its first events, the first of which is RunStarted, and
	// makes the caller its owner. It treats events as [Lease.Append] does, and fails with ErrExists.
	// It fails with ErrContinued if the run's conversation has its turn, and with ErrNotFound if its Previous is gone.
	// It is a repeat if the run holds just these events, and has no live owner but this store.
	Create(ctx context.Context, run string, events []Event) (Lease, error)
	// Claim makes the caller the owner of a run. It fails with ErrOwned while another
	// owner lives, and for less than 10 seconds after it has died.
	Claim(ctx context.Context, run string) (Lease, error)
	// Events returns the events whose Seq is greater than after. The caller may not change them.
	Events(ctx context.Context, run string, after int) ([]Event, error)
	// History returns a list for the run and for each turn that [RunStart.Previous] leads to, oldest
	// first. Each has that run's events that are [Event.InHistory], and may have others.
	// Unless turns is zero, it returns no more than that many of the latest.
	History(ctx context.Context, run string, turns int) ([][]Event, error)
	// Wait blocks until the run has events past after, or has no live owner.
	Wait(ctx context.Context, run string, after int) error
	// Post adds a letter to the run's inbox, where it stays until a LetterRead event names it.
	// It is a repeat if the run has had a letter with that ID, read or not.
	Post(ctx context.Context, run string, letter Letter) error
	// Get returns the summary of one run.
	Get(ctx context.Context, run string) (Summary, error)
	// List returns the runs that match, newest first. Only a search for text reads their journals.
	List(ctx context.Context, filter Filter) ([]Summary, error)
	// Delete removes runs, in order. It fails with ErrOwned, and with ErrContinued for a run that
	// another continues, unless that comes before it. It checks all of them before it removes any.
	Delete(ctx context.Context, runs ...string) error
}

// A Lease is the ownership of one run. It keeps itself alive until it is released, though
// a store may let others claim the run as soon as an append has ended it for good.
// Its methods are called from one goroutine at a time.
type Lease interface {
	// Append adds events, all or none, and returns once they are durable. The store may keep the slice,
	// which the caller leaves unchanged. After a takeover it fails with ErrLost.
	// It is a repeat if the journal ends with these events.
	Append(ctx context.Context, events []Event) error
	// Watch has notify called, on any goroutine, whenever there may be unread letters or the
	// lease may be lost, including now. It is called at most once. notify does not block.
	Watch(notify func())
	// Letters returns the unread letters, oldest first. After a takeover it fails with ErrLost.
	Letters(ctx context.Context) ([]Letter, error)
	// Release gives up the run. No goroutine of the lease outlives it.
	Release() error
}
