package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/mcptest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/mcp"
)

func served(t *testing.T, server *sdk.Server, older bool) *mcp.Toolset {
	web := httptest.NewServer(mcptest.Handler(server, older))
	t.Cleanup(web.Close)
	return &mcp.Toolset{Name: "test", URL: web.URL}
}

func bookingOverStdio(t *testing.T, protocol string) *fixture {
	f := overStdio(t)
	f.Env["TEST_SERVER"], f.Env["TEST_PROTOCOL"] = "booking", protocol
	return f
}

// delegating returns a runner with a store, whose subagent takes the steps.
func delegating(set errand.Toolset, steps ...chat.Model) *errand.Runner {
	clerk := agentWith(set, steps...)
	clerk.Name = "clerk"
	return &errand.Runner{Store: new(journal.Memory), Agent: &errand.Agent{
		Name: "lead", Subagents: []errand.Subagent{{Agent: clerk}},
		Model: errandtest.Script(errandtest.Delegate("clerk", "work"), errandtest.Say("done")),
	}}
}

// clerkGot returns the subagent's first result, in a run that has completed.
func clerkGot(t *testing.T) func(*errand.Result, error) *chat.Result {
	return func(res *errand.Result, err error) *chat.Result {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return res.Tasks[0].Messages[2].Results()[0]
	}
}

// asks returns the one question that a run has suspended for.
func asks(t *testing.T) func(*errand.Result, error) (*errand.Suspended, errand.Pending) {
	return func(_ *errand.Result, err error) (*errand.Suspended, errand.Pending) {
		t.Helper()
		s, ok := errors.AsType[*errand.Suspended](err)
		if !ok || len(s.Pending) != 1 || s.Pending[0].Kind != journal.NeedsAnswer {
			t.Fatalf("got %v, want a question", err)
		}
		return s, s.Pending[0]
	}
}

func onDay(day int) func(context.Context, errand.Pending) errand.Decision {
	return func(_ context.Context, p errand.Pending) errand.Decision {
		return errand.Supply(p.ID, map[string]int{"day": day}, nil)
	}
}

var goOn = errand.Input{Prompt: "go"}

func TestQuestionParksItsCallAndOutlastsTheServer(t *testing.T) {
	b := new(mcptest.Booking)
	for _, set := range []errand.Toolset{served(t, b.Server(nil), false), bookingOverStdio(t, "2026-07-28")} {
		s, p := asks(t)(delegating(set, calls("book")).Run(t.Context(), goOn))
		has(t, p.Agent+" "+p.Question.From+" "+p.Question.Message, `lead/clerk MCP server "test" Which day?`)
		if _, err := s.Resume(t.Context(), onDay(0)(t.Context(), p)); !errors.Is(err, errand.ErrRefused) {
			t.Errorf("an answer that does not fit gave %v", err)
		}
		is(t, clerkGot(t)(s.Resume(t.Context(), onDay(3)(t.Context(), p))), chat.Success, "booked day 3 in second class")
	}
	if b.Held.Load() != 1 || b.Booked.Load() != 1 {
		t.Errorf("%d seats were held, and %d booked", b.Held.Load(), b.Booked.Load())
	}
}

func TestServerThatLostItsStateIsCalledAgainOnlyIfAPersonAgrees(t *testing.T) {
	for _, agrees := range []bool{true, false} {
		b := new(mcptest.Booking)
		s, p := asks(t)(delegating(served(t, b.Server(nil), false), calls("book")).Run(t.Context(), goOn))
		b.Restarts.Add(1)
		s, p = asks(t)(s.Resume(t.Context(), onDay(3)(t.Context(), p)))
		has(t, p.Question.Message, "unknown state", "Start the call over")
		held := int32(1)
		if agrees {
			held++
			is(t, clerkGot(t)(s.Resume(t.Context(), errand.Supply(p.ID, nil, nil))), chat.Success, "booked day 3")
		} else {
			is(t, clerkGot(t)(s.Resume(t.Context(), errand.Deny(p.ID, ""))), chat.Interrupted, "did not finish")
		}
		if b.Held.Load() != held || b.Booked.Load() != held-1 {
			t.Errorf("%d seats were held, and %d booked", b.Held.Load(), b.Booked.Load())
		}
	}
}

func TestAnswererAnswersOrDeclinesOnEitherProtocol(t *testing.T) {
	for name, set := range map[string]errand.Toolset{
		"current":           served(t, new(mcptest.Booking).Server(nil), false),
		"older":             served(t, new(mcptest.Booking).Server(nil), true),
		"older, over stdio": bookingOverStdio(t, "2025-11-25"),
	} {
		t.Run(name, func(t *testing.T) {
			r := delegating(set, calls("book"))
			r.Answerer = func(ctx context.Context, p errand.Pending) errand.Decision {
				if p.Live == (name == "current") {
					t.Errorf("the question is %+v", p)
				}
				return onDay(3)(ctx, p)
			}
			is(t, clerkGot(t)(r.Run(t.Context(), goOn)), chat.Success, "booked day 3 in second class")
			r.Answerer = func(_ context.Context, p errand.Pending) errand.Decision { return errand.Deny(p.ID, "") }
			is(t, clerkGot(t)(r.Run(t.Context(), goOn)), chat.Success, "not booked: decline")
		})
	}
}

func TestOlderServerIsToldWhenNobodyAnswers(t *testing.T) {
	set := served(t, new(mcptest.Booking).Server(nil), true)
	is(t, results(t, set, calls("book"))[0], chat.Success, "not booked: cancel")

	set = &mcp.Toolset{Name: "test", URL: set.URL}
	r := delegating(set, calls("book"))
	running := make(chan *errand.Run, 1)
	r.Answerer = func(context.Context, errand.Pending) errand.Decision {
		(<-running).Leave()
		return errand.Decision{}
	}
	run, err := r.Start(t.Context(), goOn)
	if err != nil {
		t.Fatal(err)
	}
	running <- run
	if _, err := run.Wait(); !errors.Is(err, errand.ErrLeft) {
		t.Fatal(err)
	}
	is(t, clerkGot(t)(r.Resume(t.Context(), run.ID)), chat.Success, "not booked: cancel")
}

func TestServerIsNotOfferedQuestionsThatAreTurnedOff(t *testing.T) {
	for _, older := range []bool{true, false} {
		b := new(mcptest.Booking)
		set := served(t, b.Server(nil), older)
		set.NoQuestions = true
		r := delegating(set, calls("book"))
		r.Answerer = onDay(3)
		if got := clerkGot(t)(r.Run(t.Context(), goOn)); got.Outcome == chat.Success || b.Booked.Load() > 0 {
			t.Errorf("got %+v", got)
		}
	}
}

func TestQuestionOfOneRunNeverReachesAnother(t *testing.T) {
	set := served(t, new(mcptest.Booking).Server(nil), true)
	var both, asked sync.WaitGroup
	asked.Add(2)
	for day := 1; day <= 2; day++ {
		both.Go(func() {
			r := delegating(set, errandtest.Call("test__book", map[string]int{"for": day}))
			r.Answerer = func(ctx context.Context, p errand.Pending) errand.Decision {
				has(t, p.Question.Message, fmt.Sprintf(`{"for":%d}`, day))
				asked.Done()
				asked.Wait()
				return onDay(day)(ctx, p)
			}
			is(t, clerkGot(t)(r.Run(t.Context(), goOn)), chat.Success, fmt.Sprint("booked day ", day))
		})
	}
	both.Wait()
}

func TestCallsThatAskAtOnceOverStdioEachGetTheirOwnAnswer(t *testing.T) {
	t.Parallel()
	r := delegating(bookingOverStdio(t, "2025-11-25"), errandtest.Together(
		errandtest.Call("test__book", map[string]int{"for": 1}), errandtest.Call("test__book", map[string]int{"for": 2})))
	r.Answerer = func(ctx context.Context, p errand.Pending) errand.Decision {
		day := 1 + strings.Count(p.Question.Message, "2")
		time.Sleep(time.Duration(day) * 100 * time.Millisecond)
		return onDay(day)(ctx, p)
	}
	res, err := r.Run(t.Context(), goOn)
	is(t, clerkGot(t)(res, err), chat.Success, "booked day 1")
	is(t, res.Tasks[0].Messages[2].Results()[1], chat.Success, "booked day 2")
}

func serverWith(run sdk.ToolHandler) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	server.AddTool(&sdk.Tool{Name: "do", InputSchema: json.RawMessage(`{"type":"object"}`)}, run)
	return server
}

func TestSeveralQuestionsAndRoundsAreEachSentOnce(t *testing.T) {
	var states []string
	set := served(t, serverWith(func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		states = append(states, req.Params.RequestState)
		switch req.Params.RequestState {
		case "":
			return &sdk.CallToolResult{RequestState: "working"}, nil
		case "working":
			return &sdk.CallToolResult{RequestState: "asked", InputRequests: sdk.InputRequestMap{
				"a": &sdk.ElicitParams{Message: "Sure?"}, "b": &sdk.ElicitParams{Mode: "url", URL: "https://example.com/pay"},
			}}, nil
		}
		text, err := json.Marshal(req.Params.InputResponses)
		return say(string(text)), err
	}), false)
	s, p := asks(t)(delegating(set, calls("do")).Run(t.Context(), goOn))
	s, p = asks(t)(s.Resume(t.Context(), errand.Deny(p.ID, "")))
	has(t, p.Question.URL, "https://example.com/pay")
	is(t, clerkGot(t)(s.Resume(t.Context(), errand.Supply(p.ID, nil, nil))), chat.Success,
		`{"a":{"action":"decline"},"b":{"action":"accept"}}`)
	if !slices.Equal(states, []string{"", "working", "asked"}) {
		t.Errorf("the server was sent %q", states)
	}
}

func TestCallThatNeedsAPageVisitedIsSentAgainAfterIt(t *testing.T) {
	var visited atomic.Bool
	page := "https://example.com/connect"
	set := served(t, serverWith(func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if visited.Load() {
			return say("connected"), nil
		}
		return nil, sdk.URLElicitationRequiredError([]*sdk.ElicitParams{{Mode: "url", URL: page, ElicitationID: "1"}})
	}), true)
	s, p := asks(t)(delegating(set, calls("do")).Run(t.Context(), goOn))
	is(t, clerkGot(t)(s.Resume(t.Context(), errand.Deny(p.ID, ""))), chat.Failed, "was not made")
	s, p = asks(t)(delegating(set, calls("do")).Run(t.Context(), goOn))
	visited.Store(true)
	is(t, clerkGot(t)(s.Resume(t.Context(), errand.Supply(p.ID, nil, nil))), chat.Success, "connected")

	visited.Store(false)
	page = "file:///etc/hosts"
	is(t, clerkGot(t)(delegating(set, calls("do")).Run(t.Context(), goOn)), chat.Interrupted, "not to a web page")
}
