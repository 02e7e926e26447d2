package sqlstore

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/errand-go/errand/journal"
)

// cutShort is a database whose calls fail as a driver's do when the store is closed during them.
type cutShort struct {
	Database
	close func() error
}

func (d *cutShort) fail() error { return errors.Join(d.close(), context.Canceled) }

func (d *cutShort) Query(context.Context, Statement, func(Row) error) error { return d.fail() }
func (d *cutShort) Write(context.Context, []Statement) (bool, error)        { return false, d.fail() }
func (d *cutShort) Beat(context.Context, string) error                      { return d.fail() }
func (d *cutShort) Close() error                                            { return nil }

func (d *cutShort) Silences(context.Context) (map[string]time.Duration, error) { return nil, d.fail() }

func TestACallThatCloseCutsShortSaysSo(t *testing.T) {
	ctx := t.Context()
	for name, call := range map[string]func(*Store) error{
		"query": func(s *Store) error { _, err := s.Events(ctx, "r", 0); return err },
		"write": func(s *Store) error { _, err := s.write(ctx, statement("")); return err },
		"beat":  func(s *Store) error { return s.beatIfDue(ctx) },
		"list":  func(s *Store) error { _, err := s.List(ctx, journal.Filter{}); return err },
		"alive": func(s *Store) error { _, err := s.liveness().alive(ctx, "other", 1); return err },
	} {
		db := new(cutShort)
		s := New(db)
		db.close = s.Close
		if err := call(s); !errors.Is(err, journal.ErrClosed) || errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v; want only ErrClosed", name, err)
		}
	}
}
