package openai

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
	"github.com/errand-go/errand/provider/internal/wire"
)

// responsesAPI is the Responses API, used without state on the server.
type responsesAPI struct{ server }

type responsesParams struct {
	Model           string   `json:"model"`
	Stream          bool     `json:"stream,omitzero"`
	Store           bool     `json:"store"`
	Include         []string `json:"include,omitempty"`
	Instructions    string   `json:"instructions,omitempty"`
	CacheKey        string   `json:"prompt_cache_key,omitempty"`
	MaxOutputTokens int      `json:"max_output_tokens,omitzero"`
	Temperature     *float64 `json:"temperature,omitzero"`
	TopP            *float64 `json:"top_p,omitzero"`
	Reasoning       struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
	Text struct {
		Format *outputFormat `json:"format"`
	} `json:"text,omitzero"`
	Tools []function `json:"tools,omitempty"`
}

// itemNative is what a message or a call keeps of the item that it came in.
type itemNative struct {
	ID        string `json:"id,omitempty"`
	Phase     string `json:"phase,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

type inputItem struct {
	Type      string         `json:"type,omitempty"`
	Native    itemNative     `json:",embed"`
	Role      string         `json:"role,omitempty"`
	Status    string         `json:"status,omitempty"`
	CallID    string         `json:"call_id,omitempty"`
	Name      string         `json:"name,omitempty"`
	Arguments *string        `json:"arguments,omitzero"`
	Content   any            `json:"content,omitzero"` // a string or []inputBlock
	Output    any            `json:"output,omitzero"`  // likewise
	Whole     jsontext.Value `json:",embed"`           // an item that goes back as it came
}

type inputBlock struct {
	Type        string         `json:"type"`
	Text        *string        `json:"text,omitzero"`
	Annotations jsontext.Value `json:"annotations,omitzero"`
	ImageURL    string         `json:"image_url,omitempty"`
	Detail      string         `json:"detail,omitempty"`
	FileName    string         `json:"filename,omitempty"`
	FileData    string         `json:"file_data,omitempty"`
	FileURL     string         `json:"file_url,omitempty"`
	Breakpoint  jsontext.Value `json:"prompt_cache_breakpoint,omitzero"`
}

var inputBlocks = wire.Blocks[inputBlock]{
	Text: func(text string) inputBlock { return inputBlock{Type: "input_text", Text: &text} },
	File: func(f *chat.File) (inputBlock, bool) {
		switch {
		case wire.IsImage(f):
			return inputBlock{Type: "input_image", ImageURL: wire.FileURL(f), Detail: "auto"}, true
		case !wire.IsPDF(f) && !wire.ContainsAny(wire.MediaType(f), "officedocument", "msword", "ms-excel"):
			return inputBlock{}, false
		case f.URL != "":
			return inputBlock{Type: "input_file", FileURL: f.URL}, true
		}
		return inputBlock{Type: "input_file", FileName: cmp.Or(f.Name, "document.pdf"), FileData: wire.FileURL(f)}, true
	},
}

func (a *responsesAPI) Head(req *chat.Request) ([]byte, error) {
	s := req.Settings
	if len(s.Stop) > 0 {
		return nil, errors.New("the Responses API has no stop sequences: use Chat Completions")
	}
	p := responsesParams{
		Model: a.model, Stream: req.OnDelta != nil, MaxOutputTokens: s.MaxTokens, Temperature: s.Temperature, TopP: s.TopP,
	}
	p.Reasoning.Effort = a.entry.Effort(s.Reasoning)
	if !a.entry.Has(catalog.NoReasoning) {
		p.Include = []string{"reasoning.encrypted_content"}
	}
	p.Instructions, p.Text.Format = a.output(req)
	if p.Text.Format != nil {
		p.Text.Format.Type = "json_schema"
	}
	for _, t := range req.Tools {
		schema, err := wire.ToolSchema(t)
		if err != nil {
			return nil, err
		}
		p.Tools = append(p.Tools, function{"function", t.Name, t.Description, schema, new(false)})
	}
	if a.official || a.entry.Family == catalog.GPT {
		p.CacheKey = cacheKey(req)
	}
	if a.entry.Family != catalog.GPT || !a.entry.Has(catalog.CacheMarks) || p.Instructions == "" {
		return wire.Open(&p, s.Extra, "input")
	}
	// These models cache only up to a breakpoint, which the member for instructions cannot hold.
	instructions := inputBlocks.Text(p.Instructions)
	instructions.Breakpoint, p.Instructions = jsontext.Value(`{"mode":"explicit"}`), ""
	head, err := wire.Open(&p, s.Extra, "input")
	if err != nil {
		return nil, err
	}
	first, err := wire.Marshal(&inputItem{Role: "developer", Content: []inputBlock{instructions}})
	return append(head, first...), err
}

// cacheKey is the same for all requests of an agent, which sends them to the same cache.
func cacheKey(req *chat.Request) string {
	var prefix strings.Builder
	prefix.WriteString(req.Instructions)
	for _, t := range req.Tools {
		prefix.WriteString("\x00" + t.Name)
	}
	return wire.Digest(prefix.String())[:32]
}

func (a *responsesAPI) Turns(dst []wire.Turn, m chat.Message, _ bool) ([]wire.Turn, error) {
	var items []inputItem
	var err error
	switch {
	case m.Role == chat.Assistant:
		items, err = a.assistant(m)
	case m.Role == chat.Tool:
		for _, r := range m.Results() {
			text := wire.Framed(r)
			item := inputItem{Type: "function_call_output", CallID: wire.CallID(r.CallID, 64, ""), Output: text}
			if len(r.Files) > 0 {
				item.Output = inputBlocks.Files([]inputBlock{inputBlocks.Text(text)}, r)
			}
			items = append(items, item)
		}
	case len(m.Parts) == 1 && m.Parts[0].File == nil:
		items = []inputItem{{Role: "user", Content: m.Text()}}
	default:
		var blocks []inputBlock
		if blocks, err = inputBlocks.User(m); len(blocks) > 0 {
			items = []inputItem{{Role: "user", Content: blocks}}
		}
	}
	if err != nil {
		return nil, err
	}
	return wire.AppendTurn(dst, m.Role, items)
}

// assistant returns a reply's items. Reasoning must be followed by the item that it came
// with, id included; and an id without its reasoning is refused.
func (a *responsesAPI) assistant(m chat.Message) ([]inputItem, error) {
	var items []inputItem
	reasoned, whole := false, 0
	for _, p := range m.Parts {
		data := wire.NativeData(p, a.identity)
		var native itemNative
		if data != nil && (p.Call != nil || p.Kind == chat.KindText) {
			if err := wire.Unmarshal(data, &native); err != nil {
				return nil, err
			}
			if !reasoned {
				native.ID = ""
			}
		}
		switch {
		case p.Call != nil:
			items = append(items, inputItem{
				Type: "function_call", Native: native, CallID: wire.CallID(p.Call.ID, 64, ""),
				Name: wire.ToolName(p.Call.Name), Arguments: new(string(wire.Args(p.Call))),
			})
		case p.Kind == chat.KindText && native.ID != "":
			content := []inputBlock{{Type: "output_text", Text: new(p.Text), Annotations: jsontext.Value("[]")}}
			items = append(items, inputItem{
				Type: "message", Native: native, Role: "assistant", Status: "completed", Content: content,
			})
		case p.Kind == chat.KindText && p.Text != "":
			// Some servers take nothing between the calls of a turn, or after them.
			at := slices.IndexFunc(items, func(i inputItem) bool { return i.CallID != "" })
			if at < 0 || reasoned {
				at = len(items)
			}
			items = slices.Insert(items, at, inputItem{Native: native, Role: "assistant", Content: p.Text})
		case data != nil && p.Kind == chat.KindReasoning:
			items, reasoned = append(items, inputItem{Whole: data}), true
			continue
		case data != nil && p.Kind == chat.KindOpaque:
			items = append(items, inputItem{Whole: data})
		default:
			continue
		}
		whole = len(items)
	}
	return items[:whole], nil
}

func (*responsesAPI) History(b *wire.Body, _ *chat.Request, turns []wire.Turn) { list(b, turns) }
