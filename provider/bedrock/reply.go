package bedrock

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"

	"github.com/aws/smithy-go/eventstream"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

type response struct {
	Output struct {
		Message struct {
			Content []outputBlock `json:"content"`
		} `json:"message"`
	} `json:"output"`
	StopReason string `json:"stopReason"`
	Usage      usage  `json:"usage"`
}

type usage struct {
	Input      int `json:"inputTokens"`
	Output     int `json:"outputTokens"`
	CacheRead  int `json:"cacheReadInputTokens"`
	CacheWrite int `json:"cacheWriteInputTokens"`
}

type outputBlock struct {
	Text      *string        `json:"text,omitzero"`
	Use       *toolUse       `json:"toolUse,omitzero"`
	Reasoning *reasoning     `json:"reasoningContent,omitzero"`
	Other     jsontext.Value `json:",embed"`
}

type reasoning struct {
	Plain struct {
		Text      string `json:"text"`
		Signature string `json:"signature"`
	} `json:"reasoningText,omitzero"`
	Redacted []byte `json:"redactedContent,omitempty"`
}

var stops = map[string]chat.Stop{
	"max_tokens": chat.CutOff, "model_context_window_exceeded": chat.CutOff,
	"guardrail_intervened": chat.Refused, "content_filtered": chat.Refused, "refusal": chat.Refused,
	"malformed_tool_use": chat.Malformed, "malformed_model_output": chat.Malformed,
}

func (a *api) reply(res *response) *chat.Reply {
	u := res.Usage
	r := &chat.Reply{Model: a.model, Stop: stops[res.StopReason], Detail: res.StopReason, Usage: chat.Usage{
		InputTokens: u.Input + u.CacheRead + u.CacheWrite, OutputTokens: u.Output, CacheReadTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite,
	}}
	for _, b := range res.Output.Message.Content {
		p, keep := chat.Part{Kind: chat.KindOpaque}, true
		switch {
		case b.Use != nil && b.Use.Type != "server_tool_use":
			p, keep = wire.CallPart(b.Use.ID, b.Use.Name, b.Use.Input), false
		case b.Reasoning != nil: // what is unsigned is refused
			p, keep = chat.Part{Kind: chat.KindReasoning, Text: b.Reasoning.Plain.Text}, b.Reasoning.Plain.Signature != "" || len(b.Reasoning.Redacted) > 0
		case b.Text != nil && *b.Text != "":
			p, keep = chat.TextPart(*b.Text), false
		case b.Use == nil && b.Other == nil:
			continue
		default:
			if text := citedText(b.Other); text != "" {
				p, keep = chat.TextPart(text), false
			}
		}
		if keep {
			data, err := wire.Marshal(&b)
			if err != nil { // the input of the server's own call was cut off
				continue
			}
			p.Native = &chat.Native{Provider: a.identity, Data: data}
		}
		r.Parts = append(r.Parts, p)
	}
	return r
}

// citedText returns the text of a block that has citations.
func citedText(other jsontext.Value) (text string) {
	var b struct {
		Cited struct {
			Content []struct {
				Text string `json:"text"`
			} `json:"content"`
		} `json:"citationsContent"`
	}
	_ = wire.Unmarshal(other, &b) // it may be any other block
	for _, c := range b.Cited.Content {
		text += c.Text
	}
	return text
}

func (a *api) Decode(data []byte) (*chat.Reply, error) {
	var res response
	if err := wire.Unmarshal(data, &res); err != nil {
		return nil, err
	}
	if res.StopReason == "" && res.Output.Message.Content == nil {
		return nil, wire.ErrNoReply
	}
	return a.reply(&res), nil
}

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
		if b.Use = &g.use; len(g.data) > 0 {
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
	decoder, buf := eventstream.NewDecoder(), make([]byte, 0, 1<<10)
	for {
		frame, err := decoder.Decode(r, buf)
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

func failureIn(frame eventstream.Message) *wire.Failure {
	var f *wire.Failure
	if name := frame.Headers.Get(":exception-type"); name != nil {
		f = wire.ParseFailure(frame.Payload)
		f.Type = name.String()
	} else if name := frame.Headers.Get(":error-code"); name != nil {
		f = wire.ParseFailure(fmt.Append(nil, cmp.Or(frame.Headers.Get(":error-message"), name)))
		f.Type = name.String()
	}
	return f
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
	if s.last.data = append(s.last.data, text...); s.last.kind != chat.KindCall {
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
