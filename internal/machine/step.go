package machine

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// An Op is a kind of [Step].
type Op uint8

// The kinds of step.
const (
	Prepare       Op = iota + 1 // compute a task's instructions and limits
	Request                     // ask the model, with its hooks, and check an answer
	RunTool                     // take a call through its hooks, checks and body
	BeforeTask                  // take a delegation through the hooks that come before a body
	AfterTask                   // take its result through those that come after
	AskApprover                 // put a parked call to the approver, or its question to the answerer
	Notify                      // tell the host of a parked call
	ReadHistory                 // read a task's earlier history from the store
	ReadWholePast               // read the turns that a compaction has dropped
)

// A Step is user code that the driver must run. It carries all that the code needs, and what
// it exports does not change once it has started, so it can be read on any goroutine.
type Step struct {
	ID      int // unique within one machine
	Scope   *Scope
	Attempt int // from 1
	// Handle is where the driver keeps how to stop the step. The machine never uses it.
	Handle interface{ Cancel() }

	// Text is the task's description for Prepare, the result for AfterTask, the task's id for ReadHistory,
	// and the previous run's for ReadWholePast.
	Text     string
	Runs     []string             // that ReadHistory reads
	Setup    *journal.Piece       // of a request
	Summary  *journal.SummaryPart // of a request for a summary
	Notes    Notes
	Added    []journal.AddedTool // that the run knows of
	Messages []chat.Message
	Memo     *chat.Memo

	Tool        *Tool
	Origin      *journal.Origin // of a call that was made in an earlier turn
	Args        json.RawMessage // possibly malformed
	Agreed      json.RawMessage // if set, what was approved: the body gets these, whatever the hooks say
	Nested      *NestedRequest  // of a nested call
	Answer      *Answer         // to the question of an earlier attempt
	Pending     *journal.Pending
	Op          Op
	Valid       bool // Args are known to match the schema
	Approved    bool
	MustAsk     bool // once the arguments are valid, park for approval
	LastAttempt bool // Transient will not be retried

	preview *journal.Preview // on which its call was approved
	granted bool
	subject *journal.Subject // that the approval or grant covered
	guard   *journal.Reason  // why the call may have been made before, under another name
	waived  bool             // see [journal.Event.Waived]

	inFlight     bool
	blocked      bool // a nested call or run has parked
	cancelledFor cancelReason
	deadline     time.Time // when it is cancelled because its process is leaving or, once cancelled, abandoned
	place        int       // in Machine.steps
	task         *Task
	call         *call
	callID       string      // a copy, since the call may be reset while code that was given up still runs
	sent         int         // of a request: its number among all the attempts of its task
	tokens       int         // the estimate of its Messages
	tiers        []chat.Tier // the prices of a request's model
	nesting      *nesting
}

// Task returns the id of the step's task.
func (s *Step) Task() string { return s.task.ID }

// Path returns the path of its agent.
func (s *Step) Path() string { return s.task.Path }

// Call returns the id of its call, or "".
func (s *Step) Call() string { return s.callID }

// Tools returns what a request declares.
func (s *Step) Tools() []chat.ToolSpec { return s.Setup.Setup.Tools }

// Timeout returns how long the step's code may run, or zero. The driver keeps that time, from
// when the code begins, and reports its end with [Machine.TimedOut] or [Outcome.TimedOut].
func (s *Step) Timeout() time.Duration {
	switch s.Op {
	case RunTool:
		return max(s.Tool.Timeout, 0)
	case Notify:
		return noticeTimeout
	}
	return 0
}

// TimedOut reports that a step has had its time. It then has Grace to report.
func (m *Machine) TimedOut(now time.Time, s *Step) {
	m.now = now
	if s.inFlight {
		m.cancelStep(s, timedOut)
	}
}

// A cancelReason says why a step's context was cancelled. It is zero if it was not.
type cancelReason uint8

const (
	timedOut    cancelReason = iota + 1
	unwanted                 // its result is no longer wanted
	runStopping              // the run is stopping, to be resumed
)

// Done reports how a step ended. A step that was abandoned is ignored.
func (m *Machine) Done(now time.Time, s *Step, o *Outcome) {
	m.now = now
	m.done(s, o)
}

func (m *Machine) done(s *Step, o *Outcome) {
	if !s.inFlight {
		return
	}
	m.removeStep(s)
	m.record(s.task, o.Spent)
	m.addTools(o.Added)
	if o.TimedOut && s.cancelledFor == 0 {
		s.cancelledFor = timedOut
	}
	m.noteEnd(s, o)
	switch s.Op {
	case Prepare:
		m.prepareDone(s, o)
	case ReadHistory, ReadWholePast:
		m.readDone(s, o)
	case Request:
		if o.Change != nil {
			m.recordChange(s.task, o.Change)
		}
		if s.Summary != nil {
			m.summaryDone(s, o)
		} else {
			m.requestDone(s, o)
		}
	case Notify:
		m.noticeDone(s, o)
	case AskApprover:
		m.approverDone(s, o)
	default:
		if s.IsFunction() {
			m.functionDone(s, o)
			return
		}
		m.checked = s.checked(o)
		m.callDone(s, o)
		m.checked = checked{}
	}
}

// launch hands a step to the driver.
func (m *Machine) launch(t *Task, c *call, s *Step) {
	if s.Pending == nil {
		m.causes.tookEffect()
	}
	m.lastStep++
	s.ID, s.Scope, s.task, s.call = m.lastStep, m.scope(t), t, c
	if c != nil {
		s.callID = c.ID
	}
	s.Added = slices.Clip(m.added)
	*s.holder() = s
	s.inFlight, s.place = true, len(m.steps)
	m.steps = append(m.steps, s)
	m.out.Start = append(m.out.Start, s)
	if !m.leaveBy.IsZero() {
		m.setDeadline(s, m.leaveBy)
	}
}

// removeStep takes a step out of those in flight, and has its call or task advanced.
func (m *Machine) removeStep(s *Step) {
	last := len(m.steps) - 1
	s.inFlight, m.steps[last].place = false, s.place
	m.steps[s.place] = m.steps[last]
	m.steps = slices.Delete(m.steps, last, last+1)
	*s.holder() = nil
	switch {
	case s.Op == AskApprover: // for which a function may be waiting
		m.touchHosts(s.call)
	case s.call != nil:
		m.touchCall(s.call)
	default:
		m.touchTask(s.task)
	}
}

// holder returns where the step's call or task keeps it while it is in flight.
func (s *Step) holder() **Step {
	switch {
	case s.Op == Notify: // which goes on beside the approver's
		return &s.call.mem.notice.step
	case s.call != nil:
		return &s.call.mem.step
	}
	return &s.task.mem.step
}

// cancelStep cancels a step with all that is nested in it, and gives it Grace to report.
func (m *Machine) cancelStep(s *Step, why cancelReason) {
	if s == nil || s.cancelledFor != 0 {
		return
	}
	s.cancelledFor = why
	m.out.Cancel = append(m.out.Cancel, s)
	m.setDeadline(s, m.now.Add(Grace))
	if s.call != nil && s.Op == RunTool {
		m.cancelNested(s.call, why)
	}
}

// abandonStep cancels a step and forgets it at once.
func (m *Machine) abandonStep(s *Step) {
	if s != nil {
		m.out.Cancel = append(m.out.Cancel, s)
		m.removeStep(s)
	}
}

func (m *Machine) setDeadline(s *Step, at time.Time) {
	s.deadline = at
	m.setTimer(timer{at: at, step: s})
}

// deadlinePassed cancels a step whose process is leaving, or gives up on one that was cancelled and has not reported.
func (m *Machine) deadlinePassed(s *Step) {
	switch {
	case !s.inFlight || m.now.Before(s.deadline), m.config.Replay.isLed():
	case s.cancelledFor == 0:
		m.cancelStep(s, runStopping)
	default:
		m.done(s, &Outcome{Signal: Lost})
	}
}

// InFlight returns the steps that the machine waits for, in the order in which they were started.
func (m *Machine) InFlight() []*Step {
	return slices.SortedFunc(slices.Values(m.steps), func(a, b *Step) int { return cmp.Compare(a.ID, b.ID) })
}

// repeatable reports whether the step can be given up and run again without harm.
func (s *Step) repeatable() bool {
	return s.Op != RunTool || s.Tool.Idempotent || s.Tool.Deferred || s.MustAsk
}
