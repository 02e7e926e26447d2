package machine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// LateLetter returns the letter that gives a tool's outcome to the run's next owner, for a
// process that can no longer record it. It returns false if the tool did not finish.
func (s *Step) LateLetter(o *Outcome) (journal.Letter, bool) {
	late := &journal.LateResult{Task: s.Task(), Call: s.Call(), Attempt: s.Attempt}
	late.Result = chat.Result{Outcome: chat.Failed, Text: toValidUTF8(o.Text), Details: storable(o.Details)}
	switch {
	case s.Op != RunTool, s.IsFunction():
		return journal.Letter{}, false
	case o.Signal == OK || o.Signal == Skip:
		late.Result.Outcome, late.Result.Files, late.Notes = chat.Success, o.Files, o.Notes
	case s.cancelledFor != 0 || o.TimedOut || o.Stage < InBody:
		return journal.Letter{}, false
	case o.Signal == Fail || o.Signal == Retry:
		late.Retry = o.Signal == Retry
	case o.Signal == Error:
		late.Result.Text, late.Failure = o.Failure.Public, o.Failure
	default:
		return journal.Letter{}, false
	}
	late.Result.CallID, late.Result.Name = s.Call(), s.Tool.Name
	late.Ran = s.ran(o)
	return journal.Letter{ID: fmt.Sprintf("result %s/%s#%d", late.Task, late.Call, late.Attempt), Late: late}, true
}

// readLate takes in the result of a call that an earlier owner finished.
func (m *Machine) readLate(letter string, late *journal.LateResult) {
	t := m.tasks[late.Task]
	c := m.calls[callKey{t, late.Call}]
	e := journal.Event{Kind: journal.LetterRead, Letter: letter}
	unsettled := c != nil && c.state == running && c.attempt == late.Attempt
	switch u := m.unknownOf(t, late.Call); {
	case unsettled && c.mem.step != nil: // which has yet to report, or to be found lost
		m.leftLetter = true
	case unsettled:
		m.causes.note(LateResult, t.ID, c.ID)
		m.settleLate(c, late)
		m.emit(nil, nil, e)
	case u != nil && u.result == nil && !u.ran:
		e.Call, e.Result, e.Ran = late.Call, &late.Result, late.Ran && late.Result.Outcome != chat.Success
		m.emit(t, nil, e)
		m.tellLate(t, e.Result)
		m.supplyRepeat(u)
	default: // it is on record after all, or was run again
		m.emit(nil, nil, e)
	}
}

// LeftLetter reports whether a letter has been left unread since it was last called. Letters must then be read again.
func (m *Machine) LeftLetter() (left bool) {
	left, m.leftLetter = m.leftLetter, false
	return left
}

// settleLate gives its result to a call that has not been found to be lost yet.
func (m *Machine) settleLate(c *call, late *journal.LateResult) {
	c.mem.ran = late.Ran
	switch r := late.Result; {
	case r.Outcome == chat.Success:
		c.mem.notes = maps.Clone(late.Notes)
		m.succeedCall(c, r.Text, r.Files)
	case late.Failure != nil:
		m.failCallAndTask(c, metBy(c.task, late.Failure))
	case late.Retry:
		m.askForRetry(c, withDetails(r.Text, r.Details), "", nil)
	default:
		m.failCall(c, r, journal.Effect{}, nil)
	}
}

// tellLate tells t, or the nearest task above it that can still listen, how an interrupted call came out.
func (m *Machine) tellLate(t *Task, r *chat.Result) {
	for t != nil && !t.listens() {
		t = t.parent
	}
	if t == nil {
		return
	}
	m.tellResult(t, textLateResult, r)
	m.touchTask(t)
}

// listens reports whether t has a model that can be told something.
func (t *Task) listens() bool { return t.ending == nil && t.phase != ended && t.function == nil }

// tellResult gives t's model a result in a message, since the history has something else in its place.
// format takes the call's id, its tool, the outcome and the text.
func (m *Machine) tellResult(t *Task, format string, r *chat.Result) {
	shown, _ := withEdits(chat.Message{Parts: []chat.Part{{Result: r}}})
	text, size := withDetails(shown.Parts[0].Result.Text, r.Details), defaultResultBytes
	if s := m.scope(t); s != nil {
		size = s.resultBytes()
	}
	if size > 0 {
		text = shorten(text, size)
	}
	if len(r.Files) > 0 {
		text += fmt.Sprintf(textFilesLeftOut, len(r.Files))
	}
	text = fmt.Sprintf(format, r.CallID, r.Name, r.Outcome, text)
	m.emit(t, nil, journal.Event{Kind: journal.TaskTold, Text: text, Injected: true})
}

// supplyRepeat answers a parked repeat of a call that turned out to have succeeded.
func (m *Machine) supplyRepeat(u *unknownEffect) {
	parked := m.pendingIn(func(c *call) bool { return c.repeats && m.repeatedBy(c) == u && u.answers(c) })
	i := slices.IndexFunc(parked, func(p journal.Pending) bool { return p.Kind == journal.NeedsApproval })
	if i >= 0 {
		m.decide([]journal.Decision{{ID: parked[i].ID, Verdict: journal.Supply, Text: u.result.Text, Files: u.result.Files}})
	}
}

// lateResult folds the result of a call that had been interrupted with its effect unknown.
// If it failed after its tool had done its work, the same call again is still a repeat.
func (s *State) lateResult(e *journal.Event, t *Task) {
	u := s.unknownOf(t, e.Call)
	if e.Result.Outcome == chat.Success {
		u.result, u.told = e.Result, t.listens()
	} else if !e.Ran {
		s.forgetUnknown(func(other *unknownEffect) bool { return other == u })
	}
}
