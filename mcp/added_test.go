package mcp_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/mcptest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/mcp"
)

func growing(t *testing.T, test func(t *testing.T, set *mcp.Toolset, forgets bool)) {
	t.Run("stdio", func(t *testing.T) {
		f := overStdio(t)
		f.Env["TEST_SERVER"] = "growing"
		test(t, f.Toolset, true)
	})
	t.Run("http", func(t *testing.T) { test(t, served(t, mcptest.Growing(func(string) {}), true), false) })
	t.Run("stateless", func(t *testing.T) { test(t, served(t, mcptest.Growing(func(string) {}), false), false) })
}

// enable gives the word of the change time to arrive, as a real model's latency does, however busy the machine is.
var enable = []chat.Model{calls("enable"), before(func() { time.Sleep(300 * time.Millisecond) }, calls("enable"))}

func offers(req *chat.Request, tool string) bool {
	return slices.ContainsFunc(req.Tools, func(spec chat.ToolSpec) bool { return spec.Name == "test__"+tool })
}

func TestInstructionsOfAServerFollowTheAgents(t *testing.T) {
	growing(t, func(t *testing.T, set *mcp.Toolset, _ bool) {
		agent := agentWith(set)
		agent.Instructions = "Be brief."
		if _, err := agent.Run(t.Context(), "go"); err != nil {
			t.Fatal(err)
		}
		has(t, agent.Model.(*errandtest.Model).Requests()[0].Instructions, "Be brief.\n\nThe MCP server 'test'",
			"\nDates are DD.MM.")
	})
}

func TestAddedToolsAreOfferedWithTheirSettingsAndOutlastARestart(t *testing.T) {
	growing(t, func(t *testing.T, set *mcp.Toolset, forgets bool) {
		set.Approval = []string{"*pay"}
		agent := agentWith(set, append(slices.Clip(enable), calls("extra_read"), calls("extra_pay"))...)
		r := &errand.Runner{Agent: agent, Store: new(journal.Memory)}
		res, err := r.Run(t.Context(), goOn)
		if !errors.As(err, new(*errand.Suspended)) || res.Pending[0].Tool != "test__extra_pay" {
			t.Fatal(err)
		}
		res, err = r.Resume(t.Context(), res.Run, errand.Approve(res.Pending[0].ID)) // with a new connection
		if err != nil {
			t.Fatal(err)
		}
		is(t, res.Messages[6].Results()[0], chat.Success, "did extra.read")
		if paid := res.Messages[8].Results()[0]; forgets {
			is(t, paid, chat.Failed, "unknown tool")
		} else {
			is(t, paid, chat.Success, "did extra.pay")
		}
		requests := agent.Model.(*errandtest.Model).Requests()
		if offers(requests[0], "extra_read") || !offers(requests[2], "extra_read") ||
			!reflect.DeepEqual(requests[3].Tools, requests[4].Tools) {
			t.Errorf("the tools were %s, then %s, and after the restart %s", requests[0].Tools, requests[2].Tools,
				requests[4].Tools)
		}
	})
}

func TestAddedToolsReachOnlyTheAgentsThatHaveTheirServer(t *testing.T) {
	set := served(t, mcptest.Growing(func(string) {}), false)
	lead := agentWith(set, append(slices.Clip(enable), errandtest.Together(errandtest.Delegate("same", "go"),
		errandtest.Delegate("namesake", "go"), errandtest.Delegate("wrapped", "go")))...)
	for name, its := range map[string]errand.Toolset{
		"same": set, "namesake": served(t, serverWith(nil), false), "wrapped": struct{ *mcp.Toolset }{set},
	} {
		sub := agentWith(its)
		sub.Name = name
		lead.Subagents = append(lead.Subagents, errand.Subagent{Agent: sub})
	}
	if _, err := lead.Run(t.Context(), "go"); err != nil {
		t.Fatal(err)
	}
	for _, sub := range lead.Subagents {
		if got := offers(sub.Agent.Model.(*errandtest.Model).Requests()[0], "extra_pay"); got != (sub.Agent.Name == "same") {
			t.Errorf("%s is offered the tool: %v", sub.Agent.Name, got)
		}
	}
}

func TestExcludedToolStaysHiddenWhenItIsAdded(t *testing.T) {
	set := served(t, mcptest.Growing(func(string) {}), false)
	set.Exclude = []string{"*pay"}
	r := results(t, set, append(slices.Clip(enable), calls("extra_read"), calls("extra_pay"))...)
	is(t, r[2], chat.Success)
	is(t, r[3], chat.Failed, "test__extra_read")
}
