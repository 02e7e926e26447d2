package ui_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui"
	"github.com/errand-go/errand/ui/agui"
	"github.com/errand-go/errand/ui/vercel"
)

// A sink is a client that, like a socket, keeps nothing.
type sink struct {
	httptest.ResponseRecorder
	done bool
}

func (s *sink) Write(data []byte) (int, error) {
	s.done = s.done || bytes.Contains(data, []byte(`"done"`))
	return len(data), nil
}

// BenchmarkStream serves one turn: a long answer, or a fan-out.
func BenchmarkStream(b *testing.B) {
	talking := func(n int) *errand.Agent {
		return &errand.Agent{Model: errandtest.Say(strings.Repeat("word ", n) + "done")}
	}
	fanning := func(n int) *errand.Agent {
		turns := []chat.Model{
			errandtest.Together(slices.Repeat([]chat.Model{errandtest.Delegate("worker", "go")}, n)...), errandtest.Say("done"),
		}
		return &errand.Agent{
			Model:     errandtest.Then(func(req *chat.Request) chat.Model { return turns[len(req.Messages)/2] }),
			Subagents: []errand.Subagent{{Agent: &errand.Agent{Name: "worker", Model: errandtest.Say("found it")}}},
			Budget:    errand.Budget{Limits: errand.Limits{Requests: errand.None}},
		}
	}
	for _, p := range []struct {
		name, body string
		handler    func(*ui.Threads) http.Handler
	}{
		{"agui", `{"threadId":"t","runId":"r","messages":[{"id":"m","role":"user","content":"go"}]}`, agui.Handler},
		{
			"vercel", `{"id":"t","trigger":"submit-message","messages":[{"id":"m","role":"user","parts":[{"type":"text","text":"go"}]}]}`, vercel.Handler,
		},
	} {
		for _, n := range []int{1000, 10_000} {
			for name, agent := range map[string]*errand.Agent{"deltas": talking(n), "subagents": fanning(n)} {
				b.Run(fmt.Sprint(p.name, "/", name, "=", n), func(b *testing.B) {
					for b.Loop() {
						runner := &errand.Runner{Agent: agent, Store: new(journal.Memory), Stream: true}
						w, r := new(sink), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(p.body))
						r.Header.Set("Content-Type", "application/json")
						p.handler(ui.NewThreads(runner, func(*http.Request) string { return "caller" }, nil)).ServeHTTP(w, r)
						if !w.done {
							b.Fatal("the answer did not come")
						}
					}
				})
			}
		}
	}
}
