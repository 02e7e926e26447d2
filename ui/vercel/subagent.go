package vercel

import (
	"encoding/json"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/ui/internal/public"
)

// subagent is the data of a "data-subagent" part.
type subagent struct {
	Agent       string        `json:"agent"`
	Path        string        `json:"path"`
	Parent      string        `json:"parent,omitempty"`
	ToolCallID  string        `json:"toolCallId,omitempty"`
	Description string        `json:"description"`
	Status      public.Status `json:"status"`
	Output      string        `json:"output,omitempty"`
	Error       string        `json:"error,omitempty"`
}

// subagentCall is the data of a "data-subagent-call" part.
type subagentCall struct {
	Subagent string          `json:"subagent"`
	ToolName string          `json:"toolName"`
	Input    json.RawMessage `json:"input"`
	Outcome  chat.Outcome    `json:"outcome,omitempty"`
	Output   json.RawMessage `json:"output,omitempty"`
	Edited   json.RawMessage `json:"editedArgs,omitempty"`
}

// subagentText is the data of a "data-subagent-text" chunk, which a client does not keep.
type subagentText struct {
	Subagent  string `json:"subagent"`
	ID        string `json:"id"`
	Delta     string `json:"delta,omitempty"`
	Reasoning bool   `json:"reasoning,omitzero"`
	Dropped   bool   `json:"dropped,omitzero"`
}

// compaction is the data of a "data-compaction" chunk, which a client does not keep.
type compaction struct {
	ID       string `json:"id"`
	Subagent string `json:"subagent,omitempty"`
}

func (w *writer) compacted(e public.Event) {
	data := compaction{ID: e.ID}
	if e.Task != nil {
		data.Subagent = e.Task.ID
	}
	w.send(chunk{Type: "data-compaction", Transient: true, Data: data})
}

func (w *writer) subagent(e public.Event) {
	switch t := e.Task; e.Kind {
	case public.TaskStarted:
		w.tasks[t.ID] = t
		w.status(t, subagent{Status: public.Running})
	case public.TaskEnded:
		delete(w.tasks, t.ID)
		if e.Status == public.Completed {
			w.status(t, subagent{Status: e.Status, Output: e.Text})
		} else {
			w.status(t, subagent{Status: e.Status, Error: e.Text})
		}
	case public.Wrote, public.Dropped:
		w.send(chunk{
			Type: "data-subagent-text", Transient: true,
			Data: subagentText{t.ID, e.ID, e.Text, e.Reasoning, e.Kind == public.Dropped},
		})
	case public.Called, public.Settled:
		call := subagentCall{Subagent: t.ID, ToolName: e.Call.Name, Input: harmless(e.Call.Args)}
		if e.Result != nil {
			call.Outcome, call.Output, call.Edited = e.Result.Outcome, valueOf(e.Result.Text), harmless(e.Result.Args)
		}
		w.send(chunk{Type: "data-subagent-call", ID: e.Call.ID, Data: call})
	}
}

func (w *writer) status(t *public.Task, s subagent) {
	s.Agent = t.Agent
	s.Path = t.Path
	s.ToolCallID = t.Call
	s.Description = t.Description
	if t.Parent != nil {
		s.Parent = t.Parent.ID
	}
	w.send(chunk{Type: "data-subagent", ID: t.ID, Data: s})
}
