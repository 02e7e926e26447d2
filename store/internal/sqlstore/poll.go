package sqlstore

import (
	"context"
	"encoding/hex"
	"strings"
)

// A state is what a poll finds of a run. It is zero for one that is gone.
type state struct {
	seq    int
	lease  int64
	posted int64
	owner  string
	live   bool
}

// poll looks at all watched runs with one query, and reports whether there is cause to look again.
func (s *Store) poll() bool {
	more := s.releaseAbandoned()
	watched := s.watched()
	if len(watched) == 0 {
		return more
	}
	states, err := s.states(watched)
	for _, w := range watched {
		// A waiter is woken to meet an error for itself. An owner meets it if it lasts until the next append.
		if err != nil && w.role == waiters || err == nil && w.concerns(states[w.run]) {
			w.wake()
		}
	}
	return true
}

func (s *Store) states(watched []*watcher) (map[string]state, error) {
	ctx, cancel := context.WithTimeout(s.open, Lifetime)
	defer cancel()
	ids := make([]string, 0, len(watched))
	for _, w := range watched {
		ids = append(ids, hex.EncodeToString([]byte(w.run)))
	}
	states := make(map[string]state, len(watched))
	query := statement(`SELECT id, seq, lease, posted, owner FROM errand_runs WHERE id IN (`+s.db.Dialect().Unhex+`)`,
		`["`+strings.Join(ids, `","`)+`"]`)
	err := s.query(ctx, query, func(row Row) error {
		var id []byte
		var now state
		err := scan(row, &id, &now.seq, &now.lease, &now.posted, &now.owner)
		states[string(id)] = now
		return err
	})
	if err != nil {
		return nil, err
	}
	owners := s.liveness()
	for run, now := range states {
		now.live, err = owners.alive(ctx, now.owner, now.lease)
		if err != nil {
			return nil, err
		}
		states[run] = now
	}
	return states, nil
}
