package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A Tree is a run's tasks and calls, as its events so far leave them. The zero value is empty.
type Tree struct {
	root  *node
	tasks map[string]*node
	calls map[callKey]*node
	usage chat.Usage
	last  time.Time // of the last event
}

type callKey struct{ task, call string }

// A node is a task or a call. Its texts are not yet escaped.
type node struct {
	name     string // of the agent or the tool
	subject  string // a task's description, or a call's arguments
	status   string // a task's status, or a call's outcome
	why      string // for the status
	aside    string // what it went through, such as a retry or a decision
	began    time.Time
	ended    time.Time
	parent   *node
	children []*node

	// Only a task has these.
	id, path string
	usage    chat.Usage
	retries  int
	asking   bool   // a request has been counted, and has no reply yet
	saying   string // the end of the reply that is being streamed

	// hidden marks a call of "task" that its task stands in for.
	hidden bool
}

// The states of a call that has no outcome yet, besides those that it shares with tasks.
const (
	needsApproval = "needs approval"
	needsResult   = "needs a result"
)

// Apply brings the tree up to date with the run's next event.
func (t *Tree) Apply(e *journal.Event) {
	if e.Kind != journal.Streamed {
		t.last = e.Time
	}
	task, call := t.tasks[e.Task], t.calls[callKey{e.Task, e.Call}]
	switch {
	case e.Kind == journal.TaskStarted:
		t.startTask(e)
	case e.Kind == journal.RunEnded && e.Status == journal.Failed && t.root.ended.IsZero():
		t.root.status = string(e.Status)
	case e.Kind == journal.RunResumed && t.root.status == string(journal.Failed):
		t.root.status = string(journal.Running)
	case call != nil:
		t.applyToCall(e, task, call)
	case task != nil:
		t.applyToTask(e, task)
	}
}

func (t *Tree) startTask(e *journal.Event) {
	if t.tasks == nil {
		t.tasks, t.calls = map[string]*node{}, map[callKey]*node{}
	}
	// A task that is continued gets a new line, where it is continued.
	task := &node{id: e.Task, name: e.Start.Agent, path: e.Start.Agent, status: string(journal.Queued), began: e.Time}
	if n := len(e.Start.Messages); n > 0 {
		task.subject = e.Start.Messages[n-1].Text()
	}
	t.tasks[e.Task] = task
	call := t.calls[callKey{e.Start.Parent, e.Start.Call}]
	if call == nil {
		t.root = task
		return
	}
	task.path, call.hidden = t.tasks[e.Start.Parent].path+"/"+task.name, e.Start.Key == ""
	call.add(task)
}

func (n *node) add(child *node) { child.parent, n.children = n, append(n.children, child) }

func (t *Tree) addCall(under *node, key callKey, tool string, args []byte) {
	call := &node{name: tool, subject: string(args[:min(len(args), 2000)]), status: string(journal.Queued)}
	t.calls[key] = call
	under.add(call)
}

func (t *Tree) spend(task *node, u chat.Usage) {
	task.usage.Add(u)
	t.usage.Add(u)
}

func (t *Tree) applyToTask(e *journal.Event, task *node) {
	if e.Reply != nil {
		t.spend(task, e.Reply.Usage)
	} else if e.Spent != nil {
		t.spend(task, *e.Spent)
	}
	switch e.Kind {
	case journal.Streamed:
		const kept = 48
		if task.saying += e.Delta.Text; len(task.saying) > kept {
			task.saying = strings.ToValidUTF8(task.saying[len(task.saying)-kept:], "")
		}
	case journal.TaskChanged:
		task.status = string(e.Status)
	case journal.Requested:
		if !task.asking {
			t.spend(task, chat.Usage{Requests: 1})
		}
		task.asking, task.status, task.why, task.saying = true, string(journal.Running), "", ""
	case journal.RequestFailed:
		if task.saying = ""; e.Retry != nil && e.Failure != nil {
			task.retries++
			task.status, task.why = string(journal.Retrying), e.Failure.Message
			if task.aside = "retried once: " + e.Failure.Public; task.retries > 1 {
				task.aside = fmt.Sprintf("retried %d times: %s", task.retries, e.Failure.Public)
			}
		}
	case journal.Replied:
		task.asking, task.saying = false, ""
		for _, c := range e.Reply.Message().Calls() {
			t.addCall(task, callKey{e.Task, c.ID}, c.Name, c.Args)
		}
	case journal.CallNested:
		t.addCall(t.calls[callKey{e.Task, e.Nested.In}], callKey{e.Task, e.Call}, e.Nested.Tool, e.Nested.Args)
	case journal.RunStopping:
		task.status, task.why = string(journal.Failed), e.Failure.Message
	case journal.TaskEnded:
		task.status, task.ended, task.why, task.saying = string(e.Status), e.Time, "", ""
		if e.Status == journal.Failed {
			task.why = e.Failure.Message
		}
	}
}

func (t *Tree) applyToCall(e *journal.Event, task, call *node) {
	switch e.Kind {
	case journal.CallStarted:
		if call.began.IsZero() {
			t.spend(task, chat.Usage{ToolCalls: 1})
		}
		call.status, call.why, call.began = string(journal.Running), "", e.Time
	case journal.CallRetrying:
		if call.status = string(journal.Retrying); e.Failure != nil {
			call.why = e.Failure.Message
		}
	case journal.CallParked:
		if call.status, call.subject = needsApproval, string(e.Pending.Args); e.Pending.Kind == journal.NeedsResult {
			call.status = needsResult
		}
	case journal.CallDecided:
		if call.status, call.aside = string(journal.Queued), decided(e.Decision); e.Decision.Args != nil {
			call.subject = string(e.Decision.Args)
		}
	case journal.CallSettled:
		if call.status, call.ended, call.why = string(e.Result.Outcome), e.Time, ""; e.Result.Outcome != chat.Success {
			call.why = cause(e)
		}
	}
}
