package errand

import (
	"context"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
)

// An agent that is run from a model hook, or from any other step that is not a tool, has a run of
// its own. It acts for the same party as that step's run, whose budget is charged for it.

// payer returns the step that is charged for a run which starts with ctx, or nil.
// A run with a store is its own, and a model reports its own usage.
func (r *Runner) payer(ctx context.Context) *execution {
	if x := executionFrom(ctx); x != nil && r.Store == nil && !x.inModel.Load() {
		return x
	}
	return nil
}

// charge counts spending in x's run, and in any that pays for that one. x may be nil.
func (x *execution) charge(c machine.Charge) *Failure {
	for ; x != nil && c != (machine.Charge{}); x = x.payer {
		if f := x.job.Charge(c); f != nil {
			return f
		}
	}
	return nil
}

// executeFor executes a step of a run that payer is charged for.
func (r *Runner) executeFor(ctx context.Context, payer *execution, run runInfo, job *driver.Job) *machine.Outcome {
	if f := payer.charge(job.ChargeBefore()); f != nil {
		return &machine.Outcome{Signal: machine.Error, Failure: f}
	}
	job.Replay = payer.job.Replay
	o := r.execute(&execution{Context: ctx, job: job, run: run, payer: payer})
	_ = payer.charge(job.ChargeAfter(o)) // tokens that are spent are never refused
	return o
}
