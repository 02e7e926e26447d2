package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/errand-go/errand"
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
		if place, err = stateFolder(); err != nil {
			return nil, fmt.Errorf("there is no place for the store, so give --store: %w", err)
		}
		place = filepath.Join(place, "errand", "runs.db")
	}
	if _, err := os.Stat(place); !create && errors.Is(err, fs.ErrNotExist) {
		return new(absentStore), nil
	}
	return sqlite.Open(ctx, place)
}

func stateFolder() (string, error) {
	switch folder := os.Getenv("XDG_STATE_HOME"); {
	case filepath.IsAbs(folder):
		return folder, nil
	case runtime.GOOS == "darwin":
		return os.UserConfigDir() // Library/Application Support
	case runtime.GOOS == "windows":
		return os.UserCacheDir() // %LocalAppData%
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// storeFailure marks an error as the store's, unless it already has a meaning.
func storeFailure(err error) error {
	if err == nil || kindOf(err) != "" {
		return err
	}
	return &errand.Failure{Kind: journal.StoreFailure, Message: "store: " + err.Error(), Err: err}
}
