package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"time"

	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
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
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		// A guard must wait for a row and test it again, whatever the server's default.
		_, err := conn.Exec(ctx, `SET default_transaction_isolation = 'read committed'`)
		return err
	}
	return config, nil
}

func open(ctx context.Context, url string) (*database, error) {
	config, err := configure(url)
	if err != nil {
		return nil, err
	}
	single := config.Copy()
	single.MaxConns, single.MinConns, single.MinIdleConns = 1, 0, 0
	db := &database{}
	if db.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, err
	}
	if db.heart, err = pgxpool.NewWithConfig(ctx, single); err != nil {
		db.pool.Close()
		return nil, err
	}
	if err := pgx.BeginFunc(ctx, db.pool, func(tx pgx.Tx) error { return setUp(ctx, tx) }); err != nil {
		return nil, errors.Join(explain(err), db.Close())
	}
	return db, nil
}

// setUp makes the tables if there are none, and otherwise checks them.
func setUp(ctx context.Context, tx pgx.Tx) error {
	// The timeout frees the lock if this process freezes while holding it.
	_, err := tx.Exec(ctx, fmt.Sprintf(`SET LOCAL idle_in_transaction_session_timeout = %d; SELECT pg_advisory_xact_lock(%d)`,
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
		_, err := tx.Exec(ctx, dialect.Schema()+fmt.Sprintf(`
			CREATE TABLE errand_owners (owner TEXT PRIMARY KEY, beat TIMESTAMPTZ NOT NULL);
			CREATE TABLE errand_store (version BIGINT NOT NULL);
			INSERT INTO errand_store VALUES (%d)`, sqlstore.Version))
		return err
	}
	if err := tx.QueryRow(ctx, `SELECT COALESCE(max(version), 0) FROM errand_store`).Scan(&version); err != nil {
		return err
	}
	if version == sqlstore.Version && found < len(tables) {
		return fmt.Errorf("%w: a table is missing", journal.ErrDamaged)
	}
	return sqlstore.CheckVersion(version)
}
