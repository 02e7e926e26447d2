package anthropic

import (
	"cmp"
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
	u.Input, u.Output = cmp.Or(v.Input, u.Input), cmp.Or(v.Output, u.Output)
	u.OutputDetails = cmp.Or(v.OutputDetails, u.OutputDetails)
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
		sum.Add(chat.Usage{
			InputTokens: s.Input + s.CacheRead + s.CacheWrite, OutputTokens: s.Output, CacheReadTokens: s.CacheRead,
			CacheWriteTokens: s.CacheWrite,
		})
	}
	return sum
}

func stop(reason string) chat.Stop {
	if reason == "pause_turn" || reason == "compaction" {
		return chat.Paused
	}
	return wire.Stop(reason)
}

func (m *message) reply() *chat.Reply {
	r := &chat.Reply{
		Model: m.Model, Stop: stop(m.Ending.Reason), Detail: cmp.Or(m.Ending.Details.Explanation, m.Ending.Reason),
		Usage: m.Usage.total(),
	}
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
		p = (chat.Part{Kind: chat.KindReasoning, Text: text("thinking")})
		if text("signature") == "" {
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
