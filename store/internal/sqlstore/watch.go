package sqlstore

import (
	"context"
	"encoding/hex"
	"maps"
	"slices"
)

// A role is why a run is watched.
type role string

const (
	owners  role = "owners"  // leases, for letters and takeovers
	waiters role = "waiters" // calls of Wait, for events and releases
)

// topic names those who watch a run in a role. Other users of a database can hear it, so it hides the run's id.
func (r role) topic(run string) string { return string(r) + " " + hex.EncodeToString(digest(run)) }

// A watcher wants to hear of changes to a run. It is woken at once for those that are made
// through this store or announced, and by the next poll for all others.
type watcher struct {
	run      string
	role     role
	concerns func(state) bool // called by the poller alone
	wake     func()
}

func (s *Store) watch(w *watcher) {
	topic := w.role.topic(w.run)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[topic] = append(s.watchers[topic], w)
	wakeUp(s.poller)
	wakeUp(s.listener)
}

func (s *Store) unwatch(w *watcher) {
	topic := w.role.topic(w.run)
	s.mu.Lock()
	defer s.mu.Unlock()
	// Others read the old slice without the lock.
	s.watchers[topic] = slices.DeleteFunc(slices.Clone(s.watchers[topic]), func(x *watcher) bool { return x == w })
	if len(s.watchers[topic]) == 0 {
		delete(s.watchers, topic)
	}
}

func (s *Store) watched() []*watcher {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(s.watchers))...)
}

// wake wakes this store's watchers of a topic.
func (s *Store) wake(topic string) {
	s.mu.Lock()
	watchers := s.watchers[topic]
	s.mu.Unlock()
	for _, w := range watchers {
		w.wake()
	}
}

// changed wakes this store's watchers of a topic, and with announce those of other stores too.
func (s *Store) changed(ctx context.Context, topic string, announce bool) {
	s.wake(topic)
	if announce {
		ctx, cancel := context.WithTimeout(ctx, beatEvery) // by then a poll has found the change
		defer cancel()
		s.db.Announce(ctx, topic)
	}
}

// listen passes on announcements, from when a run is first watched.
func (s *Store) listen() {
	select {
	case <-s.listener:
		s.db.Listen(s.open, s.wake)
	case <-s.open.Done():
	}
}

// Wait implements [journal.Store].
func (s *Store) Wait(ctx context.Context, run string, after int) error {
	woken := make(chan struct{}, 1)
	w := &watcher{run: run, role: waiters, wake: func() { wakeUp(woken) }, concerns: func(now state) bool {
		return now.seq > after || !now.live
	}}
	s.watch(w)
	defer s.unwatch(w)
	for {
		h, err := s.head(ctx, run)
		if err != nil || h.seq > after {
			return err
		}
		if live, err := s.liveness().alive(ctx, h.owner, h.lease); !live {
			return err
		}
		select {
		case <-woken:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
