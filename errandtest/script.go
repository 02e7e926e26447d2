// Package errandtest helps to test agents with no key and no network: a scripted model,
// faults to inject, a server that speaks Chat Completions, and a check of histories.
//
// Every function here that returns a [chat.Model] makes one step of a script, and any
// [chat.ModelFunc] can be a step too.
package errandtest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/errand-go/errand/chat"
)

// A Model plays a script, and remembers what it was asked. Like a real provider, it refuses
// a history that fails [CheckHistory].
type Model struct {
	turns []chat.Model

	mu       sync.Mutex
	requests []*chat.Request
}

// Script returns a model that answers each conversation's first request with the first of turns,
// its second with the second, and so on; the last is repeated. It goes by the number of replies in
// the history, so one model serves many tasks at once, and a run that another process resumes.
func Script(turns ...chat.Model) *Model { return &Model{turns: turns} }

// Reply implements [chat.Model].
func (m *Model) Reply(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	m.mu.Lock()
	m.requests = append(m.requests, new(*req))
	m.mu.Unlock()
	if err := CheckHistory(req.Messages); err != nil {
		return nil, &chat.Error{Kind: chat.Invalid, Status: 400, Message: err.Error()}
	}
	if len(m.turns) == 0 {
		return nil, &chat.Error{Kind: chat.Setup, Message: "the script is empty"}
	}
	return m.turns[min(replies(req), len(m.turns)-1)].Reply(ctx, req)
}

func (m *Model) String() string { return "errandtest:script" }

// Requests returns the requests so far, failed ones included.
func (m *Model) Requests() []*chat.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func replies(req *chat.Request) (n int) {
	for _, m := range req.Messages {
		if m.Role == chat.Assistant {
			n++
		}
	}
	return n
}

// InOrder answers with each of steps once, whoever asks, and then repeats the last.
// Use it for the attempts at one request: InOrder(Status(503), Say("done")).
func InOrder(steps ...chat.Model) chat.Model {
	var asked atomic.Int64
	return chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		return steps[min(int(asked.Add(1)), len(steps))-1].Reply(ctx, req)
	})
}

// Then chooses a step from the request, as for a call that needs a task's id.
func Then(choose func(req *chat.Request) chat.Model) chat.Model {
	return chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		return choose(req).Reply(ctx, req)
	})
}

// Say answers with text, streamed word by word if the request asks for that.
func Say(text string) chat.Model { return Give(chat.Reply{Parts: []chat.Part{chat.TextPart(text)}}) }

// Call calls a tool. args are the JSON text as it is if they are a string, and otherwise encoded.
func Call(tool string, args any) chat.Model {
	return chat.ModelFunc(func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
		data, err := json.Marshal(args)
		if text, ok := args.(string); ok {
			data = json.RawMessage(text)
		}
		call := &chat.Call{ID: fmt.Sprintf("call_%d", replies(req)), Name: tool, Args: data}
		return &chat.Reply{Parts: []chat.Part{{Kind: chat.KindCall, Call: call}}}, err
	})
}

// Delegate calls the task tool, and waits for the subagent.
func Delegate(subagent, description string) chat.Model {
	return Call("task", map[string]string{"subagent_type": subagent, "description": description})
}

// Background calls the task tool in async mode.
func Background(subagent, description string) chat.Model {
	return Call("task", map[string]string{"subagent_type": subagent, "description": description, "mode": "async"})
}

// Together joins steps into one reply, as for parallel calls.
func Together(steps ...chat.Model) chat.Model {
	return chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		joined := new(chat.Reply)
		for i, step := range steps {
			reply, err := step.Reply(ctx, req)
			if err != nil {
				return nil, err
			}
			for _, p := range reply.Parts {
				if p.Call != nil {
					p.Call = new(*p.Call)
					p.Call.ID += fmt.Sprint("_", i)
				}
				joined.Parts = append(joined.Parts, p)
			}
			joined.Usage.Add(reply.Usage)
			if reply.Stop != chat.Done {
				joined.Stop = reply.Stop
			}
		}
		return joined, nil
	})
}

// Give answers with a reply as it is. With no parts it adds usage or a stop reason to [Together].
func Give(reply chat.Reply) chat.Model {
	return chat.ModelFunc(func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
		for _, p := range reply.Parts {
			stream(req, p.Kind, p.Text)
		}
		return new(reply), nil
	})
}

func stream(req *chat.Request, kind chat.Kind, text string) {
	if req.OnDelta != nil && text != "" {
		for word := range strings.SplitAfterSeq(text, " ") {
			req.OnDelta(chat.Delta{Kind: kind, Text: word})
		}
	}
}

// LastResults returns the tool results that a request ends with, or that came just before its last user message.
func LastResults(req *chat.Request) []*chat.Result {
	for _, m := range slices.Backward(req.Messages) {
		if m.Role != chat.User {
			return m.Results()
		}
	}
	return nil
}

// TaskIDs returns the ids of the tasks that a request's history reports on, in order of first mention.
func TaskIDs(req *chat.Request) (ids []string) {
	for _, m := range req.Messages {
		for _, r := range m.Results() {
			for line := range strings.Lines(r.Text) {
				if id, ok := strings.CutPrefix(strings.TrimSpace(line), "Task: "); ok && !slices.Contains(ids, id) {
					ids = append(ids, id)
				}
			}
		}
	}
	return ids
}
