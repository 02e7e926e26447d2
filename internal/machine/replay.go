package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A replay drives an ordinary machine with inputs that it reads from a journal. This file has the little that
// such a driver needs beyond the usual inputs, and recorded.go reads the outcomes of steps back from events.

// A Replay is what a machine is told of the run that it replays. Its driver may change it between inputs.
type Replay struct {
	// IDs has, for a Ref without N, the ids that the call's tasks and requests for a decision were given.
	IDs map[Ref][]string
	// Busy says that something was at work which the machine has no step for, such as an approver.
	Busy bool
	// Led says that the journal leads: it has each change of a task's status, each slot that a task took, and the
	// end of each step that was given up. The machine comes to none of those by itself. See [Machine.Repeat].
	Led bool
	// Redacted says that the journal has masks, so that its digests are not those of its texts.
	Redacted bool
	// Equal reports whether today's text is the recorded one, but for where that is masked.
	Equal func(recorded, today string) bool
	// Recalled has, by call, results to take as they were if they are of a search in a history, which is redacted.
	Recalled map[Ref]*chat.Result
	// Failures has, by call, the [journal.Effect.Repeat] that a redacted journal holds.
	Failures map[Ref]string

	ending *Recorded // the outcome of the step that is ending
	turn   *Task     // which is being advanced, and may take a slot
}

// isBusy reports whether a replay, which may be nil, keeps the machine from counting as idle.
func (r *Replay) isBusy() bool { return r != nil && r.Busy }

func (r *Replay) isLed() bool { return r != nil && r.Led }

func (r *Replay) admits(t *Task) bool { return !r.isLed() || r.turn == t }

// SameName reports whether a request of today has a recorded [NestedRequest.Name].
func (r *Replay) SameName(recorded, today string) bool {
	if r.Redacted {
		recorded, _, _ = strings.Cut(recorded, "#")
		today, _, _ = strings.Cut(today, "#")
	}
	return recorded == today
}

// masksExplain reports whether today's arguments differ from recorded ones only by masks. r may be nil.
func (r *Replay) masksExplain(recorded, today json.RawMessage) bool {
	return r != nil && r.Redacted && r.Equal(string(recorded), string(today))
}

// recalled returns the result that a replay, which may be nil, has for a call of "recall", or nil.
func (r *Replay) recalled(c *call) *chat.Result {
	if r == nil {
		return nil
	}
	return r.Recalled[Ref{Task: c.task.ID, Call: c.ID}]
}

// failureID identifies a failure of c, to count how often it recurs. With masks, that has to be as it was recorded.
func (m *Machine) failureID(c *call, text string) string {
	id := digest(c.Name, string(c.rawArgs()), text)
	if r := m.config.Replay; r != nil {
		return cmp.Or(r.Failures[Ref{Task: c.task.ID, Call: c.ID}], id)
	}
	return id
}

// idFor returns an id for the task that c starts, or for its parking: in a replay, the one that it had.
func (m *Machine) idFor(c *call) string {
	if m.config.Replay != nil {
		for _, id := range m.config.Replay.IDs[Ref{Task: c.task.ID, Call: c.ID}] {
			if _, used := m.byPendingID[id]; !used && m.tasks[id] == nil {
				return id
			}
		}
	}
	return m.newID()
}

// given reports whether a task, or its call c if that is not nil, is nested work that a replay takes as recorded.
// No tool's body runs in a replay, so nothing brings the settings for it. A request for approval needs none to expire.
func (m *Machine) given(t *Task, c *call) bool {
	switch {
	case m.config.Replay == nil:
		return false
	case c != nil && c.state == parked && c.pending.Kind == journal.NeedsApproval && t.ending == nil:
		return false
	}
	return c != nil && c.outer != nil && !c.outer.isFunction() || t.isInTool()
}

// isInTool reports whether a tool runs t, or a task above it. A plan's function is none, and runs in a replay.
func (t *Task) isInTool() bool {
	for ; t != nil; t = t.parent {
		if t.host != nil && !t.host.isFunction() {
			return true
		}
	}
	return false
}

// Give folds a recorded event as if the machine had come to it, or returns why it does not fit.
func (m *Machine) Give(now time.Time, e journal.Event) error {
	m.now = now
	e.Seq, e.Time = m.Seq+1, now
	if err := m.Apply(&e); err != nil {
		return err
	}
	if t := m.tasks[e.Task]; t != nil && e.Kind != journal.TaskChanged {
		m.touchTask(t)
		if c := m.calls[callKey{t, e.Call}]; c != nil && c != spentID {
			m.touchHosts(c)
		}
		m.touchHosts(t.host)
	}
	return nil
}

// Restart returns the machine that a new process would make from the events so far. m must not be used again.
func (m *Machine) Restart() *Machine {
	for _, t := range slices.Concat(m.dirtyTasks, m.staleStatus, m.slotQueue) {
		t.mem.dirty, t.mem.staleStatus, t.mem.queued = false, false, false
	}
	for _, c := range m.dirtyCalls {
		c.mem.dirty = false
	}
	m.Root.walk(func(t *Task) {
		kept := taskMemory{view: t.mem.view} // these only save work
		if t.host == nil && (t.parent == nil || t.parent.mem.scope != nil) {
			kept.scope = t.mem.scope
		}
		t.mem = kept
		t.eachOpen(func(c *call) {
			c.mem = callMemory{}
			m.updateLoad(c)
		})
	})
	return New(m.State, m.config)
}

// Begin has the machine go on from the events with which a run was started, as after [Machine.Start].
func (m *Machine) Begin(now time.Time) {
	m.now = now
	m.touchTree(m.Root)
	if f := m.missing(nil); f != nil {
		m.stopRun(nil, f)
	}
}

// InFlight reports whether the machine still waits for the step.
func (s *Step) InFlight() bool { return s.inFlight }

// Cancelled reports whether the step has been told to stop.
func (s *Step) Cancelled() bool { return s.cancelledFor != 0 }

// checked is what the hooks, validator and timeout did to the call whose step is ending. Its result records that,
// so that a replay can tell a change.
type checked struct {
	call     *call
	early    bool
	hooked   string
	timedOut bool
}

func (s *Step) checked(o *Outcome) checked {
	early := o.Stage < InBody && o.Signal != OK && o.Signal != Lost && s.cancelledFor == 0
	return checked{s.call, early, s.Hooked(o), s.cancelledFor == timedOut}
}

// Hooked returns the [journal.Effect.Hooked] of a call's outcome.
func (s *Step) Hooked(o *Outcome) string {
	if o.Stage < InBody || o.Args == nil || bytes.Equal(o.Args, s.Args) || sameJSON(o.Args, s.Args) {
		return ""
	}
	return identity(s.Tool.Name, o.Args)
}

// Supplied says what an agent has from its toolsets.
type Supplied struct {
	From         int // the index of their first tool
	Instructions string
}

// supplied returns what a replay needs to stand in for the toolsets of a scope, or nil if it has none.
func (s *Scope) supplied() *journal.Supplied {
	if s.Supplied == nil {
		return nil
	}
	supplied := &journal.Supplied{Instructions: s.Supplied.Instructions}
	add := func(t *Tool, added bool) {
		supplied.Tools = append(supplied.Tools, journal.SuppliedTool{
			Name: t.Name, Added: added, Checked: t.Checked || len(t.Only) > 0,
			Approval: t.Approval, DefaultApproval: t.DefaultApproval, Idempotent: t.Idempotent, Alone: t.Alone,
			Deferred: t.Deferred, FailWhenSpent: t.FailWhenSpent, Retries: t.Retries, DisableAfter: t.DisableAfter,
			Timeout: int64(t.Timeout), Expiry: int64(t.Expiry),
		})
	}
	for i := s.Supplied.From; i < len(s.Tools); i++ {
		add(&s.Tools[i], false)
	}
	for _, g := range s.grown {
		if g != nil {
			add(g.Tool, true)
		}
	}
	return supplied
}

// StopAs stops the run as a recorded event did, for what nested work met.
func (m *Machine) StopAs(now time.Time, e *journal.Event) {
	m.now = now
	m.stopRun(m.tasks[e.Task], e.Failure)
}

// MessagesOf returns the messages that hooks made of a history. Nil spans stand for all of it.
func MessagesOf(spans []journal.Span, history []chat.Message, pieces map[string]*journal.Piece) []chat.Message {
	if spans == nil {
		return history
	}
	return (&State{pieces: pieces}).messagesOf(spans, history)
}

// DefaultTreeRequests is the budget of requests that a run has by default.
const DefaultTreeRequests = defaultTreeRequests

// Identity names a call by its tool and what its arguments mean.
func Identity(tool string, args json.RawMessage) string { return digest(tool, SortedJSON(args)) }

// paddedNumber matches a string, to pass over it, or a number whose fraction ends in zeros.
var paddedNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\d+\.\d*0\b`) })

// SortedJSON returns valid JSON with its members sorted, and 1.50 as 1.5. Numbers keep all their other digits.
func SortedJSON(data json.RawMessage) string {
	return paddedNumber().ReplaceAllStringFunc(sortedJSON(data), func(token string) string {
		return strings.TrimSuffix(strings.TrimRight(token, "0"), ".")
	})
}

// IsUnder reports whether a task is top, or one below it.
func (s *State) IsUnder(task, top string) bool { return s.tasks[task].isUnder(s.tasks[top]) }

// IsFinished reports whether a nested call, or without one a task, has ended for good.
func (s *State) IsFinished(task, call string) bool {
	if call == "" {
		return s.tasks[task].isFinished()
	}
	return s.calls[callKey{s.tasks[task], call}].isFinished()
}
