package sqlstore

import (
	"context"
	"time"
)

// repeat calls work at intervals, from each rousing until work reports that it has nothing left to do.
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
			if next = time.After(interval); !work() {
				next = nil
			}
		}
	}
}

func rouse(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *Store) beat(ctx context.Context) error {
	now := time.Now()
	err := s.db.Beat(ctx, s.owner)
	if err == nil {
		s.lastBeat.Store(now.UnixNano())
	}
	return err
}

// revive makes sure that the store counts as alive before it takes a run.
func (s *Store) revive(ctx context.Context) error {
	if s.open.Err() != nil {
		return ErrClosed
	}
	if time.Since(time.Unix(0, s.lastBeat.Load())).Abs() < beatEvery {
		return nil
	}
	return s.beat(ctx)
}

// keepAlive beats if the store owns a run, and reports whether it does.
func (s *Store) keepAlive() bool {
	s.mu.Lock()
	owns := s.leases > 0
	s.mu.Unlock()
	if owns {
		ctx, cancel := context.WithTimeout(s.open, Lifetime/2)
		defer cancel()
		_ = s.beat(ctx) // the next may succeed, and if none does, appends are fenced
	}
	return owns
}

// census returns a test of whether an owner is alive, which asks the database at most once.
func (s *Store) census(ctx context.Context) func(owner string) (bool, error) {
	var living map[string]bool
	return func(owner string) (_ bool, err error) {
		if owner == "" || owner == s.owner {
			return owner != "", nil
		}
		if living == nil {
			living, err = s.db.Living(ctx)
		}
		return living[owner], err
	}
}

// abandon has a lease released in the background. Otherwise the store's heartbeat would hold its run for ever.
func (s *Store) abandon(l *lease) {
	s.mu.Lock()
	s.abandoned = append(s.abandoned, l)
	s.mu.Unlock()
	rouse(s.poller)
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
