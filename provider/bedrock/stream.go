package bedrock

import (
	"bufio"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

type event struct {
	Index int `json:"contentBlockIndex"`
	Start struct {
		Use    *toolUse    `json:"toolUse"`
		Result wire.Object `json:"toolResult"`
	} `json:"start"`
	Delta struct {
		Text wire.Span `json:"text"`
		Use  struct {
			Input wire.Span `json:"input"`
		} `json:"toolUse"`
		Reasoning struct {
			Text      wire.Span `json:"text"`
			Signature string    `json:"signature"`
			Redacted  []byte    `json:"redactedContent"`
		} `json:"reasoningContent"`
		Result []jsontext.Value `json:"toolResult"`
	} `json:"delta"`
	StopReason string    `json:"stopReason"`
	Usage      usage     `json:"usage"`
	Padding    wire.Span `json:"p"`
}

// A growing block is one that is still arriving. Its kind is that of the part it will be.
type growing struct {
	index     int
	kind      chat.Kind
	data      []byte // its text or input
	use       toolUse
	reasoning reasoning
	result    wire.Object // of a tool that the server ran
	content   []jsontext.Value
}

func (g *growing) whole() (b outputBlock) {
	switch g.kind {
	case chat.KindText:
		b.Text = new(string(g.data))
	case chat.KindReasoning:
		g.reasoning.Plain.Text, b.Reasoning = string(g.data), &g.reasoning
	case chat.KindCall:
		b.Use = &g.use
		if len(g.data) > 0 {
			b.Use.Input = g.data
		} else {
			b.Use.Input = jsontext.Value("{}")
		}
	default:
		content, _ := wire.Marshal(g.content) // it was decoded, so it encodes
		g.result.Set("content", content)
		b.Other = wire.Object{{Name: "toolResult", Value: g.result.JSON()}}.JSON()
	}
	return b
}

// A stream gathers events into a response.
type stream struct {
	response
	emit     func(chat.Delta)
	blocks   []*growing
	template wire.Template
	last     *growing // where the last delta went, as will those that match the template
}

func (a *api) Stream(r *bufio.Reader, emit func(chat.Delta)) (*chat.Reply, error) {
	s := stream{emit: emit}
	for frames := (frames{r: r}); ; {
		frame, err := frames.next()
		if failure := failureIn(frame); err == nil && failure != nil {
			return a.reply(&s.response), failure
		}
		if err == nil {
			err = s.add(frame.Payload)
		}
		if err != nil && s.StopReason == "" {
			return a.reply(&s.response), wire.Broken(err)
		}
		if err != nil || s.StopReason != "" && s.Usage != (usage{}) {
			for _, b := range s.blocks {
				s.Output.Message.Content = append(s.Output.Message.Content, b.whole())
			}
			return a.reply(&s.response), nil
		}
	}
}

// block returns the block of that kind at an index. Text and reasoning start without notice.
func (s *stream) block(index int, kind chat.Kind) *growing {
	for _, b := range slices.Backward(s.blocks) {
		if b.index == index && b.kind == kind {
			return b
		}
	}
	s.blocks = append(s.blocks, &growing{index: index, kind: kind})
	return s.blocks[len(s.blocks)-1]
}

func (s *stream) write(text string) {
	s.last.data = append(s.last.data, text...)
	if s.last.kind != chat.KindCall {
		s.emit(chat.Delta{Kind: s.last.kind, Text: text})
	}
}

func (s *stream) add(data []byte) error {
	if text, ok := s.template.Match(data); ok {
		s.write(text)
		return nil
	}
	var e event
	if err := wire.Unmarshal(data, &e); err != nil {
		return err
	}
	s.template.Forget()
	s.StopReason, s.Usage = cmp.Or(e.StopReason, s.StopReason), cmp.Or(e.Usage, s.Usage)
	var piece wire.Span
	switch d := &e.Delta; {
	case e.Start.Use != nil:
		s.blocks = append(s.blocks, &growing{index: e.Index, kind: chat.KindCall, use: *e.Start.Use})
	case e.Start.Result != nil:
		s.blocks = append(s.blocks, &growing{index: e.Index, kind: chat.KindOpaque, result: e.Start.Result})
	case d.Result != nil:
		b := s.block(e.Index, chat.KindOpaque)
		b.content = append(b.content, d.Result...)
	case d.Reasoning.Signature != "" || len(d.Reasoning.Redacted) > 0:
		s.last = s.block(e.Index, chat.KindReasoning)
		s.last.reasoning.Plain.Signature += d.Reasoning.Signature
		s.last.reasoning.Redacted = append(s.last.reasoning.Redacted, d.Reasoning.Redacted...)
		s.write(wire.Text(d.Reasoning.Text.Value))
	case d.Reasoning.Text.Value != nil:
		piece, s.last = d.Reasoning.Text, s.block(e.Index, chat.KindReasoning)
	case d.Use.Input.Value != nil:
		piece, s.last = d.Use.Input, s.block(e.Index, chat.KindCall)
	case d.Text.Value != nil:
		piece, s.last = d.Text, s.block(e.Index, chat.KindText)
	}
	if piece.Value != nil {
		s.write(wire.Text(piece.Value))
		s.template.Learn(data, piece, e.Padding)
	}
	return nil
}
