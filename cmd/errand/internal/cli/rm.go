package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/journal"
)

func rmCommand() *cobra.Command {
	var o options
	return o.onRun(journal.Filter{}, o.remove, &cobra.Command{
		Use:   "rm RUN",
		Short: "Remove a run from the store",
		Long:  "Remove a run and all that was said in it. A run that a process is at work on must be cancelled first.",
	})
}

func (o *options) remove(ctx context.Context, s journal.Store, id string) error {
	// Delete goes first, since it also takes a run that is too damaged to be listed.
	err := s.Delete(ctx, id)
	if errors.Is(err, journal.ErrOwned) {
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
