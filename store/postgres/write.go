package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/errand-go/errand/store/internal/sqlstore"
)

// Only a few transactions are under way at once. Writes that come meanwhile share the next, which
// saves each its own round trip and its own flush of the server's log.

const maxTogether = 256

type write struct {
	statements []sqlstore.Statement
	done       chan struct{} // closed once ok and err are final
	ok         bool
	err        error
}

func (d *database) Write(ctx context.Context, statements []sqlstore.Statement) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	w := &write{statements: statements, done: make(chan struct{})}
	select {
	case d.waiting <- w:
	case d.turns <- struct{}{}:
		go d.commitWaiting(w)
	case <-ctx.Done():
		return false, ctx.Err()
	}
	// Once it is sent, only the answer tells whether it was committed: wait for that a little beyond ctx.
	select {
	case <-w.done:
		return w.ok, w.err
	case <-ctx.Done():
	}
	select {
	case <-w.done:
		return w.ok, w.err
	case <-time.After(sqlstore.Lifetime):
		return false, ctx.Err()
	}
}

// commitWaiting commits a write together with those that are waiting, and then gives up its turn.
func (d *database) commitWaiting(first *write) {
	writes := []*write{first}
	for more := true; more && len(writes) < maxTogether; {
		select {
		case w := <-d.waiting:
			writes = append(writes, w)
		default:
			more = false
		}
	}
	err := d.send(writes)
	<-d.turns
	for _, w := range writes {
		if refused := code(err) != ""; refused && len(writes) > 1 { // each tries alone, so that one does not fail the rest
			go func() { w.finish(d.send([]*write{w})) }()
		} else {
			w.finish(err)
		}
	}
}

func (w *write) finish(err error) {
	w.ok = err == nil
	if code(err) != divisionByZero && code(err) != foreignKey {
		w.err = explain(err)
	}
	close(w.done)
}

// send sends a whole transaction at once, so that no lock is held while the server waits for this
// process to act on an answer. A guard that changes no row aborts the rest by dividing by zero.
func (d *database) send(writes []*write) error {
	ctx, cancel := context.WithTimeout(d.open, sqlstore.Patience)
	defer cancel()
	batch := newWrite()
	for _, w := range writes {
		guard := w.statements[0]
		batch.Queue(`WITH guard AS (`+guard.SQL+` RETURNING 1) SELECT 1 / count(*) FROM guard`, guard.Args...)
		for _, s := range w.statements[1:] {
			batch.Queue(s.SQL, s.Args...)
		}
	}
	return d.pool.SendBatch(ctx, batch).Close()
}

// newWrite begins a transaction in which a statement waits for a row and tests it again, whatever the
// server's default isolation. The setting ends with the transaction.
func newWrite() *pgx.Batch {
	batch := new(pgx.Batch)
	batch.Queue(`SET transaction_isolation = 'read committed'`)
	return batch
}
