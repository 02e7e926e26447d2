package machine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

func (t *Task) setStatus(status journal.Status, now time.Time) {
	t.Status = status
	switch runs, ran := status == journal.Running || status == journal.Retrying, !t.clockStarted.IsZero(); {
	case ran && !runs:
		t.elapsed += now.Sub(t.clockStarted)
		t.clockStarted = time.Time{}
	case runs && !ran:
		t.clockStarted = now
		if t.Started.IsZero() {
			t.Started = now
		}
	}
}

func (t *Task) setReported(told bool) {
	if t.phase == ended && t.host == nil && t.parent != nil {
		t.parent.unread += oneIf(t.reported) - oneIf(told)
	}
	t.reported = told
}

// count counts what an event spent. A copy from an earlier turn counts only against t's own limits.
func (t *Task) count(e *journal.Event, u chat.Usage) {
	t.spent.Add(u)
	if e.Origin == nil {
		t.spendOnBudgets(u)
	}
}

// spendOnBudgets counts usage as t's, and against every budget that covers t, but not against its own limits.
func (t *Task) spendOnBudgets(u chat.Usage) {
	t.Usage.Add(u)
	for inItem := false; t != nil; t = t.parent {
		if t.share != nil {
			t.share.usage.Add(u)
			t.share.inItems += u.Requests * oneIf(inItem)
		}
		inItem = inItem || t.Item > 0
	}
}

func (s *State) taskStarted(e *journal.Event, t *Task) {
	start := e.Start
	parent := s.tasks[start.Parent]
	if t == nil {
		t = s.addTask(journal.Task{ID: e.Task, Agent: start.Agent, Made: start.Made}, parent)
		t.historyUnloaded = start.Earlier
	} else {
		t.setReported(true)
	}
	s.namesOldTask = s.namesOldTask || start.Earlier
	if start.Earlier || t.Created.IsZero() { // an event may have named the task already, without saying more
		t.Agent, t.Made, t.Created = start.Agent, start.Made, e.Time
		t.Path = path(parent, t.Agent)
	}
	t.assignment = assignment{startSeq: s.Seq}
	t.carried = t.carried || e.Origin != nil
	t.Background = start.Background
	t.Output = ""
	t.Partial = false
	t.Failure = nil
	t.Ended = time.Time{}
	t.Messages = slices.Concat(t.Messages, start.Messages)
	t.openedAt = t.position(len(t.Messages))
	if n := len(start.Messages); n > 0 {
		t.Description = start.Messages[n-1].Text()
	}
	s.reserveIDs(t, start.Messages)
	t.key, t.Item, t.unsentFailure = start.Key, start.Item, false
	if t.key != "" {
		t.host = s.calls[callKey{parent, start.Call}]
		t.host.runs, t.hostAttempt = append(t.host.runs, t), t.host.attempt
		t.depth -= oneIf(t.host.isFunction())
	}
	t.setStatus(journal.Queued, e.Time)
	s.setPhase(t, ready)
	if parent == nil {
		s.Root, t.share = t, new(share)
		s.takeOver(s.Run.Earlier)
		return
	}
	if !t.listed {
		t.listed = true
		s.subagentTasks = append(s.subagentTasks, t)
	}
	s.enlist(t)
}

// enlist counts a subagent as live. One that a tool runs is the root of a tree, whose Budget then holds.
func (s *State) enlist(t *Task) {
	t.parent.liveChildren++
	if t.host == nil {
		t.parent.unawaited++
		return
	}
	t.share = new(share)
	t.host.live++
	s.updateLoad(t.host)
}

func (s *State) addTask(d journal.Task, parent *Task) *Task {
	t := &Task{Task: d, parent: parent}
	t.Path = path(parent, t.Agent)
	if parent != nil {
		t.Parent = parent.ID
		t.depth = parent.depth + 1
		parent.adopt(t)
	}
	s.tasks[t.ID] = t
	return t
}

// path names an agent under a task, which is nil for the root.
func path(parent *Task, agent string) string {
	if parent == nil {
		return agent
	}
	return parent.Path + "/" + agent
}

func (t *Task) adopt(child *Task) {
	t.children = append(t.children, child)
	if child.Made != nil && t.madeAgent(child.Agent) == nil {
		t.madeAgents = append(t.madeAgents, child)
	}
}

// madeAgent returns the definition of a subagent that t made, or nil.
func (t *Task) madeAgent(name string) *journal.Made {
	for _, first := range t.madeAgents {
		if first.Agent == name {
			return first.Made
		}
	}
	return nil
}

// takeOver adopts the tasks and unknown effects of an earlier run.
func (s *State) takeOver(earlier *journal.Earlier) {
	if earlier == nil {
		return
	}
	for _, d := range earlier.Tasks {
		d.Usage, d.Attempts = chat.Usage{}, 0
		t := s.addTask(d, s.Root)
		t.phase, t.reported = ended, true
		s.reserveIDs(t, t.Messages)
	}
	for id, notes := range earlier.Notes {
		if t := s.tasks[id]; t != nil {
			t.notes = Notes{notes}
		}
	}
	for _, g := range earlier.Grants {
		s.addGrant(g)
	}
	for id, view := range earlier.Views {
		if t := s.tasks[id]; t != nil {
			t.view, t.inherited = view, view
			t.copiedCount = max(len(t.Messages)-oneIf(t == s.Root), 0) // the root has a new prompt too
		}
	}
	for _, identity := range earlier.UnknownEffects {
		s.addUnknown(identity, &unknownEffect{task: s.Root})
	}
}

// spentID stands for a call that has its result, and keeps its id from being used again.
var spentID = &call{state: settled}

func (s *State) reserveIDs(t *Task, history []chat.Message) {
	for _, m := range history {
		for _, c := range m.Calls() {
			if key := (callKey{t, c.ID}); s.calls[key] == nil { // or else it has been carried into this turn
				s.calls[key] = spentID
			}
			t.callCount++
		}
	}
}

func (s *State) taskEnded(e *journal.Event, t *Task) {
	t.deliver()
	t.Failure, t.Ended, t.counted = e.Failure, e.Time, e.IsFailure()
	if e.Status != journal.Completed {
		if t.phase == answered && !t.Partial {
			t.untaken = t.Output
		}
		t.Output, t.Partial = "", false
	}
	if t.function != nil && t.Output != "" {
		t.Messages = append(t.Messages, chat.Message{Role: chat.Assistant, Parts: []chat.Part{chat.TextPart(t.Output)}})
	}
	t.setStatus(e.Status, e.Time)
	s.setPhase(t, ended)
	if t.parent == nil {
		s.Stop, s.stoppedBy = nil, nil
		return
	}
	t.parent.liveChildren--
	t.reported = false
	if t.host != nil {
		t.host.live--
		s.updateLoad(t.host)
		return
	}
	t.parent.unread++
	t.parent.unawaited -= oneIf(t.awaiter == nil)
}

// deliver moves what the task was told into its history.
func (t *Task) deliver() {
	t.unheard = nil
	if len(t.pendingTexts) > 0 {
		m := chat.UserMessage(strings.Join(t.pendingTexts, "\n\n"))
		m.Injected = !t.pendingWords
		t.Messages = append(t.Messages, m)
		t.pendingTexts, t.pendingWords, t.unsentFailure = nil, false, false
	}
}

func (s *State) requested(e *journal.Event, t *Task) {
	if !t.requestCounted {
		t.deliver()
		s.forgetUnknown(func(u *unknownEffect) bool { return u.task == t && u.told })
		t.count(e, chat.Usage{Requests: 1})
	}
	if e.Sent != nil {
		t.sentWith(e.Sent.Setup)
	}
	t.due = "" // if it still was, there was nothing to compact
	t.requestCounted, t.lastRetried, t.Output, t.Partial = true, nil, "", e.Last
	t.Attempts++
	t.setStatus(journal.Running, e.Time)
	s.setPhase(t, requesting)
}

func (s *State) requestFailed(e *journal.Event, t *Task) {
	if e.Reply != nil {
		t.count(e, e.Reply.Usage)
	}
	if e.Answered {
		t.requestCounted = false
	}
	if e.Overflow != nil {
		s.noteOverflow(e.Overflow, t)
	}
	if e.NoFiles != nil {
		t.filesRefused(*e.NoFiles)
	}
	if e.Retry == nil {
		t.failedAttempts = 0
		s.setPhase(t, ready)
		return
	}
	t.failedAttempts, t.retryAt = t.failedAttempts+oneIf(!e.Retry.Free), e.Retry.At
	t.setStatus(journal.Retrying, e.Time)
	s.setPhase(t, backingOff)
}

func (s *State) replied(e *journal.Event, t *Task) {
	t.count(e, e.Reply.Usage)
	t.requestCounted, t.failedAttempts = false, 0
	m := e.Reply.Message()
	if len(m.Parts) > 0 {
		t.Messages = append(t.Messages, m)
	}
	t.measured(e.Reply.Usage)
	for i, made := range m.Calls() {
		c := &call{Call: made, task: t, place: i, origin: e.Origin}
		s.calls[callKey{t, c.ID}] = c
		t.replyCalls = append(t.replyCalls, c)
		s.updateLoad(c)
	}
	t.openCalls = len(t.replyCalls)
	t.callCount += len(t.replyCalls)
	switch {
	case t.openCalls > 0:
		s.setPhase(t, calling)
	case e.Failure != nil:
		t.corrections++
		s.setPhase(t, ready)
	case e.Reply.Stop == chat.Paused, len(t.pendingTexts) > 0:
		s.setPhase(t, ready)
	default:
		t.Output, t.corrections = cmp.Or(e.Text, m.Text()), 0
		s.setPhase(t, answered)
	}
}
