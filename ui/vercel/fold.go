package vercel

import (
	"cmp"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/ui/internal/public"
)

// A fold builds messages from chunks as a client does, so that a history and a stream agree. Unlike a client,
// it can also finish a part of an earlier message.
type fold struct {
	messages []Message
	places   map[string]place // of text and tool parts, and of data parts by type and id
}

type place struct{ message, part int }

func (f *fold) writer() *writer {
	f.places = map[string]place{}
	w := newWriter(f.apply)
	w.prompted = func(e public.Event) {
		parts := fileParts(e.Files)
		if e.Text != "" || len(parts) == 0 {
			parts = slices.Insert(parts, 0, Part{Type: "text", Text: &e.Text})
		}
		f.messages = append(f.messages, Message{ID: e.ID, Role: "user", Parts: parts})
	}
	return w
}

func (f *fold) done() []Message {
	return slices.DeleteFunc(append([]Message{}, f.messages...), func(m Message) bool { return len(m.Parts) == 0 })
}

// part returns the part with a key, which it adds to the last message if it is new or has no key.
func (f *fold) part(key string) *Part {
	last := len(f.messages) - 1
	if _, known := f.places[key]; !known || key == "" {
		m := &f.messages[last]
		f.places[key] = place{last, len(m.Parts)}
		m.Parts = append(m.Parts, Part{})
	}
	at := f.places[key]
	return &f.messages[at.message].Parts[at.part]
}

func (f *fold) apply(c chunk) {
	switch c.Type {
	case "start":
		f.messages = append(f.messages, Message{ID: c.MessageID, Role: "assistant"})
	case "start-step":
		f.part("").Type = "step-start"
	case "text-start", "reasoning-start":
		*f.part(c.ID) = Part{
			Type: strings.TrimSuffix(c.Type, "-start"), State: "done", Text: new(""), ProviderMetadata: c.ProviderMetadata,
		}
	case "text-delta", "reasoning-delta":
		*f.part(c.ID).Text += c.Delta
	case "tool-input-available":
		if f.places[c.ToolCallID].message < len(f.messages)-1 { // a later turn can use an id again
			delete(f.places, c.ToolCallID)
		}
		*f.part(c.ToolCallID) = Part{
			Type: "tool-" + *c.ToolName, State: "input-available", ToolCallID: c.ToolCallID, Input: c.Input,
			ProviderExecuted: *c.ProviderExecuted, CallProviderMetadata: c.ProviderMetadata,
		}
	case "tool-approval-request":
		p := f.part(c.ToolCallID)
		p.State, p.Approval = "approval-requested", &Approval{ID: c.ApprovalID}
	case "tool-output-available", "tool-output-error":
		switch p, n := f.part(c.ToolCallID), noteIn(c.ProviderMetadata); {
		case n.Open:
		case n.Outcome == chat.Denied: // a stream cannot say so without having asked
			p.State = "output-denied"
			p.Approval = &Approval{ID: c.ToolCallID, Approved: new(false), Reason: *cmp.Or(c.ErrorText, new(""))}
		default:
			p.State = strings.TrimPrefix(c.Type, "tool-")
			p.Output = c.Output
			p.ErrorText = c.ErrorText
			p.ResultProviderMetadata = c.ProviderMetadata
		}
	case "data-subagent", "data-subagent-call":
		*f.part(c.Type + c.ID) = Part{Type: c.Type, ID: c.ID, Data: public.JSON(c.Data)}
	}
}
