// Package sqlite keeps runs in a SQLite file, which any number of processes on one machine
// can share. It needs no cgo.
package sqlite

import (
	"context"
	"fmt"

	"github.com/errand-go/errand/internal/process"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

// A Store is a [journal.Store] in a file. An append returns once it is on disk, and
// appends made at the same time are committed together.
type Store struct{ *store }

type store = sqlstore.Store

var _ journal.Store = (*Store)(nil)

// Open opens the store at path. If there is none it makes one, and its folder, for this
// user alone. The path is a plain file name on a local disk: no character in it is special.
// No sandboxed shell of this process can read or change the store.
//
// A file that is damaged or is not a store is refused with [journal.ErrDamaged], and one
// from a newer version with [journal.ErrNewer]. Neither is changed. One from an earlier
// version is upgraded, or refused with [journal.ErrOwned] while that version is using it.
func Open(ctx context.Context, path string) (*Store, error) {
	db, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("opening the store %q: %w", path, err)
	}
	process.HideStore(path)
	return &Store{sqlstore.New(db)}, nil
}

// Close closes the store. Runs that it still owns can be claimed at once.
func (s *Store) Close() error { return s.store.Close() }
