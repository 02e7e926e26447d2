package web

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// maxText is how much of each text the page is sent, until it asks for the rest.
const maxText = 4000

// An update has the parts of a run's drawing that have changed. The page replaces each by its key.
type update struct {
	Run      *header        `json:"run,omitempty"`
	Rows     []row          `json:"rows,omitempty"`
	Spans    []*span        `json:"spans,omitempty"`
	Texts    []text         `json:"texts,omitempty"`
	Failures []*failure     `json:"failures,omitempty"`
	Drafts   map[int]string `json:"drafts,omitempty"` // by row, the next piece of a reply
	Error    string         `json:"error,omitempty"`
}

type header struct {
	timeline
	Seq     int        `json:"seq"`
	Earlier string     `json:"earlier"` // the run that it continues
	Ended   *event     `json:"ended"`
	Output  string     `json:"output"`
	Tasks   int        `json:"tasks"`
	Retries int        `json:"retries"`
	Usage   chat.Usage `json:"usage"`
}

// A row is a task or a call. The task of a delegation takes over the row of its call.
type row struct {
	Key         int            `json:"key"`
	Parent      *int           `json:"parent"`
	Seq         int            `json:"seq"` // of its last change
	Task        string         `json:"task,omitempty"`
	Call        string         `json:"call,omitempty"`
	Name        string         `json:"name"`
	Path        string         `json:"path"`
	About       string         `json:"about"`
	Status      journal.Status `json:"status"`
	Model       string         `json:"model,omitempty"`
	Tokens      int            `json:"tokens"`
	Requests    int            `json:"requests"`
	Retries     int            `json:"retries"`
	Partial     bool           `json:"partial"`
	Compactions int            `json:"compactions"`
	marks
}

// marks are what a row has besides its node.
type marks struct {
	Start   float64  `json:"start"`
	End     *float64 `json:"end"`
	Request int      `json:"request"` // the Seq of the one whose reply is being written
	Answer  int      `json:"answer"`  // the Seq of the reply that is its answer so far
	model   string   // as the provider last named it
	span    *span    // that is open
}

// A text is something that the details of a row show.
type text struct {
	Row int `json:"row"`
	// Role is "prompt", "made" or "result", of which a row has one, or "said" or "decision".
	Role  string `json:"role"`
	Event event  `json:"event"`
}

// A drawing lays a run's tree out for the page. The zero value is empty.
type drawing struct {
	tree     tree.Tree
	header   header
	marks    map[int]*marks // by row
	spans    int
	failures failures

	next    update
	changed []*tree.Node
	drafts  map[int][]byte // not yet sent
}

// key returns the key of a node's row.
func key(n *tree.Node) int {
	if n.Parent != nil && n.Parent.Delegate == n {
		return n.Parent.Index
	}
	return n.Index
}

// apply adds what the run's next event changes to the next update.
func (d *drawing) apply(e *journal.Event) error {
	task, seen := d.tree.Task(e.Task), len(d.tree.Nodes)
	if e.Kind == journal.Streamed {
		if task != nil && e.Delta.Kind == chat.KindText {
			d.drafts[key(task)] = append(d.drafts[key(task)], e.Delta.Text...)
		}
		return nil
	}
	changed, err := d.tree.Apply(e)
	if err != nil {
		return err
	}
	d.header.apply(e)
	d.next.Run = &d.header
	d.changed = append(d.changed, changed...)
	for _, n := range d.tree.Nodes[seen:] {
		d.addRow(e, n)
	}
	if call := d.tree.Call(e.Task, e.Call); call != nil {
		d.applyToCall(e, call)
	} else if task != nil {
		d.applyToTask(e, task)
	}
	if e.Origin == nil { // or else its own turn lists it
		d.noteFailures(e)
	}
	return nil
}

func (h *header) apply(e *journal.Event) {
	h.advance(e)
	h.Seq = e.Seq
	switch {
	case e.Run != nil && e.Run.Earlier != nil:
		h.Earlier = e.Run.Earlier.Run
	case e.Kind.Restarts():
		h.Ended = nil
	case e.Kind == journal.RunEnded:
		h.Ended = new(showEvent(e, maxText))
	case e.Kind == journal.TaskStarted && e.Task != journal.Root:
		h.Tasks++
	case e.Retry != nil && e.Origin == nil:
		h.Retries++
	}
}

func (d *drawing) addRow(e *journal.Event, n *tree.Node) {
	if d.marks == nil {
		d.marks, d.drafts = map[int]*marks{}, map[int][]byte{}
	}
	if d.marks[key(n)] == nil {
		d.marks[key(n)] = &marks{Start: d.header.Last}
	}
	if n.IsTask() {
		d.endSpan(n, "")
		d.addText(n, "prompt", e)
		return
	}
	made := event{Seq: e.Seq}
	made.Calls = []call{made.showCall(n.Call, maxText)}
	d.next.Texts = append(d.next.Texts, text{key(n), "made", made})
}

func (d *drawing) addText(n *tree.Node, role string, e *journal.Event) {
	shown := showEvent(e, maxText)
	shown.Calls = nil // each has its own row
	d.next.Texts = append(d.next.Texts, text{key(n), role, shown})
}

func (d *drawing) applyToTask(e *journal.Event, task *tree.Node) {
	m := d.marks[key(task)]
	request := m.Request
	switch e.Kind {
	case journal.TaskTold, journal.Compacted:
		d.addText(task, "said", e)
	case journal.Requested:
		m.Request = e.Seq
		d.beginSpan(task, "model")
	case journal.SummaryRequested:
		d.beginSpan(task, "model")
	case journal.RequestFailed, journal.Summarized:
		m.Request = 0
		if e.Failure != nil {
			d.endSpan(task, "bad")
		}
		d.endSpan(task, "")
		if e.Retry != nil {
			d.beginSpan(task, "wait")
		}
	case journal.Replied:
		m.Request, m.Answer, m.model = 0, 0, cmp.Or(e.Reply.Model, m.model)
		if e.Failure != nil {
			d.endSpan(task, "bad")
		} else if machine.IsAnswer(e.Reply) {
			m.Answer = e.Seq
		}
		d.endSpan(task, "")
		d.addText(task, "said", e)
	case journal.TaskEnded:
		m.Request, m.End = 0, new(d.header.Last)
		d.endSpan(task, "")
	}
	if m.Request != request {
		delete(d.drafts, key(task))
	}
}

var outcomeTones = map[chat.Outcome]string{chat.Success: "good", chat.Failed: "bad"}

func (d *drawing) applyToCall(e *journal.Event, call *tree.Node) {
	if call.Delegate != nil { // its row is now its task's
		return
	}
	switch e.Kind {
	case journal.CallStarted:
		d.beginSpan(call, "busy")
	case journal.CallRetrying:
		d.endSpan(call, "bad")
		d.beginSpan(call, "wait")
	case journal.CallParked:
		if call.Pending != nil { // or else a grant answers it
			d.endSpan(call, "wait")
			d.beginSpan(call, "wait")
		}
	case journal.CallDecided:
		d.endSpan(call, "")
		d.addText(call, "decision", e)
	case journal.CallSettled:
		d.marks[key(call)].End = new(d.header.Last)
		d.endSpan(call, cmp.Or(outcomeTones[e.Result.Outcome], "idle"))
		d.addText(call, "result", e)
	}
}

// take returns what has changed since it was last called.
func (d *drawing) take() update {
	u, sent := d.next, map[int]bool{}
	for _, n := range d.changed {
		if !sent[key(n)] {
			sent[key(n)] = true
			u.Rows = append(u.Rows, d.row(n.Shown()))
		}
	}
	u.Drafts = map[int]string{}
	for row, text := range d.drafts {
		u.Drafts[row] = string(text)
	}
	clear(d.drafts)
	d.header.Output = d.tree.Answer()
	d.header.Usage = d.tree.Usage()
	d.forget()
	return u
}

// forget drops the changes so far, which the page has.
func (d *drawing) forget() { d.next, d.changed = update{}, nil }

func (d *drawing) row(n *tree.Node) row {
	m := d.marks[key(n)]
	r := row{
		Key: key(n), Seq: d.header.Seq, Name: n.Name, Path: n.Path, Status: n.Status, Model: cmp.Or(m.model, n.Model),
		Tokens: n.Usage.InputTokens + n.Usage.OutputTokens, Requests: n.Usage.Requests, Retries: n.Retries,
		Partial: n.Partial, Compactions: n.Compactions, marks: *m,
	}
	if parent := n.ShownParent(); parent != nil {
		r.Parent = new(key(parent))
	}
	if n.IsTask() {
		r.Task, r.About = n.ID, beginning(n.Description)
	} else {
		r.Call, r.About = n.ID, plainArgs(beginning(indent(n.Args)))
	}
	return r
}

func beginning(text string) string { return strings.ToValidUTF8(text[:min(len(text), 400)], "") }

var quotedName = regexp.MustCompile(`"(\w+)":`)

// plainArgs puts arguments on one line, without their outer braces and the quotes of their names.
func plainArgs(args string) string {
	args = strings.TrimSuffix(strings.TrimPrefix(args, "{"), "}")
	return strings.Join(strings.Fields(quotedName.ReplaceAllString(args, "$1:")), " ")
}
