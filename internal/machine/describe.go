package machine

import (
	"cmp"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// Resumable reports whether the run has yet to end for good.
func (s *State) Resumable() bool { return s.Root != nil && s.Root.phase != ended }

// Usage returns what the whole run has spent.
func (s *State) Usage() chat.Usage { return s.Root.share.usage }

// Pending returns the parked calls, by task and then in call order, whichever parked first.
func (s *State) Pending() []journal.Pending { return s.pendingIn(func(*call) bool { return true }) }

func (s *State) pendingIn(within func(*call) bool) []journal.Pending {
	var calls []*call
	for _, p := range s.everParked {
		if c := s.byPendingID[p.ID]; c != nil && within(c) {
			calls = append(calls, c)
		}
	}
	return pendingOf(calls)
}

// appendParked appends the parked calls of t and of the tasks below it.
func (t *Task) appendParked(calls []*call) []*call {
	t.walk(func(t *Task) {
		t.eachOpen(func(c *call) {
			if c.state == parked {
				calls = append(calls, c)
			}
		})
	})
	return calls
}

// appendParked appends c, if it is parked, and the parked calls of what is nested in it.
func (c *call) appendParked(calls []*call) []*call {
	if c.state == parked {
		calls = append(calls, c)
	}
	for _, in := range c.inner {
		calls = in.appendParked(calls)
	}
	for _, t := range c.runs {
		calls = t.appendParked(calls)
	}
	return calls
}

func pendingOf(calls []*call) (pending []journal.Pending) {
	slices.SortStableFunc(calls, func(a, b *call) int {
		return cmp.Or(a.task.startSeq-b.task.startSeq, a.outermost().place-b.outermost().place)
	})
	pending = slices.Grow(pending, len(calls))
	for _, c := range calls {
		pending = append(pending, *c.pending)
	}
	return pending
}

// A Standing is how a task stands, for every view of its run.
type Standing struct {
	Status  journal.Status
	Failure *journal.Failure
	Usage   chat.Usage
	Output  string
	Partial bool
	Unsent  int // messages that wait for its next request
}

// Standing returns how a task stands. While a failure stops the run, the task that met it and
// those above it count as failed, although they will go on if it is resumed.
func (s *State) Standing(task string) Standing {
	t := s.tasks[task]
	standing := Standing{t.Status, t.Failure, t.Usage, t.Output, t.Partial, len(t.pendingTexts)}
	if t.phase != ended && (s.stoppedBy.isUnder(t) || t == s.Root && s.Status == journal.Failed) {
		standing.Status, standing.Failure = journal.Failed, s.Stop
	}
	return standing
}

// Tasks describes the tasks under the root, oldest first.
func (s *State) Tasks() []journal.Task {
	tasks := make([]journal.Task, len(s.subagentTasks))
	for i, t := range s.subagentTasks {
		standing := s.Standing(t.ID)
		tasks[i] = t.Describe()
		tasks[i].Status, tasks[i].Failure = standing.Status, standing.Failure
	}
	return tasks
}

// Describe returns the task as it stands. Its history has the results of an open turn so far.
func (t *Task) Describe() journal.Task {
	d := t.Task
	d.Messages = slices.Clip(d.Messages)
	if m := t.results(); len(m.Parts) > 0 {
		d.Messages = append(d.Messages, m)
	}
	if t.question != nil {
		d.Question = t.question.wait.Question
	}
	if t.ownLoad.parked > 0 {
		t.eachOpen(func(c *call) {
			if c.state == parked {
				d.Pending = append(d.Pending, *c.pending)
			}
		})
	}
	return d
}

// results returns the results of the open turn so far, in call order.
func (t *Task) results() chat.Message {
	m := chat.Message{Role: chat.Tool, Parts: make([]chat.Part, 0, len(t.replyCalls))}
	for _, c := range t.replyCalls {
		if c.result != nil {
			m.Parts = append(m.Parts, chat.Part{Kind: chat.KindResult, Result: c.result})
		}
	}
	return m
}

// eachOpen visits the calls that have no result, nested ones before the call they are in.
func (t *Task) eachOpen(visit func(*call)) {
	eachOpen(t.detached, visit)
	eachOpen(t.replyCalls, visit)
}

func eachOpen(calls []*call, visit func(*call)) {
	for _, c := range calls {
		if c.state != settled {
			eachOpen(c.inner, visit)
		}
		if c.state != settled {
			visit(c)
		}
	}
}

// Unsettled returns what the next turn takes over that is not in the history: the calls of unknown
// effect, and the grants.
func (s *State) Unsettled() *journal.Earlier {
	e := &journal.Earlier{Run: s.Run.ID, Grants: s.Grants()}
	for identity, effects := range s.unknownEffects {
		e.UnknownEffects = append(e.UnknownEffects, slices.Repeat([]string{identity}, len(effects))...)
	}
	slices.Sort(e.UnknownEffects)
	return e
}

// Earlier returns the same with a copy of the root's tasks, for a run in another store.
func (s *State) Earlier() *journal.Earlier {
	e := s.Unsettled()
	for _, t := range s.Root.children {
		if t.host == nil {
			e.Tasks = append(e.Tasks, t.Describe())
		}
	}
	for _, t := range append([]*Task{s.Root}, s.Root.children...) {
		if t.host == nil && len(t.notes) > 0 {
			setKey(&e.Notes, t.ID, t.notes.latest())
		}
		if t.host == nil {
			setKey(&e.Views, t.ID, t.view)
		}
	}
	return e
}

// Failure returns why the run failed, was cancelled or stopped, or nil.
func (s *State) Failure() *journal.Failure { return cmp.Or(s.Root.Failure, s.Stop) }
