package openai

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
	"github.com/errand-go/errand/provider/internal/wire"
)

// chatAPI is Chat Completions, with the habits of the servers that imitate it.
type chatAPI struct {
	server
	mistral       bool // it takes only ids of nine letters or digits, and no user straight after results
	needsThoughts bool // DeepSeek refuses a turn of calls without reasoning_content
	noThoughts    bool // Groq does not take reasoning back
	noFormat      bool // json_schema is refused, at least for some models
	needsSigning  bool // Gemini refuses calls without a signature
	marksCache    bool // a gateway caches for Claude only when asked
}

func newChatAPI(s server) *chatAPI {
	family := s.entry.Family
	groq := strings.Contains(s.identity, "groq")
	deepSeek := strings.Contains(s.identity, "deepseek") || !groq && family == catalog.DeepSeek
	return &chatAPI{
		server:        s,
		mistral:       family == catalog.Mistral || strings.Contains(s.identity, "mistral"),
		needsThoughts: deepSeek,
		noThoughts:    groq,
		noFormat:      groq || deepSeek,
		needsSigning:  s.entry.Has(catalog.SignedCalls) && !strings.Contains(s.identity, "openrouter"),
		marksCache:    family == catalog.Claude && (strings.Contains(s.identity, "openrouter") || s.entry.Base != ""),
	}
}

type chatParams struct {
	Model               string         `json:"model"`
	Stream              bool           `json:"stream,omitzero"`
	StreamOptions       jsontext.Value `json:"stream_options,omitzero"`
	MaxTokens           int            `json:"max_tokens,omitzero"`
	MaxCompletionTokens int            `json:"max_completion_tokens,omitzero"`
	Temperature         *float64       `json:"temperature,omitzero"`
	TopP                *float64       `json:"top_p,omitzero"`
	Stop                []string       `json:"stop,omitempty"`
	ReasoningEffort     string         `json:"reasoning_effort,omitempty"`
	ResponseFormat      *chatFormat    `json:"response_format,omitzero"`
	Tools               []chatTool     `json:"tools,omitempty"`
}

type chatFormat struct {
	Type       string        `json:"type"`
	JSONSchema *outputFormat `json:"json_schema"`
}

type chatTool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type chatMessage struct {
	Role       string         `json:"role"`
	ToolCallID string         `json:"tool_call_id,omitempty"`
	Content    any            `json:"content,omitzero"` // a string or []chatBlock
	ToolCalls  []chatCall     `json:"tool_calls,omitempty"`
	Thoughts   chatThoughts   `json:",embed"`
	Extra      jsontext.Value `json:"extra_content,omitzero"`
}

type chatThoughts struct {
	ReasoningContent *string        `json:"reasoning_content,omitzero"`
	Reasoning        string         `json:"reasoning,omitempty"`
	Details          jsontext.Value `json:"reasoning_details,omitzero"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra jsontext.Value `json:"extra_content,omitzero"`
}

type chatBlock struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
	Audio struct {
		Data   []byte `json:"data"`
		Format string `json:"format"`
	} `json:"input_audio,omitzero"`
	File struct {
		Name string `json:"filename"`
		Data string `json:"file_data"`
	} `json:"file,omitzero"`
	CacheControl jsontext.Value `json:"cache_control,omitzero"`
}

// chatNative is what a part keeps for the server that made it.
type chatNative struct {
	Field   string         `json:"field,omitempty"` // where the text of reasoning came from
	Details jsontext.Value `json:"reasoning_details,omitzero"`
	Extra   jsontext.Value `json:"extra_content,omitzero"`
}

var chatBlocks = wire.Blocks[chatBlock]{
	Text: func(text string) chatBlock { return chatBlock{Type: "text", Text: text} },
	File: func(f *chat.File) (b chatBlock, ok bool) {
		switch t := wire.MediaType(f); {
		case wire.IsImage(f):
			b.Type, b.Image.URL = "image_url", wire.FileURL(f)
		case f.URL != "":
		case wire.IsPDF(f):
			b.Type, b.File.Name, b.File.Data = "file", cmp.Or(f.Name, "document.pdf"), wire.FileURL(f)
		case t == "audio/mpeg" || t == "audio/mp3":
			b.Type, b.Audio.Data, b.Audio.Format = "input_audio", f.Data, "mp3"
		case t == "audio/wav" || t == "audio/x-wav":
			b.Type, b.Audio.Data, b.Audio.Format = "input_audio", f.Data, "wav"
		}
		return b, b.Type != ""
	},
}

// effort returns the setting of reasoning for req.
func (a *chatAPI) effort(req *chat.Request) (string, error) {
	switch {
	case len(req.Tools) == 0 || !a.entry.Has(catalog.ToolsOrReasoning):
	case a.entry.Effort("none") != "none":
		return "", &chat.Error{Kind: chat.Setup, Message: fmt.Sprintf(
			"%s takes no tools on Chat Completions: use openai:%[1]s, which speaks the Responses API", a.model)}
	case req.Settings.Reasoning == "" && a.entry.Efforts != nil:
		return "none", nil
	}
	return a.entry.Effort(req.Settings.Reasoning), nil
}

func (a *chatAPI) Head(req *chat.Request) ([]byte, error) {
	s := req.Settings
	effort, err := a.effort(req)
	if err != nil {
		return nil, err
	}
	p := chatParams{Model: a.model, Temperature: s.Temperature, TopP: s.TopP, Stop: s.Stop, ReasoningEffort: effort}
	if a.official || a.entry.Family == catalog.GPT && !a.entry.Has(catalog.NoReasoning) {
		p.MaxCompletionTokens = s.MaxTokens
	} else {
		p.MaxTokens = s.MaxTokens
	}
	if req.OnDelta != nil {
		p.Stream, p.StreamOptions = true, jsontext.Value(`{"include_usage":true}`)
	}
	for _, t := range req.Tools {
		schema, err := wire.ToolSchema(t)
		if err != nil {
			return nil, err
		}
		p.Tools = append(p.Tools, chatTool{
			"function", function{Name: t.Name, Description: t.Description, Parameters: schema},
		})
	}
	instructions, format := a.output(req)
	if a.noFormat {
		instructions = wire.Prompted(req)
	} else if format != nil {
		p.ResponseFormat = &chatFormat{"json_schema", format}
	}
	head, err := wire.Open(&p, s.Extra, "messages")
	if err != nil || instructions == "" {
		return head, err
	}
	system := chatMessage{Role: "system", Content: instructions}
	if a.marksCache {
		system.markCache()
	}
	data, err := wire.Marshal(&system)
	return append(head, data...), err
}

func (a *chatAPI) Turns(dst []wire.Turn, m chat.Message, _ bool) ([]wire.Turn, error) {
	messages, err := a.messages(m)
	if err != nil {
		return nil, err
	}
	return wire.AppendTurn(dst, m.Role, messages)
}

func (a *chatAPI) History(b *wire.Body, req *chat.Request, turns []wire.Turn) {
	if n := len(req.Messages); a.marksCache && n > 0 && req.Messages[n-1].Role != chat.Assistant {
		if last, _ := a.messages(req.Messages[n-1]); len(last) > 0 { // Turns has reported any error
			last[len(last)-1].markCache()
			turns, _ = wire.AppendTurn(turns[:len(turns)-1:len(turns)-1], chat.User, last)
		}
	}
	for i := len(turns) - 1; a.mistral && i > 0; i-- {
		if turns[i-1].Role == chat.Tool && turns[i].Role == chat.User {
			turns = slices.Insert(slices.Clip(turns), i, wire.Turn{JSON: []byte(`{"role":"assistant","content":"."}`)})
		}
	}
	list(b, turns)
}

func (m *chatMessage) markCache() {
	blocks, _ := m.Content.([]chatBlock)
	if text, _ := m.Content.(string); text != "" {
		blocks = []chatBlock{chatBlocks.Text(text)}
	}
	if len(blocks) > 0 {
		blocks[len(blocks)-1].CacheControl = jsontext.Value(`{"type":"ephemeral"}`)
		m.Content = blocks
	}
}

func (a *chatAPI) messages(m chat.Message) ([]chatMessage, error) {
	switch m.Role {
	case chat.Assistant:
		return a.assistant(m)
	case chat.Tool:
		messages := make([]chatMessage, 0, len(m.Parts))
		var files []chatBlock
		for _, p := range m.Parts {
			if r := p.Result; r != nil {
				messages = append(messages, chatMessage{Role: "tool", ToolCallID: a.callID(r.CallID), Content: wire.Framed(r)})
				files = chatBlocks.FilesAfter(files, r)
			}
		}
		if len(files) > 0 && a.mistral {
			messages = append(messages, chatMessage{Role: "assistant", Content: "."})
		}
		if len(files) > 0 {
			messages = append(messages, chatMessage{Role: "user", Content: files})
		}
		return messages, nil
	}
	if len(m.Parts) == 0 || len(m.Parts) == 1 && m.Parts[0].File == nil {
		return []chatMessage{{Role: "user", Content: m.Text()}}, nil
	}
	blocks, err := chatBlocks.User(m)
	if len(blocks) == 0 {
		return nil, err
	}
	return []chatMessage{{Role: "user", Content: blocks}}, nil
}

func (a *chatAPI) assistant(m chat.Message) ([]chatMessage, error) {
	out := chatMessage{Role: "assistant"}
	signed := false
	for _, p := range m.Parts {
		native, err := a.native(p)
		if err != nil {
			return nil, err
		}
		signed = signed || native.Extra != nil
		switch {
		case p.Call != nil:
			c := chatCall{ID: a.callID(p.Call.ID), Type: "function", Extra: native.Extra}
			c.Function.Name, c.Function.Arguments = wire.ToolName(p.Call.Name), string(wire.Args(p.Call))
			out.ToolCalls = append(out.ToolCalls, c)
		case p.Kind == chat.KindReasoning && !a.noThoughts:
			out.Thoughts.Details, out.Extra = native.Details, native.Extra
			if native.Field == "reasoning_content" {
				out.Thoughts.ReasoningContent = new(p.Text)
			} else if native.Field == "reasoning" && native.Details == nil {
				out.Thoughts.Reasoning = p.Text
			}
		}
	}
	if text := m.Text(); text != "" {
		out.Content = text
	} else if len(out.ToolCalls) == 0 {
		return nil, nil
	}
	if len(out.ToolCalls) > 0 && a.needsThoughts && out.Thoughts.ReasoningContent == nil {
		out.Thoughts.ReasoningContent = new("")
	}
	if len(out.ToolCalls) > 0 && a.needsSigning && !signed {
		out.ToolCalls[0].Extra = jsontext.Value(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)
	}
	return []chatMessage{out}, nil
}

// native returns what this server attached to a part.
func (a *chatAPI) native(p chat.Part) (chatNative, error) {
	data := wire.NativeData(p, a.identity)
	if data == nil {
		return chatNative{}, nil
	}
	var native chatNative
	err := wire.Unmarshal(data, &native)
	return native, err
}

func (a *chatAPI) callID(id string) string {
	if a.mistral && (len(id) != 9 || wire.CallID(id, 9, "") != id || strings.ContainsAny(id, "_-")) {
		return wire.Digest(id)[:9]
	}
	return wire.CallID(id, 40, ".:")
}
