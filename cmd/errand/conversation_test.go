//go:build unix

package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand/errandtest"
)

func TestAConversationFromItsFirstTurnToItsRemoval(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone, errandtest.Script(errandtest.Say("First \x1b[2J"), errandtest.Say("Second")))
	first := p.run(0, "run", "agents.yaml", "Größe?", "--conversation", "c", "--label", "user=1,2", "--json").report().Run
	second := p.run(0, "run", "agents.yaml", "more", "--conversation", "c", "--json").report()
	contains(t, second.Output, "Second")
	other := p.run(0, "run", "agents.yaml", "other", "--json").report().Run
	p.run(2, "run", "agents.yaml", "x", "--conversation", "c", "--label", "user=3").says("another value")
	p.run(2, "run", "agents.yaml", "x", "--label", "errand.file=/x").says("errand's own")
	p.run(2, "run", "agents.yaml", "x", "--conversation", "").says("--conversation is empty")

	for flags, want := range map[string][]string{
		"--conversation c":              {second.Run, first},
		"--label user=1,2 --limit 1":    {second.Run},
		"--before " + second.Run:        {first},
		"--search GRÖ":                  {first},
		"--search first --since 1d":     {other, first},
		"--status failed":               {},
		"--status completed --since 0s": {},
	} {
		var listed []report
		err := json.Unmarshal(p.run(0, strings.Fields("runs --json "+flags)...).stdout.Bytes(), &listed)
		if err != nil || !slices.EqualFunc(listed, want, func(r report, id string) bool { return r.Run == id }) {
			t.Errorf("runs %s lists %+v, want %v: %v", flags, listed, want, err)
		}
	}
	p.run(2, "runs", "--status", "done").says("one of running")

	contains(t, p.run(0, "show", second.Run, "--requests", "--json").stdout.String(), `"task":"root"`,
		`"model":"openai-chat:test"`, `"tools":[]`, "Größe?", "more")
	if shown := p.run(0, "show", second.Run, "--requests").stdout.String(); !strings.Contains(shown, "user: more") ||
		strings.Contains(shown, "\x1b") {
		t.Errorf("the requests are shown as %q", shown)
	}

	p.run(2, "rm", first).says("errand rm --conversation c")
	p.run(2, "rm").says("say what to remove")
	p.run(2, "rm", "--conversation", "", "--older-than", "0s").says("is empty")
	p.run(2, "rm", "--store", "", "--older-than", "0s").says("is empty")
	p.run(2, "rm", "--conversation", "d").says("no such conversation")
	p.run(0, "rm", "--older-than", "1h").says("removed: 0")
	p.run(0, "rm", "--label", "user=1,2").says("removed: 2")
	if left := p.runs(); len(left) != 1 || left[0].Run != other {
		t.Errorf("what is left is %+v", left)
	}
}
