//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

func TestCompactionsAndUnknownCostsAreShown(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone+"\ncontext: {window: 2000}\n", errandtest.Then(func(req *chat.Request) chat.Model {
		if strings.Contains(req.Messages[len(req.Messages)-1].Text(), "Write a summary") {
			return errandtest.Say("In short.")
		}
		return errandtest.Say(strings.Repeat("So it is. ", 250))
	}))
	turn := func(flags ...string) *process {
		return p.run(0, append([]string{"run", "agents.yaml", "And?", "--conversation", "c"}, flags...)...)
	}
	for range 3 {
		turn()
	}
	turn().says("compacted from about")
	contains(t, turn("--json", "--compact").stdout.String(), `"cost":null`, `"unpriced":2`, `"injected":true`)
	last := p.runs()[0].Run
	contains(t, p.run(0, "show", last).stdout.String(), "1 compaction", "cost unknown")
	contains(t, p.run(0, "show", last, "--requests").stdout.String(), ", for a summary", "In short.")
}
