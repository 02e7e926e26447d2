package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui"
)

type resumeOptions struct {
	options
	source    source
	decisions decisionFlags
	failed    bool
}

func resumeCommand() *cobra.Command {
	var o resumeOptions
	cmd := o.onRun(journal.Filter{Resumable: true}, o.run, &cobra.Command{
		Use:   "resume RUN",
		Short: "Go on with a run that is suspended, stopped or crashed",
		Long: `Go on with a run from where it stopped, repeating no finished request or tool. The run
remembers its file, --root, --model and --no-stream; given here, they apply this once.

Decisions apply all together or not at all, and each flag can be repeated. If another
process is at work on the run, it is sent the decisions and this one waits for the end.
If a later turn has taken over the run's calls, that turn is resumed.`,
		Example: "  errand resume 5f3a9c1e0b7d2468 --approve all\n  errand resume 5f3a9c1e0b7d2468 --deny 1a2b3c4d=\"Too much\" --result 9e8f7a6b='{\"ok\": true}'",
	})
	o.source.bind(cmd)
	o.decisions.bind(cmd)
	o.engine.bind(cmd, "go on with it on `ENGINE`: temporal, dbos, prefect or none (default: the one it was started on)")
	cmd.Flags().StringVar(&o.source.file, "file", "", "the agent `FILE`, if it has moved")
	cmd.Flags().BoolVar(&o.failed, "failed", false,
		"also go on with the failed items of a run with --each, each from the step that failed; the run may have ended")
	cmd.Flags().Lookup("root").Usage = "the `DIR` that the built-in file tools are confined to, if it has moved"
	return cmd
}

func (o *resumeOptions) run(ctx context.Context, s journal.Store, id string) error {
	summary, err := findHolder(ctx, s, id)
	if err != nil {
		return err
	}
	if summary.Run != id {
		notef("The calls of run %s went on to run %s.", view.Line(id), view.Line(summary.Run))
	}
	o.again = o.source.flags()
	res, err := o.resume(watchSignals(ctx), s, summary)
	if res == nil { // it is as it was, and is reported so
		res, _ = loadRun(ctx, s, summary.Run)
	}
	return o.conclude(res, err)
}

func (o *resumeOptions) resume(signals *signals, s journal.Store, run *journal.Summary) (*errand.Result, error) {
	decisions, err := o.decisions.parse(run.Pending)
	if err != nil {
		return nil, err
	}
	if o.engine == "" {
		_ = o.engine.Set(run.Labels[machine.LabelEngine]) // it stays unset for a run that has none
	}
	if run.Labels[journal.EachLabel] != "" {
		saveMemory()
	}
	runner, err := o.runner(s, run)
	if err == nil && (len(decisions) == 0 || o.failed) {
		err = outwaitOwner(signals.any, s, run)
	}
	if err != nil {
		return nil, err
	}
	d := o.newDriver(signals, runner)
	d.seen = run.Seq
	return o.engine.drive(d, func(ctx context.Context) (*errand.Run, error) {
		if o.failed {
			return d.runner.ReopenFailed(ctx, run.Run, decisions...)
		}
		return d.runner.Reopen(ctx, run.Run, decisions...)
	})
}

// runner returns a runner for a run's agent. On an engine the agent file is the worker's, and the name is enough.
func (o *resumeOptions) runner(s journal.Store, run *journal.Summary) (*errand.Runner, error) {
	if o.engine.chosen() {
		return &errand.Runner{Agent: &errand.Agent{Name: run.Agent}, Store: s}, o.engine.refuseWorkerFlags(&o.source)
	}
	o.source.recall(run.Labels)
	if o.source.file == "" {
		return nil, misuse("run %s was not started from an agent file: resume it from its own program, or give --file",
			run.Run)
	}
	agent, err := o.source.load()
	if err != nil {
		return nil, err
	}
	return ui.WithClientTools(o.source.runner(agent, s), run.Labels), nil
}
