package mcp_test

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/mcp"
)

// BenchmarkCalls has one agent call another, served over HTTP, ten times a turn.
func BenchmarkCalls(b *testing.B) {
	server := httptest.NewServer(mcp.Handler(mcp.NewServer(&errand.Runner{
		Agent: &errand.Agent{Name: "helper", Model: errandtest.Say("found")},
	}, nil)))
	defer server.Close()
	calls := errandtest.Together(slices.Repeat([]chat.Model{errandtest.Call("far__helper", `{"prompt":"look"}`)}, 10)...)
	for _, n := range []int{100, 1000} {
		agent := &errand.Agent{
			Toolsets: []errand.Toolset{&mcp.Toolset{Name: "far", URL: server.URL}},
			Limits:   errand.Limits{Requests: errand.None},
			Model: errandtest.Then(func(req *chat.Request) chat.Model {
				if len(req.Messages)/2 < n/10 {
					return calls
				}
				return errandtest.Say(errandtest.LastResults(req)[0].Text)
			}),
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if res, err := agent.Run(b.Context(), "go"); res.Output != "found" {
					b.Fatal(res.Output, err)
				}
			}
		})
	}
}
