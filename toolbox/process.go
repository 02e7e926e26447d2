package toolbox

import (
	"context"
	"errors"
	"maps"
	"os"
	"strings"
	"syscall"

	"github.com/errand-go/errand"
)

// withKey returns env with the idempotency key of the call.
func withKey(ctx context.Context, env map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, env)
	all["ERRAND_IDEMPOTENCY_KEY"] = errand.CallFrom(ctx).IdempotencyKey()
	return all
}

// exitError shows the model the status and output of a command that did not succeed.
func exitError(state *os.ProcessState, output string) error {
	if state.Success() {
		return nil
	}
	return errand.Fail("%s", strings.TrimSpace(state.String()+"\n"+output))
}

// startError says whose concern it is that a command could not be run.
func startError(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return err
	case errors.Is(err, syscall.E2BIG):
		return errand.Retry("the arguments are too long for a command line")
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENOMEM),
		errors.Is(err, syscall.ETXTBSY):
		return errand.Transient(err) // it did not start
	}
	return &errand.ConfigError{Err: err}
}
