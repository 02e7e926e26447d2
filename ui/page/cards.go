package page

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/form"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// A cardKey names a call for as long as it lasts, however often it parks and whichever turn has it.
type cardKey struct {
	Origin string `json:"origin"` // the run in which it was made
	Task   string `json:"task"`
	Call   string `json:"call"`
}

// A card is a call that was put to a person, and what has become of it.
type card struct {
	Key     cardKey `json:"key"`
	Version string  `json:"version"`
	Waits   bool    `json:"waits"`
	Over    bool    `json:"over"` // it will not change again
	// Outcome says what has become of it, or why it is asked about again.
	Outcome badge `json:"outcome,omitzero"`
	*ask          // nil if its run was removed
}

// An ask is what a person decides on.
type ask struct {
	ID           string              `json:"id"`
	Kind         journal.PendingKind `json:"kind"`
	Run          string              `json:"run"`
	Conversation string              `json:"conversation"`
	Prompt       string              `json:"prompt"` // of the run
	Row          int                 `json:"row"`
	Agent        string              `json:"agent"`
	Task         string              `json:"task"`           // its description
	Said         string              `json:"said,omitempty"` // by the model, as it made the call
	Tool         string              `json:"tool"`
	Args         string              `json:"args"`
	Members      []block             `json:"members,omitempty"` // of Args, for reading
	Preview      *journal.Preview    `json:"preview,omitempty"`
	Reasons      []block             `json:"reasons,omitempty"`
	Rule         string              `json:"rule,omitempty"`
	Repeat       bool                `json:"repeat,omitzero"`
	Expires      time.Time           `json:"expires,omitzero"`
	Question     *journal.Question   `json:"question,omitempty"`
	Fields       []form.Field        `json:"fields,omitempty"` // of the question
}

// asked is what a drawing keeps of a call that has parked.
type asked struct {
	pending *journal.Pending // the last
	said    string
}

func (d *drawing) noteAsked(e *journal.Event, call *tree.Node) {
	if e.Kind != journal.CallParked || call.Pending == nil {
		return
	}
	d.asked[call] = &asked{pending: e.Pending, said: d.marks[key(call.ParentTask)].said}
}

type cardsQuery struct {
	// Run or Conversation says whose calls are wanted. With neither, all are.
	Run, Conversation string
	// Limit is how many cards may wait.
	Limit int
	// Have are the page's cards that may yet change.
	Have []struct {
		Key     cardKey
		Version string
	}
}

type cardsUpdate struct {
	Cards []card `json:"cards"` // that are new or have changed
	More  bool   `json:"more"`
}

func (p *Page) cards(r *request) (u cardsUpdate, err error) {
	var q cardsQuery
	if err := r.decode(&q); err != nil {
		return u, err
	}
	ctx, room := r.Context(), max(q.Limit, 1)
	runs, err := p.store.List(ctx, journal.Filter{ID: q.Run, Conversation: q.Conversation, Pending: true, Limit: room + 1})
	if err != nil {
		return u, err
	}
	listed, have := map[string]*journal.Summary{}, map[cardKey]bool{}
	for i := range runs {
		listed[runs[i].Run] = &runs[i]
	}
	u.Cards = []card{}
	for _, old := range q.Have {
		c, err := p.follow(ctx, old.Key, listed)
		if err != nil {
			return u, err
		}
		have[c.Key] = true
		if c.Waits {
			room--
		}
		if c.Version != old.Version {
			u.Cards = append(u.Cards, c)
		}
	}
	for i := 0; i < len(runs) && !u.More && err == nil; i++ {
		err = p.draw(ctx, &runs[i], func(d *drawing) error {
			for _, pending := range d.tree.Pending() {
				switch call := d.tree.Call(pending.Task, pending.Call); {
				case d.asked[call] == nil || call.Pending == nil, have[keyOfCall(&runs[i], call)]:
				case room <= 0:
					u.More = true
				default:
					u.Cards = append(u.Cards, p.card(&runs[i], d, call))
					room--
				}
			}
			return nil
		})
	}
	return u, err
}

func keyOfCall(run *journal.Summary, call *tree.Node) cardKey {
	return cardKey{cmp.Or(call.Origin, run.Run), call.ParentTask.ID, call.ID}
}

// follow returns the card of a call, from whichever turn has it now. It adds the runs that it reads to known.
func (p *Page) follow(ctx context.Context, k cardKey, known map[string]*journal.Summary) (card, error) {
	c := card{Key: k, Version: "gone", Over: true, Outcome: badge{"Its run has been removed.", idle}}
	for id := k.Origin; id != ""; {
		run := known[id]
		if run == nil {
			found, err := p.store.Get(ctx, id)
			if errors.Is(err, journal.ErrNotFound) {
				break
			} else if err != nil {
				return c, err
			}
			run, known[id] = &found, &found
		}
		id = ""
		err := p.draw(ctx, run, func(d *drawing) error {
			if call := d.tree.Call(k.Task, k.Call); d.asked[call] != nil {
				c = p.card(run, d, call)
				if call.Status == journal.Status(chat.Open) {
					id = run.Next
				}
			}
			return nil
		})
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

func (p *Page) card(run *journal.Summary, d *drawing, call *tree.Node) card {
	was := d.asked[call]
	pending := was.pending
	c := card{Key: keyOfCall(run, call), Waits: call.Pending != nil, Over: call.Result != nil}
	switch {
	case c.Waits && pending.Expired(time.Now()):
		c.Waits, c.Outcome = false, badge{"It has expired. The run goes on without it once it is resumed.", idle}
	case c.Waits:
		c.Outcome = badge{pending.Note, waiting}
	default:
		c.Outcome = p.fate(run, call)
	}
	c.Version = fmt.Sprint(run.Run, pending.ID, c.Outcome)
	c.ask = &ask{
		ID: pending.ID, Kind: pending.Kind, Run: run.Run, Conversation: run.Conversation, Prompt: run.Prompt,
		Row: key(call), Agent: pending.Agent, Task: shorten(call.ParentTask.Description, maxText),
		Said: shorten(was.said, maxText), Tool: pending.Tool, Args: indent(call.Args), Members: members(call.Args),
		Preview: pending.Preview, Rule: pending.Rule, Repeat: pending.Repeat, Expires: pending.Expires,
		Question: pending.Question,
	}
	for _, why := range pending.Reasons {
		c.Reasons = append(c.Reasons, block{form.Reason(why), indent(why.Metadata)})
	}
	if c.Reasons == nil && pending.Metadata != nil {
		c.Reasons = []block{{"The tool says:", indent(pending.Metadata)}}
	}
	if pending.Question != nil {
		c.Fields = form.Fields(pending.Question.Schema)
	}
	return c
}

// fate says what has become of a call that no longer waits.
func (p *Page) fate(run *journal.Summary, call *tree.Node) badge {
	d, result := call.Decision, call.Result
	if d == nil {
		return badge{"It no longer waits.", idle}
	}
	text := decided(d) + "."
	switch {
	case d.Verdict != journal.Approve && d.Text != "":
		text += " " + shorten(d.Text, 300)
	case d.Verdict == journal.Approve && result != nil && result.Outcome == chat.Success:
		return badge{text + " It ran: " + shorten(result.Text, 300), good}
	case d.Verdict == journal.Approve && result != nil:
		words := cmp.Or(realError(call.Failure), result.Text)
		return badge{fmt.Sprintf("%s Its outcome is %s: %s", text, result.Outcome, shorten(words, 300)), bad}
	}
	switch {
	case result != nil:
		return badge{text, idle}
	case !run.Live && !p.resumes(run):
		return badge{text + " That is recorded. " + elsewhere(run), waiting}
	case d.Verdict == journal.Approve && call.Status == journal.Running:
		return badge{text + " It is running.", busy}
	case d.Verdict == journal.Approve:
		return badge{text + " It has yet to run.", busy}
	}
	return badge{text, idle}
}

// members returns those of a JSON object, in order. A string of several lines is given as those lines,
// and any other value as JSON.
func members(object json.RawMessage) (blocks []block) {
	decoder := jsontext.NewDecoder(strings.NewReader(string(object)), jsontext.AllowDuplicateNames(true))
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() == '"' {
		name, _ := decoder.ReadToken() // if it fails, so does the next
		b := block{Title: name.String()}
		var value jsontext.Value
		value, err = decoder.ReadValue()
		if json.Unmarshal(value, &b.Text) != nil || !strings.Contains(b.Text, "\n") {
			b.Text = indent(json.RawMessage(value))
		}
		blocks = append(blocks, b)
	}
	if err != nil {
		return []block{{"arguments", indent(object)}}
	}
	return blocks
}
