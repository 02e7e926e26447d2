package sqlite

import (
	"context"
	"fmt"
)

// Scrub rewrites the file, and then empties the log, which has the pages as they were. SQLite zeroes
// the rows that it deletes, but not the copies that it leaves behind when it moves a row to another page.
func (w *writer) Scrub(ctx context.Context) error {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := w.whileBusy(ctx, func() (bool, error) {
		_, err := w.exec(`VACUUM`)
		return false, err
	})
	if err == nil {
		err = w.whileBusy(ctx, func() (busy bool, err error) {
			var pages, moved int
			err = w.conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &pages, &moved)
			return busy, err
		})
	}
	if err != nil {
		return fmt.Errorf("clearing what was deleted out of the store's files: %w", explain(err))
	}
	return nil
}
