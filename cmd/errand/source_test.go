//go:build unix

package main

import (
	"context"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

// withPrivateModel adds a second server, which is the model "ollama:private". The first must get no request.
func withPrivateModel(t *testing.T, agents string, private chat.Model) *project {
	p := newProject(t, agents, chat.ModelFunc(func(context.Context, *chat.Request) (*chat.Reply, error) {
		t.Error("the history went to the file's model")
		return nil, &chat.Error{Kind: chat.Invalid, Status: 400}
	}))
	server := httptest.NewServer(errandtest.Handler(private))
	t.Cleanup(server.Close)
	p.env = append(p.env, "OLLAMA_BASE_URL="+server.URL+"/v1")
	return p
}

func TestServeKeepsARunOnItsOwnModel(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	p := withPrivateModel(t, lone, errandtest.Then(func(*chat.Request) chat.Model {
		if up.Load() {
			return errandtest.Say("done")
		}
		return errandtest.Status(503)
	}))
	p.run(1, "run", "agents.yaml", "go", "--conversation", "c", "--model", "ollama:private")
	up.Store(true)
	completed := func(n int) {
		eventually(t, "the runs complete", func() bool {
			return strings.Count(p.run(0, "runs", "--json").stdout.String(), `"completed"`) == n
		})
	}
	const message = `{"threadId":"t","messages":[{"id":"ID","role":"user","content":"go"}]}`
	s := p.serve("serve", "agents.yaml", "--addr", "127.0.0.1:0", "--model", "ollama:private")
	s.ask("POST", "/agui", strings.Replace(message, "ID", "1", 1))
	completed(2)
	s.signal(syscall.SIGTERM).status()

	up.Store(false)
	p.run(1, "run", "agents.yaml", "go", "--model", "ollama:private")
	up.Store(true)
	s = p.serve("serve", "agents.yaml", "--addr", "127.0.0.1:0")
	s.ask("POST", "/api/send", `{"conversation":"c","text":"more"}`)
	s.ask("POST", "/agui", strings.Replace(message, "ID", "2", 1))
	completed(5)
	s.signal(syscall.SIGTERM).status()
}

func TestThePageForksARunOntoAnotherModel(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone, errandtest.Say("first"))
	other := httptest.NewServer(errandtest.Handler(errandtest.Say("second")))
	defer other.Close()
	p.env = append(p.env, "OLLAMA_BASE_URL="+other.URL+"/v1")
	id := p.run(0, "run", "agents.yaml", "go", "--json").report().Run
	s := p.serve("serve", "agents.yaml", "--addr", "127.0.0.1:0")
	step := regexp.MustCompile(`"step":\d+`).FindString(s.ask("GET", "/api/row?run="+id, ""))
	s.ask("POST", "/api/fork?run="+id, `{"model":"ollama:other",`+step+`}`)
	eventually(t, "the fork has the other model's answer", func() bool {
		return strings.Contains(s.ask("GET", "/api/conversations?search=second", ""), `"completed"`)
	})
	s.signal(syscall.SIGTERM).status()
}

func TestContinueInheritsTheRootAndTheModel(t *testing.T) {
	t.Parallel()
	reading := errandtest.Script(errandtest.Say("hello"), errandtest.Call("read", `{"path":"f"}`), echo)
	p := withPrivateModel(t, lone+"tools: [read]", reading)
	if err := os.Mkdir(p.path("sub"), 0o700); err != nil {
		t.Fatal(err)
	}
	p.write("f", "outer")
	p.write("sub/f", "inner")
	id := p.run(0, "run", "agents.yaml", "go", "--json", "--model", "ollama:private", "--root", "sub").report().Run
	contains(t, p.run(0, "run", "agents.yaml", "more", "--continue", id).stdout.String(), "inner")
	contains(t, p.run(0, "run", "agents.yaml", "more", "--continue", id, "--root", ".").stdout.String(), "outer")
}

func TestAPromptThatIsNotUTF8IsRefused(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone, errandtest.Say("done"))
	p.run(2, "run", "agents.yaml", "M\xfcller").says("not UTF-8")
	c := p.command("run", "agents.yaml")
	c.Stdin = strings.NewReader("Pay\nM\xfcller")
	c.start().exits(2).says("line 2 of the prompt is not UTF-8")
}

func TestAFollowerReportsThatTheOwnerDied(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone+`tools:
  - {name: slow, command: [sleep, "60"]}
  - {name: pay, command: [sh, -c, "echo paid > ledger"], approval: true}`,
		errandtest.Together(errandtest.Call("slow", nil), errandtest.Call("pay", nil)))
	owner := p.command("run", "agents.yaml", "go").start()
	eventually(t, "the call parks", func() bool { return len(p.runs()) == 1 && len(p.runs()[0].Pending) == 1 })
	follower := p.command("resume", p.runs()[0].Run, "--approve", "all", "--json").start()
	eventually(t, "the call runs", func() bool { return p.read("ledger") != "" })
	owner.signal(syscall.SIGKILL).status()
	if r := follower.exits(1).report(); r.Error == nil || !strings.Contains(r.Error.Message, "no live process") {
		t.Errorf("report: %s", &follower.stdout)
	}
}

func TestAPersonSaysThatAnInterruptedCallDidHappen(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone+`tools: [{name: pay, command: [sh, -c, "echo paid >> ledger; sleep 60"], timeout: 1s}]`,
		errandtest.Script(errandtest.Call("pay", nil), errandtest.Call("pay", nil), echo))
	r := p.run(3, "run", "agents.yaml", "go", "--json").says("If it did happen").report()
	contains(t, p.run(0, "resume", r.Run, "--result", r.Pending[0].ID+`="receipt 7"`).stdout.String(), "receipt 7")
	p.write("agents.yaml", p.read("agents.yaml")+"\npermissions: {repeats: deny}")
	contains(t, p.run(0, "run", "agents.yaml", "go").stdout.String(), "denied")
	if got := p.read("ledger"); got != "paid\npaid\n" {
		t.Errorf("the ledger of two runs is %q", got)
	}
}

func TestAClientsCyclicSchemaIsRefused(t *testing.T) {
	t.Parallel()
	s := newProject(t, lone, errandtest.Call("c", `{"a":1}`)).serve("serve", "agents.yaml", "--addr", "127.0.0.1:0")
	contains(t, s.ask("POST", "/agui", `{"threadId":"t","messages":[{"id":"u","role":"user","content":"go"}],
		"tools":[{"name":"c","parameters":{"type":"object","properties":{"a":{"$ref":"#/properties/a"}}}}]}`),
		"refers to itself")
	s.signal(syscall.SIGINT).exits(130)
}
