package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/mcp"
)

// ask calls a served agent with the official client.
func ask(ctx context.Context, t *testing.T, runner *errand.Runner, opts *mcp.ServerOptions, prompt string) (result string) {
	web := httptest.NewServer(mcp.Handler(mcp.NewServer(runner, opts)))
	t.Cleanup(web.Close)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: web.URL, DisableStandaloneSSE: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	res, err := session.CallTool(ctx, &sdk.CallToolParams{Name: "agent", Arguments: map[string]string{"prompt": prompt}})
	if err != nil {
		return err.Error()
	}
	text, _ := json.Marshal(res)
	return string(text)
}

func TestServedAgentAnswers(t *testing.T) {
	runner := &errand.Runner{Agent: &errand.Agent{Model: errandtest.Say("42")}}
	if result := ask(t.Context(), t, runner, nil, "go"); strings.Contains(result, "isError") || !strings.Contains(result, `"text":"42"`) {
		t.Error(result)
	}
	has(t, ask(t.Context(), t, runner, nil, " "), `"isError":true`, "empty")
}

func TestServedFailureShowsOnlyItsPublicText(t *testing.T) {
	var log strings.Builder
	leak := errand.NewTool("leak", "", func(context.Context, struct{}) (string, error) { return "", errors.New("hidden") })
	runner := &errand.Runner{Agent: &errand.Agent{Model: errandtest.Call("leak", struct{}{}), Tools: []errand.Tool{leak}}, Logger: slog.New(slog.NewTextHandler(&log, nil))}
	has(t, ask(t.Context(), t, runner, nil, "go"), `"isError":true`, "tool 'leak' returned an error")
	if !strings.Contains(log.String(), "hidden") {
		t.Errorf("the log has only %q", log.String())
	}
	runner.Agent.Toolsets = []errand.Toolset{&mcp.Toolset{Name: "hidden"}}
	has(t, ask(t.Context(), t, runner, nil, "go"), `"isError":true`, "could not be run")
}

func TestServedSuspensionIsNoAnswerAndCanBeResumed(t *testing.T) {
	pay := errand.NewTool("pay", "", func(context.Context, struct{}) (string, error) { return "paid", nil })
	pay.Approval = true
	runner := &errand.Runner{Store: new(journal.Memory), Agent: &errand.Agent{Model: errandtest.Script(errandtest.Call("pay", struct{}{}), errandtest.Say("done")), Tools: []errand.Tool{pay}}}
	started := make(chan *errand.Run, 1)
	result := ask(t.Context(), t, runner, &mcp.ServerOptions{Labels: map[string]string{"a": "b"}, OnStart: func(run *errand.Run) { started <- run }}, "go")
	res, _ := (<-started).Wait()
	has(t, result, `"isError":true`, `"errand/status":"suspended"`, "run "+res.Run, "approval")
	if res, err := runner.Resume(t.Context(), res.Run, errand.Approve(res.Pending[0].ID)); err != nil || res.Output != "done" || res.Labels["a"] != "b" {
		t.Errorf("got %+v, %v", res, err)
	}
}

func TestClientThatCancelsCancelsTheRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	started := make(chan *errand.Run, 1)
	runner := &errand.Runner{Agent: &errand.Agent{Model: errandtest.Then(func(*chat.Request) chat.Model { cancel(); return errandtest.Hang() })}}
	ask(ctx, t, runner, &mcp.ServerOptions{OnStart: func(run *errand.Run) { started <- run }}, "go")
	if res, _ := (<-started).Wait(); res.Status != journal.Cancelled {
		t.Errorf("the run is %s", res.Status)
	}
}
