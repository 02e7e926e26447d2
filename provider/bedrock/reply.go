package bedrock

import (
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

func (a *api) reply(res *response) *chat.Reply {
	u := res.Usage
	r := &chat.Reply{Model: a.model, Stop: wire.Stop(res.StopReason), Detail: res.StopReason, Usage: chat.Usage{
		InputTokens: u.Input + u.CacheRead + u.CacheWrite, OutputTokens: u.Output, CacheReadTokens: u.CacheRead,
		CacheWriteTokens: u.CacheWrite,
	}}
	for _, b := range res.Output.Message.Content {
		p, keep := chat.Part{Kind: chat.KindOpaque}, true
		switch {
		case b.Use != nil && b.Use.Type != "server_tool_use":
			p, keep = wire.CallPart(b.Use.ID, b.Use.Name, b.Use.Input), false
		case b.Reasoning != nil: // what is unsigned is refused
			p = chat.Part{Kind: chat.KindReasoning, Text: b.Reasoning.Plain.Text}
			keep = b.Reasoning.Plain.Signature != "" || len(b.Reasoning.Redacted) > 0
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
