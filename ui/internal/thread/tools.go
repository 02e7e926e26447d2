package thread

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/ui/internal/public"
)

const maxToolBytes = 256 << 10

// WithClientTools returns a runner whose agent also has the client's tools that a run's labels name.
func WithClientTools(runner *errand.Runner, labels map[string]string) *errand.Runner {
	var tools []public.Tool
	if json.Unmarshal([]byte(labels[labelTools]), &tools) != nil {
		return runner
	}
	r, agent := *runner, *runner.Agent
	agent.Tools, r.Agent = slices.Concat(agent.Tools, deferred(tools)), &agent
	return &r
}

func deferred(declared []public.Tool) (tools []errand.Tool) {
	for _, t := range declared {
		if schema := string(t.Parameters); schema == "null" || schema == "{}" {
			t.Parameters = nil
		}
		tools = append(tools, errand.RawTool(t.Name, t.Description, t.Parameters, nil))
	}
	return tools
}

// toolsLabel checks a client's tools, on an agent that has nothing private, and encodes them.
func (s *Service) toolsLabel(ctx context.Context, tools []public.Tool) (string, error) {
	data, err := json.Marshal(tools)
	if err != nil || len(data) > maxToolBytes {
		return "", public.Bad("the client's tools are over the limit of %d bytes", maxToolBytes)
	}
	for _, t := range tools {
		if slices.ContainsFunc(s.runner.Agent.Tools, func(own errand.Tool) bool { return own.Name == t.Name }) {
			return "", public.Bad("the client's tool %q has the name of one of the agent's", t.Name)
		}
	}
	unasked := chat.ModelFunc(func(context.Context, *chat.Request) (*chat.Reply, error) {
		return nil, errors.ErrUnsupported
	})
	client := &errand.Agent{Name: "client", Model: unasked, Tools: deferred(tools)}
	if len(s.runner.Agent.Subagents) > 0 { // so that the names of the built-in tools are taken
		client.Subagents = []errand.Subagent{{Agent: &errand.Agent{Name: "subagent"}}}
	}
	if err := client.Check(ctx); err != nil {
		return "", public.Bad("%v", err)
	}
	return string(data), nil
}
