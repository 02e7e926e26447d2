package machine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A journal has what became of each outcome, and not the outcome. The functions here go back from the one to the
// other: each returns an outcome that, under the same settings, leads to the same event.

// A Recorded is an outcome, with what a journal shows to have happened around it.
type Recorded struct {
	Outcome
	Fresh   bool          // its reply is not the recorded one, but that of today's hook
	delay   time.Duration // before its retry
	reason  cancelReason  // for which it had been cancelled
	blocked bool          // on nested work
}

// Recorded returns the outcome of a step whose end a journal shows as e.
// stops says that e stopped the run.
func (s *Step) Recorded(e *journal.Event, stops bool) *Recorded {
	r := new(Recorded)
	switch {
	case e.Kind == journal.Replied:
		r.Outcome = recordedReply(e)
	case e.Kind == journal.RequestFailed, e.Kind == journal.Summarized:
		r.Outcome = recordedFailure(e, stops)
	case e.Kind == journal.CallRetrying && e.Retry.Free:
		r.Outcome = Outcome{Signal: Stop, Stage: InBody, Failure: e.Failure}
	case e.Kind == journal.CallRetrying:
		r.Outcome = Outcome{Signal: Transient, Stage: InBody, Failure: e.Failure}
	case e.Kind == journal.CallWaiting && e.Wait.Nested:
		r.Signal, r.Stage, r.blocked = Blocked, InBody, true
	case e.Kind == journal.TaskStarted, s.Op == BeforeTask && e.Kind == journal.CallSettled && NeverRan(e.Result):
		r.Stage = Checked
	case e.Kind == journal.CallParked:
		r.Outcome = recordedParking(e.Pending)
	case e.Kind == journal.CallSettled:
		r = recordedResult(e)
		if e.Failure != nil && e.Failure.Kind == journal.ToolFailure { // the function that made the call got this text
			r.Err = errors.New(strings.TrimPrefix(e.Failure.Message, "tool '"+e.Result.Name+"': "))
		}
	default:
		r.Signal = Lost
	}
	if e.Retry != nil {
		r.delay = e.Retry.At.Sub(e.Time)
	}
	return r
}

// The beginnings of the faults that a reply has because a validator or hook sent it back.
const (
	faultNotAccepted = "the model's reply was not accepted"
	faultNotValid    = "the model's answer was not valid"
)

func recordedReply(e *journal.Event) Outcome {
	o := Outcome{Reply: e.Reply, FromHook: true, Text: e.Text} // its usage needs no estimate
	switch f := e.Failure; {
	case f == nil:
	case f.Public == faultNotAccepted || f.Public == faultNotValid:
		o.Signal, o.Text = Retry, strings.TrimPrefix(strings.TrimPrefix(f.Message, f.Public), ": ")
	case f.Kind != journal.ModelFailure || !strings.HasPrefix(f.Public, "the model"):
		o.Signal, o.Failure = Error, f
	}
	return o
}

func recordedFailure(e *journal.Event, stops bool) Outcome {
	f := e.Failure
	o := Outcome{Signal: Error, Failure: f, FromModel: !e.Answered, FromHook: e.Answered}
	if e.Reply != nil {
		o.Reply = clone(e.Reply)
	}
	switch {
	case f == nil: // a summary
		o = Outcome{Text: e.Text, FromHook: true}
		if e.Reply != nil {
			o.Reply = &chat.Reply{Usage: e.Reply.Usage, Parts: []chat.Part{chat.TextPart(e.Text)}}
		}
	case f.Kind == journal.Cancellation:
		o.Signal = Lost
	case e.Kind == journal.Summarized && e.Reply != nil && len(e.Reply.Parts) > 0: // it called a tool
		o = Outcome{Reply: e.Reply, FromHook: true}
	case e.Overflow != nil:
		o.Refusal, o.Window, o.guessed = chat.Overflow, e.Overflow.Tokens, !e.Overflow.Stated
		if !e.Overflow.Lasts && o.Reply != nil {
			o.Reply.Fallbacks = make([]chat.Share, 1) // whose window says nothing of the model's
		}
	case e.NoFiles != nil:
		o.Refusal = chat.BadFile
	case e.Retry != nil:
		o.Signal, o.Crowded = Transient, e.Retry.Free
	case stops && f.Kind == journal.ModelFailure && !f.BadHistory:
		o.Signal = Transient
	}
	return o
}

func recordedParking(p *journal.Pending) Outcome {
	o := Outcome{Signal: Defer, Stage: InBody, Args: p.Args, Details: p.Metadata}
	switch p.Kind {
	case journal.NeedsAnswer:
		o.Signal, o.Question = NeedAnswer, p.Question
	case journal.NeedsApproval:
		o.Signal, o.Reasons, o.Subject, o.shown = NeedApproval, p.Reasons, p.Subject, p.Preview
		o.Stale = strings.HasSuffix(p.Note, textStale)
		byBody := func(r journal.Reason) bool { return r.From == journal.AskedByBody }
		if o.Stale || !slices.ContainsFunc(p.Reasons, byBody) { // a stale one keeps the reasons that it had before
			o.Stage = Checked
		}
	}
	return o
}

func recordedResult(e *journal.Event) *Recorded {
	r, effect := e.Result, e.Effect
	if effect == nil {
		effect = &noEffect
	}
	o := &Recorded{Outcome: Outcome{Stage: InBody, Text: r.Text, Details: r.Details, Files: r.Files, Notes: e.Notes}}
	if effect.Early || r.Outcome == chat.Interrupted && effect.Unknown == "" {
		o.Stage = Checked
	}
	if e.Ran {
		o.Stage = AfterBody
	}
	_, said, _ := strings.Cut(r.Text, textSaid)
	switch {
	case r.Outcome == chat.Success && effect.Early:
		o.Signal = Skip
	case r.Outcome == chat.Success:
		o.Stage = AfterBody
	case r.Outcome == chat.Denied:
		o.Signal = Denied
	case e.Failure != nil:
		o.Signal, o.Failure = Error, e.Failure
	case r.Text == textLost && effect.Unknown != "":
		o.Outcome = Outcome{Signal: Lost}
	case r.Outcome == chat.Interrupted && effect.TimedOut:
		o.Signal, o.Text, o.reason = Fail, said, timedOut
	case r.Outcome == chat.Interrupted && strings.HasPrefix(r.Text, textCancelled):
		o.Signal, o.Text, o.reason = Fail, said, unwanted
	case r.Outcome == chat.Interrupted:
		o.Signal = Interrupted
	default:
		o.Signal, o.Disable = Fail, effect.Disable
		o.Text = strings.TrimSuffix(o.Text, textRepeated)
		disabled, _, _ := strings.Cut(textNowDisabled, "%")
		if i := strings.LastIndex(o.Text, disabled); i >= 0 && effect.Disable {
			o.Text = o.Text[:i]
		}
		if effect.Retry {
			o.Signal, o.Text = Retry, strings.TrimSuffix(o.Text, textCorrect)
		}
		if effect.TimedOut {
			_, o.Text, _ = strings.Cut(o.Text, textSaid)
			o.Signal, o.Stage, o.reason = Fail, Checked, timedOut
		}
	}
	return o
}

// With returns today's outcome in place of the recorded one, with the same delay before any retry.
func (r *Recorded) With(today *Outcome) *Recorded { return &Recorded{Outcome: *today, delay: r.delay} }

// CutShort reports whether the step did not end by itself.
func (r *Recorded) CutShort() bool { return r.reason != 0 || r.Signal == Lost }

// Replayed is [Machine.Done] in a replay. It leaves r as it is, to be used again.
func (m *Machine) Replayed(now time.Time, s *Step, r *Recorded) {
	o := r.Outcome
	s.blocked = s.blocked || r.blocked
	s.cancelledFor = cmp.Or(r.reason, s.cancelledFor)
	if o.Args == nil {
		o.Args = s.FinalArgs(s.Args)
	}
	m.config.Replay.ending = r
	m.Done(now, s, &o)
	m.config.Replay.ending = nil
}

// Live returns the outcome of the settled call e for a run with a real driver, in which its step was not cut short.
func (r *Recorded) Live(e *journal.Event) *Outcome {
	o := r.Outcome
	o.Stage, o.TimedOut = max(o.Stage, InBody), r.reason == timedOut
	if o.Signal == Lost || r.reason == unwanted {
		o.Signal, o.Text = Interrupted, e.Result.Text
	}
	return &o
}

// NeverRan reports whether an interrupted call had not begun.
func NeverRan(r *chat.Result) bool { return r.Text == textNotRun }

// GapNotice returns what a model is told if a compaction has no summary.
func GapNotice() string { return fmt.Sprintf(textGap, toolRecall) }

// ReadLate takes in the late result that led to an event, which is a LetterRead or a CallSettled.
func (m *Machine) ReadLate(now time.Time, e *journal.Event) {
	m.now = now
	late := &journal.LateResult{Task: e.Task, Call: e.Call, Result: *e.Result, Ran: e.Ran, Failure: e.Failure}
	if c := m.calls[callKey{m.tasks[e.Task], e.Call}]; c != nil && e.Kind == journal.CallSettled {
		r := recordedResult(e)
		late.Attempt, late.Result.Text, late.Retry = c.attempt, r.Text, r.Signal == Retry
		late.Notes = e.Notes
	}
	m.readLate(e.Letter, late)
}
