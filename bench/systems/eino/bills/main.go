// Command bills runs Eino's ADK on a workload whose bill is compared.
package main

import (
	"context"

	"github.com/cloudwego/eino-ext/components/model/claude"
	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/adk/middlewares/reduction"
	"github.com/cloudwego/eino/adk/middlewares/summarization"
	"github.com/cloudwego/eino/components/tool/utils"

	"github.com/errand-go/errand/bench/workload"
)

func main() {
	ctx, b := context.Background(), workload.ReadBill()
	model := workload.Must(claude.NewChatModel(ctx, &claude.Config{
		APIKey: "fake", BaseURL: &b.URL, Model: workload.Claude, MaxTokens: 4096, AutoCacheControl: &claude.CacheControl{},
	}))
	config := &adk.ChatModelAgentConfig{
		Name: "worker", Description: "Works", Instruction: b.Rules, Model: model, MaxIterations: 2 * workload.JobCalls,
	}
	config.ToolsConfig.Tools = append(config.ToolsConfig.Tools, workload.Must(utils.InferTool("fetch", workload.Desc,
		func(context.Context, workload.Fetch) (string, error) { return b.Result, nil })))
	switch b.Strategy {
	case "summarize":
		config.Handlers = append(config.Handlers, workload.Must(summarization.New(ctx, &summarization.Config{
			Model: model, Trigger: &summarization.TriggerCondition{ContextTokens: workload.Threshold},
		})))
	case "clear":
		config.Handlers = append(config.Handlers, workload.Must(reduction.New(ctx, &reduction.Config{
			SkipTruncation: true, MaxTokensForClear: workload.Threshold,
		})))
	}
	if !b.Job {
		worker := adk.NewAgentTool(ctx, workload.Must(adk.NewChatModelAgent(ctx, config)))
		config = &adk.ChatModelAgentConfig{Name: "lead", Description: "Leads", Instruction: workload.System, Model: model}
		config.ToolsConfig.Tools = append(config.ToolsConfig.Tools, worker)
	}
	runner := adk.NewRunner(ctx, adk.RunnerConfig{Agent: workload.Must(adk.NewChatModelAgent(ctx, config))})
	for events := runner.Query(ctx, workload.Prompt); ; {
		event, more := events.Next()
		if !more {
			return
		}
		workload.Check(event.Err)
	}
}
