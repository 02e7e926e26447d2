package agui

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/ui/internal/public"
)

// A Message is an AG-UI message.
type Message struct {
	ID   string `json:"id"`
	Role string `json:"role"`
	// Content is a JSON string, or for the roles user and tool an array of parts.
	Content    json.RawMessage `json:"content,omitempty"`
	ToolCalls  []ToolCall      `json:"toolCalls,omitempty"`
	ToolCallID string          `json:"toolCallId,omitempty"`
	Error      string          `json:"error,omitempty"`
	// Metadata of a tool message has its outcome, as {"errand": {"outcome": "denied"}}.
	Metadata      json.RawMessage `json:"metadata,omitempty"`
	SubagentRunID string          `json:"subagentRunId,omitempty"`
}

// A ToolCall is a call in an assistant's [Message].
type ToolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type resultMetadata struct {
	Errand public.Note `json:"errand"`
}

type part struct {
	Type   string  `json:"type"`
	Text   *string `json:"text,omitempty"`
	Source struct {
		Type     string `json:"type"`
		Value    string `json:"value"`
		MimeType string `json:"mimeType,omitempty"`
	} `json:"source,omitzero"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

type fileMetadata struct {
	Filename string `json:"filename"`
}

// Export converts a history to AG-UI messages. It leaves out signatures and opaque parts.
func Export(history []chat.Message) []Message {
	w := newWriter(func(event) {})
	public.Replay(history, "message-", w.Write)
	return w.held.messages()
}

// Import converts AG-UI messages to the root agent's history. It leaves out system and developer
// messages, and those of subagents. A result has the outcome that it was sent with, except that
// one with an error never succeeded. The error is for content that cannot be read, and for a file
// that is neither data nor an http or https URL.
//
// A client can write anything, so this is no record of what was approved or done.
func Import(messages []Message) ([]chat.Message, error) {
	var history []chat.Message
	add := func(role chat.Role, join bool, parts ...chat.Part) {
		if n := len(history) - 1; join && n >= 0 && history[n].Role == role {
			history[n].Parts = append(history[n].Parts, parts...)
		} else if len(parts) > 0 {
			history = append(history, chat.Message{Role: role, Parts: parts})
		}
	}
	names, order, reasoned := map[string]string{}, map[string]int{}, false
	for _, m := range messages {
		if m.SubagentRunID != "" || m.Role == "activity" {
			continue
		}
		text, files, err := m.read()
		if err != nil {
			return nil, err
		}
		switch m.Role {
		case "user":
			add(chat.User, false, chat.UserMessage(text, files...).Parts...)
		case "reasoning":
			add(chat.Assistant, false, chat.Part{Kind: chat.KindReasoning, Text: text})
		case "assistant":
			parts := chat.UserMessage(text).Parts
			for _, c := range m.ToolCalls {
				if public.Plain(c.ID) == c.ID {
					names[c.ID], order[c.ID] = c.Function.Name, len(order)
					parts = append(parts, chat.Part{
						Kind: chat.KindCall, Call: &chat.Call{
							ID: c.ID, Name: c.Function.Name, Args: public.Object([]byte(c.Function.Arguments)),
						},
					})
				}
			}
			add(chat.Assistant, reasoned, parts...)
		case "tool":
			if name, called := names[m.ToolCallID]; called {
				r := m.result(text, files)
				r.Name = name
				add(chat.Tool, true, chat.Part{Kind: chat.KindResult, Result: r})
			}
		}
		reasoned = m.Role == "reasoning"
	}
	for _, m := range history {
		if m.Role == chat.Tool { // a client has results as they came, and a history in the order of their calls
			slices.SortStableFunc(m.Parts, func(a, b chat.Part) int { return order[a.Result.CallID] - order[b.Result.CallID] })
		}
	}
	return history, nil
}

func (m *Message) result(text string, files []chat.File) *chat.Result {
	r := &chat.Result{CallID: m.ToolCallID, Outcome: chat.Success, Text: text, Files: files}
	var metadata resultMetadata
	if json.Unmarshal(m.Metadata, &metadata) == nil {
		metadata.Errand.Apply(r)
	}
	if m.Error != "" && r.Outcome == chat.Success {
		r.Outcome, r.Text = chat.Failed, m.Error
		if text != "" && text != m.Error {
			r.Text += "\n" + text
		}
	}
	return r
}

func (m *Message) read() (text string, files []chat.File, err error) {
	if len(m.Content) == 0 || json.Unmarshal(m.Content, &text) == nil {
		return text, nil, nil
	}
	var parts []part
	if json.Unmarshal(m.Content, &parts) != nil {
		return "", nil, public.Bad("the content of message %.80q is neither a string nor an array of parts", m.ID)
	}
	var texts []string
	for _, p := range parts {
		if p.Text != nil {
			texts = append(texts, *p.Text)
			continue
		}
		address := p.Source.Value
		if p.Source.Type == "data" {
			address = "data:;base64," + address
		}
		var metadata fileMetadata
		_ = json.Unmarshal(p.Metadata, &metadata) // it is the application's, and can be anything
		f, err := public.FileAt(address, cmp.Or(p.Source.MimeType, usualTypes[p.Type]), metadata.Filename)
		if err != nil {
			return "", nil, err
		}
		files = append(files, f)
	}
	return strings.Join(texts, "\n"), files, nil
}

// usualTypes stand in for the media type that a URL may come without.
var usualTypes = map[string]string{"image": "image/jpeg", "document": "application/pdf"}

func content(text string, files []chat.File) json.RawMessage {
	if len(files) == 0 {
		return public.JSON(text)
	}
	var parts []part
	if text != "" {
		parts = append(parts, part{Type: "text", Text: &text})
	}
	for _, f := range files {
		p := part{Type: "document"}
		if kind, _, _ := strings.Cut(f.MediaType, "/"); kind == "image" || kind == "audio" || kind == "video" {
			p.Type = kind
		}
		p.Source.Type, p.Source.Value, p.Source.MimeType = "url", f.URL, f.MediaType
		if f.URL == "" {
			p.Source.Type, p.Source.Value = "data", base64.StdEncoding.EncodeToString(f.Data)
		}
		if f.Name != "" {
			p.Metadata = public.JSON(fileMetadata{f.Name})
		}
		parts = append(parts, p)
	}
	return public.JSON(parts)
}
