package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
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
	ID        string         `json:"id"`
	Prompt    string         `json:"prompt"`
	Status    journal.Status `json:"status"`
	Resumable bool           `json:"resumable"`
	Live      bool           `json:"live"`
	Seq       int            `json:"seq"`
	Created   time.Time      `json:"created"`
	Waiting   int            `json:"waiting"`
	Pending   []pending      `json:"pending,omitempty"` // the first of those
}

type pending struct {
	journal.Pending
	Args     string `json:"args"`
	Metadata string `json:"metadata,omitempty"`
	Expired  bool   `json:"expired,omitzero"`
}

func showRun(s *journal.Summary, room int) run {
	r := run{s.Run, s.Prompt, s.Status, s.Resumable, s.Live, s.Seq, s.Created, len(s.Pending), nil}
	for _, p := range s.Pending[:min(room, len(s.Pending))] {
		r.Pending = append(r.Pending, pending{p, indent(p.Args), indent(p.Metadata), p.Expired(time.Now())})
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

// An event is a [journal.Event] without histories and files.
type event struct {
	Seq    int            `json:"seq"`
	Time   float64        `json:"time,omitzero"` // in milliseconds
	Kind   journal.Kind   `json:"kind"`
	Task   string         `json:"task,omitempty"`
	Call   string         `json:"call,omitempty"`
	Status journal.Status `json:"status,omitempty"`
	// Text is a prompt, a reply, a piece of one, a result, a decision's words or what a task was told.
	Text      string `json:"text,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	Cut       bool   `json:"cut,omitzero"`

	Earlier    string          `json:"earlier,omitempty"`
	Agent      string          `json:"agent,omitempty"`
	Parent     string          `json:"parent,omitempty"`
	Background bool            `json:"background,omitzero"`
	Model      string          `json:"model,omitempty"`
	Usage      chat.Usage      `json:"usage,omitzero"`
	Calls      []call          `json:"calls,omitempty"`
	Outcome    chat.Outcome    `json:"outcome,omitempty"`
	Verdict    journal.Verdict `json:"verdict,omitempty"`
	By         string          `json:"by,omitempty"`
	Args       string          `json:"args,omitempty"`
	Retried    bool            `json:"retried,omitzero"`
	Last       bool            `json:"last,omitzero"`
	Reported   []string        `json:"reported,omitempty"`
	Error      string          `json:"error,omitempty"` // the real one, with any stack
}

type call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Args string `json:"args"`
}

// showEvent cuts each text to limit bytes, unless that is 0.
func showEvent(e *journal.Event, limit int) event {
	v := event{Seq: e.Seq, Kind: e.Kind, Task: e.Task, Call: e.Call, Status: e.Status, Text: e.Text, Retried: e.Retry != nil, Last: e.Last, Reported: e.Reported}
	if e.Delta != nil {
		if e.Delta.Kind == chat.KindText {
			v.Text = e.Delta.Text
		}
		return v
	}
	cut := func(text string) string {
		if limit == 0 || len(text) <= limit {
			return text
		}
		v.Cut = true
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	v.Time = float64(e.Time.UnixMicro()) / 1000
	switch {
	case e.Run != nil && e.Run.Earlier != nil:
		v.Earlier = e.Run.Earlier.Run
	case e.Start != nil:
		v.Agent, v.Parent, v.Call, v.Background = e.Start.Agent, e.Start.Parent, e.Start.Call, e.Start.Background
		if n := len(e.Start.Messages); n > 0 {
			v.Text = e.Start.Messages[n-1].Text()
		}
	case e.Reply != nil:
		v.Model, v.Usage, v.Text = e.Reply.Model, e.Reply.Usage, cmp.Or(e.Text, e.Reply.Message().Text())
		for _, p := range e.Reply.Parts {
			if p.Call != nil {
				v.Calls = append(v.Calls, call{p.Call.ID, p.Call.Name, cut(cmp.Or(p.Call.Malformed, indent(p.Call.Args)))})
			} else if p.Kind == chat.KindReasoning {
				v.Reasoning += p.Text
			}
		}
	case e.Spent != nil:
		v.Usage = *e.Spent
	case e.Nested != nil:
		v.Calls = []call{{e.Call, e.Nested.Tool, cut(indent(e.Nested.Args))}}
	case e.Decision != nil:
		v.Verdict, v.By, v.Text, v.Args = e.Decision.Verdict, e.Decision.By, e.Decision.Text, cut(indent(e.Decision.Args))
	case e.Result != nil:
		if v.Outcome, v.Text = e.Result.Outcome, e.Result.Text; e.Result.Details != nil {
			v.Text += "\n" + indent(e.Result.Details)
		}
		for _, f := range e.Result.Files {
			v.Text += fmt.Sprintf("\n[file: %s]", strings.TrimSpace(f.Name+" "+f.MediaType))
		}
	}
	if e.Failure != nil {
		v.Error = cut(strings.TrimSpace(e.Failure.Message + "\n\n" + e.Failure.Stack))
	}
	if v.Reasoning = cut(v.Reasoning); e.Task != journal.Root || e.Reply == nil { // the answer is shown whole
		v.Text = cut(v.Text)
	}
	return v
}
