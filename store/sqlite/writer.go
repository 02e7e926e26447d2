package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	codes "modernc.org/sqlite/lib"

	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

// A writer commits concurrent writes together: whoever gets the turn commits all that are queued.
type writer struct {
	mu    sync.Mutex
	queue []*write

	turn     chan struct{} // holds a value while someone uses the fields below
	pool     *sql.DB
	conn     *sql.Conn // made by the first write
	prepared map[string]*sql.Stmt
	files    files
	closed   bool
}

type write struct {
	statements []sqlstore.Statement
	done       chan struct{} // closed once ok and err are final
	ok         bool
	err        error
}

func newWriter(pool *sql.DB, files files) *writer {
	return &writer{pool: pool, files: files, turn: make(chan struct{}, 1), prepared: map[string]*sql.Stmt{}}
}

// Write gives way to ctx only until its transaction has begun, so an error from ctx means that nothing was written.
func (w *writer) Write(ctx context.Context, statements []sqlstore.Statement) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	job := &write{statements: statements, done: make(chan struct{})}
	w.mu.Lock()
	w.queue = append(w.queue, job)
	w.mu.Unlock()
	var err error
	select {
	case <-job.done:
	case <-ctx.Done():
		err = ctx.Err()
	case w.turn <- struct{}{}:
		select {
		case <-job.done:
		default:
			err = w.commitQueue(ctx)
		}
		<-w.turn
	}
	if err != nil && w.withdraw(job) {
		return false, explain(err)
	}
	<-job.done
	return job.ok && job.err == nil, explain(job.err)
}

// withdraw takes a write off the queue, and reports whether it was still there.
func (w *writer) withdraw(job *write) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.Index(w.queue, job)
	if i >= 0 {
		w.queue = slices.Delete(w.queue, i, i+1)
	}
	return i >= 0
}

// commitQueue finishes every queued write, or else none, if it cannot begin.
func (w *writer) commitQueue(ctx context.Context) error {
	if err := w.begin(ctx); err != nil {
		return err
	}
	w.mu.Lock()
	batch := w.queue
	w.queue = nil
	w.mu.Unlock()
	err := w.end(w.apply(batch...))
	for _, job := range batch {
		job.err = err
		if err != nil && len(batch) > 1 { // each tries alone, so that one does not fail the rest
			job.err = w.begin(context.Background())
			if job.err == nil {
				job.err = w.end(w.apply(job))
			}
		}
		close(job.done)
	}
	return nil
}

func (w *writer) apply(batch ...*write) error {
	for _, job := range batch {
		changed, err := w.exec(job.statements[0].SQL, job.statements[0].Args...)
		job.ok = changed > 0
		for i := 1; i < len(job.statements) && job.ok && err == nil; i++ {
			_, err = w.exec(job.statements[i].SQL, job.statements[i].Args...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// begin takes the file's write lock.
func (w *writer) begin(ctx context.Context) error {
	return w.whileBusy(ctx, func() (bool, error) {
		_, err := w.exec("BEGIN IMMEDIATE")
		return false, err
	})
}

// whileBusy repeats try for as long as another connection is in its way. SQLite's own waiting does not cover
// a new file's switch to WAL, and otherwise backs off so far that a busy process starves the others.
func (w *writer) whileBusy(ctx context.Context, try func() (busy bool, err error)) error {
	if w.closed {
		return journal.ErrClosed
	}
	for start := time.Now(); ; {
		var busy bool
		var err error
		if w.conn == nil {
			w.conn, err = w.pool.Conn(ctx)
		}
		if err == nil {
			busy, err = try()
		}
		if !busy && code(err) != codes.SQLITE_BUSY {
			return err
		}
		if time.Since(start) > sqlstore.Patience {
			return fmt.Errorf("another process has kept the store locked for %v", sqlstore.Patience)
		}
		select {
		case <-time.After(rand.N(4 * time.Millisecond)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// end commits the transaction, or rolls it back after an error.
func (w *writer) end(err error) error {
	if err == nil {
		_, err = w.exec("COMMIT")
	}
	if err != nil {
		_, _ = w.exec("ROLLBACK") // which fails if SQLite has done it already
		return err
	}
	return w.files.check()
}

// exec returns how many rows a statement changed.
func (w *writer) exec(query string, args ...any) (_ int64, err error) {
	stmt := w.prepared[query]
	if stmt == nil {
		if stmt, err = w.conn.PrepareContext(context.Background(), query); err != nil {
			return 0, err
		}
		w.prepared[query] = stmt
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (w *writer) close() (err error) {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	w.closed = true
	if w.conn != nil {
		err = w.conn.Close()
	}
	return errors.Join(err, w.pool.Close())
}
