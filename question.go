package errand

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Question is what a tool asks a person. It reaches them as a parked call: see [NeedAnswer] and [Ask].
type Question = journal.Question

// An Answer is what became of a [Question].
type Answer struct {
	// Value is a JSON object that matches the question's schema. It is nil if the person
	// declined, or if nobody answered in time.
	Value    json.RawMessage `json:"value,omitempty"`
	Declined bool            `json:"declined,omitzero"`
	// State is the question's.
	State string `json:"state,omitempty"`
}

// NeedAnswer parks the call until a person answers or declines. The call then starts again, in
// whichever process has the run, with [Call.Answer] set and any approval still in force.
// The tool keeps in the question's State what it needs to go on without repeating itself.
func NeedAnswer(q Question) *Signal { return &Signal{Kind: SignalQuestion, Value: q} }

// Ask asks a question from inside a tool, whose context ctx must be, and waits for the answer. It is for
// a tool that cannot start again, and others should return [NeedAnswer]: the run does not suspend while
// Ask waits, and the tool's work is lost if its process dies.
//
// The question goes unanswered when ctx ends, a little before its deadline, when the run stops,
// and at once if the run has neither a Store nor an Answerer.
func Ask(ctx context.Context, q Question) (Answer, error) {
	x := toolExecution(ctx)
	if x == nil {
		return Answer{}, &ConfigError{errors.New("a question can only be asked with the context of a tool")}
	}
	var expiry time.Duration
	if deadline, ok := ctx.Deadline(); ok {
		expiry = max(time.Until(deadline)/10*9, 1) // the rest is for the tool to finish in
	}
	r := x.job.Session.RunNested(ctx, machine.LiveQuestion(x.job.Step, &q, expiry))
	if r.Result == nil {
		return Answer{}, returnedError(&r)
	}
	a := Answer{State: q.State, Declined: r.Result.Outcome == chat.Denied}
	if r.Result.Outcome == chat.Success {
		a.Value = json.RawMessage(cmp.Or(r.Result.Text, "{}"))
	}
	return a, nil
}

func answerOf(given *machine.Answer) *Answer {
	if given == nil {
		return nil
	}
	a := &Answer{State: given.Question.State, Declined: given.Decision.Verdict == journal.Deny}
	if given.Decision.Verdict == journal.Supply {
		a.Value = json.RawMessage(cmp.Or(given.Decision.Text, "{}"))
	}
	return a
}
