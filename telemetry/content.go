package telemetry

import (
	"encoding/json"

	"github.com/errand-go/errand/chat"
)

// message and part are the conventions' shape for content.
type message struct {
	Role         chat.Role `json:"role"`
	Parts        []part    `json:"parts"`
	FinishReason string    `json:"finish_reason,omitempty"`
}

type part struct {
	Type      string          `json:"type"`
	Content   string          `json:"content,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Response  *string         `json:"response,omitempty"`
	MediaType string          `json:"mime_type,omitempty"`
}

// encodeMessages leaves out the bytes of files, and what only a provider can read.
func encodeMessages(finishReason string, messages ...chat.Message) string {
	out := make([]message, len(messages))
	for i, m := range messages {
		parts := []part{}
		for _, p := range m.Parts {
			switch p.Kind {
			case chat.KindText, chat.KindReasoning:
				parts = append(parts, part{Type: string(p.Kind), Content: p.Text})
			case chat.KindCall:
				parts = append(parts, part{Type: "tool_call", ID: p.Call.ID, Name: p.Call.Name, Arguments: p.Call.Args})
			case chat.KindResult:
				parts = append(parts, part{Type: "tool_call_response", ID: p.Result.CallID, Response: &p.Result.Text})
			case chat.KindFile:
				parts = append(parts, part{Type: "attachment", Name: p.File.Name, MediaType: p.File.MediaType})
			}
		}
		out[i] = message{m.Role, parts, finishReason}
	}
	data, _ := json.Marshal(out) // the arguments in a history are valid JSON
	return valid(string(data))
}

func finishReason(reply *chat.Reply) string {
	switch {
	case reply.Stop == chat.CutOff:
		return "length"
	case reply.Stop == chat.Refused:
		return "content_filter"
	case reply.Stop == chat.Malformed:
		return "error"
	case reply.Stop != chat.Done:
		return string(reply.Stop)
	case len(reply.Message().Calls()) > 0:
		return "tool_call"
	}
	return "stop"
}
