package errand

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// Suspended is the error of a run in which nothing can go on until parked calls are decided.
type Suspended struct {
	Run     string
	Pending []Pending

	runner *Runner
	store  journal.Store
}

func (s *Suspended) Error() string {
	if len(s.Pending) == 0 {
		return "the run is suspended, and has its decisions"
	}
	p, more := s.Pending[0], ""
	if len(s.Pending) > 1 {
		more = fmt.Sprintf(", with %d more", len(s.Pending)-1)
	}
	return fmt.Sprintf("the run is suspended: call %s of %s to '%s' is pending (%s)%s", p.ID, p.Agent, p.Tool, p.Kind,
		more)
}

// Kind is [journal.NeedsApproval] if any of the calls does, else [journal.NeedsAnswer] if any does,
// and otherwise [journal.NeedsResult].
func (s *Suspended) Kind() journal.PendingKind {
	for _, kind := range []journal.PendingKind{journal.NeedsApproval, journal.NeedsAnswer} {
		if slices.ContainsFunc(s.Pending, func(p Pending) bool { return p.Kind == kind }) {
			return kind
		}
	}
	return journal.NeedsResult
}

// Resume applies decisions on any of the calls, and goes on from where the run stopped.
// See [Runner.Resume].
func (s *Suspended) Resume(ctx context.Context, decisions ...Decision) (*Result, error) {
	run, err := s.Reopen(ctx, decisions...)
	return waitOrLoad(ctx, s.store, s.Run, run, err)
}

// Reopen is like [Suspended.Resume], but returns a handle at once.
func (s *Suspended) Reopen(ctx context.Context, decisions ...Decision) (*Run, error) {
	if s.runner == nil {
		return nil, &ConfigError{
			errors.New("a suspension inside a tool is resumed with its whole run: the tool must return it"),
		}
	}
	return s.runner.reopen(ctx, s.store, s.Run, machine.Resumption{Decisions: decisions})
}

// Approve lets a parked call run. Set the decision's Args to edit the call, and By to say who decided.
func Approve(id string) Decision { return Decision{ID: id, Verdict: journal.Approve} }

// Deny refuses a parked call, or declines its question. The model is told the reason for a refusal, which may be empty.
func Deny(id, reason string) Decision { return Decision{ID: id, Verdict: journal.Deny, Text: reason} }

// Supply gives a deferred call what its body would have returned: a value, or else [Fail] or
// [Retry]. Any other error is a failure whose text is kept from the model.
// For a [Question], value is the answer: a struct or map that matches its schema.
func Supply(id string, value any, err error) Decision {
	if err == nil {
		err = Skip(value)
	}
	switch o := outcomeOf(err, "the deferred tool"); {
	case o.Signal == machine.Retry:
		return Decision{ID: id, Verdict: journal.Correct, Text: o.Text, Details: o.Details}
	case o.Signal == machine.Fail:
		return Decision{ID: id, Verdict: journal.Fail, Text: o.Text, Details: o.Details}
	case o.Failure != nil:
		return Decision{ID: id, Verdict: journal.Fail, Text: o.Failure.Public}
	case o.Signal == machine.Skip:
		return Decision{ID: id, Verdict: journal.Supply, Text: o.Text, Files: o.Files}
	}
	return Decision{ID: id} // which the run refuses
}
