package machine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A conversation can go on while calls wait. The next turn then takes them over in three steps, so that
// no crash leaves a call in two runs that could both start it, or in none:
//
//  1. The old turn records RunHandingOver, after which nothing in it can start or be decided.
//  2. The new turn is created, with a copy of the events of the open calls and tasks.
//  3. The old turn records RunHandedOver, and ends.
//
// Whoever finds a run between 1 and 3 does what is left. The root's own open calls get placeholders in
// its history, and go on detached from it: their results reach the model as messages.

// ErrHandingOver is why a run between those steps refuses orders.
var ErrHandingOver = errors.New("its parked calls are passing to the conversation's next turn")

// CanHandOver reports whether the run has open calls or tasks that a next turn could take over.
// They include those that have been decided, and have yet to run.
func (s *State) CanHandOver() bool {
	return s.Resumable() && s.Root.ending == nil && (s.handingOver || !s.Root.hasNothingOpen())
}

// LabelsToTakeOver returns the labels of a next turn that takes the run's calls over, or why it may not. The calls
// must run as what they were shown as: by the same agent, for the same people, and on the same files.
func (s *State) LabelsToTakeOver(next *journal.RunStart) (map[string]string, error) {
	was, labels := s.Run.Labels, maps.Clone(next.Labels)
	if was[LabelCaller] != "" && labels[LabelCaller] == "" {
		setKey(&labels, LabelCaller, was[LabelCaller])
	}
	switch {
	case s.Root.function != nil:
		return nil, fmt.Errorf("the calls that wait in run %s are those of a plan, which cannot answer meanwhile", s.Run.ID)
	case next.Agent != s.Run.Agent:
		return nil, fmt.Errorf("the calls that wait in run %s are those of agent %q", s.Run.ID, s.Run.Agent)
	case !maps.Equal(UserLabels(was), UserLabels(labels)), was[LabelCaller] != labels[LabelCaller]:
		return nil, fmt.Errorf("the calls that wait in run %s were made with other labels", s.Run.ID)
	case was[LabelFile] != labels[LabelFile], was[LabelRoot] != labels[LabelRoot]:
		return nil, fmt.Errorf("the calls that wait in run %s were made with another agent file or root", s.Run.ID)
	}
	return labels, nil
}

// HandingOver reports whether the run has done the first step, and not the last.
func (s *State) HandingOver() bool { return s.handingOver && s.Resumable() }

// BeginHandOver is the first step.
func (m *Machine) BeginHandOver(now time.Time) {
	m.now = now
	if !m.handingOver {
		m.emit(m.Root, nil, journal.Event{Kind: journal.RunHandingOver})
	}
}

// EndHandOver is the last step. The machine must not be used again.
func (m *Machine) EndHandOver(now time.Time, next string) {
	m.now = now
	for _, p := range m.Pending() {
		c := m.byPendingID[p.ID]
		carry := &journal.Decision{ID: p.ID, Verdict: journal.Carry}
		m.emit(c.task, c, journal.Event{Kind: journal.CallDecided, Decision: carry})
	}
	m.emit(m.Root, nil, journal.Event{Kind: journal.RunHandedOver, Next: next})
	end := journal.Event{Kind: journal.TaskEnded, Status: journal.Completed}
	if m.Root.phase != answered {
		end.Status = journal.Cancelled
		end.Failure = newFailure(m.Root, journal.Cancellation, fmt.Errorf("run %s has taken over its parked calls", next))
	}
	m.emit(m.Root, nil, end)
	m.emit(nil, nil, journal.Event{Kind: journal.RunEnded, Status: end.Status, Failure: end.Failure})
}

// detachCalls folds the first step.
func (s *State) detachCalls(t *Task) {
	s.handingOver = true
	if t.openCalls > 0 {
		t.Messages = append(t.Messages, t.resultsOrPlaceholders())
		for _, c := range t.replyCalls {
			if c.isOpen() {
				c.detached, c.place = true, len(t.detached)
				t.detached = append(t.detached, c)
			}
		}
		t.replyCalls, t.openCalls = nil, 0
		s.setPhase(t, ready)
	}
	t.deliver()
}

func (t *Task) resultsOrPlaceholders() chat.Message {
	m := chat.Message{Role: chat.Tool}
	for _, c := range t.replyCalls {
		placeholder := &chat.Result{CallID: c.ID, Name: c.Name, Outcome: chat.Open, Text: textStillOpen}
		m.Parts = append(m.Parts, chat.Part{Kind: chat.KindResult, Result: cmp.Or(c.result, placeholder)})
	}
	return m
}

// handedOver folds the last step. The tasks that go on in the next turn keep their status in this one.
func (s *State) handedOver(e *journal.Event) {
	s.Root.walk(func(t *Task) {
		if t.openCalls > 0 {
			t.Messages = append(t.Messages, t.resultsOrPlaceholders())
		}
		t.replyCalls, t.detached, t.openCalls, t.liveChildren = nil, nil, 0, 0
	})
	for _, t := range s.subagentTasks {
		if t.phase != ended {
			t.phase, t.Ended = ended, e.Time
		}
	}
}

// Carried returns the events with which the next turn begins, given the run's journal up to the first step.
func (s *State) Carried(events []journal.Event) (carried []journal.Event) {
	here := &journal.Origin{Run: s.Run.ID, Nonce: s.Run.Nonce}
	calls := map[string]bool{}
	for _, c := range s.Root.openDetached() {
		carried = append(carried, journal.Event{
			Kind: journal.CallCarried, Task: journal.Root, Call: c.ID, Origin: cmp.Or(c.origin, here),
			Nested: &journal.Nested{Tool: c.Name, Args: c.Args},
		})
		for open := []*call{c}; len(open) > 0; open = slices.Concat(open[1:], open[0].inner) {
			calls[open[0].ID] = true
		}
	}
	for _, e := range events {
		t := s.tasks[e.Task]
		switch {
		case e.Kind == journal.ToolsAdded: // an open call may be of such a tool
			e.Origin = cmp.Or(e.Origin, here)
			carried = append(carried, e)
		case t == nil, e.Kind == journal.RunStopping, e.Kind == journal.LetterRead, e.Kind == journal.CallCarried:
		case t == s.Root && calls[e.Call], t != s.Root && t.goesOn():
			e.Origin, e.Spent = cmp.Or(e.Origin, here), nil
			if e.Reply != nil { // what it cost stays with the turn that paid
				e.Reply = clone(e.Reply)
				e.Reply.Usage = chat.Usage{}
			}
			carried = append(carried, e)
		}
	}
	return carried
}

// goesOn reports whether a subagent's task is, or is under, one that the root has yet to hear the end of.
func (t *Task) goesOn() bool {
	for t.parent.parent != nil {
		t = t.parent
	}
	if t.host != nil {
		return t.host.outermost().isOpen()
	}
	return !t.collected()
}

// NamesOldTask reports whether the run's events name a task of an earlier turn, so that it needs all of its past.
func (s *State) NamesOldTask() bool { return s.namesOldTask }

// takeOverCalls is the second step.
func (m *Machine) takeOverCalls(carried []journal.Event) {
	for _, e := range carried {
		m.addNamedTasks(&e)
		t := m.tasks[e.Task]
		m.emit(t, m.calls[callKey{t, e.Call}], e)
	}
	m.recallNotifiers()
	m.touchTree(m.Root)
}

func (s *State) callCarried(e *journal.Event, t *Task) {
	c := &call{
		Call: &chat.Call{ID: e.Call, Name: e.Nested.Tool, Args: e.Nested.Args},
		task: t, place: len(t.detached), detached: true, origin: e.Origin,
	}
	s.calls[callKey{t, c.ID}] = c
	t.detached = append(t.detached, c)
	s.updateLoad(c)
}

func (t *Task) openDetached() []*call {
	return slices.DeleteFunc(slices.Clone(t.detached), func(c *call) bool { return !c.isOpen() })
}

// tellOutcome gives the model the result of a detached call.
func (m *Machine) tellOutcome(c *call) {
	m.tellResult(c.task, textNowSettled, c.result)
}

// twinWaits reports whether a call of this turn is the same as one from an earlier turn that, as far as the
// model knows, still waits.
func (m *Machine) twinWaits(c *call) bool {
	if !m.tookOver || c.origin != nil || c.task.carried || c.attempt > 0 {
		return false
	}
	twin := func(other *call) bool { return other.origin != nil && other.identity() == c.identity() }
	return slices.ContainsFunc(slices.Concat(m.Root.openDetached(), m.Root.unheard), twin) || len(m.pendingIn(twin)) > 0
}

// Answer returns the root's answer: that of a completed run, or of a turn that still waits for calls that it took over.
func (s *State) Answer() (output string, partial bool) {
	if root := s.Root; root.Status == journal.Completed || s.tookOver && root.phase == answered && root.ending == nil {
		return root.Output, root.Partial
	}
	return "", false
}
