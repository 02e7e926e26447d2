// Command errand measures errand, through its public API. With $BENCH_SQLITE set, runs are kept there.
package main

import (
	"context"
	"errors"
	"os"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/bench/workload"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/provider/openai"
	"github.com/errand-go/errand/store/sqlite"
)

// agent leaves every setting at its default but the request limits, which W2 and W3 would pass.
func agent(s *workload.Spec) *errand.Agent {
	a := &errand.Agent{Name: s.Model, Description: workload.Desc, Instructions: workload.System}
	a.Limits.Requests, a.Budget.Requests = 200, errand.None
	model := s.Model
	for _, name := range s.Tools {
		a.Tools = append(a.Tools, errand.NewTool(name, workload.Desc,
			func(_ context.Context, in workload.Args) (string, error) { return s.Tool(in), nil }))
	}
	if s.Child != nil {
		model, a.Subagents = model+"-task", []errand.Subagent{{Agent: agent(s.Child)}}
	}
	a.Model = openai.Config{BaseURL: workload.URL, APIKey: "mock", HTTPClient: workload.Client}.Chat(model)
	switch s.Hold {
	case "blocked":
		a.Budget.Concurrency = errand.None
	case "queued":
		a.Budget.Concurrency = 1
	case "suspended":
		a.Subagents[0].Agent.Tools[0].Approval = true
	}
	return a
}

var suspended *errand.Suspended // kept, as a program that means to resume it would

func main() {
	workload.Main(func(s *workload.Spec) workload.Run {
		runner := &errand.Runner{Agent: agent(s), Stream: s.Stream}
		if path := os.Getenv("BENCH_SQLITE"); path != "" {
			runner.Store = workload.Must(sqlite.Open(context.Background(), path))
		}
		return func(ctx context.Context, prompt string) (string, error) {
			run := workload.Must(runner.Start(ctx, errand.Input{Prompt: prompt}))
			if s.Stream {
				for e, err := range run.Events(ctx, 0) {
					workload.Check(err)
					if e.Kind == journal.Streamed {
						workload.Delta(e.Delta.Text)
					}
				}
			}
			res, err := run.Wait()
			if s.Hold == "suspended" && errors.As(err, &suspended) {
				return "", nil
			}
			return res.Output, err
		}
	})
}
