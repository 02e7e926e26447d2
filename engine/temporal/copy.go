package temporal

import (
	"context"
	"sync"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
)

// linger is how long a worker keeps its copy of a run, and its toolsets open, after a step.
const linger = time.Minute

// A runCopy follows a run's journal, so that a step reads only what is new since the last.
type runCopy struct {
	users int         // guarded by the lock of its copies
	timer *time.Timer // likewise

	mu      sync.Mutex
	machine *machine.Machine
	config  driver.Config
}

// copies holds a copy for each execution of a workflow, since a run's id can be used again once it is deleted.
type copies struct {
	mu   sync.Mutex
	held map[string]*runCopy
}

func (cs *copies) borrow(execution string) *runCopy {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.held[execution]
	if c == nil {
		c = new(runCopy)
		cs.held[execution] = c
	}
	c.users++
	return c
}

func (cs *copies) giveBack(execution string, c *runCopy) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c.users--
	if c.timer != nil {
		c.timer.Reset(linger)
		return
	}
	c.timer = time.AfterFunc(linger, func() {
		cs.mu.Lock()
		unused := c.users == 0 && cs.held[execution] == c
		if unused {
			delete(cs.held, execution)
		}
		cs.mu.Unlock()
		if unused && c.machine != nil {
			c.config.OnOver()
		}
	})
}

// rebuild returns a ticket's step, or nil if the run no longer waits for it.
func (c *runCopy) rebuild(ctx context.Context, w *errand.Worker, t ticket) (*machine.Step, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.machine == nil {
		state, _, err := driver.Load(ctx, w.Store, t.Run)
		if err != nil {
			return nil, err
		}
		rules, config, err := w.Configure(ctx, state.Run, nil)
		if err != nil {
			return nil, err
		}
		c.machine, c.config = machine.New(state, rules), config
	}
	events, err := w.Store.Events(ctx, t.Run, c.machine.Seq)
	for i := 0; i < len(events) && err == nil; i++ {
		err = c.machine.Apply(&events[i])
	}
	if err == nil {
		err = driver.AddPast(ctx, w.Store, c.machine.State)
	}
	if err != nil {
		return nil, err
	}
	return c.machine.Rebuild(t.Step)
}
