package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
)

type grantsOptions struct {
	options
	withdraw string
}

func grantsCommand() *cobra.Command {
	var o grantsOptions
	cmd := &cobra.Command{
		Use:   "grants CONVERSATION",
		Short: "List the grants of a conversation, or withdraw one",
		Long: `List the grants that are in force, oldest first. Each approves the calls that its rule names,
for the rest of the conversation. "errand show RUN" prints a run's conversation.`,
		Args:              arguments(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args[0]) },
	}
	o.bind(cmd)
	cmd.Flags().StringVar(&o.withdraw, "withdraw", "", "end the grant `ID`, and list the rest")
	refuseEmpty(cmd, "withdraw")
	return cmd
}

func (o *grantsOptions) run(ctx context.Context, conversation string) error {
	s, err := o.openStore(ctx, false)
	if err != nil {
		return err
	}
	defer s.Close()
	if conversation, err = wholeConversationID(ctx, s, conversation, toRead); err != nil {
		return err
	}
	runner := &errand.Runner{Store: s}
	if o.withdraw != "" {
		if err := withdraw(ctx, runner, conversation, o.withdraw); err != nil {
			return err
		}
	}
	grants, err := runner.Grants(ctx, conversation)
	switch {
	case err != nil:
		return err
	case o.json:
		return printJSON(orEmpty(grants))
	}
	return printGrants(os.Stdout, grants)
}

func printGrants(w io.Writer, grants []errand.Grant) error {
	if len(grants) == 0 {
		notef("The conversation has no grants.")
		return nil
	}
	out := bufio.NewWriter(w)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tGRANTED\tBY\tRULE")
	for _, g := range grants {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", view.Line(g.ID), g.Time.Local().Format(time.DateTime), view.Line(g.By),
			view.Line(g.Rule))
	}
	_ = table.Flush() // out keeps the error
	return out.Flush()
}
