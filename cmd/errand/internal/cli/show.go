package cli

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
)

func showCommand() *cobra.Command {
	var o options
	var requests bool
	show := func(ctx context.Context, s journal.Store, id string) error {
		if requests {
			return o.showRequests(ctx, s, id)
		}
		return o.show(ctx, s, id)
	}
	cmd := o.onRun(journal.Filter{}, show, &cobra.Command{
		Use:   "show RUN",
		Short: "Show a run's tree, with outcomes, usage and times",
	})
	cmd.Flags().BoolVar(&requests, "requests", false, "show each request of the run, as its model got it")
	o.engine.bind(cmd, "also ask `ENGINE` whether it has the run in hand: temporal, dbos or prefect")
	return cmd
}

func (o *options) show(ctx context.Context, s journal.Store, id string) error {
	summary, err := findRun(ctx, s, id)
	if err != nil {
		return err
	}
	res, err := loadRun(ctx, s, id)
	if err != nil {
		return err
	}
	if o.json {
		report := newReport(res, nil)
		report.Next = summary.Next
		return printJSON(report)
	}
	events, err := s.Events(ctx, id, 0)
	if err != nil {
		return storeFailure(err)
	}
	var tree view.Tree
	for i := range events {
		if err := tree.Apply(&events[i]); err != nil {
			return storeFailure(err)
		}
	}

	onEngine, err := o.engine.describe(ctx, s, summary)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	fmt.Fprintf(out, "Run:      %s\nStatus:   %s\nStarted:  %s\n", view.Line(id), standing(summary),
		summary.Created.Local().Format(time.DateTime))
	fmt.Fprintf(out, "Turn:     %d of conversation %s\n", summary.Turn, view.Line(summary.Conversation))
	for _, key := range slices.Sorted(maps.Keys(res.Labels)) {
		if !strings.HasPrefix(key, "errand.") {
			fmt.Fprintf(out, "Label:    %s\n", view.Line(key+"="+res.Labels[key]))
		}
	}
	fmt.Fprint(out, onEngine)
	if file := res.Labels[labelFile]; file != "" {
		fmt.Fprintf(out, "File:     %s\n", view.Line(file))
	}
	fmt.Fprintf(out, "Usage:    %s\n\n%s", view.Usage(res.Usage), tree.Whole(os.Stdout))
	if report := newErrorReport(errorOf(res)); report != nil {
		fmt.Fprintf(out, "\nError (%s): %s\n", report.Kind, view.Text(report.Message))
	}
	if res.Status == journal.Completed || res.Output != "" {
		fmt.Fprintf(out, "\n%s\n", view.Text(res.Output))
	}
	if summary.Next != "" {
		holder, err := findHolder(ctx, s, id)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\nThe calls that waited here went on to run %s, which is %s.\n", view.Line(holder.Run),
			standing(holder))
	}
	if !summary.Live || len(res.Pending) > 0 {
		fmt.Fprint(out, o.advice(res, os.Stdout))
	}
	return out.Flush()
}
