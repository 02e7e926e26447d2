package mcp_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/mcp"
)

func TestErrorsInResultsReachTheModel(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture) {
		for _, f.OnError = range []mcp.OnError{"", mcp.Failed} {
			r := results(t, f, calls("missing"), calls("detailed"), calls("refused"), calls("echoed"))
			is(t, r[0], chat.Failed, "no such project")
			is(t, r[1], chat.Failed, "Tool 'detailed' returned an error", `{"code":7}`)
			is(t, r[2], chat.Failed, "bad id", `{"field":"id"}`)
			for i, once := range map[int]string{1: "code", 2: "field", 3: "no such user"} {
				if all := r[i].Text + string(r[i].Details); strings.Count(all, once) != 1 || strings.Contains(all, "null") {
					t.Errorf("%q is not said just once in %q", once, all)
				}
			}
		}
	})
}

func TestWhichErrorsSpendRetriesOrEndTheAgent(t *testing.T) {
	for _, c := range []struct {
		onError  mcp.OnError
		tool     string
		attempts int
	}{{mcp.Retry, "missing", 3}, {mcp.Failed, "missing", 5}, {mcp.Error, "missing", 1}, {mcp.Retry, "refused",
		3}, {mcp.Failed, "refused", 3}, {mcp.Error, "refused", 1}} {
		f := overHTTP(t)
		f.OnError = c.onError
		_, err := agentWith(f, slices.Repeat([]chat.Model{calls(c.tool)}, 5)...).Run(t.Context(), "go")
		if f.count(c.tool) != c.attempts || (err == nil) != (c.attempts == 5) {
			t.Errorf("%+v: %d attempts, and then %v", c, f.count(c.tool), err)
		}
	}
}

func TestContentOfResults(t *testing.T) {
	r := results(t, overHTTP(t), calls("same"), calls("more"), calls("media"))
	if r[0].Text != `{ "id": 1 }` || r[1].Text != "Found one.\n{\"id\":1}" {
		t.Errorf("got %q and %q", r[0].Text, r[1].Text)
	}
	is(t, r[2], chat.Success, "3 bytes of audio/wav")
	if len(r[2].Files) != 1 || string(r[2].Files[0].Data) != "png" {
		t.Errorf("the files are %+v", r[2].Files)
	}
}

func TestLargeNumbersStayExact(t *testing.T) {
	is(t, results(t, overHTTP(t), calls("large"))[0], chat.Success,
		`{"id":[9007199254740991,9007199254740993,0.5],"tag":"<a>"}`)
}

func TestCallWithNoArgumentsSendsAnEmptyObject(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture) {
		for _, args := range [][]byte{nil, {}} {
			r := results(t, f, errandtest.Give(chat.Reply{
				Parts: []chat.Part{{Kind: chat.KindCall, Call: &chat.Call{ID: "1", Name: "test__echo", Args: args}}},
			}))
			is(t, r[0], chat.Success, "echo {}")
		}
		if f.count("echo") != 2 {
			t.Errorf("two calls ran %d times", f.count("echo"))
		}
	})
}

func TestAwkwardNamesAndSchemasCanBeCalled(t *testing.T) {
	f := overHTTP(t)
	f.Only = []string{"a*", "c.d", "long*", "odd"}
	tools, release, err := f.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	var steps []chat.Model
	for _, tool := range tools {
		steps = append(steps, errandtest.Call(tool.Name, map[string]any{"a": "y", "n": 1<<53 + 1}))
	}
	r := results(t, f, steps...)
	for i, name := range []string{"a.b", "a_b", "ahead", "c.d", longName, "odd"} {
		is(t, r[i], chat.Success, name+` {"a":"y","n":9007199254740993}`)
	}
	if r[1].Name != "test__a_b" || r[3].Name != "test__c_d" {
		t.Errorf("the names are %s and %s", r[1].Name, r[3].Name)
	}
	is(t, results(t, f, errandtest.Call("test__ahead", `{"a":true}`))[0], chat.Failed, "string")
}

func TestHintsNeitherLiftApprovalNorMakeAToolIdempotent(t *testing.T) {
	f := overStdio(t)
	f.Approval, f.Exclude = []string{"ec*"}, []string{"die"}
	f.Adjust = func(name string, tool *errand.Tool) {
		if tool.Idempotent || name == "die" {
			t.Errorf("%s is offered as %+v", name, tool)
		}
	}
	_, err := agentWith(f, calls("echo")).Run(t.Context(), "go")
	suspended, ok := errors.AsType[*errand.Suspended](err)
	if !ok || f.count("echo") != 0 || f.count("end") != 1 {
		t.Fatalf("got %v, after %d calls and %d ends of the server", err, f.count("echo"), f.count("end"))
	}
	if _, err := suspended.Resume(t.Context(), errand.Approve(suspended.Pending[0].ID)); err != nil ||
		f.count("echo") != 1 {
		t.Fatalf("got %v, after %d calls", err, f.count("echo"))
	}
	f.Approval, f.Optional = []string{"ecko"}, true
	has(t, agentWith(f).Check(t.Context()), `no tool "ecko"`)
}

func TestServerThatDiesDuringACall(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture) {
		r := results(t, f, calls("die"), calls("echo"), calls("die"))
		is(t, r[2], chat.Denied, "may have taken effect")
		is(t, r[0], chat.Interrupted, "'test'", "effect is unknown")
		is(t, r[1], chat.Success)
		if f.count("die") != 1 {
			t.Errorf("the call was sent %d times", f.count("die"))
		}
	})
}

func TestServerThatRestartsOrGoesAway(t *testing.T) {
	f := overHTTP(t)
	r := results(t, f, before(f.restart, calls("echo")),
		before(func() { f.status.Store(http.StatusBadGateway) }, calls("echo")),
		before(func() { f.web.CloseClientConnections(); f.web.Close() }, calls("die")))
	is(t, r[0], chat.Success)
	is(t, r[1], chat.Interrupted, "effect is unknown")
	is(t, r[2], chat.Failed, "'test' is unavailable")
	if f.count("echo") != 1 {
		t.Errorf("the tool ran %d times", f.count("echo"))
	}
	has(t, <-f.warnings+<-f.warnings, "Bad Gateway", "dial")
}

func TestRefusedKeyIsASetupMistake(t *testing.T) {
	f := overHTTP(t)
	_, err := agentWith(f, before(func() { f.status.Store(http.StatusUnauthorized) }, calls("echo"))).Run(t.Context(),
		"go")
	has(t, err, "Unauthorized")
	if !errors.As(err, new(*errand.ConfigError)) {
		t.Errorf("got %v", err)
	}
}

func TestHeadersDoNotFollowARedirectToAnotherHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the other host was asked")
	}))
	defer other.Close()
	first := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer first.Close()
	has(t, agentWith(&mcp.Toolset{Name: "test", URL: first.URL}).Check(t.Context()), "outside the origin")
}

func TestTimeoutCancelsTheCallAndKeepsTheServer(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture) {
		f.Adjust = func(name string, tool *errand.Tool) {
			if name == "hang" {
				tool.Timeout = 500 * time.Millisecond
			}
		}
		r := results(t, f, calls("hang"), before(func() { f.await(t, "cancelled") }, calls("echo")))
		is(t, r[0], chat.Interrupted, "timed out")
		is(t, r[1], chat.Success)
		if f.count("start") > 1 {
			t.Error("the server was started again")
		}
	})
}

func TestCancellingTheRunCancelsTheCall(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture) {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { f.await(t, "hang"); cancel() }()
		if _, err := agentWith(f, calls("hang")).Run(ctx, "go"); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		f.await(t, "cancelled")
	})
}

func TestServerThatIsDownAtTheStart(t *testing.T) {
	refusing, silent, broken, missing := overHTTP(t), overStdio(t), overStdio(t), newFixture(t)
	refusing.web.Close()
	silent.Env["TEST_SERVER"], silent.StartTimeout, broken.Env["TEST_SERVER"], missing.Command = "silent", 100*time.Millisecond, "broken", []string{"./missing"}
	for why, down := range map[string]*fixture{
		"refused": refusing, "did not answer within 100ms": silent,
		`(exit status 3); its standard error ends: "no database"`: broken, "missing": missing,
	} {
		down.Name = "down"
		agent := agentWith(overHTTP(t), calls("echo"))
		agent.Toolsets = append(agent.Toolsets, down)
		_, err := agent.Run(t.Context(), "go")
		has(t, err, `MCP server "down"`, why)
		if !errors.As(err, new(*errand.ConfigError)) || len(agent.Model.(*errandtest.Model).Requests()) > 0 {
			t.Errorf("got %v, or the model was asked", err)
		}
		down.Optional = true
		if res, err := agent.Run(t.Context(), "go"); err != nil || res.Messages[2].Results()[0].Outcome != chat.Success ||
			len(down.warnings) != 1 {
			t.Fatalf("got %v and %d warnings", err, len(down.warnings))
		}
		has(t, <-down.warnings, `MCP server "down"`, why)
	}
}

func TestOverlappingRunsShareOneProcessThatEndsWithTheLast(t *testing.T) {
	t.Setenv("TEST_SECRET", "hidden")
	f := overStdio(t)
	ctx, cancel := context.WithCancel(t.Context())
	_, release, err := f.Open(ctx)
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if r := results(t, f, calls("env"))[0]; !strings.HasSuffix(r.Text, ":"+r.CallID) ||
				strings.Contains(r.Text, "hidden") {
				t.Errorf("got %q, want just the call's key", r.Text)
			}
		})
	}
	wg.Wait()
	if f.count("start") != 1 || f.count("end") != 0 {
		t.Errorf("%d starts and %d ends", f.count("start"), f.count("end"))
	}
	release()
	if f.count("end") != 1 {
		t.Error("the server outlived its last user")
	}
}
