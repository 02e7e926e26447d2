package chat

import (
	"fmt"
	"time"
)

// An ErrorKind sorts a model's failure by what can be done about it.
type ErrorKind string

// The kinds of failure. Only the first two are worth another try.
const (
	Transient   ErrorKind = "transient"    // 408, 5xx, overload, a dropped or stalled connection, a broken stream
	RateLimited ErrorKind = "rate_limited" // too many requests for now
	Quota       ErrorKind = "quota"        // the account's credit or quota is used up
	Setup       ErrorKind = "setup"        // a missing or rejected key, an unknown model
	Overflow    ErrorKind = "overflow"     // the request does not fit the context window
	BadFile     ErrorKind = "bad_file"     // the model cannot take an image or document that the request holds
	Invalid     ErrorKind = "invalid"      // any other bad request, or an answer that is no model's reply
)

// An Error is a failed request to a model.
type Error struct {
	Kind       ErrorKind
	Status     int           // the HTTP status, if it was not 200
	Message    string        // the provider's words, which may be private
	RetryAfter time.Duration // how long the provider asked to wait
	// Crowded marks a rate limit met while other requests to the model were getting through.
	Crowded bool
	Usage   Usage // tokens that the failed request is known to have used
	// Fallbacks lists the models that were asked after the first, in order.
	Fallbacks []Share
	// Window is the model's window in tokens, if the provider named it with an Overflow.
	Window int
	Err    error // the cause, if any
}

func (e *Error) Error() string {
	s := "model request failed"
	if e.Status != 0 {
		s = fmt.Sprintf("the model returned HTTP %d", e.Status)
	} else if e.Kind == Setup {
		s = "the model cannot be used"
	}
	if e.Message != "" {
		s += ": " + e.Message
	}
	if e.Err != nil {
		s += ": " + e.Err.Error()
	}
	return s
}

func (e *Error) Unwrap() error { return e.Err }

// Temporary reports whether the same request may succeed later.
func (e *Error) Temporary() bool { return e.Kind == Transient || e.Kind == RateLimited }
