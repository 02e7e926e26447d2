package machine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// callDone turns what a tool or its hooks returned into what the model sees and the agent does.
func (m *Machine) callDone(s *Step, o *Outcome) {
	c, t := s.call, s.task
	c.mem.err = nil // a host is given the tool's own error only in the last case below
	c.mem.ran = s.ran(o)
	o.Details = storable(o.Details)
	parks := o.Signal == NeedApproval || o.Signal == Defer || o.Signal == NeedAnswer
	parksAtGate := parks && o.Stage == Checked // its body has not begun, so this stands even if it was cancelled
	edited := c.approved && c.edited
	// The first case that holds wins: a success, a cancellation, a misused signal, parking, a failure.
	switch {
	case o.Signal == OK && s.Op == BeforeTask:
		m.runBuiltin(c, o.Args)
	case o.Signal == OK || o.Signal == Skip:
		c.mem.notes = o.Notes
		m.succeedCall(c, o.Text, o.Files)
	case s.cutShort(o) && !parksAtGate:
		m.callCutShort(s, o)
	case o.Stage == Validating && parks:
		m.failCallAndTask(c, configFailure(t, "tool '%s' parked before its arguments were valid", c.Name))
	case o.Stage == AfterBody && (parks || o.Signal == Transient || o.Signal == Blocked || o.Signal == Stop):
		m.failCallAndTask(c, configFailure(t, "a hook asked for tool '%s' to be parked or run again after it had succeeded",
			c.Name))
	case o.Signal == NeedApproval && edited && parksAtGate:
		// Hooks changed the arguments that a person edited, so the person is asked again.
		o.Details, o.Reasons = c.pending.Metadata, c.pending.Reasons
		m.park(c, s.Tool, o, textChangedEdit)
	case parks && o.Stale:
		o.Details, o.Reasons = c.pending.Metadata, mergeReasons(c.pending.Reasons, o.Reasons)
		m.park(c, s.Tool, o, textStale)
	case parks:
		m.park(c, s.Tool, o, "")
	case o.Signal == Stop:
		m.stopAtCall(c, metBy(t, o.Failure))
	case o.Signal == Blocked && s.blocked:
		m.emit(t, c, journal.Event{Kind: journal.CallWaiting, Wait: &journal.Wait{Nested: true}})
	case o.Signal == Retry && edited && o.Stage < InBody:
		// The mistake is the person's, not the model's.
		p := c.pending
		m.park(c, s.Tool, &Outcome{
			Signal: NeedApproval, Args: p.Args, Details: p.Metadata, Reasons: p.Reasons, Subject: p.Subject, shown: p.Preview,
		}, fmt.Sprintf(textBadEdit, o.Text))
	default:
		c.mem.err = o.Err
		m.callFailed(s, o)
	}
}

// stopAtCall stops the run at a call that had no effect, so that the call starts again when the run is resumed.
// Where that cannot be, its failure is a setup mistake like any other.
func (m *Machine) stopAtCall(c *call, f *journal.Failure) {
	if !m.config.Durable || c.task.ending != nil || c.unrestartableHost() != nil {
		m.failCallAndTask(c, f)
		return
	}
	m.emit(c.task, c, journal.Event{Kind: journal.CallRetrying, Failure: f, Retry: &journal.Retry{At: m.now, Free: true}})
	m.stopRun(c.task, f)
}

// callFailed settles or retries a call whose tool or hooks returned a failure.
func (m *Machine) callFailed(s *Step, o *Outcome) {
	if s.Answer != nil && o.Stage < InBody && !s.Tool.Idempotent {
		s.call.mem.ran = true // as far as its question, and it has not got to go on
	}
	switch c, t := s.call, s.task; {
	case o.Signal == Retry:
		m.askForRetry(c, withDetails(o.Text, o.Details), m.retryKeyOf(c), nil)
	case o.Signal == Fail:
		m.failCall(c, chat.Result{Text: o.Text, Details: o.Details}, journal.Effect{Disable: o.Disable}, nil)
	case o.Signal == Denied:
		m.settle(c, chat.Result{Outcome: chat.Denied, Text: o.Text}, journal.Effect{}, nil)
	case o.Signal == Interrupted && s.mayHaveRun(o):
		m.interruptUnknown(c, o.Text, o.Args)
	case o.Signal == Interrupted:
		m.interruptCall(c, o.Text)
	case o.Signal == Transient && !s.LastAttempt && c.outer == nil && t.ending == nil:
		m.emit(t, c, journal.Event{
			Kind: journal.CallRetrying, Failure: metBy(t, o.Failure), Retry: m.backoff(s.Scope.backoff, c.transientRetries, o),
		})
	default:
		m.failCallAndTask(c, metBy(t, o.Failure))
	}
}

func withDetails(text string, details json.RawMessage) string {
	if details == nil {
		return text
	}
	return text + "\n" + string(details)
}

// callCutShort deals with a call that was cancelled or lost. If its tool answered that with Fail, the
// message, which may tell how far it got, follows the reason.
func (m *Machine) callCutShort(s *Step, o *Outcome) {
	said := ""
	text := withDetails(o.Text, o.Details)
	if (o.Signal == Fail || o.Signal == Lost) && text != "" && len(text) <= maxResult {
		said = textSaid + text
	}
	switch c := s.call; {
	case s.cancelledFor == timedOut && !s.mayHaveRun(o):
		m.askForRetry(c, fmt.Sprintf(textTimedOut, s.Tool.Timeout)+said, "", nil)
	case s.cancelledFor == timedOut:
		m.interruptUnknown(c, fmt.Sprintf(textTimedOut, s.Tool.Timeout)+" "+textMayHaveRun+said, o.Args)
	case s.Op == AfterTask && c.task.ending != nil:
		m.interruptUnhooked(c)
	case s.cancelledFor == unwanted && s.mayHaveRun(o):
		m.interruptUnknown(c, textCancelled+said, o.Args)
	case s.cancelledFor == unwanted:
		m.interruptCall(c, textCancelled+said)
	default: // it stays as it is, and is recovered like a call lost in a crash
		m.causes.lostAfterAll()
	}
}

// cutShort reports whether a step was cancelled or lost.
func (s *Step) cutShort(o *Outcome) bool { return s.cancelledFor != 0 || o.Signal == Lost }

// ran reports whether the body of a step has succeeded, and must not be repeated.
func (s *Step) ran(o *Outcome) bool { return o.Stage == AfterBody && !s.Tool.Idempotent }

// mayHaveRun reports whether a step that did not finish can have had an effect that must not be repeated.
// One that has an answer got as far as its question before.
func (s *Step) mayHaveRun(o *Outcome) bool {
	return !s.repeatable() && (o.Signal == Lost || o.Stage >= InBody || s.Answer != nil)
}

func (m *Machine) succeedCall(c *call, text string, files []chat.File) {
	size := len(text)
	for _, f := range files {
		size += len(f.Data)
	}
	if size > maxResult {
		m.refuseCall(c, fmt.Sprintf(textTooLarge, size, maxResult))
		return
	}
	effect := journal.Effect{Budget: m.retryKeyOf(c)}
	if c.repeats {
		effect.Resolves = c.identity()
	}
	m.settle(c, chat.Result{Outcome: chat.Success, Text: text, Files: files}, effect, nil)
}

// failCallAndTask fails a call with an error that ends its agent. For a nested call, its host decides that.
func (m *Machine) failCallAndTask(c *call, f *journal.Failure) {
	text := m.errorForModel(c.task, f)
	c.mem.public = f.Public
	if c.child != nil && c.child.Failure == f {
		c.mem.public = fmt.Sprintf(textTaskFailed, c.child.Agent, f.Public)
		text = fmt.Sprintf(textTaskFailed, c.child.Agent, text)
	}
	m.settle(c, chat.Result{Outcome: chat.Failed, Text: text}, journal.Effect{}, f)
	if c.outer == nil && c.task.ending == nil {
		m.failTask(c.task, f)
	}
}

// refuseCall fails a call with a message for the model.
func (m *Machine) refuseCall(c *call, text string) {
	m.failCall(c, chat.Result{Text: text}, journal.Effect{}, nil)
}

// askForRetry fails a call, asks the model to correct it, and spends a retry from the retry budget
// with the given key, or else from its tool's. A tool that is FailWhenSpent and has none left just fails.
func (m *Machine) askForRetry(c *call, text, key string, cause *journal.Failure) {
	tool := m.tool(c)
	justFails := c.outer == nil && tool != nil && tool.FailWhenSpent &&
		c.task.retriesSpent[c.Name] >= countOrDefault(tool.Retries, defaultCorrections)
	if !justFails && c.outer == nil && cause == nil {
		text += textCorrect
	}
	m.failCall(c, chat.Result{Text: text}, journal.Effect{Retry: !justFails, Budget: key}, cause)
}

// failCall fails a call without ending its agent, and tells the model if it is going in circles.
func (m *Machine) failCall(c *call, r chat.Result, effect journal.Effect, cause *journal.Failure) {
	t, tool := c.task, m.tool(c)
	r.Outcome = chat.Failed
	if len(r.Text)+len(r.Details) > maxResult {
		r.Text, r.Details = headAndTail(r.Text, defaultResultBytes), nil
	}
	switch {
	case c.outer != nil:
		effect.Disable = false
	case !t.disabledTools[c.Name] &&
		(effect.Disable || tool != nil && reached(t.failureStreaks[c.Name]+1, tool.DisableAfter)):
		effect.Disable, effect.Retry = true, false
		r.Text = strings.TrimSuffix(r.Text, textCorrect) + fmt.Sprintf(textNowDisabled, c.Name)
	default:
		effect.Repeat = m.failureID(c, r.Text)
		if t.sameFailures[effect.Repeat] >= 2 {
			r.Text += textRepeated
		}
	}
	m.settle(c, r, effect, cause)
}

func (m *Machine) interruptCall(c *call, text string) {
	m.settle(c, chat.Result{Outcome: chat.Interrupted, Text: text}, journal.Effect{}, nil)
}

// settle gives a call its one result. reported lists the tasks that the result tells of.
func (m *Machine) settle(c *call, r chat.Result, effect journal.Effect, cause *journal.Failure, reported ...string) {
	m.closeNested(c)
	r.CallID, r.Name, r.Text = c.ID, c.Name, toValidUTF8(r.Text)
	if c.changed && c.approved && c.outer == nil && !sameJSON(c.agreed, c.Args) {
		r.Args = c.agreed
	}
	if c.child != nil {
		reported = []string{c.child.ID}
	}
	e := journal.Event{Kind: journal.CallSettled, Result: &r, Failure: cause, Reported: reported}
	e.Ran = c.mem.ran && r.Outcome != chat.Success && effect.Unknown == ""
	if c.mem.public != "" && strings.TrimSuffix(r.Text, textRepeated) != c.mem.public {
		e.Public = toValidUTF8(c.mem.public)
	}
	if r.Outcome == chat.Success {
		e.Notes = m.instruct(c, &r, c.mem.notes)
	}
	if m.checked.call == c {
		effect.Early, effect.Hooked = m.checked.early, m.checked.hooked
		effect.TimedOut = m.checked.timedOut && r.Outcome != chat.Success
	}
	e.Notes = m.noteCalled(c, e.Notes)
	if effect != (journal.Effect{}) {
		e.Effect = new(effect)
	}
	m.emit(c.task, c, e)
	if c.detached {
		m.tellOutcome(c)
	}
	m.touchCall(c)
	m.releaseHeld(c.task)
}

const subagentKeyPrefix = "task:"

// retryKeyOf names the retry budget of a call that does not use its tool's.
func (m *Machine) retryKeyOf(c *call) string {
	if c.child != nil {
		return subagentKeyPrefix + c.child.Agent
	}
	if s := m.scope(c.task); c.outer == nil && s != nil && m.tool(c) == nil && !s.offered(c.Name) {
		return unknownToolsKey
	}
	return ""
}

// retryBudgetFailure returns the failure of a retry budget that t's last turn overdrew, or nil.
func (m *Machine) retryBudgetFailure(t *Task) *journal.Failure {
	for _, c := range t.lastRetried {
		setting, what := 0, fmt.Sprintf("tool '%s'", c.Name)
		if tool := m.tool(c); tool != nil {
			setting = tool.Retries
		} else if c.retryKey() == unknownToolsKey {
			what = "unknown " + what
		} else if c.child != nil {
			if s := m.scope(c.child); s != nil {
				setting = s.Terms.Retries
			}
			what = fmt.Sprintf("subagent '%s'", c.child.Agent)
		}
		if tries := t.retriesSpent[c.retryKey()]; tries > countOrDefault(setting, defaultCorrections) {
			f := newFailure(t, journal.ToolFailure,
				fmt.Errorf("%s has no retries left after failing on %d turn(s)", what, tries))
			last, _, _ := strings.Cut(c.result.Text, textCorrect)
			if c.failure != nil {
				last, f.Err, f.Stack = c.failure.Message, c.failure, c.failure.Stack
			}
			f.Message += ": " + last
			return f
		}
	}
	return nil
}

// digest returns a short name for a list of texts.
func digest(texts ...string) string {
	h := sha256.New()
	var part []byte
	for _, text := range texts {
		part = append(strconv.AppendInt(part[:0], int64(len(text)), 10), ':')
		part = append(part, text...)
		h.Write(part)
	}
	return hex.EncodeToString(h.Sum(nil)[:12])
}
