package errand

import (
	"context"
	"errors"
	"fmt"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
)

var (
	// ErrRefused is wrapped by the error for a decision, message or cancellation that a run
	// would not take. The run is unchanged.
	ErrRefused = journal.ErrRefused
	// ErrConflict is wrapped by the error for starting an id that belongs to a run with another
	// agent, input or labels. It wraps ErrRefused.
	ErrConflict = fmt.Errorf("%w: the id is taken", ErrRefused)
	// ErrLeft is wrapped by the error of a run whose process left it or died. It can be resumed.
	ErrLeft = errors.New("the run was left unfinished")
)

// A ConfigError is a mistake in the setup, which no retry can fix. No parent contains it.
type ConfigError struct{ Err error }

func (e *ConfigError) Error() string { return fmt.Sprint(e.Err) }
func (e *ConfigError) Unwrap() error { return e.Err }

// A LimitError is a spent limit, budget or quota. No parent contains it.
type LimitError struct {
	// Limit is "requests", "tool_calls", "input_tokens", "output_tokens", "total_tokens", "cost" or "quota".
	Limit string
	Err   error
}

func (e *LimitError) Error() string {
	if e.Err == nil {
		return e.Limit
	}
	return e.Err.Error()
}

func (e *LimitError) Unwrap() error { return e.Err }

// A PanicError is a panic in a tool, hook or model.
type PanicError struct {
	Value any
	Stack string
}

func (e *PanicError) Error() string { return fmt.Sprint("panic: ", e.Value) }

// errorOf returns a failure as an error in which its kind can be found, even after a restart.
func errorOf(f *Failure) error {
	e := *f
	cause := f.Err
	if cause == nil {
		cause = errors.New(f.Message)
	}
	switch f.Kind {
	case journal.ConfigFailure:
		if _, ok := errors.AsType[*ConfigError](cause); !ok {
			e.Err = &ConfigError{cause}
		}
	case journal.LimitFailure:
		if _, ok := errors.AsType[*LimitError](cause); !ok {
			e.Err = &LimitError{f.Limit, cause}
		}
	case journal.Cancellation:
		e.Err = context.Canceled
	case journal.TimeoutFailure:
		e.Err = context.DeadlineExceeded
	case journal.Departure:
		e.Err = ErrLeft
	}
	return &e
}

// storeError marks an error as a failure of the store, unless it is an answer from it.
func storeError(err error) error {
	if f, ok := errors.AsType[*Failure](err); ok && f.Kind == journal.StoreFailure {
		return err
	}
	if _, mistake := errors.AsType[*ConfigError](err); mistake {
		return err
	}
	for _, answer := range []error{
		ErrRefused, journal.ErrNotFound, journal.ErrOwned, context.Canceled, context.DeadlineExceeded,
	} {
		if err == nil || errors.Is(err, answer) {
			return err
		}
	}
	return driver.StoreFailure(err)
}
