package replay

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
)

// A Fault is a way in which a step can fail.
type Fault string

// The faults of a request. Each is of the agent's model as a whole, with any fallbacks.
const (
	RateLimit   Fault = "rate limit"   // one attempt gets HTTP 429
	CutStream   Fault = "cut stream"   // one attempt breaks off
	Outage      Fault = "outage"       // every attempt gets HTTP 503
	RejectedKey Fault = "rejected key" // HTTP 401
	SpentQuota  Fault = "spent quota"
	Overflow    Fault = "overflow" // one attempt is refused for its size
	// SubagentCrash is an error that no retry can mend, in a request of a subagent.
	SubagentCrash Fault = "subagent crash"
)

// The faults of a call.
const (
	ToolFailure Fault = "tool failure" // it returns [errand.Fail]
	ToolError   Fault = "tool error"   // it returns any other error
	ToolPanic   Fault = "tool panic"
	ToolTimeout Fault = "tool timeout" // it does not return until its context ends
	Denial      Fault = "denial"       // of a call that was approved
)

// ProcessDeath is the death of the process just before a request or call would have ended. The run is then resumed.
const ProcessDeath Fault = "process death"

// faultsOf returns the faults of the step that a move ends.
func faultsOf(mv *move, delegated bool) []Fault {
	switch {
	case mv.kind != done || !mv.reached:
		return nil
	case mv.op == machine.RunTool:
		return []Fault{ToolFailure, ToolError, ToolPanic, ToolTimeout, ProcessDeath}
	case delegated:
		return []Fault{RateLimit, CutStream, Outage, RejectedKey, SpentQuota, Overflow, SubagentCrash, ProcessDeath}
	}
	return []Fault{RateLimit, CutStream, Outage, RejectedKey, SpentQuota, Overflow, ProcessDeath}
}

// Reply fails as a drill has a model do with the fault. So a Fault is a [chat.Model], to try a finding for real.
func (f Fault) Reply(context.Context, *chat.Request) (*chat.Reply, error) {
	status := func(kind chat.ErrorKind, code int) error {
		return &chat.Error{Kind: kind, Status: code, Message: "a drill's " + string(f)}
	}
	switch f {
	case RateLimit:
		return nil, status(chat.RateLimited, http.StatusTooManyRequests)
	case CutStream:
		return nil, &chat.Error{Kind: chat.Transient, Err: io.ErrUnexpectedEOF}
	case Outage:
		return nil, status(chat.Transient, http.StatusServiceUnavailable)
	case RejectedKey:
		return nil, status(chat.Setup, http.StatusUnauthorized)
	case SpentQuota:
		return nil, status(chat.Quota, http.StatusPaymentRequired)
	case Overflow:
		return nil, status(chat.Overflow, http.StatusBadRequest)
	}
	return nil, errors.New("a drill's " + string(f))
}

// cue returns what makes a step's model or body fail.
func (f Fault) cue(ctx context.Context) *cue {
	_, err := f.Reply(ctx, nil)
	switch f {
	case ToolFailure:
		err = errand.Fail("%v", err)
	case ToolTimeout:
		err = context.DeadlineExceeded
	case ToolPanic:
		return &cue{fail: func() error { panic(err) }}
	}
	return &cue{fail: func() error { return err }}
}
