package bedrock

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

// A family is what is known of the requests that a model takes.
type family struct {
	model        string
	identity     string // marks reasoning, which only the models that made it can read
	entry        catalog.Entry
	claude, nova bool
}

func familyOf(id string, entry catalog.Entry) family {
	f := family{
		model: id, identity: "bedrock/" + id, entry: entry,
		claude: entry.Family == catalog.Claude, nova: entry.Family == catalog.Nova,
	}
	if f.claude {
		f.identity = "bedrock/claude"
	}
	return f
}

// rich reports whether results can hold files, and share a turn with other blocks.
func (f *family) rich() bool { return f.claude || f.nova }

func (f *family) caches() bool { return f.rich() && f.entry.Has(catalog.CacheMarks) }

type params struct {
	Inference struct {
		MaxTokens     int      `json:"maxTokens,omitzero"`
		Temperature   *float64 `json:"temperature,omitzero"`
		TopP          *float64 `json:"topP,omitzero"`
		StopSequences []string `json:"stopSequences,omitempty"`
	} `json:"inferenceConfig,omitzero"`
	Additional additional `json:"additionalModelRequestFields,omitzero"`
	Output     struct {
		Format struct {
			Type      string `json:"type"`
			Structure struct {
				JSONSchema struct {
					Name   string `json:"name"`
					Schema string `json:"schema"`
				} `json:"jsonSchema"`
			} `json:"structure"`
		} `json:"textFormat"`
	} `json:"outputConfig,omitzero"`
	ToolConfig struct {
		Tools []tool `json:"tools"`
	} `json:"toolConfig,omitzero"`
	System []block `json:"system,omitempty"`
}

// Each vendor has its own way to ask for reasoning.
type additional struct {
	Thinking wire.Thinking `json:"thinking,omitzero"`
	Claude   struct {
		Effort string `json:"effort"`
	} `json:"output_config,omitzero"`
	Nova struct {
		Type   string `json:"type"`
		Effort string `json:"maxReasoningEffort"`
	} `json:"reasoningConfig,omitzero"`
	Qwen  string `json:"reasoning_config,omitempty"`
	Other string `json:"reasoning_effort,omitempty"`
}

type tool struct {
	Spec struct {
		Name        string `json:"name"`
		Description string `json:"description,omitempty"`
		InputSchema struct {
			JSON jsontext.Value `json:"json"`
		} `json:"inputSchema"`
	} `json:"toolSpec,omitzero"`
	CachePoint jsontext.Value `json:",embed"`
}

type block struct {
	Text     string         `json:"text,omitempty"`
	Image    *media         `json:"image,omitzero"`
	Video    *media         `json:"video,omitzero"`
	Document *media         `json:"document,omitzero"`
	Use      *toolUse       `json:"toolUse,omitzero"`
	Result   *toolResult    `json:"toolResult,omitzero"`
	Native   jsontext.Value `json:",embed"` // a block that goes as it is
}

type media struct {
	Format string `json:"format"`
	Name   string `json:"name,omitempty"`
	Source struct {
		Bytes []byte `json:"bytes,omitempty"`
		S3    struct {
			URI string `json:"uri"`
		} `json:"s3Location,omitzero"`
	} `json:"source"`
}

type toolUse struct {
	ID    string         `json:"toolUseId"`
	Name  string         `json:"name"`
	Input jsontext.Value `json:"input"`
	Type  string         `json:"type,omitempty"`
}

type toolResult struct {
	ID      string  `json:"toolUseId"`
	Content []block `json:"content"`
	Status  string  `json:"status,omitempty"`
}

var documentFormats = map[string]string{
	"application/pdf": "pdf", "application/msword": "doc", "application/vnd.ms-excel": "xls",
	"application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
	"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet":       "xlsx",
	"text/plain": "txt", "text/csv": "csv", "text/html": "html", "text/markdown": "md",
}

// blocks returns the builder of blocks for the turn at a place in the history, which it
// needs because no two documents may have the same name.
func (f *family) blocks(place int) wire.Blocks[block] {
	documents := 0
	return wire.Blocks[block]{
		Text: func(text string) block { return block{Text: text} },
		File: func(file *chat.File) (b block, ok bool) {
			t, m := wire.MediaType(file), new(media)
			_, m.Format, _ = strings.Cut(t, "/")
			m.Source.Bytes, m.Source.S3.URI = file.Data, file.URL
			switch {
			case file.URL != "" && !strings.HasPrefix(file.URL, "s3://"):
				return b, false
			case wire.IsImage(file):
				return block{Image: m}, true
			case !f.claude && (t == "video/mp4" || t == "video/webm" || t == "video/mpeg"):
				return block{Video: m}, true
			}
			documents++
			m.Name = fmt.Sprintf("%s (%d-%d)", strings.ReplaceAll(wire.ToolName(cmp.Or(file.Name, "document")), "_", "-"),
				place+1, documents)
			m.Format, ok = documentFormats[t]
			return block{Document: m}, ok
		},
	}
}

var threeLevels = catalog.Entry{Efforts: []string{"low", "medium", "high"}}

var cachePoint = []byte(`{"cachePoint":{"type":"default"}}`)

func (a *api) Head(req *chat.Request) ([]byte, error) {
	var p params
	s, in, more := req.Settings, &p.Inference, &p.Additional
	in.MaxTokens, in.Temperature, in.TopP, in.StopSequences = s.MaxTokens, s.Temperature, s.TopP, s.Stop
	switch effort := a.entry.Effort(s.Reasoning); {
	case effort == "" || effort == "none" && (!a.claude || a.entry.Has(catalog.ReasoningBudget)):
	case a.claude:
		var err error
		more.Thinking, more.Claude.Effort, err = wire.Think(a.entry, s)
		if err != nil {
			return nil, err
		}
	case a.nova:
		more.Nova.Type, more.Nova.Effort = "enabled", threeLevels.Effort(effort)
	case a.entry.Family == catalog.Qwen:
		more.Qwen = effort
	default:
		more.Other = effort
	}
	instructions := wire.Prompted(req)
	if schema, ok := wire.Strict(req.Output, wire.ClaudeRules); ok && a.claude && a.entry.Has(catalog.OutputSchema) {
		format := &p.Output.Format
		instructions, format.Type = req.Instructions, "json_schema"
		format.Structure.JSONSchema.Name, format.Structure.JSONSchema.Schema = "output", string(schema)
	}
	if !wire.Blank(instructions) {
		p.System = []block{{Text: instructions}}
		if a.caches() {
			p.System = append(p.System, block{Native: cachePoint})
		}
	}
	for _, t := range req.Tools {
		var out tool
		var err error
		out.Spec.InputSchema.JSON, err = wire.ToolSchema(t)
		if err != nil {
			return nil, err
		}
		out.Spec.Name, out.Spec.Description = t.Name, t.Description
		p.ToolConfig.Tools = append(p.ToolConfig.Tools, out)
	}
	if a.claude && a.caches() && len(p.System) == 0 && len(req.Tools) > 0 {
		p.ToolConfig.Tools = append(p.ToolConfig.Tools, tool{CachePoint: cachePoint})
	}
	return wire.Open(&p, s.Extra, "messages")
}

func callID(id string) string { return wire.CallID(id, 64, ".:") }

// Turns tells of calls and results in text if no tool is declared, since Bedrock then refuses their blocks.
func (a *api) Turns(dst []wire.Turn, m chat.Message, tools bool) ([]wire.Turn, error) {
	if m.Role == chat.Assistant {
		return wire.AppendTurn(dst, m.Role, a.assistant(m, tools))
	}
	blocks := a.blocks(len(dst))
	content, err := blocks.User(m)
	if err != nil {
		return nil, err
	}
	var results []block
	for _, r := range m.Results() {
		if !tools {
			content = blocks.Files(append(content, block{
				Text: fmt.Sprintf("The tool %s returned: %s", r.Name, wire.Framed(r)),
			}), r)
			continue
		}
		out, text := &toolResult{ID: callID(r.CallID)}, wire.Framed(r)
		if r.Outcome == chat.Failed && a.entry.Family != catalog.Writer { // Writer's models refuse a status
			out.Status, text = "error", wire.Flagged(r)
		}
		if wire.Blank(text) {
			text = "(no output)"
		}
		out.Content = []block{{Text: text}}
		if a.rich() && out.Status == "" {
			out.Content = blocks.Files(out.Content, r)
		} else {
			content = blocks.FilesAfter(content, r)
		}
		results = append(results, block{Result: out})
	}
	if len(content) > 0 && !slices.ContainsFunc(content, func(b block) bool { return b.Text != "" }) {
		content = slices.Insert(content, 0, block{Text: "See the attachment."}) // a document cannot come without text
	}
	if dst, err = wire.AppendTurn(dst, chat.Tool, results); err != nil {
		return nil, err
	}
	return wire.AppendTurn(dst, chat.User, content)
}

func (a *api) assistant(m chat.Message, tools bool) []block {
	var content []block
	whole := 0 // a turn cannot end in reasoning
	for _, p := range m.Parts {
		var b block
		switch native := wire.NativeData(p, a.identity); {
		case p.Call != nil && tools:
			b.Use = &toolUse{ID: callID(p.Call.ID), Name: wire.ToolName(p.Call.Name), Input: wire.Args(p.Call)}
		case p.Call != nil:
			b.Text = fmt.Sprintf("I called the tool %s with %s", p.Call.Name, wire.Args(p.Call))
		case p.Kind == chat.KindText && !wire.Blank(p.Text):
			b.Text = p.Text
		case native != nil:
			b.Native = native
		default:
			continue
		}
		content = append(content, b)
		if p.Kind != chat.KindReasoning {
			whole = len(content)
		}
	}
	return content[:whole]
}

var dialogue = wire.Dialogue{
	User:      []byte(`{"role":"user","content":[`),
	Assistant: []byte(`{"role":"assistant","content":[`),
	Strict:    true,
	Filler:    []byte(`{"text":"."}`),
	GoOn:      []byte(`{"text":"Continue."}`),
}

func (a *api) History(b *wire.Body, req *chat.Request, turns []wire.Turn) {
	d := dialogue
	d.Apart = !a.rich()
	// A cache point is refused after some documents, and by Nova after results.
	refusesPoint := func(m chat.Message) bool {
		return slices.ContainsFunc(m.Parts, func(p chat.Part) bool {
			return p.File != nil || p.Result != nil && (a.nova || len(p.Result.Files) > 0)
		})
	}
	if a.caches() {
		turns = wire.MarkCache(turns, req.Messages, cacheMark, refusesPoint)
	}
	d.Write(b, turns, false)
}

var cacheMark = slices.Concat([]byte("},"), cachePoint)
