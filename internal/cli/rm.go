package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/journal"
)

func init() { register(rmCommand) }

func rmCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:               "rm RUN",
		Short:             "Remove a run from the store",
		Long:              "Remove a run and all that was said in it. A run that a process is at work on must be cancelled first.",
		Args:              arguments(1, 1),
		ValidArgsFunction: o.completeRun(journal.Filter{}),
		Annotations:       reporting,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.remove(cmd.Context(), args[0]) },
	}
	o.bind(cmd)
	return cmd
}

func (o *options) remove(ctx context.Context, id string) error {
	s, err := o.openStore(ctx, false)
	if err != nil {
		return err
	}
	defer s.Close()
	// Delete goes first, since it also takes a run that is too damaged to be listed.
	if err = s.Delete(ctx, id); errors.Is(err, journal.ErrOwned) {
		var run *journal.Summary
		if run, err = findRun(ctx, s, id); err != nil {
			return err
		}
		if err = outwaitOwner(ctx, s, run); err == nil {
			err = s.Delete(ctx, id)
		}
	}
	switch {
	case errors.Is(err, journal.ErrOwned):
		return fmt.Errorf("%w; cancel it first", err)
	case err != nil:
		return storeFailure(err)
	case o.json:
		return printJSON(struct {
			Run     string `json:"run"`
			Removed bool   `json:"removed"`
		}{id, true})
	}
	notef("Run %s is removed.", id)
	return nil
}
