// Package sqlstore is a [journal.Store] on SQL. Packages sqlite and postgres give it a [Database].
package sqlstore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/errand-go/errand/journal"
)

// Version is the layout of the tables.
const Version = 1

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
	// changes no row, nothing is changed and ok is false.
	Write(ctx context.Context, statements []Statement) (ok bool, err error)

	// Beat keeps an owner alive for a [Lifetime]. No amount of writing may hold it up.
	Beat(ctx context.Context, owner string) error
	// Living returns the owners that are alive.
	Living(ctx context.Context) (map[string]bool, error)
	// Retire ends an owner's life at once, and forgets owners that are long dead.
	Retire(ctx context.Context, owner string) error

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

// Tables names the tables of [Dialect.Schema]. Each row belongs to the run in its column "run".
var Tables = []string{"errand_runs", "errand_appends", "errand_pending", "errand_letters", "errand_labels"}

// Schema returns the script that makes the tables. Whatever users or models wrote is kept
// as bytes, since text in PostgreSQL holds neither NUL nor invalid UTF-8.
func (d Dialect) Schema() string {
	return strings.NewReplacer("SERIAL", d.Serial, "BYTES", d.Bytes).Replace(`
CREATE TABLE errand_runs (
	run       SERIAL,
	id        BYTES NOT NULL UNIQUE,
	version   BIGINT NOT NULL,
	owner     TEXT NOT NULL,
	lease     BIGINT NOT NULL,
	seq       BIGINT NOT NULL,
	posted    BIGINT NOT NULL,
	resumable BOOLEAN NOT NULL,
	checksum  BIGINT NOT NULL,
	data      BYTES NOT NULL
);
CREATE INDEX errand_runs_resumable ON errand_runs (run) WHERE resumable;
CREATE TABLE errand_appends (
	run       BIGINT NOT NULL,
	first_seq BIGINT NOT NULL,
	last_seq  BIGINT NOT NULL,
	checksum  BIGINT NOT NULL,
	data      BYTES NOT NULL,
	PRIMARY KEY (run, last_seq)
);
CREATE TABLE errand_pending (
	run      BIGINT NOT NULL,
	digest   BYTES NOT NULL,
	seq      BIGINT NOT NULL,
	checksum BIGINT NOT NULL,
	data     BYTES NOT NULL,
	PRIMARY KEY (run, digest, seq)
);
CREATE TABLE errand_letters (
	letter   SERIAL,
	run      BIGINT NOT NULL,
	digest   BYTES NOT NULL,
	checksum BIGINT NOT NULL,
	data     BYTES NOT NULL
);
CREATE INDEX errand_letters_run ON errand_letters (run, digest);
CREATE TABLE errand_labels (
	run    BIGINT NOT NULL,
	digest BYTES NOT NULL,
	PRIMARY KEY (digest, run)
);
CREATE INDEX errand_labels_run ON errand_labels (run);
`)
}

// CheckVersion returns an error unless tables of the given layout can be used.
func CheckVersion(version int) error {
	switch {
	case version > Version:
		return fmt.Errorf("%w: the store has format %d, and this version reads up to %d", journal.ErrNewer, version, Version)
	case version < 1:
		return fmt.Errorf("%w: the store has no format version", journal.ErrDamaged)
	}
	return nil
}
