package toolbox

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/process"
	"github.com/errand-go/errand/toolbox/internal/script"
)

type shellArgs struct {
	Command string `json:"command" jsonschema:"the command line to run"`
}

// Shell returns two tools, which an agent should have together.
//
// "shell" runs a command line in root, with a basic environment and env. It needs approval, runs
// Alone, and has a Timeout of ten minutes. Of long output it returns the start and the end, and saves up to 32 MiB.
//
// "shell_output" pages and searches what was saved, without approval, for the task that ran the
// command and no other. A process keeps its 256 most recently used outputs, within 512 MiB, in
// temporary files that end with it.
func Shell(root string, env map[string]string) (shell, output errand.Tool) {
	root, _ = filepath.Abs(root) // if it fails, so does starting the shell
	shell = errand.NewTool("shell", shellDescription, func(ctx context.Context, in shellArgs) (string, error) {
		return runShell(ctx, in.Command, unconfined(root, env))
	})
	shell.Approval, shell.DefaultApproval = true, true
	return shellTools(shell)
}

const shellDescription = "Runs a command line in the root folder, and returns its output and errors. " +
	"Nothing that it starts outlives the call. " +
	"Of long output the start and the end come back, and shell_output reads the rest."

// A launcher runs a command line to its end.
type launcher func(ctx context.Context, line string, out io.Writer) (*os.ProcessState, error)

func unconfined(root string, env map[string]string) launcher {
	return func(ctx context.Context, line string, out io.Writer) (*os.ProcessState, error) {
		return process.Run(ctx, process.Shell(line, root, withKey(ctx, env)), nil, out, out)
	}
}

func runShell(ctx context.Context, line string, launch launcher) (string, error) {
	out := newRecording()
	defer out.discard()
	state, err := launch(ctx, line, out)
	if err != nil && ctx.Err() != nil {
		return "", errand.Fail("%s", out.finish(ownerOf(ctx)))
	} else if err != nil {
		return "", startError(ctx, err)
	}
	shown := out.finish(ownerOf(ctx))
	return shown, exitError(state, shown)
}

// shellTools gives a shell the settings that all have, and the tool for its output.
func shellTools(shell errand.Tool) (_, output errand.Tool) {
	shell.Alone, shell.Timeout = true, 10*time.Minute
	shell.Subject = decoding(func(_ context.Context, in shellArgs) (errand.Subject, error) {
		if strings.ContainsRune(in.Command, 0) {
			return errand.Subject{}, errand.Retry("a command cannot hold a NUL character")
		}
		return script.Subject(process.Shell("", "", nil).Path, in.Command), nil
	})
	shell.Preview = decoding(func(_ context.Context, in shellArgs) (errand.Preview, error) {
		return errand.Preview{Format: "shell", Text: in.Command}, nil
	})

	output = errand.NewTool("shell_output",
		"Reads or searches the long output of an earlier shell call, without running it again. "+
			"Each line comes after its number and a tab.", shellOutput)
	output.Idempotent = true
	return shell, output
}

type outputArgs struct {
	ID      string `json:"id" jsonschema:"from the end of the shell call's result"`
	Pattern string `json:"pattern,omitempty" jsonschema:"return only the lines that match this regular expression, in RE2 syntax"`
	lineRange
}

func shellOutput(ctx context.Context, in outputArgs) (errand.Content, error) {
	p, err := newPattern(in.Pattern, false)
	if err != nil {
		return errand.Content{}, err
	}
	done, err := awaitTurn(ctx)
	if err != nil {
		return errand.Content{}, err
	}
	defer done()
	data, err := saved.read(ownerOf(ctx), in.ID)
	if err != nil {
		return errand.Content{}, err
	}
	if in.Pattern == "" {
		return in.page(bufio.NewReader(bytes.NewReader(data)), "saved output")
	}
	var out []byte
	left := cmp.Or(max(in.Limit, 0), defaultResults)
	for number, line := range p.matcher().lines(ctx, data) {
		if number < in.Offset {
			continue
		}
		left--
		if left < 0 || len(out) > maxPageBytes {
			return text(fmt.Sprintf("%s[There are more. Go on with offset=%d.]", out, number)), nil
		}
		out = fmt.Appendf(out, "%d\t%s\n", number, p.excerpt(line))
	}
	return text(cmp.Or(strings.TrimSuffix(string(out), "\n"), noMatches)), ctx.Err()
}
