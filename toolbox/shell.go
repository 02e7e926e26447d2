package toolbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/process"
)

type shellArgs struct {
	Command string `json:"command" jsonschema:"the command line to run"`
}

// Shell returns the tool "shell", which runs a command line in root, with a basic environment
// and env. It needs approval, and its Timeout is ten minutes.
func Shell(root string, env map[string]string) errand.Tool {
	root, _ = filepath.Abs(root) // if it fails, so does starting the shell
	const description = "Runs a command line in the root folder, and returns its output and errors. " +
		"Nothing that it starts outlives the call. Of long output only the start and the end come back: " +
		"to see it all, send it to a file and read that in pages."
	t := errand.NewTool("shell", description, func(ctx context.Context, in shellArgs) (string, error) {
		if strings.ContainsRune(in.Command, 0) {
			return "", errand.Retry("a command cannot hold a NUL character")
		}
		out := &process.Capture{Head: maxPageBytes / 2, Tail: maxPageBytes / 2}
		state, err := process.Run(ctx, process.Shell(in.Command, root, withKey(ctx, env)), nil, out, out)
		if err := commandError(ctx, state, err, out); err != nil {
			return "", err
		}
		return out.String(), nil
	})
	t.Approval, t.Timeout = true, 10*time.Minute
	return t
}

// withKey returns env with the idempotency key of the call.
func withKey(ctx context.Context, env map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, env)
	all["ERRAND_IDEMPOTENCY_KEY"] = errand.CallFrom(ctx).IdempotencyKey()
	return all
}

// commandError says whose concern the end of a command is. The model is shown output.
func commandError(ctx context.Context, state *os.ProcessState, err error, output fmt.Stringer) error {
	switch {
	case err == nil && state.Success():
		return nil
	case err == nil:
		return errand.Fail("%s", strings.TrimSpace(state.String()+"\n"+output.String()))
	case ctx.Err() != nil:
		return err
	case errors.Is(err, syscall.E2BIG):
		return errand.Retry("the arguments are too long for a command line")
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENOMEM), errors.Is(err, syscall.ETXTBSY):
		return errand.Transient(err) // it did not start
	}
	return &errand.ConfigError{Err: err}
}
