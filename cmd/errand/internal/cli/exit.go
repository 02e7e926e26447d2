package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

// The exit statuses other than 0.
const (
	exitFailed     = 1
	exitUsage      = 2
	exitSuspended  = 3
	exitLimit      = 4
	exitCancelled  = 130
	exitTerminated = 143
)

// errTerminated is the error of a command that SIGTERM stopped.
var errTerminated = errors.New("stopped by a signal")

// A reported error has been shown to the user, and only sets the exit status.
type reported struct{ error }

func (r reported) Unwrap() error { return r.error }

// misuse returns an error for wrong usage or configuration.
func misuse(format string, args ...any) error {
	return &errand.ConfigError{Err: fmt.Errorf(format, args...)}
}

func exitStatus(err error) int {
	switch kindOf(err) {
	case journal.ConfigFailure:
		return exitUsage
	case journal.LimitFailure:
		return exitLimit
	case journal.Cancellation:
		return exitCancelled
	case kindSuspended:
		return exitSuspended
	case journal.Departure:
		if errors.Is(err, errTerminated) {
			return exitTerminated
		}
	case journal.StoreFailure:
		if _, unopened := errors.AsType[*errand.ConfigError](err); unopened || errors.Is(err, journal.ErrDamaged) ||
			errors.Is(err, journal.ErrNewer) {
			return exitUsage
		}
	}
	return exitFailed
}

const kindSuspended journal.FailureKind = "suspended"

// kindOf sorts an error by where it came from. It returns "" if it cannot.
func kindOf(err error) journal.FailureKind {
	failure, failed := errors.AsType[*errand.Failure](err)
	_, suspended := errors.AsType[*errand.Suspended](err)
	_, misused := errors.AsType[*errand.ConfigError](err)
	switch {
	case errors.Is(err, errTerminated):
		return journal.Departure
	case failed && failure.Kind == journal.TimeoutFailure:
		return journal.LimitFailure
	case failed:
		return failure.Kind
	case suspended:
		return kindSuspended
	case errors.Is(err, context.Canceled):
		return journal.Cancellation
	case errors.Is(err, errand.ErrLeft):
		return journal.Departure
	case misused, errors.Is(err, errand.ErrRefused),
		errors.Is(err, journal.ErrNotFound), errors.Is(err, journal.ErrOwned), errors.Is(err, journal.ErrContinued):
		return journal.ConfigFailure
	}
	return ""
}
