package driver

import (
	"container/list"
	"context"
	"fmt"
	"sync"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A turn's past is that of the turn before, and that turn. So a process that started the turn before needs
// only that one's events. Turns that another builds on cannot change, so what it kept is never out of date.

// recent has the pasts of the turns that this process started last.
var recent pasts

const maxRecentBytes, maxRecentPasts = 32 << 20, 1000

type pasts struct {
	mu    sync.Mutex
	order list.List // of keptPast, oldest first
	byRun map[runKey]*list.Element
	size  int
}

// A runKey tells a run from any other that has had its id, in any store.
type runKey struct {
	id, nonce string
	seed      uint64
}

func keyOf(run *journal.RunStart) runKey { return runKey{run.ID, run.Nonce, run.Seed} }

type keptPast struct {
	key  runKey
	past *machine.Past
}

func (p *pasts) keep(run *journal.RunStart, past *machine.Past) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byRun == nil {
		p.byRun = map[runKey]*list.Element{}
	}
	p.byRun[keyOf(run)] = p.order.PushBack(keptPast{keyOf(run), past})
	p.size += past.Size()
	for p.size > maxRecentBytes || p.order.Len() > maxRecentPasts {
		p.remove(p.order.Front())
	}
}

// take returns the past of a run, which is then the caller's to change, or nil.
func (p *pasts) take(run *journal.RunStart) *machine.Past {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e := p.byRun[keyOf(run)]; e != nil {
		return p.remove(e)
	}
	return nil
}

func (p *pasts) remove(e *list.Element) *machine.Past {
	kept := p.order.Remove(e).(keptPast)
	delete(p.byRun, kept.key)
	p.size -= kept.past.Size()
	return kept.past
}

// readNextPast is [ReadPast], for a turn that is about to start after the one with these events.
func readNextPast(ctx context.Context, store journal.Store, events []journal.Event, limit int) (*machine.Past, error) {
	previous := events[0].Run
	past := recent.take(previous)
	if past == nil || !past.LacksOnlyNext(limit) {
		return ReadPast(ctx, store, previous.ID, limit)
	}
	if err := past.Add(events); err != nil {
		return nil, fmt.Errorf("run %s: %w", previous.ID, err)
	}
	return past, nil
}
