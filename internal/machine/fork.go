package machine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A fork's journal begins with a copy of the original's, up to a step, and then has RunForked. From there it is
// resumed like a run that has crashed. What the original did after that step has happened in the world, though
// the fork knows nothing of it. So the tools that it used are guarded: unless one is idempotent, each call asks.

const (
	textForked       = "The run that this one was forked from may already have done this."
	textForkedCovers = " An approval also covers the calls that this tool makes of: %s."
)

// IsStep reports whether an event begins a request or an attempt at a call, in the run that holds it.
func IsStep(e *journal.Event) bool {
	return e.Origin == nil &&
		(e.Kind == journal.Requested || e.Kind == journal.SummaryRequested || e.Kind == journal.CallStarted)
}

// ForkAt returns the events that a fork at a step copies, and the tools that it guards. s is the state that
// all the events leave. If the step's result is to be replaced, the copy ends with the step, and else before it.
func (s *State) ForkAt(events []journal.Event, step int, replaces bool) ([]journal.Event, []string, error) {
	switch {
	case s.Resumable():
		return nil, nil, fmt.Errorf("run %s can still be resumed, so it could do the same as its fork: "+
			"cancel it or let it end first", s.Run.ID)
	case step < 1 || step > len(events) || !IsStep(&events[step-1]):
		return nil, nil, fmt.Errorf("run %s has no step %d%s", s.Run.ID, step, nearestSteps(events, step))
	}
	end := step
	if !replaces {
		end--
		if events[end].Last { // its request tells the agent to wrap up again, if it still has to
			end = wrapUpBefore(events, end)
		}
	}
	return events[:end:end], s.toolsAfter(events, step), nil
}

// wrapUpBefore returns the index of the event that has the request at an index wrap up, or else that index.
func wrapUpBefore(events []journal.Event, request int) int {
	i := request - 1
	if events[i].Kind == journal.PieceStored {
		i--
	}
	if events[i].Kind == journal.TaskTold && events[i].Text == textWrapUp {
		return i
	}
	return request
}

func nearestSteps(events []journal.Event, step int) string {
	before, after := 0, 0
	for i := range events {
		if e := &events[i]; IsStep(e) && e.Seq < step {
			before = e.Seq
		} else if IsStep(e) && after == 0 {
			after = e.Seq
		}
	}
	switch {
	case before > 0 && after > 0:
		return fmt.Sprintf(": the nearest are %d and %d", before, after)
	case before+after > 0:
		return fmt.Sprintf(": the nearest is %d", before+after)
	}
	return ""
}

// toolsAfter returns the tools of the calls that were open at a step or made later, and those already guarded.
// A nested one is also there under each tool that it was nested in. See [journal.RunStart.Guarded].
func (s *State) toolsAfter(events []journal.Event, step int) []string {
	names, open := map[Ref]string{}, map[Ref]bool{}
	above := map[Ref]Ref{} // the call or task that each call or task belongs to
	for i := range events {
		e := &events[i]
		switch ref := (Ref{Task: e.Task, Call: e.Call}); {
		case e.Kind == journal.Replied:
			for _, c := range e.Reply.Message().Calls() {
				ref.Call = c.ID
				names[ref], open[ref], above[ref] = c.Name, true, Ref{Task: e.Task}
			}
		case e.Nested != nil:
			names[ref], open[ref], above[ref] = e.Nested.Tool, true, Ref{Task: e.Task, Call: e.Nested.In}
		case e.Start != nil && e.Start.Key != "":
			above[ref] = Ref{Task: e.Start.Parent, Call: e.Start.Call}
		case e.Start != nil && e.Task != journal.Root:
			above[ref] = Ref{Task: e.Start.Parent}
		case e.Kind == journal.CallReopened:
			open[ref] = true
		case e.Kind == journal.CallSettled && e.Seq < step:
			delete(open, ref)
		}
	}
	tools := slices.Clone(s.Run.Guarded)
	for ref := range open {
		if names[ref] == "" { // a plan's function
			continue
		}
		tools = append(tools, names[ref])
		for host, ok := above[ref]; ok; host, ok = above[host] {
			if names[host] != "" {
				tools = append(tools, names[host]+"/"+names[ref])
			}
		}
	}
	slices.Sort(tools)
	return slices.Compact(tools)
}

// Fork records that the run goes its own way from here. Whoever was asked about a call of the original
// was not told of the fork, so each is asked anew. The machine must then only be asked what it has recorded.
func (m *Machine) Fork(now time.Time) {
	m.now = now
	for _, p := range m.Pending() {
		if p.Kind == journal.NeedsApproval {
			m.withdrawPending(m.byPendingID[p.ID])
		}
	}
	m.emit(nil, nil, journal.Event{Kind: journal.RunForked})
}

// forked folds that. No grant or approval of the original holds for the fork.
func (s *State) forked() {
	s.Status, s.grants = journal.Suspended, nil
	s.Root.walk(func(t *Task) {
		t.eachOpen(func(c *call) {
			c.approved, c.granted, c.waived, c.edited, c.changed = false, false, false, false, false
			if c.decision != nil && c.decision.Verdict == journal.Approve {
				c.decision = nil
			}
		})
	})
}

// ReplaceReply gives the request that a step began a reply that no model wrote. It comes before [Machine.Fork].
func (m *Machine) ReplaceReply(now time.Time, step *journal.Event, reply *chat.Reply) error {
	m.now = now
	t := m.tasks[step.Task]
	switch {
	case step.Kind == journal.CallStarted:
		return fmt.Errorf("step %d is a call, which takes a result and no reply", step.Seq)
	case !m.attached(t):
		return fmt.Errorf("step %d is that of an agent which a tool runs, so its reply cannot be replaced", step.Seq)
	}
	s, err := m.Adopt(Ref{Task: t.ID, N: t.Attempts})
	if s == nil {
		return errors.Join(err, fmt.Errorf("the reply of step %d cannot be replaced", step.Seq))
	}
	m.done(s, &Outcome{Reply: reply, FromHook: true})
	return nil
}

// ReplaceResult does the same for a call.
func (m *Machine) ReplaceResult(now time.Time, step *journal.Event, r *chat.Result) error {
	m.now = now
	c := m.calls[callKey{m.tasks[step.Task], step.Call}]
	switch {
	case step.Kind != journal.CallStarted:
		return fmt.Errorf("step %d is a request, which takes a reply and no result", step.Seq)
	case r.Outcome == "" || r.Outcome == chat.Success:
		m.succeedCall(c, r.Text, r.Files)
	case r.Outcome == chat.Failed:
		m.failCall(c, chat.Result{Text: r.Text, Details: storable(r.Details)}, journal.Effect{}, nil)
	case r.Outcome == chat.Denied || r.Outcome == chat.Interrupted:
		m.settle(c, chat.Result{Outcome: r.Outcome, Text: r.Text}, journal.Effect{}, nil)
	default:
		return fmt.Errorf("%q is no outcome of a call", r.Outcome)
	}
	return nil
}

// guardedByFork reports whether a call needs approval because its run is a fork. One that is nested in a tool
// which cannot start again could not wait for that. It goes by the approval of such a tool, if that named it.
func (m *Machine) guardedByFork(c *call, tool *Tool) bool {
	if len(m.Run.Guarded) == 0 || tool.Idempotent || !slices.Contains(m.Run.Guarded, c.Name) {
		return false
	}
	for host := c.unrestartableHost(); host != nil; host = host.unrestartableHost() {
		if host.approved && slices.Contains(m.Run.Guarded, host.Name+"/"+c.Name) {
			return false
		}
	}
	return true
}

// whyGuarded returns what a person is told of a call that a fork guards.
func (m *Machine) whyGuarded(c *call) string {
	var nested []string
	for _, entry := range m.Run.Guarded {
		if name, ok := strings.CutPrefix(entry, c.Name+"/"); ok {
			nested = append(nested, name)
		}
	}
	if nested == nil {
		return textForked
	}
	return textForked + fmt.Sprintf(textForkedCovers, list(nested))
}

// GuardedNext returns the tools that the next turn guards: those of this one, unless it has done its work.
func (s *State) GuardedNext() []string {
	if s.handingOver || s.Root.Status != journal.Completed {
		return s.Run.Guarded
	}
	return nil
}
