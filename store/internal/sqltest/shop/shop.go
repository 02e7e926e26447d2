// Package shop writes the stores that later versions must open. It builds in every released version, which is
// how each fixture was made.
package shop

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui"
	"github.com/errand-go/errand/ui/vercel"
)

// A Shop is the agents whose runs are in testdata. Its script must not change.
type Shop struct {
	mu      sync.Mutex
	Ran     []string
	Shipped func() // called inside the ship tool
}

func (s *Shop) Runner(store journal.Store) *errand.Runner {
	tool := func(name string, body func(context.Context) (string, error)) errand.Tool {
		return errand.NewTool(name, "", func(ctx context.Context, _ struct{}) (string, error) {
			s.mu.Lock()
			s.Ran = append(s.Ran, name)
			s.mu.Unlock()
			return body(ctx)
		})
	}
	pay := tool("pay", func(context.Context) (string, error) { return "paid", nil })
	stock := tool("stock", func(ctx context.Context) (string, error) {
		if errand.CallFrom(ctx).Attempt == 1 {
			return "", errand.Transient(errors.New("busy"))
		}
		return "", errand.Fail("none left").With([]int{0})
	})
	checkout := tool("checkout", func(ctx context.Context) (string, error) {
		out, err := pay.Call(ctx, nil)
		return out.Text, err
	})
	ship := tool("ship", func(context.Context) (string, error) { s.Shipped(); return "shipped", nil })
	pay.Approval, checkout.Idempotent = true, true

	signed := et.Give(chat.Reply{
		Parts: []chat.Part{
			{Kind: chat.KindReasoning, Text: "hm", Native: &chat.Native{Provider: "test", Data: []byte(`{"signature":"c2ln"}`)}},
		},
		Usage: chat.Usage{InputTokens: 7, OutputTokens: 3},
	})
	report := et.Then(func(req *chat.Request) chat.Model {
		r := et.LastResults(req)[0]
		return et.Say(fmt.Sprint(r.Name, ":", r.Outcome))
	})
	clerk := &errand.Agent{
		Name: "clerk", Tools: []errand.Tool{stock, checkout, ship},
		MoreInstructions: func(context.Context) (string, error) { return "Be brief.", nil },
		Model: et.Script(et.Together(signed, et.Call("stock", nil)), et.Call("checkout", nil),
			et.Call("ship", nil), report),
	}
	return &errand.Runner{Store: store, Logger: slog.New(slog.DiscardHandler), Agent: &errand.Agent{
		Name: "lead", Backoff: errand.Backoff{Delay: time.Millisecond, Retries: 1},
		Subagents: []errand.Subagent{{Agent: &errand.Agent{Name: "scout", Model: et.Status(503)}}, {Agent: clerk}},
		Model: et.Script(et.Background("scout", "look"), et.Call("wait_tasks", nil), et.Delegate("clerk", "sell"),
			et.Then(func(req *chat.Request) chat.Model { return et.Say(et.LastResults(req)[0].Text) })),
	}}
}

// Desk returns the agents of the conversations. Asked to "ask", its root delegates, and asked "again", it
// continues that task. Otherwise each agent answers with all that it has been told.
func Desk(store journal.Store) *errand.Runner {
	told := func(req *chat.Request) chat.Model {
		var texts []string
		for _, m := range req.Messages {
			if m.Role == chat.User {
				texts = append(texts, m.Text())
			}
		}
		return et.Say(strings.Join(texts, " "))
	}
	lead := et.Then(func(req *chat.Request) chat.Model {
		switch last := req.Messages[len(req.Messages)-1]; {
		case last.Role != chat.User:
			return et.Say(last.Results()[0].Text)
		case last.Text() == "ask":
			return et.Delegate("helper", "first")
		case last.Text() == "again":
			return et.Call("task", map[string]string{
				"subagent_type": "helper", "description": "second", "continue_task": "last",
			})
		}
		return told(req)
	})
	helper := &errand.Agent{Name: "helper", Model: et.Then(told)}
	return &errand.Runner{
		Store: store, Agent: &errand.Agent{Name: "desk", Model: lead, Subagents: []errand.Subagent{{Agent: helper}}},
	}
}

// Chat returns the handler of the desk's threads.
func Chat(store journal.Store) http.Handler {
	return vercel.Handler(ui.NewThreads(Desk(store), func(*http.Request) string { return "caller" }, nil))
}

// Send posts a client's messages to the thread "t", and returns the stream. The last is new, or edits the one
// in its place.
func Send(handler http.Handler, texts ...string) string {
	var messages []string
	for i, text := range texts {
		messages = append(messages, fmt.Sprintf(`{"id":"m%d","role":"user","parts":[{"type":"text","text":%q}]}`, i+1, text))
	}
	body := fmt.Sprintf(`{"id":"t","trigger":"submit-message","messageId":"m%d","messages":[%s]}`, len(texts),
		strings.Join(messages, ","))
	r, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/json")
	handler.ServeHTTP(w, r)
	return w.Body.String()
}

// A Store is closed to make a run crash.
type Store interface {
	journal.Store
	Close() error
}

// Fill writes the runs, and closes the store.
func Fill(ctx context.Context, store Store) error {
	results := map[string]*errand.Result{}
	for _, turn := range [][2]string{{"ask", ""}, {"two", "ask"}, {"three", "two"}, {"branch", "ask"}} {
		res, err := Desk(store).Run(ctx, errand.Input{ID: turn[0], Prompt: turn[0], Continue: results[turn[1]]})
		if err != nil {
			return err
		}
		results[turn[0]] = res
	}
	handler := Chat(store)
	for _, texts := range [][]string{{"hello"}, {"hello", "typo"}, {"hello", "edited"}} {
		if stream := Send(handler, texts...); !strings.Contains(stream, `"finish"`) {
			return errors.New(stream)
		}
	}
	for _, id := range []string{"finished", "suspended", "crashed"} {
		s := &Shop{Shipped: func() {}}
		if id == "crashed" {
			s.Shipped = func() { store.Close() }
		}
		r := s.Runner(store)
		res, _ := r.Run(ctx, errand.Input{
			ID: id, Prompt: "sell one", Labels: map[string]string{"shop": "é"},
			Files: []chat.File{{MediaType: "image/png", Data: []byte{1, 2}}},
		})
		var err error
		if id != "suspended" {
			_, err = r.Resume(ctx, id, errand.Approve(res.Pending[0].ID))
		}
		if (err != nil) != (id == "crashed") || slices.Contains(s.Ran, "ship") == (id == "suspended") {
			return fmt.Errorf("%s ran %v: %w", id, s.Ran, err)
		}
	}
	return nil
}
