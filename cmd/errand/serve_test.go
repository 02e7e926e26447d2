//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/errand-go/errand/errandtest"
)

// A server is a process that has printed a link with its token.
type server struct {
	*process
	url, token string
}

func (p *project) serve(args ...string) *server {
	p.t.Helper()
	c := p.command(args...)
	c.Stdout = nil
	out, err := c.StdoutPipe()
	if err != nil {
		p.t.Fatal(err)
	}
	c.start()
	line, _ := bufio.NewReader(out).ReadString('\n')
	url, _, _ := strings.Cut(line, "/#")
	_, token, found := strings.Cut(strings.TrimSpace(line), "token=")
	if !found {
		p.t.Fatalf("exit status %d and no link: %s", c.status(), &c.stderr)
	}
	return &server{c, url, token}
}

func (s *server) ask(method, path, body string) string {
	s.t.Helper()
	req, _ := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	req.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/json"}}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer res.Body.Close()
	data, _ := io.ReadAll(res.Body)
	return string(data)
}

func TestServedRunIsResumedByTheCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t, payments, paying(pay("ann")))
	s := p.serve("serve", "agents.yaml", "--addr", "127.0.0.1:0")
	contains(t, s.ask("POST", "/agui", `{"threadId":"t","messages":[{"id":"u","role":"user","content":"go"}]}`),
		`"type":"interrupt"`)
	p.run(0, "resume", p.runs()[0].Run, "--approve", "all")
	contains(t, s.ask("GET", "/agui/t/messages", ""), `"content":"paid"`)
	s.signal(syscall.SIGINT).exits(130)
}

func TestServePicksUpWhatItLeft(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		model, asked := hangOnce(errandtest.Say("done"))
		p := newProject(t, lone, model)
		s := p.serve("serve", "agents.yaml", "--addr", "127.0.0.1:0")
		s.ask("POST", "/api/send", `{"text":"go"}`)
		await(t, asked)
		s.signal(signal).status()

		s = p.serve("serve", "agents.yaml", "--addr", "127.0.0.1:0")
		eventually(t, "the run completes", func() bool {
			return strings.Contains(s.ask("GET", "/api/conversations", ""), `"completed"`)
		})
		s.signal(syscall.SIGTERM).exits(143)
	}
}

func TestDemoInTheWebPage(t *testing.T) {
	t.Parallel()
	s := newProject(t, "", nil).serve("demo", "--web")
	contains(t, s.ask("GET", "/", ""), "<title>errand</title>")
	contains(t, s.ask("GET", "/api/conversations", ""), "Settle INV-17")
	s.signal(syscall.SIGINT).exits(130)
}

func TestAForkKeepsTheToolsOfAChatClient(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone, errandtest.Script(errandtest.Call("colour", "{}"), errandtest.Say("done")))
	s := p.serve("serve", "agents.yaml", "--addr", "127.0.0.1:0")
	s.ask("POST", "/agui",
		`{"threadId":"t","tools":[{"name":"colour"}],"messages":[{"id":"u","role":"user","content":"go"}]}`)
	original := p.runs()[0]
	p.run(0, "resume", original.Run, "--result", original.Pending[0].ID+`="teal"`)
	var requests []struct{ Step int }
	if err := json.Unmarshal(p.run(0, "show", original.Run, "--requests", "--json").stdout.Bytes(), &requests); err != nil {
		t.Fatal(err)
	}
	step := fmt.Sprint(requests[0].Step)

	fork := p.run(3, "fork", original.Run, "--at", step, "--json").report()
	fork = p.run(3, "resume", fork.Run, "--approve", "all", "--json").report() // since the original used the tool
	p.run(0, "resume", fork.Run, "--result", fork.Pending[0].ID+`="red"`)
	s.ask("POST", "/api/fork?run="+original.Run, `{"step":`+step+`}`)
	eventually(t, "the page's fork waits for the client's tool", func() bool { return len(p.runs()[0].Pending) == 1 })
	s.signal(syscall.SIGINT).exits(130)
}
