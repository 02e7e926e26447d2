package stats_test

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	. "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/stats"
)

// team has a tool that fails, one that is slow, a rate limit, and a subagent that crashes.
func team() *errand.Agent {
	tool := func(name string, err error) errand.Tool {
		return errand.NewTool(name, "", func(context.Context, struct{}) (string, error) {
			time.Sleep(2 * time.Second)
			return "fine", err
		})
	}
	million := Give(chat.Reply{Usage: chat.Usage{InputTokens: 1e6}})
	clerk := &errand.Agent{
		Name: "clerk", Model: Together(million, Call("boom", "{}")), Prices: &errand.Prices{Input: 1},
		Tools: []errand.Tool{tool("boom", errors.New("disk on fire"))},
	}
	return &errand.Agent{
		Name: "lead", Prices: &errand.Prices{Input: 2}, Subagents: []errand.Subagent{{Agent: clerk}},
		Tools: []errand.Tool{tool("slow", nil), tool("find", errand.Fail("not found"))},
		Model: Script(
			InOrder(Status(429), Together(million, Call("slow", "{}"), Call("find", "{}"), Delegate("clerk", "go"))),
			Together(million, Say("done"))),
	}
}

func run(t testing.TB, store journal.Store, user string) *errand.Result {
	runner := &errand.Runner{Agent: team(), Store: store, Logger: slog.New(slog.DiscardHandler)}
	res, err := runner.Run(t.Context(), errand.Input{Prompt: "go", Labels: map[string]string{"user": user}})
	if err != nil {
		t.Fatal(err)
	}
	return res
}

func TestFailuresAndCostAreCountedByAgentToolAndPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(journal.Memory)
		one := run(t, store, "ann")
		time.Sleep(48 * time.Hour)
		run(t, store, "ann")
		run(t, store, "bob")
		report, err := stats.Read(t.Context(), store, journal.Filter{Labels: map[string]string{"user": "ann"}}, 24*time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		if report.Runs != 2 || report.Statuses[journal.Completed] != 2 || math.Abs(report.Usage.Cost-10) > 1e-9 {
			t.Errorf("%+v", report.Table)
		}
		clerk, lead := report.Agents[0], report.Agents[1]
		if clerk.Agent != "lead/clerk" || clerk.Tasks != 2 || clerk.Failed != 2 || clerk.Usage.Cost != 2 ||
			clerk.LastError != "tool 'boom': disk on fire" || lead.Failed != 0 || lead.FailedRequests != 2 {
			t.Errorf("%+v", report.Agents)
		}
		want := map[string]int{"boom": 2, "find": 2, "task": 2, "slow": 0}
		for _, tool := range report.Tools {
			if tool.Calls != 2 || tool.Failed != want[tool.Tool] || tool.Tool == "slow" && tool.Seconds != 4 {
				t.Errorf("%+v", tool)
			}
		}
		if len(report.Tools) != 4 || report.Tools[3].Tool != "slow" {
			t.Errorf("%+v", report.Tools)
		}
		if len(report.Periods) != 2 || report.Periods[1].Start.Sub(report.Periods[0].Start) != 48*time.Hour {
			t.Fatalf("%+v", report.Periods)
		}
		if first := report.Periods[0]; first.Runs != 1 || first.Usage != one.Usage {
			t.Errorf("the first day has %+v, and its run %+v", first.Usage, one.Usage)
		}
	})
}

// damaged loses an event of one run.
type damaged struct {
	journal.Store
	run string
}

func (d damaged) Events(ctx context.Context, run string, after int) ([]journal.Event, error) {
	events, err := d.Store.Events(ctx, run, after)
	if run == d.run {
		events = append(events[:5:5], events[6:]...)
	}
	return events, err
}

func TestADamagedRunIsNamedAndNotCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(journal.Memory)
		bad, good := run(t, store, "ann"), run(t, store, "bob")
		report, err := stats.Read(t.Context(), damaged{store, bad.Run}, journal.Filter{}, 0)
		if err != nil || report.Runs != 1 || report.Usage != good.Usage || len(report.Unread) != 1 ||
			report.Unread[0] != bad.Run || report.Periods != nil {
			t.Errorf("%v: %+v", err, report)
		}
	})
}
