package machine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// Fold returns the state that a whole journal leaves.
func Fold(events []journal.Event) (*State, error) {
	s := new(State)
	for i := range events {
		if err := s.Apply(&events[i]); err != nil {
			return nil, err
		}
	}
	if s.Root == nil {
		return nil, fmt.Errorf("%w: it has no root task", journal.ErrDamaged)
	}
	return s, nil
}

// Apply folds the next event into the state. It reads no settings and decides nothing,
// so a journal reads the same after the rules change.
func (s *State) Apply(e *journal.Event) error {
	if e.Run != nil && e.Run.Version > journal.Version {
		return fmt.Errorf("%w: its format is %d, and this one reads up to %d", journal.ErrNewer, e.Run.Version,
			journal.Version)
	}
	s.addNamedTasks(e)
	t := s.tasks[e.Task]
	c := s.calls[callKey{t, e.Call}]
	if err := s.check(e, t, c); err != nil {
		return fmt.Errorf("%w: event %d (%s) %w", journal.ErrDamaged, s.Seq+1, e.Kind, err)
	}
	s.apply(e, t, c)
	return nil
}

func (s *State) apply(e *journal.Event, t *Task, c *call) {
	s.tookOver = s.tookOver || e.Origin != nil
	switch e.Kind {
	case journal.RunHandingOver:
		s.detachCalls(t)
	case journal.RunHandedOver:
		s.handedOver(e)
	case journal.RunForked:
		s.forked()
	case journal.CallCarried:
		s.callCarried(e, t)
	case journal.RunStarted:
		s.Run, s.Status, s.Created = e.Run, journal.Running, e.Time
		s.tasks, s.calls = map[string]*Task{}, map[callKey]*call{}
	case journal.RunResumed, journal.RunQueued, journal.RunOrphaned:
		s.resumed(e.Time.Sub(s.lastEventAt))
	case journal.RunStopping:
		s.Stop, s.stoppedBy = e.Failure, t
	case journal.RunEnded:
		s.Status = e.Status
	case journal.LetterRead:
		if e.Result != nil {
			s.lateResult(e, t)
		}
	case journal.TaskStarted:
		s.taskStarted(e, t)
	case journal.TaskPrepared:
		t.prepared = true
		t.limitsOutdated = false
		t.instructions = e.Text
		t.limits = e.Limits
	case journal.TaskChanged:
		t.setStatus(e.Status, s.clock(e))
		if e.Spent != nil {
			t.spendOnBudgets(*e.Spent)
		}
	case journal.TaskTold:
		t.pendingTexts = append(t.pendingTexts, e.Text)
		t.pendingWords = t.pendingWords || !e.Injected
		if t.phase == answered {
			s.setPhase(t, ready)
		}
	case journal.TaskEnding:
		t.ending, t.force = cmp.Or(t.ending, clone(e)), max(t.force, e.Force)
	case journal.TaskReopened:
		s.taskReopened(e, t)
	case journal.RetryAsked:
		t.function.markRetryable(true)
	case journal.CallReopened:
		s.callReopened(c)
	case journal.TaskEnded:
		s.taskEnded(e, t)
	case journal.ToolsAdded:
		s.added = append(s.added, e.Added...)
	case journal.PieceStored:
		setKey(&s.pieces, e.Piece.ID, e.Piece)
	case journal.Requested:
		s.requested(e, t)
	case journal.RequestChanged:
		if t.summary == nil {
			t.view.Added = e.Sent.Added
		}
	case journal.RequestFailed:
		s.requestFailed(e, t)
	case journal.Replied:
		s.replied(e, t)
	case journal.CompactionAsked:
		t.due = cmp.Or(t.due, journal.Asked)
	case journal.SummaryRequested:
		s.summaryRequested(e, t)
	case journal.Summarized:
		s.summarized(e, t)
	case journal.Compacted:
		s.compacted(e, t)
	case journal.CallNested:
		outer := s.calls[callKey{t, e.Nested.In}]
		c = &call{
			Call: &chat.Call{ID: e.Call, Name: e.Nested.Tool, Args: e.Nested.Args}, task: t, outer: outer, key: e.Nested.Key,
			origin: e.Origin,
		}
		s.calls[callKey{t, c.ID}] = c
		outer.inner = append(outer.inner, c)
		s.noteKey(c)
	case journal.CallStarted:
		if opensFunction(e, t) {
			c = s.addFunction(e, t)
		}
		s.callStarted(e, c)
	case journal.CallRetrying:
		c.transientRetries += oneIf(!e.Retry.Free)
		c.retryAt = e.Retry.At
		c.forgetShown()
		c.retryFailures()
		s.setState(c, retrying)
	case journal.CallWaiting:
		s.callWaiting(e, c)
	case journal.CallParked:
		s.callParked(e, c)
	case journal.CallNotified:
		c.notified = true
	case journal.Granted:
		s.addGrant(*e.Grant)
	case journal.GrantWithdrawn:
		s.grants = slices.DeleteFunc(slices.Clone(s.grants), func(g grant) bool { return g.ID == e.Grant.ID })
	case journal.CallDecided:
		s.callDecided(e.Decision, c)
	case journal.CallSettled:
		s.callSettled(e, c)
	}
	for _, id := range e.Reported {
		s.tasks[id].setReported(true)
	}
	// What happens to a run that no process is working on does not start its clock.
	s.Seq = e.Seq
	if s.Status == journal.Running || e.Kind == journal.RunEnded {
		s.lastEventAt = e.Time
	}
}

// clock returns the time of an event for the clocks of tasks, which stand still between a run's end and its resumption.
func (s *State) clock(e *journal.Event) time.Time {
	if s.Status == journal.Running {
		return e.Time
	}
	return s.lastEventAt
}

func clone[T any](p *T) *T { return new(*p) }

func setKey[K comparable, V any](m *map[K]V, k K, v V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[k] = v
}

// resumed takes the time for which the run stood still off every clock. If a limit stopped
// the run, computed limits are out of date: that is how they can be raised.
func (s *State) resumed(gap time.Duration) {
	limited := s.Stop != nil && s.Stop.Kind == journal.LimitFailure
	if t := s.stoppedBy; t != nil && s.Stop.BadHistory { // the window may have been made larger
		s.windows, t.due, t.overflows, t.maxRequest = nil, "", 0, 0
	}
	s.Status, s.Stop, s.stoppedBy = journal.Running, nil, nil
	s.timeStopped += gap
	for _, t := range s.tasks {
		if limited && t.limits != nil {
			t.limitsOutdated = true
		}
		if !t.clockStarted.IsZero() {
			t.clockStarted = t.clockStarted.Add(gap)
		}
	}
}
