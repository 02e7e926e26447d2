package errand

import (
	"cmp"
	"context"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/link"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

func init() {
	link.Configure = func(ctx context.Context, runner any, run *journal.RunStart, past []Event) (machine.Config, driver.Config, error) {
		r := runner.(*Runner)
		agent, release, err := compile(withRun(ctx, run), r.Agent, false)
		if err != nil {
			return machine.Config{}, driver.Config{}, err
		}
		rules, config := r.configure(ctx, run, past, agent, release)
		return rules, config, nil
	}
}

// compileFor compiles the runner's agent. If an engine's workers run it, only its name is needed here.
func (r *Runner) compileFor(ctx context.Context, store journal.Store) (_ *machine.Agent, release func(), err error) {
	if _, queued := store.(*driver.Queued); queued && r.Agent != nil {
		return &machine.Agent{Name: cmp.Or(r.Agent.Name, machine.Unnamed)}, func() {}, nil
	}
	return compile(ctx, r.Agent, false)
}
