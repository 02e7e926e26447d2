//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

// executable is the command, built once for all tests.
var executable string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "errand-test")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	executable = filepath.Join(dir, "errand")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", executable,
		".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// A project is a folder with an agents.yaml, a home of its own, and a model server on loopback.
type project struct {
	t   testing.TB
	dir string
	env []string
}

// models answers each agent, known by its instructions, with its own model.
type models map[string]chat.Model

func (m models) Reply(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	model, ok := m[req.Instructions]
	if !ok {
		return nil, fmt.Errorf("no model for the instructions %q", req.Instructions)
	}
	return model.Reply(ctx, req)
}

func newProject(t testing.TB, agents string, model chat.Model) *project {
	server := httptest.NewServer(errandtest.Handler(model))
	t.Cleanup(server.Close)
	p := &project{t: t, dir: t.TempDir()}
	p.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + p.path("home"), "XDG_STATE_HOME=" + p.path("state"),
		"OPENAI_BASE_URL=" + server.URL + "/v1",
	}
	p.write("agents.yaml", agents)
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) write(name, text string) {
	p.t.Helper()
	if err := os.WriteFile(p.path(name), []byte(text), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

// read returns "" for a file that is not there.
func (p *project) read(name string) string {
	data, _ := os.ReadFile(p.path(name))
	return string(data)
}

// A process is the command at work.
type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr bytes.Buffer
}

func (p *project) command(args ...string) *process {
	ctx, cancel := context.WithTimeout(p.t.Context(), 2*time.Minute)
	p.t.Cleanup(cancel)
	c := &process{Cmd: exec.CommandContext(ctx, executable, args...), t: p.t}
	c.Dir, c.Env, c.Stdout, c.Stderr = p.dir, p.env, &c.stdout, &c.stderr
	c.WaitDelay = 10 * time.Second // a child that outlives it can hold its output open
	return c
}

func (c *process) start() *process {
	c.t.Helper()
	if err := c.Start(); err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(c.explainFailure)
	return c
}

// explainFailure logs what a process said, if its test failed without waiting for it.
func (c *process) explainFailure() {
	if c.t.Failed() && c.ProcessState == nil {
		c.t.Logf("errand %q: exit status %d\nstderr: %.4000s", c.Args[1:], c.status(), &c.stderr)
	}
}

func (c *process) status() int {
	_ = c.Wait() // the state says more
	return c.ProcessState.ExitCode()
}

// exits waits for the process, and fails the test unless it exits with that status.
func (c *process) exits(want int) *process {
	c.t.Helper()
	if got := c.status(); got != want {
		c.t.Fatalf("errand %q: exit status %d, want %d\nstdout: %s\nstderr: %s", c.Args[1:], got, want, &c.stdout, &c.stderr)
	}
	return c
}

func (c *process) signal(s os.Signal) *process {
	c.t.Helper()
	if err := c.Process.Signal(s); err != nil {
		c.t.Fatal(err)
	}
	return c
}

func (c *process) says(texts ...string) *process {
	c.t.Helper()
	contains(c.t, c.stderr.String(), texts...)
	return c
}

func contains(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("no %q in:\n%s", text, got)
		}
	}
}

// run runs the command to its end, which must have that status.
func (p *project) run(status int, args ...string) *process {
	p.t.Helper()
	return p.command(args...).start().exits(status)
}

type report struct {
	Run, Status, Output string
	Resumable           bool
	Error               *struct{ Kind, Message string }
	Usage               map[string]float64
	Pending             []struct {
		ID, Kind, Agent, Tool string
		Args                  json.RawMessage
	}
	Tasks    []struct{ ID, Agent, Status, Error string }
	Messages []chat.Message
}

// report decodes standard output, which must be one object with every key and no null array.
func (c *process) report() (r report) {
	c.t.Helper()
	var keys map[string]json.RawMessage
	for _, into := range []any{&r, &keys} {
		if err := json.Unmarshal(c.stdout.Bytes(), into); err != nil {
			c.t.Fatalf("%v in %s", err, &c.stdout)
		}
	}
	for _, key := range []string{
		"run", "status", "resumable", "output", "error", "usage", "pending", "tasks", "messages",
	} {
		if keys[key] == nil || key != "error" && string(keys[key]) == "null" {
			c.t.Errorf("%s is %q in %s", key, keys[key], &c.stdout)
		}
	}
	for _, key := range []string{"requests", "tool_calls", "input_tokens", "output_tokens"} {
		if _, ok := r.Usage[key]; !ok {
			c.t.Errorf("usage has no %s: %s", key, keys["usage"])
		}
	}
	return r
}

func (p *project) runs() (runs []report) {
	p.t.Helper()
	out := p.run(0, "runs", "--json").stdout.Bytes()
	if err := json.Unmarshal(out, &runs); err != nil || runs == nil {
		p.t.Fatalf("%v in %s", err, out)
	}
	return runs
}

func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// hangOnce leaves its first request unanswered, closing asked, and passes the rest to then.
func hangOnce(then chat.Model) (_ chat.Model, asked <-chan struct{}) {
	c := make(chan struct{})
	return errandtest.InOrder(errandtest.Then(func(*chat.Request) chat.Model { close(c); return errandtest.Hang() }),
		then), c
}

func await(t *testing.T, c <-chan struct{}) {
	t.Helper()
	select {
	case <-c:
	case <-time.After(time.Minute):
		t.Fatal("gave up waiting for a request")
	}
}

// echo answers with the outcomes of the last turn's calls, as far as the wire has them.
var echo = errandtest.Then(func(req *chat.Request) chat.Model {
	var texts []string
	for _, r := range errandtest.LastResults(req) {
		texts = append(texts, strings.TrimSpace(r.Text))
	}
	return errandtest.Say(strings.Join(texts, " + "))
})

// together runs subtests that mostly wait, all at once and whatever the limit on parallel tests.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var all sync.WaitGroup
	for name, test := range tests {
		all.Go(func() { t.Run(name, test) })
	}
	all.Wait()
}

const lone = "model: openai-chat:test\nretry: {retries: 1, delay: 1ms}\n"

// payments is a lead whose payer, two levels down, has a tool that needs approval and a deferred one.
const payments = lone + `name: lead
instructions: lead
subagents:
  - name: treasurer
    description: Sees to payments
    instructions: treasurer
    subagents:
      - name: payer
        description: Pays
        instructions: payer
        tools:
          - name: pay
            description: Pays
            parameters: {type: object, properties: {to: {type: string}}}
            command: [sh, -c, 'cat >> ledger; echo >> ledger; echo paid']
            approval: true
          - {name: ask_bank, description: Asks the bank, deferred: true}
`

// paying has the payer make the given calls, and each agent pass on what it is told.
func paying(calls ...chat.Model) models {
	return models{
		"lead":      errandtest.Script(errandtest.Delegate("treasurer", "see to it"), echo),
		"treasurer": errandtest.Script(errandtest.Delegate("payer", "pay"), echo),
		"payer":     errandtest.Script(errandtest.Together(calls...), echo),
	}
}

func pay(to string) chat.Model { return errandtest.Call("pay", map[string]string{"to": to}) }

func (p *project) payments() int { return strings.Count(p.read("ledger"), `"to"`) }
