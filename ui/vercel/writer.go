package vercel

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/ui/internal/public"
)

// A writer builds one message of the assistant's.
type writer struct {
	send     func(chunk)
	prompted func(public.Event) // set for a history
	message  string             // the id of the one that the client is adding to

	turn string // the id of the run

	step, steps int    // the step that is open in this stream, or 0; and how many the message has
	reply       string // that the last step is for
	texts       map[string]bool
	tools       map[string]*toolPart
	tasks       map[string]*public.Task // that have not ended
}

// A toolPart is how a call stands in the client.
type toolPart struct {
	step     int
	asked    string // the id of its approval
	handed   bool   // to the client, for a result
	answer   *bool  // to its approval
	finished bool
}

func newWriter(send func(chunk)) *writer {
	return &writer{send: send, texts: map[string]bool{}, tools: map[string]*toolPart{}, tasks: map[string]*public.Task{}}
}

// continueMessage learns what the client has of the message that it is about to add to.
func (w *writer) continueMessage(m *Message, has *public.Has) {
	w.message, has.Tasks = m.ID, map[string]bool{}
	for _, p := range m.standing() {
		switch {
		case p.Type == "step-start":
			w.steps++
			w.reply = ""
		case p.isText():
			id := noteIn(p.ProviderMetadata).ID
			has.Texts[id] += *p.Text
			if p.Type == "text" {
				w.reply = id
			}
		case p.Type == "data-subagent":
			has.Tasks[p.ID] = p.ended()
		case p.Type == "data-subagent-call":
			has.Calls[p.ID], has.Results[p.ID] = true, p.ended()
		case p.ToolCallID != "":
			t := &toolPart{step: w.steps, handed: !p.ProviderExecuted, finished: p.ended()}
			if p.Approval != nil {
				t.asked, t.answer = p.Approval.ID, p.Approval.Approved
			}
			w.tools[p.ToolCallID] = t
			has.Calls[p.ToolCallID] = true
			has.Results[p.ToolCallID] = t.finished
		}
	}
}

func (w *writer) Write(e public.Event) {
	if e.Kind == public.Settled {
		if e.Earlier && e.Task == nil {
			w.recall(*e.Call)
		}
		w.settle(public.Aside(e.Call.ID), e.Result)
	}
	if e.Kind == public.Compacted {
		w.compacted(e)
	}
	if e.Task != nil {
		w.subagent(e)
		return
	}
	kind := "text"
	if e.Reasoning {
		kind = "reasoning"
	}
	switch e.Kind {
	case public.Prompted:
		if w.prompted != nil {
			w.prompted(e)
		}
	case public.Replying:
		w.step, w.turn = 0, e.ID
		w.send(chunk{Type: "start", MessageID: cmp.Or(w.message, e.ID)})
	case public.Wrote:
		w.enter(e.Reply)
		w.openText(kind, e.ID)
		w.send(chunk{Type: kind + "-delta", ID: e.ID, Delta: e.Text})
	case public.Paused:
		delete(w.texts, e.ID)
		w.send(chunk{Type: kind + "-end", ID: e.ID})
	case public.Dropped: // the protocol cannot take text back
		w.openText(kind, e.ID)
		delete(w.texts, e.ID)
		w.send(chunk{Type: kind + "-end", ID: e.ID, ProviderMetadata: note{ID: e.ID, Dropped: true}.encode()})
	case public.Called:
		w.enter(e.Reply)
		w.call(*e.Call, true, nil)
	case public.Settled:
		w.settle(e.Call.ID, e.Result)
	}
}

// enter starts a step, unless the last one is for the same reply.
func (w *writer) enter(reply string) {
	if w.reply != reply {
		w.leave()
		w.steps++
		w.step, w.reply = w.steps, reply
		w.send(chunk{Type: "start-step"})
	}
}

func (w *writer) leave() {
	if w.step > 0 {
		w.step = 0
		w.send(chunk{Type: "finish-step"})
	}
}

func (w *writer) openText(kind, id string) {
	if !w.texts[id] {
		w.texts[id] = true
		w.send(chunk{Type: kind + "-start", ID: id, ProviderMetadata: note{ID: id}.encode()})
	}
}

// call shows a call. A client runs only those that are not the server's.
func (w *writer) call(c public.Call, servers bool, metadata json.RawMessage) *toolPart {
	w.tools[c.ID] = &toolPart{step: w.steps, handed: !servers}
	w.send(chunk{
		Type: "tool-input-available", ToolCallID: c.ID, ToolName: &c.Name, Input: harmless(c.Args),
		ProviderExecuted: &servers, ProviderMetadata: metadata,
	})
	return w.tools[c.ID]
}

// recall makes a place for the result of an earlier message's call, since a stream can change only its own message.
func (w *writer) recall(c public.Call) {
	if aside := public.Aside(c.ID); w.tools[c.ID] == nil && w.tools[aside] == nil {
		c.ID = aside
		w.enter("result " + aside)
		w.call(c, true, nil)
	}
}

// settle gives a result to a part, if the client has it and it has none.
func (w *writer) settle(id string, r *chat.Result) {
	t := w.tools[id]
	if t == nil || t.finished {
		return
	}
	t.finished = true
	n := note{
		Note:  public.Note{Outcome: r.Outcome, Details: harmless(r.Details), Args: harmless(r.Args)},
		Files: fileParts(r.Files),
	}
	switch {
	case r.Outcome == chat.Success:
		w.send(chunk{
			Type: "tool-output-available", ToolCallID: id, Output: valueOf(r.Text), ProviderExecuted: new(true),
			ProviderMetadata: n.encode(),
		})
	case r.Outcome == chat.Denied && t.answer != nil && !*t.answer: // the state is valid only after the client's own no
		w.send(chunk{Type: "data-denial", ID: id, Data: r.Text})
		w.send(chunk{Type: "tool-output-denied", ToolCallID: id})
	default:
		w.send(chunk{
			Type: "tool-output-error", ToolCallID: id, ErrorText: &r.Text, ProviderExecuted: new(true),
			ProviderMetadata: n.encode(),
		})
	}
}

// askedAgain follows the id of an approval that a later turn asks for.
const askedAgain = "~"

// ask puts parked calls to the client. The SDK sends answers back by itself only once the last
// step has no other call open, so calls that do not make up that step get a step of their own.
func (w *writer) ask(asks []public.Ask) {
	asks = slices.Clone(asks)
	for i, a := range asks {
		if a.Earlier { // the SDK gives an answer to the first message that has the approval's id
			asks[i].ID += askedAgain + w.turn
		}
	}
	asks = slices.DeleteFunc(asks, func(a public.Ask) bool {
		return slices.ContainsFunc([]*toolPart{w.tools[a.Call.ID], w.tools[public.Aside(a.Call.ID)]}, func(t *toolPart) bool {
			return t != nil && (t.asked == a.ID || t.handed && !a.Approval)
		})
	})
	others, inPlace := 0, true
	for _, t := range w.tools {
		if t.step == w.steps && !t.finished {
			others++
		}
	}
	for _, a := range asks {
		t := w.tools[a.Call.ID]
		others--
		inPlace = inPlace && t != nil && t.step == w.steps && !a.Earlier
	}
	for _, a := range asks {
		if !inPlace || others > 0 {
			w.enter("ask " + asks[0].ID)
			a.Call.ID = public.Aside(a.Call.ID)
		}
		for i, r := range a.Reasons {
			a.Reasons[i].Metadata = harmless(r.Metadata)
		}
		n := note{Agent: a.Agent, Question: a.Note, Metadata: harmless(a.Metadata), Expires: a.Expires, Grounds: a.Grounds}
		t := w.call(a.Call, a.Approval, n.encode())
		if a.Approval {
			t.asked = a.ID
			w.send(chunk{Type: "tool-approval-request", ToolCallID: a.Call.ID, ApprovalID: a.ID})
		}
	}
}

func (w *writer) End(end public.End) {
	if end.Status == public.Running {
		return
	}
	finish := chunk{Type: "finish", FinishReason: "stop", MessageMetadata: &totals{Partial: end.Partial}}
	u := &finish.MessageMetadata.Usage
	u.InputTokens = end.Total.InputTokens
	u.OutputTokens = end.Total.OutputTokens
	u.TotalTokens = end.Total.InputTokens + end.Total.OutputTokens
	for _, id := range slices.Sorted(maps.Keys(w.tasks)) {
		w.status(w.tasks[id], subagent{Status: public.Suspended})
	}
	switch end.Status {
	case public.Suspended:
		w.ask(end.Asks)
		finish.FinishReason = "tool-calls"
	case public.Cancelled:
		finish = chunk{Type: "abort"}
	case public.Failed: // the client reads nothing after it
		finish = chunk{Type: "error", ErrorText: new(cmp.Or(end.Message, "the run failed"))}
		outcome := chat.Interrupted
		if end.Code == string(public.Suspended) {
			outcome = chat.Open
		}
		open := note{Note: public.Note{Outcome: outcome}, Open: true}.encode()
		for _, id := range slices.Sorted(maps.Keys(w.tools)) {
			if t := w.tools[id]; !t.finished && t.asked == "" && !t.handed {
				w.send(chunk{Type: "tool-output-error", ToolCallID: id, ErrorText: finish.ErrorText, ProviderMetadata: open})
			}
		}
	}
	w.leave()
	w.send(finish)
}
