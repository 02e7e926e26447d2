package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/journal"
)

func rmCommand() *cobra.Command {
	var o options
	var chosen journal.Removal
	cmd := &cobra.Command{
		Use:   "rm [RUN]",
		Short: "Remove a run or whole conversations from the store",
		Long: `Remove a run and all that was said in it, or every conversation that the flags choose, with
its branches. A run that a process is at work on must be cancelled first.`,
		Example:           "  errand rm --conversation order-7\n  errand rm --label customer=41\n  errand rm --older-than 30d",
		Args:              arguments(0, 1),
		ValidArgsFunction: o.completeRun(journal.Filter{}),
		Annotations:       reporting,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.remove(cmd.Context(), args, chosen) },
	}
	o.bind(cmd)
	cmd.Flags().StringVar(&chosen.Conversation, "conversation", "", "remove every turn of the conversation `ID`")
	cmd.Flags().Var((*labelFlag)(&chosen.Labels), "label",
		"remove every run with the label `KEY=VALUE`, and all that continue it (repeatable)")
	cmd.Flags().Var((*agoFlag)(&chosen.OlderThan), "older-than",
		"remove the conversations whose last turn is older than `AGE`, such as 720h or 30d")
	refuseEmpty(cmd, "conversation", "store")
	return cmd
}

func (o *options) remove(ctx context.Context, run []string, chosen journal.Removal) error {
	byFlags := chosen.Conversation != "" || len(chosen.Labels) > 0 || !chosen.OlderThan.IsZero()
	if byFlags == (len(run) > 0) {
		return misuse("say what to remove: either a RUN, or --conversation, --label or --older-than")
	}
	s, err := o.openStore(ctx, false)
	if err != nil {
		return err
	}
	defer s.Close()
	if byFlags {
		err = o.removeChosen(ctx, s, chosen)
	} else {
		err = o.removeRun(ctx, s, run[0])
	}
	if errors.Is(err, journal.ErrOwned) {
		return fmt.Errorf("%w; cancel it first", err)
	}
	return storeFailure(err)
}

func (o *options) removeChosen(ctx context.Context, s journal.Store, chosen journal.Removal) error {
	conversation, err := wholeConversationID(ctx, s, chosen.Conversation, toChange)
	if err != nil {
		return err
	}
	chosen.Conversation = conversation
	removed, err := journal.Remove(ctx, s, chosen)
	if errors.Is(err, journal.ErrOwned) {
		notef("a run has an owner: waiting a few seconds to see whether that process is alive")
		select {
		case <-time.After(ownerPatience):
			removed, err = journal.Remove(ctx, s, chosen)
		case <-ctx.Done():
		}
	}
	switch {
	case err != nil:
		return err
	case len(removed) == 0 && chosen.Conversation != "" && len(chosen.Labels) == 0 && chosen.OlderThan.IsZero():
		return misuse("no such conversation: %q%s", chosen.Conversation, tooShort(chosen.Conversation))
	case o.json:
		return printJSON(struct {
			Runs []string `json:"runs"`
		}{orEmpty(removed)})
	}
	notef("Runs removed: %d.", len(removed))
	return nil
}

func (o *options) removeRun(ctx context.Context, s journal.Store, id string) (err error) {
	if len(id) >= minToChange {
		if id, err = wholeRunID(ctx, s, id); err != nil {
			return err
		}
	}
	// Delete goes first, since it also takes a run that is too damaged to be listed.
	err = s.Delete(ctx, id)
	if errors.Is(err, journal.ErrOwned) || errors.Is(err, journal.ErrContinued) {
		err = removeAgain(ctx, s, id)
	}
	switch {
	case errors.Is(err, journal.ErrNotFound):
		return fmt.Errorf("%w%s", err, tooShort(id))
	case err != nil:
		return err
	case o.json:
		return printJSON(struct {
			Run     string `json:"run"`
			Removed bool   `json:"removed"`
		}{id, true})
	}
	notef("Run %s is removed.", id)
	return nil
}

// tooShort returns what to add to the error for an id that was not found, if it was not taken for a beginning.
func tooShort(id string) string {
	if len(id) >= minToChange {
		return ""
	}
	return fmt.Sprintf("; to remove by the beginning of an id, give at least %d characters", minToChange)
}

// removeAgain removes a run whose owner turns out to be dead, and otherwise says what can be done.
func removeAgain(ctx context.Context, s journal.Store, id string) error {
	run, err := findRun(ctx, s, id)
	if err != nil {
		return err
	}
	if err := outwaitOwner(ctx, s, run); err != nil {
		return err
	}
	err = s.Delete(ctx, id)
	if errors.Is(err, journal.ErrContinued) {
		return fmt.Errorf("%w; to remove every turn: errand rm --conversation %s", err, shellWord(run.Conversation))
	}
	return err
}
