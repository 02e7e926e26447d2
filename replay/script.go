package replay

import (
	"cmp"
	"fmt"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A lane is a part of a run whose events come in one order, however those of other lanes fall between them:
// a call, a task's requests, or what else becomes of a task or of the run.
type lane struct {
	task, call string
	status     bool
}

// laneOf returns the lane of an event, if it is one that a replay compares.
func laneOf(e *journal.Event) (_ lane, compared bool) {
	switch e.Kind {
	case journal.Requested, journal.RequestFailed, journal.Replied,
		journal.SummaryRequested, journal.Summarized, journal.Compacted:
		return lane{task: e.Task}, true
	case journal.CallNested, journal.CallStarted, journal.CallRetrying, journal.CallWaiting,
		journal.CallParked, journal.CallDecided, journal.CallSettled, journal.CallReopened:
		return lane{task: e.Task, call: e.Call}, true
	case journal.TaskStarted:
		if e.Start.Key == "" {
			return lane{task: e.Start.Parent, call: e.Start.Call}, true
		}
		return lane{task: e.Task, status: true}, true
	case journal.TaskTold, journal.TaskEnding, journal.TaskEnded, journal.TaskReopened, journal.CompactionAsked:
		return lane{task: e.Task, status: true}, true
	case journal.RunStopping, journal.RunEnded, journal.GrantWithdrawn, journal.TurnGivenUp:
		return lane{status: true}, true
	}
	return lane{}, false
}

func laneOfStep(s *machine.Step) lane { return lane{task: s.Task(), call: s.Call()} }

// A script is a run's journal, indexed for a replay. Its numbers are indexes of events.
type script struct {
	events []journal.Event
	masks  masks
	pieces map[string]*journal.Piece
	paths  map[string]string // by task

	parents   map[string]string       // by task
	created   map[string][]int        // the calls and agents that each task's function began
	creations map[lane]*journal.Event // the same, by their own call or task
	work      map[string][]*work      // the same with its items, by task, if there are masks
	lanes     map[lane][]int
	nested    map[lane]bool // calls, and the request lanes of tasks
	ids       map[machine.Ref][]string
	recalled  map[machine.Ref]*chat.Result // each that is a success, if there are masks
	failures  map[machine.Ref]string       // the id of each, if there are masks
	prepared  map[string][]int             // by task
	changes   map[int]int                  // what hooks made of a request, by the event that ends it
	stops     map[int]bool                 // failed requests that stop the run, or would have if nothing else had
	reopens   bool                         // work that had ended goes on
	opening   int                          // how many events the run was started with, or its fork copied
}

func newScript(rec *Recording) (*script, error) {
	events := rec.Events()
	s := &script{
		events: events, masks: rec.masks, pieces: piecesOf(rec), paths: pathsOf(events), opening: opening(events),
		lanes: map[lane][]int{}, nested: map[lane]bool{}, ids: map[machine.Ref][]string{},
		recalled: map[machine.Ref]*chat.Result{}, parents: map[string]string{}, created: map[string][]int{},
		prepared: map[string][]int{}, changes: map[int]int{}, stops: map[int]bool{},
		creations: map[lane]*journal.Event{}, failures: map[machine.Ref]string{}, work: map[string][]*work{},
	}
	changed, stopping := map[string]int{}, false
	for i := range events {
		e := &events[i]
		if err := s.check(e); err != nil && i >= s.opening {
			return nil, fmt.Errorf("run %s: %w", rec.Start().ID, err)
		}
		l, compared := laneOf(e)
		if compared {
			s.lanes[l] = append(s.lanes[l], i)
		}
		if isCreation(e) {
			function := e.Task
			if e.Start != nil {
				function = e.Start.Parent
			}
			s.created[function] = append(s.created[function], i)
			s.creations[lane{task: e.Task, call: e.Call}] = e
		}
		if len(s.masks) > 0 && (isCreation(e) || e.Kind == journal.TaskStarted && e.Start.Item > 0) {
			s.noteWork(e)
		}
		ref := machine.Ref{Task: l.task, Call: l.call}
		switch e.Kind {
		case journal.TaskStarted:
			byTool := e.Start.Key != "" && e.Start.Call != journal.Function
			s.nested[lane{task: e.Task}] = byTool || s.nested[lane{task: e.Start.Parent}]
			s.parents[e.Task], ref = e.Start.Parent, machine.Ref{Task: e.Start.Parent, Call: e.Start.Call}
			if e.Start.Key == "" || e.Start.Call == journal.Function {
				s.ids[ref] = append(s.ids[ref], e.Task)
			}
		case journal.TaskReopened, journal.CallReopened:
			s.reopens = true
		case journal.CallNested:
			s.nested[l] = e.Nested.In != journal.Function
		case journal.CallParked:
			s.ids[ref] = append(s.ids[ref], e.Pending.ID)
		case journal.RunStopping, journal.RunResumed:
			stopping = e.Kind == journal.RunStopping
		case journal.CallSettled:
			if len(s.masks) > 0 && e.Result.Outcome == chat.Success {
				s.recalled[ref] = e.Result
			} else if len(s.masks) > 0 && e.Effect != nil {
				s.failures[ref] = e.Effect.Repeat
			}
		case journal.TaskPrepared:
			s.prepared[e.Task] = append(s.prepared[e.Task], i)
		case journal.RequestChanged:
			changed[e.Task] = i
		case journal.Replied, journal.RequestFailed, journal.Summarized:
			if change, ok := changed[e.Task]; ok {
				s.changes[i] = change
				delete(changed, e.Task)
			}
			if next := &events[min(i+1, len(events)-1)]; e.Kind == journal.RequestFailed && e.Task == journal.Root {
				s.stops[i] = stopping && next.Kind != journal.TaskEnding || next.Kind == journal.RunStopping && next.Task == e.Task
			}
		}
	}
	return s, nil
}

// check reports an event that lacks what a replay needs.
func (s *script) check(e *journal.Event) error {
	switch request := e.Kind == journal.Requested || e.Kind == journal.SummaryRequested; {
	case request && e.Sent == nil:
		return ErrFormat1
	case e.Sent != nil && (s.pieces[e.Sent.Setup] == nil || s.pieces[e.Sent.Setup].Setup == nil):
		return fmt.Errorf("%w: the setup of event %d is missing", journal.ErrDamaged, e.Seq)
	case e.Failure == nil && (e.Kind == journal.RequestFailed || e.Kind == journal.CallRetrying):
		return fmt.Errorf("%w: event %d has no failure", journal.ErrDamaged, e.Seq)
	}
	for _, c := range e.Causes {
		if !machine.IsCause(c.Kind) {
			return fmt.Errorf("%w: event %d has the unknown cause %.40q", journal.ErrDamaged, e.Seq, c.Kind)
		}
	}
	return nil
}

func opening(events []journal.Event) int {
	n := 2 // the starts of the run and of its root
	for n < len(events) && events[n].Origin != nil {
		n++
	}
	for i := range events {
		if events[i].Kind == journal.RunForked {
			n = i + 1
		}
	}
	return n
}

// isNested reports whether an event is about work that a tool started, which a replay takes as recorded.
func (s *script) isNested(e *journal.Event) bool {
	return e.Kind != journal.RunStopping && (s.nested[lane{task: e.Task}] || s.nested[lane{task: e.Task, call: e.Call}])
}

// endsSession reports whether no process that had the agents was at work just before an event.
func endsSession(e *journal.Event) bool { return e.Kind.Restarts() || e.Kind == journal.RunHandingOver }

// stepOf returns the step that the event at an index belongs to: its own, the latest of its lane, or else of its task.
func (s *script) stepOf(index int) int {
	index = min(index, len(s.events)-1)
	l, _ := laneOf(&s.events[index])
	if l.task == "" {
		l.task = s.events[index].Task
	}
	if e := &s.events[index]; isCreation(e) || e.Start != nil && e.Start.Item > 0 { // whose first step follows
		l = lane{task: cmp.Or(s.parents[e.Task], e.Task), call: journal.Function}
		if e.Start == nil {
			l.task = e.Task
		}
	}
	for i := index; i >= 0; i-- {
		e := &s.events[i]
		if machine.IsStep(e) && (l.task == "" || e.Task == l.task) && (l.call == "" || e.Call == l.call) {
			return e.Seq
		}
		if e.Kind == journal.Replied && e.Task == l.task { // which made a call that has not started
			l.call = ""
		}
	}
	return s.events[index].Seq
}
