package openai

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
	"github.com/errand-go/errand/provider/internal/wire"
)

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
	Content    any            `json:"content"` // a string, []chatBlock or nil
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
		p.Stream = true
	}
	if p.Stream && !a.noUsage {
		p.StreamOptions = jsontext.Value(`{"include_usage":true}`)
	}
	for _, t := range req.Tools {
		schema, err := wire.ToolSchema(t)
		if err != nil {
			return nil, err
		}
		description := cmp.Or(t.Description, t.Name) // some chat templates fail without one
		p.Tools = append(p.Tools, chatTool{
			"function", function{Name: t.Name, Description: description, Parameters: schema},
		})
	}
	instructions, format := a.instructions(req)
	if format != nil {
		p.ResponseFormat = &chatFormat{"json_schema", format}
	}
	head, err := wire.Open(&p, s.Extra, "messages")
	if err != nil || instructions == "" || a.noSystem {
		return head, err
	}
	system, err := wire.Marshal(&chatMessage{Role: "system", Content: instructions})
	if a.marksCache {
		system = markCache(system)
	}
	return append(head, system...), err
}

func (a *chatAPI) instructions(req *chat.Request) (string, *outputFormat) {
	if a.noFormat {
		return wire.Prompted(req), nil
	}
	return a.output(req)
}

func (a *chatAPI) Turns(dst []wire.Turn, m chat.Message, _ bool) ([]wire.Turn, error) {
	messages, err := a.messages(m)
	for i := 0; err == nil && i < len(messages); i++ {
		dst, err = wire.AppendTurn(dst, chat.Role(messages[i].Role), messages[i:i+1])
	}
	return dst, err
}

func (a *chatAPI) messages(m chat.Message) ([]chatMessage, error) {
	switch m.Role {
	case chat.Assistant:
		return a.assistant(m)
	case chat.Tool:
		messages := make([]chatMessage, 0, len(m.Parts))
		var after []chatBlock
		for _, r := range m.Results() {
			if a.toolsAsText {
				after = append(after, chatBlocks.Text(fmt.Sprintf("The tool %s returned: %s", r.Name, wire.Framed(r))))
			} else {
				messages = append(messages, chatMessage{Role: "tool", ToolCallID: a.callID(r.CallID), Content: wire.Framed(r)})
			}
			after = chatBlocks.FilesAfter(after, r)
		}
		return appendUser(messages, after), nil
	}
	if len(m.Parts) == 0 || len(m.Parts) == 1 && m.Parts[0].File == nil {
		return []chatMessage{{Role: "user", Content: m.Text()}}, nil
	}
	blocks, err := chatBlocks.User(m)
	return appendUser(nil, blocks), err
}

// appendUser appends a message that holds the blocks, if there are any. Text alone goes as one string,
// since servers of text-only models take no list.
func appendUser(dst []chatMessage, blocks []chatBlock) []chatMessage {
	var texts []string
	for _, b := range blocks {
		if b.Type != "text" {
			return append(dst, chatMessage{Role: "user", Content: blocks})
		}
		texts = append(texts, b.Text)
	}
	if len(texts) == 0 {
		return dst
	}
	return append(dst, chatMessage{Role: "user", Content: strings.Join(texts, "\n\n")})
}

func (a *chatAPI) assistant(m chat.Message) ([]chatMessage, error) {
	out := chatMessage{Role: "assistant"}
	text, signed := m.Text(), false
	for _, p := range m.Parts {
		native, err := a.native(p)
		if err != nil {
			return nil, err
		}
		signed = signed || native.Extra != nil
		switch {
		case p.Call != nil && a.toolsAsText:
			call := wire.Object{{Name: "name", Value: wire.Quote(p.Call.Name)}, {Name: "arguments", Value: wire.Args(p.Call)}}
			text = strings.TrimLeft(text+"\n<tool_call>"+string(call.JSON())+"</tool_call>", "\n")
		case p.Call != nil:
			c := chatCall{ID: a.callID(p.Call.ID), Type: "function", Extra: native.Extra}
			c.Function.Name, c.Function.Arguments = wire.ToolName(p.Call.Name), string(wire.Args(p.Call))
			out.ToolCalls = append(out.ToolCalls, c)
		case p.Kind == chat.KindReasoning && p.Native != nil && !a.noThoughts:
			out.Thoughts.Details, out.Extra = native.Details, native.Extra
			if native.Field == "reasoning_content" {
				out.Thoughts.ReasoningContent = new(p.Text)
			} else if native.Field == "reasoning" && native.Details == nil {
				out.Thoughts.Reasoning = p.Text
			}
		}
	}
	if text == "" && len(out.ToolCalls) == 0 {
		return nil, nil
	}
	if text != "" || !a.nullContent {
		out.Content = text
	}
	if len(out.ToolCalls) > 0 && a.needsThoughts && !a.noThoughts && out.Thoughts.ReasoningContent == nil {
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
	if a.shortIDs && (len(id) != 9 || wire.CallID(id, 9, "") != id || strings.ContainsAny(id, "_-")) {
		return wire.Digest(id)[:9]
	}
	return wire.CallID(id, 40, ".:")
}
