package wire

import (
	"fmt"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
)

// Thinking is Claude's setting for reasoning.
type Thinking struct {
	Type   string `json:"type"`
	Budget int    `json:"budget_tokens,omitzero"`
}

const leastBudget = 1024

// Think returns the thinking and effort that s asks of a Claude, which Anthropic and Bedrock both serve.
func Think(model catalog.Entry, s chat.Settings) (t Thinking, effort string, err error) {
	switch effort = model.Effort(s.Reasoning); {
	case effort == "":
		return t, "", nil
	case effort == "none" && model.Has(catalog.BetweenTools):
		return Thinking{Type: "between_tools"}, "", nil
	case effort == "none":
		return Thinking{Type: "disabled"}, "", nil
	case model.Family == catalog.Claude && !model.Has(catalog.ReasoningBudget):
		if effort == "minimal" { // the API has no such level
			effort = "low"
		}
		return Thinking{Type: "adaptive"}, effort, nil
	case s.MaxTokens <= leastBudget: // a budget must be below the limit
		return t, "", nil
	}
	budget, err := Budget(effort)
	return Thinking{Type: "enabled", Budget: max(leastBudget, min(budget, s.MaxTokens/2))}, "", err
}

var budgets = map[string]int{
	"none": 0, "minimal": leastBudget, "low": 2048, "medium": 8192, "high": 16000, "xhigh": 24000, "max": 24576,
}

// Budget returns the tokens that an effort stands for, for models that count reasoning so.
func Budget(effort string) (int, error) {
	tokens, ok := budgets[effort]
	if !ok {
		return 0, fmt.Errorf("reasoning is %q: want one of %s", effort, strings.Join(catalog.Efforts, ", "))
	}
	return tokens, nil
}
