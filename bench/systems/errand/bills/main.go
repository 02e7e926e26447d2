// Command bills runs errand on a workload whose bill is compared.
package main

import (
	"context"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/bench/workload"
	"github.com/errand-go/errand/provider/anthropic"
)

func main() {
	b := workload.ReadBill()
	fetch := errand.NewTool("fetch", workload.Desc,
		func(context.Context, workload.Fetch) (string, error) { return b.Result, nil })
	fetch.Idempotent = true
	agent := &errand.Agent{
		Name: "worker", Description: "Works", Instructions: b.Rules, Tools: []errand.Tool{fetch},
		Model:   anthropic.Config{BaseURL: b.URL, APIKey: "fake"}.Model(workload.Claude),
		Context: errand.Context{Window: workload.Window}, Limits: errand.Limits{Requests: errand.None},
	}
	if !b.Job {
		workers := []errand.Subagent{{Agent: agent}}
		agent = &errand.Agent{Instructions: workload.System, Model: agent.Model, Subagents: workers}
	}
	workload.Must(agent.Run(context.Background(), workload.Prompt))
}
