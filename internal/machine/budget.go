package machine

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A share is what a budget covers: the whole run, or an agent that a tool runs with all below it.
type share struct {
	usage   chat.Usage
	working int // subagents that hold a slot
	inItems int // how many of its requests were made in the items of a map
}

// budgets yields each budget that covers t, innermost first, with the task that it belongs to.
// Only the run's own budget has defaults.
func (m *Machine) budgets(t *Task) iter.Seq2[*Task, *Budget] {
	return func(yield func(*Task, *Budget) bool) {
		for ; t.parent != nil; t = t.parent {
			if t.host != nil && t.mem.scope != nil && !yield(t, &t.mem.scope.Budget) {
				return
			}
		}
		yield(t, &m.budget)
	}
}

func (b Budget) withDefaults() Budget {
	b.Requests = cmp.Or(b.Requests, defaultTreeRequests)
	b.Depth = cmp.Or(b.Depth, defaultDepth)
	b.Concurrency = cmp.Or(b.Concurrency, defaultConcurrency)
	b.ParallelCalls = cmp.Or(b.ParallelCalls, defaultParallelCalls)
	return b
}

// overBudget returns the failure of a budget that has no room for t's next request or tool
// call, and whether that is the budget of the whole run.
func (m *Machine) overBudget(t *Task, toolCall bool) (f *journal.Failure, wholeRun bool) {
	for top, budget := range m.budgets(t) {
		name, bound := spentLimit(budget.Limits, m.countedUsage(top), toolCall)
		switch {
		case name == "":
		case top.parent == nil:
			return limitFailure(t, "the run's budget", name, bound), true
		default:
			return limitFailure(t, fmt.Sprintf("the budget of '%s'", top.Agent), name, bound), false
		}
	}
	return nil, false
}

// countedUsage returns what counts against the budget of a task. The default for requests holds for each
// item of a map, and for the rest apart.
func (m *Machine) countedUsage(top *Task) chat.Usage {
	usage := top.share.usage
	if top.Item > 0 || top == m.Root && m.config.Agent.Budget.Requests == 0 {
		usage.Requests -= top.share.inItems
	}
	return usage
}

func (m *Machine) hasCostBudget(t *Task) bool {
	for _, budget := range m.budgets(t) {
		if budget.Cost > 0 {
			return true
		}
	}
	return false
}

// tooDeep reports whether t may start no task below it, and if so what to tell its model.
func (m *Machine) tooDeep(t *Task) (text string, deep bool) {
	for top, budget := range m.budgets(t) {
		if reached(t.depth-top.depth, budget.Depth) {
			return fmt.Sprintf(textTooDeep, budget.Depth), true
		}
	}
	return "", false
}

// tooManyCalls reports whether t has as many calls at work as it may.
func (m *Machine) tooManyCalls(t *Task) bool {
	for _, budget := range m.budgets(t) {
		if reached(t.activeCalls, budget.ParallelCalls) {
			return true
		}
	}
	return false
}

// A Charge is spending by an agent that user code runs from a step other than a tool, such as a model hook.
type Charge struct {
	// Usage is a request or tool call that is about to be made, or the tokens of a reply.
	Usage chat.Usage
	// Unpriced says that the request goes to a model without prices.
	Unpriced bool
}

// Charge counts spending against the budgets that cover a step. If they have no room for it,
// it returns why, and counts nothing.
func (m *Machine) Charge(now time.Time, s *Step, c Charge) *journal.Failure {
	m.now = now
	t := s.task
	for t != nil && t.phase == ended { // the agent has outlived the step
		t = t.parent
	}
	if t == nil || m.over {
		return nil
	}
	if c.Unpriced && m.hasCostBudget(t) {
		return configFailure(t, "a cost limit needs prices for the model of the agent that a hook of '%s' runs", t.Agent)
	}
	if c.Usage.Requests+c.Usage.ToolCalls > 0 {
		if f, _ := m.overBudget(t, c.Usage.ToolCalls > 0); f != nil {
			return f
		}
	}
	m.record(t, c.Usage)
	return nil
}

// record counts what agents spent that t's hooks ran.
func (m *Machine) record(t *Task, u chat.Usage) {
	if u != (chat.Usage{}) {
		m.emit(t, nil, journal.Event{Kind: journal.TaskChanged, Status: t.Status, Spent: new(u)})
	}
}

// ChargeBefore returns what starting a step takes from the budget of another run, whose hook started this one.
func (s *Step) ChargeBefore() Charge {
	switch {
	case s.Attempt > 1:
	case s.Op == Request:
		return Charge{Usage: chat.Usage{Requests: 1}, Unpriced: !s.Scope.priced()}
	case s.Op == RunTool:
		return Charge{Usage: chat.Usage{ToolCalls: 1}}
	}
	return Charge{}
}

// ChargeAfter returns the same for the tokens of its outcome.
func (s *Step) ChargeAfter(o *Outcome) Charge { return Charge{Usage: s.usageOf(o)} }
