// Package postgres keeps runs in PostgreSQL, so that processes on many machines can share them.
package postgres

import (
	"context"
	"fmt"

	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

// A Store is a [journal.Store] in a PostgreSQL database. An append takes one round trip.
type Store struct{ *store }

type store = sqlstore.Store

var _ journal.Store = (*Store)(nil)

// Open connects to the database at url, as in "postgres://user:password@host/name", and
// makes the store's tables, whose names begin with "errand_", if they are not there.
//
// The URL takes libpq's parameters and PG* variables, search_path to choose a schema, and
// those of pgxpool, such as pool_max_conns. No error holds the password.
// A pooler such as PgBouncer needs no setting, in transaction pooling too.
//
// Tables that are not a store's are refused with [journal.ErrDamaged], and those of a
// newer version with [journal.ErrNewer]. Neither are changed. Those of an earlier
// version are upgraded, or refused with [journal.ErrOwned] while that version is using them.
func Open(ctx context.Context, url string) (*Store, error) {
	db, err := open(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", err)
	}
	return &Store{sqlstore.New(db)}, nil
}

// Close closes the store. Runs that it still owns can be claimed at once.
func (s *Store) Close() error { return s.store.Close() }
