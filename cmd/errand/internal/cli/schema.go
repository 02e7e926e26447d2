package cli

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/agentfile"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "schema",
		Short:             "Print the JSON Schema of YAML agent files, for editors",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Printf("%s\n", bytes.TrimSpace(agentfile.Schema()))
			return err
		},
	}
}
