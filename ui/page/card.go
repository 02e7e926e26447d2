package page

import (
	"cmp"
	"encoding/json"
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
	Over    bool    `json:"over"`             // it will not change again
	Edited  bool    `json:"edited,omitzero"`  // as it was approved
	Expired bool    `json:"expired,omitzero"` // and is undecided until its run is resumed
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
	Row          int                 `json:"row"`
	Agent        string              `json:"agent"`
	purpose
	Tool     string            `json:"tool"`
	Args     string            `json:"args"`
	Basis    string            `json:"basis"`             // stands for Args, so that an edit is dropped once they change
	Members  []block           `json:"members,omitempty"` // of the arguments as they stand, for reading
	Preview  *journal.Preview  `json:"preview,omitempty"`
	Reasons  []block           `json:"reasons,omitempty"`
	Rule     string            `json:"rule,omitempty"`
	Repeat   bool              `json:"repeat,omitzero"`
	Expires  time.Time         `json:"expires,omitzero"`
	Question *journal.Question `json:"question,omitempty"`
	Fields   []form.Field      `json:"fields,omitempty"` // of the question
}

// A purpose says what a call was made for.
type purpose struct {
	Prompt string `json:"prompt"`         // of the run
	Task   string `json:"task"`           // its description
	Said   string `json:"said,omitempty"` // by the model, as it made the call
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

func (p *Page) card(run *journal.Summary, d *drawing, call *tree.Node) card {
	was := d.asked[call]
	pending := was.pending
	c := card{Key: keyOfCall(run, call), Waits: call.Pending != nil, Over: call.Result != nil}
	c.Edited = !c.Waits && call.Decision != nil && call.Decision.Args != nil
	switch {
	case c.Waits && pending.Expired(time.Now()):
		c.Waits, c.Expired = false, true
		c.Outcome = badge{"It has expired. The run goes on without it once it is resumed.", idle}
	case c.Waits:
		c.Outcome = badge{pending.Note, waiting}
	default:
		c.Outcome = p.fate(run, call)
	}
	c.Version = fmt.Sprint(run.Run, pending.ID, c.Outcome)
	c.ask = &ask{
		ID: pending.ID, Kind: pending.Kind, Run: run.Run, Conversation: run.Conversation, Row: key(call),
		purpose: purpose{run.Prompt, shorten(call.ParentTask.Description, maxText), shorten(was.said, maxText)},
		Agent:   pending.Agent, Tool: pending.Tool, Args: indent(pending.Args), Basis: digest(pending.Args),
		Members: members(call.Args),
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
