package temporal

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// step executes a model request or a tool, and posts its outcome to the run's owner. Whatever
// the outcome, the activity succeeds, with one word for it.
func (a *activities) step(ctx context.Context, t ticket) (string, error) {
	defer heartbeat(ctx)()
	began := time.Now()
	execution := activity.GetInfo(ctx).WorkflowExecution.RunID
	run := a.copies.borrow(execution)
	defer a.copies.giveBack(execution, run)
	step, err := run.rebuild(ctx, a.Worker, t)
	if err != nil {
		a.Logger.WarnContext(ctx, "this worker cannot begin a step", "run", t.Run, "error", err)
		return "", sdk.NewApplicationError("the worker could not begin the step: see its log", notBegunError)
	}
	if step == nil {
		return "no longer wanted", nil
	}
	step.MustAsk = t.MustAsk
	working, cancel := untilStopped(ctx, step.GracePeriod())
	defer cancel()
	o := driver.RemoteJob(step, refusal(step)).Execute(working, run.config.Execute)
	if working.Err() != nil {
		*o = o.CutShort()
	}
	for failures := 1; ; failures++ {
		err := a.report(context.WithoutCancel(ctx), t, *o)
		if err == nil && time.Since(began) >= silence { // so Temporal may have given this worker up
			err = a.reportLate(context.WithoutCancel(ctx), t, step, o)
		}
		if err == nil || failures == driver.Tries || !driver.Sleep(ctx, driver.Pause(failures)) {
			return driver.Summary(o), err
		}
	}
}

func refusal(step *machine.Step) *journal.Failure {
	if step.Op != machine.RunTool {
		return nil
	}
	return driver.SetupFailure(fmt.Errorf(
		"tool %q calls a tool or runs an agent, so on Temporal it must be listed in Options.Local", step.Tool.Name))
}
