package driver

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// keptDeltas is how many deltas a consumer can fall behind before it misses some.
const keptDeltas = 1 << 14

// keptEvents is how far a consumer can fall behind, at least, before it has to read the store.
const keptEvents = 1 << 13

// A Feed passes a session's events and deltas to any number of consumers. A consumer is
// only a position in it, so nothing waits or queues up for a slow one.
type Feed struct {
	store journal.Store
	run   string

	mu      sync.Mutex
	events  []*journal.Event // the latest; only appended to or replaced, so consumers read it without the lock
	before  int              // events before those
	older   int              // how many of them go next
	deltas  []delta          // only appended to or replaced, so consumers read it without the lock
	dropped int              // deltas before those
	closed  bool
	err     error
	changed chan struct{} // made by a waiting consumer
}

type delta struct {
	chat.Delta
	task    string
	request int // the Seq at which its request began
	after   int // the Seq of the event before it
}

// add publishes events that the run's store has, and that a machine has folded. It keeps the latest.
func (f *Feed) add(events []journal.Event) {
	if len(events) == 0 {
		return
	}
	f.mu.Lock()
	for i := range events {
		f.events = append(f.events, &events[i])
	}
	if len(f.events)-f.older >= keptEvents {
		f.before += f.older
		f.events = slices.Clone(f.events[f.older:])
		f.older = len(f.events)
	}
	f.unlockAndWake()
}

func (f *Feed) stream(task string, request int, d chat.Delta) {
	f.mu.Lock()
	if len(f.deltas) == 2*keptDeltas {
		f.deltas = append(make([]delta, 0, 2*keptDeltas), f.deltas[keptDeltas:]...)
		f.dropped += keptDeltas
	}
	f.deltas = append(f.deltas, delta{d, task, request, f.before + len(f.events)})
	f.unlockAndWake()
}

func (f *Feed) close(err error) {
	f.mu.Lock()
	f.closed, f.err = true, err
	f.unlockAndWake()
}

func (f *Feed) unlockAndWake() {
	changed := f.changed
	f.changed = nil
	f.mu.Unlock()
	if changed != nil {
		close(changed)
	}
}

// journal returns the events so far, or nil if it no longer has them all.
func (f *Feed) journal() []journal.Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.before > 0 {
		return nil
	}
	events := make([]journal.Event, len(f.events))
	for i, e := range f.events {
		events[i] = *e
	}
	return events
}

// reread returns the events past after up to the last that the feed has dropped, and then kept.
func (f *Feed) reread(ctx context.Context, after, dropped int, kept []*journal.Event) ([]*journal.Event, error) {
	stored, err := readEvents(ctx, f.store, f.run, after)
	if err != nil {
		return nil, cmp.Or[error](ctx.Err(), StoreFailure(err))
	}
	var events []*journal.Event
	for i := range min(len(stored), dropped-after) {
		events = append(events, &stored[i])
	}
	return append(events, kept...), nil
}

// Events yields the events past after, with deltas in their places, until the session is over.
// The deltas that a consumer gets of a reply are always its beginning: once it has missed one,
// it gets no more of that reply.
func (f *Feed) Events(ctx context.Context, after int) iter.Seq2[journal.Event, error] {
	return func(yield func(journal.Event, error) bool) {
		after, nextDelta, missed := max(after, 0), 0, after-1 // requests begun by the Seq in missed have gaps
		for {
			f.mu.Lock()
			if nextDelta < f.dropped {
				nextDelta, missed = f.dropped, max(missed, f.deltas[0].after)
			}
			before, closed := f.before, f.closed
			fresh, deltas := f.events[min(max(after-before, 0), len(f.events)):], f.deltas[nextDelta-f.dropped:]
			nextDelta += len(deltas)
			idle := len(fresh)+len(deltas) == 0
			if idle && !closed && f.changed == nil {
				f.changed = make(chan struct{})
			}
			changed := f.changed
			f.mu.Unlock()

			if after < before {
				var err error
				if fresh, err = f.reread(ctx, after, before, fresh); err != nil {
					yield(journal.Event{}, err)
					return
				}
			}
			streamUpTo := func(seq int) bool {
				for ; len(deltas) > 0 && deltas[0].after < seq; deltas = deltas[1:] {
					d := &deltas[0]
					e := journal.Event{Seq: d.after, Kind: journal.Streamed, Task: d.task, Delta: &d.Delta}
					if d.request > missed && !yield(e, nil) {
						return false
					}
				}
				return true
			}
			for _, e := range fresh {
				after = e.Seq
				if !streamUpTo(e.Seq) || !yield(*e, nil) {
					return
				}
			}
			switch {
			case !streamUpTo(math.MaxInt):
				return
			case closed:
				if f.err != nil {
					yield(journal.Event{}, StoreFailure(f.err))
				}
				return
			case idle:
				select {
				case <-changed:
				case <-ctx.Done():
					yield(journal.Event{}, ctx.Err())
					return
				}
			}
		}
	}
}
