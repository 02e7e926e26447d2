package journal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// Memory is a [Store] that lasts as long as its process. The zero value is ready to use.
type Memory struct {
	mu      sync.Mutex
	runs    map[string]*memoryRun
	turns   map[turn]bool
	created int
}

type turn struct {
	conversation string
	number       int
}

type memoryRun struct {
	order   int
	next    []*memoryRun // that continue it
	events  []*Event
	summary Summary        // without its Pending
	parked  map[string]int // the Seq of each CallParked, by Pending.ID
	inbox   []Letter
	posted  map[string]bool // the ids of all its letters
	owner   *memoryLease
	changed chan struct{} // made by a waiter, closed by the next append or release
}

type memoryLease struct {
	store  *Memory
	run    *memoryRun
	notify func()
}

// with calls f on a run, holding the lock.
func (m *Memory) with(run string, f func(*memoryRun) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.runs[run]
	if r == nil {
		return fmt.Errorf("%w: %q", ErrNotFound, run)
	}
	return f(r)
}

// Create implements [Store].
func (m *Memory) Create(_ context.Context, run string, events []Event) (Lease, error) {
	if err := CheckAppend(run, 0, events); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.runs[run]; r != nil {
		if r.summary.Seq != len(events) || !r.endsWith(events) {
			return nil, fmt.Errorf("%w: %q", ErrExists, run)
		}
		r.owner = &memoryLease{store: m, run: r}
		return r.owner, nil
	}
	if m.runs == nil {
		m.runs, m.turns = map[string]*memoryRun{}, map[turn]bool{}
	}
	m.created++
	r := &memoryRun{order: m.created}
	r.owner = &memoryLease{store: m, run: r}
	r.append(events)
	switch id := r.summary.Previous; {
	case id != "" && m.runs[id] == nil:
		return nil, fmt.Errorf("%w: %q", ErrNotFound, id)
	case m.turns[r.turn()]:
		return nil, fmt.Errorf("%w: conversation %q", ErrContinued, r.summary.Conversation)
	case id != "":
		m.runs[id].next = append(m.runs[id].next, r)
	}
	m.runs[run], m.turns[r.turn()] = r, true
	return r.owner, nil
}

// Claim implements [Store].
func (m *Memory) Claim(_ context.Context, run string) (lease Lease, err error) {
	err = m.with(run, func(r *memoryRun) error {
		if r.owner != nil {
			return fmt.Errorf("%w: %q", ErrOwned, run)
		}
		r.owner = &memoryLease{store: m, run: r}
		lease = r.owner
		return nil
	})
	return lease, err
}

// Events implements [Store].
func (m *Memory) Events(_ context.Context, run string, after int) (events []Event, err error) {
	err = m.with(run, func(r *memoryRun) error {
		events = r.after(after)
		return nil
	})
	return events, err
}

// History implements [Store].
func (m *Memory) History(_ context.Context, run string, limit int) (turns [][]Event, err error) {
	err = m.with(run, func(r *memoryRun) error {
		for ; r != nil && (limit == 0 || len(turns) < limit); r = m.runs[r.summary.Previous] {
			turns = append(turns, r.after(0))
		}
		return nil
	})
	slices.Reverse(turns)
	return turns, err
}

// Get implements [Store].
func (m *Memory) Get(_ context.Context, run string) (summary Summary, err error) {
	err = m.with(run, func(r *memoryRun) error {
		summary = r.summarize()
		return nil
	})
	summary.Labels = maps.Clone(summary.Labels)
	return summary, err
}

// Wait implements [Store].
func (m *Memory) Wait(ctx context.Context, run string, after int) error {
	for {
		var changed chan struct{}
		err := m.with(run, func(r *memoryRun) error {
			if r.owner != nil && r.summary.Seq <= after {
				if r.changed == nil {
					r.changed = make(chan struct{})
				}
				changed = r.changed
			}
			return nil
		})
		if changed == nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Post implements [Store].
func (m *Memory) Post(_ context.Context, run string, letter Letter) error {
	var notify func()
	err := m.with(run, func(r *memoryRun) error {
		if r.posted[letter.ID] {
			return nil
		}
		if r.posted == nil {
			r.posted = map[string]bool{}
		}
		r.inbox = append(r.inbox, letter)
		r.posted[letter.ID] = true
		if r.owner != nil {
			notify = r.owner.notify
		}
		return nil
	})
	if notify != nil {
		notify()
	}
	return err
}

// List implements [Store].
func (m *Memory) List(_ context.Context, filter Filter) ([]Summary, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.runs[filter.Before]
	if filter.Before != "" && before == nil {
		return nil, fmt.Errorf("%w: %q", ErrNotFound, filter.Before)
	}
	runs := m.candidates(filter)
	slices.SortFunc(runs, func(a, b *memoryRun) int { return cmp.Compare(b.order, a.order) })
	var list []Summary
	for _, r := range runs {
		if filter.Limit > 0 && len(list) == filter.Limit {
			break
		}
		s := r.summarize()
		if (before == nil || r.order < before.order) && filter.Match(&s) &&
			(filter.Text == "" || filter.MatchText(r.after(0))) {
			s.Labels = maps.Clone(s.Labels)
			list = append(list, s)
		}
	}
	return list, nil
}

// candidates returns the runs among which are all that a filter selects.
func (m *Memory) candidates(filter Filter) []*memoryRun {
	switch named := m.runs[cmp.Or(filter.ID, filter.Previous)]; {
	case filter.ID == "" && filter.Previous == "":
		return slices.Collect(maps.Values(m.runs))
	case named == nil:
		return nil
	case filter.ID != "":
		return []*memoryRun{named}
	default:
		return slices.Clone(named.next)
	}
}

// Delete implements [Store].
func (m *Memory) Delete(_ context.Context, runs ...string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	going := map[*memoryRun]bool{}
	for _, run := range runs {
		switch r := m.runs[run]; {
		case r == nil:
			return fmt.Errorf("%w: %q", ErrNotFound, run)
		case r.owner != nil:
			return fmt.Errorf("%w: %q", ErrOwned, run)
		case slices.ContainsFunc(r.next, func(next *memoryRun) bool { return !going[next] }):
			return fmt.Errorf("%w: %q", ErrContinued, run)
		default:
			going[r] = true
		}
	}
	for r := range going {
		if previous := m.runs[r.summary.Previous]; previous != nil {
			previous.next = slices.DeleteFunc(previous.next, func(next *memoryRun) bool { return next == r })
		}
		delete(m.runs, r.summary.Run)
		delete(m.turns, r.turn())
	}
	return nil
}

func (r *memoryRun) turn() turn { return turn{r.summary.Conversation, r.summary.Turn} }

func (r *memoryRun) append(events []Event) {
	if len(events) == 0 {
		return
	}
	for i := range events {
		e := &events[i]
		r.events = append(r.events, e)
		r.summary.Apply(e)
		r.summary.Pending = nil
		switch e.Kind {
		case CallParked:
			if r.parked == nil {
				r.parked = map[string]int{}
			}
			r.parked[e.Pending.ID] = e.Seq
		case CallDecided:
			delete(r.parked, e.Decision.ID)
		case LetterRead:
			r.inbox = slices.DeleteFunc(r.inbox, func(l Letter) bool { return l.ID == e.Letter })
		}
	}
	r.wake()
}

// after returns the events whose Seq is greater than seq.
func (r *memoryRun) after(seq int) []Event {
	later := r.events[min(max(seq, 0), len(r.events)):]
	events := make([]Event, len(later))
	for i, e := range later {
		events[i] = *e
	}
	return events
}

func (r *memoryRun) endsWith(events []Event) bool {
	return len(events) > 0 && events[len(events)-1].Seq == r.summary.Seq && SameEvents(r.after(events[0].Seq-1), events)
}

func (r *memoryRun) summarize() Summary {
	s := r.summary
	s.Live = r.owner != nil
	for _, seq := range slices.Sorted(maps.Values(r.parked)) {
		s.Pending = append(s.Pending, *r.events[seq-1].Pending)
	}
	return s
}

func (r *memoryRun) wake() {
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// held calls f if the lease still owns its run, holding the lock.
func (l *memoryLease) held(f func()) error {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if l.run.owner != l {
		return ErrLost
	}
	f()
	return nil
}

func (l *memoryLease) Append(_ context.Context, events []Event) error {
	var refused error
	lost := l.held(func() {
		if l.run.endsWith(events) {
			return
		}
		if refused = CheckAppend(l.run.summary.Run, l.run.summary.Seq, events); refused == nil {
			l.run.append(events)
		}
	})
	return cmp.Or(lost, refused)
}

func (l *memoryLease) Watch(notify func()) {
	unread := false
	if err := l.held(func() { l.notify, unread = notify, len(l.run.inbox) > 0 }); err != nil || unread {
		notify()
	}
}

func (l *memoryLease) Letters(context.Context) (letters []Letter, err error) {
	err = l.held(func() { letters = slices.Clone(l.run.inbox) })
	return letters, err
}

func (l *memoryLease) Release() error {
	_ = l.held(func() { // a lease that is gone has nothing to release
		l.run.owner = nil
		l.run.wake()
	})
	return nil
}
