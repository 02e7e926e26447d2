package sqlstore

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/errand-go/errand/journal"
)

// A lease owns its run for as long as the run's row holds its token.
type lease struct {
	store    *Store
	run      string
	id       []byte // run, as the tables hold it
	token    int64
	summary  journal.Summary // without its Pending
	watcher  watcher
	released bool
	disowned bool // the run's row names no owner, though it holds the token

	mu     sync.Mutex
	notify func()
	due    bool // there was cause to notify before Watch
}

func (s *Store) newLease(run string, summary journal.Summary) *lease {
	l := &lease{store: s, run: run, id: []byte(run), token: 1 + rand.Int64N(math.MaxInt64), summary: summary}
	seen := state{lease: l.token}
	l.watcher = watcher{run: run, role: owners, wake: l.wake, concerns: func(now state) bool {
		news := now.lease != seen.lease || now.posted != seen.posted
		seen = now
		return news
	}}
	return l
}

// acquire runs the statements that put the lease's token in its run's row.
func (l *lease) acquire(ctx context.Context, statements ...Statement) (ok bool, err error) {
	s := l.store
	if err := s.beatIfDue(ctx); err != nil {
		return false, err
	}
	s.hold(l)
	if ok, err = s.write(ctx, statements...); err != nil {
		s.abandon(l) // the commit may have gone through
	}
	if !ok {
		s.drop(l)
	}
	return ok, err
}

// A change is an append, ready to be written.
type change struct {
	summary    journal.Summary
	sealed     record      // the summary
	statements []Statement // the first is left for the guard
	answers    bool        // it reads a letter, whose sender waits for that
}

func (c *change) add(sql string, args ...any) {
	c.statements = append(c.statements, Statement{sql, args})
}

func (l *lease) prepare(events []journal.Event) (*change, error) {
	if err := journal.CheckAppend(l.run, l.summary.Seq, events); err != nil {
		return nil, err
	}
	c := &change{summary: l.summary, statements: make([]Statement, 1, 2)}
	if len(events) > 0 {
		b, err := sealBatch(events)
		if err != nil {
			return nil, err
		}
		c.add(`INSERT INTO errand_appends (run, first_seq, last_seq, checksum, data, rest_checksum, rest)
			VALUES (`+runOf+`, $2, $3, $4, $5, $6, $7)`,
			l.id, events[0].Seq, events[len(events)-1].Seq, b.history.checksum, b.history.data, b.rest.checksum, b.rest.data)
	}
	for i := range events {
		e := &events[i]
		c.summary.Apply(e)
		c.summary.Pending = nil
		switch e.Kind {
		case journal.CallParked:
			r, err := seal(e.Pending)
			if err != nil {
				return nil, err
			}
			c.add(`INSERT INTO errand_pending (run, digest, seq, checksum, data) VALUES (`+runOf+`, $2, $3, $4, $5)`,
				l.id, digest(e.Pending.ID), e.Seq, r.checksum, r.data)
		case journal.CallDecided:
			c.add(`DELETE FROM errand_pending WHERE run = `+runOf+` AND digest = $2`, l.id, digest(e.Decision.ID))
		case journal.LetterRead:
			c.answers = true
			// Its digest stays, apart from the unread ones, so that the letter cannot be posted again.
			c.add(`UPDATE errand_letters SET run = -run, checksum = 0, data = substr(data, 1, 0) WHERE run = `+runOf+
				` AND digest = $2`, l.id, digest(e.Letter))
		}
	}
	var err error
	c.sealed, err = seal(&c.summary)
	return c, err
}

func (l *lease) Append(ctx context.Context, events []journal.Event) error {
	if n := len(events); n > 0 && events[n-1].Seq == l.summary.Seq {
		if repeat, err := l.holds(ctx, events); repeat || err != nil {
			return err
		}
	}
	c, err := l.prepare(events)
	if err != nil {
		return err
	}
	// The append that ends a run for good also gives it up, which saves Release a commit.
	isLast := !c.summary.Resumable && len(events) > 0 && events[len(events)-1].Kind == journal.RunEnded
	owner := l.store.owner
	if isLast {
		owner = ""
	}
	l.disowned = false
	// The test of seq fails if the last append went through although it reported an error.
	c.statements[0] = statement(`UPDATE errand_runs
		SET seq = $4, checksum = $5, summary = $6, status = $7, updated = $8, owner = $9
		WHERE id = $1 AND lease = $2 AND seq = $3`,
		l.id, l.token, l.summary.Seq, c.summary.Seq, c.sealed.checksum, c.sealed.data, string(c.summary.Status),
		nanos(c.summary.Updated), owner)
	if c.summary.Resumable != l.summary.Resumable { // apart, to spare other appends its index
		c.add(`UPDATE errand_runs SET resumable = $2 WHERE id = $1`, l.id, c.summary.Resumable)
	}
	ok, err := l.store.write(ctx, c.statements...)
	if !ok && err == nil {
		ok, err = l.holds(ctx, events)
	}
	switch {
	case err != nil:
		return err
	case !ok:
		return refusal(journal.ErrLost, l.run)
	}
	l.summary, l.disowned = c.summary, isLast
	l.store.changed(ctx, waiters.topic(l.run), c.answers || isLast)
	return nil
}

// holds reports whether the lease still owns its run, and the journal ends with these events.
func (l *lease) holds(ctx context.Context, events []journal.Event) (bool, error) {
	h, ends, err := l.store.endsWith(ctx, l.run, events)
	if errors.Is(err, journal.ErrNotFound) || err == nil && h.lease != l.token {
		return false, refusal(journal.ErrLost, l.run)
	}
	return ends, err
}

func (l *lease) Watch(notify func()) {
	l.mu.Lock()
	l.notify = notify
	due := l.due
	l.mu.Unlock()
	if due {
		notify()
	}
}

func (l *lease) wake() {
	l.mu.Lock()
	notify := l.notify
	l.due = true
	l.mu.Unlock()
	if notify != nil {
		notify()
	}
}

func (l *lease) Letters(ctx context.Context) ([]journal.Letter, error) {
	var letters []journal.Letter
	held := false
	query := statement(
		`SELECT COALESCE(l.checksum, -1), l.data FROM errand_runs r LEFT JOIN errand_letters l ON l.run = r.run
		WHERE r.id = $1 AND r.lease = $2 ORDER BY l.letter`, l.id, l.token)
	err := l.store.query(ctx, query, func(row Row) error {
		held = true
		var r record
		if err := scan(row, &r.checksum, &r.data); err != nil || r.checksum < 0 {
			return err
		}
		var letter journal.Letter
		if err := unseal(r, &letter); err != nil {
			return damaged(l.run, "a letter: %w", err)
		}
		letters = append(letters, letter)
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case !held:
		return nil, refusal(journal.ErrLost, l.run)
	}
	return letters, nil
}

func (l *lease) Release() error {
	s := l.store
	if l.released || s.open.Err() != nil {
		return nil
	}
	l.released = true
	defer s.drop(l)
	if l.disowned {
		return nil
	}
	err := l.erase()
	if err != nil {
		s.abandon(l)
	}
	return err
}

// erase takes the lease's token out of its run's row.
func (l *lease) erase() error {
	s := l.store
	ctx, cancel := context.WithTimeout(s.open, Lifetime)
	defer cancel()
	_, err := s.write(ctx,
		statement(`UPDATE errand_runs SET owner = '', lease = 0 WHERE id = $1 AND lease = $2`, l.id, l.token))
	s.changed(ctx, waiters.topic(l.run), err == nil)
	return err
}
