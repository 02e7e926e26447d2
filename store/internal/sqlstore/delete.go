package sqlstore

import (
	"context"
	"errors"

	"github.com/errand-go/errand/journal"
)

// Delete implements [journal.Store]. It also removes a run whose journal is damaged.
func (s *Store) Delete(ctx context.Context, runs ...string) error {
	going := map[int64]bool{}
	for _, run := range runs {
		h, err := s.removable(ctx, run, going)
		if err != nil {
			return err
		}
		going[h.number] = true
	}
	if len(runs) == 0 {
		return nil
	}
	var err error
	for i := 0; i < len(runs) && err == nil; i++ {
		err = s.remove(ctx, runs[i])
	}
	return errors.Join(err, s.db.Scrub(ctx))
}

// removable returns the head of a run that has no live owner, and that only runs which are going continue.
func (s *Store) removable(ctx context.Context, run string, going map[int64]bool) (*head, error) {
	h, err := s.unowned(ctx, run)
	if err != nil {
		return nil, err
	}
	return h, s.query(ctx, statement(`SELECT run FROM errand_runs WHERE previous = $1`, h.number), func(row Row) error {
		var next int64
		if err := scan(row, &next); err != nil || going[next] {
			return err
		}
		return refusal(journal.ErrContinued, run)
	})
}

func (s *Store) remove(ctx context.Context, run string) error {
	for {
		h, err := s.removable(ctx, run, nil)
		if errors.Is(err, journal.ErrNotFound) { // since it was checked
			return nil
		} else if err != nil {
			return err
		}
		statements := []Statement{statement(`DELETE FROM errand_runs WHERE run = $1 AND lease = $2
			AND NOT EXISTS (SELECT 1 FROM errand_runs WHERE previous = $1)`, h.number, h.lease)}
		for _, table := range Tables[1:] {
			statements = append(statements, statement(`DELETE FROM `+table+` WHERE run = $1`, h.number))
		}
		statements = append(statements, statement(`DELETE FROM errand_letters WHERE run = $1`, -h.number))
		if ok, err := s.write(ctx, statements...); ok || err != nil {
			return err
		}
	}
}
