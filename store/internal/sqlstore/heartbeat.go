package sqlstore

import (
	"context"
	"time"
)

// repeat calls work at intervals, from each signal until work reports that it has nothing left to do.
func (s *Store) repeat(roused <-chan struct{}, interval time.Duration, work func() (more bool)) {
	var next <-chan time.Time
	for {
		select {
		case <-s.open.Done():
			return
		case <-roused:
			if next == nil {
				next = time.After(interval)
			}
		case <-next:
			next = time.After(interval)
			if !work() {
				next = nil
			}
		}
	}
}

func wakeUp(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *Store) beat(ctx context.Context) error {
	now := time.Now()
	err := s.whileOpen(func() error { return s.db.Beat(ctx, s.owner) })
	if err == nil {
		s.lastBeat.Store(now.UnixNano())
	}
	return err
}

// beatIfDue makes sure that the store counts as alive before it takes a run.
func (s *Store) beatIfDue(ctx context.Context) error {
	if time.Since(time.Unix(0, s.lastBeat.Load())).Abs() < beatEvery {
		return nil
	}
	return s.beat(ctx)
}

// keepAlive beats if the store owns a run, and reports whether it does.
func (s *Store) keepAlive() bool {
	s.mu.Lock()
	owns := len(s.leases) > 0
	s.mu.Unlock()
	if owns {
		ctx, cancel := context.WithTimeout(s.open, Lifetime/2)
		defer cancel()
		_ = s.beat(ctx) // the next may succeed, and if none does, appends are fenced
	}
	return owns
}

func (s *Store) ownerSilences(ctx context.Context) (silences map[string]time.Duration, err error) {
	err = s.whileOpen(func() error {
		silences, err = s.db.Silences(ctx)
		return err
	})
	return silences, err
}

// A liveness tells which owners are alive. It asks the database at most once.
type liveness struct {
	*Store
	silences map[string]time.Duration
}

// alive reports whether a run that has this owner and lease in its row is held by anyone.
func (c *liveness) alive(ctx context.Context, owner string, lease int64) (_ bool, err error) {
	if owner == "" {
		return false, nil
	}
	if owner == c.owner {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.leases[lease], nil
	}
	if c.silences == nil {
		c.silences, err = c.ownerSilences(ctx)
	}
	silence, known := c.silences[owner]
	return known && silence < Lifetime, err
}

func (s *Store) liveness() *liveness { return &liveness{Store: s} }

// hold has the heartbeat keep a lease alive, and the poller look out for its letters.
func (s *Store) hold(l *lease) {
	s.mu.Lock()
	s.leases[l.token] = true
	s.mu.Unlock()
	wakeUp(s.heartbeat)
	s.watch(&l.watcher)
}

func (s *Store) drop(l *lease) {
	s.unwatch(&l.watcher)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.leases, l.token)
}

// abandon has a lease released in the background. Otherwise the store's heartbeat would hold its run for ever.
func (s *Store) abandon(l *lease) {
	s.mu.Lock()
	s.abandoned = append(s.abandoned, l)
	s.mu.Unlock()
	wakeUp(s.poller)
}

// releaseAbandoned reports whether any lease is left for another try.
func (s *Store) releaseAbandoned() bool {
	s.mu.Lock()
	left := s.abandoned
	s.abandoned = nil
	s.mu.Unlock()
	for len(left) > 0 && left[0].erase() == nil {
		left = left[1:]
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abandoned = append(s.abandoned, left...)
	return len(s.abandoned) > 0
}
