package page

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// A head is what both a conversation and the run's own screen say of a run.
type head struct {
	ID           string            `json:"id"`
	Conversation string            `json:"conversation"`
	Turn         int               `json:"turn"`
	Next         string            `json:"next,omitempty"` // the turn that has taken over its calls
	Fork         *journal.Fork     `json:"fork,omitempty"`
	Agent        string            `json:"agent"`
	Prompt       string            `json:"prompt"`
	Labels       map[string]string `json:"labels,omitempty"`
	Badge        badge             `json:"badge"`
	Live         bool              `json:"live"`
	Created      time.Time         `json:"created"`
	Duration     float64           `json:"duration"`
	Usage        chat.Usage        `json:"usage"`
	Tasks        int               `json:"tasks"`
	Failures     int               `json:"failures"`
	Retries      int               `json:"retries"`
	CanCancel    bool              `json:"canCancel"`
	CanResume    bool              `json:"canResume"`
	Plan         bool              `json:"plan,omitzero"`
	CanRetry     bool              `json:"canRetry,omitzero"` // it is a plan's, and has failures to run again
	// Elsewhere says who can resume the run, if it needs that and this server cannot.
	Elsewhere string `json:"elsewhere,omitempty"`
}

func (p *Page) head(run *journal.Summary, d *drawing) head {
	open := run.Resumable && run.Next == ""
	h := head{
		ID: run.Run, Conversation: run.Conversation, Turn: run.Turn, Next: run.Next, Agent: run.Agent, Prompt: run.Prompt,
		Labels: machine.UserLabels(run.Labels), Badge: p.standing(run), Live: run.Live, Created: run.Created,
		Fork: d.tree.Run.Fork, Duration: d.timeline.now(run.Live), Usage: d.tree.Usage(), Tasks: d.tasks,
		Failures: d.troubles.count(failure), Retries: d.troubles.count(retry),
		CanCancel: open, CanResume: open && !run.Live && !run.Waits(time.Now()) && p.resumes(run),
	}
	if h.Plan = d.tree.Root != nil && d.tree.Root.Plan; h.Plan && !run.Live && p.resumes(run) {
		failed := func(n *tree.Node) bool { return n.Status == journal.Failed && (n.Plan || n == d.tree.Root) }
		h.CanRetry = slices.ContainsFunc(d.tree.Nodes, failed)
	}
	if open && !run.Live && !p.resumes(run) {
		h.Elsewhere = elsewhere(run)
	}
	return h
}

func elsewhere(run *journal.Summary) string {
	if run.Labels[machine.LabelFile] != "" {
		return "This server cannot resume the run. It goes on with: errand resume " + run.Run
	}
	return "This server cannot resume the run. It goes on when the program that started it resumes it."
}

// An update has a run's head, and what else has changed since an event. The page replaces each row by its key.
type update struct {
	head
	Seq      int       `json:"seq"`
	Breaks   []float64 `json:"breaks,omitempty"`
	Rows     []row     `json:"rows,omitempty"`
	Troubles *lists    `json:"troubles,omitempty"`
}

type lists struct {
	Failures      list `json:"failures"`
	Others        list `json:"others"`
	Retries       list `json:"retries"`
	Cancellations list `json:"cancellations"`
}

func (p *Page) run(r *request) (u update, err error) {
	run, err := p.find(r)
	if err != nil {
		return u, err
	}
	after := r.number("after")
	err = p.draw(r.Context(), run, func(d *drawing) error {
		u = update{head: p.head(run, d), Seq: d.seq, Breaks: slices.Clone(d.timeline.breaks)}
		for _, n := range d.tree.Nodes {
			if key(n) == n.Index && d.marks[n.Index].changed > after {
				u.Rows = append(u.Rows, d.row(n))
			}
		}
		if t := &d.troubles; after == 0 || t.changed > after {
			u.Troubles = &lists{t.list(failure), t.list(otherError), t.list(retry), t.list(cancellation)}
		}
		return nil
	})
	return u, err
}

// details are all that is shown of one row.
type details struct {
	row
	Path    string   `json:"path"`
	Model   string   `json:"model,omitempty"`
	Fork    forkable `json:"fork"`
	History []entry  `json:"history"`
	Open    bool     `json:"open"` // it is a task that can be cancelled and, unless it is a plan, written to
	Plan    bool     `json:"plan"`
	Asking  bool     `json:"asking"`
	Live    bool     `json:"live"`
}

const (
	// maxEntries is how many of a history's latest entries the page is sent, until it asks for more.
	maxEntries = 50
	// maxText is how much of each text it is sent, likewise, and maxReply how much of what a model says.
	maxText  = 4000
	maxReply = 200_000
)

func limitOf(e *entry) int {
	if e.Kind == "request" {
		return maxReply
	}
	return maxText
}

// atRow calls read with the row that a request names.
func (p *Page) atRow(r *request, read func(*journal.Summary, *drawing, *tree.Node) error) error {
	run, err := p.find(r)
	if err != nil {
		return err
	}
	return p.draw(r.Context(), run, func(d *drawing) error {
		if d.marks[r.number("row")] == nil {
			return mistake("the run has no row %d", r.number("row"))
		}
		return read(run, d, d.tree.Nodes[r.number("row")].Shown())
	})
}

func (p *Page) row(r *request) (v details, err error) {
	err = p.atRow(r, func(run *journal.Summary, d *drawing, n *tree.Node) error {
		m := d.marks[key(n)]
		v = details{
			row: d.row(n), Path: n.Path, Model: cmp.Or(m.model, n.Model), History: []entry{}, Live: run.Live, Plan: n.Plan,
			Fork: p.forkable(run),
			Open: n.IsTask() && m.end == nil && run.Resumable && run.Next == "", Asking: n.Status == journal.Asking,
		}
		from := max(0, len(m.history)-maxEntries)
		if r.query("from") != "" {
			from = min(r.number("from"), len(m.history))
		}
		for _, e := range m.history[from:] {
			v.History = append(v.History, d.show(e, run, limitOf(&e)))
		}
		return nil
	})
	return v, err
}

// entry answers with one entry of a row's history, whole.
func (p *Page) entry(r *request) (e entry, err error) {
	err = p.atRow(r, func(run *journal.Summary, d *drawing, n *tree.Node) error {
		history, i := d.marks[key(n)].history, r.number("index")
		if i >= len(history) {
			return mistake("the row has no entry %d", i)
		}
		e = d.show(history[i], run, math.MaxInt)
		return nil
	})
	return e, err
}
