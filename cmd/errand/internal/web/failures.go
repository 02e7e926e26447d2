package web

import (
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// A failure sets what really happened beside what a model was told of it.
type failure struct {
	Key     int    `json:"key"`
	Row     int    `json:"row"`
	What    string `json:"what"`
	Real    event  `json:"real"`
	Told    *event `json:"told"`
	Reader  string `json:"reader,omitempty"` // the agent that was told
	Retried bool   `json:"retried"`
	// Fatal marks the error that ended a task. The list of failures has the task's crash in its place.
	Fatal bool `json:"fatal"`
}

// failures are those that later events add to. All are by task.
type failures struct {
	count    int
	own      map[*tree.Node][]*failure // of its requests and calls
	rejected map[*tree.Node]*failure   // its unusable reply, until it is told why
	crashes  map[*tree.Node]*failure
}

func (d *drawing) noteFailures(e *journal.Event) {
	f := &d.failures
	if f.own == nil {
		f.own = map[*tree.Node][]*failure{}
		f.rejected = map[*tree.Node]*failure{}
		f.crashes = map[*tree.Node]*failure{}
	}
	task, call := d.tree.Task(e.Task), d.tree.Call(e.Task, e.Call)
	reportsCrash := false
	for _, id := range e.Reported {
		crash := f.crashes[d.tree.Task(id)]
		reportsCrash = reportsCrash || crash != nil
		d.tell(crash, e, task)
	}
	switch {
	case e.Kind == journal.RequestFailed && e.Retry != nil:
		d.addFailure(task, "request retried", e).Retried = true
	case e.NoFiles != nil:
		d.addFailure(task, "file left out", e).Retried = true
	case e.Kind == journal.Compacted && e.Failure != nil:
		d.tell(d.addFailure(task, "no summary", e), e, task)
	case e.Kind == journal.CallRetrying:
		d.addFailure(call, "call retried", e).Retried = true
	case e.Kind == journal.Replied && e.Failure != nil && len(e.Reply.Message().Calls()) == 0:
		f.rejected[task] = d.addFailure(task, "unusable reply", e)
	case e.Kind == journal.TaskTold:
		d.tell(f.rejected[task], e, task)
	case e.Kind == journal.TaskEnded && e.Status == journal.Failed:
		d.noteCrash(task, e)
	case e.Kind != journal.CallSettled || reportsCrash:
	case e.Result.Outcome == chat.Failed || e.Result.Outcome == chat.Interrupted:
		d.tell(d.addFailure(call, string(e.Result.Outcome), e), e, task)
	}
}

func (d *drawing) addFailure(n *tree.Node, what string, e *journal.Event) *failure {
	d.failures.count++
	f, task := &failure{Key: d.failures.count, Row: key(n), What: what, Real: showEvent(e, maxText)}, d.tree.Task(e.Task)
	d.failures.own[task] = append(d.failures.own[task], f)
	d.next.Failures = append(d.next.Failures, f)
	return f
}

// tell notes the event that first told a model of f, which may be nil.
func (d *drawing) tell(f *failure, e *journal.Event, reader *tree.Node) {
	if f != nil && f.Told == nil {
		f.Told, f.Reader = new(showEvent(e, maxText)), reader.Name
		d.next.Failures = append(d.next.Failures, f)
	}
}

// noteCrash lists the error that ended a task once. Its own model was never asked again, and so was not told.
func (d *drawing) noteCrash(task *tree.Node, e *journal.Event) {
	earlier := d.failures.own[task]
	crash := d.addFailure(task, "crashed", e)
	d.failures.crashes[task] = crash
	for _, cause := range slices.Backward(earlier) {
		if cause.Real.Error == crash.Real.Error && !cause.Retried {
			cause.Told, cause.Reader, cause.Fatal = nil, "", true
			d.next.Failures = append(d.next.Failures, cause)
			break
		}
	}
}
