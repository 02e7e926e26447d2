package errand

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/errand-go/errand/journal"
)

// A run with [Input.Each] is that of a ready-made plan. A label says so, since any process that has
// the agent must be able to resume it.

// encodeEach makes the prompts the Value, and labels the run.
func (in *Input) encodeEach() error {
	blank := slices.IndexFunc(in.Each, func(prompt string) bool { return strings.TrimSpace(prompt) == "" })
	switch {
	case in.Prompt != "" || in.Value != nil || len(in.Files)+len(in.History) > 0 || in.Continue != nil:
		return errors.New("a run with Each takes no other prompt, files or history")
	case blank >= 0:
		return fmt.Errorf("item %d of Each is empty", blank+1)
	}
	labels := map[string]string{journal.EachLabel: "true"}
	maps.Copy(labels, in.Labels)
	in.Value, in.Labels = in.Each, labels
	return nil
}

// agentFor returns the root of a run with the given labels.
func (r *Runner) agentFor(labels map[string]string) *Agent {
	if r.Agent == nil || labels[journal.EachLabel] == "" {
		return r.Agent
	}
	agent := *r.Agent
	agent.Name, agent.Budget = agent.name(), Budget{}
	plan := NewPlan(agent.Name, func(ctx context.Context, prompts []string) (string, error) {
		return runEach(ctx, &agent, prompts)
	})
	plan.Budget, plan.Subagents = r.Agent.Budget, []Subagent{{Agent: &agent}}
	return plan
}

// runEach maps over the numbers of the prompts, so that those are not stored once more.
func runEach(ctx context.Context, agent *Agent, prompts []string) (string, error) {
	numbers := make([]int, len(prompts))
	for i := range numbers {
		numbers[i] = i + 1
	}
	items, err := Map(ctx, "item", numbers, 0, func(ctx context.Context, n int) (string, error) {
		res, err := agent.Run(ctx, prompts[n-1])
		return res.Output, err
	})
	completed := slices.DeleteFunc(items, func(item Item[string]) bool { return item.Err != nil })
	return fmt.Sprintf("%d of %d items completed.", len(completed), len(prompts)), err
}
