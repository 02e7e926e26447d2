package page

import (
	"context"
	"fmt"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// turnsAtOnce is how many turns the page is sent, until it asks for earlier ones.
const turnsAtOnce = 20

// A transcript is some turns of a conversation, with how the whole stands.
type transcript struct {
	Summary conversation    `json:"summary"`
	Turns   []turn          `json:"turns"` // oldest first
	Box     box             `json:"box"`
	Grants  []journal.Grant `json:"grants"`
}

// A turn is a run as it reads in a chat.
type turn struct {
	head
	Entries []entry `json:"entries"`
}

// conversation answers with the latest turns, or with those before a run. It leaves out any before the turn "from".
func (p *Page) conversation(r *request) (t transcript, err error) {
	ctx := r.Context()
	filter := journal.Filter{Conversation: r.query("id"), Limit: turnsAtOnce}
	runs, err := p.turns(ctx, filter)
	if err != nil {
		return t, err
	}
	latest := runs[0]
	t.Box = p.box(&latest)
	if t.Summary, err = p.summarize(ctx, &latest); err != nil {
		return t, err
	}
	err = p.draw(ctx, &latest, func(d *drawing) error {
		t.Grants = d.tree.Grants()
		return nil
	})
	if filter.Before = r.query("before"); filter.Before != "" && err == nil {
		runs, err = p.store.List(ctx, filter)
	}
	t.Turns = []turn{}
	for i := 0; i < len(runs) && runs[i].Turn >= r.number("from") && err == nil; i++ {
		err = p.draw(ctx, &runs[i], func(d *drawing) error {
			t.Turns = append(t.Turns, turn{p.head(&runs[i], d), d.chat(&runs[i])})
			return nil
		})
	}
	slices.Reverse(t.Turns)
	return t, err
}

// turns lists those of a conversation, of which there is at least one.
func (p *Page) turns(ctx context.Context, filter journal.Filter) ([]journal.Summary, error) {
	runs, err := p.store.List(ctx, filter)
	if err == nil && (len(runs) == 0 || filter.Conversation == "") {
		err = fmt.Errorf("%w: there is no conversation %q", journal.ErrNotFound, filter.Conversation)
	}
	return runs, err
}

// chat returns what was said to the root and by it. The run's own screen has the rest.
func (d *drawing) chat(run *journal.Summary) []entry {
	entries := []entry{}
	if d.tree.Root == nil {
		return entries
	}
	if d.tree.Root.Plan {
		entries = append(entries, d.show(entry{Index: -2, Kind: "request", calls: d.tree.Root.Children}, run, 0))
	}
	for _, e := range d.marks[key(d.tree.Root)].history {
		unused := e.Kind == "request" && e.Error != "" && len(e.calls) == 0
		if unused {
			e.Kind, e.Title = "aside", "This reply was not used: "+shorten(e.Error, 200)
		}
		if !e.carried && e.Kind != "note" && (!unused || e.Text != "") {
			entries = append(entries, d.show(e, run, maxReply))
		}
	}
	if f := d.tree.Root.Failure; f != nil && run.Status == journal.Failed && run.Resumable {
		entries = slices.DeleteFunc(entries, func(e entry) bool { return e.Kind == "error" && e.Error == realError(f) })
		entries = append(entries, entry{Index: -1, Kind: "error", Title: "The run has stopped", Error: f.Error()})
	}
	return entries
}

// totals are those of some turns of a conversation.
type totals struct {
	Title    string     `json:"title"`            // the first prompt
	Source   string     `json:"source,omitempty"` // the run that it branched from
	First    int        `json:"first"`            // the number of its first turn
	Turns    int        `json:"turns"`
	Failures int        `json:"failures"`
	Usage    chat.Usage `json:"usage"`
}

// add adds the next turn.
func (t *totals) add(run *journal.Summary) {
	if t.Turns == 0 {
		t.Title, t.Source, t.First = run.Prompt, run.Previous, run.Turn
	}
	t.Turns++
	t.Failures += run.Failures
	t.Usage.Add(run.Usage)
}

// totalsBefore adds up the turns before a conversation's latest. They have ended, so the sum is kept.
func (p *Page) totalsBefore(ctx context.Context, latest *journal.Summary) (totals, error) {
	if latest.Turn == 1 {
		return totals{}, nil
	}
	if sum, found := p.earlier.get(keyOf(latest)); found {
		return *sum, nil
	}
	runs, err := p.store.List(ctx, journal.Filter{Conversation: latest.Conversation, Before: latest.Run})
	if err != nil {
		return totals{}, err
	}
	sum := new(totals)
	for i := range slices.Backward(runs) {
		sum.add(&runs[i])
	}
	return *p.earlier.add(keyOf(latest), sum), nil
}
