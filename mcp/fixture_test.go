package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/mcptest"
	"github.com/errand-go/errand/mcp"
)

// TestMain also lets the test binary be a server.
func TestMain(m *testing.M) {
	switch log := os.Getenv("TEST_LOG"); os.Getenv("TEST_SERVER") {
	case "":
		os.Exit(m.Run())
	case "silent":
		time.Sleep(time.Minute)
	case "broken":
		fmt.Fprintln(os.Stderr, "no database")
		os.Exit(3)
	case "raw":
		serveRaw(log, os.Getenv("TEST_PROBE"))
	case "growing":
		_ = mcptest.Growing(func(tool string) { note(log, tool) }).Run(context.Background(), &sdk.StdioTransport{})
	case "booking":
		opts := &sdk.ServerOptions{SupportedProtocolVersions: strings.Fields(os.Getenv("TEST_PROTOCOL"))}
		_ = new(mcptest.Booking).Server(opts).Run(context.Background(), &sdk.StdioTransport{})
	default:
		fmt.Println("A banner that is no message")
		note(log, "start")
		_ = newServer(log, func() { os.Exit(1) }).Run(context.Background(), &sdk.StdioTransport{})
		note(log, "end")
	}
}

// note records what a server did.
func note(log, event string) {
	if f, err := os.OpenFile(log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(f, event)
		f.Close()
	}
}

var say = mcptest.Say

var longName = strings.Repeat("long", 25)

func newServer(log string, die func()) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{PageSize: 3})
	add := func(tool sdk.Tool, run sdk.ToolHandler) {
		if tool.InputSchema == nil {
			tool.InputSchema = json.RawMessage(`{"type":"object"}`)
		}
		server.AddTool(&tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			note(log, tool.Name)
			return run(ctx, req)
		})
	}
	gives := func(name string, result *sdk.CallToolResult, err error) {
		add(sdk.Tool{Name: name, OutputSchema: json.RawMessage(`{"type":"object","required":["id"]}`)},
			func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) { return result, err })
	}
	echo := func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return say(req.Params.Name + " " + string(req.Params.Arguments)), nil
	}
	add(sdk.Tool{Name: "echo", Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true}}, echo)
	for _, name := range []string{"a.b", "a_b", "c.d", longName} {
		add(sdk.Tool{Name: name}, echo)
	}
	add(sdk.Tool{
		Name: "ahead", InputSchema: json.RawMessage(
			`{"$schema":"http://json-schema.org/draft-04/schema#","type":"object","properties":{"a":{"type":"string","pattern":"^(?!x)"}}}`),
	}, echo)
	add(sdk.Tool{
		Name: "odd", InputSchema: json.RawMessage(`{"type":"object","properties":{"a":{"$ref":"#/gone"}}}`),
	}, echo)
	gives("missing", &sdk.CallToolResult{IsError: true, Content: say("no such project").Content}, nil)
	gives("detailed", &sdk.CallToolResult{IsError: true, StructuredContent: map[string]int{"code": 7}}, nil)
	gives("echoed", &sdk.CallToolResult{
		IsError: true, Content: say("no such user").Content, StructuredContent: map[string]string{"result": "no such user"},
	}, nil)
	gives("refused", nil, &jsonrpc.Error{
		Code: jsonrpc.CodeInvalidParams, Message: "bad id", Data: []byte(`{"field":"id"}`),
	})
	gives("same", &sdk.CallToolResult{
		Content: say(`{ "id": 1 }`).Content, StructuredContent: map[string]int{"id": 1},
	}, nil)
	gives("more", &sdk.CallToolResult{Content: say("Found one.").Content, StructuredContent: map[string]int{"id": 1}}, nil)
	gives("large", &sdk.CallToolResult{
		StructuredContent: json.RawMessage(`{"id":[9007199254740991,9007199254740993,0.5],"tag":"<a>"}`),
	}, nil)
	gives("pid", say(fmt.Sprint(os.Getpid())), nil)
	gives("media", &sdk.CallToolResult{
		Content: []sdk.Content{
			&sdk.ImageContent{MIMEType: "image/png", Data: []byte("png")},
			&sdk.AudioContent{MIMEType: "audio/wav", Data: []byte("wav")},
		},
	}, nil)
	add(sdk.Tool{Name: "env"}, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return say(fmt.Sprint(os.Getenv("TEST_SECRET"), req.Params.Meta["errand/idempotency-key"])), nil
	})
	add(sdk.Tool{Name: "die"}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		die()
		return say("too late"), nil
	})
	add(sdk.Tool{Name: "hang"}, func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		select {
		case <-ctx.Done():
			note(log, "cancelled")
		case <-time.After(20 * time.Second):
		}
		return nil, ctx.Err()
	})
	return server
}

// A fixture is a toolset and the server behind it.
type fixture struct {
	*mcp.Toolset
	log      string
	web      *httptest.Server
	restart  func()       // makes an HTTP server forget its sessions
	status   atomic.Int32 // if set, is the answer to every HTTP request
	warnings chan string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{log: filepath.Join(t.TempDir(), "log"), warnings: make(chan string, 100)}
	f.Toolset = &mcp.Toolset{Name: "test", Warn: func(message string) { f.warnings <- message }}
	return f
}

func overStdio(t *testing.T) *fixture {
	f := newFixture(t)
	self, _ := os.Executable()
	f.Command, f.Env = []string{self}, map[string]string{
		"TEST_SERVER": "working", "TEST_LOG": f.log, "GORACE": "atexit_sleep_ms=0",
	}
	return f
}

// overHTTP speaks the older protocol, which has sessions.
func overHTTP(t *testing.T) *fixture { return serving(t, true) }

func serving(t *testing.T, older bool) *fixture {
	f := newFixture(t)
	var handler atomic.Pointer[http.Handler]
	f.restart = func() {
		server := newServer(f.log, func() { f.restart(); f.web.CloseClientConnections() })
		if older {
			handler.Store(new(mcptest.Handler(server, true)))
		} else {
			handler.Store(new(mcp.Handler(server)))
		}
	}
	f.restart()
	f.web = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := f.status.Load(); status != 0 {
			w.WriteHeader(int(status))
		} else if r.Header.Get("Authorization") != "Bearer key" {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			(*handler.Load()).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(f.web.Close)
	f.URL, f.Headers = f.web.URL+"/?key=hidden", map[string]string{"Authorization": "Bearer key"}
	return f
}

func everyWay(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("stdio", func(t *testing.T) { test(t, overStdio(t)) })
	t.Run("http", func(t *testing.T) { test(t, overHTTP(t)) })
	t.Run("stateless", func(t *testing.T) { test(t, serving(t, false)) })
}

func (f *fixture) count(event string) int {
	data, _ := os.ReadFile(f.log)
	return strings.Count(string(data), event+"\n")
}

func (f *fixture) await(t *testing.T, event string) {
	for deadline := time.Now().Add(10 * time.Second); f.count(event) == 0; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("the server never noted %q", event)
			return
		}
	}
}

func calls(tool string) chat.Model { return errandtest.Call("test__"+tool, struct{}{}) }

// before does something when the model is asked, and then takes a step.
func before(do func(), step chat.Model) chat.Model {
	return errandtest.Then(func(*chat.Request) chat.Model { do(); return step })
}

func agentWith(set errand.Toolset, steps ...chat.Model) *errand.Agent {
	return &errand.Agent{
		Model: errandtest.Script(append(steps, errandtest.Say("done"))...), Toolsets: []errand.Toolset{set},
	}
}

// results runs the steps, and returns the results that the model was sent.
func results(t *testing.T, set errand.Toolset, steps ...chat.Model) (all []*chat.Result) {
	t.Helper()
	agent := agentWith(set, steps...)
	if _, err := agent.Run(t.Context(), "go"); err != nil {
		t.Fatal(err)
	}
	requests := agent.Model.(*errandtest.Model).Requests()
	for _, m := range requests[len(requests)-1].Messages {
		all = append(all, m.Results()...)
	}
	return all
}

func is(t *testing.T, r *chat.Result, outcome chat.Outcome, parts ...string) {
	t.Helper()
	if r.Outcome != outcome {
		t.Errorf("%s: got %s %q, want %s", r.Name, r.Outcome, r.Text, outcome)
	}
	has(t, r.Text+string(r.Details), parts...)
}

func has(t *testing.T, got any, parts ...string) {
	t.Helper()
	text := fmt.Sprint(got)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %q", part, text)
		}
	}
	if strings.Contains(text, "hidden") {
		t.Errorf("a secret is in %q", text)
	}
}
