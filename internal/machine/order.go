package machine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/errand-go/errand/journal"
)

// Order applies an order from outside the run. If it returns an error, nothing has changed.
func (m *Machine) Order(now time.Time, o journal.Order) error {
	m.now = now
	return m.order(o)
}

// Read applies the order in a letter, and records what became of it.
func (m *Machine) Read(now time.Time, letter journal.Letter) {
	m.now = now
	orphaned := m.config.Agent == nil && m.Status == journal.Running && m.Resumable() && !m.handingOver
	if orphaned && now.After(m.lastEventAt) {
		m.emit(nil, nil, journal.Event{Kind: journal.RunOrphaned}) // so that the time since counts for no timeout
	}
	if letter.Late != nil && !m.handingOver {
		m.readLate(letter.ID, letter.Late)
		return
	}
	e := journal.Event{Kind: journal.LetterRead, Letter: letter.ID}
	if err := m.Order(now, letter.Order); err != nil {
		e.Text = err.Error()
	}
	m.emit(nil, nil, e)
}

// Refusal returns why [Machine.Order] would refuse an order, or nil.
func (m *Machine) Refusal(now time.Time, o journal.Order) error {
	m.now = now
	if m.HandingOver() {
		return ErrHandingOver
	}
	if err := m.checkDecisions(o.Decisions); err != nil || len(o.Decisions) > 0 {
		return err
	}
	t := m.tasks[o.Task]
	switch {
	case o.Supersede && m.config.Agent != nil:
		return fmt.Errorf("run %s is still at work", m.Run.ID)
	case o.Supersede:
		return nil
	case o.Withdraw != "" && m.grant(o.Withdraw) == nil:
		return fmt.Errorf("the conversation has no grant %q", o.Withdraw)
	case o.Withdraw != "":
		return nil
	case !m.Resumable():
		return m.errEnded()
	case t == nil:
		return fmt.Errorf("run %s has no task %q", m.Run.ID, o.Task)
	case t.phase == ended:
		return fmt.Errorf("task %s has already ended (%s)", t.ID, t.Status)
	case o.Cancel != 0:
		return nil
	case t.function != nil:
		return fmt.Errorf(textNotForPlan, t.ID)
	case t.ending != nil:
		return fmt.Errorf("task %s is ending", t.ID)
	case !o.Compact && strings.TrimSpace(o.Message) == "":
		return errors.New("the message is empty")
	}
	return nil
}

func (m *Machine) order(o journal.Order) error {
	if err := m.Refusal(m.now, o); err != nil {
		return err
	}
	m.causes.act(Ordered, "", "")
	defer m.causes.rest()
	switch t := m.tasks[o.Task]; {
	case len(o.Decisions) > 0:
		m.decide(o.Decisions)
	case o.Withdraw != "":
		m.emit(nil, nil, journal.Event{Kind: journal.GrantWithdrawn, Grant: m.grant(o.Withdraw)})
	case o.Supersede:
		for _, p := range m.Pending() {
			m.decide([]journal.Decision{{ID: p.ID, Verdict: journal.Deny, Text: textSuperseded}})
		}
		m.cancelTask(m.Root, journal.Hard)
	case o.Cancel != 0:
		e := cancellation(t, min(max(o.Cancel, journal.Soft), journal.Hard))
		e.Ordered = t != m.Root
		m.recordEnding(t, e)
	case o.Compact:
		m.emit(t, nil, journal.Event{Kind: journal.CompactionAsked})
	default:
		m.message(t, toValidUTF8(o.Message))
	}
	return nil
}

// message answers a task's question, or else steers it before its next request.
func (m *Machine) message(t *Task, text string) {
	if t.question != nil {
		m.succeedCall(t.question, text, nil)
		return
	}
	m.emit(t, nil, journal.Event{Kind: journal.TaskTold, Text: text})
	m.touchTask(t)
}
