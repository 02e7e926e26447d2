package sqlstore

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/errand-go/errand/journal"
)

// searchPage is how many runs a search for text lists at a time.
const searchPage = 200

// Get implements [journal.Store].
func (s *Store) Get(ctx context.Context, run string) (journal.Summary, error) {
	found, err := s.list(ctx, journal.Filter{ID: run, Limit: 1}, 0)
	if err != nil {
		return journal.Summary{}, err
	}
	if len(found) == 0 || found[0].Run != run {
		return journal.Summary{}, refusal(journal.ErrNotFound, run)
	}
	return found[0].Summary, nil
}

// List implements [journal.Store].
func (s *Store) List(ctx context.Context, filter journal.Filter) (found []journal.Summary, err error) {
	var before int64
	if filter.Before != "" {
		h, err := s.head(ctx, filter.Before)
		if err != nil {
			return nil, err
		}
		before = h.number
	}
	page := filter
	if filter.Text != "" {
		page.Limit = searchPage
	}
	for {
		runs, err := s.list(ctx, page, before)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			if holds, err := s.holdsText(ctx, run.Run, filter); err != nil {
				return nil, err
			} else if !holds {
				continue
			}
			found = append(found, run.Summary)
			if len(found) == filter.Limit {
				return found, nil
			}
		}
		if filter.Text == "" || len(runs) < searchPage {
			return found, nil
		}
		before = runs[len(runs)-1].number
	}
}

func (s *Store) holdsText(ctx context.Context, run string, filter journal.Filter) (bool, error) {
	if filter.Text == "" {
		return true, nil
	}
	read, err := s.readHistory(ctx, run, 1)
	return read[run] != nil && filter.MatchText(read[run].events), err
}

// A listed is a run's summary, with what else its row says.
type listed struct {
	journal.Summary
	number, lease int64
	owner         string
}

// list returns the runs that match, apart from their text. Unless before is 0, their numbers are below it.
func (s *Store) list(ctx context.Context, filter journal.Filter, before int64) ([]listed, error) {
	// Owners are looked up before and after, so that one who comes or goes meanwhile does not seem to have crashed.
	silences, err := s.ownerSilences(ctx)
	if err != nil {
		return nil, err
	}
	var (
		list    []listed
		h       head
		id      []byte
		pending record
	)
	columns := []any{
		&h.number, &id, &h.owner, &h.lease, &h.seq, &h.sealed.checksum, &h.sealed.data, &pending.checksum, &pending.data,
	}
	err = s.query(ctx, listQuery(filter, before), func(row Row) error {
		if err := scan(row, columns...); err != nil {
			return err
		}
		if len(list) == 0 || h.run != string(id) {
			h.run = string(id)
			summary, err := h.summary()
			if err != nil {
				return err
			}
			list = append(list, listed{summary, h.number, h.lease, h.owner})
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
	after := s.liveness()
	for i := 0; i < len(list) && err == nil; i++ {
		run := &list[i]
		silence, known := silences[run.owner]
		run.Live = known && silence < Lifetime
		if !run.Live {
			run.Live, err = after.alive(ctx, run.owner, run.lease)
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
func listQuery(filter journal.Filter, before int64) Statement {
	var args []any
	arg := func(v any) string {
		args = append(args, v)
		return "$" + strconv.Itoa(len(args))
	}
	// One index leads, newest first, and the other conditions are looked up for each of its rows,
	// so that a limit ends the search. Unfinished runs are few, so they lead before a label.
	from, where, newest := `errand_runs r`, ``, `r.run`
	unfinished := filter.Resumable || filter.Pending || filter.Status == journal.Suspended
	few := unfinished || filter.ID != "" || filter.Conversation != "" || filter.Previous != ""
	for _, key := range slices.Sorted(maps.Keys(filter.Labels)) {
		digest := arg(labelDigest(key, filter.Labels[key]))
		if where == "" && !few {
			from = `errand_labels l JOIN errand_runs r ON r.run = l.run`
			where = ` AND l.digest = ` + digest
			newest = `l.run`
		} else {
			where += ` AND EXISTS (SELECT 1 FROM errand_labels WHERE digest = ` + digest + ` AND run = r.run LIMIT 1)`
		}
	}
	if filter.ID != "" {
		where += ` AND r.id = ` + arg([]byte(filter.ID))
	}
	if filter.Conversation != "" {
		where += ` AND r.conversation = ` + arg(digest(filter.Conversation))
		newest = `r.turn`
	}
	if filter.Previous != "" {
		where += ` AND r.previous = (SELECT run FROM errand_runs WHERE id = ` + arg([]byte(filter.Previous)) + `)`
	}
	if filter.Status != "" {
		where += ` AND r.status = ` + arg(string(filter.Status))
	}
	if !filter.Since.IsZero() {
		where += ` AND r.updated >= ` + arg(nanos(filter.Since))
	}
	if !filter.Until.IsZero() {
		where += ` AND r.updated < ` + arg(nanos(filter.Until))
	}
	if before != 0 {
		where += ` AND r.run < ` + arg(before)
	}
	if unfinished {
		where += ` AND r.resumable`
	}
	if filter.Pending {
		where += ` AND EXISTS (SELECT 1 FROM errand_pending WHERE run = r.run LIMIT 1)`
	}
	runs := `SELECT r.run, r.id, r.owner, r.lease, r.seq, r.checksum, r.summary FROM ` + from + ` WHERE TRUE` + where
	if filter.Limit > 0 {
		runs += ` ORDER BY ` + newest + ` DESC LIMIT ` + arg(filter.Limit)
	}
	return Statement{`SELECT r.run, r.id, r.owner, r.lease, r.seq, r.checksum, r.summary, COALESCE(p.checksum, -1), p.data
		FROM (` + runs + `) r LEFT JOIN errand_pending p ON p.run = r.run ORDER BY r.run DESC, p.seq`, args}
}
