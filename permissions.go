package errand

import (
	"context"
	"errors"
	"fmt"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
)

// Permissions say what an agent, and every agent below it, may do unasked.
type Permissions struct {
	// Allow, Ask and Deny are rules: a tool's name, in which * stands for any text, and optionally a
	// pattern for its calls, as in "shell(go test *)". Deny beats Ask, and Ask beats Allow.
	//
	// Allow lifts the Approval of this agent's own tools, and a DefaultApproval anywhere below it.
	// It never lifts what a validator, hook or body asks for.
	Allow, Ask, Deny []string
	// Notify is told of each parked call once it is on record: at least once, also across a crash, and not
	// again once it has succeeded. It has 30 seconds. After an error it is tried twice more, and then again
	// whenever the run is resumed. The default is the parent's.
	Notify func(ctx context.Context, n Notice) error
	// Repeats is what becomes of a call that would repeat one whose effect is unknown, as after a crash or a
	// timeout. The default is the parent's. At the root it is to ask, or to deny with neither a Store nor an Approver.
	Repeats Repeats
}

// Repeats says what becomes of a call that may already have taken effect.
type Repeats string

// The values of [Repeats].
const (
	AskRepeats  Repeats = "ask"  // it waits for a person, who can also give the earlier call's result
	DenyRepeats Repeats = "deny" // it is denied, and the model is told to check
)

// A Notice tells the host of a parked call. Its ID is the same each time that it is sent.
type Notice struct {
	Pending
	// Run is where to send the decision. If a later turn has taken the call over, it is passed on.
	Run          string            `json:"run"`
	Conversation string            `json:"conversation"`
	Labels       map[string]string `json:"labels,omitempty"`
}

// The types of rules, previews and grants.
type (
	Subject = journal.Subject
	Target  = journal.Target
	Preview = journal.Preview
	Grant   = journal.Grant
)

// Always approves a parked call, and grants the calls like it for the rest of the conversation:
// those that [Pending.Rule] names. Set the decision's Rule to grant more.
func Always(id string) Decision { return Decision{ID: id, Verdict: journal.Approve, Always: true} }

// Restricted reports whether a deny rule, and whether an ask rule, of a tool's agent catches a call of the named tool.
// A tool that reaches many things, as a search does, uses it to leave out what may not be read unasked.
func Restricted(ctx context.Context, tool string, s Subject) (denied, asked bool) {
	x := executionFrom(ctx)
	if x == nil {
		return false, false
	}
	return x.job.Scope.Restricts(tool, &s)
}

// Permitted reports whether the running tool could be called unasked with another subject, and whether an allow
// or ask rule names that subject without a wildcard. A tool that is led elsewhere, as by a redirect, checks it first.
func Permitted(ctx context.Context, s Subject) (unasked, named bool) {
	x := toolExecution(ctx)
	if x == nil {
		return false, false
	}
	return x.job.Permits(&s)
}

// Grants returns the grants that are in force for a conversation, oldest first.
func (r *Runner) Grants(ctx context.Context, conversation string) ([]Grant, error) {
	run, err := r.latestRun(ctx, conversation)
	if err != nil {
		return nil, err
	}
	state, _, err := driver.Load(ctx, r.Store, run)
	if err != nil {
		return nil, storeError(err)
	}
	return state.Grants(), nil
}

// Withdraw ends one of a conversation's grants. If there is none with that id, the error wraps [ErrRefused].
func (r *Runner) Withdraw(ctx context.Context, conversation, grant string) error {
	// A turn that starts meanwhile may have taken the grant with it, and is then told too.
	for told := ""; ; {
		run, err := r.latestRun(ctx, conversation)
		if err != nil || run == told {
			return err
		}
		err = driver.Send(ctx, r.Store, run, journal.Order{Withdraw: grant})
		if err != nil && (told == "" || !errors.Is(err, ErrRefused)) {
			return storeError(err)
		}
		told = run
	}
}

func (r *Runner) latestRun(ctx context.Context, conversation string) (string, error) {
	if r.Store == nil {
		return "", errNoStore
	}
	latest, err := latestTurn(ctx, r.Store, conversation)
	switch {
	case err != nil:
		return "", storeError(err)
	case latest == nil || conversation == "":
		return "", fmt.Errorf("%w: there is no conversation %q", journal.ErrNotFound, conversation)
	}
	return latest.Run, nil
}
