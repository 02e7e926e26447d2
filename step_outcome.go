package errand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// protect calls user code, and returns a panic in it as an error.
func protect(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = &PanicError{Value: p, Stack: string(debug.Stack())}
		}
	}()
	return f()
}

// meaning returns the outermost error in err's tree that means something to errand, or nil.
func meaning(err error) error {
	switch e := err.(type) { //nolint:errorlint // errors.As cannot tell which of several types is outermost
	case *Signal, *Suspended, *Failure, *ConfigError, *LimitError, *PanicError:
		return err
	case interface{ Unwrap() error }:
		return meaning(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, err := range e.Unwrap() {
			if found := meaning(err); found != nil {
				return found
			}
		}
	}
	return nil
}

// outcomeOf turns an error from user code into plain data. who names the code, as "tool 'fetch'".
func outcomeOf(err error, who string) machine.Outcome {
	o := machine.Outcome{Signal: machine.Error, Err: err}
	f := &Failure{
		Kind: journal.ToolFailure, Message: who + ": " + err.Error(),
		Public: cmp.Or(describe(err), who+" returned an error"), Err: err,
	}
	switch e := meaning(err).(type) { //nolint:errorlint // already unwrapped
	case *Signal:
		o.Signal = cmp.Or(signals[e.Kind], machine.Error)
		if o.Signal == machine.Stop {
			f.Kind, f.Public = journal.ConfigFailure, who+" is not set up correctly"
		} else if o.Signal != machine.Transient && o.Signal != machine.Error {
			return signalled(o, e, who)
		}
	case *Suspended:
		// The failure counts only if it is not this run that waits. It must not pass for this run's suspension.
		o.Signal = machine.Blocked
		f.Kind = journal.ConfigFailure
		f.Public = who + " is not set up correctly"
		f.Message = who + " returned the suspension of another run, which this one cannot resume: " + err.Error()
		f.Err = errors.New(f.Message)
	case *Failure:
		f.Public, f.Stack = e.Public, e.Stack
		switch e.Kind {
		case journal.ConfigFailure, journal.LimitFailure:
			f.Kind, f.Agent, f.Message, f.Limit = e.Kind, e.Agent, e.Message, e.Limit
		case journal.Cancellation:
			o.Signal = machine.Interrupted
			o.Text = "The call was interrupted: work that it was waiting for was cancelled."
		}
	case *ConfigError:
		f.Kind, f.Public = journal.ConfigFailure, who+" is not set up correctly"
	case *LimitError:
		f.Kind = journal.LimitFailure
		f.Limit = e.Limit
		f.Public = machine.LimitPrefix + cmp.Or(e.Limit, who)
		f.Message = machine.LimitPrefix + strings.TrimPrefix(f.Message, machine.LimitPrefix)
	case *PanicError:
		f.Public, f.Stack = who+" panicked", e.Stack
	}
	o.Failure = f
	return o
}

func signalled(o machine.Outcome, s *Signal, who string) machine.Outcome {
	var err error
	o.Text, o.Disable = s.Message, s.Disable
	switch {
	case o.Signal == machine.Skip:
		var c Content
		c, err = contentOf(s.Value)
		o.Text, o.Files = c.Text, c.Files
	case o.Signal == machine.NeedAnswer:
		q, _ := s.Value.(Question)
		o.Question = &q
	case s.Value != nil:
		o.Details, err = marshal(s.Value)
	}
	if err != nil {
		return outcomeOf(fmt.Errorf("the value of its %s signal: %w", s.Kind, err), who)
	}
	return o
}

// errorOutcome is outcomeOf for code in which only the given signals have a meaning.
func errorOutcome(err error, who string, allowed ...machine.Signal) machine.Outcome {
	o := outcomeOf(err, who)
	for _, signal := range allowed {
		if o.Signal == signal {
			return o
		}
	}
	o.Signal = machine.Error
	if o.Failure == nil {
		o.Failure = &Failure{
			Kind: journal.ToolFailure, Message: who + ": " + err.Error(), Public: who + " returned an error", Err: err,
		}
	}
	return o
}

// modelOutcome turns the error of a model into plain data. transient may be nil.
func modelOutcome(err error, transient func(error) bool) machine.Outcome {
	o := errorOutcome(err, "the model", machine.Transient)
	f := o.Failure
	retry := o.Signal == machine.Transient || meaning(err) == nil && isDropped(err)
	if f.Kind == journal.ToolFailure {
		f.Kind = journal.ModelFailure
	}
	if e, ok := errors.AsType[*chat.Error](err); ok && meaning(err) == nil {
		f.Message, retry = err.Error(), e.Temporary()
		o.RetryAfter = int64(e.RetryAfter)
		o.Crowded = e.Crowded
		o.Reply = &chat.Reply{Usage: e.Usage, Fallbacks: e.Fallbacks}
		switch e.Kind {
		case chat.Setup:
			f.Kind = journal.ConfigFailure
		case chat.Overflow, chat.BadFile:
			o.Refusal, o.Window, f.BadHistory = e.Kind, e.Window, true
			o.Unsent = e.Status == 0
		case chat.Invalid:
			f.BadHistory = e.Status/100 == 4
		case chat.Quota:
			f.Kind, f.Limit = journal.LimitFailure, "quota"
			f.Message = machine.LimitPrefix + f.Message
			f.Public = machine.LimitPrefix + "the provider's quota is used up"
		}
	}
	if transient != nil && f.Kind == journal.ModelFailure {
		retry = transient(err)
	}
	o.Signal, o.FromModel = machine.Error, true
	if retry {
		o.Signal = machine.Transient
	}
	return o
}

func isDropped(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network && !errors.Is(err, context.Canceled) || errors.Is(err, io.ErrUnexpectedEOF)
}

var knownErrors = []struct {
	err  error
	text string
}{
	{syscall.ECONNRESET, "connection reset by peer"},
	{syscall.ECONNREFUSED, "connection refused"},
	{syscall.EPIPE, "broken pipe"},
	{io.ErrUnexpectedEOF, "the connection closed early"},
	{fs.ErrNotExist, "no such file or directory"},
	{fs.ErrPermission, "permission denied"},
}

type timeouter interface {
	error
	Timeout() bool
}

// describe says what went wrong from an error's type alone, never its text. It returns "" if it cannot.
func describe(err error) string {
	model, isModel := errors.AsType[*chat.Error](err)
	switch {
	case isModel && model.Kind == chat.Overflow:
		return "the conversation no longer fits the model's context"
	case isModel && model.Status != 0:
		return fmt.Sprintf("the model returned HTTP %d", model.Status)
	}
	for _, known := range knownErrors {
		if errors.Is(err, known.err) {
			return known.text
		}
	}
	if e, ok := errors.AsType[timeouter](err); ok && e.Timeout() {
		return "timed out"
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host was not found"
	}
	return ""
}
