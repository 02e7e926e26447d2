package anthropic

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
	"github.com/errand-go/errand/provider/internal/wire"
)

type params struct {
	Model         string        `json:"model"`
	MaxTokens     int           `json:"max_tokens"`
	Stream        bool          `json:"stream,omitzero"`
	Temperature   *float64      `json:"temperature,omitzero"`
	TopP          *float64      `json:"top_p,omitzero"`
	StopSequences []string      `json:"stop_sequences,omitempty"`
	Thinking      wire.Thinking `json:"thinking,omitzero"`
	OutputConfig  struct {
		Effort string `json:"effort,omitempty"`
		Format struct {
			Type   string         `json:"type"`
			Schema jsontext.Value `json:"schema"`
		} `json:"format,omitzero"`
	} `json:"output_config,omitzero"`
	Tools  []tool  `json:"tools,omitempty"`
	System []block `json:"system,omitempty"`
}

type tool struct {
	Name         string         `json:"name"`
	Description  string         `json:"description,omitempty"`
	InputSchema  jsontext.Value `json:"input_schema"`
	CacheControl jsontext.Value `json:"cache_control,omitzero"`
}

type block struct {
	Type         string         `json:"type,omitempty"`
	Text         string         `json:"text,omitempty"`
	Source       *source        `json:"source,omitzero"`
	ID           string         `json:"id,omitempty"`
	Name         string         `json:"name,omitempty"`
	Input        jsontext.Value `json:"input,omitzero"`
	ToolUseID    string         `json:"tool_use_id,omitempty"`
	IsError      bool           `json:"is_error,omitzero"`
	Content      []block        `json:"content,omitempty"`
	CacheControl jsontext.Value `json:"cache_control,omitzero"`
	Native       jsontext.Value `json:",embed"` // members that go back as they came
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type,omitempty"`
	Data      []byte `json:"data,omitempty"`
	URL       string `json:"url,omitempty"`
}

var blocks = wire.Blocks[block]{
	Text: func(text string) block { return block{Type: "text", Text: text} },
	File: func(f *chat.File) (block, bool) {
		b := block{Type: "image", Source: &source{Type: "base64", MediaType: wire.MediaType(f), Data: f.Data}}
		if f.URL != "" {
			b.Source = &source{Type: "url", URL: f.URL}
		}
		if wire.IsPDF(f) {
			b.Type = "document"
		}
		return b, wire.IsImage(f) || wire.IsPDF(f)
	},
}

var ephemeral = jsontext.Value(`{"type":"ephemeral"}`)

func (a *api) Head(req *chat.Request) ([]byte, error) {
	s := req.Settings
	p := params{
		Model: a.model, Stream: req.OnDelta != nil, Temperature: s.Temperature, TopP: s.TopP, StopSequences: s.Stop,
		MaxTokens: s.MaxTokens,
	}
	var err error
	p.Thinking, p.OutputConfig.Effort, err = wire.Think(a.entry, s)
	if err != nil {
		return nil, err
	}
	instructions := wire.Prompted(req)
	if schema, ok := wire.Strict(req.Output, wire.ClaudeRules); ok && a.entry.Has(catalog.OutputSchema) {
		instructions, p.OutputConfig.Format.Type, p.OutputConfig.Format.Schema = req.Instructions, "json_schema", schema
	}
	for _, t := range req.Tools {
		schema, err := wire.ToolSchema(t)
		if err != nil {
			return nil, err
		}
		p.Tools = append(p.Tools, tool{Name: t.Name, Description: t.Description, InputSchema: schema})
	}
	// This cache mark serves an agent's other tasks. Another follows the conversation.
	if !wire.Blank(instructions) {
		p.System = []block{{Type: "text", Text: instructions, CacheControl: ephemeral}}
	} else if len(p.Tools) > 0 {
		p.Tools[len(p.Tools)-1].CacheControl = ephemeral
	}
	return wire.Open(&p, s.Extra, "messages")
}

func callID(id string) string { return wire.CallID(id, 64, "") }

func (*api) Turns(dst []wire.Turn, m chat.Message, _ bool) ([]wire.Turn, error) {
	switch m.Role {
	case chat.Assistant:
		return wire.AppendTurn(dst, m.Role, assistant(m))
	case chat.Tool:
		return wire.AppendTurn(dst, m.Role, results(m))
	}
	content, err := blocks.User(m)
	if err != nil {
		return nil, err
	}
	return wire.AppendTurn(dst, m.Role, content)
}

func assistant(m chat.Message) []block {
	var content []block
	whole := 0 // a turn cannot end in thinking
	hasOpaque := slices.ContainsFunc(m.Parts, func(p chat.Part) bool { return p.Kind == chat.KindOpaque })
	for _, p := range m.Parts {
		b := block{Native: wire.NativeData(p, provider)}
		switch {
		case p.Call != nil:
			b.Type, b.ID, b.Name, b.Input = "tool_use", callID(p.Call.ID), wire.ToolName(p.Call.Name), wire.Args(p.Call)
		case p.Kind == chat.KindText && !wire.Blank(p.Text):
			b.Type, b.Text = "text", p.Text
			if !hasOpaque && bytes.Contains(b.Native, []byte(`"encrypted_index"`)) { // it cites results that are gone
				b.Native = nil
			}
		case p.Kind == chat.KindText || b.Native == nil:
			continue
		}
		content = append(content, b)
		if p.Kind != chat.KindReasoning {
			whole = len(content)
		}
	}
	return content[:whole]
}

func results(m chat.Message) []block {
	var content, after []block
	for _, r := range m.Results() {
		b := block{Type: "tool_result", ToolUseID: callID(r.CallID), IsError: r.Outcome == chat.Failed}
		if text := wire.Flagged(r); !wire.Blank(text) {
			b.Content = []block{blocks.Text(text)}
		}
		if b.IsError { // it takes only text
			after = blocks.FilesAfter(after, r)
		} else {
			b.Content = blocks.Files(b.Content, r)
		}
		content = append(content, b)
	}
	return append(content, after...)
}

var dialogue = wire.Dialogue{
	User:      []byte(`{"role":"user","content":[`),
	Assistant: []byte(`{"role":"assistant","content":[`),
	Filler:    []byte(`{"type":"text","text":"."}`),
	GoOn:      []byte(`{"type":"text","text":"Continue."}`),
}

func (*api) History(b *wire.Body, req *chat.Request, turns []wire.Turn) {
	// Only a turn with the server's own blocks can have been paused.
	paused := len(req.Messages) > 0 &&
		slices.ContainsFunc(req.Messages[len(req.Messages)-1].Parts, func(p chat.Part) bool {
			return p.Kind == chat.KindOpaque && wire.NativeData(p, provider) != nil
		})
	dialogue.Write(b, wire.MarkCache(turns, req.Messages, cacheMark, nil), paused)
}

var cacheMark = []byte(`,"cache_control":` + string(ephemeral) + `}`)
