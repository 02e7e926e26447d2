package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

const (
	applicationID = 0x45524e44 // "ERND", in the file's header
	smallestPage  = 512
	readers       = 4
)

var errForeign = fmt.Errorf("%w: the file is not an errand store", journal.ErrDamaged)

func open(ctx context.Context, path string) (*database, error) {
	path, err := create(path)
	if err != nil {
		return nil, err
	}
	// The last connection to close folds the log into the file and removes it, unless it is read-only.
	// A log that a crash left behind is thus folded only by a store that has written.
	mode := "rw"
	if log, err := os.Stat(path + "-wal"); err == nil && log.Size() > 0 {
		mode = "ro"
	}
	reading, err := connect(path, mode, "query_only(1)", fmt.Sprintf("busy_timeout(%d)", sqlstore.Patience.Milliseconds()))
	if err != nil {
		return nil, err
	}
	reading.SetMaxOpenConns(readers)
	reading.SetMaxIdleConns(readers)
	writing, err := connect(path, "rw", "journal_mode(WAL)", "synchronous(FULL)", "secure_delete(1)",
		"wal_autocheckpoint(400)", "journal_size_limit(2097152)")
	if err != nil {
		return nil, errors.Join(err, reading.Close())
	}
	db := &database{owners: owners(path + "-owners"), reading: reading, writer: newWriter(writing, watchFiles(path))}
	layout, err := inspect(ctx, reading)
	if err == nil && layout < sqlstore.Version {
		err = db.setUp(ctx)
	}
	if err != nil {
		return nil, errors.Join(explain(err), db.Close())
	}
	return db, nil
}

// creating keeps SQLite from a new file until it is closed, since closing a file drops all of a process's locks on it.
var creating sync.Mutex

// create makes the file if there is none, and returns its real path. SQLite gives its other files the same mode.
func create(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	creating.Lock()
	defer creating.Unlock()
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return "", err
		}
		if err := touch(path); err != nil {
			return "", err
		}
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a file")
	case info.Size() > 0 && info.Size() < smallestPage: // SQLite would take a single byte for an empty database
		return "", errForeign
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// files are the database and its log, as they were when first seen. SQLite goes on writing to
// files that have been deleted, where nobody would find the events again.
type files map[string]fs.FileInfo

func watchFiles(path string) files {
	info, _ := os.Stat(path) // if it is gone already, the first check says so
	return files{path: info, path + "-wal": nil}
}

// check is called after a commit, when the log exists.
func (f files) check() error {
	for path, known := range f {
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist), err == nil && known != nil && !os.SameFile(known, info):
			return fmt.Errorf("%w: %s was deleted or replaced while in use", journal.ErrDamaged, path)
		case err != nil:
			return err
		}
		f[path] = cmp.Or(known, info)
	}
	return nil
}

func touch(path string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

// connect returns a pool that has not yet touched the file.
func connect(path, mode string, pragmas ...string) (*sql.DB, error) {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"mode": {mode}, "_pragma": pragmas}.Encode()}
	return sql.Open("sqlite", uri.String())
}
