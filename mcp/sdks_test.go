//go:build integration

package mcp_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/mcptest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/mcp"
)

// node returns a command that runs a script of testdata where it finds its packages.
func node(t *testing.T, script string) *exec.Cmd {
	text, err := os.ReadFile(filepath.Join("testdata", script))
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "node", "--input-type=module")
	cmd.Stdin, cmd.Dir = bytes.NewReader(text), setting(t, "ERRAND_TEST_MCP_BIN")
	return cmd
}

// listening starts a server for the rest of the test, and returns the URL that it prints.
func listening(t *testing.T, cmd *exec.Cmd) string {
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "http://") {
			return lines.Text()
		}
	}
	t.Fatal("the server did not start")
	return ""
}

func TestIntegrationServerOnThePythonSDK193(t *testing.T) {
	for _, mode := range []string{"stdio", "sessions", "stateless"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			command := []string{setting(t, "ERRAND_TEST_MCP_OLD_PYTHON"), "testdata/old_server.py", mode}
			set := &mcp.Toolset{Name: "test", Command: command, StartTimeout: time.Hour} // no timeout is what helps
			if mode != "stdio" {
				set.Command, set.URL = nil, listening(t, exec.CommandContext(t.Context(), command[0], command[1:]...))
			}
			r := results(t, set, errandtest.Then(func(req *chat.Request) chat.Model {
				has(t, req.Instructions, "Sums are exact.")
				return errandtest.Call("test__add", args{"a": 2, "b": 3})
			}))
			is(t, r[0], chat.Success, "5")
		})
	}
}

func TestIntegrationQuestionOfTheCurrentPythonSDK(t *testing.T) {
	t.Parallel()
	set := &mcp.Toolset{Name: "test", Command: []string{setting(t, "ERRAND_TEST_MCP_PYTHON"), "testdata/asking_server.py"}}
	r := delegating(set, calls("book"))
	s, p := asks(t)(r.Run(t.Context(), goOn))
	s, p = asks(t)(s.Resume(t.Context(), onDay(3)(t.Context(), p)))
	has(t, p.Question.Message, "Start the call over")
	is(t, clerkGot(t)(s.Resume(t.Context(), errand.Supply(p.ID, nil, nil))), chat.Success, "booked day 3")

	r.Answerer = onDay(4) // the server then lives on, and is asked once
	is(t, clerkGot(t)(r.Run(t.Context(), goOn)), chat.Success, "booked day 4")
}

func TestIntegrationLoginWithAnAuthorizationServer(t *testing.T) {
	t.Parallel()
	url := listening(t, node(t, "guarded_server.mjs"))
	set := &mcp.Toolset{Name: "test", URL: url, OAuth: mcp.OAuth{Dir: t.TempDir()}}
	login := func() {
		jar, _ := cookiejar.New(nil)
		err := set.Login(t.Context(), func(page string) error {
			req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, page, nil)
			resp, err := (&http.Client{Jar: jar}).Do(req)
			if err != nil {
				return err
			}
			resp.Body.Close()
			if resp.StatusCode != http.StatusOK {
				return errors.New(resp.Status)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	login()
	r := delegating(set, before(func() { time.Sleep(2500 * time.Millisecond) }, calls("book")),
		before(func() { _ = mcptest.Visit(strings.TrimSuffix(url, "mcp") + "revoke") }, calls("book")))
	r.Answerer = func(ctx context.Context, p errand.Pending) errand.Decision {
		time.Sleep(2500 * time.Millisecond) // so that the answer needs another refresh
		return onDay(3)(ctx, p)
	}
	res, err := r.Run(t.Context(), goOn)
	if !errors.Is(err, mcp.ErrLogin) || !res.Resumable {
		t.Fatalf("got %v, want a stop for a login", err)
	}
	login()
	r.Answerer = onDay(4)
	res, err = r.Resume(t.Context(), res.Run)
	is(t, clerkGot(t)(res, err), chat.Success, "booked day 3")
	is(t, res.Tasks[0].Messages[4].Results()[0], chat.Success, "booked day 4")
}

func TestIntegrationTypeScriptClientWaitsOutALongRun(t *testing.T) {
	for want, store := range map[string]journal.Store{
		"done, with tickets": new(journal.Memory), "done, without tickets": nil,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			slow := before(func() { time.Sleep(5 * time.Second) }, errandtest.Say("done")) // the client's timeout is 2s
			runner := &errand.Runner{Agent: &errand.Agent{Model: slow}, Store: store}
			web := httptest.NewServer(mcp.Handler(mcp.NewServer(runner, &mcp.ServerOptions{Wait: 500 * time.Millisecond})))
			defer web.Close()
			client := node(t, "client.mjs")
			client.Env = append(os.Environ(), "SERVER="+web.URL)
			if store == nil {
				client.Env = append(client.Env, "PROGRESS=yes")
			}
			if out, err := client.CombinedOutput(); err != nil || strings.TrimSpace(string(out)) != want {
				t.Errorf("got %v: %s", err, out)
			}
		})
	}
}
