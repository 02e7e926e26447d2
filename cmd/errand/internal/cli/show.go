package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
)

func showCommand() *cobra.Command {
	var o options
	cmd := o.onRun(journal.Filter{}, o.show, &cobra.Command{
		Use:   "show RUN",
		Short: "Show a run's tree, with outcomes, usage and times",
	})
	o.engine.bind(cmd, "also ask `ENGINE` whether it has the run in hand: temporal, dbos or prefect")
	return cmd
}

func (o *options) show(ctx context.Context, s journal.Store, id string) error {
	summary, err := findRun(ctx, s, id)
	if err != nil {
		return err
	}
	read := &keptEvents{Store: s}
	res, err := loadRun(ctx, read, id)
	if err != nil {
		return err
	}
	if o.json {
		return printJSON(newReport(res, nil))
	}
	var tree view.Tree
	for i := range read.events {
		tree.Apply(&read.events[i])
	}

	onEngine, err := o.engine.describe(ctx, s, summary)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	fmt.Fprintf(out, "Run:      %s\nStatus:   %s\nStarted:  %s\n", view.Line(id), standing(summary), summary.Created.Local().Format(time.DateTime))
	fmt.Fprint(out, onEngine)
	if file := res.Labels[labelFile]; file != "" {
		fmt.Fprintf(out, "File:     %s\n", view.Line(file))
	}
	fmt.Fprintf(out, "Usage:    %s\n\n%s", view.Usage(res.Usage), tree.Whole(os.Stdout))
	if report := newErrorReport(errorOf(res)); report != nil {
		fmt.Fprintf(out, "\nError (%s): %s\n", report.Kind, view.Text(report.Message))
	}
	if res.Status == journal.Completed {
		fmt.Fprintf(out, "\n%s\n", view.Text(res.Output))
	}
	if !summary.Live || len(res.Pending) > 0 {
		fmt.Fprint(out, o.advice(res))
	}
	return out.Flush()
}

// keptEvents remembers the last read, so that a run's result and its tree come from the same one.
type keptEvents struct {
	journal.Store
	events []journal.Event
}

func (k *keptEvents) Events(ctx context.Context, run string, after int) (_ []journal.Event, err error) {
	k.events, err = k.Store.Events(ctx, run, after)
	return k.events, err
}
