package sqlstore

import (
	"context"
	"encoding/hex"
	"maps"
	"slices"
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

// A watcher is a lease, or a call of Wait, that wants to hear of changes to a run. It is
// woken at once for those made through this store, and by the next poll for all others.
type watcher struct {
	owner    bool             // it is a lease
	concerns func(state) bool // called by the poller alone
	wake     func()
}

func (s *Store) watch(run string, w *watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[run] = append(s.watchers[run], w)
	rouse(s.poller)
	if w.owner {
		s.leases++
		rouse(s.heart)
	}
}

func (s *Store) unwatch(run string, w *watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Others read the old slice without the lock.
	s.watchers[run] = slices.DeleteFunc(slices.Clone(s.watchers[run]), func(x *watcher) bool { return x == w })
	if len(s.watchers[run]) == 0 {
		delete(s.watchers, run)
	}
	if w.owner {
		s.leases--
	}
}

func (s *Store) watched() map[string][]*watcher {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.watchers)
}

// wake wakes either the owners of a run or those who wait for it.
func (s *Store) wake(run string, owners bool) {
	s.mu.Lock()
	watchers := s.watchers[run]
	s.mu.Unlock()
	for _, w := range watchers {
		if w.owner == owners {
			w.wake()
		}
	}
}

// Wait implements [journal.Store].
func (s *Store) Wait(ctx context.Context, run string, after int) error {
	woken := make(chan struct{}, 1)
	w := &watcher{wake: func() { rouse(woken) }, concerns: func(now state) bool { return now.seq > after || !now.live }}
	s.watch(run, w)
	defer s.unwatch(run, w)
	for {
		h, err := s.head(ctx, run)
		if err != nil || h.seq > after {
			return err
		}
		if live, err := s.census(ctx)(h.owner); !live {
			return err
		}
		select {
		case <-woken:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// poll looks at all watched runs with one query, and reports whether there is cause to look again.
func (s *Store) poll() bool {
	more := s.releaseAbandoned()
	watched := s.watched()
	if len(watched) == 0 {
		return more
	}
	states, err := s.states(watched)
	for run, watchers := range watched {
		for _, w := range watchers {
			// A waiter is woken to meet an error for itself. An owner meets it if it lasts until the next append.
			if err != nil && !w.owner || err == nil && w.concerns(states[run]) {
				w.wake()
			}
		}
	}
	return true
}

func (s *Store) states(watched map[string][]*watcher) (map[string]state, error) {
	ctx, cancel := context.WithTimeout(s.open, Lifetime)
	defer cancel()
	ids := make([]string, 0, len(watched))
	for run := range watched {
		ids = append(ids, hex.EncodeToString([]byte(run)))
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
	alive := s.census(ctx)
	for run, now := range states {
		if now.live, err = alive(now.owner); err != nil {
			return nil, err
		}
		states[run] = now
	}
	return states, nil
}
