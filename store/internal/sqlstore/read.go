package sqlstore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/errand-go/errand/journal"
)

// A head is a run's row in errand_runs.
type head struct {
	run     string
	number  int64
	version int
	owner   string // empty, and lease 0, once released
	lease   int64
	seq     int
	posted  int64 // how many letters it has ever been sent
	sealed  record
}

func (s *Store) head(ctx context.Context, run string) (*head, error) {
	h, found := &head{run: run}, false
	query := statement(`SELECT run, version, owner, lease, seq, posted, checksum, data FROM errand_runs WHERE id = $1`, []byte(run))
	err := s.query(ctx, query, func(row Row) error {
		found = true
		return scan(row, &h.number, &h.version, &h.owner, &h.lease, &h.seq, &h.posted, &h.sealed.checksum, &h.sealed.data)
	})
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, refusal(journal.ErrNotFound, run)
	case h.version > journal.Version:
		return nil, fmt.Errorf("%w: run %q has format %d, and this version reads up to %d", journal.ErrNewer, run, h.version, journal.Version)
	}
	return h, nil
}

// summary returns the run's summary, without Live and Pending.
func (h *head) summary() (s journal.Summary, err error) {
	if err := unseal(h.sealed, &s); err != nil {
		return s, damaged(h.run, "its summary: %w", err)
	}
	if s.Run != h.run || s.Seq != h.seq {
		return s, damaged(h.run, "its summary does not match its row")
	}
	return s, nil
}

// Events implements [journal.Store].
func (s *Store) Events(ctx context.Context, run string, after int) ([]journal.Event, error) {
	h, err := s.head(ctx, run)
	if err != nil {
		return nil, err
	}
	after = max(after, 0)
	if _, err := h.summary(); err != nil || after >= h.seq {
		return nil, err
	}
	events := make([]journal.Event, 0, h.seq-after)
	var batch []journal.Event
	err = s.appends(ctx, h, after, func(r record, first, last int) error {
		if err := unseal(r, &batch); err != nil {
			return err
		}
		if len(batch) != last-first+1 {
			return fmt.Errorf("the row holds %d", len(batch))
		}
		events = append(events, batch[max(0, after+1-first):]...)
		return journal.CheckAppend(run, first-1, batch)
	})
	if err != nil {
		return nil, err
	}
	return events, nil
}

// appends gives read each append that holds events past after, up to the head, and checks that none is missing.
func (s *Store) appends(ctx context.Context, h *head, after int, read func(r record, first, last int) error) error {
	var (
		r           record
		first, last int
		reached     = after
	)
	columns := []any{&first, &last, &r.checksum, &r.data}
	query := statement(`SELECT first_seq, last_seq, checksum, data FROM errand_appends
		WHERE run = $1 AND last_seq > $2 AND last_seq <= $3 ORDER BY last_seq`, h.number, after, h.seq)
	err := s.query(ctx, query, func(row Row) error {
		switch err := scan(row, columns...); {
		case err != nil:
			return err
		case first > reached+1:
			return damaged(h.run, "events %d to %d are missing", reached+1, first-1)
		case first < 1 || first <= reached && reached != after:
			return damaged(h.run, "event %d is out of place", first)
		}
		if err := read(r, first, last); err != nil {
			return damaged(h.run, "events %d to %d: %w", first, last, err)
		}
		reached = last
		return nil
	})
	if err != nil || reached == h.seq {
		return err
	}
	// A run that was deleted since its head was read is not damaged.
	if now, err := s.head(ctx, h.run); err != nil {
		return err
	} else if now.number != h.number {
		return refusal(journal.ErrNotFound, h.run)
	}
	return damaged(h.run, "events %d to %d are missing", reached+1, h.seq)
}

// endsWith returns the head of a run, and whether its journal ends with these events.
func (s *Store) endsWith(ctx context.Context, run string, events []journal.Event) (*head, bool, error) {
	h, err := s.head(ctx, run)
	if err != nil || len(events) == 0 || h.seq != events[len(events)-1].Seq {
		return h, false, err
	}
	stored, err := s.Events(ctx, run, events[0].Seq-1)
	return h, err == nil && journal.SameEvents(stored, events), err
}

// List implements [journal.Store].
func (s *Store) List(ctx context.Context, filter journal.Filter) ([]journal.Summary, error) {
	if s.open.Err() != nil {
		return nil, journal.ErrClosed
	}
	// Owners are looked up before and after, so that one who comes or goes meanwhile does not seem to have crashed.
	silences, err := s.db.Silences(ctx)
	if err != nil {
		return nil, err
	}
	var (
		list    []journal.Summary
		heads   []head
		h       head
		id      []byte
		pending record
	)
	columns := []any{&id, &h.owner, &h.lease, &h.seq, &h.sealed.checksum, &h.sealed.data, &pending.checksum, &pending.data}
	err = s.query(ctx, listQuery(filter), func(row Row) error {
		if err := scan(row, columns...); err != nil {
			return err
		}
		if len(list) == 0 || h.run != string(id) {
			h.run = string(id)
			summary, err := h.summary()
			if err != nil {
				return err
			}
			list, heads = append(list, summary), append(heads, head{owner: h.owner, lease: h.lease})
		}
		if pending.checksum < 0 {
			return nil
		}
		var p journal.Pending
		if err := unseal(pending, &p); err != nil {
			return damaged(h.run, "a parked call: %w", err)
		}
		summary := &list[len(list)-1]
		summary.Pending = append(summary.Pending, p)
		return nil
	})
	after := s.census()
	for i := 0; i < len(list) && err == nil; i++ {
		run, owner := &list[i], heads[i].owner
		silence, known := silences[owner]
		run.Live = known && silence < Lifetime
		if !run.Live {
			run.Live, err = after.alive(ctx, owner, heads[i].lease)
		}
		if !run.Live {
			run.Silent = silence
		}
	}
	if err != nil {
		return nil, err
	}
	return list, nil
}

// listQuery selects a row for each parked call of each run, and one with a checksum of -1 for a run that has none.
func listQuery(filter journal.Filter) Statement {
	var args []any
	arg := func(v any) string {
		args = append(args, v)
		return "$" + strconv.Itoa(len(args))
	}
	// One index leads, newest first, and the other conditions are looked up for each of its rows,
	// so that a limit ends the search. Unfinished runs are few, so they lead before a label.
	from, where, newest := `errand_runs r`, ``, `r.run`
	for _, key := range slices.Sorted(maps.Keys(filter.Labels)) {
		digest := arg(labelDigest(key, filter.Labels[key]))
		if where == "" && filter.ID == "" && !filter.Resumable && !filter.Pending {
			from, where, newest = `errand_labels l JOIN errand_runs r ON r.run = l.run`, ` AND l.digest = `+digest, `l.run`
		} else {
			where += ` AND EXISTS (SELECT 1 FROM errand_labels WHERE digest = ` + digest + ` AND run = r.run LIMIT 1)`
		}
	}
	if filter.ID != "" {
		where += ` AND r.id = ` + arg([]byte(filter.ID))
	}
	if filter.Resumable || filter.Pending {
		where += ` AND r.resumable`
	}
	if filter.Pending {
		where += ` AND EXISTS (SELECT 1 FROM errand_pending WHERE run = r.run LIMIT 1)`
	}
	runs := `SELECT r.run, r.id, r.owner, r.lease, r.seq, r.checksum, r.data FROM ` + from + ` WHERE TRUE` + where
	if filter.Limit > 0 {
		runs += ` ORDER BY ` + newest + ` DESC LIMIT ` + arg(filter.Limit)
	}
	return Statement{`SELECT r.id, r.owner, r.lease, r.seq, r.checksum, r.data, COALESCE(p.checksum, -1), p.data FROM (` + runs + `) r
		LEFT JOIN errand_pending p ON p.run = r.run ORDER BY r.run DESC, p.seq`, args}
}
