package anthropic

import (
	"bufio"
	"cmp"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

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
	*s.target = append(*s.target, text...)
	if s.kind != "" {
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
