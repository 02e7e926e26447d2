package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
)

func init() { register(showCommand) }

func showCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:               "show RUN",
		Short:             "Show a run's tree, with outcomes, usage and times",
		Args:              arguments(1, 1),
		ValidArgsFunction: o.completeRun(journal.Filter{}),
		Annotations:       reporting,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.show(cmd.Context(), args[0]) },
	}
	o.bind(cmd)
	o.engine.bind(cmd, "also ask `ENGINE` whether it has the run in hand: temporal, dbos or prefect")
	return cmd
}

func (o *options) show(ctx context.Context, id string) error {
	s, err := o.openStore(ctx, false)
	if err != nil {
		return err
	}
	defer s.Close()
	summary, err := findRun(ctx, s, id)
	if err != nil {
		return err
	}
	res, err := loadRun(ctx, s, id)
	if err != nil {
		return err
	}
	if o.json {
		return printJSON(newReport(res, nil))
	}
	events, err := s.Events(ctx, id, 0)
	if err != nil {
		return storeFailure(err)
	}
	var tree view.Tree
	for i := range events[:min(res.Seq, len(events))] {
		tree.Apply(&events[i])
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
