package temporal

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"sync"
	"time"

	sdk "go.temporal.io/sdk/temporal"

	"github.com/errand-go/errand/engine/internal/work"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// step executes a model request or a tool, and posts its outcome to the run's owner. Whatever
// the outcome, the activity succeeds, with one word for it.
func (a *activities) step(ctx context.Context, t ticket) (string, error) {
	defer heartbeat(ctx)()
	run := a.borrow(t.Run)
	defer a.giveBack(t.Run, run)
	step, err := run.rebuild(ctx, a.Worker, t)
	if err != nil {
		a.Logger.WarnContext(ctx, "this worker cannot begin a step", "run", t.Run, "error", err)
		return "", sdk.NewApplicationError("the worker could not begin the step: see its log", notBegunError)
	}
	if step == nil {
		return "no longer wanted", nil
	}
	grace := machine.Grace
	if step.MustAsk = t.MustAsk; step.Repeatable() {
		grace = 0
	}
	working, cancel := untilStopped(ctx, grace)
	defer cancel()
	o := run.config.Execute(working, driver.AwayJob(step, refusal(step)))
	if working.Err() != nil && !finished(&o) {
		o = machine.Outcome{Signal: machine.Lost} // the machine may not know that it was cut short
	}
	for failures := 1; ; failures++ {
		err := a.report(context.WithoutCancel(ctx), t, o)
		if err == nil || failures == work.Tries || !work.Sleep(ctx, work.Pause(failures)) {
			return work.Summary(&o), err
		}
	}
}

// finished reports whether an outcome cannot be the mere effect of a cancelled context.
func finished(o *machine.Outcome) bool {
	switch o.Signal {
	case machine.OK, machine.Skip, machine.NeedApproval, machine.Defer:
		return true
	default:
		return o.Reply != nil && !o.FromModel
	}
}

func refusal(step *machine.Step) *journal.Failure {
	if step.Op != machine.RunTool {
		return nil
	}
	return work.SetupFailure(fmt.Errorf("tool %q calls a tool or runs an agent, so on Temporal it must be listed in Options.Local", step.Tool.Name))
}

// lost tells the owner that a step's activity ended without a report. If it did make one, that came first.
func (a *activities) lost(ctx context.Context, t ticket) error {
	return a.report(ctx, t, machine.Outcome{Signal: machine.Lost})
}

// A report is the content of a letter from a step. It is a gob, which unlike JSON carries
// malformed arguments and text as they are: what they mean is for the machine to say.
type report struct {
	Step    machine.Ref
	Outcome machine.Outcome
}

func letterID(ref machine.Ref) string { return fmt.Sprintf("step %s/%s#%d", ref.Task, ref.Call, ref.N) }

func (a *activities) report(ctx context.Context, t ticket, o machine.Outcome) error {
	if o.Err = nil; o.Failure != nil {
		o.Failure = new(*o.Failure)
		o.Failure.Err = nil
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(report{t.Step, o}); err != nil {
		return err
	}
	err := a.Store.Post(ctx, t.Run, journal.Letter{ID: letterID(t.Step), Report: data.Bytes()})
	if errors.Is(err, journal.ErrNotFound) { // the run was deleted
		return nil
	}
	return err
}

// decodeReport returns nil for a letter that holds none.
func decodeReport(letter journal.Letter) *report {
	r := new(report)
	if gob.NewDecoder(bytes.NewReader(letter.Report)).Decode(r) != nil {
		return nil
	}
	return r
}

// linger is how long a worker keeps its copy of a run, and its toolsets open, after a step.
const linger = time.Minute

// A runCopy follows a run's journal, so that a step reads only what is new since the last.
type runCopy struct {
	users int         // guarded by the activities' lock
	timer *time.Timer // likewise

	mu      sync.Mutex
	machine *machine.Machine
	config  driver.Config
}

func (a *activities) borrow(run string) *runCopy {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.copies[run]
	if c == nil {
		c = new(runCopy)
		a.copies[run] = c
	}
	c.users++
	return c
}

func (a *activities) giveBack(run string, c *runCopy) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.users--; c.timer != nil {
		c.timer.Reset(linger)
		return
	}
	c.timer = time.AfterFunc(linger, func() {
		a.mu.Lock()
		unused := c.users == 0 && a.copies[run] == c
		if unused {
			delete(a.copies, run)
		}
		if a.mu.Unlock(); unused && c.machine != nil {
			c.config.OnOver()
		}
	})
}

// rebuild returns a ticket's step, or nil if the run no longer waits for it.
func (c *runCopy) rebuild(ctx context.Context, w *work.Worker, t ticket) (*machine.Step, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.machine == nil {
		rules, config, err := w.ConfigureSteps(ctx, t.Run)
		if err != nil {
			return nil, err
		}
		c.machine, c.config = machine.New(nil, rules), config
	}
	events, err := w.Store.Events(ctx, t.Run, c.machine.Seq)
	for i := 0; i < len(events) && err == nil; i++ {
		err = c.machine.Apply(&events[i])
	}
	if err != nil {
		return nil, err
	}
	return c.machine.Rebuild(t.Step)
}
