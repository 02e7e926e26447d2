package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

const (
	connectTimeout = 10 * time.Second
	setUpLock      = 0x45524e44 // "ERND", an advisory lock
)

// An @ anywhere else is likely in or after a password with a raw @, /, ? or #, part of which
// would be taken for a host or database, and so be looked up, sent and shown.
var wellFormed = regexp.MustCompile(`^postgres(ql)?://([^@/?#]*@)?[^@]*$`)

var errURL = errors.New("the URL is not valid: write it as postgres://user:password@host:port/name?sslmode=require, " +
	"with special characters percent-encoded (%40 for @, %2F for /)")

func configure(url string) (*pgxpool.Config, error) {
	if !wellFormed.MatchString(url) {
		return nil, errURL
	}
	config, err := pgxpool.ParseConfig(url)
	if unread, ok := errors.AsType[*fs.PathError](err); ok { // a certificate or key
		return nil, unread
	} else if err != nil { // which quotes the URL, and cannot always find the password in it
		return nil, errURL
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	return config, nil
}

func open(ctx context.Context, url string) (*database, error) {
	config, err := configure(url)
	if err != nil {
		return nil, err
	}
	db := &database{turns: make(chan struct{}, max(config.MaxConns/2, 1)), waiting: make(chan *write)}
	db.open, db.stop = context.WithCancel(context.Background())
	db.pooled, err = isPooled(ctx, config.ConnConfig)
	if err != nil {
		return nil, err
	}
	if db.pooled && config.ConnConfig.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // which names no statement
	}
	single := config.Copy()
	single.MaxConns, single.MinConns, single.MinIdleConns = 1, 0, 0
	db.pool, err = pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	db.heartbeats, err = pgxpool.NewWithConfig(ctx, single)
	if err != nil {
		db.pool.Close()
		return nil, err
	}
	options := pgx.TxOptions{IsoLevel: pgx.ReadCommitted}
	if err := pgx.BeginTxFunc(ctx, db.pool, options, func(tx pgx.Tx) error { return setUp(ctx, tx) }); err != nil {
		return nil, errors.Join(explain(err), db.Close())
	}
	return db, nil
}

// isPooled reports whether connections go through a pooler, such as PgBouncer, which may give each
// transaction another session. A pooler makes up the process id that it greets its clients with.
func isPooled(ctx context.Context, config *pgx.ConnConfig) (bool, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	var pid int64
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&pid)
	return pid != int64(conn.PgConn().PID()), err
}

// transaction implements [sqlstore.Tx].
type transaction struct{ tx pgx.Tx }

func (t transaction) Query(ctx context.Context, query sqlstore.Statement, row func(sqlstore.Row) error) error {
	return queryOn(ctx, t.tx, query, row)
}

func (t transaction) Exec(ctx context.Context, s sqlstore.Statement) error {
	_, err := t.tx.Exec(ctx, s.SQL, s.Args...)
	return err
}

func (t transaction) Silences(ctx context.Context) (map[string]time.Duration, error) {
	return silences(ctx, t.tx)
}

// setUp makes the tables if there are none, and otherwise checks them and brings them up to date.
func setUp(ctx context.Context, tx pgx.Tx) error {
	// The timeout frees the lock if this process freezes while holding it.
	_, err := tx.Exec(ctx,
		fmt.Sprintf(`SET LOCAL idle_in_transaction_session_timeout = %d; SELECT pg_advisory_xact_lock(%d)`,
			connectTimeout.Milliseconds(), setUpLock))
	if err != nil {
		return err
	}
	tables := append([]string{"errand_store", "errand_owners"}, sqlstore.Tables...)
	var found, version int
	err = tx.QueryRow(ctx, `SELECT count(DISTINCT tablename) FROM pg_tables
		WHERE schemaname = ANY(current_schemas(false)) AND tablename = ANY($1)`, tables).Scan(&found)
	if err != nil {
		return err
	}
	if found == 0 {
		_, err = tx.Exec(ctx, `CREATE TABLE errand_owners (owner TEXT PRIMARY KEY, beat TIMESTAMPTZ NOT NULL);
			CREATE TABLE errand_store (version BIGINT NOT NULL);
			INSERT INTO errand_store VALUES (0)`)
	} else {
		version, err = inspect(ctx, tx, found == len(tables))
	}
	if err != nil || version == sqlstore.Version {
		return err
	}
	if err := sqlstore.SetUp(ctx, transaction{tx}, dialect, version); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `UPDATE errand_store SET version = $1`, sqlstore.Version)
	return err
}

// inspect returns the layout of the tables, or an error if this version cannot use them.
func inspect(ctx context.Context, tx pgx.Tx, complete bool) (layout int, err error) {
	if err := tx.QueryRow(ctx, `SELECT COALESCE(max(version), 0) FROM errand_store`).Scan(&layout); err != nil {
		return 0, err
	}
	if layout <= sqlstore.Version && !complete {
		return 0, fmt.Errorf("%w: a table is missing", journal.ErrDamaged)
	}
	return layout, sqlstore.CheckVersion(layout)
}
