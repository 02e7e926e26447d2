package driver

import (
	"context"
	"sync"
)

// A stepContext is [context.WithCancel] of a context that never ends. That is put off until the
// step needs it, as many tools never do.
type stepContext struct {
	context.Context

	mu     sync.Mutex
	ended  bool
	made   context.Context
	cancel context.CancelFunc
}

func (c *stepContext) force() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.made == nil {
		if c.made, c.cancel = context.WithCancel(c.Context); c.ended {
			c.cancel()
		}
	}
	return c.made
}

func (c *stepContext) Done() <-chan struct{} { return c.force().Done() }
func (c *stepContext) Value(key any) any     { return c.force().Value(key) }

func (c *stepContext) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return context.Canceled
	}
	return nil
}

func (c *stepContext) Cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended = true; c.made != nil {
		c.cancel()
	}
}
