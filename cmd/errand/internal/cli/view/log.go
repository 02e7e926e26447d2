package view

import (
	"fmt"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// logLine describes an event that the tree has just been given, or returns "" if it is no news.
func (t *Tree) logLine(e *journal.Event) string {
	task, call := t.run.Task(e.Task), t.run.Call(e.Task, e.Call)
	switch {
	case e.Kind == journal.Granted:
		return "granted " + Rule(e.Grant.Rule) + " (id " + Line(e.Grant.ID) + ")"
	case e.Kind == journal.GrantWithdrawn:
		return "withdrew grant " + Line(e.Grant.ID)
	case task == nil, e.Origin != nil:
		return ""
	}
	who := task.Path
	if task != t.run.Root {
		who += " [" + task.ID + "]"
	}
	var news string
	switch {
	case call != nil && call.Delegate == nil:
		if news = t.callNews(e, call); news != "" {
			news = Brief(call.Name, 64) + " " + news
		}
	case e.Kind == journal.TaskStarted:
		news = "started: " + Brief(subject(task), 120)
	case e.Retry != nil && e.Call == "":
		news = Brief(retrying(e), 500)
	case e.NoFiles != nil:
		news = "going on without a file: " + Brief(e.Failure.Message, 500)
	case e.Kind == journal.Compacted:
		news = Brief(compacted(e), 500)
	case e.Kind == journal.Replied && e.Failure != nil:
		news = "unusable reply: " + Brief(e.Failure.Message, 500)
	case e.Kind == journal.TaskEnded:
		news = fmt.Sprintf("%s after %s", Line(status(task)), duration(e.Time.Sub(task.Began)))
		if why(task) != "" && task != t.run.Root {
			news += ": " + Brief(why(task), 500)
		}
	}
	if news == "" {
		return ""
	}
	return Line(who) + ": " + news
}

func (t *Tree) callNews(e *journal.Event, call *node) string {
	switch e.Kind {
	case journal.CallStarted:
		if call.Name != "task" && aside(call) == "" { // its task or its decision has its own line
			return "called with " + Brief(subject(call), 120)
		}
	case journal.CallRetrying:
		return Brief(retrying(e), 500)
	case journal.CallWaiting:
		if e.Wait.Question != "" {
			return "waits for an answer"
		}
	case journal.CallParked:
		if call.Pending == nil { // a grant's decision follows
			return ""
		}
		return status(call) + " (id " + Line(e.Pending.ID) + ")"
	case journal.CallDecided:
		if e.Decision.Grant != "" || e.Decision.Args != nil {
			return Brief(aside(call), 200) + ": " + Brief(subject(call), 120)
		}
		return Brief(aside(call), 200)
	case journal.CallSettled:
		if e.Result.Outcome == chat.Success {
			return "succeeded"
		}
		return Line(status(call)) + ": " + Brief(why(call), 500)
	}
	return ""
}
