//go:build unix

package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

// crowdedServer returns the URL of an MCP server with 300 small tools.
func crowdedServer(t *testing.T) string {
	type args struct {
		ID int `json:"id,omitempty" jsonschema:"which one"`
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "office"}, nil)
	for i := range 300 {
		tool := &sdk.Tool{Name: fmt.Sprint("record_", i), Description: fmt.Sprintf("Reads a record from drawer %d.", i)}
		if i == 200 {
			tool = &sdk.Tool{Name: "refund", Description: "Gives a customer their money back."}
		}
		sdk.AddTool(server, tool, func(context.Context, *sdk.CallToolRequest, args) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "ran " + tool.Name}}}, nil, nil
		})
	}
	listening := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(listening.Close)
	return listening.URL
}

func TestThreeHundredToolsAreSearchedFor(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var sizes []int64
	var last *chat.Request
	steps := errandtest.InOrder(errandtest.Say("hello"), errandtest.Call("search_tools", `{"query":"money back"}`),
		errandtest.Call("office__refund", nil), errandtest.Say(strings.Repeat("so ", 2000)))
	model := errandtest.Handler(errandtest.Then(func(req *chat.Request) chat.Model {
		if strings.Contains(req.Messages[len(req.Messages)-1].Text(), "Write a summary") {
			return errandtest.Say("Nothing much.")
		}
		last = req
		return steps
	}))
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		sizes = append(sizes, r.ContentLength)
		model.ServeHTTP(w, r)
	}))
	defer provider.Close()
	agents := lone + "mcp: {office: {url: " + crowdedServer(t) + ", approval: true}}\n"
	p := newProject(t, agents, nil)
	p.env = append(p.env, "OPENAI_BASE_URL="+provider.URL+"/v1")
	p.write("all.yaml", agents+"context: {tool_search: false}\n")

	p.run(0, "run", "all.yaml", "go")
	parked := p.run(3, "run", "agents.yaml", "go", "--conversation", "c", "--json").report()
	p.run(0, "resume", parked.Run, "--approve", "all").says("office__refund succeeded")
	p.run(0, "run", "agents.yaml", "more", "--conversation", "c")
	p.run(0, "run", "agents.yaml", "more", "--conversation", "c", "--compact").says("compacted")

	mu.Lock()
	defer mu.Unlock()
	t.Logf("the first request has %d bytes, and with every tool %d", sizes[1], sizes[0])
	if sizes[1] <= 0 || sizes[1]*10 >= sizes[0] {
		t.Error("that is not under a tenth")
	}
	for _, m := range last.Messages {
		if len(m.Results()) > 0 {
			t.Error("the compaction left the search's result")
		}
	}
	if len(last.Tools) != 3 || last.Tools[1].Name != "office__refund" {
		t.Errorf("after a restart and a compaction the tools are %v", last.Tools)
	}
}

func TestCheckKnowsRulesAboutHosts(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone+"tools: [fetch]\n"+
		"permissions: {allow: [fetch(*.go.dev), 'fetch(localhost:*)', fetch(10.0.0.*)]}", nil)
	contains(t, p.run(0, "check", "agents.yaml").stdout.String(), "tool fetch  (needs approval)")
	p.write("agents.yaml", lone+"tools: [fetch]\npermissions: {deny: ['fetch(https://go.dev/*)']}")
	p.run(2, "check", "agents.yaml").says("a pattern for fetch is a host")
}
