package sqlstore

import (
	"context"
	"errors"

	"github.com/errand-go/errand/journal"
)

// Delete implements [journal.Store]. It also removes a run whose journal is damaged.
// Whatever it is given, it finishes the scrub of an earlier call that was cut short.
func (s *Store) Delete(ctx context.Context, runs ...string) error {
	return errors.Join(s.removeAll(ctx, runs), s.scrub(ctx))
}

func (s *Store) removeAll(ctx context.Context, runs []string) error {
	going := map[int64]bool{}
	for _, run := range runs {
		h, err := s.removable(ctx, run, going)
		if err != nil {
			return err
		}
		going[h.number] = true
	}
	for _, run := range runs {
		if err := s.remove(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

// scrub clears deleted runs out of the database's files. Until then each has a mark: a label under its negated number.
func (s *Store) scrub(ctx context.Context) error {
	var unmark []Statement
	err := s.query(ctx, statement(`SELECT run FROM errand_labels WHERE run < 0`), func(row Row) error {
		var mark int64
		err := scan(row, &mark)
		unmark = append(unmark, statement(`DELETE FROM errand_labels WHERE run = $1`, mark))
		return err
	})
	if err != nil || unmark == nil {
		return err
	}
	if err := s.whileOpen(func() error { return s.db.Scrub(ctx) }); err != nil {
		return err
	}
	_, err = s.write(ctx, unmark...) // if another process was first, any mark that is left costs one more scrub
	return err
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
		statements = append(statements,
			statement(`DELETE FROM errand_letters WHERE run = $1`, -h.number),
			statement(`INSERT INTO errand_labels (run, digest) VALUES ($1, $2)`, -h.number, digest("deleted")))
		if ok, err := s.write(ctx, statements...); ok || err != nil {
			return err
		}
	}
}
