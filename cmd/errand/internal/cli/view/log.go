package view

import (
	"fmt"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// logLine describes an event that the tree has just been given, or returns "" if it is no news.
func (t *Tree) logLine(e *journal.Event) string {
	task, call := t.tasks[e.Task], t.calls[callKey{e.Task, e.Call}]
	if task == nil {
		return ""
	}
	who := task.path
	if task != t.root {
		who += " [" + task.id + "]"
	}
	var news string
	switch {
	case call != nil && !call.hidden:
		if news = callNews(e, call); news != "" {
			news = Brief(call.name, 64) + " " + news
		}
	case e.Kind == journal.TaskStarted:
		news = "started: " + Brief(task.subject, 120)
	case e.Kind == journal.RequestFailed && e.Retry != nil:
		news = Brief(retrying(e), 500)
	case e.Kind == journal.Replied && e.Failure != nil:
		news = "unusable reply: " + Brief(e.Failure.Message, 500)
	case e.Kind == journal.TaskEnded:
		news = fmt.Sprintf("%s after %s", Line(task.status), duration(e.Time.Sub(task.began)))
		if task.why != "" && task != t.root {
			news += ": " + Brief(task.why, 500)
		}
	}
	if news == "" {
		return ""
	}
	return Line(who) + ": " + news
}

func callNews(e *journal.Event, call *node) string {
	switch e.Kind {
	case journal.CallStarted:
		if call.name != "task" && call.aside == "" { // its task or its decision has its own line
			return "called with " + Brief(call.subject, 120)
		}
	case journal.CallRetrying:
		return Brief(retrying(e), 500)
	case journal.CallWaiting:
		if e.Wait.Question != "" {
			return "waits for an answer"
		}
	case journal.CallParked:
		return call.status + " (id " + Line(e.Pending.ID) + ")"
	case journal.CallDecided:
		return Brief(call.aside, 200)
	case journal.CallSettled:
		if e.Result.Outcome == chat.Success {
			return "succeeded"
		}
		return Line(call.status) + ": " + Brief(call.why, 500)
	}
	return ""
}
