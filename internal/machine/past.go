package machine

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A turn's journal holds only what is new in that turn, and folds without the turns before it.
// To go on with it, a machine is given their Past, back to the last compaction. Older turns, and the
// histories of subagents, are left in the store until a step reads them.

// A Past is what a run takes over from the turns before it.
type Past struct {
	root   History
	tasks  []*pastTask // that the root delegated, oldest first
	pieces map[string]*journal.Piece
	// turnEnds has the index in the root's messages at which each turn ends.
	turnEnds []int
	whole    bool // it goes back to the first turn
	byID     map[string]*pastTask
	size     int
}

// pastState is what a state knows of its past.
type pastState struct {
	hasPast, hasWholePast bool
	namesOldTask          bool // an event names a task of an earlier turn
	turnEnds              []int
}

type pastTask struct {
	journal.Task          // without its history and output
	runs         []string // in which it worked
}

// History is what earlier turns hold of one task.
type History struct {
	Messages []chat.Message
	Output   string
	Partial  bool
	notes    Notes
	view     journal.View
}

// ReadPast reads what [journal.Store.History] returns.
func ReadPast(turns [][]journal.Event) (*Past, error) {
	p := new(Past)
	for _, events := range turns {
		if err := p.Add(events); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Add adds the next turn. A state that was given the past before is not changed.
func (p *Past) Add(events []journal.Event) error {
	s, err := foldHistory(events)
	if err != nil {
		return err
	}
	p.whole = p.whole || len(p.turnEnds) == 0 && s.Run.Previous == ""
	p.root.add(s.Root)
	p.turnEnds = append(p.turnEnds, len(p.root.Messages))
	p.size += sizeOf(s.Root.Messages)
	addPieces(&p.pieces, s.pieces)
	for _, t := range s.Root.children {
		if t.host != nil || t.Agent == "" {
			continue
		}
		if p.byID[t.ID] == nil {
			setKey(&p.byID, t.ID, new(pastTask))
			p.tasks = append(p.tasks, p.byID[t.ID])
		}
		past := p.byID[t.ID]
		past.Task = t.Task
		past.runs = append(slices.Clip(t.withoutOriginal(past.runs)), s.Run.ID)
		past.Messages, past.Output, past.Usage, past.Attempts = nil, "", chat.Usage{}, 0
	}
	return nil
}

// LacksOnlyNext reports whether, with its next turn, the past would have so many turns; zero means all.
func (p *Past) LacksOnlyNext(turns int) bool {
	return turns == 0 && p.whole || turns == len(p.turnEnds)+1
}

// Size returns roughly how many bytes the root's messages take.
func (p *Past) Size() int { return p.size }

func sizeOf(messages []chat.Message) (size int) {
	const overhead = 200
	for _, m := range messages {
		for _, p := range m.Parts {
			size += overhead + len(p.Text)
			switch {
			case p.Call != nil:
				size += len(p.Call.Args)
			case p.File != nil:
				size += len(p.File.Data)
			case p.Result != nil:
				size += len(p.Result.Text)
				for _, f := range p.Result.Files {
					size += len(f.Data)
				}
			}
		}
	}
	return size
}

// unshared returns messages that a caller can edit without changing the past that the next turn is given.
func unshared(messages []chat.Message) []chat.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		parts := slices.Clone(messages[i].Parts)
		for j := range parts {
			switch p := &parts[j]; {
			case p.Call != nil:
				p.Call = clone(p.Call)
			case p.File != nil:
				p.File = clone(p.File)
			case p.Result != nil:
				p.Result = clone(p.Result)
				p.Result.Files = slices.Clone(p.Result.Files)
			}
		}
		messages[i].Parts = parts
	}
	return messages
}

// withoutOriginal returns the runs in which t has worked, without the last if t's own events are a copy of that one's.
func (t *Task) withoutOriginal(runs []string) []string {
	return runs[:len(runs)-oneIf(t.carried && len(runs) > 0)]
}

// addPieces adds pieces to a set. One that is known only by its ID replaces none.
func addPieces(set *map[string]*journal.Piece, pieces map[string]*journal.Piece) {
	for id, piece := range pieces {
		if (*set)[id] == nil || piece.Setup != nil {
			setKey(set, id, piece)
		}
	}
}

// foldHistory folds the events of a run that are [journal.Event.InHistory].
func foldHistory(events []journal.Event) (*State, error) {
	s := new(State)
	for i := range events {
		e := &events[i]
		deeper := (e.Kind == journal.TaskEnded || e.Kind == journal.TaskReopened) && s.tasks[e.Task] == nil
		if !e.InHistory() || deeper {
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

// HistoryOf returns what the states of earlier turns, oldest first, hold of a task.
func HistoryOf(task string, turns []*State) *History {
	r := new(History)
	for _, s := range turns {
		if t := s.tasks[task]; t != nil {
			r.add(t)
		}
	}
	return r
}

// add appends a task's part in the next turn.
func (r *History) add(t *Task) {
	r.view = t.viewAfter(r.view, len(r.Messages))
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

// NextReads returns the [journal.RunStart.Reads] of the turn after this run.
func (s *State) NextReads() int {
	switch c := s.Root.view.Compaction; {
	case c != nil:
		return max(c.Turns, 0) + 1
	case s.Run.Reads > 0:
		return s.Run.Reads + 1
	}
	return 0
}

// NeedsPast reports whether the state has yet to be given turns before its run, and how many; zero means all.
func (s *State) NeedsPast(whole bool) (turns int, needs bool) {
	if whole || s.namesOldTask {
		return 0, s.Run.Previous != "" && !s.hasWholePast
	}
	return max(s.Run.Reads, 0), s.Run.Previous != "" && !s.hasPast
}

// SetPast gives the state the turns before its run, or more of them than it had.
func (s *State) SetPast(p *Past) {
	if s.hasPast {
		s.Root.extend(p.root.Messages)
	} else {
		s.SetEarlier(journal.Root, &p.root)
	}
	s.hasPast, s.hasWholePast, s.turnEnds = true, p.whole, p.turnEnds
	addPieces(&s.pieces, p.pieces)
	for _, past := range p.tasks {
		t := s.earlierTask(past.ID)
		if !t.listed {
			t.Task = past.Task
		}
		t.earlierRuns = t.withoutOriginal(past.runs)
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
		if t := from.tasks[id]; t != nil && t.earlierCount > 0 {
			s.SetEarlier(id, t.earlier())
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
		t := s.earlierTask(id)
		s.namesOldTask = s.namesOldTask || !t.listed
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

// SetEarlier puts what earlier turns hold of a task before what this run does.
func (s *State) SetEarlier(id string, r *History) {
	t := s.tasks[id]
	t.prepend(r)
	if t.parent != nil && !t.listed {
		t.Output, t.Partial = r.Output, r.Partial
	}
	// Only the ids that the model is still shown are taken, however far back the history has been read.
	s.reserveIDs(t, r.Messages[viewFor(nil, r.view, cut{}).from(r.Messages):])
}

func (t *Task) prepend(r *History) {
	t.view, t.inherited = t.viewAfter(r.view, len(r.Messages)), r.view
	t.Messages = slices.Concat(r.Messages, t.Messages)
	t.notes = t.notes.after(r.notes)
	t.historyUnloaded, t.earlierCount = false, len(r.Messages)
}

// earlier returns the messages that t has from earlier turns.
func (t *Task) earlier() *History {
	return &History{Messages: t.Messages[:t.earlierCount], view: t.inherited}
}

// extend replaces the messages that t has from earlier turns by a list that goes further back.
func (t *Task) extend(earlier []chat.Message) {
	added := len(earlier) - t.earlierCount
	t.Messages = slices.Concat(earlier[:added], t.Messages)
	t.view, t.inherited, t.earlierCount = shifted(t.view, added), shifted(t.inherited, added), len(earlier)
}

// reachesBack reports whether a call of a built-in tool may need turns that have not been read.
func (m *Machine) reachesBack(c *call, data json.RawMessage) bool {
	if _, needs := m.NeedsPast(true); !needs || c.task != m.Root {
		return false
	}
	var args struct {
		Subagent string   `json:"subagent_type"`
		Continue string   `json:"continue_task"`
		ID       string   `json:"task_id"`
		IDs      []string `json:"task_ids"`
	}
	_ = json.Unmarshal(data, &args) // the tool reports any mistake
	s := m.scope(c.task)
	old := func(id string) bool { return id != "" && (m.tasks[id] == nil || !m.tasks[id].listed) }
	return c.Name == s.recallName() || old(args.Continue) || old(args.ID) || slices.ContainsFunc(args.IDs, old) ||
		c.Name == toolTask && s.Improvise != nil && s.subagent(args.Subagent) == nil && c.task.madeAgent(args.Subagent) == nil
}

// readHistory has a step read the earlier history of a task, for t to go on or for its call c.
func (m *Machine) readHistory(t *Task, c *call, wanted *Task) {
	s := &Step{Op: ReadHistory, Text: wanted.ID, Runs: wanted.earlierRuns, Attempt: 1}
	if c != nil {
		s.Args = c.rawArgs()
	}
	m.launch(t, c, s)
}

func (m *Machine) readDone(s *Step, o *Outcome) {
	switch {
	case o.Signal == OK:
		// Another step may have read the same meanwhile.
		if s.Op == ReadWholePast && !m.hasWholePast {
			m.SetPast(o.Past)
		} else if s.Op == ReadHistory && m.tasks[s.Text].historyUnloaded {
			m.SetEarlier(s.Text, o.History)
			m.tasks[s.Text].eachOpen(m.touchCall)
		}
		if s.call != nil {
			m.runBuiltin(s.call, s.Args)
		}
	case s.cancelledFor == 0 && o.Signal != Lost:
		m.stopRunOrFail(s.task, metBy(s.task, o.Failure), true)
	case s.call != nil && s.task.ending != nil:
		m.interruptCall(s.call, textNotRun)
	}
}
