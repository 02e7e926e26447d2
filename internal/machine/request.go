package machine

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// request sends t's next model request, or its last one again.
func (m *Machine) request(t *Task) {
	s := m.scope(t)
	if s.Function != nil {
		m.startFunction(t)
		return
	}
	if !t.requestCounted {
		if f := m.retryBudgetFailure(t); f != nil {
			m.failTask(t, f)
			return
		}
		if !t.prepared && (s.Prepared || s.Terms != nil && s.Terms.Prepared) {
			m.prepare(t)
			return
		}
		if m.unpriced(t) {
			m.failTask(t, configFailure(t, "a cost limit needs prices for the model of agent '%s'", t.Agent))
			return
		}
		if f, wholeRun := m.overLimit(t, false); f != nil {
			m.limitReached(t, f, wholeRun)
			return
		}
	}
	if !m.takeSlot(t) {
		return
	}
	if waits := m.compactIfDue(t); waits {
		return
	}
	last := t.requestCounted && t.Partial
	if !t.requestCounted && s.WrapUp && t.spent.Requests+1 == m.limitsOf(t).Requests {
		last = true
		m.emit(t, nil, journal.Event{Kind: journal.TaskTold, Text: textWrapUp, Injected: true})
	}
	setup := m.setup(t)
	sent := &journal.Sent{Setup: m.storePiece(setup), Model: setup.Setup.Model}
	m.emit(t, nil, journal.Event{Kind: journal.Requested, Last: last, Sent: sent})
	m.launchRequest(t, s)
}

// launchRequest hands the driver the request that has been recorded.
func (m *Machine) launchRequest(t *Task, s *Scope) {
	if t.mem.memo == nil {
		t.mem.memo = new(chat.Memo)
	}
	setup, messages := m.setup(t), m.shown(t)
	m.launch(t, nil, &Step{
		Op: Request, Attempt: t.failedAttempts + 1, sent: t.Attempts,
		Setup: setup, Messages: messages, tokens: t.mem.view.tokens, Memo: t.mem.memo, tiers: s.model.Tiers,
	})
}

// prepare has t's instructions and limits computed.
func (m *Machine) prepare(t *Task) {
	m.launch(t, nil, &Step{Op: Prepare, Text: t.Description, Attempt: 1})
}

func (m *Machine) prepareDone(s *Step, o *Outcome) {
	switch t := s.task; {
	case o.Signal == OK && t.prepared: // the instructions must not change
		m.emit(t, nil, journal.Event{Kind: journal.TaskPrepared, Text: t.instructions, Limits: o.Limits})
	case o.Signal == OK:
		m.emit(t, nil, journal.Event{Kind: journal.TaskPrepared, Text: o.Text, Limits: o.Limits})
	case !s.cutShort(o):
		m.failTask(t, metBy(t, o.Failure))
	}
}

func (m *Machine) requestDone(s *Step, o *Outcome) {
	switch t := s.task; {
	case o.Signal == Skip:
		reply := chat.Reply{Parts: []chat.Part{chat.TextPart(toValidUTF8(o.Text))}}
		if o.Reply != nil {
			reply.Usage, reply.Model = s.usageOf(o), o.Reply.Model
		}
		m.emit(t, nil, journal.Event{Kind: journal.Replied, Reply: &reply, Overruled: o.Overruled})
	case o.Signal == Error && s.cancelledFor == 0 && m.limitStopsRun(t, o.Failure):
		// a reply that its hooks could not finish with is asked for again
		m.retryOrFailRequest(t, s, o)
	case o.Reply != nil && !o.FromModel && (s.cancelledFor != runStopping || o.Signal != Error):
		// or else its check was cut short
		m.replyArrived(t, s, o)
	case s.cutShort(o):
		f := newFailure(t, journal.Cancellation, errors.New("the request was given up"))
		m.emit(t, nil, journal.Event{Kind: journal.RequestFailed, Failure: f, Reply: s.spending(o)})
	case m.overflowed(t, o):
		m.overflow(t, s, o)
	case o.Refusal == chat.BadFile && m.canLeaveOutFiles(t, o):
		m.emit(t, nil, journal.Event{
			Kind: journal.RequestFailed, Failure: metBy(t, o.Failure), Reply: s.spending(o), NoFiles: m.refusedFiles(t),
		})
	default:
		m.retryOrFailRequest(t, s, o)
	}
}

// retryOrFailRequest retries a failed request, or lets the failure take its course.
func (m *Machine) retryOrFailRequest(t *Task, step *Step, o *Outcome) {
	s, f := step.Scope, metBy(t, o.Failure)
	transient := o.Signal == Transient
	if wait := o.retryAfter(); transient && exceeds(wait, s.backoff.MaxRetryAfter) {
		f, transient = quotaFailure(f, wait), false
	}
	e := journal.Event{
		Kind: journal.RequestFailed, Failure: f, Reply: step.spending(o), Answered: o.Reply != nil && !o.FromModel,
		Overruled: o.Overruled,
	}
	if retries := max(0, s.backoff.Retries); transient && t.ending == nil &&
		(t.failedAttempts < retries || o.Crowded && retries > 0) {
		e.Retry = m.backoff(s.backoff, t.failedAttempts, o)
	}
	m.emit(t, nil, e)
	switch {
	case e.Retry != nil || t.ending != nil:
	case o.FromModel &&
		(f.Kind == journal.ConfigFailure || f.Kind == journal.LimitFailure || transient && t.parent == nil):
		m.stopRunOrFail(t, f, false)
	default:
		m.failTask(t, f)
	}
}

// quotaFailure returns a failure for which the provider asks to wait very long, as an exhausted quota.
func quotaFailure(f *journal.Failure, wait time.Duration) *journal.Failure {
	f = clone(f)
	f.Kind, f.Limit = journal.LimitFailure, limitQuota
	f.Public = fmt.Sprintf("%sthe provider asks to wait %v", LimitPrefix, wait.Round(time.Second))
	f.Message = f.Public + ": " + f.Message
	return f
}

// replyArrived records a reply, and sends it back if it cannot be used.
func (m *Machine) replyArrived(t *Task, s *Step, o *Outcome) {
	used := func(id string) bool { return id == journal.Function || m.calls[callKey{t, id}] != nil }
	reply := new(tidy(o.Reply, t.callCount, used))
	reply.Usage, reply.Fallbacks = s.usageOf(o), nil
	e := journal.Event{Kind: journal.Replied, Reply: reply, Overruled: o.Overruled}
	fault, advice := checkReply(t, reply, o)
	e.Failure = fault
	var valid []bool
	if fault == nil {
		e.Text, valid = o.Text, m.mendCalls(t, reply)
	}
	m.emit(t, nil, e)
	turn := t.replyCalls
	switch {
	case fault == nil:
		for i, c := range turn {
			c.mem.valid = valid[i]
			m.touchCall(c)
		}
	case s.cancelledFor == unwanted:
		t.eachOpen(m.touchCall)
		for _, c := range turn {
			m.interruptCall(c, textNotRun)
		}
	case advice == "":
		m.failTask(t, fault)
		t.eachOpen(m.touchCall)
	case len(turn) > 0:
		for _, c := range turn {
			m.askForRetry(c, advice, m.retryKeyOf(c), nil)
		}
	case t.corrections > countOrDefault(s.Scope.OutputRetries, defaultCorrections):
		m.failTask(t, fault)
	default:
		m.emit(t, nil, journal.Event{Kind: journal.TaskTold, Text: advice, Injected: true})
	}
}

// checkReply returns what is wrong with a reply, if anything, and what to tell the model so that
// it can do better. With no advice the fault ends the task.
func checkReply(t *Task, reply *chat.Reply, o *Outcome) (fault *journal.Failure, advice string) {
	unusable := func(public, private string) *journal.Failure {
		f := newFailure(t, journal.ModelFailure, errors.New(public))
		f.Err = o.Err
		if private != "" {
			f.Message += ": " + private
		}
		return f
	}
	m := reply.Message()
	calls := countCalls(m.Parts) > 0
	switch {
	case o.Signal != OK && o.Signal != Retry:
		return metBy(t, o.Failure), ""
	case reply.Stop == chat.Refused:
		return unusable("the model refused to answer", cmp.Or(reply.Detail, brief(m.Text()))), ""
	case reply.Stop == chat.CutOff && calls:
		return unusable("the model's reply was cut off by the token limit", ""), textCutOffCall
	case reply.Stop == chat.CutOff:
		return unusable("the model's reply was cut off by the token limit", ""), textCutOff
	case reply.Stop == chat.Malformed:
		return unusable("the model's reply was malformed",
			reply.Detail), strings.TrimSpace(textMalformed + " " + reply.Detail)
	case reply.Stop != chat.Done && reply.Stop != chat.Paused:
		return unusable("the model's reply stopped for an unknown reason", cmp.Or(reply.Detail, string(reply.Stop))),
			textUnfinished
	case o.Signal == Retry && calls:
		return unusable("the model's reply was not accepted", o.Text), o.Text
	case reply.Stop == chat.Paused || calls:
		return nil, ""
	case strings.TrimSpace(m.Text()) == "":
		return unusable("the model's reply was empty", ""), textEmpty
	case o.Signal == Retry:
		return unusable("the model's answer was not valid", o.Text), fmt.Sprintf(textBadAnswer, o.Text)
	}
	return nil, ""
}

// IsAnswer reports whether a reply is a whole answer, which an output type must then check.
func IsAnswer(reply *chat.Reply) bool { return reply.Stop == chat.Done && countCalls(reply.Parts) == 0 }
