// Package vercel serves an agent over the UI message stream of the Vercel AI SDK 6, and converts
// histories to and from its messages.
package vercel

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/sse"
	"github.com/errand-go/errand/ui"
	"github.com/errand-go/errand/ui/internal/public"
	"github.com/errand-go/errand/ui/internal/thread"
)

// Handler serves threads to useChat and the SDK's other clients. Mount it at a path and at all below it.
//
// A POST streams what its client lacks of the turn, after starting a run for a new message or
// applying the answers to parked calls. GET CHAT/messages returns the chat's messages,
// GET CHAT/stream streams its unfinished run, and DELETE CHAT/stream cancels that run.
func Handler(threads *ui.Threads) http.Handler {
	return (*thread.Service)(threads).Handler(protocol{})
}

type protocol struct{}

type input struct {
	ID          string    `json:"id"`
	Messages    []Message `json:"messages"`
	Message     *Message  `json:"message"` // from a client that sends only the last
	Trigger     string    `json:"trigger"`
	MessageID   string    `json:"messageId"`
	KeepWaiting bool      `json:"keepWaiting"`
}

func (protocol) Post(
	response http.ResponseWriter, body []byte, begin func(*public.Request) (*thread.Turn, error),
) error {
	in, err := thread.Decode[input](body)
	if err != nil {
		return err
	}
	if len(in.Messages) == 0 && in.Message != nil {
		in.Messages = []Message{*in.Message}
	}
	if len(in.Messages) == 0 {
		return public.Bad("the request has no messages")
	}
	req := &public.Request{
		Thread: in.ID, Results: map[string]*chat.Result{}, Has: public.NewHas(), KeepWaiting: in.KeepWaiting,
	}
	var answered *Message // the last from the assistant
	for i, m := range in.Messages {
		if m.Role == "user" || m.Role == "assistant" {
			files, unfit := filesOf(m.Parts)
			req.Said = append(req.Said, public.Said{
				ID: m.ID, User: m.Role == "user", Text: m.text(), Files: files, Unfit: unfit,
			})
		}
		if m.Role == "assistant" {
			answered = &in.Messages[i]
		}
		if m.Role == "assistant" && m.ID == in.MessageID && in.Trigger != "regenerate-message" {
			in.Messages = in.Messages[:i+1] // the client will add to this one, whatever follows it
			break
		}
	}
	w, last := newWriter(nil), &in.Messages[len(in.Messages)-1]
	if answered != nil {
		noteAnswers(req, answered)
	}
	if last == answered {
		w.continueMessage(last, &req.Has)
		req.Has.Ended = endedIn(in.Messages[:len(in.Messages)-1])
	} else {
		req.Redo = in.Trigger == "regenerate-message" || in.MessageID != "" && in.MessageID == last.ID
	}
	turn, err := begin(req)
	if err == nil {
		stream(response, turn, w)
	}
	return err
}

// endedIn returns the ids of the calls and subagents whose end is in some messages.
func endedIn(messages []Message) map[string]bool {
	ended := map[string]bool{}
	for _, m := range messages {
		for _, p := range m.Parts {
			ended[cmp.Or(p.ToolCallID, p.ID)] = p.ended()
		}
	}
	return ended
}

func noteAnswers(req *public.Request, m *Message) {
	for _, p := range m.Parts {
		if a := p.Approval; p.State == "approval-responded" && a != nil && a.Approved != nil {
			id, _, _ := strings.Cut(a.ID, askedAgain)
			req.Approvals = append(req.Approvals, public.Approval{
				ID: id, Approved: *a.Approved, Reason: a.Reason, Always: *a.Approved && a.Reason == "always",
			})
		} else if r, err := p.result(); r != nil && err == nil && !p.ProviderExecuted {
			req.Results[public.Plain(p.ToolCallID)] = r
		}
	}
}

func (protocol) Rejoin(response http.ResponseWriter, turn *thread.Turn) {
	stream(response, turn, newWriter(nil))
}

func (protocol) Messages(turn *thread.Turn) ([]byte, error) {
	var f fold
	turn.Play(f.writer())
	return json.Marshal(f.done())
}

func stream(response http.ResponseWriter, turn *thread.Turn, w *writer) {
	response.Header().Set("X-Vercel-Ai-Ui-Message-Stream", "v1")
	out := sse.Open[chunk](turn.Context(), response)
	defer out.Close()
	w.send = out.Send
	turn.Play(w)
	out.SendLine("[DONE]")
}
