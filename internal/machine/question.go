package machine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/schema"
	"github.com/errand-go/errand/journal"
)

// A tool can ask a person a question in two ways. It can return it: the call parks, and starts again
// with the answer, in any process. Or it can wait for the answer: that live question is a call nested
// in the tool's, which is parked while the tool keeps running.

// An Answer is what became of a question that a tool returned.
type Answer struct {
	Question *journal.Question
	Decision *journal.Decision
}

const (
	textAtQuestion = "The call was interrupted at a question to a person, and did not finish. " +
		"It may have done part of its work."
	textUnanswered = "The question was not answered."
)

// LiveQuestion returns the request by which a step's tool asks a question and waits, for at most expiry if that is set.
func LiveQuestion(from *Step, q *journal.Question, expiry time.Duration) *NestedRequest {
	q = storableQuestion(*q)
	args := json.RawMessage(encode(map[string]string{"message": q.Message}))
	return &NestedRequest{
		From: from, Question: q, Args: args, Tool: &Tool{Name: "question", Idempotent: true, Expiry: expiry},
	}
}

// askLive parks a live question. If nobody could answer it, its tool is told so at once.
func (m *Machine) askLive(c *call) {
	if !m.config.Durable && !m.config.Answerer {
		m.interruptCall(c, textUnanswered)
		return
	}
	m.emit(c.task, c, journal.Event{Kind: journal.CallStarted})
	p := m.newPending(c, c.mem.tool)
	p.Kind, p.Question, p.Live = journal.NeedsAnswer, c.mem.caller.Question, true
	m.emit(c.task, c, journal.Event{Kind: journal.CallParked, Pending: p})
	m.touchCall(c)
}

// holdsUpEnd reports whether c is a live question whose tool has to finish, so that its task can end or the run stop.
func (m *Machine) holdsUpEnd(c *call) bool {
	return c.pending.Live && (m.Stop != nil || c.task.ending != nil)
}

// wentUnanswered reports whether c is a live question that nobody answered or declined. A tool that
// starts again asks such a question anew.
func (c *call) wentUnanswered() bool {
	return c.state == settled && c.pending != nil && c.pending.Live &&
		c.result.Outcome != chat.Success && c.result.Outcome != chat.Denied
}

// interruptAtQuestion closes a call whose tool returned a question, and will not get to go on.
func (m *Machine) interruptAtQuestion(c *call) {
	if tool := m.tool(c); tool != nil && tool.Idempotent {
		m.interruptCall(c, textAtQuestion)
	} else {
		m.interruptUnknown(c, textAtQuestion, c.pending.Args)
	}
}

// checkAnswer reports why a decision is no answer to a question.
func checkAnswer(d journal.Decision, q *journal.Question) error {
	if !slices.Contains([]journal.Verdict{journal.Supply, journal.Deny, journal.Fail}, d.Verdict) {
		return errors.New("has a question, so it needs an answer as its result, or a denial")
	}
	if d.Verdict != journal.Supply {
		return nil
	}
	text := json.RawMessage(cmp.Or(d.Text, "{}"))
	if _, ok := object(text); !ok || canonical(text) == "null" {
		return fmt.Errorf("needs a JSON object as its answer, not %s", brief(d.Text))
	}
	// A schema that cannot be used is left to whoever wrote it.
	if s := schema.Parse(q.Schema); q.Schema != nil && s.Err == nil {
		if mismatch := s.Check(text); mismatch != "" {
			return fmt.Errorf("cannot take that answer: %s", mismatch)
		}
	}
	return nil
}

// storableQuestion returns q as a journal can hold it.
func storableQuestion(q journal.Question) *journal.Question {
	q.From, q.Message, q.URL = toValidUTF8(q.From), toValidUTF8(q.Message), toValidUTF8(q.URL)
	q.Schema, q.State = storable(q.Schema), toValidUTF8(q.State)
	return &q
}
