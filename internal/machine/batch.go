package machine

import (
	"context"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A plan's function can map another function over items. Each item is a nested plan. The machine itself
// asks for those, a few at a time, and answers the function when each has ended or parked.

// A batch is such a request while it is open. A restart loses it, and the function makes it again.
type batch struct {
	request *NestedRequest
	items   []*NestedRequest
	next    int              // the first item that has not had its turn
	decided []*NestedRequest // items that had parked, and can go on
	working int
	failure *journal.Failure // that any other item would meet too
}

func (m *Machine) startBatch(s *Step, e *NestedRequest) {
	if misfit := m.checkOverlap(e); misfit != nil {
		m.stopAtMisfit(e, misfit)
		return
	}
	m.causes.noteRequest(Asked, e)
	b := &batch{request: e, items: make([]*NestedRequest, len(e.Items))}
	// An item is part of its plan, so it lifts the same approvals. It has the default budget for itself.
	e.Agent.Rules.Allow = s.Scope.Rules.Allow
	if m.config.Agent.Budget.Requests == 0 {
		e.Agent.Budget.Requests = defaultTreeRequests
	}
	for i, input := range e.Items {
		item := &NestedRequest{From: s, Context: e.Context, HasDeadline: e.HasDeadline, Agent: e.Agent, Index: i, batch: b}
		item.key = e.keyOr(i, s.occurrence("item", e.Agent.Name, input))
		item.task = s.claimRun(item.key)
		if item.task != nil {
			item.task.mem.item = item
		}
		b.items[i] = item
	}
	m.batches = append(m.batches, b)
}

// advanceBatches starts the items that there is room for, and answers for each batch that is done.
// It reports whether it started any.
func (m *Machine) advanceBatches() (started bool) {
	m.causes.act(Filled, "", "")
	defer m.causes.rest()
	m.batches = slices.DeleteFunc(m.batches, func(b *batch) bool {
		working := b.working
		m.fill(b)
		started = started || b.working > working
		if b.working > 0 || m.haltOf(b) == nil && m.batchWaitsForApprover(b.request) {
			return false
		}
		if t := b.request.From.task; b.failure == nil && t.treeLoad.parked > 0 {
			m.causes.tookEffect()
			m.causes.note(Released, t.ID, "")
		}
		m.answerBatch(b)
		return true
	})
	return started
}

// haltOf returns why no more of a batch's items may start, or nil.
func (m *Machine) haltOf(b *batch) *journal.Failure {
	if s := b.request.From; b.failure == nil && !s.takesNested() {
		b.failure = newFailure(s.task, journal.Cancellation, context.Canceled)
	}
	return b.failure
}

// fill starts items up to the batch's limit, first those that have been decided.
func (m *Machine) fill(b *batch) {
	limit := b.request.Limit
	if limit == 0 {
		limit = m.budget.Concurrency
	}
	for m.haltOf(b) == nil && !reached(b.working, limit) {
		switch {
		case len(b.decided) > 0:
			m.startItem(b.decided[0])
			b.decided = b.decided[1:]
		case b.next < len(b.items):
			m.startItem(b.items[b.next])
			b.next++
		default:
			return
		}
	}
}

// startItem sets an item to work, unless it is at work already, is parked or has ended for good.
func (m *Machine) startItem(item *NestedRequest) {
	t := item.task
	switch {
	case t == nil:
		prompt := chat.UserMessage(item.batch.request.Items[item.Index])
		item.task = m.startRun(item, item.key, firstMessages(nil, nil, prompt))
		item.task.mem.item = item
	case t.mem.caller == item, t.isFinished():
		return
	case t.function != nil && t.function.stalled() && !t.function.mem.again: // it is parked
		return
	}
	m.causes.tookEffect()
	item.batch.working++
	m.attachRun(item)
}

// requeue gives an item that was parked another turn, if c is its function and can now go on. The turns are in the
// order of the items, so that it makes no difference when and how often c is advanced, which is not on record.
func (m *Machine) requeue(c *call) {
	item := c.task.mem.item
	if item == nil || !c.isFunction() || c.stalled() || item.Index >= item.batch.next {
		return
	}
	b := item.batch
	if i, queued := slices.BinarySearchFunc(b.decided, item, compareItems); !queued {
		b.decided = slices.Insert(b.decided, i, item)
	}
}

func compareItems(a, b *NestedRequest) int { return a.Index - b.Index }

// itemLeft notes that an item is no longer at work: it has ended, parked or been stopped.
func (m *Machine) itemLeft(item *NestedRequest) {
	b, t := item.batch, item.task
	b.working--
	if t.Status != journal.Failed {
		return
	}
	if b.failure == nil && m.failsEveryItem(t) {
		b.failure = t.Failure
	} else {
		m.out.Warn = append(m.out.Warn, t.Task)
	}
}

// failsEveryItem reports whether an item failed for a reason that is not its own. A durable run has stopped instead.
func (m *Machine) failsEveryItem(t *Task) bool {
	if t.Failure.Kind != journal.LimitFailure {
		return t.Failure.Kind == journal.ConfigFailure
	}
	spent, _ := m.overBudget(t.parent, t.Failure.Limit == "tool_calls")
	return spent != nil || t.Failure.Limit == limitQuota
}

// withdrawBatch cancels the items that are at work, and starts no more. If all have finished, their outcomes stand.
func (m *Machine) withdrawBatch(e *NestedRequest) {
	i := slices.IndexFunc(m.batches, func(b *batch) bool { return b.request == e })
	if i < 0 {
		return
	}
	b := m.batches[i]
	unfinished := slices.ContainsFunc(b.items, func(item *NestedRequest) bool { return !item.task.isFinished() })
	if b.failure == nil && unfinished {
		b.failure = newFailure(e.From.task, journal.Cancellation, context.Canceled)
	}
	for _, item := range b.items {
		m.withdrawRun(item)
	}
}

// answerBatch tells the function how each item stands, and which calls it has to wait for.
func (m *Machine) answerBatch(b *batch) {
	r := NestedResult{Request: b.request, Failure: b.failure, Items: make([]Standing, len(b.items))}
	var parked []*call
	for i, item := range b.items {
		r.Items[i].Status = journal.Queued
		if t := item.task; t != nil {
			r.Items[i] = Standing{Status: t.Status, Failure: t.Failure, Output: t.Output}
			parked = t.appendParked(parked)
			t.mem.item = nil
		}
	}
	if b.failure == nil && len(parked) > 0 {
		r.Parked = pendingOf(parked)
		b.request.From.blocked = true
	}
	m.out.NestedResults = append(m.out.NestedResults, r)
}
