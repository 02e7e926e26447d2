package google

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
	"github.com/errand-go/errand/provider/internal/wire"
)

type params struct {
	System struct {
		Parts []part `json:"parts"`
	} `json:"systemInstruction,omitzero"`
	Tools  []tool `json:"tools,omitempty"`
	Config struct {
		MaxOutputTokens int            `json:"maxOutputTokens,omitzero"`
		Temperature     *float64       `json:"temperature,omitzero"`
		TopP            *float64       `json:"topP,omitzero"`
		StopSequences   []string       `json:"stopSequences,omitempty"`
		MIMEType        string         `json:"responseMimeType,omitempty"`
		Schema          jsontext.Value `json:"responseJsonSchema,omitzero"`
		Thinking        thinking       `json:"thinkingConfig,omitzero"`
	} `json:"generationConfig,omitzero"`
}

type thinking struct {
	Include bool   `json:"includeThoughts,omitzero"`
	Budget  *int   `json:"thinkingBudget,omitzero"`
	Level   string `json:"thinkingLevel,omitempty"`
}

type tool struct {
	Functions []declaration `json:"functionDeclarations"`
}

type declaration struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Parameters  jsontext.Value `json:"parametersJsonSchema"`
}

type part struct {
	Text     *string           `json:"text,omitzero"`
	Thought  bool              `json:"thought,omitzero"`
	Call     *functionCall     `json:"functionCall,omitzero"`
	Response *functionResponse `json:"functionResponse,omitzero"`
	Inline   *blob             `json:"inlineData,omitzero"`
	Remote   *blob             `json:"fileData,omitzero"`
	Native   jsontext.Value    `json:",embed"` // members that go back as they came, such as the signature
}

type functionCall struct {
	ID   string         `json:"id,omitempty"`
	Name string         `json:"name"`
	Args jsontext.Value `json:"args"`
}

type functionResponse struct {
	ID       string `json:"id,omitempty"`
	Name     string `json:"name"`
	Response struct {
		Output *string        `json:"output,omitzero"`
		Error  jsontext.Value `json:",embed"`
	} `json:"response"`
}

type blob struct {
	MIMEType string `json:"mimeType,omitempty"`
	Data     []byte `json:"data,omitempty"`
	URI      string `json:"fileUri,omitempty"`
}

var parts = wire.Blocks[part]{
	Text: func(text string) part { return part{Text: &text} },
	File: func(f *chat.File) (part, bool) {
		t := wire.MediaType(f)
		class, _, _ := strings.Cut(t, "/")
		ok := wire.IsPDF(f) || slices.Contains([]string{"image", "audio", "video", "text"}, class)
		if f.URL != "" {
			return part{Remote: &blob{MIMEType: t, URI: f.URL}}, ok
		}
		return part{Inline: &blob{MIMEType: t, Data: f.Data}}, ok
	},
}

// levels are the efforts that the API has words for.
var levels = catalog.Entry{Efforts: []string{"minimal", "low", "medium", "high", "xhigh"}}

// think returns the setting that is nearest to an effort, of those that the model takes.
func (a *api) think(effort string) (thinking, error) {
	if effort == "" {
		return thinking{}, nil
	}
	nearest := a.entry.Effort(effort)
	budget, err := wire.Budget(nearest)
	t := thinking{Include: effort != "none"}
	switch unknown := a.entry.Efforts == nil; {
	case a.entry.Has(catalog.ReasoningBudget), unknown && a.entry.Family != catalog.Gemini:
		t.Budget = &budget
	case unknown && effort == "none": // not every model takes a lower level
		t.Level = "LOW"
	default:
		t.Level = strings.ToUpper(levels.Effort(nearest))
	}
	return t, err
}

func (a *api) Head(req *chat.Request) ([]byte, error) {
	var p params
	s, c := req.Settings, &p.Config
	c.MaxOutputTokens, c.Temperature, c.TopP, c.StopSequences = s.MaxTokens, s.Temperature, s.TopP, s.Stop
	var err error
	c.Thinking, err = a.think(s.Reasoning)
	if err != nil {
		return nil, err
	}
	instructions := wire.Prompted(req)
	native := len(req.Tools) == 0 || a.entry.Has(catalog.OutputSchema)
	if schema, ok := wire.Rewrite(jsontext.Value(req.Output), simplify); ok && native {
		instructions, c.MIMEType, c.Schema = req.Instructions, "application/json", schema
	}
	if instructions != "" {
		p.System.Parts = []part{parts.Text(instructions)}
	}
	var functions []declaration
	for _, t := range req.Tools {
		schema, err := wire.ToolSchema(t)
		if err != nil {
			return nil, err
		}
		if simpler, ok := wire.Rewrite(schema, simplify); ok {
			schema = simpler
		}
		functions = append(functions, declaration{t.Name, t.Description, schema})
	}
	if functions != nil {
		p.Tools = []tool{{functions}}
	}
	return wire.Open(&p, s.Extra, "contents")
}

// simplify takes out of a schema what Gemini refuses.
func simplify(o *wire.Object) bool {
	if ref := o.Get("$ref"); ref != nil {
		*o = slices.DeleteFunc(*o, func(m wire.Member) bool { return !strings.HasPrefix(m.Name, "$") })
	}
	o.Delete("$schema")
	o.Delete("discriminator")
	if v := o.Get("const"); v != nil {
		o.Delete("const")
		o.Set("enum", slices.Concat([]byte("["), v, []byte("]")))
	}
	o.Describe(func(m wire.Member) bool {
		return slices.Contains([]string{"format", "examples", "exclusiveMinimum", "exclusiveMaximum"}, m.Name)
	})
	return true
}

func (a *api) Turns(dst []wire.Turn, m chat.Message, _ bool) ([]wire.Turn, error) {
	var content []part
	var err error
	switch m.Role {
	case chat.Assistant:
		return wire.AppendTurn(dst, m.Role, a.assistant(m))
	case chat.Tool:
		var responses []part
		for _, r := range m.Results() {
			f := &functionResponse{ID: r.CallID, Name: toolName(r.Name)}
			if text := wire.Framed(r); r.Outcome == chat.Failed {
				f.Response.Error = jsontext.Value(text)
			} else {
				f.Response.Output = &text
			}
			responses, content = append(responses, part{Response: f}), parts.FilesAfter(content, r)
		}
		dst, err = wire.AppendTurn(dst, m.Role, responses)
	default:
		content, err = parts.User(m)
	}
	if err != nil {
		return nil, err
	}
	return wire.AppendTurn(dst, chat.User, content)
}

func toolName(name string) string {
	if name = wire.ToolName(name); name[0] <= '9' { // a digit or a hyphen cannot come first
		return "_" + name
	}
	return name
}

// unsigned stands in for the signature of a call that Gemini did not make.
// It is "skip_thought_signature_validator" in base64.
var unsigned = jsontext.Value(`{"thoughtSignature":"c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="}`)

func (a *api) assistant(m chat.Message) []part {
	var content []part
	firstCall := true
	for _, p := range m.Parts {
		out := part{Native: wire.NativeData(p, provider)}
		switch {
		case p.Call != nil:
			out.Call = &functionCall{p.Call.ID, toolName(p.Call.Name), wire.Args(p.Call)}
			if firstCall && out.Native == nil && (a.entry.Has(catalog.SignedCalls) || a.entry.Family == "") {
				out.Native = unsigned
			}
			firstCall = false
		case out.Native == nil && (p.Kind != chat.KindText || p.Text == ""):
			continue
		case p.File != nil:
			out.Inline = &blob{MIMEType: p.File.MediaType, Data: p.File.Data}
		case p.Kind != chat.KindOpaque:
			out.Text, out.Thought = new(p.Text), p.Kind == chat.KindReasoning
		}
		content = append(content, out)
	}
	return content
}

var dialogue = wire.Dialogue{
	User:      []byte(`{"role":"user","parts":[`),
	Assistant: []byte(`{"role":"model","parts":[`),
	Apart:     true,
	Filler:    []byte(`{"text":""}`),
	GoOn:      []byte(`{"text":"Continue."}`),
}

func (*api) History(b *wire.Body, _ *chat.Request, turns []wire.Turn) {
	dialogue.Write(b, turns, false)
}
