package machine

import (
	"fmt"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// Two tries at the same work know nothing of each other: a plan may replace a task, and a host may ask again for what
// has failed in it, which is later reopened. They can also be meant as separate work, so a person is asked which it is.

const (
	textReplaced = "Task %s, which this one replaces since its input has changed, has already used this tool."
	textRedone   = "This is part of work that failed and was asked for again. That try has already used this tool."
)

// redoGuard returns a reason to ask about a call whose tool another try at its work has used, or nil. One that is
// nested in a tool which cannot start again goes by that tool's approval, if that was asked for the same reason.
func (c *call) redoGuard() *journal.Reason {
	text := c.whyRedone()
	if text == "" {
		return nil
	}
	for host := c.unrestartableHost(); host != nil; host = host.unrestartableHost() {
		if host.approved && host.whyRedone() != "" {
			return nil
		}
	}
	return &journal.Reason{From: journal.AskedByPlan, Text: text}
}

func (c *call) whyRedone() string {
	if old := c.replacedUser(); old != nil {
		return fmt.Sprintf(textReplaced, old.ID)
	}
	if c.isRedone() {
		return textRedone
	}
	return ""
}

// isRedone reports whether c is, or is part of, reopened work of which a later try has used c's tool.
func (c *call) isRedone() bool {
	for in := c; in != nil; in = in.host() {
		if in.reopened && in.laterTryUsed(c.Name) {
			return true
		}
	}
	for t := c.task; t != nil; t = t.parent {
		if t.reopened && t.laterTryUsed(c.Name) {
			return true
		}
	}
	return false
}

// laterTryUsed reports whether c's host has asked for the same again after c, and that has used a tool.
func (c *call) laterTryUsed(tool string) bool {
	if c.outer == nil || c.outer.mem.nesting == nil {
		return false
	}
	for _, later := range slices.Backward(c.outer.mem.nesting.repeatedCalls[inputOf(c.key)]) {
		if later == c {
			break
		}
		if later.hasUsed(tool) {
			return true
		}
	}
	return false
}

// laterTryUsed is the same for an agent or an item. Equal items of one batch are separate work.
func (t *Task) laterTryUsed(tool string) bool {
	if t.host == nil || t.host.mem.nesting == nil {
		return false
	}
	for _, later := range slices.Backward(t.host.mem.nesting.repeatedRuns[inputOf(t.key)]) {
		if later == t || t.sharesBatch(later) {
			break
		}
		if later.hasUsed(tool) {
			return true
		}
	}
	return false
}

func (t *Task) sharesBatch(other *Task) bool {
	return t.mem.item != nil && other.mem.item != nil && t.mem.item.batch == other.mem.item.batch
}

// hasUsed reports whether c, or anything nested in it, is a call of a tool that may have taken effect.
func (c *call) hasUsed(tool string) bool {
	return c.Name == tool && c.mayHaveTakenEffect() ||
		slices.ContainsFunc(c.inner, func(in *call) bool { return in.hasUsed(tool) }) ||
		slices.ContainsFunc(c.runs, func(t *Task) bool { return t.hasUsed(tool) })
}

func (c *call) mayHaveTakenEffect() bool {
	return c.state == settled && (c.result.Outcome == chat.Success || c.isUnsure())
}

// replacedUser returns a task that has used c's tool, and that c's own task, or one above it, replaces. It does
// so if a function has started again, and has asked the same agent something new and not what it asked before.
func (c *call) replacedUser() *Task {
	if c.task.function != nil { // a plan's own steps have keys
		return nil
	}
	for t := c.task; t != nil; t = t.parent {
		if !t.host.isFunction() || t.host.mem.nesting == nil || t.hostAttempt == 1 {
			continue
		}
		var first *Task
		for _, old := range t.host.mem.nesting.runs {
			earliest := first == nil || old.startSeq < first.startSeq
			if earliest && old.Agent == t.Agent && old.hostAttempt < t.hostAttempt && old.hasUsed(c.Name) {
				first = old
			}
		}
		if first != nil {
			return first
		}
	}
	return nil
}

// hasUsed reports whether a model, a tool or a plan's function in t or below it has called a tool.
func (t *Task) hasUsed(tool string) bool {
	for _, message := range t.Messages {
		for _, c := range message.Calls() {
			if c.Name == tool {
				return true
			}
		}
	}
	return t.nestedTools[tool] ||
		t.function != nil && slices.ContainsFunc(t.function.inner, func(in *call) bool { return in.hasUsed(tool) }) ||
		slices.ContainsFunc(t.children, func(child *Task) bool { return child.hasUsed(tool) })
}
