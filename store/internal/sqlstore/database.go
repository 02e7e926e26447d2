// Package sqlstore is a [journal.Store] on SQL. Packages sqlite and postgres give it a [Database].
package sqlstore

import (
	"context"
	"time"
)

const (
	// Lifetime is how long an owner counts as alive after a heartbeat.
	Lifetime = 5 * time.Second
	// Patience is how long a write waits for a database that is locked or does not answer.
	Patience = time.Minute

	beatEvery = time.Second
	pollEvery = 100 * time.Millisecond

	maxRecord = 512 << 20
)

// A Database is what differs between SQL engines. It is safe for concurrent use.
// It reports corruption as [journal.ErrDamaged].
type Database interface {
	Dialect() Dialect
	// Query calls row for each row of a query's result.
	Query(ctx context.Context, query Statement, row func(Row) error) error
	// Write runs statements in one durable transaction. The first is the guard: if it
	// changes no row or breaks a foreign key, nothing is changed and ok is false.
	Write(ctx context.Context, statements []Statement) (ok bool, err error)
	// Scrub clears what was deleted out of the database's files, if the engine has a way to.
	Scrub(ctx context.Context) error

	// Beat keeps an owner alive for a [Lifetime]. No amount of writing may hold it up.
	Beat(ctx context.Context, owner string) error
	// Silences returns the time since each owner's last heartbeat.
	Silences(ctx context.Context) (map[string]time.Duration, error)
	// Retire ends an owner's life at once, and forgets owners that are long dead.
	Retire(ctx context.Context, owner string) error

	// Announce tells all who listen of a topic, if the engine has a way to. It may be lost.
	Announce(ctx context.Context, topic string)
	// Listen passes announcements to heard until ctx ends. It returns at once if the engine has none.
	Listen(ctx context.Context, heard func(topic string))

	Close() error
}

// A Statement is SQL with arguments for $1, $2 and so on.
type Statement struct {
	SQL  string
	Args []any
}

func statement(sql string, args ...any) Statement { return Statement{sql, args} }

// A Row is one row of a result.
type Row interface{ Scan(columns ...any) error }

// A Dialect holds the few phrases that engines spell differently.
type Dialect struct {
	Serial string // the type of a primary key that counts up and is never used again
	Bytes  string // the type of a byte string
	Unhex  string // a query for the byte strings of $1, a JSON array of hexadecimal strings
}
