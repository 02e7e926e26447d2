package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// arguments accepts from least to most arguments, and otherwise shows how the command is used.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := cmd.Parent().CommandPath() + " " + cmd.Use
		switch {
		case len(args) < least:
			return fmt.Errorf("%s is missing. Usage: %s", strings.Fields(cmd.Use)[1+len(args)], usage)
		case len(args) > most && strings.Contains(cmd.Use, "PROMPT"):
			return fmt.Errorf("%q is one argument too many: put the whole prompt in quotes. Usage: %s", args[most], usage)
		case len(args) > most:
			return fmt.Errorf("%q is one argument too many. Usage: %s", args[most], usage)
		}
		return nil
	}
}

// requireSubcommand has a group of commands refuse one that it lacks. Cobra would print help and succeed.
func requireSubcommand(group *cobra.Command) {
	group.Args = cobra.NoArgs
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}

// hideSwitchValues has help list a switch as --json, where pflag would write --json[=true|false].
func hideSwitchValues(root *cobra.Command) {
	const values = "[=true|false]"
	cobra.AddTemplateFunc("bareSwitches", strings.NewReplacer(values, strings.Repeat(" ", len(values))).Replace)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsages | bareSwitches"))
}
