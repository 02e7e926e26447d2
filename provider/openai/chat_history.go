package openai

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

var (
	fillerUser      = wire.Turn{Role: chat.User, JSON: []byte(`{"role":"user","content":"."}`)}
	fillerAssistant = wire.Turn{Role: chat.Assistant, JSON: []byte(`{"role":"assistant","content":"."}`)}
)

// History writes turns, each of which is one message, in an order that the server's chat template takes.
func (a *chatAPI) History(b *wire.Body, req *chat.Request, turns []wire.Turn) {
	if a.singleCalls && !a.toolsAsText {
		turns = splitCalls(turns)
	}
	out := make([]wire.Turn, 0, len(turns)+1)
	if a.noSystem {
		instructions, _ := a.instructions(req)
		out, _ = a.Turns(out, chat.UserMessage(instructions), false) // text always encodes
	}
	for _, t := range turns {
		var last chat.Role
		if len(out) > 0 {
			last = out[len(out)-1].Role
		}
		switch {
		case t.Role == last && t.Role != chat.Tool:
			t, out = join(out[len(out)-1], t), out[:len(out)-1]
		case a.alternates && last == "" && t.Role == chat.Assistant:
			out = append(out, fillerUser)
		case a.alternates && last == chat.Tool && t.Role == chat.User:
			out = append(out, fillerAssistant)
		}
		out = append(out, t)
	}
	if n := len(out); a.marksCache && n > 0 && out[n-1].Role != chat.Assistant {
		out[n-1].JSON = markCache(out[n-1].JSON)
	}
	list(b, out)
}

// members reads a message that this package has encoded.
func members(message []byte) (o wire.Object) {
	_ = wire.Unmarshal(message, &o)
	return o
}

// blocksOf returns a message's content as a list.
func blocksOf(message wire.Object) (blocks []jsontext.Value) {
	content := message.Get("content")
	if content.Kind() == '[' {
		_ = wire.Unmarshal(content, &blocks)
	} else if text := wire.Text(content); text != "" {
		block, _ := wire.Marshal(chatBlocks.Text(text))
		blocks = append(blocks, block)
	}
	return blocks
}

// join puts the content of a message before that of the next.
func join(first, second wire.Turn) wire.Turn {
	a, b := members(first.JSON), members(second.JSON)
	var content jsontext.Value
	if a.Get("content").Kind() == '[' || b.Get("content").Kind() == '[' {
		content, _ = wire.Marshal(append(blocksOf(a), blocksOf(b)...))
	} else {
		texts := []string{wire.Text(a.Get("content")), wire.Text(b.Get("content"))}
		content = wire.Quote(strings.Join(slices.DeleteFunc(texts, wire.Blank), "\n\n"))
	}
	b.Set("content", content)
	second.JSON = b.JSON()
	return second
}

// markCache marks the last block of a message for the cache.
func markCache(message []byte) []byte {
	o := members(message)
	blocks := blocksOf(o)
	if len(blocks) == 0 {
		return message
	}
	last := members(blocks[len(blocks)-1])
	last.Set("cache_control", jsontext.Value(`{"type":"ephemeral"}`))
	blocks[len(blocks)-1] = last.JSON()
	content, _ := wire.Marshal(blocks)
	o.Set("content", content)
	return o.JSON()
}

// splitCalls gives each call of a turn a turn of its own, followed by its result.
func splitCalls(turns []wire.Turn) (out []wire.Turn) {
	var later []jsontext.Value // the calls whose results are still to come
	for i, t := range turns {
		switch {
		case t.Role == chat.Assistant && i+2 < len(turns) && turns[i+1].Role == chat.Tool && turns[i+2].Role == chat.Tool:
			o := members(t.JSON)
			_ = wire.Unmarshal(o.Get("tool_calls"), &later)
			if len(later) > 0 {
				t, later = withCall(o, later[0]), later[1:]
			}
		case t.Role == chat.Tool && len(later) > 0 && turns[i-1].Role == chat.Tool:
			out = append(out, withCall(members([]byte(`{"role":"assistant","content":""}`)), later[0]))
			later = later[1:]
		}
		out = append(out, t)
	}
	return out
}

func withCall(message wire.Object, call jsontext.Value) wire.Turn {
	message.Set("tool_calls", slices.Concat([]byte("["), call, []byte("]")))
	return wire.Turn{Role: chat.Assistant, JSON: message.JSON()}
}
