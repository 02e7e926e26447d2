// Command eino measures Eino's ADK.
package main

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/schema"

	"github.com/errand-go/errand/bench/workload"
)

func agent(s *workload.Spec) adk.Agent {
	ctx := context.Background()
	cfg := &adk.ChatModelAgentConfig{
		Name: s.Model, Description: workload.Desc, Instruction: workload.System, MaxIterations: 200,
	}
	cfg.Model = workload.Must(openai.NewChatModel(ctx, &openai.ChatModelConfig{
		APIKey: "mock", BaseURL: workload.URL, HTTPClient: workload.Client, Model: s.Model,
	}))
	for _, name := range s.Tools {
		cfg.ToolsConfig.Tools = append(cfg.ToolsConfig.Tools, workload.Must(utils.InferTool(name, workload.Desc,
			func(_ context.Context, a workload.Args) (string, error) { return s.Tool(a), nil })))
	}
	if s.Child != nil {
		cfg.ToolsConfig.Tools = append(cfg.ToolsConfig.Tools, adk.NewAgentTool(ctx, agent(s.Child)))
	}
	return workload.Must(adk.NewChatModelAgent(ctx, cfg))
}

func main() {
	workload.Main(func(s *workload.Spec) workload.Run {
		runner := adk.NewRunner(context.Background(), adk.RunnerConfig{Agent: agent(s), EnableStreaming: s.Stream})
		return func(ctx context.Context, prompt string) (last string, _ error) {
			for it := runner.Query(ctx, prompt); ; {
				ev, ok := it.Next()
				if !ok {
					return last, nil
				}
				if ev.Err != nil {
					return "", ev.Err
				}
				out := ev.Output.MessageOutput
				if !out.IsStreaming {
					last = out.Message.Content
					continue
				}
				var text strings.Builder
				for {
					m, err := out.MessageStream.Recv()
					if errors.Is(err, io.EOF) {
						break
					} else if err != nil {
						return "", err
					}
					if out.Role == schema.Assistant {
						workload.Delta(m.Content)
					}
					text.WriteString(m.Content)
				}
				out.MessageStream.Close()
				last = text.String()
			}
		}
	})
}
