package replay_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

// shapes make an agent whose run has about so many events.
var shapes = []struct {
	name  string
	agent func(events int) *errand.Agent
}{
	{"turns", func(events int) *errand.Agent { return looping(events/4, false) }},
	{"approvals", func(events int) *errand.Agent { return looping(events/11, true) }},
	{"subagents", func(events int) *errand.Agent {
		calls := make([]chat.Model, events/11)
		for i := range calls {
			calls[i] = et.Delegate("worker", fmt.Sprint("Do part ", i))
		}
		lead, worker := looping(0, false), looping(1, false)
		worker.Name, lead.Model = "worker", et.Script(et.Together(calls...), et.Say("done"))
		lead.Subagents = []errand.Subagent{{Agent: worker}}
		return lead
	}},
}

// looping returns an agent that calls a tool on each of so many turns.
func looping(turns int, approval bool) *errand.Agent {
	read := errand.NewTool(
		"read",
		"Reads a page",
		func(context.Context, order) (string, error) { return strings.Repeat("text ", 100), nil },
	)
	read.Approval = approval
	a := &errand.Agent{Instructions: "Read it all.", Tools: []errand.Tool{read}}
	a.Limits.Requests, a.Budget.Requests = errand.None, errand.None
	a.Model = chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		n := len(req.Messages) / 2
		if n >= turns {
			return et.Say("done").Reply(ctx, req)
		}
		call := &chat.Call{ID: fmt.Sprint("call_", n), Name: "read", Args: fmt.Appendf(nil, `{"order":%d}`, n)}
		return &chat.Reply{Parts: []chat.Part{{Kind: chat.KindCall, Call: call}}}, nil
	})
	return a
}

// recordInSession is like record, with an approver, since to resume reads the whole journal.
func recordInSession(b *testing.B, agent *errand.Agent) *replay.Recording {
	runner := &errand.Runner{Agent: agent, Store: new(journal.Memory)}
	runner.Approver = func(_ context.Context, p errand.Pending) errand.Decision { return errand.Approve(p.ID) }
	res, err := runner.Run(b.Context(), errand.Input{Prompt: "go"})
	if err != nil {
		b.Fatal(err)
	}
	return export(b, runner.Store, res.Run)
}

func BenchmarkReplay(b *testing.B) {
	for _, shape := range shapes {
		for _, events := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(shape.name, "/", events), func(b *testing.B) {
				agent := shape.agent(events)
				rec := recordInSession(b, agent)
				for b.Loop() {
					if d := differenceOf(b, agent, rec); d != nil {
						b.Fatal(d)
					}
				}
				b.ReportMetric(float64(len(rec.Events())), "events")
			})
		}
	}
}

// compacting returns an agent that reads so many pages of 4 KB, in a window that holds some 25 of them.
func compacting(pages int) *errand.Agent {
	a, n := looping(0, false), 0
	a.Context.Window = 32_000
	a.Tools[0] = errand.NewTool("read", "Reads a page", func(context.Context, order) (string, error) {
		return strings.Repeat("text ", 800), nil
	})
	a.Model = chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		if req.Compacting || n == pages {
			return et.Say("I have read the pages so far.").Reply(ctx, req)
		}
		n++
		return et.Call("read", order{n}).Reply(ctx, req)
	})
	return a
}

func BenchmarkDrill(b *testing.B) {
	for _, run := range []struct {
		name  string
		agent func(size int) *errand.Agent
		size  int
	}{ // all but the last have about 200 steps
		{"turns", shapes[0].agent, 400},
		{"approvals", shapes[1].agent, 750},
		{"subagents", shapes[2].agent, 550},
		{"compactions", compacting, 100},
		{"170 calls and compactions", compacting, 170},
	} {
		b.Run(run.name, func(b *testing.B) {
			agent := run.agent(run.size)
			rec, steps := recordInSession(b, agent), 0
			var findings []replay.Finding
			for b.Loop() {
				var err error
				if findings, err = replay.Drill(b.Context(), agent, rec); err != nil {
					b.Fatal(err)
				}
			}
			for _, e := range rec.Events() {
				if machine.IsStep(&e) {
					steps++
				}
			}
			b.ReportMetric(float64(steps), "steps")
			b.ReportMetric(float64(len(findings)), "findings")
		})
	}
}

func BenchmarkFile(b *testing.B) {
	rec := recordInSession(b, looping(2500, false))
	text := textOf(b, rec)
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			if _, err := rec.WriteTo(io.Discard); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			if _, err := replay.Read(strings.NewReader(text)); err != nil {
				b.Fatal(err)
			}
		}
	})
}
