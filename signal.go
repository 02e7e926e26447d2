package errand

import (
	"cmp"
	"fmt"

	"github.com/errand-go/errand/internal/machine"
)

// A Signal is an error by which a tool, validator or hook says what should happen.
// It is found through any wrapping, and the outermost one counts.
type Signal struct {
	Kind SignalKind
	// Message is for the model.
	Message string
	// Value is the details of a failure, the metadata of a parked call, a [Question], or the result of a skip.
	Value any
	// Disable, with a failure, turns the tool off for the rest of the agent's run.
	Disable bool
	Err     error // the cause, if any
}

// A SignalKind says what a [Signal] asks for.
type SignalKind string

// The kinds of signal. The last two are how a raw call reports those outcomes.
const (
	SignalFail        SignalKind = "fail"
	SignalRetry       SignalKind = "retry"
	SignalTransient   SignalKind = "transient"
	SignalApproval    SignalKind = "approval"
	SignalDefer       SignalKind = "defer"
	SignalQuestion    SignalKind = "question"
	SignalStop        SignalKind = "stop"
	SignalSkip        SignalKind = "skip"
	SignalDenied      SignalKind = "denied"
	SignalInterrupted SignalKind = "interrupted"
)

var signals = map[SignalKind]machine.Signal{
	SignalFail: machine.Fail, SignalRetry: machine.Retry, SignalTransient: machine.Transient,
	SignalApproval: machine.NeedApproval, SignalDefer: machine.Defer, SignalSkip: machine.Skip,
	SignalDenied: machine.Denied, SignalInterrupted: machine.Interrupted,
	SignalQuestion: machine.NeedAnswer, SignalStop: machine.Stop,
}

func (s *Signal) Error() string {
	if s.Message == "" && s.Err != nil {
		return s.Err.Error()
	}
	return cmp.Or(s.Message, "signal: "+string(s.Kind))
}

func (s *Signal) Unwrap() error { return s.Err }

// With returns a copy of a [Fail] or [Retry] that has structured details, which the model sees as JSON.
func (s *Signal) With(details any) *Signal {
	c := *s
	c.Value = details
	return &c
}

// AndDisable returns a copy of a failure that also turns its tool off.
func (s *Signal) AndDisable() *Signal {
	c := *s
	c.Disable = true
	return &c
}

// Fail says that the call is over and did not work. The model sees the whole message, and goes on.
func Fail(format string, args ...any) *Signal {
	err := fmt.Errorf(format, args...)
	return &Signal{Kind: SignalFail, Message: err.Error(), Err: err}
}

// Retry asks the model to correct the call. It sees the whole message, and one of the tool's retries is spent.
func Retry(format string, args ...any) *Signal {
	err := fmt.Errorf(format, args...)
	return &Signal{Kind: SignalRetry, Message: err.Error(), Err: err}
}

// Transient has the call run again after a delay, unseen by the model. Once the agent's
// [Backoff] is spent, err counts as any other error. Transient(nil) is nil.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return &Signal{Kind: SignalTransient, Err: err}
}

// Stop says that the call had no effect, and needs something that only an operator can mend, such as
// a login. A run with a Store stops with err, at whatever depth, and the call starts again when the
// run is resumed. Otherwise err is a [*ConfigError]. Stop(nil) is nil.
func Stop(err error) error {
	if err == nil {
		return nil
	}
	return &Signal{Kind: SignalStop, Err: err}
}

// NeedApproval parks the call until a person decides; metadata, which may be nil, is shown to them.
// Once approved the call starts again, with [Call.Approved] set.
func NeedApproval(metadata any) *Signal { return &Signal{Kind: SignalApproval, Value: metadata} }

// Defer parks the call until its result is supplied from outside. metadata may be nil.
func Defer(metadata any) *Signal { return &Signal{Kind: SignalDefer, Value: metadata} }

// Skip ends the call with value as its result, without running the steps that are left.
func Skip(value any) *Signal { return &Signal{Kind: SignalSkip, Value: value} }
