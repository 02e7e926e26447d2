package machine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A turn's journal holds only what is new in that turn, and folds without the turns before it.
// To go on with it, a machine is given their Past. The histories of their subagents are left in
// the store until a step recalls one.

// A Past is what a run takes over from the turns before it.
type Past struct {
	root   Recalled
	tasks  []*pastTask // that the root delegated, oldest first
	pieces map[string]*journal.Piece
}

type pastTask struct {
	journal.Task          // without its history and output
	runs         []string // in which it worked
}

// Recalled is what earlier turns hold of one task.
type Recalled struct {
	Messages []chat.Message
	Output   string
	Partial  bool
	notes    Notes
}

// ReadPast reads what [journal.Store.History] returns.
func ReadPast(turns [][]journal.Event) (*Past, error) {
	p := &Past{pieces: map[string]*journal.Piece{}}
	byID := map[string]*pastTask{}
	for _, events := range turns {
		s, err := foldHistory(events)
		if err != nil {
			return nil, err
		}
		p.root.add(s.Root)
		maps.Copy(p.pieces, s.pieces)
		for _, t := range s.Root.children {
			if t.host != nil || t.Agent == "" {
				continue
			}
			if byID[t.ID] == nil {
				byID[t.ID] = new(pastTask)
				p.tasks = append(p.tasks, byID[t.ID])
			}
			past := byID[t.ID]
			past.Task = t.Task
			past.runs = append(past.runs, s.Run.ID)
			past.Messages, past.Output, past.Usage, past.Attempts = nil, "", chat.Usage{}, 0
		}
	}
	return p, nil
}

// foldHistory folds the events of a run that are [journal.Event.InHistory].
func foldHistory(events []journal.Event) (*State, error) {
	s := new(State)
	for i := range events {
		e := &events[i]
		if !e.InHistory() || e.Kind == journal.TaskEnded && s.tasks[e.Task] == nil {
			continue
		}
		s.Seq = e.Seq - 1 // the events between are left out
		if err := s.Apply(e); err != nil {
			return nil, err
		}
	}
	if s.Root == nil {
		return nil, fmt.Errorf("%w: an earlier turn has no root task", journal.ErrDamaged)
	}
	return s, nil
}

// Recall returns what the states of earlier turns, oldest first, hold of a task.
func Recall(task string, turns []*State) *Recalled {
	r := new(Recalled)
	for _, s := range turns {
		if t := s.tasks[task]; t != nil {
			r.add(t)
		}
	}
	return r
}

// add appends a task's part in the next turn.
func (r *Recalled) add(t *Task) {
	r.Messages = append(r.Messages, t.Describe().Messages...)
	r.Output, r.Partial = t.Output, t.Partial
	r.notes = t.notes.after(r.notes)
}

// CopiedMessages returns how many messages a run in format 1 copied from the run that it continued.
func CopiedMessages(events []journal.Event) int {
	copied := len(rootStart(events))
	if copied > 0 && rootStart(events)[copied-1].Role == chat.User {
		copied-- // its prompt
	}
	return copied
}

// rootStart returns the messages with which a journal's root task began.
func rootStart(events []journal.Event) []chat.Message {
	return events[slices.IndexFunc(events,
		func(e journal.Event) bool { return e.Kind == journal.TaskStarted })].Start.Messages
}

// NeedsPast reports whether the state has yet to be given the turns before its run.
func (s *State) NeedsPast() bool { return s.Run.Previous != "" && !s.hasPast }

// SetPast gives the state the turns before its run.
func (s *State) SetPast(p *Past) {
	s.hasPast = true
	s.SetRecalled(journal.Root, &p.root)
	for id, piece := range p.pieces {
		setKey(&s.pieces, id, piece)
	}
	for _, past := range p.tasks {
		t := s.earlierTask(past.ID)
		if !t.listed {
			t.Task = past.Task
		}
		t.earlierRuns = past.runs
	}
	newer := slices.DeleteFunc(s.Root.children, func(t *Task) bool { return t.earlierRuns != nil })
	s.Root.children, s.Root.madeAgents = nil, nil
	for _, past := range p.tasks {
		s.Root.adopt(s.tasks[past.ID])
	}
	for _, t := range newer {
		s.Root.adopt(t)
	}
}

// CopyPast gives the state the earlier messages that another state of its run has.
func (s *State) CopyPast(from *State) {
	for id := range s.tasks {
		if t := from.tasks[id]; t != nil && t.recalled > 0 {
			s.SetRecalled(id, &Recalled{Messages: t.Messages[:t.recalled]})
		}
	}
}

// earlierTask returns the task with an id. If the run has none, it is one of an earlier turn, which is added.
func (s *State) earlierTask(id string) *Task {
	t := s.tasks[id]
	if t == nil {
		t = s.addTask(journal.Task{ID: id, Status: journal.Completed}, s.Root)
		t.phase, t.reported, t.historyUnloaded = ended, true, true
	}
	return t
}

// addNamedTasks adds the tasks of earlier turns that an event of the root names.
func (s *State) addNamedTasks(e *journal.Event) {
	if s.Root == nil || s.Run.Previous == "" || e.Task != journal.Root {
		return
	}
	ids := e.Reported
	if e.Wait != nil && e.Wait.Tasks != nil {
		ids = slices.Concat(ids, e.Wait.Tasks.IDs)
	}
	for _, id := range ids {
		s.earlierTask(id)
	}
}

// UnloadedHistories returns, by task, the earlier runs that hold the rest of its history. With all it
// covers every task of earlier turns, and otherwise only those that this run continues.
func (s *State) UnloadedHistories(all bool) map[string][]string {
	runs := map[string][]string{}
	for _, t := range s.Root.children {
		if t.historyUnloaded && (all || t.listed) {
			runs[t.ID] = t.earlierRuns
		}
	}
	return runs
}

// SetRecalled puts what earlier turns hold of a task before what this run does.
func (s *State) SetRecalled(id string, r *Recalled) {
	t := s.tasks[id]
	t.Messages = slices.Concat(r.Messages, t.Messages)
	t.notes = t.notes.after(r.notes)
	t.historyUnloaded, t.recalled = false, len(r.Messages)
	if t.parent != nil && !t.listed {
		t.Output, t.Partial = r.Output, r.Partial
	}
	s.reserveIDs(t, r.Messages)
}

// recall has a step read the earlier history of a task, for t's next request or for its call c.
func (m *Machine) recall(t *Task, c *call, wanted *Task) {
	m.launch(t, c, &Step{Op: RecallTask, Text: wanted.ID, Runs: wanted.earlierRuns, Attempt: 1})
}

func (m *Machine) recallDone(s *Step, o *Outcome) {
	switch {
	case o.Signal == OK:
		if m.tasks[s.Text].historyUnloaded { // another step may have read it meanwhile
			m.SetRecalled(s.Text, o.Recalled)
		}
		if s.call != nil {
			m.runBuiltin(s.call, s.call.rawArgs())
		}
	case s.cancelledFor == 0 && o.Signal != Lost:
		m.stopRunOrFail(s.task, metBy(s.task, o.Failure), true)
	case s.call != nil && s.task.ending != nil:
		m.interruptCall(s.call, textNotRun)
	}
}
