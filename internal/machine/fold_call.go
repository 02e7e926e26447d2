package machine

import (
	"cmp"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

func (s *State) callWaiting(e *journal.Event, c *call) {
	t := c.task
	c.wait = e.Wait
	c.forgetShown()
	switch {
	case c.wait.Task != "":
		c.child = s.tasks[c.wait.Task]
		c.child.awaiter = c
		t.unawaited -= oneIf(c.child.phase != ended)
	case c.wait.Question != "":
		t.questions++
		t.question, t.reported = c, false
		t.parent.asking = append(t.parent.asking, t)
	case c.wait.Tasks != nil && c.wait.Tasks.Seconds > 0:
		c.waitDeadline = e.Time.Add(time.Duration(c.wait.Tasks.Seconds*float64(time.Second)) - s.timeStopped)
	}
	s.setState(c, waiting)
}

// forgetShown stops an approval from being checked against what was shown, which the call's own body may have changed.
func (c *call) forgetShown() {
	c.preview = nil
	if c.approved {
		c.subject = nil
	}
}

func (s *State) callStarted(e *journal.Event, c *call) {
	c.attempt++
	c.waived, c.woken = e.Waived, false
	if c.attempt == 1 && !c.isFunction() {
		c.task.count(e, chat.Usage{ToolCalls: 1})
	}
	if d := c.decision; d != nil && d.Grant != "" && e.Origin == nil && s.grant(d.Grant) == nil {
		c.granted = false // it has been withdrawn since
	}
	c.decision, c.wait, c.repeats = nil, nil, s.repeatedBy(c) != nil
	s.setState(c, running)
}

func (s *State) callParked(e *journal.Event, c *call) {
	p := e.Pending
	c.pending, c.ran = p, e.Ran
	c.toNotify, c.notified = e.Untold, false
	c.forgetShown()
	c.granted = c.granted && p.Kind == journal.NeedsAnswer
	c.approved = c.approved && p.Kind == journal.NeedsAnswer // an approval covers the whole of the tool's work
	s.everParked = append(s.everParked, p)
	setKey(&s.byPendingID, p.ID, c)
	s.setState(c, parked)
}

func (s *State) callDecided(d *journal.Decision, c *call) {
	s.byPendingID[d.ID] = nil
	c.wakeFunctions()
	s.setState(c, unstarted)
	if p := c.pending; p.Kind == journal.NeedsAnswer && !p.Live { // whatever was decided goes to its tool
		c.answer = &Answer{Question: p.Question, Decision: d}
		return
	}
	c.decision = d
	c.approved, c.edited, c.agreed = d.Verdict == journal.Approve, d.Args != nil, d.Args
	if d.Grant != "" {
		c.approved, c.granted = false, true
	}
	c.changed = c.changed || c.edited
	if !c.edited {
		c.agreed, c.preview, c.subject = c.pending.Args, c.pending.Preview, c.pending.Subject
	}
}

// retryFailures has what failed or was cut short inside a call go on in its next attempt, from where it had got to.
func (c *call) retryFailures() {
	if c.isFunction() {
		c.markRetryable(false)
		return
	}
	for _, in := range c.inner {
		if in.state == settled && (in.result.Outcome == chat.Failed || in.result.Outcome == chat.Interrupted) {
			in.retryable = in.retryable || !in.isUnsure()
		}
	}
	for _, t := range c.runs {
		t.retryable = t.retryable || t.unfinished() && t.Status != journal.Completed
	}
}

func (s *State) callSettled(e *journal.Event, c *call) {
	t := c.task
	c.result, c.effect, c.failure = e.Result, cmp.Or(e.Effect, &noEffect), e.Failure
	c.ran = e.Ran
	c.counted = e.IsFailure() && e.Result.Outcome == chat.Failed // a repeat does not undo an unknown effect
	s.setState(c, settled)
	if c.isUnsure() {
		setKey(&t.unsureCalls, c.ID, true)
	}
	if c.outer != nil && t.function == nil && c.mayHaveTakenEffect() {
		setKey(&t.nestedTools, c.Name, true)
	}
	if e.Notes != nil {
		t.notes = append(t.notes, e.Notes)
	}
	if c.child != nil && c.child.awaiter == c {
		c.child.awaiter = nil
		t.unawaited += oneIf(c.child.phase != ended)
	}
	if t.question == c {
		t.question = nil
		t.parent.asking = slices.DeleteFunc(t.parent.asking, func(asker *Task) bool { return asker == t })
	}
	if e.Origin == nil { // or else the run began with them
		s.trackUnknown(c)
	}
	if c.detached {
		t.unheard = append(t.unheard, c)
	}
	if c.isFunction() {
		s.functionSettled(t)
	}
	if c.outer != nil || c.detached || c.isFunction() {
		return
	}
	t.tally(c)
	t.openCalls--
	if t.openCalls == 0 {
		s.closeReply(t)
	}
}

var noEffect journal.Effect

// trackUnknown notes the unknown effect that a settled call leaves, or makes good.
func (s *State) trackUnknown(c *call) {
	if c.effect.Unknown != "" || c.ran && c.failure != nil { // an error does not tell a model that the tool did its work
		s.addUnknownOf(c)
	}
	if c.effect.Resolves != "" {
		repeated := s.repeatedBy(c)
		s.forgetUnknown(func(u *unknownEffect) bool { return u == repeated })
	}
}

// tally counts a call's success or failure against its tool.
func (t *Task) tally(c *call) {
	switch c.result.Outcome {
	case chat.Success:
		delete(t.failureStreaks, c.Name)
	case chat.Failed:
		setKey(&t.failureStreaks, c.Name, t.failureStreaks[c.Name]+1)
	}
	if c.effect.Disable {
		setKey(&t.disabledTools, c.Name, true)
	}
	if key := c.effect.Repeat; key != "" {
		setKey(&t.sameFailures, key, t.sameFailures[key]+1)
		if t.sameFailures[key] > 1 {
			t.looping = c.Name
		}
	}
}

func (c *call) retryKey() string { return cmp.Or(c.effect.Budget, c.Name) }

// closeReply puts a turn's results into the history, and settles each retry budget once.
func (s *State) closeReply(t *Task) {
	t.Messages = append(t.Messages, t.results())
	charged := map[string]bool{}
	for _, c := range t.replyCalls {
		if key := c.retryKey(); c.effect.Retry && !charged[key] {
			charged[key] = true
			setKey(&t.retriesSpent, key, t.retriesSpent[key]+1)
			t.lastRetried = append(t.lastRetried, c)
		}
		t.unsentFailure = t.unsentFailure || c.failure != nil || c.result.Outcome == chat.Interrupted
	}
	for _, c := range t.replyCalls {
		if c.result.Outcome == chat.Success {
			delete(t.retriesSpent, c.retryKey())
			delete(t.retriesSpent, c.Name) // a delegation has its subagent's budget, and its tool's for bad arguments
		}
		if !t.unsentFailure { // or else it may be reopened
			s.calls[callKey{t, c.ID}] = spentID
		}
	}
	t.replyCalls = nil
	s.setPhase(t, ready)
}
