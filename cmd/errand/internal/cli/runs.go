package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

func runsCommand() *cobra.Command {
	var o options
	var filter journal.Filter
	cmd := &cobra.Command{
		Use:               "runs",
		Short:             "List the stored runs, newest first",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return o.withFilter(cmd.Context(), filter, o.list) },
	}
	o.bind(cmd)
	bindFilter(cmd, &filter)
	return cmd
}

// bindFilter adds the flags that choose runs.
func bindFilter(cmd *cobra.Command, filter *journal.Filter) {
	cmd.Flags().BoolVar(&filter.Pending, "pending", false, "only runs with calls that wait for a decision")
	cmd.Flags().BoolVar(&filter.Resumable, "resumable", false, "only runs that have not ended for good")
	cmd.Flags().StringVar(&filter.Conversation, "conversation", "", "only the turns of the conversation `ID`")
	cmd.Flags().Var((*labelFlag)(&filter.Labels), "label", "only runs with the label `KEY=VALUE` (repeatable)")
	cmd.Flags().Var((*statusFlag)(&filter.Status), "status",
		"only runs whose status is `S`: "+strings.Join(statuses, ", "))
	cmd.Flags().Var((*agoFlag)(&filter.Since), "since", "only runs that have moved within `AGE`, such as 24h or 7d")
	cmd.Flags().StringVar(&filter.Text, "search", "",
		"only runs whose prompt or root agent's replies hold `TEXT`, in any case")
	cmd.Flags().StringVar(&filter.Before, "before", "", "only runs started before `RUN`, such as the last of a page")
	refuseEmpty(cmd, "conversation", "before")
	cmd.Flags().IntVar(&filter.Limit, "limit", 0, "at most `N` runs")
}

// withFilter calls do with the store, and with the filter once the beginnings of ids in it are whole.
func (o *options) withFilter(
	ctx context.Context, filter journal.Filter, do func(context.Context, journal.Store, journal.Filter) error,
) error {
	s, err := o.openStore(ctx, false)
	if err != nil {
		return err
	}
	defer s.Close()
	if filter.Conversation, err = wholeConversationID(ctx, s, filter.Conversation, toRead); err != nil {
		return err
	}
	if filter.Before, err = wholeRunID(ctx, s, filter.Before); err != nil {
		return err
	}
	return do(ctx, s, filter)
}

// A listed run is a summary whose keys are all there.
type listed struct {
	journal.Summary
	Prompt  string           `json:"prompt"`
	Pending []errand.Pending `json:"pending"`
}

func (o *options) list(ctx context.Context, s journal.Store, filter journal.Filter) error {
	runs, err := s.List(ctx, filter)
	switch {
	case err != nil:
		return storeFailure(err)
	case o.json:
		list := make([]listed, len(runs))
		for i, run := range runs {
			list[i] = listed{run, run.Prompt, orEmpty(run.Pending)}
		}
		return printJSON(list)
	case len(runs) == 0 && !reflect.DeepEqual(filter, journal.Filter{Limit: filter.Limit}):
		notef("No run matches.")
		return nil
	case len(runs) == 0:
		notef("There are no runs.")
		return nil
	}
	out := bufio.NewWriter(os.Stdout)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tSTATUS\tAGENT\tSTARTED\tPROMPT")
	for _, run := range runs {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", view.Line(run.Run), standing(&run), view.Line(run.Agent),
			run.Created.Local().Format(time.DateTime), view.Brief(run.Prompt, 60))
	}
	_ = table.Flush() // out keeps the error
	return out.Flush()
}

// standing is a run's status, with what a person needs to act on it.
func standing(run *journal.Summary) string {
	status := view.Line(string(run.Status))
	switch {
	case run.Next != "":
		return "taken over by " + view.Line(run.Next)
	case run.Status == journal.Completed && run.Failures > 0:
		return fmt.Sprintf("%s (failures: %d)", status, run.Failures)
	case run.Status == journal.Running && !run.Live && run.Labels[machine.LabelEngine] != "":
		return "waiting for a worker"
	case run.Status == journal.Running && !run.Live:
		return "crashed (resumable)"
	case len(run.Pending) > 0:
		return fmt.Sprintf("%s (%d pending)", status, len(run.Pending))
	case run.Resumable && run.Status != journal.Running:
		return status + " (resumable)"
	}
	return status
}
