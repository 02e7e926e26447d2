package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	dbossdk "github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/engine/dbos"
	rundriver "github.com/errand-go/errand/internal/driver"
)

const (
	dbosConnectTimeout = 20 * time.Second
	dbosMigrateTimeout = 2 * time.Minute
	dbosMigrateLock    = 0x44424f53 // "DBOS", an advisory lock
)

func connectDBOS(ctx context.Context, url, agent string, logger *slog.Logger) (*engine, error) {
	// pgx would take anything else for settings, and send them, with any password, to a server on this machine.
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, errors.New("it must be a postgres:// URL")
	}
	// The version is fixed, so that a new binary recovers the workflows of an old one.
	app := strings.ToLower(queueName(agent))
	c, err := openDBOS(ctx, dbossdk.Config{AppName: app, ApplicationVersion: app, DatabaseURL: url, Logger: logger})
	if err != nil {
		return nil, err
	}
	shutdown := func() error { return dbossdk.Shutdown(c, 15*time.Second) }
	return &engine{
		client: func(r *errand.Runner) *errand.Runner { return dbos.NewRunner(c, r) },
		serve: func(ctx context.Context, r *errand.Runner) error {
			// Register waits for the agent's MCP servers, and heeds only c.
			disarm := context.AfterFunc(ctx, func() { _ = shutdown() }) // nothing is at work
			err := dbos.Register(c, r)
			if !disarm() {
				return context.Cause(ctx)
			}
			if err == nil {
				err = dbossdk.Launch(c)
			}
			if err == nil {
				<-ctx.Done()
			}
			return errors.Join(err, shutdown())
		},
		close: func() { _ = shutdown() }, // nothing is at work
	}, nil
}

// openDBOS connects to DBOS, and migrates its tables if they need it. DBOS takes no lock for that:
// processes that migrate together deadlock, and drop the indexes that the others are building.
func openDBOS(ctx context.Context, config dbossdk.Config) (dbossdk.Context, error) {
	config.SkipMigrations, config.SystemDBStartupTimeout = true, dbosConnectTimeout
	c, err := dbossdk.NewContext(context.WithoutCancel(ctx), config)
	if err == nil {
		return c, nil
	}
	pool, invalid := pgxpool.ParseConfig(config.DatabaseURL)
	if invalid != nil {
		return nil, err
	}
	// The database may not exist yet, so the lock is in the one from which DBOS creates it.
	pool.ConnConfig.Database, pool.ConnConfig.ConnectTimeout = "postgres", dbosConnectTimeout
	lock, err := lockMigration(ctx, pool.ConnConfig)
	if err != nil {
		return nil, err
	}
	defer lock.Close(ctx)
	config.SkipMigrations, config.SystemDBStartupTimeout = false, dbosMigrateTimeout
	return dbossdk.NewContext(context.WithoutCancel(ctx), config)
}

// lockMigration returns a connection that holds the lock until it is closed. It polls,
// because a query that waits for the lock would hold up the holder's CREATE INDEX CONCURRENTLY.
func lockMigration(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	// The lock is a transaction's, to work behind a pooler. The timeout frees it if this process freezes.
	begin := fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = %d`,
		(dbosMigrateTimeout + dbosConnectTimeout).Milliseconds())
	for {
		conn, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			return nil, err
		}
		locked := false
		_, err = conn.Exec(ctx, begin)
		if err == nil { // The extended protocol would keep a snapshot, which holds up an index too.
			err = conn.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock($1)`,
				pgx.QueryExecModeSimpleProtocol, dbosMigrateLock).Scan(&locked)
		}
		if locked {
			return conn, nil
		}
		_ = conn.Close(ctx) // it holds nothing
		if err != nil {
			return nil, err
		}
		if !rundriver.Sleep(ctx, 100*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}
