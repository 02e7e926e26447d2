//go:build unix

package main

import (
	"encoding/json"
	"testing"

	"github.com/errand-go/errand/errandtest"
)

func TestTheBeginningOfAnIDWillDo(t *testing.T) {
	t.Parallel()
	agents := paying(pay("mill"))
	agents["lead"] = errandtest.Script(errandtest.Delegate("treasurer", "see to it"), errandtest.Say("done"))
	p := newProject(t, payments, agents)
	first := p.run(3, "run", "agents.yaml", "go", "--json").report()
	var turns []struct{ Conversation string }
	if err := json.Unmarshal(p.run(0, "runs", "--json").stdout.Bytes(), &turns); err != nil {
		t.Fatal(err)
	}
	run, conversation := first.Run[:3], turns[0].Conversation
	if got := p.run(0, "show", run, "--json").report().Run; got != first.Run {
		t.Errorf("show found %q", got)
	}
	p.run(0, "resume", run, "--approve", first.Pending[0].ID[:2], "--always")
	var grants []struct{ ID string }
	if err := json.Unmarshal(p.run(0, "grants", conversation[:3], "--json").stdout.Bytes(), &grants); err != nil {
		t.Fatal(err)
	}
	p.run(0, "grants", conversation[:3], "--withdraw", grants[0].ID[:2]).says(grants[0].ID + " is withdrawn")
	second := p.run(0, "run", "agents.yaml", "more", "--conversation", conversation[:6], "--json").report()
	contains(t, p.run(0, "runs", "--conversation", conversation[:3]).stdout.String(), first.Run, second.Run)
	contains(t, p.run(0, "runs", "--before", second.Run[:8]).stdout.String(), first.Run)
	third := p.run(0, "run", "agents.yaml", "more", "--continue", second.Run[:8], "--json").report()
	p.run(2, "rm", third.Run[:5]).says("at least 6 characters") // which could be a name that is gone, such as 42
	p.run(0, "rm", third.Run[:6]).says(third.Run)
	p.run(2, "rm", "--conversation", conversation[:5]).says("at least 6 characters")
	p.run(0, "rm", "--conversation", conversation[:6]).says("removed: 2")

	parked := p.run(3, "run", "agents.yaml", "go", "--json").report()
	p.run(0, "cancel", parked.Run[:2], "--task", parked.Tasks[0].ID[:6]).says(parked.Tasks[0].ID)
}

func TestANameIsNotTakenForTheBeginningOfAnother(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone, errandtest.Say("hello"))
	for _, name := range []string{"order-12", "order-13", "20270104-12"} {
		p.run(0, "run", "agents.yaml", "go", "--conversation", name)
	}
	p.run(2, "grants", "order").says("2 conversations: order-12, order-13")
	p.run(0, "grants", "2027")
	p.run(2, "rm", "--conversation", "20270104-1").says("no such conversation")
	if r := p.run(0, "run", "agents.yaml", "go", "--conversation", "20270104-1", "--json").report(); len(r.Messages) != 2 {
		t.Errorf("it joined another conversation: %+v", r.Messages)
	}
}
