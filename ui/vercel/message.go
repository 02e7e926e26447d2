package vercel

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/ui/internal/public"
)

// A Message is a UIMessage. One from the assistant has all the steps of a turn.
type Message struct {
	ID    string `json:"id"`
	Role  string `json:"role"`
	Parts []Part `json:"parts"`
}

// A Part is a piece of a [Message]. Its Type says which fields are set.
type Part struct {
	Type             string          `json:"type"`
	State            string          `json:"state,omitempty"`
	Text             *string         `json:"text,omitempty"`
	ProviderMetadata json.RawMessage `json:"providerMetadata,omitempty"`

	URL       string `json:"url,omitempty"`
	MediaType string `json:"mediaType,omitempty"`
	Filename  string `json:"filename,omitempty"`

	ID   string          `json:"id,omitempty"`
	Data json.RawMessage `json:"data,omitempty"`

	ToolCallID           string          `json:"toolCallId,omitempty"`
	ToolName             string          `json:"toolName,omitempty"` // of a dynamic tool
	Input                json.RawMessage `json:"input,omitempty"`
	Output               json.RawMessage `json:"output,omitempty"`
	Preliminary          bool            `json:"preliminary,omitzero"`
	ErrorText            *string         `json:"errorText,omitempty"`
	Approval             *Approval       `json:"approval,omitempty"`
	ProviderExecuted     bool            `json:"providerExecuted,omitzero"`
	CallProviderMetadata json.RawMessage `json:"callProviderMetadata,omitempty"`
	// ResultProviderMetadata has the outcome, as {"errand": {"outcome": "interrupted"}}.
	ResultProviderMetadata json.RawMessage `json:"resultProviderMetadata,omitempty"`
}

// An Approval is the question, and any answer, of a tool [Part].
type Approval struct {
	ID       string `json:"id"`
	Approved *bool  `json:"approved,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// A note is what errand keeps in provider metadata.
type note struct {
	ID      string `json:"id,omitempty"`     // of a text, which can span several parts
	Dropped bool   `json:"dropped,omitzero"` // that text is void, up to and with this part

	Agent    string          `json:"agent,omitempty"` // that made a parked call
	Question string          `json:"note,omitempty"`  // why it is asked again
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Expires  time.Time       `json:"expires,omitzero"`
	public.Grounds

	public.Note
	Files []Part `json:"files,omitempty"`
	Open  bool   `json:"open,omitzero"` // the stream ended first, and the real result may follow
}

type metadata struct {
	Errand note `json:"errand"`
}

func (n note) encode() json.RawMessage { return public.JSON(metadata{n}) }

func noteIn(data json.RawMessage) note {
	var m metadata
	_ = json.Unmarshal(data, &m) // most parts have none
	return m.Errand
}

// Export converts a history to UI messages. It leaves out signatures and opaque parts.
func Export(history []chat.Message) []Message {
	var f fold
	public.Replay(history, "message-", f.writer().Write)
	return f.done()
}

// Import converts UI messages to the root agent's history. It leaves out system messages, dropped
// text, and the parts about subagents. The error is for a file that is neither data nor an http
// or https URL.
//
// A client can write anything, so this is no record of what was approved or done.
func Import(messages []Message) ([]chat.Message, error) {
	var history []chat.Message
	for _, m := range messages {
		var err error
		switch m.Role {
		case "user":
			var files []chat.File
			files, err = filesOf(m.Parts)
			history = append(history, chat.UserMessage(m.text(), files...))
		case "assistant":
			history, err = m.appendSteps(history)
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(history, func(m chat.Message) bool { return len(m.Parts) == 0 }), nil
}

func (m *Message) appendSteps(history []chat.Message) ([]chat.Message, error) {
	denials := map[string]string{}
	for _, p := range m.Parts {
		if text := ""; p.Type == "data-denial" && json.Unmarshal(p.Data, &text) == nil {
			denials[p.ID] = text
		}
	}
	var reply, results []chat.Part
	for _, p := range append(m.standing(), Part{Type: "step-start"}) {
		switch {
		case p.Type == "step-start":
			history = append(history, chat.Message{Role: chat.Assistant, Parts: reply},
				chat.Message{Role: chat.Tool, Parts: results})
			reply, results = nil, nil
		case p.isText():
			reply = append(reply, chat.Part{Kind: chat.Kind(p.Type), Text: *p.Text})
		case p.ToolCallID != "" && public.Plain(p.ToolCallID) == p.ToolCallID:
			call := &chat.Call{
				ID: p.ToolCallID, Name: cmp.Or(p.ToolName, strings.TrimPrefix(p.Type, "tool-")),
				Args: public.Object([]byte(textOf(p.Input))),
			}
			reply = append(reply, chat.Part{Kind: chat.KindCall, Call: call})
			if r, err := p.result(); err != nil {
				return nil, err
			} else if r != nil {
				r.Name, r.Text = call.Name, cmp.Or(denials[call.ID], r.Text)
				results = append(results, chat.Part{Kind: chat.KindResult, Result: r})
			}
		}
	}
	return history, nil
}

func (p *Part) isText() bool { return p.Text != nil && (p.Type == "text" || p.Type == "reasoning") }

// ended reports whether the part has the end of a call or a subagent.
func (p *Part) ended() bool {
	switch p.Type {
	case "data-subagent":
		var s subagent
		return json.Unmarshal(p.Data, &s) == nil && s.Status != public.Running && s.Status != public.Suspended
	case "data-subagent-call":
		var call subagentCall
		return json.Unmarshal(p.Data, &call) == nil && call.Outcome != ""
	}
	n := noteIn(p.ResultProviderMetadata)
	return p.State == "output-denied" || n.Outcome != "" && !n.Open
}

// standing returns a copy of the parts, without the text that was dropped.
func (m *Message) standing() (parts []Part) {
	dropped := map[string]bool{}
	for _, p := range slices.Backward(m.Parts) {
		if n := noteIn(p.ProviderMetadata); n.Dropped || dropped[n.ID] {
			dropped[n.ID] = n.ID != ""
		} else {
			parts = append(parts, p)
		}
	}
	slices.Reverse(parts)
	return parts
}

func (m *Message) text() string {
	var texts []string
	for _, p := range m.standing() {
		if p.Type == "text" && p.Text != nil {
			texts = append(texts, *p.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// result returns a tool part's result, or nil if it has none.
func (p *Part) result() (r *chat.Result, err error) {
	r = &chat.Result{CallID: p.ToolCallID}
	switch {
	case p.State == "output-denied":
		r.Outcome = chat.Denied
		r.Text = cmp.Or(cmp.Or(p.Approval, new(Approval)).Reason, "The call was denied, and did not run.")
	case p.State == "output-error" || p.State == "" && p.ErrorText != nil:
		r.Outcome, r.Text = chat.Failed, *cmp.Or(p.ErrorText, new(""))
	case p.State == "output-available" && !p.Preliminary:
		r.Outcome, r.Text = chat.Success, textOf(p.Output)
	default:
		return nil, nil
	}
	n := noteIn(p.ResultProviderMetadata)
	if n.Outcome != chat.Success { // an error stays one
		n.Apply(r)
	}
	r.Args = n.Args
	r.Files, err = filesOf(n.Files)
	return r, err
}

func filesOf(parts []Part) (files []chat.File, _ error) {
	for _, p := range parts {
		if p.Type == "file" {
			f, err := public.FileAt(p.URL, p.MediaType, p.Filename)
			if err != nil {
				return nil, err
			}
			files = append(files, f)
		}
	}
	return files, nil
}

func fileParts(files []chat.File) (parts []Part) {
	for _, f := range files {
		parts = append(parts, Part{
			Type: "file", URL: public.URL(f), MediaType: cmp.Or(f.MediaType, "application/octet-stream"), Filename: f.Name,
		})
	}
	return parts
}
