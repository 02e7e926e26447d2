package machine

import (
	"bytes"
	"encoding/json"
	"reflect"
)

// The gate stands between a call's checks and its body. The whole call is one step, so that it costs
// one commit, and so the step's code consults the gate itself. The gate reads only the step.

// Checks is what a call's validator and hooks made of it.
type Checks struct {
	Args         json.RawMessage // as [Step.FinalArgs] gave them
	AsksApproval bool
	Defers       bool
}

// mustAsk reports whether a call has to be approved before its body may run, whatever its checks say.
func (m *Machine) mustAsk(c *call, tool *Tool) bool {
	return !c.approved && (tool.Approval || c.isRepeat(tool))
}

// FinalArgs returns the arguments for the body, given those that the hooks left.
// What a person was shown and approved wins over the hooks.
func (s *Step) FinalArgs(hooked json.RawMessage) json.RawMessage {
	if s.Agreed != nil {
		return s.Agreed
	}
	return hooked
}

// Gate says what becomes of a call whose arguments are valid: NeedApproval, Defer, or OK to run its body.
// An approval satisfies every check that asks for one, unless hooks have changed what the person edited.
func (s *Step) Gate(checks Checks) Signal {
	edited := s.Approved && s.Agreed == nil
	switch {
	case s.MustAsk, checks.AsksApproval && !s.Approved, edited && !sameJSON(s.Args, checks.Args):
		return NeedApproval
	case checks.Defers, s.Tool.Deferred:
		return Defer
	}
	return OK
}

// sameJSON compares valid JSON without rounding its numbers.
func sameJSON(a, b json.RawMessage) bool {
	decode := func(data json.RawMessage) (value any) {
		dec := json.NewDecoder(bytes.NewReader(data))
		dec.UseNumber()
		_ = dec.Decode(&value) // it is valid
		return value
	}
	return reflect.DeepEqual(decode(a), decode(b))
}
