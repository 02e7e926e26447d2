package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/form"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// The types here are what the page reads. JSON in them is text, which it shows without parsing.

type overview struct {
	Agent      string `json:"agent"`
	Suggestion string `json:"suggestion,omitempty"`
	Runs       []run  `json:"runs,omitempty"`
	More       bool   `json:"more,omitzero"`
	Inbox      []run  `json:"inbox,omitempty"`
	Run        *run   `json:"run,omitempty"`
}

type started struct {
	Run string `json:"run"`
}

type run struct {
	ID           string         `json:"id"`
	Conversation string         `json:"conversation"`
	Next         string         `json:"next,omitempty"` // the turn that has taken over its calls
	Prompt       string         `json:"prompt"`
	Status       journal.Status `json:"status"`
	Resumable    bool           `json:"resumable"`
	Live         bool           `json:"live"`
	Seq          int            `json:"seq"`
	Created      time.Time      `json:"created"`
	Waiting      int            `json:"waiting"`
	Pending      []pending      `json:"pending,omitempty"` // the first of those
}

type pending struct {
	journal.Pending
	Args     string   `json:"args"`
	Metadata string   `json:"metadata,omitempty"`
	Reasons  []reason `json:"reasons,omitempty"`
	Expired  bool     `json:"expired,omitzero"`
	// Fields are those of its question.
	Fields []form.Field `json:"fields,omitempty"`
}

type reason struct {
	Text     string `json:"text"`
	Metadata string `json:"metadata,omitempty"`
}

func showRun(s *journal.Summary, room int) run {
	r := run{s.Run, s.Conversation, s.Next, s.Prompt, s.Status, s.Resumable, s.Live, s.Seq, s.Created, len(s.Pending), nil}
	for _, p := range s.Pending[:min(room, len(s.Pending))] {
		shown := pending{Pending: p, Args: indent(p.Args), Metadata: indent(p.Metadata), Expired: p.Expired(time.Now())}
		for _, why := range p.Reasons {
			shown.Reasons = append(shown.Reasons, reason{form.Reason(why), indent(why.Metadata)})
		}
		if p.Question != nil {
			shown.Fields = form.Fields(p.Question.Schema)
		}
		r.Pending = append(r.Pending, shown)
	}
	return r
}

func indent(data json.RawMessage) string {
	var b bytes.Buffer
	if json.Indent(&b, data, "", "  ") != nil {
		return string(data)
	}
	return b.String()
}

// An event has the texts of a [journal.Event].
type event struct {
	Seq    int            `json:"seq"`
	Kind   journal.Kind   `json:"kind,omitempty"`
	Status journal.Status `json:"status,omitempty"`
	// Text is a prompt, a reply, a result, a decision's words or what a task was told.
	Text       string          `json:"text,omitempty"`
	Reasoning  string          `json:"reasoning,omitempty"`
	Cut        bool            `json:"cut,omitzero"`
	Background bool            `json:"background,omitzero"`
	Calls      []call          `json:"calls,omitempty"`
	Outcome    chat.Outcome    `json:"outcome,omitempty"`
	Verdict    journal.Verdict `json:"verdict,omitempty"`
	By         string          `json:"by,omitempty"`
	Grant      string          `json:"grant,omitempty"` // that gave an approval
	Args       string          `json:"args,omitempty"`
	Tokens     []int           `json:"tokens,omitempty"` // before and after a compaction
	Error      string          `json:"error,omitempty"`  // the real one, with any stack
}

type call struct {
	ID   string `json:"id"`
	Args string `json:"args"`
}

// cut cuts a text of v to limit bytes, unless that is 0.
func (v *event) cut(text string, limit int) string {
	if limit == 0 || len(text) <= limit {
		return text
	}
	v.Cut = true
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func (v *event) showCall(c *chat.Call, limit int) call {
	return call{c.ID, v.cut(cmp.Or(c.Malformed, indent(c.Args)), limit)}
}

// showEvent cuts each text to limit bytes, unless that is 0.
func showEvent(e *journal.Event, limit int) event {
	v := event{Seq: e.Seq, Kind: e.Kind, Status: e.Status, Text: e.Text}
	switch {
	case e.Start != nil:
		v.Background = e.Start.Background
		if n := len(e.Start.Messages); n > 0 {
			v.Text = e.Start.Messages[n-1].Text()
		}
	case e.Reply != nil:
		v.Text = cmp.Or(e.Text, e.Reply.Message().Text())
		for _, p := range e.Reply.Parts {
			if p.Call != nil {
				v.Calls = append(v.Calls, v.showCall(p.Call, limit))
			} else if p.Kind == chat.KindReasoning {
				v.Reasoning += p.Text
			}
		}
	case e.Compaction != nil:
		v.Tokens = []int{e.Compaction.Before, e.Compaction.After}
		v.Text = cmp.Or(machine.Reminder(e.Compaction), "Old results gave way to stubs.")
	case e.Nested != nil:
		v.Calls = []call{v.showCall(&chat.Call{ID: e.Call, Args: e.Nested.Args}, limit)}
	case e.Decision != nil:
		v.Verdict, v.By, v.Text, v.Grant = e.Decision.Verdict, e.Decision.By, e.Decision.Text, e.Decision.Grant
		v.Args = v.cut(indent(e.Decision.Args), limit)
	case e.Result != nil:
		v.Outcome, v.Text = e.Result.Outcome, resultText(e.Result)
	}
	if e.Failure != nil {
		v.Error = v.cut(strings.TrimSpace(e.Failure.Message+"\n\n"+e.Failure.Stack), limit)
	}
	v.Reasoning, v.Text = v.cut(v.Reasoning, limit), v.cut(v.Text, limit)
	return v
}

func resultText(r *chat.Result) string {
	text := r.Text
	if r.Details != nil {
		text += "\n" + indent(r.Details)
	}
	for _, f := range r.Files {
		text += fmt.Sprintf("\n[file: %s]", strings.TrimSpace(f.Name+" "+f.MediaType))
	}
	return text
}
