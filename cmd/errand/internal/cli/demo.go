package cli

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/cmd/errand/internal/demo"
)

func demoCommand() *cobra.Command {
	var inBrowser bool
	cmd := &cobra.Command{
		Use:               "demo",
		Short:             "Take a tour that needs no key and no network",
		Long:              demo.Introduction,
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if inBrowser {
				return serveDemo(cmd.Context())
			}
			return runDemo(cmd.Context())
		},
	}
	cmd.Flags().BoolVar(&inBrowser, "web", false, "take the tour in the web page")
	return cmd
}

func runDemo(ctx context.Context) error {
	var pace time.Duration
	if view.IsTerminal(os.Stderr) {
		pace = 500 * time.Millisecond
	}
	notef("%s\n", demo.Introduction)
	var o options
	d := o.newDriver(watchSignals(ctx), &errand.Runner{Agent: demo.Agent(pace), Stream: true})
	ask := d.runner.Approver
	d.runner.Approver = func(ctx context.Context, p errand.Pending) (decision errand.Decision) {
		if ask != nil {
			decision = ask(ctx, p)
		}
		if decision.Verdict == "" && ctx.Err() == nil {
			decision = errand.Approve(p.ID)
			decision.By = "the demo itself, having no terminal to ask on"
		}
		return decision
	}
	var run *errand.Run
	res, err := d.drive(func(ctx context.Context) (_ *errand.Run, err error) {
		run, err = d.runner.Start(ctx, errand.Input{Prompt: demo.Prompt})
		return run, err
	})
	notef("")
	if err := o.conclude(res, err); err != nil {
		return err
	}
	notef("\n%s", demo.Recap)
	findings, err := demo.Drill(ctx, run)
	if err != nil {
		return err
	}
	notef("\n%s\n", demo.BeforeDrill)
	return view.Findings(os.Stderr, findings, 1)
}
