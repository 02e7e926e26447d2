package sqlstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/errand-go/errand/journal"
)

// runOf is the number of the run whose id is $1.
const runOf = `(SELECT run FROM errand_runs WHERE id = $1)`

// A Store keeps runs in a [Database]. It is one owner, with one heartbeat for all its leases.
type Store struct {
	db       Database
	owner    string
	lastBeat atomic.Int64 // Unix nanoseconds, which go on while the machine sleeps

	open                        context.Context // ends at Close
	stop                        context.CancelFunc
	heartbeat, poller, listener chan struct{} // wake the background goroutines
	background                  sync.WaitGroup
	closing                     sync.Once

	mu        sync.Mutex
	watchers  map[string][]*watcher // by topic
	leases    map[int64]bool        // the tokens of those that it holds
	abandoned []*lease              // given up, though the database may still name them
}

// New returns a store on db, which it closes in the end.
func New(db Database) *Store {
	s := &Store{db: db, owner: rand.Text(), watchers: map[string][]*watcher{}, leases: map[int64]bool{},
		heartbeat: make(chan struct{}, 1), poller: make(chan struct{}, 1), listener: make(chan struct{}, 1)}
	s.open, s.stop = context.WithCancel(context.Background())
	s.background.Go(func() { s.repeat(s.heartbeat, beatEvery, s.keepAlive) })
	s.background.Go(func() { s.repeat(s.poller, pollEvery, s.poll) })
	s.background.Go(s.listen)
	return s
}

// Close closes the store. Runs that it still owns can be claimed at once.
func (s *Store) Close() (err error) {
	s.closing.Do(func() {
		s.stop()
		s.background.Wait()
		if s.lastBeat.Load() != 0 {
			ctx, cancel := context.WithTimeout(context.Background(), Lifetime)
			defer cancel()
			_ = s.db.Retire(ctx, s.owner) // failing that, the owner lapses
		}
		err = s.db.Close()
		for _, w := range s.watched() {
			w.wake()
		}
	})
	return err
}

// whileOpen makes a call on the database, unless the store is closed. A call that Close cuts short says that.
func (s *Store) whileOpen(call func() error) error {
	if s.open.Err() != nil {
		return journal.ErrClosed
	}
	err := call()
	if err != nil && s.open.Err() != nil {
		return journal.ErrClosed
	}
	return err
}

func (s *Store) query(ctx context.Context, query Statement, row func(Row) error) error {
	return s.whileOpen(func() error { return s.db.Query(ctx, query, row) })
}

func (s *Store) write(ctx context.Context, statements ...Statement) (ok bool, err error) {
	err = s.whileOpen(func() error {
		ok, err = s.db.Write(ctx, statements)
		return err
	})
	return ok, err
}

// insertRun changes no row if the run's id or its turn is taken, or if the run before it is gone.
const insertRun = `INSERT INTO errand_runs
	(id, version, owner, lease, seq, posted, resumable, checksum, summary, conversation, turn, previous, status, updated)
	SELECT CAST($1 AS BYTES), CAST($2 AS BIGINT), CAST($3 AS TEXT), CAST($4 AS BIGINT), CAST($5 AS BIGINT), 0, CAST($6 AS BOOLEAN),
		CAST($7 AS BIGINT), CAST($8 AS BYTES), CAST($9 AS BYTES), CAST($10 AS BIGINT), CAST($11 AS BIGINT), CAST($12 AS TEXT), CAST($13 AS BIGINT)
	WHERE $11 IS NULL OR EXISTS (SELECT 1 FROM errand_runs WHERE run = $11) ON CONFLICT DO NOTHING`

// Create implements [journal.Store].
func (s *Store) Create(ctx context.Context, run string, events []journal.Event) (journal.Lease, error) {
	l := s.newLease(run, journal.Summary{})
	c, err := l.prepare(events)
	if err != nil {
		return nil, err
	}
	var previous *int64
	if c.summary.Previous != "" {
		h, err := s.head(ctx, c.summary.Previous)
		if err != nil {
			return nil, err
		}
		previous = &h.number
	}
	c.statements[0] = statement(strings.ReplaceAll(insertRun, "BYTES", s.db.Dialect().Bytes),
		l.id, events[0].Run.Version, s.owner, l.token, c.summary.Seq, c.summary.Resumable, c.sealed.checksum, c.sealed.data,
		digest(c.summary.Conversation), c.summary.Turn, previous, string(c.summary.Status), nanos(c.summary.Updated))
	for key, value := range c.summary.Labels {
		c.add(`INSERT INTO errand_labels (run, digest) VALUES (`+runOf+`, $2)`, l.id, labelDigest(key, value))
	}
	l.summary = c.summary
	switch ok, err := l.acquire(ctx, c.statements...); {
	case err != nil:
		return nil, err
	case !ok:
		return s.createAgain(ctx, run, c.summary, events)
	}
	return l, nil
}

// createAgain gives a new lease for a Create that had committed, and refuses any other of that run.
func (s *Store) createAgain(
	ctx context.Context, run string, summary journal.Summary, events []journal.Event,
) (journal.Lease, error) {
	for {
		h, repeat, err := s.endsWith(ctx, run, events)
		if errors.Is(err, journal.ErrNotFound) {
			return nil, s.whyNotCreated(ctx, &summary)
		} else if err != nil {
			return nil, err
		}
		if repeat && h.owner != s.owner {
			live, err := s.liveness().alive(ctx, h.owner, h.lease)
			if err != nil {
				return nil, err
			}
			repeat = !live
		}
		if !repeat {
			return nil, refusal(journal.ErrExists, run)
		}
		if l, err := s.takeOver(ctx, h, summary); l != nil || err != nil {
			return l, err
		}
	}
}

// whyNotCreated explains a Create that changed nothing, although its id is free.
func (s *Store) whyNotCreated(ctx context.Context, run *journal.Summary) error {
	if run.Previous != "" {
		if _, err := s.head(ctx, run.Previous); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: conversation %q", journal.ErrContinued, run.Conversation)
}

// takeOver returns a lease on a run, or nil if its row has changed since h was read.
func (s *Store) takeOver(ctx context.Context, h *head, summary journal.Summary) (journal.Lease, error) {
	l := s.newLease(h.run, summary)
	l.due = h.posted > 0
	ok, err := l.acquire(ctx,
		statement(`UPDATE errand_runs SET owner = $1, lease = $2 WHERE run = $3 AND lease = $4 AND seq = $5`,
			s.owner, l.token, h.number, h.lease, h.seq))
	if !ok {
		return nil, err
	}
	return l, nil
}

// Claim implements [journal.Store]. It does not touch a run whose journal is damaged.
func (s *Store) Claim(ctx context.Context, run string) (journal.Lease, error) {
	for {
		h, err := s.unowned(ctx, run)
		if err != nil {
			return nil, err
		}
		summary, err := h.summary()
		if err != nil {
			return nil, err
		}
		if err := reader(s.query).appends(ctx, h, 0, func(b *batch, _, _ int) error { return b.verify() }); err != nil {
			return nil, err
		}
		if l, err := s.takeOver(ctx, h, summary); l != nil || err != nil {
			return l, err
		}
	}
}

// Post implements [journal.Store].
func (s *Store) Post(ctx context.Context, run string, letter journal.Letter) error {
	// The guard holds the run's row, so a letter cannot be added or read between this test and this insert.
	insert := strings.ReplaceAll(`INSERT INTO errand_letters (run, digest, checksum, data)
		SELECT CAST($1 AS BIGINT), CAST($2 AS BYTES), CAST($3 AS BIGINT), CAST($4 AS BYTES)
		WHERE NOT EXISTS (SELECT 1 FROM errand_letters WHERE run IN ($1, $5) AND digest = $2)`, "BYTES", s.db.Dialect().Bytes)
	r, err := seal(&letter)
	if err != nil {
		return err
	}
	for {
		h, err := s.head(ctx, run)
		if err != nil {
			return err
		}
		ok, err := s.write(ctx,
			statement(`UPDATE errand_runs SET posted = posted + 1 WHERE run = $1`, h.number),
			statement(insert, h.number, digest(letter.ID), r.checksum, r.data, -h.number))
		if err != nil {
			return err
		}
		if ok {
			s.changed(ctx, owners.topic(run), h.owner != "" && h.owner != s.owner)
			return nil
		}
	}
}

// unowned returns the head of a run that has no live owner.
func (s *Store) unowned(ctx context.Context, run string) (*head, error) {
	h, err := s.head(ctx, run)
	if err != nil {
		return nil, err
	}
	live, err := s.liveness().alive(ctx, h.owner, h.lease)
	if live {
		return nil, refusal(journal.ErrOwned, run)
	}
	return h, err
}
