package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
	"github.com/errand-go/errand/ui"
)

type forkOptions struct {
	options
	source              source
	step                int
	reply, result, fail string
	changed             func(flag string) bool
}

func forkCommand() *cobra.Command {
	var o forkOptions
	cmd := o.onRun(journal.Filter{}, o.run, &cobra.Command{
		Use:   "fork RUN --at STEP",
		Short: "Start a new run from a step of another",
		Long: `Start a new run from the state of the whole tree at a step of a run that has ended, with
today's agent file. It ends as "errand run" does.

A step is one request to a model or one call of a tool. Its number is its place among all the
events of the run, so the numbers have gaps. "errand fork RUN", without --at, lists them.

The original is untouched. If it used a tool from that step on, each call of that tool needs
approval, unless the tool is idempotent.`,
		Example: "  errand fork 5f3a9c1e     # list the steps\n" +
			"  errand fork 5f3a9c1e --at 12 --file fixed.yaml\n" +
			"  errand fork 5f3a9c1e --at 14 --fail 'The bank is closed.'",
	})
	o.source.bind(cmd)
	o.engine.bind(cmd, "have the workers of `ENGINE` run it: temporal, dbos, prefect or none (default: the original's)")
	flags := cmd.Flags()
	flags.IntVar(&o.step, "at", 0, "the number of the `STEP` to take again; leave it out to list the steps")
	flags.StringVar(&o.source.file, "file", "", "the agent `FILE` (default: the original's)")
	flags.StringVar(&o.reply, "reply", "", "have the step's model answer `TEXT`, without asking it")
	flags.StringVar(&o.result, "result", "", "have the step's call succeed with `TEXT`, without running it")
	flags.StringVar(&o.fail, "fail", "", "have the step's call fail with `MESSAGE`, without running it")
	flags.Lookup("root").Usage = "the `DIR` that the built-in file tools are confined to (default: the original's)"
	cmd.MarkFlagsMutuallyExclusive("reply", "result", "fail")
	refuseEmpty(cmd, "file", "model", "reply", "fail")
	o.changed = flags.Changed
	return cmd
}

func (o *forkOptions) run(ctx context.Context, s journal.Store, id string) error {
	original, err := findRun(ctx, s, id)
	if err != nil {
		return err
	}
	if !o.changed("at") {
		return listSteps(ctx, s, id)
	}
	if o.engine == "" {
		_ = o.engine.Set(original.Labels[machine.LabelEngine]) // it stays unset for a run that has none
	}
	if err := o.engine.refuseWorkerFlags(&o.source); err != nil {
		return err
	}
	if o.engine.chosen() && o.source.file != "" {
		return misuse("on %s the agent is the worker's: to fork with --file, give --engine none", o.engine)
	}
	o.source.recall(original.Labels)
	agent := &errand.Agent{Name: original.Agent}
	if !o.engine.chosen() || o.changed("reply") {
		if o.source.file == "" {
			return misuse("run %s was not started from an agent file: fork it from its own program, or give --file", id)
		}
		if agent, err = o.source.load(); err != nil {
			return err
		}
	}
	opts, err := o.changes()
	if err != nil {
		return err
	}
	d := o.newDriver(watchSignals(ctx), ui.WithClientTools(o.source.runner(agent, s), original.Labels))
	d.seen = o.step - 1
	return o.conclude(o.engine.drive(d, func(ctx context.Context) (*errand.Run, error) {
		run, err := replay.Fork(ctx, d.runner, id, o.step, opts)
		return run, storeFailure(err)
	}))
}

// changes returns how the fork differs from its original, besides its agent.
func (o *forkOptions) changes() (opts *replay.ForkOptions, err error) {
	opts = &replay.ForkOptions{Labels: map[string]string{}}
	if o.source.file != "" {
		opts.Labels, err = o.source.labels()
	}
	switch {
	case err != nil:
		return nil, err
	case o.changed("reply"):
		opts.Reply = &chat.Reply{Parts: []chat.Part{chat.TextPart(o.reply)}}
	case o.changed("result"):
		opts.Result = &chat.Result{Text: o.result}
	case o.changed("fail"):
		opts.Result = &chat.Result{Outcome: chat.Failed, Text: o.fail}
	}
	if o.engine.chosen() {
		opts.Labels[machine.LabelEngine] = string(o.engine)
	}
	return opts, nil
}

func listSteps(ctx context.Context, s journal.Store, id string) error {
	events, err := s.Events(ctx, id, 0)
	if err == nil {
		err = view.Steps(os.Stderr, events)
	}
	if err != nil {
		return storeFailure(err)
	}
	return misuse("--at is missing: give one of these steps")
}
