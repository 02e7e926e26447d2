package errand_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// looping returns an agent with ten tools, whose model makes so many calls on each of so many turns.
func looping(turns, calls int, tool, args string) *errand.Agent {
	type search struct {
		Query string `json:"query"`
		Limit int    `json:"limit"`
	}
	replies := make([]*chat.Reply, turns+1)
	for turn := range turns {
		replies[turn] = new(chat.Reply)
		for i := range calls {
			replies[turn].Parts = append(replies[turn].Parts, chat.Part{
				Kind: chat.KindCall, Call: &chat.Call{ID: fmt.Sprint(turn, "_", i), Name: tool, Args: json.RawMessage(args)},
			})
		}
	}
	replies[turns] = &chat.Reply{Parts: []chat.Part{chat.TextPart("done")}}
	a := &errand.Agent{Name: "worker",
		Model: chat.ModelFunc(func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
			return replies[min(turns, len(req.Messages)/2)], nil
		})}
	a.Limits.Requests, a.Budget.Requests = errand.None, errand.None
	for i := range 10 {
		a.Tools = append(a.Tools,
			errand.NewTool(fmt.Sprint("tool_", i), "", func(context.Context, search) (string, error) { return "found", nil }))
	}
	return a
}

func searching(turns, calls int) *errand.Agent {
	return looping(turns, calls, "tool_0", `{"query":"where is it","limit":5}`)
}

func delegating(n int, mode errand.Mode) *errand.Agent {
	return over(looping(1, n, "task", `{"subagent_type":"worker","description":"find it","mode":"`+string(mode)+`"}`),
		searching(1, 1))
}

// Each pair differs tenfold in size, and should in cost.
func BenchmarkRun(b *testing.B) {
	for _, c := range []struct {
		name  string
		agent *errand.Agent
	}{
		{"short", searching(2, 2)},
		{"turns=1000", searching(1000, 1)}, {"turns=10000", searching(10_000, 1)},
		{"calls=1000", searching(1, 1000)}, {"calls=10000", searching(1, 10_000)},
		{"sync=1000", delegating(1000, errand.Sync)}, {"sync=10000", delegating(10_000, errand.Sync)},
		{"async=1000", delegating(1000, errand.Async)}, {"async=10000", delegating(10_000, errand.Async)},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.ReportAllocs(); b.Loop(); {
				must(c.agent.Run(b.Context(), "go"))
			}
		})
	}
}

// BenchmarkApproveAll suspends a run with a parked call in each of many subagents, and resumes it.
func BenchmarkApproveAll(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		a := delegating(n, errand.Sync)
		a.Subagents[0].Agent.Tools[0].Approval = true
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				r := errand.Runner{Agent: a, Store: new(journal.Memory)}
				res, _ := r.Run(b.Context(), begin)
				decisions := make([]errand.Decision, n)
				for i, p := range res.Pending {
					decisions[i] = errand.Approve(p.ID)
				}
				must(r.Resume(b.Context(), "r", decisions...))
			}
		})
	}
}
