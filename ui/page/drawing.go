package page

import (
	"cmp"
	"context"
	"sync"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// A drawing lays a run's tree out for the page, as rows. A row is a task or a call, and the task
// of a delegation takes over the row of its call.
type drawing struct {
	mu       sync.Mutex
	tree     tree.Tree
	seq      int // of the last event that it has
	timeline timeline
	marks    map[int]*marks // by row
	asked    map[*tree.Node]*asked
	troubles troubles
	tasks    int // below the root

	drafts map[int]draft // by step, as they were just before its events were read
}

// marks are what a row has besides its node.
type marks struct {
	changed int // the Seq of the last event that changed it
	start   float64
	end     *float64
	spans   []span
	model   string // as the provider last named it
	said    string // in its last reply
	blocked bool   // it is a call that waits for decisions on those nested in it
	attempt int    // the step of a call's last

	history  []entry
	request  *int  // the index in history of the one whose reply is being written
	unsent   []int // likewise, of the messages that no request has held
	question *tree.Node
}

// draw calls read with the drawing of a run, which has at least the events that its summary has.
// What read keeps must not point into the drawing.
func (p *Page) draw(ctx context.Context, run *journal.Summary, read func(*drawing) error) error {
	d, found := p.drawings.get(keyOf(run))
	if !found {
		d = p.drawings.add(keyOf(run), &drawing{marks: map[int]*marks{}, asked: map[*tree.Node]*asked{}})
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.drafts = p.drafts.of(run.Run)
	if d.seq < run.Seq || run.Live {
		events, err := p.store.Events(ctx, run.Run, d.seq)
		for i := 0; i < len(events) && err == nil; i++ {
			err = d.apply(&events[i])
		}
		if err != nil {
			return err
		}
	}
	return read(d)
}

// key returns the key of a node's row.
func key(n *tree.Node) int {
	if n.Parent != nil && n.Parent.Delegate == n {
		return n.Parent.Index
	}
	return n.Index
}

// apply brings the drawing up to date with the run's next event.
func (d *drawing) apply(e *journal.Event) error {
	seen := len(d.tree.Nodes)
	changed, err := d.tree.Apply(e)
	if err != nil {
		return err
	}
	d.seq = e.Seq
	d.timeline.advance(e)
	for _, n := range d.tree.Nodes[seen:] {
		d.addRow(n)
	}
	for _, n := range changed {
		d.marks[key(n)].changed = e.Seq
	}
	task, call := d.tree.Task(e.Task), d.tree.Call(e.Task, e.Call)
	if e.Kind == journal.RunStopping {
		task = cmp.Or(task, d.tree.Root)
	}
	if call != nil {
		d.timeCall(e, call)
		d.recordCall(e, call)
		d.noteAsked(e, call)
	} else if task != nil {
		d.timeTask(e, task)
		d.recordTask(e, task, d.tree.Nodes[seen:])
	}
	if task != nil && e.Origin == nil { // or else its own turn lists it
		d.troubles.apply(e, &d.tree, task, call)
	}
	return nil
}

func (d *drawing) addRow(n *tree.Node) {
	if d.marks[key(n)] == nil {
		d.marks[key(n)] = &marks{start: d.timeline.last}
	}
	if !n.IsTask() {
		d.record(n, entry{Kind: "arguments", Title: "Arguments", Text: cmp.Or(n.Call.Malformed, indent(n.Args))})
		return
	}
	if m := d.marks[key(n)]; len(m.history) == 1 && n.Start.Made == nil {
		m.history = nil // the arguments of its call only repeat the task
	}
	d.endSpan(n, "")
	if n != d.tree.Root {
		d.tasks++
	}
}

// A row is a line of the tree.
type row struct {
	Key    int            `json:"key"`
	Parent *int           `json:"parent"`
	Task   string         `json:"task,omitempty"`
	Name   string         `json:"name"`
	About  string         `json:"about,omitempty"`
	Status journal.Status `json:"status"`
	Badge  badge          `json:"badge"`
	Tags   []badge        `json:"tags,omitempty"`
	Usage  chat.Usage     `json:"usage,omitzero"`
	Start  float64        `json:"start"`
	End    *float64       `json:"end"`
	Spans  []span         `json:"spans,omitempty"`
}

// maxSpans is how many of its latest bars a row shows.
const maxSpans = 200

func (d *drawing) row(n *tree.Node) row {
	n = n.Shown()
	m := d.marks[key(n)]
	r := row{
		Key: key(n), Name: n.Name, About: about(n), Status: n.Status, Badge: statusBadge(n.Status), Usage: n.Usage,
		Start: m.start, End: m.end, Spans: append([]span(nil), m.spans[max(0, len(m.spans)-maxSpans):]...),
	}
	if parent := n.ShownParent(); parent != nil {
		r.Parent = new(key(parent))
	}
	if m.blocked && n.Status == journal.Running {
		r.Badge = statusBadge(journal.Deferred)
	}
	if n.IsTask() {
		r.Task = n.ID
	}
	tag := func(has bool, text string, t tone) {
		if has {
			r.Tags = append(r.Tags, badge{text, t})
		}
	}
	tag(n.IsTask() && n.Start.Background, "background", idle)
	tag(n.Decision != nil && n.Decision.Args != nil && n.Pending == nil, "edited", idle)
	tag(n.Partial, "partial", waiting)
	tag(n.Compactions > 0, counted(n.Compactions, "compaction", "compactions"), idle)
	tag(n.Retries > 0, counted(n.Retries, "retry", "retries"), waiting)
	return r
}
