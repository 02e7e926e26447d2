//go:build unix

package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

// Each tool notes that it started, and then waits for as long as there is a file that holds it.
const crashAgents = lone + `name: lead
instructions: lead
tools:
  - {name: look, description: Looks, idempotent: true, command: [sh, step.sh, look]}
subagents:
  - name: treasurer
    description: Sees to payments
    instructions: treasurer
    tools:
      - {name: count, description: Counts, idempotent: true, command: [sh, step.sh, count]}
    subagents:
      - name: payer
        description: Pays
        instructions: payer
        tools:
          - {name: pay, description: Pays, approval: true, command: [sh, step.sh, pay]}
`

const crashStep = `echo "$1 $ERRAND_IDEMPOTENCY_KEY" >> started
while [ -e "hold-$1" ]; do sleep 0.05; done
echo "$1 done"
`

// crashSteps are the run's requests and tools, in order. The journal is appended to between each two.
var crashSteps = []string{
	"lead 0", "look", "lead 1", "treasurer 0", "count", "treasurer 1", "payer 0", "pay", "payer 1", "treasurer 2",
	"lead 2",
}

// A crashServer counts requests, and holds one of them until it is released.
type crashServer struct {
	hold             string
	reached, release chan struct{}

	mu    sync.Mutex
	asked map[string]int
}

func (s *crashServer) Reply(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	step := fmt.Sprint(req.Instructions, " ", len(req.Messages)/2)
	s.mu.Lock()
	s.asked[step]++
	first := s.asked[step] == 1
	s.mu.Unlock()
	if step == s.hold && first {
		close(s.reached)
		select {
		case <-s.release:
		case <-ctx.Done():
		}
	}
	all := errandtest.Then(func(req *chat.Request) chat.Model { // so that the answer depends on every result
		var texts []string
		for _, m := range req.Messages {
			for _, r := range m.Results() {
				texts = append(texts, strings.TrimSpace(r.Text))
			}
		}
		return errandtest.Say(strings.Join(texts, ", "))
	})
	return models{
		"lead":      errandtest.Script(errandtest.Call("look", "{}"), errandtest.Delegate("treasurer", "see to it"), all),
		"treasurer": errandtest.Script(errandtest.Call("count", "{}"), errandtest.Delegate("payer", "pay"), all),
		"payer":     errandtest.Script(errandtest.Call("pay", "{}"), all),
	}.Reply(ctx, req)
}

func TestKilledAtEveryStepItGivesTheSameAnswer(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for i, step := range crashSteps {
		tests["during "+step] = func(t *testing.T) { crash(t, i, false) }
		if strings.Contains(step, " ") {
			tests["as the reply comes to "+step] = func(t *testing.T) { crash(t, i, true) }
		}
	}
	together(t, tests)
}

// crash kills the command at a step, or if racing in the moment that the step ends.
func crash(t *testing.T, at int, racing bool) {
	step := crashSteps[at]
	server := &crashServer{hold: step, reached: make(chan struct{}), release: make(chan struct{}), asked: map[string]int{}}
	p := newProject(t, crashAgents, server)
	p.write("step.sh", crashStep)
	p.write("hold-"+step, "")

	victim := p.command("run", "agents.yaml", "go").start()
	if at >= slices.Index(crashSteps, "pay") {
		victim.exits(3)
		victim = p.command("resume", p.runs()[0].Run, "--approve", "all").start()
	}
	if strings.Contains(step, " ") {
		await(t, server.reached)
	} else {
		eventually(t, step+" starts", func() bool { return strings.Contains(p.read("started"), step) })
	}
	if racing {
		close(server.release)
		time.Sleep(time.Duration(at) * 300 * time.Microsecond)
	}
	_ = victim.Process.Signal(syscall.SIGKILL) // in a race it may have finished
	victim.status()
	if err := os.Remove(p.path("hold-" + step)); err != nil {
		t.Fatal(err)
	}

	id := p.runs()[0].Run
	killed := p.run(0, "show", id, "--json").report()
	r := killed
	for tries := 0; r.Resumable && tries < 3; tries++ {
		args := []string{"resume", id, "--json"}
		if len(r.Pending) > 0 {
			args = append(args, "--approve", r.Pending[0].ID)
		}
		resume := p.command(args...).start()
		if status := resume.status(); status != 0 && status != 3 {
			t.Fatalf("resume: exit status %d: %s", status, &resume.stderr)
		}
		r = resume.report()
	}

	want := "look done, count done, pay done"
	if step == "pay" { // nobody can know whether it took effect, and the model is told so
		contains(t, r.Output, "look done, count done, ", "interrupted")
	} else if r.Output != want {
		t.Errorf("the answer is %q, want %q", r.Output, want)
	}
	if r.Status != "completed" || r.Usage["requests"] != 8 {
		t.Errorf("the run is %s after %v requests", r.Status, r.Usage["requests"])
	}

	server.mu.Lock()
	times := maps.Clone(server.asked)
	server.mu.Unlock()
	keys := map[string]bool{}
	for line := range strings.Lines(p.read("started")) {
		tool, _, _ := strings.Cut(line, " ")
		times[tool]++
		keys[line] = true
	}
	if len(keys) != 3 {
		t.Errorf("a tool's idempotency key changed:\n%s", p.read("started"))
	}
	inFlight := step
	if racing { // the last step that the journal had as begun; a delegation is a call, but no step
		inFlight = crashSteps[int(killed.Usage["requests"]+killed.Usage["tool_calls"])-len(killed.Tasks)-1]
	}
	for _, s := range crashSteps {
		least, most := 1, 1
		if s == inFlight && s != "pay" {
			most = 2
			if !racing {
				least = 2
			}
		}
		if times[s] < least || times[s] > most {
			t.Errorf("killed in %s, %s happened %d times", inFlight, s, times[s])
		}
	}
}
