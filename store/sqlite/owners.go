package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/errand-go/errand/store/internal/sqlstore"
)

// owners is a folder with an empty file for each owner, last modified at its last heartbeat.
// A heartbeat in a table would wait for the write lock, and a live owner would lapse under load.
type owners string

func (o owners) Beat(_ context.Context, owner string) (err error) {
	path := filepath.Join(string(o), owner)
	for range 10 { // another owner may remove the folder while it is empty
		now := time.Now()
		if err = os.Chtimes(path, now, now); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err = os.Mkdir(string(o), 0o700); err == nil || errors.Is(err, fs.ErrExist) {
			err = touch(path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return err
}

func (o owners) Silences(context.Context) (map[string]time.Duration, error) {
	silences := map[string]time.Duration{}
	return silences, o.each(func(owner string, silence time.Duration) { silences[owner] = silence })
}

func (o owners) Retire(_ context.Context, owner string) error {
	var failed error
	err := o.each(func(other string, silence time.Duration) {
		if other == owner || silence > sqlstore.Patience {
			failed = errors.Join(failed, os.Remove(filepath.Join(string(o), other)))
		}
	})
	_ = os.Remove(string(o)) // if it is empty
	return errors.Join(err, failed)
}

// each calls f with the time since each owner's last heartbeat.
func (o owners) each(f func(owner string, silence time.Duration)) error {
	now := time.Now()
	entries, err := os.ReadDir(string(o))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		switch info, err := entry.Info(); {
		case err == nil:
			// A time yet to come means that the clock was set back, which must not keep the dead alive.
			f(entry.Name(), max(now.Sub(info.ModTime()), time.Until(info.ModTime())))
		case !errors.Is(err, fs.ErrNotExist):
			return err
		}
	}
	return nil
}
