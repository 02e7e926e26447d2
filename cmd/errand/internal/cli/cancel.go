package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

type cancelOptions struct {
	options
	task string
	soft bool
}

func cancelCommand() *cobra.Command {
	var o cancelOptions
	cmd := o.onRun(journal.Filter{Resumable: true}, o.run, &cobra.Command{
		Use:   "cancel RUN",
		Short: "Cancel a run, whether it is at work in any process or suspended",
		Long:  "Cancel a run for good, and wait until it has ended. Its finished work stays in the store.",
	})
	o.engine.bind(cmd, "the run's `ENGINE`, which need not be up: a cancellation goes through the store")
	cmd.Flags().StringVar(&o.task, "task", journal.Root, "cancel only the task `ID` and those below it, and do not wait")
	cmd.Flags().BoolVar(&o.soft, "soft", false, "let requests and tools that are under way finish")
	return cmd
}

func (o *cancelOptions) run(ctx context.Context, s journal.Store, id string) error {
	run, err := (&errand.Runner{Store: s}).Attach(ctx, id)
	if err != nil {
		return err
	}
	if o.task, err = wholeTaskID(ctx, run, o.task); err != nil {
		return err
	}
	refusal := run.Cancel(ctx, o.task, !o.soft)
	if refusal == nil && o.task == journal.Root {
		_, _ = run.Wait() // the snapshot says how it ended
	}
	res, err := run.Snapshot(ctx)
	switch {
	case err != nil:
		return err
	case refusal != nil:
		return o.conclude(res, refusal)
	case o.json:
		return printJSON(newReport(res, nil))
	case o.task != journal.Root:
		notef("Task %s of run %s is cancelled.", o.task, id)
	default:
		notef("Run %s is %s.", id, res.Status)
	}
	return nil
}
