// Package cli is the errand command. Each subcommand has a file, whose init calls register.
package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/cli/view"
)

// version is set by the linker for a release.
var version string

var commands []func() *cobra.Command

func register(command func() *cobra.Command) { commands = append(commands, command) }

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
	for _, command := range commands {
		root.AddCommand(command())
	}
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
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

// complain reports an error. A list of mistakes has a line for each, but a run's failure,
// which quotes models and tools, stays on one.
func complain(err error) {
	text := err.Error()
	if _, failed := errors.AsType[*errand.Failure](err); failed {
		text = view.Line(text)
	}
	notef("errand: %s", text)
}

// screen is the progress that is drawing on standard error, if any.
var screen atomic.Pointer[view.Progress]

// notef writes a line to standard error.
func notef(format string, args ...any) {
	var w io.Writer = os.Stderr
	if progress := screen.Load(); progress != nil {
		w = progress
	}
	fmt.Fprintln(w, view.Text(fmt.Sprintf(format, args...)))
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

// arguments accepts from least to most arguments, and otherwise shows how the command is used.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("%q is one argument too many: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}
