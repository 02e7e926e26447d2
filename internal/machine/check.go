package machine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// check reports an event that cannot follow those before it. It holds a journal to all that
// the machine takes for granted, so that a damaged one is refused and not acted on.
func (s *State) check(e *journal.Event, t *Task, c *call) error {
	alive := t != nil && t.phase != ended
	open := alive && c.isUnparked()
	var ok bool
	switch e.Kind {
	case journal.RunStarted:
		ok = e.Run != nil && wellFormedEarlier(e.Run.Earlier) && (e.Run.Previous == "" || e.Run.Previous != e.Run.ID)
	case journal.RunResumed, journal.RunQueued, journal.RunOrphaned:
		ok = s.Resumable()
	case journal.RunForked:
		ok = s.Resumable() && s.Run.Fork != nil
	case journal.TurnGivenUp:
		ok = s.Resumable() && s.tookOver
	case journal.RunHandingOver:
		ok = alive && t == s.Root && !s.handingOver
	case journal.RunHandedOver:
		ok = alive && t == s.Root && s.handingOver && e.Next != ""
	case journal.CallCarried:
		ok = alive && t == s.Root && (c == nil || c == spentID) && e.Call != "" && e.Nested != nil &&
			e.Origin != nil
	case journal.LetterRead:
		ok = s.Root != nil && (e.Result == nil || s.unknownOf(t, e.Call) != nil)
	case journal.RunEnded:
		ok = s.Root != nil && s.canEnd(e.Status)
	case journal.RunStopping:
		ok = e.Failure != nil
	case journal.TaskStarted:
		ok = e.Start != nil && !alive && wellFormed(e.Start.Messages) && s.canStart(e, t)
	case journal.TaskPrepared, journal.TaskTold, journal.CompactionAsked:
		ok = alive
	case journal.TaskChanged:
		ok = alive && e.Status != journal.Completed && e.Status != journal.Failed && e.Status != journal.Cancelled
	case journal.TaskEnding:
		ok = alive && isEnd(e.Status, e.Failure) && e.Force >= journal.Soft && e.Force <= journal.Hard
	case journal.TaskEnded:
		ok = alive && isEnd(e.Status, e.Failure) && t.hasNothingOpen()
	case journal.TaskReopened:
		ok = s.canReopenTask(t)
	case journal.RetryAsked:
		ok = alive && t.function != nil
	case journal.CallReopened:
		ok = alive && s.canReopenCall(t, c)
	case journal.ToolsAdded:
		ok = s.Root != nil
	case journal.PieceStored:
		ok = e.Piece != nil
	case journal.RequestChanged:
		ok = alive && t.phase == requesting && e.Sent != nil
	case journal.Requested, journal.RequestFailed:
		ok = alive && t.openCalls == 0 && (e.NoFiles == nil || e.Failure != nil)
	case journal.SummaryRequested:
		ok = alive && t.openCalls == 0 && e.Sent != nil && e.Sent.Summary != nil
	case journal.Summarized:
		ok = alive && t.summary != nil && t.summary.request != nil
	case journal.Compacted:
		ok = alive && t.openCalls == 0 && e.Compaction != nil
	case journal.Replied:
		ok = alive && t.openCalls == 0 && e.Reply != nil && s.freshCalls(t, e.Reply.Parts)
	case journal.CallNested:
		ok = alive && c == nil && e.Nested != nil && s.calls[callKey{t, e.Nested.In}].isUnparked()
	case journal.CallStarted:
		ok = open && c.child == nil && t.question != c || alive && opensFunction(e, t)
	case journal.CallRetrying:
		ok = open && c.state == running && e.Retry != nil
	case journal.CallWaiting:
		ok = open && c.state == running && e.Wait != nil && s.canWait(c, e.Wait)
	case journal.CallParked:
		ok = open && c.state == running && e.Pending != nil && s.byPendingID[e.Pending.ID] == nil &&
			(e.Pending.Kind == journal.NeedsAnswer) == (e.Pending.Question != nil)
	case journal.CallNotified:
		ok = alive && c != nil && c.state == parked
	case journal.Granted, journal.GrantWithdrawn:
		ok = s.Root != nil && e.Grant != nil
	case journal.CallDecided:
		ok = alive && c != nil && e.Decision != nil && s.byPendingID[e.Decision.ID] == c
	case journal.CallSettled:
		ok = open && e.Result != nil && !slices.ContainsFunc(c.inner, (*call).isOpen)
	default:
		return errors.New("is of no known kind")
	}
	switch {
	case e.Seq != s.Seq+1:
		return fmt.Errorf("is numbered %d", e.Seq)
	case !ok, (s.Run == nil) != (e.Kind == journal.RunStarted), !s.allUnder(t, e.Reported):
		return errors.New("does not fit the events before it")
	}
	return nil
}

// isUnparked reports whether c, which may be nil, is open and waits for no decision of its own.
func (c *call) isUnparked() bool { return c != nil && c.state != settled && c.state != parked }

// isEnd reports whether a task can end in this way.
func isEnd(status journal.Status, f *journal.Failure) bool {
	if f == nil {
		return status == journal.Completed
	}
	return status == journal.Failed || status == journal.Cancelled
}

func (s *State) canEnd(status journal.Status) bool {
	if !s.Resumable() {
		return status == s.Root.Status
	}
	return status == journal.Suspended || status == journal.Failed && s.Stop != nil
}

func (s *State) canStart(e *journal.Event, t *Task) bool {
	if e.Task == journal.Root {
		return t == nil && e.Start.Parent == "" && e.Start.Key == ""
	}
	parent := s.tasks[e.Start.Parent]
	byEarlierCall := e.Origin != nil && parent != nil && parent == s.Root && e.Start.Key == ""
	return e.Task != "" && (byEarlierCall || s.calls[callKey{parent, e.Start.Call}].isUnparked()) &&
		(t == nil || t.parent == parent && t.host == nil && t.awaiter == nil && e.Start.Key == "")
}

func (s *State) canWait(c *call, w *journal.Wait) bool {
	switch t := c.task; {
	case oneIf(w.Task != "")+oneIf(w.Question != "")+oneIf(w.Tasks != nil)+oneIf(w.Nested) != 1:
		return false
	case w.Nested || c.outer != nil:
		return w.Nested
	case w.Tasks != nil:
		return s.allUnder(t, w.Tasks.IDs)
	case w.Task != "":
		return s.allUnder(t, []string{w.Task}) && s.tasks[w.Task].awaiter == nil
	default:
		return t.parent != nil && t.host == nil && t.question == nil
	}
}

// allUnder reports whether each id names a task that t delegated.
func (s *State) allUnder(t *Task, ids []string) bool {
	return !slices.ContainsFunc(ids, func(id string) bool {
		child := s.tasks[id]
		return t == nil || child == nil || child.parent != t || child.host != nil
	})
}

// freshCalls reports whether each call in a reply has an id of its own.
func (s *State) freshCalls(t *Task, parts []chat.Part) bool {
	ids := map[string]bool{}
	for _, p := range parts {
		if p.Call == nil {
			continue
		}
		if p.Call.ID == "" || ids[p.Call.ID] || s.calls[callKey{t, p.Call.ID}] != nil {
			return false
		}
		ids[p.Call.ID] = true
	}
	return true
}

// wellFormed reports whether the tool messages of a history hold results and nothing else.
func wellFormed(history []chat.Message) bool {
	return !slices.ContainsFunc(history, func(m chat.Message) bool {
		return m.Role == chat.Tool &&
			(len(m.Parts) == 0 || slices.ContainsFunc(m.Parts, func(p chat.Part) bool { return p.Result == nil }))
	})
}

func wellFormedEarlier(earlier *journal.Earlier) bool {
	return earlier == nil || !slices.ContainsFunc(earlier.Tasks, func(t journal.Task) bool {
		return t.ID == "" || t.ID == journal.Root || !isEnd(t.Status, t.Failure) || !wellFormed(t.Messages)
	})
}
