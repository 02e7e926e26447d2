package temporal

import (
	"errors"
	"slices"
	"time"

	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// The workflow knows nothing of agents or of the machine's rules, so neither can break its replay.
// A change to this file must replay the history in testdata, or go behind workflow.GetVersion.

const (
	ownActivity     = ".own"
	requestActivity = ".request"
	toolActivity    = ".tool"
	lostActivity    = ".lost"
	cancelActivity  = ".cancel"

	resumeSignal = "resume" // from a client: the run may have work
	stepsSignal  = "steps"  // from the owner: commands

	notBegunError = "NotBegun" // the type of an activity's error that says its step has not run

	forever = 10 * 365 * 24 * time.Hour // the machine has the timeouts
)

// A ticket is a step, by reference.
type ticket struct {
	Run     string      `json:"run"`
	Step    machine.Ref `json:"step"`
	MustAsk bool        `json:"must_ask,omitempty"`
}

// A command starts or stops a step.
type command struct {
	ticket
	Title string `json:"title,omitempty"`
	Stop  bool   `json:"stop,omitempty"`
}

// A handover is what the activity that owns a run is told.
type handover struct {
	Run string `json:"run"`
	// InFlight lists the steps that an earlier owner started and that have yet to report.
	InFlight []machine.Ref `json:"in_flight,omitempty"`
	Steps    int           `json:"steps,omitempty"` // so far in this history
}

type dispatcher struct {
	name, run string
	inFlight  []machine.Ref
	stops     map[machine.Ref]workflow.CancelFunc // of every step so far
}

// runWorkflow keeps an owner on a run until the run has ended, suspended or stopped.
func runWorkflow(outer workflow.Context, run string) (driver.End, error) {
	// A cancelled run still has to wind down.
	ctx, _ := workflow.NewDisconnectedContext(outer)
	d := &dispatcher{name: workflow.GetInfo(ctx).WorkflowType.Name, run: run, stops: map[machine.Ref]workflow.CancelFunc{}}
	workflow.Go(ctx, d.obey)
	cancelling := false
	workflow.Go(ctx, func(ctx workflow.Context) {
		outer.Done().Receive(ctx, nil)
		cancelling = true
		_ = workflow.ExecuteActivity(persistent(ctx), d.name+cancelActivity, run).Get(ctx, nil) // it is retried
		cancelling = false
	})
	resumes := workflow.GetSignalChannel(ctx, resumeSignal)
	for failures := 0; ; {
		for resumes.ReceiveAsync(nil) {
		}
		var end driver.End
		err := workflow.ExecuteActivity(once(ctx, ""), d.name+ownActivity, handover{run, d.inFlight, len(d.stops)}).Get(ctx,
			&end)
		if refusal, ok := errors.AsType[*sdk.ApplicationError](err); ok {
			failures++
			if refusal.NonRetryable() || failures == driver.Tries {
				return end, err
			}
			_ = workflow.Sleep(ctx, driver.Pause(failures)) // ctx does not end
		}
		if err != nil {
			continue
		}
		_ = workflow.Await(ctx, func() bool { return !cancelling })
		switch {
		case end.Status == journal.Running, resumes.Len() > 0:
			return end, workflow.NewContinueAsNewError(ctx, d.name, run)
		case end.Status == journal.Cancelled && outer.Err() != nil:
			return end, outer.Err()
		case end.Error != "":
			return end, sdk.NewNonRetryableApplicationError(end.Error, string(end.Status), nil)
		}
		return end, nil
	}
}

// obey carries out the owner's commands. One that comes twice counts once.
func (d *dispatcher) obey(ctx workflow.Context) {
	for signals := workflow.GetSignalChannel(ctx, stepsSignal); ; {
		var commands []command
		signals.Receive(ctx, &commands)
		for _, c := range commands {
			switch stop := d.stops[c.Step]; {
			case c.Stop && stop != nil:
				stop()
			case !c.Stop && stop == nil:
				d.start(ctx, c)
			}
		}
	}
}

// start has a step executed at most once. Before it leaves inFlight, its report is in the run's inbox.
func (d *dispatcher) start(ctx workflow.Context, c command) {
	name := d.name + toolActivity
	if c.Step.Call == "" {
		name = d.name + requestActivity
	}
	stoppable, stop := workflow.WithCancel(ctx)
	d.stops[c.Step] = stop
	d.inFlight = append(d.inFlight, c.Step)
	workflow.Go(stoppable, func(ctx workflow.Context) {
		var err error
		for failures := 1; ; failures++ {
			err = workflow.ExecuteActivity(once(ctx, c.Title), name, c.ticket).Get(ctx, nil)
			if refusal, ok := errors.AsType[*sdk.ApplicationError](err); !ok || refusal.Type() != notBegunError ||
				workflow.Sleep(ctx, driver.Pause(failures)) != nil {
				break
			}
		}
		if err != nil {
			ctx, _ = workflow.NewDisconnectedContext(ctx)
			_ = workflow.ExecuteActivity(persistent(ctx), d.name+lostActivity, c.ticket).Get(ctx, nil) // it is retried
		}
		d.inFlight = slices.DeleteFunc(d.inFlight, func(ref machine.Ref) bool { return ref == c.Step })
	})
}

// once is for an activity that Temporal must not retry.
func once(ctx workflow.Context, title string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: title, StartToCloseTimeout: forever, HeartbeatTimeout: silence, WaitForCancellation: true,
		RetryPolicy: &sdk.RetryPolicy{MaximumAttempts: 1},
	})
}

// persistent is for a short activity that is retried until it succeeds.
func persistent(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: silence, RetryPolicy: &sdk.RetryPolicy{MaximumInterval: silence},
	})
}
