package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/mcp"
)

// ask gives a prompt to a served agent.
func ask(
	ctx context.Context, t *testing.T, runner *errand.Runner, opts *mcp.ServerOptions, prompt string,
) (result string) {
	return callServed(ctx, t, mcp.NewServer(runner, opts), "agent", map[string]string{"prompt": prompt})
}

// fetch asks a new server, as after a restart, for the answer to a ticket.
func fetch(ctx context.Context, t *testing.T, runner *errand.Runner, ticket string) (result string) {
	return callServed(ctx, t, mcp.NewServer(runner, nil), "agent_answer", map[string]string{"ticket": ticket})
}

// callServed calls a tool with the official client.
func callServed(
	ctx context.Context, t *testing.T, server *sdk.Server, tool string, args map[string]string,
) (result string) {
	web := httptest.NewServer(mcp.Handler(server))
	t.Cleanup(web.Close)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(),
		&sdk.StreamableClientTransport{Endpoint: web.URL, DisableStandaloneSSE: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	res, err := session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return err.Error()
	}
	text, _ := json.Marshal(res)
	return string(text)
}

// paying returns a runner whose agent needs an approval, and then takes the last step.
func paying(last chat.Model) *errand.Runner {
	pay := errand.NewTool("pay", "", func(context.Context, struct{ To string }) (string, error) { return "paid", nil })
	pay.Approval = true
	model := errandtest.Script(errandtest.Call("pay", `{"To":"hidden"}`), last)
	return &errand.Runner{
		Store: new(journal.Memory), Logger: slog.New(slog.DiscardHandler),
		Agent: &errand.Agent{Model: model, Tools: []errand.Tool{pay}},
	}
}

// unanswered has a client start a run that gives no answer yet, and returns its ticket and the run.
func unanswered(t *testing.T, runner *errand.Runner, parts ...string) (string, *errand.Result) {
	t.Helper()
	started := make(chan *errand.Run, 1)
	result := ask(t.Context(), t, runner, &mcp.ServerOptions{
		Labels: map[string]string{"a": "b"}, OnStart: func(run *errand.Run) { started <- run },
	}, "go")
	res, _ := (<-started).Wait()
	var parsed sdk.CallToolResult
	if err := json.Unmarshal([]byte(result), &parsed); err != nil {
		t.Fatal(result)
	}
	ticket, _ := parsed.Meta["errand/ticket"].(string)
	has(t, result, append(parts, `"isError":true`, "run "+res.Run, `agent_answer with ticket \"`+ticket+`\"`)...)
	return ticket, res
}

func answers(t *testing.T, result, want string) {
	t.Helper()
	if strings.Contains(result, "isError") || !strings.Contains(result, `"text":"`+want+`"`) {
		t.Errorf("got %s, want the answer %q", result, want)
	}
}

func TestServedAgentAnswers(t *testing.T) {
	runner := &errand.Runner{Agent: &errand.Agent{Model: errandtest.Say("42")}}
	answers(t, ask(t.Context(), t, runner, nil, "go"), "42")
	has(t, ask(t.Context(), t, runner, nil, " "), `"isError":true`, "empty")
}

func TestServedFailureShowsOnlyItsPublicText(t *testing.T) {
	var log strings.Builder
	leak := errand.NewTool("leak", "", func(context.Context, struct{}) (string, error) { return "", errors.New("hidden") })
	runner := &errand.Runner{
		Agent:  &errand.Agent{Model: errandtest.Call("leak", struct{}{}), Tools: []errand.Tool{leak}},
		Logger: slog.New(slog.NewTextHandler(&log, nil)),
	}
	has(t, ask(t.Context(), t, runner, nil, "go"), `"isError":true`, "tool 'leak' returned an error")
	if !strings.Contains(log.String(), "hidden") {
		t.Errorf("the log has only %q", log.String())
	}
	runner.Agent.Toolsets = []errand.Toolset{&mcp.Toolset{Name: "hidden"}}
	has(t, ask(t.Context(), t, runner, nil, "go"), `"isError":true`, "could not be run")
}

func TestClientThatCancelsCancelsTheRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	started := make(chan *errand.Run, 1)
	runner := &errand.Runner{Agent: &errand.Agent{Model: errandtest.Then(func(*chat.Request) chat.Model {
		cancel()
		return errandtest.Hang()
	})}}
	ask(ctx, t, runner, &mcp.ServerOptions{OnStart: func(run *errand.Run) { started <- run }}, "go")
	if res, _ := (<-started).Wait(); res.Status != journal.Cancelled {
		t.Errorf("the run is %s", res.Status)
	}
}

func TestSuspensionIsNoAnswerAndItsTicketFetchesTheLaterOne(t *testing.T) {
	runner := paying(errandtest.Say("done"))
	ticket, parked := unanswered(t, runner, `"errand/status":"suspended"`, "approval")
	has(t, fetch(t.Context(), t, runner, ticket), `"isError":true`, `"errand/status":"suspended"`, "approval")

	run, err := runner.Attach(t.Context(), parked.Run)
	if err == nil {
		err = run.Decide(t.Context(), errand.Approve(parked.Pending[0].ID))
	}
	if err != nil {
		t.Fatal(err)
	}
	has(t, fetch(t.Context(), t, runner, ticket), `"isError":true`, "waits to be resumed")
	if res, err := runner.Resume(t.Context(), parked.Run); err != nil || res.Labels["a"] != "b" {
		t.Errorf("got %+v, %v", res, err)
	}
	answers(t, fetch(t.Context(), t, runner, ticket), "done")
	answers(t, fetch(t.Context(), t, runner, ticket), "done")
}

func TestATicketDoesNotOpenTheTurnThatTookItsCallsOver(t *testing.T) {
	runner := paying(errandtest.Say("done"))
	ticket, parked := unanswered(t, runner)
	_, _ = runner.Run(t.Context(), errand.Input{Prompt: "news?", Conversation: parked.Conversation, KeepWaiting: true})
	has(t, fetch(t.Context(), t, runner, ticket), `"isError":true`, "may still run")
}

func TestFetchWaitsForARunAtWorkAndNeverCancelsIt(t *testing.T) {
	finish := make(chan struct{})
	runner := paying(before(func() { <-finish }, errandtest.Say("done")))
	ticket, parked := unanswered(t, runner)
	if _, err := runner.Reopen(t.Context(), parked.Run, errand.Approve(parked.Pending[0].ID)); err != nil {
		t.Fatal(err)
	}
	impatient, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	has(t, fetch(impatient, t, runner, ticket), "deadline exceeded")
	time.AfterFunc(100*time.Millisecond, func() { close(finish) })
	answers(t, fetch(t.Context(), t, runner, ticket), "done")
}

func TestFetchedFailureShowsOnlyItsPublicText(t *testing.T) {
	runner := paying(errandtest.Error(errors.New("hidden")))
	ticket, parked := unanswered(t, runner)
	if _, err := runner.Resume(t.Context(), parked.Run, errand.Approve(parked.Pending[0].ID)); err == nil {
		t.Fatal("the run did not fail")
	}
	has(t, fetch(t.Context(), t, runner, ticket), `"isError":true`, `"errand/status":"failed"`,
		"the model returned an error")
}

func TestStoppedRunHasATicketToo(t *testing.T) {
	runner := paying(nil)
	runner.Agent.Model = errandtest.Error(&chat.Error{Kind: chat.Quota})
	ticket, stopped := unanswered(t, runner, "quota", "waits to be resumed")
	runner.Agent.Model = errandtest.Say("done")
	if _, err := runner.Resume(t.Context(), stopped.Run); err != nil {
		t.Fatal(err)
	}
	answers(t, fetch(t.Context(), t, runner, ticket), "done")
}

func TestTicketOpensOnlyItsOwnRun(t *testing.T) {
	runner := paying(errandtest.Say("done"))
	ticket, parked := unanswered(t, runner)
	_, another := unanswered(t, runner)
	local, _ := runner.Run(t.Context(), errand.Input{Prompt: "go"})
	secret := strings.TrimPrefix(ticket, parked.Run)
	wrong := []string{
		"", ".", secret, parked.Run, parked.Run + ".", another.Run + secret, local.Run + secret, local.Run + ".",
		"gone" + secret,
	}
	for _, label := range parked.Labels {
		wrong = append(wrong, parked.Run+"."+label)
	}
	for _, ticket := range wrong {
		has(t, fetch(t.Context(), t, runner, ticket), `"isError":true`, "no run has this ticket")
	}
}

func TestServerWithoutAStorePromisesNoLaterAnswer(t *testing.T) {
	runner := paying(nil)
	runner.Store = nil
	result := ask(t.Context(), t, runner, nil, "go")
	has(t, result, `"isError":true`, "cannot resume it")
	if strings.Contains(result, "ticket") {
		t.Error(result)
	}
	has(t, fetch(t.Context(), t, runner, "a.b"), "unknown tool")
}

func TestAnotherAgentIsNotAskedToRepeatACallThatSuspended(t *testing.T) {
	web := httptest.NewServer(mcp.Handler(mcp.NewServer(paying(errandtest.Say("sent")), nil)))
	defer web.Close()
	set := &mcp.Toolset{Name: "far", URL: web.URL}
	r := results(t, set, errandtest.Call("far__agent", `{"prompt":"go"}`))[0]
	is(t, r, chat.Failed, "agent_answer with ticket")
	if strings.Contains(r.Text, "try again") {
		t.Errorf("the model was told %q", r.Text)
	}
}

func TestLongRunSendsProgressAndThenATicket(t *testing.T) {
	for _, protocol := range []string{"2026-07-28", "2025-06-18"} {
		t.Run(protocol, func(t *testing.T) {
			finish, progress := make(chan struct{}), make(chan float64, 1000)
			runner := paying(nil)
			runner.Agent.Model = before(func() { <-finish }, errandtest.Say("done"))
			web := httptest.NewServer(mcp.Handler(mcp.NewServer(runner, &mcp.ServerOptions{Wait: 200 * time.Millisecond})))
			defer web.Close()
			session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
				ProgressNotificationHandler: func(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
					progress <- req.Params.Progress
				},
			}).Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: web.URL},
				&sdk.ClientSessionOptions{ProtocolVersion: protocol})
			if err != nil || session.InitializeResult().ProtocolVersion != protocol {
				t.Fatalf("got %v, or another protocol", err)
			}
			defer session.Close()
			call := func(tool, name string, value any) (*sdk.CallToolResult, string) {
				res, err := session.CallTool(t.Context(), &sdk.CallToolParams{
					Name: tool, Arguments: map[string]any{name: value}, Meta: sdk.Meta{"progressToken": tool},
				})
				if err != nil {
					t.Fatal(err)
				}
				text, _ := json.Marshal(res)
				return res, string(text)
			}
			first, text := call("agent", "prompt", strings.Repeat("long ", 1<<20)) // past the SDK's own limit
			has(t, text, `"isError":true`, "still at work", `"errand/status":"running"`)
			for i := 0; i == 0 || len(progress) < 2; i++ {
				if i == 100 {
					t.Fatal("there is no progress")
				}
				_, text = call("agent_answer", "ticket", first.Meta["errand/ticket"])
				has(t, text, `"isError":true`, "still at work")
			}
			close(finish)
			for strings.Contains(text, "still at work") {
				_, text = call("agent_answer", "ticket", first.Meta["errand/ticket"])
			}
			answers(t, text, "done")
		})
	}
}

func TestAnotherAgentGetsATicketBeforeItsOwnTimeout(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	defer close(finish)
	runner := paying(nil)
	runner.Agent.Model = before(func() { <-finish }, errandtest.Say("done"))
	web := httptest.NewServer(mcp.Handler(mcp.NewServer(runner, nil)))
	defer web.Close()
	set := &mcp.Toolset{Name: "far", URL: web.URL, Timeout: 5 * time.Second}
	is(t, results(t, set, errandtest.Call("far__agent", `{"prompt":"go"}`))[0], chat.Failed, "still at work")
}
