package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

// liveOptions are the flags of a live replay. Its budget covers all of its runs.
type liveOptions struct {
	runIdempotent bool
	maxRequests   int
	maxCost       float64
	spent         chat.Usage
}

func (o *liveOptions) bind(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.runIdempotent, "run-idempotent", false,
		"with --live, run a call that the recording lacks if its tool is idempotent")
	cmd.Flags().IntVar(&o.maxRequests, "max-requests", 1000, "with --live, stop after `N` requests in all")
	cmd.Flags().Float64Var(&o.maxCost, "max-cost", 0, "with --live, stop once `DOLLARS` are spent in all")
}

func (o *liveOptions) check(cmd *cobra.Command, live bool) error {
	for _, name := range []string{"run-idempotent", "max-requests", "max-cost"} {
		if cmd.Flag(name).Changed && !live {
			return misuse("--%s needs --live", name)
		}
	}
	if o.maxRequests <= 0 || cmd.Flag("max-cost").Changed && !(o.maxCost > 0) {
		return misuse("--max-requests and --max-cost must be more than 0")
	}
	return nil
}

// left returns what is left of the budget, and whether that is anything.
func (o *liveOptions) left() (errand.Limits, bool) {
	left := errand.Limits{Requests: o.maxRequests - o.spent.Requests}
	if o.maxCost > 0 {
		left.Cost = o.maxCost - o.spent.Cost
	}
	return left, left.Requests > 0 && (o.maxCost == 0 || left.Cost > 0)
}

// A liveReport is a live replay as --json prints it.
type liveReport struct {
	Name string `json:"name"`
	Same bool   `json:"same"`
	*replay.LiveReport
}

func (o *replayOptions) replayLive(ctx context.Context, names []string) error {
	reports := []liveReport{}
	var rows []view.LiveRow
	var differs error
	failed := o.each(ctx, names, func(p play) error {
		report, err := o.playLive(ctx, p)
		if err != nil {
			return err
		}
		if !report.Same() {
			differs = errDiffers
		}
		report.Recording = nil // which may be large
		row := view.LiveRow{Name: p.name, LiveReport: report}
		reports, rows = append(reports, liveReport{p.name, report.Same(), report}), append(rows, row)
		notef("[%d of %d] %s: %s (%s so far)", len(rows), max(len(rows), len(names)), view.Line(p.name), row.Verdict(),
			view.Usage(o.spent))
		return nil
	})
	if o.json {
		return cmp.Or(printJSON(reports), failed, differs)
	}
	return cmp.Or(view.LiveTable(os.Stdout, rows), failed, differs)
}

// playLive returns a reported error if no later run could be replayed either.
func (o *replayOptions) playLive(ctx context.Context, p play) (*replay.LiveReport, error) {
	giveUp := func(err error) (*replay.LiveReport, error) {
		complain(err)
		return nil, reported{err}
	}
	spent := func() (*replay.LiveReport, error) {
		return giveUp(&errand.Failure{Kind: journal.LimitFailure, Message: fmt.Sprintf(
			"the budget is spent (%s), so %s and what follows it were not replayed: see --max-requests and --max-cost",
			view.Usage(o.spent), p.name)})
	}
	budget, hasRoom := o.left()
	if !hasRoom {
		return spent()
	}
	report, err := replay.Live(ctx, p.agent, p.rec, &replay.LiveOptions{RunIdempotent: o.runIdempotent, Budget: budget})
	if err != nil {
		return nil, err
	}
	o.spent.Add(report.Live.Usage)
	switch _, hasRoom = o.left(); {
	case report.Live.Failure == nil:
	case report.Live.Failure.Kind == journal.LimitFailure && !hasRoom:
		return spent()
	case report.Live.Failure.Kind == journal.ConfigFailure, report.Live.Failure.Limit == "quota":
		return giveUp(report.Live.Failure)
	}
	return report, nil
}
