package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/statedir"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/postgres"
	"github.com/errand-go/errand/store/sqlite"
)

// A store is an open store, to be closed.
type store interface {
	journal.Store
	Close() error
}

// absentStore stands in for a file that does not exist: it has no runs.
type absentStore struct{ journal.Memory }

func (*absentStore) Close() error { return nil }

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+]+://`)

// openStore opens the chosen store. A file that does not exist is made only if create is set.
func (o *options) openStore(ctx context.Context, create bool) (store, error) {
	s, err := openStore(ctx, cmp.Or(o.store, os.Getenv("ERRAND_STORE")), create)
	if err != nil {
		return nil, &errand.Failure{Kind: journal.StoreFailure, Message: err.Error(), Err: &errand.ConfigError{Err: err}}
	}
	return s, nil
}

func openStore(ctx context.Context, place string, create bool) (_ store, err error) {
	switch scheme := urlScheme.FindString(place); {
	case scheme == "postgres://", scheme == "postgresql://":
		return postgres.Open(ctx, place)
	case scheme != "":
		return nil, fmt.Errorf("a store is a file's path or a postgres:// URL, not a %s URL", scheme)
	case place == "":
		if place, err = statedir.Path("runs.db"); err != nil {
			return nil, fmt.Errorf("there is no place for the store, so give --store: %w", err)
		}
	}
	if _, err := os.Stat(place); !create && errors.Is(err, fs.ErrNotExist) {
		return new(absentStore), nil
	}
	return sqlite.Open(ctx, place)
}

// storeFailure marks an error as the store's, unless it already has a meaning.
func storeFailure(err error) error {
	if err == nil || kindOf(err) != "" {
		return err
	}
	return &errand.Failure{Kind: journal.StoreFailure, Message: "store: " + err.Error(), Err: err}
}
