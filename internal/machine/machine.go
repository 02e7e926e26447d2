// Package machine holds every rule of a run: what a failure means and who is told, limits,
// retries, suspension and recovery. It has no I/O, clock, goroutine or randomness.
//
// A driver gives the [Machine] inputs, each with the time, and then calls [Machine.Flush].
// It must make the events of that [Output] durable, all together, before it acts on the rest.
//
// Inputs are turned into events, and [State.Apply] folds events into state. What to do next
// is read from the state, and from scheduling memory that a restart rebuilds. So recovery is no
// special path: a step that the state shows as started but that is not in flight was lost,
// whether to a crash or to a stop.
package machine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// Config is how a run is being driven.
type Config struct {
	// Agent is the root. Without one the machine takes orders but starts nothing.
	Agent *Agent
	// Durable says that the run can be resumed later. If not, what would stop it ends it.
	Durable bool
	// Approver says that the driver can be asked for approvals.
	Approver bool
	// Answerer says that it can be asked the questions of tools.
	Answerer bool
	// OnEngine says that if this process leaves the run, an engine resumes it in another.
	OnEngine bool
	// Trace is kept in the event that starts or resumes the run.
	Trace string
	// Replay is set if the inputs come from a journal.
	Replay *Replay
}

// A Machine decides what happens in one run. It is not safe for concurrent use.
type Machine struct {
	*State
	config  Config
	budget  Budget // the root's, with its defaults
	now     time.Time
	out     Output
	over    bool
	leaveBy time.Time // when every step is stopped, once the process is leaving

	turnFailure *journal.Failure // for which the root has given up its own work
	checked     checked          // of the call whose step is ending
	causes      causes
	leftLetter  bool // see [Machine.LeftLetter]

	steps     []*Step // in flight, in no order
	lastStep  int
	timers    timers
	lastTimer int
	batches   []*batch
	slotQueue []*Task // waiting for a slot
	admitted  *Task   // being given one
	// What an input has touched, to be advanced, and then to have its status brought up to date.
	dirtyCalls  []*call
	dirtyTasks  []*Task
	staleStatus []*Task
}

// New returns a machine for a run in the given state, which is nil for a new run.
func New(state *State, config Config) *Machine {
	if state == nil {
		state = new(State)
	}
	m := &Machine{State: state, config: config}
	if config.Agent != nil {
		m.budget = config.Agent.Budget.withDefaults()
	}
	return m
}

// An Opening is what a run begins with.
type Opening struct {
	Run journal.RunStart
	// Past is set if the run has a Previous. History follows it, and then Prompt. Either may be empty.
	Past    *Past
	History []chat.Message
	Prompt  chat.Message
	// Carried is what the run takes over of its Previous. See [State.Carried].
	Carried []journal.Event
	// Compact has the history compacted before the first request.
	Compact bool
}

// Start begins a run.
func (m *Machine) Start(now time.Time, o Opening) {
	m.now = now
	run := o.Run
	run.Version, run.Agent, run.Prompt = journal.Version, m.config.Agent.Name, brief(o.Prompt.Text())
	m.emit(nil, nil, journal.Event{Kind: journal.RunStarted, Run: &run, Trace: m.config.Trace})
	var earlier []chat.Message
	if o.Past != nil {
		earlier = o.Past.root.Messages
	}
	m.startTask(journal.Root, &journal.TaskStart{Agent: run.Agent, Messages: firstMessages(earlier, o.History, o.Prompt)})
	m.takeOverCalls(o.Carried)
	if o.Past != nil {
		m.SetPast(o.Past)
	}
	if f := m.missing(nil); f != nil && m.config.Durable {
		m.stopRun(nil, f)
	}
	if o.Compact {
		m.emit(m.Root, nil, journal.Event{Kind: journal.CompactionAsked})
	}
}

func (m *Machine) errEnded() error {
	return fmt.Errorf("run %s has already ended (%s)", m.Run.ID, m.Root.Status)
}

// Now returns the time of the last input. The inputs that share a flush must have the time of that flush.
func (m *Machine) Now() time.Time { return m.now }

// Flush works out all that follows from the inputs so far and the time, and returns it.
func (m *Machine) Flush(now time.Time) Output {
	m.now = now
	if m.over {
		return Output{Over: true}
	}
	m.fireTimers()
	m.advanceAll()
	for m.advanceBatches() {
		m.advanceAll()
	}
	if m.idle() {
		m.endSession()
	}
	m.causes.commit()
	return m.TakeOutput()
}

// TakeOutput returns what there is to do so far, without working out what follows.
func (m *Machine) TakeOutput() Output {
	out := m.out
	m.out = Output{Events: out.Events[len(out.Events):]} // the next events use what room is left
	out.Events = slices.Clip(out.Events)
	out.Over = m.over
	if !m.over && len(m.timers) > 0 {
		out.Wake = m.timers[0].at
	}
	return out
}

// advanceAll advances what has been touched, deals with a run that is stuck, and records the statuses that follow.
func (m *Machine) advanceAll() {
	m.advance()
	if m.gaveUp(m.Root) { // what it waits for can change anywhere in the tree
		m.touchTask(m.Root)
		m.advance()
	}
	if m.gaveUp(m.Root) && m.idle() {
		m.stopRun(m.Root, m.turnFailure)
	}
	deadlocked := m.config.Agent != nil && m.idle() && m.Resumable() && m.Stop == nil && m.Root.treeLoad.parked == 0
	if deadlocked {
		err := errors.New("internal error: the run can neither go on nor suspend")
		m.beginEnding(m.Root, journal.Failed, journal.Hard, newFailure(m.Root, journal.ToolFailure, err))
		m.advance()
	}
	for _, t := range m.staleStatus {
		t.mem.staleStatus = false
		m.recordStatus(t)
	}
	m.staleStatus = m.staleStatus[:0]
}

// idle reports whether nothing will happen without an order. Timeouts do not count: they
// wait for the run to be resumed.
func (m *Machine) idle() bool {
	return len(m.steps) == 0 && !m.config.Replay.isBusy() &&
		(m.Stop != nil || !slices.ContainsFunc(m.timers, timer.isRetry))
}

// endSession records how this process leaves the run, once nothing is in flight. RunEnded ends
// only the session: a run that is suspended or stopped can be resumed.
func (m *Machine) endSession() {
	m.over = true
	e := journal.Event{Kind: journal.RunEnded, Status: journal.Suspended, Failure: m.Failure()}
	switch {
	case !m.Resumable():
		e.Status = m.Root.Status
		if m.Status == e.Status && !slices.ContainsFunc(m.out.Events, endsRoot) {
			return // an earlier session recorded its end
		}
	case m.config.Agent == nil: // it only took orders
		return
	case m.Stop != nil && m.Stop.Kind != journal.Departure:
		e.Status, e.Untold, e.Lasting = journal.Failed, m.hasUntold(), m.Stop == m.turnFailure
	case m.Stop != nil && m.config.OnEngine:
		e = journal.Event{Kind: journal.RunQueued}
	default:
		e.Untold = m.hasUntold()
	}
	m.emit(nil, nil, e)
}

func endsRoot(e journal.Event) bool { return e.Kind == journal.TaskEnded && e.Task == journal.Root }

// usualEvents is how many events an input mostly leads to: one that ends a step, and two that begin the next.
const usualEvents = 3

// emit records an event about t and c, either of which may be nil, and folds it.
func (m *Machine) emit(t *Task, c *call, e journal.Event) {
	e.Seq, e.Time, e.Text = m.Seq+1, m.now, toValidUTF8(e.Text)
	if t != nil {
		e.Task = t.ID
	}
	if c != nil {
		e.Call = c.ID
	}
	if n := len(m.out.Events); n == cap(m.out.Events) { // append would copy a wide fan-out's events five times over
		m.out.Events = slices.Grow(m.out.Events, max(n, usualEvents))
	}
	m.out.Events = append(m.out.Events, e)
	recorded := &m.out.Events[len(m.out.Events)-1]
	recorded.Causes = m.causes.take(recorded)
	m.apply(recorded, t, c)
}

// walk visits t and the tasks below it, if they have not ended.
func (t *Task) walk(visit func(*Task)) {
	if t.phase != ended {
		visit(t)
		for _, child := range t.children {
			child.walk(visit)
		}
	}
}

// scope returns t's settings, or nil if the machine does not have them.
func (m *Machine) scope(t *Task) *Scope {
	if t.mem.scope == nil && t.host == nil && m.config.Agent != nil {
		if t.parent == nil {
			t.mem.scope = newScope(m.config.Agent, nil, nil)
		} else if up := m.scope(t.parent); up != nil {
			t.mem.scope = up.sub(t.Agent, t.Made)
		}
	}
	return t.mem.scope
}

// attached reports whether t can work: the machine has its settings, and if t or a task above it is
// nested, the tool that runs that task is waiting for it.
func (m *Machine) attached(t *Task) bool {
	for ; t != nil; t = t.parent {
		if t.host != nil && t.mem.caller == nil {
			return false
		}
	}
	return m.config.Agent != nil
}

// mayStart reports whether t may begin new work.
func (m *Machine) mayStart(t *Task) bool { return m.Stop == nil && t.ending == nil && m.attached(t) }
