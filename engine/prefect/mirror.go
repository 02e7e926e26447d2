package prefect

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/errand-go/errand"
)

// A mirror shows the steps of one flow run as task runs. It works behind the run, which a
// slow server therefore does not hold up. Prefect dates a state by when it hears of it, so
// the true duration goes in the message.
type mirror struct {
	*worker
	flowRun string
	done    chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	backlog []func(context.Context) error
	closed  bool
}

func newMirror(ctx context.Context, w *worker, flowRun string) *mirror {
	m := &mirror{worker: w, flowRun: flowRun, done: make(chan struct{})}
	m.changed.L = &m.mu
	go func() {
		defer close(m.done)
		for send := m.next(); send != nil; send = m.next() {
			m.warn(ctx, "showing a step", send(ctx))
		}
	}()
	return m
}

func (m *mirror) add(send func(context.Context) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.backlog = append(m.backlog, send)
	m.changed.Signal()
}

func (m *mirror) next() (send func(context.Context) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.backlog) == 0 {
		if m.closed {
			return nil
		}
		m.changed.Wait()
	}
	send, m.backlog = m.backlog[0], m.backlog[1:]
	return send
}

// close waits until the backlog has been sent.
func (m *mirror) close() {
	m.mu.Lock()
	m.closed = true
	m.changed.Signal()
	m.mu.Unlock()
	<-m.done
}

// begin is an [errand.StepFunc] that shows a step as running, and then its end.
func (m *mirror) begin(_ context.Context, step errand.Step) (func(outcome string, failed bool), error) {
	task := record{
		Name: step.Title, FlowRunID: m.flowRun, TaskKey: step.Title, DynamicKey: strconv.Itoa(step.ID),
		State: state{Type: running},
	}
	id, began := "", time.Now()
	m.add(func(ctx context.Context) (err error) {
		id, err = m.create(ctx, "/task_runs/", task)
		return err
	})
	return func(outcome string, hasFailed bool) {
		final := state{Type: completed, Message: outcome + " after " + time.Since(began).Round(time.Millisecond).String()}
		if hasFailed {
			final.Type = failed
		}
		m.add(func(ctx context.Context) (err error) {
			if id != "" {
				_, err = m.setState(ctx, "/task_runs/"+id, final, true)
			}
			return err
		})
	}, nil
}
