// Command genkit measures Genkit.
package main

import (
	"context"
	"sync"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/firebase/genkit/go/plugins/compat_oai"
	"github.com/openai/openai-go/option"

	"github.com/errand-go/errand/bench/workload"
)

var instance = sync.OnceValue(func() *genkit.Genkit {
	return genkit.Init(context.Background(), genkit.WithPlugins(&compat_oai.OpenAICompatible{
		Provider: "mock", APIKey: "mock", BaseURL: workload.URL, Opts: []option.RequestOption{
			option.WithHTTPClient(workload.Client),
		}}))
})

func build(s *workload.Spec) workload.Run {
	g, model := instance(), "mock/"+s.Model
	var tools []ai.ToolRef
	for _, name := range s.Tools {
		tools = append(tools, genkit.DefineTool(g, name, workload.Desc,
			func(_ *ai.ToolContext, a workload.Args) (string, error) { return s.Tool(a), nil }))
	}
	if s.Child != nil {
		child := build(s.Child)
		tools = append(tools, genkit.DefineTool(g, "child", workload.Desc,
			func(ctx *ai.ToolContext, t workload.Task) (string, error) { return child(ctx, t.Request) }))
	}
	genkit.LookupModel(g, model) // resolve once, before any concurrent use
	return func(ctx context.Context, prompt string) (string, error) {
		opts := []ai.GenerateOption{
			ai.WithModelName(model), ai.WithSystem(workload.System), ai.WithPrompt(prompt), ai.WithTools(tools...),
			ai.WithMaxTurns(200),
		}
		if s.Stream {
			opts = append(opts, ai.WithStreaming(func(_ context.Context, c *ai.ModelResponseChunk) error {
				if len(c.Content) > 0 && c.Content[0].IsText() {
					workload.Delta(c.Content[0].Text)
				}
				return nil
			}))
		}
		return genkit.GenerateText(ctx, g, opts...)
	}
}

func main() { workload.Main(build) }
