package errand

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Run is a handle on a run, in this process or another. It is safe for concurrent use.
//
// Decide, Send, Compact and Cancel return once their effect is durable, or with an error that wraps
// [ErrRefused]. On a run that no process is working on, they are recorded and start nothing.
// If their context ends first they return its error, and may still take effect.
type Run struct {
	ID string

	ctx     context.Context
	runner  *Runner
	store   journal.Store
	session *driver.Session // nil if this handle did not start or resume the run
}

// Wait waits until the run has ended, suspended or stopped. The result is never nil.
func (r *Run) Wait() (*Result, error) {
	var res *Result
	var err error
	if r.session != nil {
		res, err = r.own(r.session.Wait())
	} else if res, err = r.Snapshot(r.ctx); err == nil {
		if err = r.follow(res.Seq); err == nil {
			res, err = r.Snapshot(r.ctx)
		}
	}
	switch f := res.Failure; {
	case err != nil:
		return res, storeError(err)
	case f == nil && res.Status == journal.Running:
		return res, fmt.Errorf("%w: no live process owns run %s", ErrLeft, r.ID)
	case f == nil && res.Status == journal.Suspended:
		return res, &Suspended{Run: r.ID, Pending: res.Pending, runner: r.runner, store: r.store}
	case f == nil:
		return res, nil
	case f.Kind == journal.Cancellation && r.ctx.Err() != nil:
		ended := *f
		ended.Message, ended.Err = context.Cause(r.ctx).Error(), errors.Join(r.ctx.Err(), context.Cause(r.ctx))
		return res, &ended
	}
	return res, errorOf(res.Failure)
}

func (r *Run) client() driver.Client { return driver.Client{Store: r.store, Engine: r.runner.Engine} }

// follow waits until no process is working on the run.
func (r *Run) follow(after int) (err error) {
	for _, err = range r.client().Follow(r.ctx, r.ID, after) { // an error comes last
	}
	return err
}

// Snapshot returns the run as it stands, with its tasks and parked calls. The result is
// never nil, and the error is the store's.
func (r *Run) Snapshot(ctx context.Context) (*Result, error) {
	if r.session == nil || r.over() {
		state, _, err := driver.LoadWhole(ctx, r.store, r.ID)
		if err != nil {
			return &Result{Run: r.ID, Status: journal.Failed}, storeError(err)
		}
		return newResult(state, r.store), nil
	}
	var res *Result
	var err error
	read := func(state *machine.State, broken error) { res, err = r.own(state, broken) }
	if ended := r.session.Read(ctx, read); ended != nil {
		return &Result{Run: r.ID, Status: journal.Failed}, ended
	}
	return res, err
}

// own returns the run as this handle's session has recorded it.
func (r *Run) own(state *machine.State, broken error) (*Result, error) {
	res := newResult(state, r.store)
	if broken != nil {
		res.Status, res.Failure, res.Output = journal.Failed, driver.StoreFailure(broken), ""
		res.Resumable = !errors.Is(broken, journal.ErrDamaged)
	}
	return res, broken
}

// Events yields the events whose Seq is greater than after, and then each new one, until the
// run has ended, suspended or stopped. An error is yielded last. Breaking off does not disturb
// the run, and neither does a slow consumer.
//
// Streamed events come only on a handle that started or resumed the run. Those of one reply
// are always its beginning, but a consumer that falls far behind gets the rest only with Replied.
func (r *Run) Events(ctx context.Context, after int) iter.Seq2[Event, error] {
	if r.session != nil {
		return r.session.Feed.Events(ctx, after)
	}
	return r.client().Follow(ctx, r.ID, after)
}

// WaitTask waits until a task has ended, has a question or is held up by parked calls, or until
// the run stops, and describes it.
func (r *Run) WaitTask(ctx context.Context, id string) (Task, error) {
	for stopped := false; ; {
		res, err := r.Snapshot(ctx)
		if err != nil {
			return Task{}, err
		}
		i := slices.IndexFunc(res.Tasks, func(t Task) bool { return t.ID == id })
		if i < 0 {
			return Task{}, fmt.Errorf("run %s has no task %q", r.ID, id)
		}
		if t := res.Tasks[i]; stopped ||
			t.Status != journal.Queued && t.Status != journal.Running && t.Status != journal.Retrying {
			return t, nil
		}
		stopped = true
		for e, err := range r.Events(ctx, res.Seq) {
			if err != nil {
				return Task{}, err
			}
			if e.Task == id && (e.Kind == journal.TaskChanged || e.Kind == journal.TaskEnded) {
				stopped = false
				break
			}
		}
	}
}

// Decide settles parked calls, all or none, in whichever turn has them now.
func (r *Run) Decide(ctx context.Context, decisions ...Decision) error {
	if len(decisions) == 0 {
		return nil
	}
	order := journal.Order{Decisions: decisions}
	if r.session != nil && !r.over() {
		return r.order(ctx, order)
	}
	return atHolder(ctx, r.store, r.ID, func(holder *journal.Summary) error {
		return storeError(driver.Send(ctx, r.store, holder.Run, order))
	})
}

// Send answers a task's question, or else gives it a message before its next request.
// The root agent's task is [journal.Root].
func (r *Run) Send(ctx context.Context, task, message string) error {
	return r.order(ctx, journal.Order{Task: task, Message: message})
}

// Compact has a task's history compacted before its next request, however much room is left.
func (r *Run) Compact(ctx context.Context, task string) error {
	return r.order(ctx, journal.Order{Task: task, Compact: true})
}

// Cancel cancels a task and all below it, keeping their finished work; [journal.Root] is the
// whole run. They stop after their current steps, or with force at once.
func (r *Run) Cancel(ctx context.Context, task string, force bool) error {
	if force {
		return r.order(ctx, journal.Order{Task: task, Cancel: journal.Hard})
	}
	return r.order(ctx, journal.Order{Task: task, Cancel: journal.Soft})
}

// Leave has this process stop working on the run, so that any process with its Store can
// resume it. Tools that are not idempotent have five seconds to finish. Wait then gives [ErrLeft].
// A run without a Store is cancelled.
//
// On a handle that only watches the run, Leave does nothing and returns false.
func (r *Run) Leave() bool {
	if r.session != nil {
		r.session.Leave()
	}
	return r.session != nil
}

func (r *Run) order(ctx context.Context, o journal.Order) error {
	if r.session != nil {
		if err := r.session.Order(ctx, o); !errors.Is(err, driver.ErrOver) {
			return storeError(err)
		}
	}
	return storeError(driver.Send(ctx, r.store, r.ID, o))
}

// over reports whether this handle's session has ended, so that the store may know more.
func (r *Run) over() bool {
	select {
	case <-r.session.Done():
		return true
	default:
		return false
	}
}
