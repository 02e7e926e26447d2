//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/mcptest"
)

// booking returns a project whose subagent books with an MCP server, and which answers with the result.
// asked is called before the subagent's call.
func booking(t *testing.T, url string, asked func()) *project {
	echo := errandtest.Then(func(req *chat.Request) chat.Model { return errandtest.Say(errandtest.LastResults(req)[0].Text) })
	book := chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		asked()
		return errandtest.Call("rail__book", "{}").Reply(ctx, req)
	})
	return newProject(t, fmt.Sprintf(`
name: lead
model: openai-chat:test
instructions: lead
subagents: [{name: clerk, description: Books, instructions: clerk, mcp: {rail: {url: %q}}}]`, url),
		models{
			"lead": errandtest.Script(errandtest.Delegate("clerk", "book"), echo), "clerk": errandtest.Script(book, echo),
		})
}

func railway(t *testing.T, older bool) (*mcptest.Booking, *project) {
	b := new(mcptest.Booking)
	server := httptest.NewServer(mcptest.Handler(b.Server(nil), older))
	t.Cleanup(server.Close)
	return b, booking(t, server.URL, func() {})
}

// liveQuestion starts a run, and returns once it waits for an answer.
func (p *project) liveQuestion() (owner *process, run, id string) {
	owner = p.command("run", "agents.yaml", "go").start()
	eventually(p.t, "the run has a question", func() bool {
		if runs := p.runs(); len(runs) > 0 && len(runs[0].Pending) > 0 {
			run, id = runs[0].Run, runs[0].Pending[0].ID
		}
		return id != ""
	})
	return owner, run, id
}

func TestServersQuestionIsAnsweredWithResume(t *testing.T) {
	t.Parallel()
	b, p := railway(t, false)
	p.run(3, "run", "agents.yaml", "go").says(`MCP server "rail" asks, for lead/clerk`, "Which day?", "day (integer)",
		"--result ")
	r := p.runs()[0]
	id := r.Pending[0].ID
	p.run(2, "resume", r.Run, "--approve", "all")
	p.run(2, "resume", r.Run, "--result", id+`={"day":"x"}`).says("cannot take that answer")
	contains(t, p.run(0, "resume", r.Run, "--result", id+`={"day":3}`).stdout.String(), "booked day 3 in second class")
	if r.Pending[0].Kind != "question" || b.Held.Load() != 1 {
		t.Errorf("%+v held %d seats", r.Pending, b.Held.Load())
	}
}

func TestOlderServersQuestionIsAnsweredWhileItsRunWaits(t *testing.T) {
	t.Parallel()
	_, p := railway(t, true)
	owner, run, id := p.liveQuestion()
	p.run(0, "resume", run, "--result", id+`={"day":3}`)
	owner.exits(0).says("Which day?", "errand resume "+run+" --result "+id)
	contains(t, owner.stdout.String(), "booked day 3")
}

func TestOlderServersQuestionDiesWithItsProcess(t *testing.T) {
	t.Parallel()
	b, p := railway(t, true)
	owner, run, _ := p.liveQuestion()
	owner.signal(syscall.SIGKILL).status()
	contains(t, p.run(0, "resume", run).stdout.String(), "may have taken effect")
	if b.Held.Load() != 1 || b.Booked.Load() != 0 {
		t.Errorf("%d seats were held, and %d booked", b.Held.Load(), b.Booked.Load())
	}
}

// login logs in as a person does whose browser is on another machine.
func (p *project) login() string {
	c := p.command("mcp", "login", "agents.yaml", "rail")
	c.Stdout = nil
	out, _ := c.StdoutPipe()
	in, _ := c.StdinPipe()
	c.start()
	page, _ := bufio.NewReader(out).ReadString('\n')
	req, _ := http.NewRequestWithContext(p.t.Context(), http.MethodGet, strings.TrimSpace(page), nil)
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		p.t.Fatal(err, c.status(), &c.stderr)
	}
	resp.Body.Close()
	fmt.Fprintln(in, resp.Header.Get("Location"))
	return page + c.exits(0).says("Logged in to rail").stderr.String()
}

func TestLoginLastsAcrossProcessesAndItsLapseStopsTheRun(t *testing.T) {
	t.Parallel()
	g := mcptest.Guard(t, mcptest.Handler(new(mcptest.Booking).Server(nil), false))
	p := booking(t, g.URL+"/mcp", g.Revoke)
	advice := "errand mcp login " + p.path("agents.yaml") + " rail"
	p.run(2, "check", "agents.yaml").says(advice)
	p.run(2, "mcp", "login", "agents.yaml", "rial").says(`"rail"`)
	shown := p.login()

	g.Expire()
	var checks []*process
	for range 6 {
		checks = append(checks, p.command("check", "agents.yaml").start())
	}
	for _, c := range checks {
		c.exits(0)
	}
	if refreshes, _ := g.Seen(); refreshes != 1 {
		t.Errorf("%d refreshes", refreshes)
	}

	shown += p.run(2, "run", "agents.yaml", "go").says(advice, "errand resume").stderr.String() + p.login()
	shown += p.run(3, "resume", p.runs()[0].Run).says("Which day?").stderr.String()
	p.run(0, "mcp", "logout", "agents.yaml", "rail").says("Logged out")
	err := filepath.WalkDir(p.dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		shown += string(data)
		return err
	})
	if err != nil || strings.Contains(shown, mcptest.Secret) {
		t.Errorf("a token was shown or is stored (%v)", err)
	}
}
