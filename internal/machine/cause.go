package machine

import (
	"slices"
	"time"

	"github.com/errand-go/errand/journal"
)

// A replay repeats what a machine did, in the order in which it did it: its inputs, the calls and tasks that it
// advanced, and its commits. Most of that goes without saying, since each kind of event has a usual cause and
// each commit a time of its own. The rest is recorded with the next event.

// The kinds of [journal.EventCause].
const (
	Committed journal.CauseKind = "committed" // a flush ended

	StepEnded   journal.CauseKind = "step_ended"
	StepLost    journal.CauseKind = "step_lost" // it ended with nothing to show
	StepAdopted journal.CauseKind = "step_adopted"
	LateResult  journal.CauseKind = "late_result"
	Ordered     journal.CauseKind = "ordered"
	Left        journal.CauseKind = "left"
	Abandoned   journal.CauseKind = "abandoned" // the run's context ended
	// A plan's function asked for work that had not ended, or withdrew that request. The cause names the work's
	// call or task, or else has the function's call and the request's Name.
	Asked     journal.CauseKind = "asked"
	Withdrawn journal.CauseKind = "withdrawn"
	Returned  journal.CauseKind = "returned" // it was told that the work had parked

	Advanced journal.CauseKind = "advanced"
	Admitted journal.CauseKind = "admitted" // a task was advanced with a slot, though none was free
	Filled   journal.CauseKind = "filled"   // the batches started what items they had room for
	Released journal.CauseKind = "released" // a task's batches answered although calls were parked
)

// IsCause reports whether a journal can hold a kind of cause.
func IsCause(kind journal.CauseKind) bool {
	switch kind {
	case Committed, StepEnded, StepLost, StepAdopted, LateResult, Ordered, Left, Abandoned,
		Asked, Withdrawn, Returned, Advanced, Admitted, Filled, Released:
		return true
	}
	return false
}

// UsualCause returns what led to an event, unless it follows from the same as the one before, or says otherwise.
// Where that is to advance a call, it may also have been to advance its task.
func UsualCause(e *journal.Event) journal.EventCause {
	switch e.Kind {
	case journal.Replied, journal.RequestFailed, journal.Summarized, journal.TaskPrepared,
		journal.CallSettled, journal.CallRetrying, journal.CallParked, journal.CallWaiting:
		if e.Reported == nil { // or else the call waited for a task
			return journal.EventCause{Kind: StepEnded, Task: e.Task, Call: e.Call}
		}
	case journal.CallDecided, journal.CompactionAsked:
		return journal.EventCause{Kind: Ordered}
	case journal.CallNested:
		if e.Nested.In != journal.Function { // what a tool asks for is no cause, since a replay runs none
			return journal.EventCause{}
		}
		return journal.EventCause{Kind: Asked, Task: e.Task, Call: e.Call}
	case journal.TaskStarted:
		switch {
		case e.Start.Item > 0:
			return journal.EventCause{Kind: Filled}
		case e.Start.Call == journal.Function:
			return journal.EventCause{Kind: Asked, Task: e.Task}
		case e.Start.Key != "":
			return journal.EventCause{}
		}
		return journal.EventCause{Kind: StepEnded, Task: e.Start.Parent, Call: e.Start.Call}
	case journal.RunStopping, journal.RunEnded:
		return journal.EventCause{}
	}
	return journal.EventCause{Kind: Advanced, Task: e.Task, Call: e.Call}
}

func isUsual(c *journal.EventCause, e *journal.Event) bool {
	usual := UsualCause(e)
	if c.Kind == Advanced && c.Call == "" {
		usual.Call = ""
	}
	return *c == usual || c.Kind == Asked && usual.Kind == Asked
}

// HasNoCause reports whether an event only prepares for the next, which has the causes of both.
func HasNoCause(e *journal.Event) bool {
	return e.Kind == journal.PieceStored || e.Kind == journal.RequestChanged
}

// HasCommit reports whether a commit ends among some causes.
func HasCommit(list []journal.EventCause) bool {
	return slices.ContainsFunc(list, func(c journal.EventCause) bool { return c.Kind == Committed })
}

// causes are what a machine has done since its last event.
type causes struct {
	since time.Time
	list  []journal.EventCause
	// acting is what it is doing now, if that counts only once it has an effect.
	acting journal.EventCause
}

// note adds a cause.
func (cs *causes) note(kind journal.CauseKind, task, call string) {
	cs.list = append(cs.list, journal.EventCause{Kind: kind, Task: task, Call: call})
}

// act says what the machine does next, which may come to nothing.
func (cs *causes) act(kind journal.CauseKind, task, call string) {
	cs.acting = journal.EventCause{Kind: kind, Task: task, Call: call}
}

// rest says that it is done with that.
func (cs *causes) rest() { cs.acting.Kind = "" }

// tookEffect adds what the machine is doing.
func (cs *causes) tookEffect() {
	if cs.acting.Kind != "" {
		cs.list = append(cs.list, cs.acting)
		cs.rest()
	}
}

// commit notes the end of a flush. What that did after its last event, a replay's flush does too.
func (cs *causes) commit() {
	n := len(cs.list)
	for n > 0 && slices.Contains([]journal.CauseKind{Advanced, Filled, Committed}, cs.list[n-1].Kind) {
		n--
	}
	cs.list = append(cs.list[:n], journal.EventCause{Kind: Committed})
}

// take returns the causes that an event has to record, or nil.
func (cs *causes) take(e *journal.Event) []journal.EventCause {
	if HasNoCause(e) {
		return nil
	}
	cs.tookEffect()
	list := cs.list
	if n := len(list); n > 0 && isUsual(&list[n-1], e) {
		list = list[:n-1]
	}
	if len(list) > 0 && list[0].Kind == Committed && !HasCommit(list[1:]) && !e.Time.Equal(cs.since) {
		list = list[1:] // its time says so
	}
	cs.list, cs.since = cs.list[:0], e.Time
	return append([]journal.EventCause(nil), list...)
}

// noteEnd adds the end of a step, unless it is one about a parked call, which a replay does not have.
func (m *Machine) noteEnd(s *Step, o *Outcome) {
	switch {
	case s.Pending != nil:
	case o.Signal != OK && (s.Op == ReadHistory || s.Op == ReadWholePast || s.Op == Prepare && s.cutShort(o)):
		m.causes.note(StepLost, s.task.ID, s.callID)
	default:
		m.causes.note(StepEnded, s.task.ID, s.callID)
	}
}

// lostAfterAll says that the step which is ending leaves no event.
func (cs *causes) lostAfterAll() { cs.list[len(cs.list)-1].Kind = StepLost }

// noteRequest adds a request, or its withdrawal, if it is that of a plan's function. A replay runs no tool.
func (cs *causes) noteRequest(kind journal.CauseKind, e *NestedRequest) {
	switch {
	case !e.From.IsFunction():
	case e.call != nil:
		cs.note(kind, e.call.task.ID, e.call.ID)
	case e.task != nil:
		cs.note(kind, e.task.ID, "")
	default:
		cs.list = append(cs.list, journal.EventCause{Kind: kind, Task: e.From.Task(), Call: journal.Function, Name: e.Name()})
	}
}

// Name returns that of the request's tool or agent. For a batch, a '#' and a digest of its items follow.
func (e *NestedRequest) Name() string {
	switch {
	case e.Tool != nil:
		return e.Tool.Name
	case e.Items != nil:
		return e.Agent.Name + "#" + digest(e.Items...)
	}
	return e.Agent.Name
}
