package cli

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/stats"
)

var periods = map[string]time.Duration{"": 0, "hour": time.Hour, "day": 24 * time.Hour, "week": 7 * 24 * time.Hour}

type statsOptions struct {
	options
	by string
}

func statsCommand() *cobra.Command {
	var o statsOptions
	var filter journal.Filter
	cmd := &cobra.Command{
		Use:               "stats",
		Short:             "Add up failures and cost by agent and tool",
		Example:           "  errand stats --since 7d --by day",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return o.withFilter(cmd.Context(), filter, o.stats) },
	}
	o.bind(cmd)
	bindFilter(cmd, &filter)
	cmd.Flags().StringVar(&o.by, "by", "", "also give the figures for each `PERIOD` in UTC: hour, day or week")
	return cmd
}

func (o *statsOptions) stats(ctx context.Context, s journal.Store, filter journal.Filter) error {
	period, known := periods[o.by]
	if !known {
		return misuse("--by takes hour, day or week")
	}
	report, err := stats.Read(ctx, s, filter, period)
	if err != nil {
		return storeFailure(err)
	}
	if len(report.Unread) > 0 {
		notef("warning: these runs are damaged or too new, and are left out: %s", view.Line(strings.Join(report.Unread, " ")))
	}
	switch {
	case o.json:
		return printJSON(report)
	case report.Runs == 0:
		notef("No run matches.")
		return nil
	}
	return view.Stats(os.Stdout, report)
}
