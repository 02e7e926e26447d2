package machine

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// This is the simulation's part in plans. Every attempt at a function asks for the same things.

// An action is one thing that a function asks for.
type action struct {
	tool  *Tool
	items []string
	limit int
}

// makePlan gives the root a function, and returns the actions of that and of its items.
func (w *world) makePlan(root *Agent) map[string][]action {
	root.Function, root.Prepared = &Tool{Name: root.Name, Idempotent: true}, false
	actions := map[string][]action{}
	for _, name := range []string{root.Name, "outer", "inner"} {
		for range 1 + w.rand.IntN(3) {
			var a action // the helper
			if n := w.rand.IntN(10); n < 4 {
				a.tool = &simTools[w.rand.IntN(6)]
			} else if n < 8 && name == root.Name || n < 5 && name == "outer" {
				a.items, a.limit = []string{"x", "y", "x", "z"}[:w.rand.IntN(5)], pick(w, 0, 1, 2)
			}
			actions[name] = append(actions[name], a)
		}
	}
	return actions
}

// nextRequest returns what a function asks for next, or nil if it returns.
func (w *world) nextRequest(k *work) *NestedRequest {
	actions := w.plan[k.task.Agent]
	if k.asked == len(actions) || k.blocked && w.chance(80) || !w.calm && w.chance(3) {
		return nil
	}
	a, e := actions[k.asked], &NestedRequest{From: k.Step}
	k.asked++
	switch {
	case a.tool != nil:
		e.Tool, e.Args, e.Key = a.tool, json.RawMessage(`{}`), fmt.Sprint(k.Task(), k.asked)
	case a.items != nil:
		name := map[bool]string{true: "outer", false: "inner"}[k.Task() == journal.Root]
		e.Agent = &Agent{Name: name, Function: &Tool{Name: name, Idempotent: true}}
		e.Items, e.Limit = a.items, a.limit
	default:
		e.Agent, e.Prompt = w.helper, chat.UserMessage("x")
	}
	return e
}

func (w *world) functionOutcome(k *work) *Outcome {
	if w.calm || w.chance(80) {
		w.answers++
		return &Outcome{Text: fmt.Sprintf("<answer %d>", w.answers)}
	}
	return &Outcome{
		Signal:  pick(w, Error, Error, Transient, Stop),
		Failure: w.failure(journal.ToolFailure, journal.ToolFailure, journal.ConfigFailure, journal.LimitFailure),
	}
}

// checkPlanEvent checks that nothing in a plan is begun twice, or reopened once it has succeeded.
// It reports whether the event is about the call of a function, which the other checks leave alone.
func (w *world) checkPlanEvent(e *journal.Event, t *Task) bool {
	key, b := [2]string{e.Task, e.Call}, w.book
	begins := func(task, what string) {
		if b.begun[[2]string{task, what}] {
			w.fatalf("%s begins %s a second time", task, what)
		}
		b.begun[[2]string{task, what}] = true
	}
	switch {
	case e.Kind == journal.CallNested && e.Nested.In == journal.Function:
		begins(e.Task, e.Nested.Key)
	case e.Kind == journal.TaskStarted && e.Start.Call == journal.Function:
		begins(e.Start.Parent, e.Start.Key)
	case e.Kind == journal.TaskReopened && t.Status == journal.Completed && t.function == nil,
		e.Kind == journal.CallReopened && b.earned[key]:
		w.fatalf("%v is reopened although it has succeeded", key)
	case e.Kind == journal.CallReopened:
		b.outcomes[key], b.ran[key], b.inBody[key] = 0, false, false
		b.approved[key], b.granted[key], b.owed[key] = false, false, false
	case e.Kind == journal.TaskReopened:
		maps.DeleteFunc(b.compactions, func(task string, _ int) bool { return task == e.Task })
	}
	return e.Call == journal.Function
}

// checkItems checks the answer to a batch, and that no batch has more items at work than it may.
func (w *world) checkItems(results []NestedResult) {
	for _, r := range results {
		for i, item := range r.Items {
			if item.Status != journal.Completed && item.Failure == nil && r.Failure == nil && len(r.Parked) == 0 {
				w.fatalf("item %d is %s, in a batch that is done", i, item.Status)
			}
		}
	}
	atWork := map[*batch]int{}
	for _, k := range w.working {
		if k.IsFunction() && k.Nested != nil && k.Nested.batch != nil && !k.stopped {
			b := k.Nested.batch
			atWork[b]++
			if b.request.Limit > 0 && atWork[b] > b.request.Limit {
				w.fatalf("a batch has %d items at work", atWork[b])
			}
		}
	}
}

// retryFailed has a plan's failures tried again, and reports whether it had any.
func (w *world) retryFailed() bool {
	m := New(w.fold(w.events), w.config)
	if err := m.ResumeWith(w.now, Resumption{Failed: true}); err != nil {
		return false
	}
	w.m = m
	w.flush()
	return true
}
