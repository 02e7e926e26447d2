package sqlstore

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/errand-go/errand/journal"
)

// historyQuery selects the appends of a run and the turns before it, back to one in format 1,
// which has a copy of all before. $2 is the most turns to select.
// CROSS JOIN fixes the order for SQLite, which would otherwise go through all the store's appends.
const historyQuery = `WITH RECURSIVE chain (run, id, seq, version, previous, n) AS (
		SELECT run, id, seq, version, previous, 1 FROM errand_runs WHERE id = $1
		UNION ALL
		SELECT r.run, r.id, r.seq, r.version, r.previous, c.n + 1
		FROM chain c JOIN errand_runs r ON r.run = c.previous AND r.run < c.run
		WHERE c.version > 1 AND c.n < $2)
	SELECT c.id, c.seq, a.first_seq, a.last_seq, a.checksum, a.data
	FROM chain c CROSS JOIN errand_appends a WHERE a.run = c.run`

// A turnRead is the history of one run, as its rows come in.
type turnRead struct {
	missing int // how many of its events are in no row so far
	events  []journal.Event
}

// History implements [journal.Store].
func (s *Store) History(ctx context.Context, run string, limit int) ([][]journal.Event, error) {
	limit = cmp.Or(limit, math.MaxInt32)
	if _, err := s.head(ctx, run); err != nil {
		return nil, err
	}
	read, err := s.readHistory(ctx, run, limit)
	if err != nil {
		return nil, err
	}
	var turns [][]journal.Event
	for id := run; id != "" && len(turns) < limit; id = turns[len(turns)-1][0].Run.Previous {
		turn := read[id]
		switch {
		case turn == nil && id == run:
			return nil, refusal(journal.ErrNotFound, run)
		case turn == nil:
			return nil, damaged(run, "its earlier turn %q is missing", id)
		case turn.missing != 0 || len(turn.events) == 0 || turn.events[0].Run == nil:
			return nil, damaged(id, "events are missing")
		}
		turns = append(turns, turn.events)
		delete(read, id)
	}
	slices.Reverse(turns)
	return turns, nil
}

// readHistory returns the history of a run and of those before it, up to limit turns, by id.
func (s *Store) readHistory(ctx context.Context, run string, limit int) (map[string]*turnRead, error) {
	read := map[string]*turnRead{}
	err := s.query(ctx, statement(historyQuery, []byte(run), limit), func(row Row) error {
		var id []byte
		var seq, first, last int
		var r record
		if err := scan(row, &id, &seq, &first, &last, &r.checksum, &r.data); err != nil {
			return err
		}
		turn := read[string(id)]
		if turn == nil {
			turn = &turnRead{missing: seq}
			read[string(id)] = turn
		}
		turn.missing -= last - first + 1
		var err error
		turn.events, err = r.appendEvents(turn.events)
		if err != nil {
			return damaged(string(id), "events %d to %d: %w", first, last, err)
		}
		return nil
	})
	for _, turn := range read {
		sortEvents(turn.events)
	}
	return read, err
}
