package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
)

// options are the flags of every command that uses the store.
type options struct {
	store  string
	json   bool
	engine engineName // on the commands that take it
	// again has the other flags that the command which resumes the run will need.
	again string
}

func (o *options) bindStore(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.store, "store", "",
		"a SQLite file's `PATH`, or a postgres:// URL (default $ERRAND_STORE, else in the user's state folder)")
}

func (o *options) bind(cmd *cobra.Command) {
	o.bindStore(cmd)
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
}

// onRun completes a command whose argument is the id of a stored run. A shell offers those that match a filter.
func (o *options) onRun(
	offered journal.Filter, do func(ctx context.Context, s journal.Store, id string) error, cmd *cobra.Command,
) *cobra.Command {
	o.bind(cmd)
	cmd.Args, cmd.ValidArgsFunction, cmd.Annotations = arguments(1, 1), o.completeRun(offered), reporting
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := o.openStore(cmd.Context(), false)
		if err != nil {
			return err
		}
		defer s.Close()
		id, err := wholeRunID(cmd.Context(), s, args[0])
		if err != nil {
			return err
		}
		return do(cmd.Context(), s, id)
	}
	return cmd
}

// completeRun offers the ids of the stored runs that match a filter.
func (o *options) completeRun(filter journal.Filter) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		s, err := o.openStore(cmd.Context(), false)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		defer s.Close()
		filter.Limit = 200
		runs, _ := s.List(cmd.Context(), filter) // a shell has nowhere to show the error
		for _, run := range runs {
			if strings.HasPrefix(run.Run, prefix) && shellWord(run.Run) == run.Run {
				ids = append(ids, cobra.CompletionWithDesc(run.Run, view.Line(string(run.Status)+": "+run.Prompt)))
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}
