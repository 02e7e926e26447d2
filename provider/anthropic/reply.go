package anthropic

import (
	"bufio"
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

type message struct {
	Model   string         `json:"model"`
	Content []wire.Object  `json:"content"`
	Ending  ending         `json:",embed"`
	Usage   usage          `json:"usage"`
	Error   jsontext.Value `json:"error"`
}

type ending struct {
	Reason  string `json:"stop_reason"`
	Details struct {
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
}

// In a stream the counts are running totals, and an event may leave any of them out.
type usage struct {
	Input         int `json:"input_tokens"`
	Output        int `json:"output_tokens"`
	CacheRead     int `json:"cache_read_input_tokens"`
	CacheWrite    int `json:"cache_creation_input_tokens"`
	OutputDetails struct {
		Thinking int `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
	Iterations []usage `json:"iterations"` // the only place where compaction is counted
}

func (u *usage) update(v usage) {
	u.Input, u.Output, u.OutputDetails = cmp.Or(v.Input, u.Input), cmp.Or(v.Output, u.Output), cmp.Or(v.OutputDetails, u.OutputDetails)
	u.CacheRead, u.CacheWrite = cmp.Or(v.CacheRead, u.CacheRead), cmp.Or(v.CacheWrite, u.CacheWrite)
	if len(v.Iterations) > 0 {
		u.Iterations = v.Iterations
	}
}

func (u usage) total() chat.Usage {
	steps := u.Iterations
	if len(steps) == 0 {
		steps = []usage{u}
	}
	sum := chat.Usage{ReasoningTokens: u.OutputDetails.Thinking}
	for _, s := range steps {
		sum.Add(chat.Usage{InputTokens: s.Input + s.CacheRead + s.CacheWrite, OutputTokens: s.Output, CacheReadTokens: s.CacheRead, CacheWriteTokens: s.CacheWrite})
	}
	return sum
}

var stops = map[string]chat.Stop{
	"max_tokens": chat.CutOff, "model_context_window_exceeded": chat.CutOff, "refusal": chat.Refused, "pause_turn": chat.Paused, "compaction": chat.Paused,
}

func (m *message) reply() *chat.Reply {
	r := &chat.Reply{Model: m.Model, Stop: stops[m.Ending.Reason], Detail: cmp.Or(m.Ending.Details.Explanation, m.Ending.Reason), Usage: m.Usage.total()}
	for _, b := range m.Content {
		if p, ok := part(b); ok {
			r.Parts = append(r.Parts, p)
		}
	}
	return r
}

// part reads a block. What the part's own fields do not hold is kept to be sent back.
func part(b wire.Object) (p chat.Part, ok bool) {
	text := func(name string) string { return wire.Text(b.Get(name)) }
	var held []string
	switch text("type") {
	case "text":
		p, held = chat.TextPart(text("text")), []string{"type", "text"}
	case "tool_use":
		p, held = wire.CallPart(text("id"), text("name"), b.Get("input")), []string{"type", "id", "name", "input"}
	case "thinking":
		if p = (chat.Part{Kind: chat.KindReasoning, Text: text("thinking")}); text("signature") == "" {
			return p, true // it was cut off, and would be refused
		}
	case "redacted_thinking":
		p.Kind = chat.KindReasoning
	default:
		if input := b.Get("input"); text("type") == "" || input != nil && !input.IsValid() { // it was cut off
			return p, false
		}
		p.Kind = chat.KindOpaque
	}
	if held != nil {
		b = slices.DeleteFunc(b, func(m wire.Member) bool { return slices.Contains(held, m.Name) || !wire.Present(m.Value) })
	}
	if len(b) > 0 {
		p.Native = &chat.Native{Provider: provider, Data: []byte(b.JSON())}
	}
	return p, true
}

func (*api) Decode(data []byte) (*chat.Reply, error) {
	var m message
	switch err := wire.Unmarshal(data, &m); {
	case err != nil:
		return nil, err
	case wire.IsError(m.Error):
		return nil, wire.ParseFailure(data)
	case m.Content == nil && m.Ending.Reason == "":
		return nil, wire.ErrNoReply
	}
	return m.reply(), nil
}

type event struct {
	Type    string      `json:"type"`
	Message message     `json:"message"`
	Index   int         `json:"index"`
	Block   wire.Object `json:"content_block"`
	Delta   struct {
		Type     string         `json:"type"`
		Text     wire.Span      `json:"text"`
		Thinking wire.Span      `json:"thinking"`
		Input    wire.Span      `json:"partial_json"`
		Citation jsontext.Value `json:"citation"`
		Ending   ending         `json:",embed"`
		Other    jsontext.Value `json:",embed"`
	} `json:"delta"`
	Usage usage          `json:"usage"`
	Error jsontext.Value `json:"error"`
}

// A growing block is one whose members are still arriving.
type growing struct {
	wire.Object
	pieces    map[string]*[]byte // by member
	citations []jsontext.Value
}

func (g *growing) member(name string) *[]byte {
	if g.pieces[name] == nil {
		g.pieces[name] = new([]byte)
	}
	return g.pieces[name]
}

func (g *growing) whole() wire.Object {
	for name, data := range g.pieces {
		if name != "input" {
			g.Set(name, wire.Quote(wire.Text(g.Get(name))+string(*data)))
		} else if len(*data) > 0 {
			g.Set(name, *data)
		}
	}
	if g.citations != nil {
		list, _ := wire.Marshal(g.citations) // they were decoded, so they encode
		g.Set("citations", list)
	}
	return g.Object
}

// A stream gathers events into a message.
type stream struct {
	message
	emit   func(chat.Delta)
	blocks []*growing
	byKey  map[int]*growing

	template wire.Template
	// Where the last delta went, as will those that match the template.
	target *[]byte
	kind   chat.Kind
}

func (*api) Stream(r *bufio.Reader, emit func(chat.Delta)) (*chat.Reply, error) {
	s := stream{emit: emit, byKey: map[int]*growing{}}
	for events := (wire.Events{R: r}); ; {
		data, err := events.Next()
		if text, ok := s.template.Match(data); ok {
			s.write(text)
			continue
		}
		var e event
		if err == nil {
			err = wire.Unmarshal(data, &e)
		}
		if err == nil {
			err = s.add(&e, data)
		}
		switch {
		case err != nil:
			return s.reply(), wire.Broken(err)
		case e.Type == "error" || wire.IsError(e.Error):
			return s.reply(), wire.ParseFailure(data)
		case e.Type == "message_stop":
			for _, b := range s.blocks {
				s.Content = append(s.Content, b.whole())
			}
			return s.reply(), nil
		}
	}
}

func (s *stream) write(text string) {
	if *s.target = append(*s.target, text...); s.kind != "" {
		s.emit(chat.Delta{Kind: s.kind, Text: text})
	}
}

func (s *stream) add(e *event, data []byte) error {
	s.template.Forget()
	switch e.Type {
	case "message_start":
		s.message = e.Message
	case "message_delta":
		s.Ending = cmp.Or(e.Delta.Ending, s.Ending)
		s.Usage.update(e.Usage)
	case "content_block_start":
		b := &growing{Object: e.Block, pieces: map[string]*[]byte{}}
		s.blocks, s.byKey[e.Index] = append(s.blocks, b), b
		s.emit(chat.Delta{Kind: chat.KindText, Text: wire.Text(b.Get("text"))})
	case "content_block_delta":
		b := s.byKey[e.Index]
		if b == nil {
			return errors.New("a delta came before its block")
		}
		var piece wire.Span
		switch e.Delta.Type {
		case "text_delta":
			piece, s.target, s.kind = e.Delta.Text, b.member("text"), chat.KindText
		case "thinking_delta":
			piece, s.target, s.kind = e.Delta.Thinking, b.member("thinking"), chat.KindReasoning
		case "input_json_delta":
			piece, s.target, s.kind = e.Delta.Input, b.member("input"), ""
		default:
			b.addOther(e.Delta.Citation, e.Delta.Other)
			return nil
		}
		s.write(wire.Text(piece.Value))
		s.template.Learn(data, piece)
	}
	return nil
}

// addOther adds a citation, or strings such as a signature to the members of the same name.
func (g *growing) addOther(citation, other jsontext.Value) {
	if wire.Present(citation) {
		g.citations = append(g.citations, citation)
	}
	var members wire.Object
	_ = wire.Unmarshal(other, &members) // there may be none
	for _, m := range members {
		if m.Value.Kind() == '"' {
			target := g.member(m.Name)
			*target = append(*target, wire.Text(m.Value)...)
		}
	}
}
