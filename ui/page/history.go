package page

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// An entry is one thing in the history of a task or a call.
type entry struct {
	Index int `json:"index"`
	// Kind is "prompt", "message" from a person or a parent, "request" with its reply, "aside" to fold,
	// "error", "arguments", a plan's "output", or "note" for the rest.
	Kind      string `json:"kind"`
	Title     string `json:"title"`
	Badge     badge  `json:"badge,omitzero"`
	Text      string `json:"text,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	Error     string `json:"error,omitempty"`   // the real one
	Step      int    `json:"step,omitzero"`     // of a request that this run made
	CallStep  int    `json:"callStep,omitzero"` // of the attempt at a call that gave this result
	Cut       bool   `json:"cut,omitzero"`
	Calls     []row  `json:"calls,omitempty"` // the first of those that a reply made
	MoreCalls int    `json:"moreCalls,omitzero"`

	calls   []*tree.Node
	carried bool // from an earlier turn, which shows it
}

var (
	writing     = badge{"writing", busy}
	unanswered  = badge{"no reply", idle}
	unsent      = badge{"not delivered yet", waiting}
	delivered   = badge{"delivered", good}
	undelivered = badge{"undelivered", bad}
)

// record adds an entry to the history of a node's row, and returns its index.
func (d *drawing) record(n *tree.Node, e entry) int {
	m := d.marks[key(n)]
	e.Index = len(m.history)
	m.history = append(m.history, e)
	return e.Index
}

// recordTask records an event of a task, which has added the given nodes.
func (d *drawing) recordTask(e *journal.Event, task *tree.Node, added []*tree.Node) {
	m := d.marks[key(task)]
	record := func(new entry) int {
		new.carried = e.Origin != nil
		return d.record(task, new)
	}
	switch e.Kind {
	case journal.TaskStarted:
		if n := len(e.Start.Messages); n > 0 && e.Start.Messages[n-1].Role == chat.User {
			record(entry{Kind: "prompt", Title: "Task", Text: messageText(&e.Start.Messages[n-1])})
		}
	case journal.TaskTold:
		told := entry{Kind: "message", Title: "Message", Text: e.Text, Badge: unsent}
		if e.Injected {
			told.Kind, told.Title = "note", "Note from errand"
		}
		m.unsent = append(m.unsent, record(told))
	case journal.Requested, journal.SummaryRequested:
		m.closeRequest(unanswered)
		request := entry{Kind: "request", Title: "Request", Badge: writing}
		if e.Kind == journal.SummaryRequested {
			request.Kind, request.Title = "note", "Request for a summary"
		} else if task.Unsent == 0 {
			m.closeMessages(delivered)
		}
		if e.Origin == nil {
			request.Step = e.Seq
		}
		m.request = new(record(request))
	case journal.Replied, journal.RequestFailed, journal.Summarized:
		if m.request == nil { // as for a reply that an earlier turn asked for
			m.request = new(record(entry{Kind: "request", Title: "Reply"}))
		}
		m.answer(e, added)
	case journal.Compacted:
		c := e.Compaction
		record(entry{
			Kind: "aside", Title: fmt.Sprintf("Compacted from about %d tokens to %d", c.Before, c.After),
			Text: cmp.Or(machine.Reminder(c), "Old results gave way to stubs."), Error: realError(e.Failure),
		})
	case journal.RunStopping:
		if e.Failure.Kind == journal.Departure {
			record(entry{Kind: "note", Title: "The process left the run"})
		} else {
			record(entry{Kind: "error", Title: "The run stopped here", Error: realError(e.Failure)})
		}
	case journal.TaskEnded:
		m.closeRequest(unanswered)
		m.closeMessages(undelivered)
		if e.Status == journal.Failed {
			record(entry{Kind: "error", Title: "It failed", Error: realError(e.Failure)})
		} else if task.Plan && task.Output != "" {
			record(entry{Kind: "output", Title: "Answer", Text: indent([]byte(task.Output))})
		}
	case journal.TaskReopened:
		record(entry{Kind: "note", Title: "It is run again"})
	}
}

// answer adds how it came out to the request that is open.
func (m *marks) answer(e *journal.Event, calls []*tree.Node) {
	request := &m.history[*m.request]
	request.Text, request.Error, request.calls = e.Text, realError(e.Failure), calls
	if e.Kind == journal.Replied {
		m.model = cmp.Or(e.Reply.Model, m.model)
		request.Text = cmp.Or(e.Text, e.Reply.Message().Text())
		m.said = request.Text
		for _, part := range e.Reply.Parts {
			if part.Kind == chat.KindReasoning {
				request.Reasoning += part.Text
			}
		}
	}
	switch {
	case e.Retry != nil || e.Overflow != nil || e.NoFiles != nil:
		m.closeRequest(badge{"retried", waiting})
	case e.Kind == journal.Replied && e.Failure != nil:
		m.closeRequest(badge{"not accepted", waiting})
	case e.Failure != nil && e.Failure.Kind != journal.Cancellation:
		m.closeRequest(badge{"failed", bad})
	case e.Kind == journal.RequestFailed:
		request.Error = ""
		m.closeRequest(unanswered)
	default:
		m.closeRequest(badge{})
	}
}

func (m *marks) closeRequest(b badge) {
	if m.request != nil {
		m.history[*m.request].Badge, m.request = b, nil
	}
}

func (m *marks) closeMessages(b badge) {
	for _, i := range m.unsent {
		m.history[i].Badge = b
	}
	m.unsent = nil
}

func (d *drawing) recordCall(e *journal.Event, call *tree.Node) {
	task := d.marks[key(call.ParentTask)]
	switch e.Kind {
	case journal.CallStarted:
		if e.Origin == nil && !call.IsNested() {
			d.marks[key(call)].attempt = e.Seq
		}
	case journal.CallRetrying:
		d.record(call, entry{Kind: "note", Title: "Attempt", Badge: badge{"retried", waiting}, Error: realError(e.Failure)})
	case journal.CallWaiting:
		if e.Wait.Question != "" {
			task.question = call
			d.record(call.ParentTask, entry{Kind: "note", Title: "Question", Text: e.Wait.Question})
		}
	case journal.CallDecided:
		text := strings.TrimSpace(indent(e.Decision.Args) + "\n" + e.Decision.Text)
		d.record(call, entry{Kind: "note", Title: decided(e.Decision), Text: text})
	case journal.CallSettled:
		result := entry{Kind: "note", Title: "What " + call.ParentTask.Name + " was told", Text: resultText(e.Result)}
		if call.Delegate == nil {
			result.Title, result.Badge, result.Error = "Result", statusBadge(call.Status), realError(e.Failure)
			result.CallStep = d.marks[key(call)].attempt
		}
		d.record(call, result)
		if task.question == call && e.Result.Outcome == chat.Success {
			answer := entry{Kind: "message", Title: "Answer", Text: e.Result.Text, Badge: unsent}
			task.unsent = append(task.unsent, d.record(call.ParentTask, answer))
		}
	}
}

// maxCalls is how many calls of a reply are named with it. The tree has them all.
const maxCalls = 12

// show returns an entry as it stands in a run, with its texts cut to limit bytes.
func (d *drawing) show(e entry, run *journal.Summary, limit int) entry {
	if written, found := d.drafts[e.Step]; found && e.Badge == writing {
		e.Text, e.Reasoning = string(written.text), string(written.reasoning)
	}
	if e.Badge == writing && !run.Live && run.Seq == d.seq {
		e.Badge = unanswered
	}
	e.Cut = max(len(e.Text), len(e.Reasoning), len(e.Error)) > limit
	e.Text, e.Reasoning, e.Error = shorten(e.Text, limit), shorten(e.Reasoning, limit), shorten(e.Error, limit)
	for _, call := range e.calls[:min(len(e.calls), maxCalls)] {
		e.Calls = append(e.Calls, d.row(call))
	}
	e.MoreCalls = len(e.calls) - len(e.Calls)
	return e
}
