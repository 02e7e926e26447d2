package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/replay"
)

func drillCommand() *cobra.Command {
	var o recordings
	cmd := &cobra.Command{
		Use:   "drill RUN|RECORDING",
		Short: "Say who would hear of each way in which each step can fail",
		Long: `Replay a run once for each step and each way in which that step can fail, with no model, key
or side effect. The findings say who hears of the fault, in what words, and what becomes of
the run. They are grouped, with the worst first and the setting that would change each.`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.drill(cmd.Context(), args[0]) },
	}
	o.bind(cmd)
	return cmd
}

func (r *recordings) drill(ctx context.Context, name string) error {
	defer r.close()
	rec, err := r.find(ctx, name)
	if err != nil {
		return err
	}
	agent, err := r.agent(rec)
	if err != nil {
		return err
	}
	findings, err := replay.Drill(ctx, agent, rec)
	if d, differs := errors.AsType[*replay.Difference](err); differs {
		notef("errand: a drill needs a run that still replays.")
		return errors.Join(view.Replayed(os.Stderr, name, &replay.Report{Difference: d}), errDiffers)
	}
	switch {
	case err != nil:
		return unplayable(err)
	case r.json:
		return printJSON(findings)
	}
	return view.Findings(os.Stdout, findings, 0)
}
