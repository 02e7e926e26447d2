// Command fantasy measures Fantasy.
package main

import (
	"context"

	"charm.land/fantasy"
	"charm.land/fantasy/providers/openai"

	"github.com/errand-go/errand/bench/workload"
)

func build(s *workload.Spec) workload.Run {
	p := workload.Must(openai.New(openai.WithAPIKey("mock"), openai.WithBaseURL(workload.URL),
		openai.WithHTTPClient(workload.Client)))
	model := workload.Must(p.LanguageModel(context.Background(), s.Model))
	var tools []fantasy.AgentTool
	for _, name := range s.Tools {
		tools = append(tools, fantasy.NewParallelAgentTool(name, workload.Desc,
			func(_ context.Context, a workload.Args, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
				return fantasy.NewTextResponse(s.Tool(a)), nil
			}))
	}
	if s.Child != nil {
		child := build(s.Child)
		tools = append(tools, fantasy.NewParallelAgentTool("child", workload.Desc,
			func(ctx context.Context, t workload.Task, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
				return fantasy.NewTextResponse(workload.Must(child(ctx, t.Request))), nil
			}))
	}
	agent := fantasy.NewAgent(model, fantasy.WithSystemPrompt(workload.System), fantasy.WithTools(tools...))
	return func(ctx context.Context, prompt string) (string, error) {
		if !s.Stream {
			return workload.Must(agent.Generate(ctx, fantasy.AgentCall{Prompt: prompt})).Response.Content.Text(), nil
		}
		call := fantasy.AgentStreamCall{Prompt: prompt, OnTextDelta: func(_, text string) error {
			workload.Delta(text)
			return nil
		}}
		return workload.Must(agent.Stream(ctx, call)).Response.Content.Text(), nil
	}
}

func main() {
	workload.Serial = true // Generate runs tools one at a time; Stream at most five at once
	workload.Main(build)
}
