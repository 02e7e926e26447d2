package wire

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand/chat"
)

// A crowd sends requests of about a second through a gate, to a server that admits only so many.
type crowd struct {
	gate
	mu                         sync.Mutex
	admits, busy               int
	peak, refusals, notCrowded int
}

func (c *crowd) request(ctx context.Context, worker int) (failure *chat.Error) {
	ticket, _ := c.enter(ctx)
	time.Sleep(10 * time.Millisecond)
	c.mu.Lock()
	if c.busy >= c.admits {
		failure = &chat.Error{Kind: chat.RateLimited}
		c.refusals++
	} else {
		c.busy++
		c.peak = max(c.peak, c.busy)
		c.mu.Unlock()
		time.Sleep(time.Second + time.Duration(worker)*time.Millisecond)
		c.mu.Lock()
		c.busy--
	}
	defer c.mu.Unlock()
	c.leave(ticket, failure == nil, failure)
	if failure != nil && !failure.Crowded {
		c.notCrowded++
	}
	return failure
}

// run has 64 workers make so many requests each, and repeat those refused in a crowd.
func (c *crowd) run(ctx context.Context, each int) {
	var wg sync.WaitGroup
	for worker := range 64 {
		wg.Go(func() {
			for range each {
				for f := c.request(ctx, worker); f != nil && f.Crowded; {
					f = c.request(ctx, worker)
				}
			}
		})
	}
	wg.Wait()
}

func TestGateFindsTheLimitAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start := &crowd{admits: 8}, time.Now()
		c.run(t.Context(), 16)
		if ideal := 64 * 16 / 8 * time.Second; c.refusals > 100 || c.notCrowded > 0 || time.Since(start) > ideal*11/10 {
			t.Errorf("%d refusals, %d of them counted, in %v", c.refusals, c.notCrowded, time.Since(start))
		}
		c.admits = 64
		c.run(t.Context(), 8)
		if c.peak != 64 {
			t.Errorf("with the limit lifted, only %d went at once", c.peak)
		}
	})
}

func TestFreeRetriesEndWhenNothingGetsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(crowd)
		c.run(t.Context(), 1)
		if c.notCrowded != 64 || c.refusals > 2*64 {
			t.Errorf("%d refusals, %d of them counted", c.refusals, c.notCrowded)
		}
	})
}

func TestACancelledWaiterGivesUpItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := gate{limit: 1, flying: 1}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := g.enter(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
		g.leave(0, false, nil)
		if g.flying != 0 {
			t.Errorf("%d places are taken", g.flying)
		}
	})
}
