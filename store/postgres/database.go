package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

var dialect = sqlstore.Dialect{
	Serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
	Bytes:  "BYTEA",
	Unhex:  "SELECT decode(value, 'hex') FROM json_array_elements_text($1::text::json)",
}

// SQLSTATE codes.
const (
	divisionByZero  = "22012"
	foreignKey      = "23503"
	undefinedColumn = "42703"
	undefinedTable  = "42P01"
	dataCorrupted   = "XX001"
	indexCorrupted  = "XX002"
)

// database implements [sqlstore.Database].
type database struct {
	pool       *pgxpool.Pool
	heartbeats *pgxpool.Pool   // one connection, so that a heartbeat never waits behind appends
	turns      chan struct{}   // has a value for each transaction of writes that is under way
	waiting    chan *write     // whoever has a turn takes what it finds here
	open       context.Context // ends the writes that nobody waits for any more, when the store is closed
	stop       context.CancelFunc
	pooled     bool // nothing may outlast a transaction, since the session is then somebody else's
}

func (*database) Dialect() sqlstore.Dialect { return dialect }

func (d *database) Query(ctx context.Context, query sqlstore.Statement, row func(sqlstore.Row) error) error {
	return queryOn(ctx, d.pool, query, row)
}

// A querier is a pool or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

func queryOn(ctx context.Context, db querier, query sqlstore.Statement, row func(sqlstore.Row) error) error {
	rows, err := db.Query(ctx, query.SQL, query.Args...)
	if err != nil {
		return explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return explain(rows.Err())
}

// Scrub leaves deleted rows to the server's own vacuum.
func (*database) Scrub(context.Context) error { return nil }

// Beat goes by the server's clock, and does not wait for its disk.
func (d *database) Beat(ctx context.Context, owner string) error {
	batch := newWrite()
	batch.Queue(
		`INSERT INTO errand_owners SELECT $1, clock_timestamp() FROM set_config('synchronous_commit', 'off', true)
		ON CONFLICT (owner) DO UPDATE SET beat = excluded.beat`, owner)
	return explain(d.heartbeats.SendBatch(ctx, batch).Close())
}

func (d *database) Silences(ctx context.Context) (map[string]time.Duration, error) {
	return silences(ctx, d.pool)
}

// silences counts from a restart of the server at the most, since owners could not beat during it.
func silences(ctx context.Context, db querier) (map[string]time.Duration, error) {
	silences := map[string]time.Duration{}
	query := sqlstore.Statement{SQL: `SELECT owner, now() - greatest(beat, pg_postmaster_start_time()) FROM errand_owners`}
	return silences, queryOn(ctx, db, query, func(row sqlstore.Row) error {
		var owner string
		var silence time.Duration
		err := row.Scan(&owner, &silence)
		silences[owner] = silence
		return err
	})
}

func (d *database) Retire(ctx context.Context, owner string) error {
	batch := newWrite()
	batch.Queue(
		`DELETE FROM errand_owners WHERE owner = $1 OR greatest(beat, pg_postmaster_start_time()) < now() - $2::interval`,
		owner, sqlstore.Patience)
	return explain(d.heartbeats.SendBatch(ctx, batch).Close())
}

func (d *database) Close() error {
	d.stop()
	d.heartbeats.Close()
	d.pool.Close()
	return nil
}

func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

func explain(err error) error {
	switch code(err) {
	case undefinedColumn, undefinedTable, dataCorrupted, indexCorrupted:
		return fmt.Errorf("%w: %w", journal.ErrDamaged, err)
	}
	return err
}
