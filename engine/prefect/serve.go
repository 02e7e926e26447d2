package prefect

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
)

const (
	poll = 500 * time.Millisecond
	// orphaned is how long a flow run must be seen without a live owner before it counts as crashed.
	orphaned = 3 * time.Second
	// parting is how long a worker keeps trying to tell Prefect how a flow run ended.
	parting = 2 * time.Minute
)

// Serve checks r's agent, and works on its flow runs until ctx ends. It then leaves its runs
// to the next worker, and returns nil. It also takes over the runs of workers that have died.
func Serve(ctx context.Context, c *Client, r *errand.Runner) error {
	base, err := errand.NewWorker(ctx, r)
	if err != nil {
		return err
	}
	w := &worker{Worker: base, queue: &queue{Client: c}}
	if _, err := w.deployment(ctx, w.Agent); err != nil && ctx.Err() == nil {
		return fmt.Errorf("deploying %s to Prefect: %w", w.Agent, err)
	}
	var tending sync.WaitGroup
	defer tending.Wait()
	for ok := true; ok; ok = driver.Sleep(ctx, poll) {
		flowRuns, err := w.open(ctx, w.Agent, anyOf{})
		w.warn(ctx, "listing flow runs", err)
		for _, f := range flowRuns {
			if f.State.Type == cancelling {
				w.warn(ctx, "cancelling a run", w.passCancel(ctx, f))
			}
			if _, busy := w.tended.LoadOrStore(f.ID, true); !busy {
				tending.Go(func() {
					defer w.tended.Delete(f.ID)
					w.warn(ctx, "tending flow run "+f.ID, w.tend(ctx, f))
				})
			}
		}
	}
	return nil
}

type worker struct {
	*errand.Worker
	*queue
	tended sync.Map // flow runs, by id
}

func (w *worker) warn(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		w.Logger.WarnContext(ctx, "Prefect worker: "+what+" failed", "error", err)
	}
}

func (w *worker) passCancel(ctx context.Context, f record) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // its letter stays if the owner is slow
	defer cancel()
	if err := w.Cancel(ctx, f.Parameters.Run); ctx.Err() == nil && !driver.Lasting(err) {
		return err
	}
	return nil
}

// tend works on a flow run that is due, or replaces one whose worker has died.
func (w *worker) tend(ctx context.Context, f record) error {
	if f.State.Type != scheduled {
		return w.replaceOrphan(ctx, f)
	}
	path := "/flow_runs/" + f.ID
	for _, next := range []string{pending, running} { // Prefect lets only one worker make it pending
		if ok, err := w.setState(ctx, path, state{Type: next}, false); !ok {
			return err
		}
	}
	telling, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	tasks := newMirror(telling, w, f.ID)
	end, err := w.Work(ctx, f.Parameters.Run, tasks.begin)
	defer time.AfterFunc(parting, cancel).Stop()
	defer tasks.close()
	final := state{Type: completed}
	switch {
	case err != nil && ctx.Err() == nil:
		final = state{Type: failed, Message: err.Error()}
	case err != nil, end.Status == journal.Running:
		if err := w.schedule(telling, w.Agent, f.Parameters.Run, f.ID); err != nil {
			return err
		}
		final.Name = "HandedOver"
		final.Message = "Its worker was stopped. A new flow run goes on with the run."
	case end.Status == journal.Suspended:
		final.Name = "AwaitingDecision"
		final.Message = fmt.Sprintf(
			"%d call(s) wait for a decision. A new flow run will go on with the run.", end.Pending)
	case end.Status == journal.Cancelled:
		final.Type = cancelled
	case end.Status == journal.Failed:
		final = state{Type: failed, Message: end.Error}
	}
	_, err = w.setState(telling, path, final, true)
	return err
}

// replaceOrphan marks a flow run as crashed if nobody is working on it, and schedules another.
func (w *worker) replaceOrphan(ctx context.Context, f record) error {
	var run journal.Summary
	for i := range 2 {
		if i > 0 && !driver.Sleep(ctx, orphaned) {
			return nil
		}
		found, err := w.Store.Get(ctx, f.Parameters.Run)
		switch {
		case errors.Is(err, journal.ErrNotFound):
		case err != nil, found.Live, i > 0 && found.Seq != run.Seq:
			return err
		default:
			run = found
		}
	}
	same := inState(f.State.Type)
	same.ID = withID(f.ID).ID
	if still, err := w.list(ctx, "/flow_runs", filter{FlowRuns: same}); len(still) == 0 {
		return err
	}
	if run.Status == journal.Running {
		if err := w.schedule(ctx, w.Agent, run.Run, f.ID); err != nil {
			return err
		}
	}
	final := state{Type: crashed, Message: "Its worker was lost."}
	lost, err := w.list(ctx, "/task_runs", filter{FlowRuns: withID(f.ID), TaskRuns: inState(running)})
	for i := 0; i < len(lost) && err == nil; i++ {
		_, err = w.setState(ctx, "/task_runs/"+lost[i].ID, final, true)
	}
	if f.State.Type == cancelling {
		final = state{Type: cancelled}
	}
	if err == nil {
		_, err = w.setState(ctx, "/flow_runs/"+f.ID, final, true)
	}
	return err
}
