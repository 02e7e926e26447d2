package machine

import (
	"cmp"
	"slices"
	"time"

	"github.com/errand-go/errand/journal"
)

// Resume goes on with a run that is suspended, stopped or crashed. If it fails, with a
// [*journal.Failure] for an agent that no longer fits the run or else because a decision
// is refused, nothing has changed.
func (m *Machine) Resume(now time.Time, decisions []journal.Decision) error {
	m.now = now
	if m.HandingOver() {
		return ErrHandingOver
	}
	if err := m.checkDecisions(decisions); err != nil {
		return err
	}
	if !m.Resumable() {
		return m.errEnded()
	}
	if f := m.missing(decisions); f != nil {
		return f
	}
	kind := journal.RunResumed
	if m.config.Agent == nil {
		kind = journal.RunQueued
	}
	m.emit(nil, nil, journal.Event{Kind: kind, Trace: m.config.Trace})
	m.decide(decisions)
	m.recallNotifiers()
	m.touchTree(m.Root)
	return nil
}

// missing reports the first agent or tool that unfinished work needs and the settings lack.
func (m *Machine) missing(decisions []journal.Decision) (f *journal.Failure) {
	if m.config.Agent == nil { // an engine's client, whose worker will check
		return nil
	}
	if m.config.Agent.Name != m.Root.Agent {
		return lacks(m.Root, "agent", m.Root.Agent)
	}
	m.Root.walk(func(t *Task) { f = cmp.Or(f, m.missingFrom(t)) })
	for _, d := range decisions {
		if c := m.byPendingID[d.ID]; f == nil && c.needsToolAfter(&d) && m.attached(c.task) && m.lacksTool(c) {
			f = lacks(c.task, "tool", c.Name)
		}
	}
	return f
}

// missingFrom does the same for one task. The settings of a nested agent are not known until its tool brings them.
func (m *Machine) missingFrom(t *Task) *journal.Failure {
	if t.ending != nil || !m.attached(t) {
		return nil
	}
	if m.scope(t) == nil {
		return lacks(t, "subagent", t.Agent)
	}
	if isPlan := m.scope(t).Function != nil; isPlan && t.Attempts > 0 {
		return lacks(t, "agent", t.Agent)
	} else if !isPlan && t.function != nil {
		return lacks(t, "plan", t.Agent)
	}
	for _, c := range slices.Concat(t.detached, t.replyCalls) {
		if c.state != settled && c.state != parked && c.needsToolAfter(c.decision) && m.lacksTool(c) {
			return lacks(t, "tool", c.Name)
		}
	}
	return nil
}

// lacksTool reports whether a model's call has been started with a tool that its agent no longer has.
func (m *Machine) lacksTool(c *call) bool {
	s := m.scope(c.task)
	started := c.attempt > 0 && c.outer == nil
	return started && s != nil && m.tool(c) == nil && !s.offered(c.Name) && c.Name != s.recallName()
}

// needsToolAfter reports whether a call still has to run after a decision, which may be nil.
func (c *call) needsToolAfter(d *journal.Decision) bool {
	return d == nil || d.Verdict == journal.Approve || c.pending.Kind == journal.NeedsAnswer
}

func lacks(t *Task, what, name string) *journal.Failure {
	return configFailure(t, "the run cannot be resumed without its %s %q", what, name)
}
