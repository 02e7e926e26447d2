package wire

import (
	"container/list"
	"context"
	"sync"

	"github.com/errand-go/errand/chat"
)

// A gate limits how many requests go to a model at once. The zero value is wide open.
//
// A rate limit lowers the limit to the requests still in flight, which is what the server
// has shown that it admits. Rounds of successes raise it by doubling steps. Each raise that
// is refused doubles the rounds before the next, so a steady limit is seldom probed.
type gate struct {
	mu        sync.Mutex
	flying    int
	limit     int       // zero means none
	waiting   list.List // of chan struct{}, closed to admit
	successes uint64    // ever
	streak    int       // successes since the limit last moved
	rounds    int       // a raise takes limit × rounds successes
	raised    int       // the size of the last raise, or zero if a refusal came after it
}

const (
	maxRounds = 8
	maxLimit  = 4096 // past it the gate is open again
)

// enter waits for a place. The ticket is for leave.
func (g *gate) enter(ctx context.Context) (ticket uint64, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	ticket = g.successes
	if g.hasRoom() {
		g.flying++
		return ticket, nil
	}
	admitted := make(chan struct{})
	place := g.waiting.PushBack(admitted)
	g.mu.Unlock()
	select {
	case <-admitted:
	case <-ctx.Done():
	}
	g.mu.Lock()
	select {
	case <-admitted:
		return ticket, nil
	default:
		g.waiting.Remove(place)
		return 0, ctx.Err()
	}
}

func (g *gate) hasRoom() bool { return g.limit == 0 || g.flying < g.limit }

// leave gives up a place, and marks a rate limit as crowded if others are getting through.
// Without successes the limit falls to one, where none is, so free retries always end.
func (g *gate) leave(ticket uint64, succeeded bool, failure *chat.Error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.flying--
	switch {
	case succeeded:
		g.successes++
		g.raise()
	case failure != nil && failure.Kind == chat.RateLimited:
		failure.Crowded = g.flying > 0 || g.successes != ticket
		g.lower()
	}
	for g.waiting.Len() > 0 && g.hasRoom() {
		g.flying++
		close(g.waiting.Remove(g.waiting.Front()).(chan struct{}))
	}
}

func (g *gate) lower() {
	if g.limit == 0 {
		g.limit, g.rounds = maxLimit, 1
	} else if g.raised > 0 {
		g.rounds = min(2*g.rounds, maxRounds)
	}
	g.limit = max(1, min(g.limit, g.flying))
	g.streak, g.raised = 0, 0
}

func (g *gate) raise() {
	g.streak++
	if g.limit == 0 || g.streak < g.limit*g.rounds {
		return
	}
	if g.raised > 0 { // the last raise held
		g.rounds = max(1, g.rounds/2)
	}
	g.streak, g.raised = 0, max(1, 2*g.raised)
	g.limit += g.raised
	if g.limit > maxLimit {
		g.limit, g.raised = 0, 0
	}
}
