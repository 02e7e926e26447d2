// Package agui serves an agent over AG-UI 1.0, and converts histories to and from its messages.
package agui

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/sse"
	"github.com/errand-go/errand/ui"
	"github.com/errand-go/errand/ui/internal/public"
	"github.com/errand-go/errand/ui/internal/thread"
)

// Handler serves threads to AG-UI clients. Mount it at a path and at all below it.
//
// A POST streams what its client lacks of the thread, after starting a run for a new message or
// applying the answers to parked calls. An interrupt's payload is {approved, always?, editedArgs?, reason?}.
// GET THREAD/messages returns the thread's messages, GET THREAD/stream streams its unfinished run,
// and DELETE THREAD/stream cancels that run.
func Handler(threads *ui.Threads) http.Handler {
	return (*thread.Service)(threads).Handler(protocol{})
}

type protocol struct{}

type input struct {
	ThreadID string            `json:"threadId"`
	RunID    string            `json:"runId"`
	Messages []json.RawMessage `json:"messages"`
	Tools    []public.Tool     `json:"tools"`
	Context  []struct {
		Description string `json:"description"`
		Value       string `json:"value"`
	} `json:"context"`
	Resume         []resumption    `json:"resume"`
	ForwardedProps json.RawMessage `json:"forwardedProps"`
}

func (in *input) keepWaiting() bool {
	var props struct {
		KeepWaiting bool `json:"keepWaiting"`
	}
	_ = json.Unmarshal(in.ForwardedProps, &props) // they are the application's, and can be anything
	return props.KeepWaiting
}

type resumption struct {
	InterruptID string `json:"interruptId"`
	Status      string `json:"status"`
	Payload     struct {
		Approved   *bool           `json:"approved"`
		Always     bool            `json:"always"`
		EditedArgs json.RawMessage `json:"editedArgs"`
		Reason     string          `json:"reason"`
	} `json:"payload"`
}

func (r *resumption) approval() (public.Approval, error) {
	a := public.Approval{ID: r.InterruptID, Reason: r.Payload.Reason}
	switch {
	case r.Status == "cancelled":
		a.Reason = cmp.Or(a.Reason, "the user dismissed the question.")
	case r.Status != "resolved" || r.Payload.Approved == nil:
		return a, public.Bad(`interrupt %.80q must be cancelled, or resolved with a payload that has "approved"`,
			r.InterruptID)
	default:
		a.Approved, a.Always = *r.Payload.Approved, *r.Payload.Approved && r.Payload.Always
		if string(r.Payload.EditedArgs) != "null" {
			a.Args = r.Payload.EditedArgs
		}
	}
	return a, nil
}

func (protocol) Post(w http.ResponseWriter, body []byte, begin func(*public.Request) (*thread.Turn, error)) error {
	in, err := thread.Decode[input](body)
	if err != nil {
		return err
	}
	req := &public.Request{
		Thread: in.ThreadID, Whole: true, Tools: in.Tools, Results: map[string]*chat.Result{}, Has: public.NewHas(),
		KeepWaiting: in.keepWaiting(),
	}
	var held mirror
	for _, raw := range in.Messages {
		m, err := thread.Decode[Message](raw)
		if err != nil {
			return err
		}
		held.keep(m, raw, note(req, m))
	}
	for _, c := range in.Context {
		req.Context += fmt.Sprintf("- %s: %s\n", c.Description, c.Value)
	}
	for _, r := range in.Resume {
		if req.KeepWaiting && r.Status == "cancelled" { // the official client sends nothing with an interrupt left open
			continue
		}
		approval, err := r.approval()
		if err != nil {
			return err
		}
		req.Approvals = append(req.Approvals, approval)
	}
	turn, err := begin(req)
	if err == nil {
		stream(w, turn, in.RunID, held)
	}
	return err
}

// note adds a client's message to its request, and returns its text.
func note(req *public.Request, m *Message) string {
	text, files, unfit := m.read()
	switch m.Role {
	case "assistant", "reasoning":
		req.Has.Texts[m.ID] = text
		for _, c := range m.ToolCalls {
			req.Has.Calls[c.ID] = true
		}
	case "tool":
		result := m.result(text, files)
		if unfit != nil {
			result = &chat.Result{Outcome: chat.Failed, Text: "The client's result was refused: " + unfit.Error()}
		}
		req.Has.Results[m.ToolCallID], req.Results[public.Plain(m.ToolCallID)] = true, result
	}
	if m.SubagentRunID == "" && (m.Role == "user" || m.Role == "assistant") {
		req.Said = append(req.Said, public.Said{ID: m.ID, User: m.Role == "user", Text: text, Files: files, Unfit: unfit})
	}
	return text
}

func (protocol) Rejoin(w http.ResponseWriter, turn *thread.Turn) {
	stream(w, turn, "", mirror{partial: true})
}

func (protocol) Messages(turn *thread.Turn) ([]byte, error) {
	w := newWriter(func(event) {})
	turn.Play(w)
	return json.Marshal(w.held.messages())
}

func stream(response http.ResponseWriter, turn *thread.Turn, run string, held mirror) {
	out := sse.Open[event](turn.Context(), response)
	defer out.Close()
	w := newWriter(out.Send)
	w.held, w.thread, w.run = held, turn.Thread(), cmp.Or(run, rand.Text())
	w.send(event{Type: "RUN_STARTED", ThreadID: w.thread, RunID: w.run, ProtocolVersion: "1.0"})
	turn.Play(w)
}
