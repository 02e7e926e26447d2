package public

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/errand-go/errand/chat"
)

// Replay writes a history as events, whose ids start with prefix.
func Replay(history []chat.Message, prefix string, write func(Event)) {
	calls, replying := map[string]*Call{}, false
	for i, m := range history {
		id := fmt.Sprint(prefix, i)
		if m.Role == chat.User {
			write(Event{Kind: Prompted, ID: id, Text: m.Text(), Files: Files(m)})
			replying = false
			continue
		}
		if !replying {
			write(Event{Kind: Replying, ID: id})
			replying = true
		}
		for _, e := range []Event{{ID: ReasoningID(id), Reasoning: true, Text: Reasoning(m)}, {ID: id, Text: m.Text()}} {
			e.Kind, e.Reply = Wrote, id
			if e.Text != "" {
				write(e)
				write(Event{Kind: Paused, ID: e.ID, Reasoning: e.Reasoning})
			}
		}
		for _, c := range m.Calls() {
			calls[c.ID] = &Call{c.ID, c.Name, Object(c.Args)}
			write(Event{Kind: Called, Reply: id, Call: calls[c.ID]})
		}
		for _, r := range m.Results() {
			if call := calls[r.CallID]; call != nil {
				write(Event{Kind: Settled, Call: call, Result: r})
			}
		}
	}
}

// ReasoningID returns the id of a reply's reasoning. Its text has the reply's own.
func ReasoningID(reply string) string { return reply + "-reasoning" }

// Reasoning joins a message's reasoning.
func Reasoning(m chat.Message) string {
	var b strings.Builder
	for _, p := range m.Parts {
		if p.Kind == chat.KindReasoning {
			b.WriteString(p.Text)
		}
	}
	return b.String()
}

// Files returns a message's files.
func Files(m chat.Message) (files []chat.File) {
	for _, p := range m.Parts {
		if p.File != nil {
			files = append(files, *p.File)
		}
	}
	return files
}

// A Note travels with a result, and has what a protocol has no field for.
type Note struct {
	Outcome chat.Outcome    `json:"outcome,omitempty"`
	Details json.RawMessage `json:"details,omitempty"`
	Args    json.RawMessage `json:"editedArgs,omitempty"` // that the call ran with, if a person changed them
}

// Apply completes a result from the note. An unknown outcome is ignored.
func (n Note) Apply(r *chat.Result) {
	switch n.Outcome {
	case chat.Success, chat.Failed, chat.Denied, chat.Interrupted, chat.Open:
		r.Outcome, r.Details, r.Args = n.Outcome, n.Details, n.Args
	}
}
