//go:build unix

package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

func TestDecisions(t *testing.T) {
	t.Parallel()
	bank := errandtest.Call("ask_bank", "{}")
	for _, test := range []struct {
		call         chat.Model
		flag, value  string
		answer, paid string
	}{
		{pay("mill"), "--approve", "ID", "paid", `{"to":"mill"}`},
		{pay("mill"), "--approve", "all", "paid", `{"to":"mill"}`},
		{pay("mill"), "--approve", `ID={"to":"a=b"}`, "paid", `{"to":"a=b"}`},
		{pay("mill"), "--deny", "ID", "denied", ""},
		{pay("mill"), "--deny", "ID=too much, by far", "too much, by far", ""},
		{bank, "--result", `ID="a \"text\""`, `a "text"`, ""},
		{bank, "--result", `ID={"sum": 12345678901234567890}`, `{"sum": 12345678901234567890}`, ""},
		{bank, "--fail", "ID=100% closed", "100% closed", ""},
	} {
		t.Run(test.flag+" "+test.value, func(t *testing.T) {
			p := newProject(t, payments, paying(test.call))
			r := p.run(3, "run", "agents.yaml", "go", "--json").report()
			if r.Pending[0].Agent != "lead/treasurer/payer" || r.Tasks[1].Status != "deferred" {
				t.Errorf("%+v", r)
			}
			args := []string{"resume", r.Run, test.flag, strings.Replace(test.value, "ID", r.Pending[0].ID, 1)}
			contains(t, p.run(0, args...).stdout.String(), test.answer)
			p.run(2, args...).says("refused")
			if got := strings.TrimSpace(p.read("ledger")); got != test.paid {
				t.Errorf("the ledger has %q", got)
			}
		})
	}
}

func TestRefusedDecisionsChangeNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, payments, paying(pay("mill"), pay("mine"), errandtest.Call("ask_bank", "{}")))
	r := p.run(3, "run", "agents.yaml", "go", "--json").report()
	ids := map[string][]string{}
	for _, call := range r.Pending {
		ids[call.Kind] = append(ids[call.Kind], call.ID)
	}
	approval, deferred := ids["approval"][0], ids["deferred"][0]
	for _, flags := range [][]string{
		{"--approve", approval, "--deny", "unknown"}, {"--approve", approval, "--deny", approval}, {"--approve", deferred},
		{"--approve", ""},
		{"--approve", approval + "="}, {"--result", approval + "=1"}, {"--result", deferred + "=not json"},
		{"--result", deferred}, {"--fail", deferred},
	} {
		after := p.run(2, append([]string{"resume", r.Run, "--json"}, flags...)...).report()
		if after.Status != "suspended" || len(after.Pending) != 3 || after.Error.Kind != "config" || p.payments() > 0 {
			t.Fatalf("after %q: %+v", flags, after)
		}
	}
	p.run(3, "resume", r.Run, "--approve", "all", "--deny", approval)
	p.run(2, "resume", r.Run, "--approve", "all").says("no call waits for approval")
	p.run(0, "resume", r.Run, "--result", deferred+"=null")
	if p.payments() != 1 {
		t.Errorf("the ledger has %q", p.read("ledger"))
	}
}

func TestThePrintedCommandResumes(t *testing.T) {
	t.Parallel()
	p := newProject(t, payments, paying(pay("mill"), pay("mine")))
	if answer := p.followAdvice(
		p.run(3, "run", "agents.yaml", "go", "--store", "it's a $store.db").stderr.String()); answer != "paid + paid\n" {
		t.Errorf("the answer is %q", answer)
	}
}

// followAdvice gives a log's last line to a shell, and returns what that prints.
func (p *project) followAdvice(log string) string {
	p.t.Helper()
	lines := strings.Split(strings.TrimSpace(log), "\n")
	shell := exec.Command("sh", "-c", `errand() { "$0" "$@"; };`+lines[len(lines)-1], executable)
	shell.Dir, shell.Env = p.dir, p.env
	out, err := shell.Output()
	if err != nil {
		p.t.Errorf("%s: %v", lines[len(lines)-1], err)
	}
	return string(out)
}

func TestTwentyProcessesRacingOneApprovalPayOnce(t *testing.T) {
	t.Parallel()
	p := newProject(t, payments, paying(pay("mill")))
	r := p.run(3, "run", "agents.yaml", "go", "--json").report()
	var racers []*process
	for range 20 {
		racers = append(racers, p.command("resume", r.Run, "--approve", r.Pending[0].ID).start())
	}
	statuses := map[int]int{}
	for _, racer := range racers {
		statuses[racer.status()]++
		t.Logf("%d: %s", racer.ProcessState.ExitCode(), &racer.stderr)
	}
	if after := p.run(0, "show", r.Run, "--json").report(); statuses[0] != 1 || statuses[2] != 19 || p.payments() != 1 ||
		after.Output != "paid" {
		t.Errorf("exit statuses %v, %d payments, and the run is %s", statuses, p.payments(), after.Status)
	}
}

func TestAMendedCauseLetsTheRunGoOn(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone, errandtest.InOrder(errandtest.Status(401), errandtest.Status(401), errandtest.Say("hello")))
	id := p.run(2, "run", "agents.yaml", "go", "--json").report().Run
	p.write("agents.yaml", "broken")
	if r := p.run(2, "resume", id, "--json").says("agents.yaml").report(); !r.Resumable {
		t.Errorf("%+v", r)
	}
	p.write("moved.yaml", lone)
	p.run(2, "resume", id, "--file", "moved.yaml").says("errand resume " + id + " --file moved.yaml\n")
	if r := p.run(0, "resume", id, "--file", "moved.yaml", "--json").report(); r.Output != "hello" || r.Error != nil {
		t.Errorf("%+v", r)
	}
}

// live starts a run whose first request goes unanswered.
func live(t *testing.T) (_ *project, owner *process, id string) {
	model, asked := hangOnce(errandtest.Say("hello"))
	p := newProject(t, lone, model)
	owner = p.command("run", "agents.yaml", "go", "--json").start()
	await(t, asked)
	return p, owner, p.runs()[0].Run
}

func TestLiveRuns(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"Ctrl-C cancels": func(t *testing.T) {
			p, owner, id := live(t)
			if r := owner.signal(syscall.SIGINT).exits(130).report(); r.Status != "cancelled" || r.Resumable || r.Error != nil {
				t.Errorf("%+v", r)
			}
			p.run(2, "resume", id).says("already ended")
		},
		"SIGTERM leaves it resumable": func(t *testing.T) {
			p, owner, id := live(t)
			if r := owner.signal(syscall.SIGTERM).exits(143).says("errand resume " + id).report(); !r.Resumable ||
				r.Error != nil {
				t.Errorf("%+v", r)
			}
			contains(t, p.run(0, "resume", id).stdout.String(), "hello")
		},
		"cancel reaches its owner": func(t *testing.T) {
			p, owner, id := live(t)
			if r := p.run(0, "cancel", id, "--json").report(); r.Status != "cancelled" {
				t.Errorf("%+v", r)
			}
			owner.exits(130)
			p.run(2, "cancel", id).says("already ended")
		},
		"resume and rm refuse a live owner": func(t *testing.T) {
			p, owner, id := live(t)
			resume, rm := p.command("resume", id, "--json").start(), p.command("rm", id).start()
			if r := resume.exits(2).says("owned").report(); r.Status != "running" {
				t.Errorf("%+v", r)
			}
			rm.exits(2).says("cancel it first")
			p.run(2, "run", "agents.yaml", "more", "--continue", id).says("still at work")
			owner.signal(syscall.SIGINT).exits(130)
		},
		"rm and cancel outwait a dead owner": func(t *testing.T) {
			removed, first, firstID := live(t)
			cancelled, second, secondID := live(t)
			first.signal(syscall.SIGKILL).status()
			second.signal(syscall.SIGKILL).status()
			cancel := cancelled.command("cancel", secondID).start()
			removed.run(0, "rm", firstID)
			cancel.exits(0)
			if len(removed.runs()) != 0 || cancelled.runs()[0].Status != "cancelled" {
				t.Errorf("%+v and %+v", removed.runs(), cancelled.runs())
			}
		},
		"a decision reaches a live run, whose follower can be stopped alone": func(t *testing.T) {
			model := paying(pay("mill"))
			model["lead"] = errandtest.Script(errandtest.Background("treasurer", "see to it"), errandtest.Hang())
			p := newProject(t, payments, model)
			owner := p.command("run", "agents.yaml", "go").start()
			eventually(t, "the call is parked", func() bool {
				runs := p.runs()
				return len(runs) > 0 && len(runs[0].Pending) > 0
			})
			follower := p.command("resume", p.runs()[0].Run, "--approve", "all").start()
			eventually(t, "it is paid", func() bool { return p.payments() == 1 })
			follower.signal(syscall.SIGTERM).exits(143)
			if p.runs()[0].Status != "running" {
				t.Errorf("%+v", p.runs())
			}
			owner.signal(syscall.SIGINT).exits(130)
		},
	})
}

func TestCancellingASuspendedRunClosesItsCalls(t *testing.T) {
	t.Parallel()
	p := newProject(t, payments, paying(pay("mill")))
	before := p.run(3, "run", "agents.yaml", "go", "--json").report()
	after := p.run(0, "cancel", before.Run, "--json").report()
	if err := errandtest.CheckHistory(after.Messages); err != nil || after.Status != "cancelled" ||
		len(after.Pending) > 0 {
		t.Errorf("%v in %+v", err, after)
	}
	p.run(2, "resume", before.Run, "--approve", before.Pending[0].ID)
	if p.payments() > 0 {
		t.Error("it was paid")
	}
}

func TestExpiredApprovalDoesNotBlockTheOthers(t *testing.T) {
	t.Parallel()
	rush := "          - {name: rush, description: Pays at once, command: [touch, rushed], approval: true, expiry: 3s}\n"
	p := newProject(t, payments+rush, paying(pay("ann"), errandtest.Call("rush", nil)))
	r := p.run(3, "run", "agents.yaml", "go", "--json").report()
	time.Sleep(3 * time.Second)
	contains(t, p.run(0, "show", r.Run).stdout.String(), "It has expired",
		"errand resume "+r.Run+" --approve "+r.Pending[0].ID+"\n")
	contains(t, p.run(0, "resume", r.Run, "--approve", "all").stdout.String(), "paid + ", "expired")
	if _, err := os.Stat(p.path("rushed")); err == nil || p.payments() != 1 {
		t.Errorf("%d payments, and the expired call's file: %v", p.payments(), err)
	}
}

func TestMistakenCommandsSayWhatToDo(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone, echo)
	for _, command := range []string{"show", "resume", "cancel", "rm", "run agents.yaml --continue"} {
		p.run(2, append(strings.Fields(command), "nothing")...).says(`no such run: "nothing" (see "errand runs"`)
	}
	p.run(2, "run", "agents.yaml", "two", "words").says("in quotes")
	p.run(2, "completion", "tcsh").says(`unknown command "tcsh"`)
	p.run(2, "skill", "instal").says(`unknown command "instal"`)
}
