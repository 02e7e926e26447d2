// Package cli is the errand command. Each subcommand has a file of its name.
package cli

import (
	"errors"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
)

// version is set by the linker for a release.
var version string

// Main runs the command on the process's standard files, and returns its exit status.
func Main(args []string) int {
	slog.SetDefault(view.Logger(os.Stderr))
	root := &cobra.Command{
		Use:   "errand",
		Short: "Run LLM agents that delegate to subagents",
		Long: `errand runs LLM agents that delegate to subagents, and sends every failure to the
one party that can act on it. Try "errand demo", which needs no key and no network.

Exit status: 0 completed, 1 failed, 2 wrong usage or configuration, 3 suspended,
4 limit exceeded, 130 cancelled, 143 stopped by SIGTERM.`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("errand {{.Version}}\n")
	hideSwitchValues(root)
	root.AddCommand(demoCommand(), runCommand(), chatCommand(), resumeCommand(), runsCommand(), showCommand(), cancelCommand(),
		rmCommand(), grantsCommand(), checkCommand(), serveCommand(), mcpCommand(), workerCommand(), schemaCommand(),
		skillCommand())
	root.AddCommand(exportCommand(), replayCommand(), forkCommand(), drillCommand(), statsCommand())
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.HasSubCommands() {
			requireSubcommand(cmd)
		}
	}
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups() // which cobra would check too late to count as wrong usage
		started = err == nil
		return err
	}
	root.SetArgs(args)

	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if !started {
		err = misuse("%s\nSee \"%s --help\".", strings.TrimSpace(err.Error()), cmd.CommandPath())
	}
	if _, done := errors.AsType[reported](err); !done {
		if cmd.Annotations[reportsRun] != "" && wantsJSON(cmd, args) {
			_ = printJSON(newReport(nil, err)) // the exit status is already a failure's
		}
		complain(err)
	}
	return exitStatus(err)
}

// wantsJSON also finds a --json that parsing did not get as far as.
func wantsJSON(cmd *cobra.Command, args []string) bool {
	asJSON, _ := cmd.Flags().GetBool("json")
	return asJSON || slices.Contains(args, "--json")
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
