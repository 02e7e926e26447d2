package sqlstore

import (
	"context"
	"fmt"

	"github.com/errand-go/errand/journal"
)

// A head is a run's row in errand_runs.
type head struct {
	run     string
	number  int64
	version int
	owner   string // empty once the run is released or has ended for good
	lease   int64
	seq     int
	posted  int64 // how many letters it has ever been sent
	sealed  record
}

// A reader reads journals with a way to query: a store's, or a migration's.
type reader func(ctx context.Context, query Statement, row func(Row) error) error

func (s *Store) head(ctx context.Context, run string) (*head, error) {
	return reader(s.query).head(ctx, run)
}

func (r reader) head(ctx context.Context, run string) (*head, error) {
	h, found := &head{run: run}, false
	query := statement(
		`SELECT run, version, owner, lease, seq, posted, checksum, summary FROM errand_runs WHERE id = $1`, []byte(run))
	err := r(ctx, query, func(row Row) error {
		found = true
		return scan(row, &h.number, &h.version, &h.owner, &h.lease, &h.seq, &h.posted, &h.sealed.checksum, &h.sealed.data)
	})
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, refusal(journal.ErrNotFound, run)
	case h.version > journal.Version:
		return nil, fmt.Errorf("%w: run %q has format %d, and this version reads up to %d", journal.ErrNewer, run,
			h.version, journal.Version)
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
	return reader(s.query).events(ctx, h, max(after, 0))
}

func (r reader) events(ctx context.Context, h *head, after int) ([]journal.Event, error) {
	if _, err := h.summary(); err != nil || after >= h.seq {
		return nil, err
	}
	events := make([]journal.Event, 0, h.seq-after)
	var appended []journal.Event
	err := r.appends(ctx, h, after, func(b *batch, first, last int) error {
		var err error
		appended, err = b.appendEvents(appended[:0])
		if err != nil {
			return err
		}
		if len(appended) != last-first+1 {
			return fmt.Errorf("the row holds %d", len(appended))
		}
		events = append(events, appended[max(0, after+1-first):]...)
		return journal.CheckAppend(h.run, first-1, appended)
	})
	if err != nil {
		return nil, err
	}
	return events, nil
}

// appends gives read each append that holds events past after, up to the head, and checks that none is missing.
func (r reader) appends(ctx context.Context, h *head, after int, read func(b *batch, first, last int) error) error {
	var (
		b           batch
		first, last int
		reached     = after
	)
	columns := []any{&first, &last, &b.history.checksum, &b.history.data, &b.rest.checksum, &b.rest.data}
	query := statement(`SELECT first_seq, last_seq, checksum, data, rest_checksum, rest FROM errand_appends
		WHERE run = $1 AND last_seq > $2 AND last_seq <= $3 ORDER BY last_seq`, h.number, after, h.seq)
	err := r(ctx, query, func(row Row) error {
		switch err := scan(row, columns...); {
		case err != nil:
			return err
		case first > reached+1:
			return damaged(h.run, "events %d to %d are missing", reached+1, first-1)
		case first < 1 || first <= reached && reached != after:
			return damaged(h.run, "event %d is out of place", first)
		}
		if err := read(&b, first, last); err != nil {
			return damaged(h.run, "events %d to %d: %w", first, last, err)
		}
		reached = last
		return nil
	})
	if err != nil || reached == h.seq {
		return err
	}
	// A run that was deleted since its head was read is not damaged.
	if now, err := r.head(ctx, h.run); err != nil {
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
