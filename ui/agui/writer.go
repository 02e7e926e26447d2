package agui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/ui/internal/public"
)

type writer struct {
	send        func(event)
	thread, run string
	held        mirror
	open        map[string]bool // messages and subagents
	tasks       []*public.Task
	// A snapshot that is owed for a subagent's dropped text waits until the events since the last
	// one have about matched its size. Else a wide fan-out would repeat the thread for each drop.
	owed bool
	debt int // in events
}

func newWriter(send func(event)) *writer { return &writer{send: send, open: map[string]bool{}} }

func idOf(t *public.Task) string {
	if t == nil {
		return ""
	}
	return t.ID
}

func (w *writer) Write(e public.Event) {
	owner := idOf(e.Task)
	switch e.Kind {
	case public.Prompted:
		w.prompted(e)
	case public.Wrote:
		w.wrote(e)
	case public.Paused:
		w.pause(e)
	case public.Dropped:
		w.pause(e)
		w.held.void(e.ID)
		w.send(event{Type: "CUSTOM", Name: "errand.dropped", Value: e.ID, SubagentRunID: owner})
		w.owed = true
		if e.Task == nil {
			w.snapshot()
		}
	case public.Compacted:
		w.send(event{Type: "CUSTOM", Name: "errand.compacted", Value: e.ID, SubagentRunID: owner})
	case public.Called:
		w.call(owner, e.Reply, e.Call)
	case public.Settled:
		w.settled(e)
	case public.TaskStarted:
		w.open[owner] = true
		w.tasks = append(w.tasks, e.Task)
		w.send(event{
			Type: "SUBAGENT_STARTED", SubagentRunID: owner, Name: e.Task.Agent, Description: e.Task.Description,
			ParentSubagentRunID: idOf(e.Task.Parent), ParentToolCallID: e.Task.Call,
		})
	case public.TaskEnded:
		delete(w.open, owner)
		if e.Status == public.Completed {
			w.send(event{Type: "SUBAGENT_FINISHED", SubagentRunID: owner, Result: e.Text, Outcome: &outcome{Type: "success"}})
		} else {
			w.send(event{Type: "SUBAGENT_ERROR", SubagentRunID: owner, Message: e.Text, Code: string(e.Status)})
		}
	}
	w.debt--
	if w.owed && w.debt <= 0 {
		w.snapshot()
	}
}

func (w *writer) snapshot() bool {
	messages := w.held.snapshot()
	w.owed, w.debt = false, cmp.Or(len(messages), maxEvent)/usualEvent
	if messages != nil {
		w.send(event{Type: "MESSAGES_SNAPSHOT", Messages: messages})
	}
	return messages != nil
}

func (w *writer) prompted(e public.Event) {
	w.held.edit(e.ID, "user", "").Content = content(e.Text, e.Files)
	if len(e.Files) > 0 && w.snapshot() { // no other event has files
		return
	}
	w.send(event{Type: "TEXT_MESSAGE_START", MessageID: e.ID, Role: "user"})
	if e.Text != "" {
		w.send(event{Type: "TEXT_MESSAGE_CONTENT", MessageID: e.ID, Delta: e.Text})
	}
	w.send(event{Type: "TEXT_MESSAGE_END", MessageID: e.ID})
}

func (w *writer) wrote(e public.Event) {
	owner, kind, role := idOf(e.Task), "TEXT", "assistant"
	if e.Reasoning {
		kind, role = "REASONING", "reasoning"
	}
	if !w.open[e.ID] {
		w.open[e.ID] = true
		if e.Reasoning {
			w.send(event{Type: "REASONING_START", MessageID: e.ID, SubagentRunID: owner})
		}
		w.send(event{Type: kind + "_MESSAGE_START", MessageID: e.ID, Role: role, SubagentRunID: owner})
	}
	m := w.held.edit(e.ID, role, owner)
	m.text = append(m.text, e.Text...)
	w.send(event{Type: kind + "_MESSAGE_CONTENT", MessageID: e.ID, Delta: e.Text, SubagentRunID: owner})
}

func (w *writer) pause(e public.Event) {
	if !w.open[e.ID] {
		return
	}
	delete(w.open, e.ID)
	ends := []string{"TEXT_MESSAGE_END"}
	if e.Reasoning {
		ends = []string{"REASONING_MESSAGE_END", "REASONING_END"}
	}
	for _, end := range ends {
		w.send(event{Type: end, MessageID: e.ID, SubagentRunID: idOf(e.Task)})
	}
}

func (w *writer) call(owner, reply string, c *public.Call) {
	call := ToolCall{ID: c.ID, Type: "function"}
	call.Function.Name, call.Function.Arguments = c.Name, string(c.Args)
	m := w.held.edit(reply, "assistant", owner)
	m.ToolCalls = append(m.ToolCalls, call)
	w.held.called[c.ID] = true
	w.send(event{
		Type: "TOOL_CALL_START", ToolCallID: c.ID, ToolCallName: &c.Name, ParentMessageID: reply, SubagentRunID: owner,
	})
	w.send(event{Type: "TOOL_CALL_ARGS", ToolCallID: c.ID, Delta: string(c.Args), SubagentRunID: owner})
	w.send(event{Type: "TOOL_CALL_END", ToolCallID: c.ID, SubagentRunID: owner})
}

func (w *writer) settled(e public.Event) {
	r := e.Result
	m := w.held.edit(e.Call.ID+"-result", "tool", idOf(e.Task))
	m.ToolCallID, m.Content, m.Metadata = e.Call.ID, content(r.Text, r.Files), public.JSON(resultMetadata{
		public.Note{Outcome: r.Outcome, Details: r.Details, Args: r.Args},
	})
	if r.Outcome != chat.Success && r.Outcome != chat.Open {
		m.Error = r.Text
	}
	shown := m.Content
	if len(shown) > maxEvent {
		shown = public.JSON(fmt.Sprintf("%.100000s\n[The whole result, of %d bytes, is too large to show.]", r.Text,
			len(shown)))
	}
	w.send(event{
		Type: "TOOL_CALL_RESULT", MessageID: m.ID, ToolCallID: m.ToolCallID, Role: "tool", Content: shown,
		Metadata: m.Metadata, SubagentRunID: m.SubagentRunID,
	})
}

func (w *writer) End(end public.End) {
	if w.owed {
		w.snapshot()
	}
	u := end.Usage
	spent := []usage{
		{
			u.InputTokens, u.OutputTokens, u.InputTokens + u.OutputTokens, u.ReasoningTokens, u.CacheReadTokens,
			u.CacheWriteTokens,
		},
	}
	if end.Status == public.Failed {
		w.send(event{Type: "RUN_ERROR", Message: cmp.Or(end.Message, "the run failed"), Code: end.Code, Usage: spent})
		return
	}
	finished := event{Type: "RUN_FINISHED", ThreadID: w.thread, RunID: w.run, Usage: spent, Outcome: w.ask(end.Asks)}
	if end.Status == public.Cancelled {
		finished.Outcome.Type = "cancelled"
	}
	if end.Partial {
		finished.Metadata = json.RawMessage(`{"errand":{"partial":true}}`)
	}
	waits := map[string][]string{}
	for _, i := range finished.Outcome.Interrupts {
		waits[i.SubagentRunID] = append(waits[i.SubagentRunID], i.ID)
	}
	for _, t := range slices.Backward(w.tasks) {
		if w.open[t.ID] {
			w.send(event{
				Type: "SUBAGENT_FINISHED", SubagentRunID: t.ID, Outcome: &outcome{Type: "suspended", InterruptIDs: waits[t.ID]},
			})
		}
	}
	w.send(finished)
}

// ask returns the outcome that puts parked calls to the client. Approvals come first, as an
// outcome cannot have both kinds.
func (w *writer) ask(asks []public.Ask) *outcome {
	o := &outcome{Type: "success"}
	for _, a := range asks {
		if shown := w.held.called[a.Call.ID] || a.Earlier && w.held.partial; !shown { // a tool made it
			w.call(idOf(a.Task), a.Call.ID+"-call", &a.Call)
		}
		if !a.Approval {
			o.PendingToolCallIDs = append(o.PendingToolCallIDs, a.Call.ID)
			continue
		}
		o.Interrupts = append(o.Interrupts, interrupt{
			ID: a.ID, Reason: "tool_call", Message: cmp.Or(a.Note, fmt.Sprintf("May %s call %s?", a.Agent, a.Call.Name)),
			ToolCallID: a.Call.ID, ResponseSchema: approvalSchema(&a), ExpiresAt: a.Expires,
			SubagentRunID: idOf(a.Task), Metadata: question{a.Agent, a.Call.Name, a.Call.Args, a.Metadata, a.Grounds},
		})
	}
	if len(o.Interrupts) > 0 {
		o.Type, o.PendingToolCallIDs = "interrupt", nil
	}
	return o
}
