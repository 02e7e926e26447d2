package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/replay"
)

type replayOptions struct {
	recordings
	allTurns bool
	live     bool
	liveOptions
}

func replayCommand() *cobra.Command {
	var o replayOptions
	cmd := &cobra.Command{
		Use:   "replay RUN|RECORDING...",
		Short: "Check today's agents against recorded runs",
		Long: `Replay runs against today's agent file, with no model, key or side effect. The exit status
is 0 if each is the same, and 1 if not: the first step that differs is then shown as a diff.

With --live the real model is asked, and tools are served from the recording. A table shows
which answers, calls and costs have changed.`,
		Example: "  errand replay testdata/*.json --file agents.yaml\n" +
			"  errand replay 5f3a9c1e --live --model anthropic:claude-sonnet-5 --max-cost 2",
		Args: arguments(1, 1<<20),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args) },
	}
	o.recordings.bind(cmd)
	cmd.Flags().BoolVar(&o.allTurns, "all-turns", false, "also replay the earlier turns of each conversation")
	cmd.Flags().BoolVar(&o.live, "live", false, "ask the real model")
	o.liveOptions.bind(cmd)
	return cmd
}

// A play is a recording with today's agent for it.
type play struct {
	name  string // as it was given
	rec   *replay.Recording
	agent *errand.Agent
}

var errDiffers = reported{errors.New("a replay differs")}

func (o *replayOptions) run(cmd *cobra.Command, names []string) error {
	defer o.close()
	if err := o.check(cmd, o.live); err != nil {
		return err
	}
	ctx := watchSignals(cmd.Context()).any
	var err error
	if o.live {
		err = o.replayLive(ctx, names)
	} else {
		err = o.replay(ctx, names)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// each calls do with each turn that is to be played. One that cannot be does not keep the rest from it.
func (o *replayOptions) each(ctx context.Context, names []string, do func(play) error) (failed error) {
	for _, name := range names {
		err := o.eachTurn(ctx, name, do)
		switch _, done := errors.AsType[reported](err); {
		case done, ctx.Err() != nil:
			return err
		case err != nil:
			complain(err)
			failed = cmp.Or[error](failed, reported{err})
		}
	}
	return failed
}

func (o *replayOptions) eachTurn(ctx context.Context, name string, do func(play) error) error {
	rec, err := o.find(ctx, name)
	if err != nil {
		return err
	}
	turns := []*replay.Recording{rec}
	if o.allTurns {
		turns = rec.Turns()
	}
	for i, turn := range turns {
		p := play{name: name, rec: turn}
		if len(turns) > 1 {
			p.name = fmt.Sprintf("%s, turn %d", name, i+1)
		}
		if p.agent, err = o.agent(turn); err != nil {
			return err
		}
		if err := do(p); err != nil {
			return unplayable(err)
		}
	}
	return nil
}

// A replayReport is a replay as --json prints it.
type replayReport struct {
	Name string `json:"name"`
	Same bool   `json:"same"`
	*replay.Report
}

func (o *replayOptions) replay(ctx context.Context, names []string) error {
	reports := []replayReport{}
	var differs error
	failed := o.each(ctx, names, func(p play) error {
		report, err := replay.Run(ctx, p.agent, p.rec)
		if err != nil {
			return err
		}
		if report.Difference != nil {
			differs = errDiffers
		}
		if o.json {
			reports = append(reports, replayReport{p.name, report.Difference == nil, report})
			return nil
		}
		return view.Replayed(os.Stdout, p.name, report)
	})
	if o.json {
		failed = cmp.Or(failed, printJSON(reports))
	}
	return cmp.Or(failed, differs)
}
