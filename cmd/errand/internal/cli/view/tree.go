package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// A Tree draws a run. The zero value is empty.
type Tree struct {
	run    tree.Tree
	saying map[*node]string // the end of each reply that is being streamed
	last   time.Time        // of the last event
}

// A node's texts are not yet escaped.
type node = tree.Node

// The statuses of a parked call.
const (
	needsApproval = "needs approval"
	needsResult   = "needs a result"
	needsAnswer   = "needs an answer"
)

// Apply brings the tree up to date with the run's next event.
func (t *Tree) Apply(e *journal.Event) error {
	task := t.run.Task(e.Task)
	if e.Kind == journal.Streamed {
		t.say(task, e.Delta.Text)
		return nil
	}
	switch e.Kind {
	case journal.Requested, journal.RequestFailed, journal.Replied, journal.TaskEnded:
		delete(t.saying, task)
	}
	t.last = e.Time
	_, err := t.run.Apply(e)
	return err
}

func (t *Tree) say(task *node, more string) {
	const kept = 48
	if t.saying == nil {
		t.saying = map[*node]string{}
	}
	text := t.saying[task] + more
	t.saying[task] = strings.ToValidUTF8(text[max(0, len(text)-kept):], "")
}

func status(n *node) string {
	switch {
	case n.Pending == nil:
		return string(n.Status)
	case n.Pending.Kind == journal.NeedsResult:
		return needsResult
	case n.Pending.Kind == journal.NeedsAnswer:
		return needsAnswer
	}
	return needsApproval
}

// subject returns a task's description, or the beginning of a call's arguments.
func subject(n *node) string {
	if n.IsTask() {
		return n.Description
	}
	return string(n.Args[:min(len(n.Args), 2000)])
}

// why explains a status that is not good: with the real error, if there is one behind what the model was told.
func why(n *node) string {
	switch {
	case n.Status == journal.Cancelled, n.Result != nil && n.Result.Outcome == chat.Success:
		return ""
	case n.Failure != nil:
		return n.Failure.Message
	case n.Result != nil:
		return n.Result.Text
	}
	return ""
}

// aside says what a node went through: a task's retries, or the decision on a call.
func aside(n *node) string {
	switch {
	case n.Decision != nil:
		return decided(n.Decision)
	case !n.IsTask() || n.LastRetry == nil:
		return ""
	case n.Retries == 1:
		return "retried once: " + n.LastRetry.Public
	}
	return fmt.Sprintf("retried %d times: %s", n.Retries, n.LastRetry.Public)
}
