//go:build unix

package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

// refunding has the lead delegate a payment when it is told to pay, and otherwise repeat what it last heard.
func refunding(calls ...chat.Model) models {
	m := paying(calls...)
	m["lead"] = errandtest.Then(func(req *chat.Request) chat.Model {
		switch last := req.Messages[len(req.Messages)-1]; {
		case last.Text() == "pay":
			return errandtest.Delegate("treasurer", "see to it")
		case last.Role == chat.Tool:
			return echo
		default:
			return errandtest.Say("Heard: " + last.Text())
		}
	})
	return m
}

func (p *project) turn(status int, prompt string, flags ...string) *process {
	p.t.Helper()
	return p.run(status, append([]string{"run", "agents.yaml", prompt, "--conversation", "c"}, flags...)...)
}

func TestAGrantHoldsUntilItIsWithdrawn(t *testing.T) {
	t.Parallel()
	p := newProject(t, payments, refunding(pay("mill"), pay("mill")))
	first := p.turn(3, "pay", "--json").says("Why: The tool asks", `would grant: pay({"to":"mill"})`).report()
	id := first.Pending[0].ID
	p.run(2, "resume", first.Run, "--always").says("go with --approve")
	p.run(2, "resume", first.Run, "--approve", id, "--grant", "pay(*mine*)").says("not covered")
	p.run(0, "resume", first.Run, "--approve", id, "--always", "--by", "ann").says(`granted pay({"to":"mill"})`)

	log := p.turn(0, "pay").says("pay approved by grant", `: {"to":"mill"}`).stderr.String()
	if strings.Contains(log, "needs approval") || p.payments() != 4 {
		t.Errorf("%d payments, after:\n%s", p.payments(), log)
	}
	var grants []errand.Grant
	if err := json.Unmarshal(p.run(0, "grants", "c", "--json").stdout.Bytes(), &grants); err != nil || len(grants) != 1 {
		t.Fatal(grants, err)
	}
	contains(t, p.run(0, "grants", "c").stdout.String(), grants[0].ID, "ann", `pay({"to":"mill"})`)
	p.run(2, "grants", "d").says("no conversation")
	p.run(2, "grants", "c", "--withdraw", "unknown")
	contains(t, p.run(0, "grants", "c", "--withdraw", grants[0].ID, "--json").stdout.String(), "[]")

	p.run(0, "resume", p.turn(3, "pay", "--json").report().Run, "--approve", "all", "--grant", "pay")
	contains(t, p.run(0, "grants", "c", "--json").stdout.String(), `"rule":"pay"`)
}

func TestATurnKeepsCallsWaiting(t *testing.T) {
	t.Parallel()
	p := newProject(t, payments, refunding(pay("mill")))
	first := p.turn(3, "pay", "--json").report()
	for range 2 {
		c := p.turn(3, "news?", "--keep-waiting").says("--approve " + first.Pending[0].ID)
		if c.stdout.String() != "Heard: news?\n" || strings.Contains(c.stderr.String(), "]: started") {
			t.Errorf("the answer is %q, after:\n%s", &c.stdout, &c.stderr)
		}
	}
	runs := p.runs()
	contains(t, p.run(0, "runs").stdout.String(), "taken over by "+runs[1].Run, "taken over by "+runs[0].Run)
	contains(t, p.run(0, "show", first.Run).stdout.String(), "taken over by the next turn", "went on to run "+runs[0].Run)
	contains(t, p.run(0, "show", first.Run, "--json").stdout.String(), `"next":"`+runs[1].Run)
	contains(t, p.run(0, "show", runs[0].Run).stdout.String(), "from an earlier turn", "Heard: news?")

	done := p.run(0, "resume", first.Run, "--approve", "all", "--json").says("went on to run " + runs[0].Run).report()
	p.run(2, "resume", first.Run, "--approve", first.Pending[0].ID)
	if done.Run != runs[0].Run || !strings.Contains(done.Output, "paid") || p.payments() != 1 {
		t.Errorf("%d payments, and %+v", p.payments(), done)
	}
}

func TestEditedArgumentsAreShownAsTheOnesThatRan(t *testing.T) {
	t.Parallel()
	p := newProject(t, payments, refunding(pay("mill")))
	r := p.turn(3, "pay", "--json").report()
	p.run(0, "resume", r.Run, "--approve", r.Pending[0].ID+`={"to":"farm"}`).says(`as edited: {"to":"farm"}`)
	contains(t, p.run(0, "show", r.Run).stdout.String(), `pay {"to":"farm"}`, "as edited")
}
