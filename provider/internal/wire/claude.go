package wire

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/errand-go/errand/chat"
)

// Claude is a Claude model's version times ten, or zero for any other model.
// Anthropic and Bedrock both serve them.
type Claude int

var claudeName = regexp.MustCompile(`claude-(?:[a-z]+-|v)?(\d)(?:[-.](\d)\b)?`)

// ClaudeVersion reads a model's name. A Claude without a number is taken to be recent.
func ClaudeVersion(model string) Claude {
	m := claudeName.FindStringSubmatch(model)
	switch {
	case m != nil:
		return Claude(10*(m[1][0]-'0') + (m[2] + "0")[0] - '0')
	case strings.Contains(model, "claude"):
		return 50
	}
	return 0
}

// HasFormats reports whether the model can be held to an output schema.
func (c Claude) HasFormats() bool { return c >= 45 }

// Thinking is Claude's setting for reasoning.
type Thinking struct {
	Type   string `json:"type"`
	Budget int    `json:"budget_tokens,omitzero"`
}

// Think returns the thinking, effort and token limit that s asks for.
func (c Claude) Think(s chat.Settings) (t Thinking, effort string, maxTokens int, err error) {
	switch maxTokens = s.MaxTokens; {
	case maxTokens > 0:
	case c >= 37:
		maxTokens = 32000
	case c >= 35 || c == 0:
		maxTokens = 8192
	default:
		maxTokens = 4096
	}
	switch {
	case s.Reasoning == "":
	case s.Reasoning == "none":
		t.Type = "disabled"
	case c >= 46:
		t.Type, effort = "adaptive", s.Reasoning
	default:
		t.Type = "enabled"
		t.Budget, err = Budget(s.Reasoning)
		t.Budget = max(1024, min(t.Budget, maxTokens/2))
	}
	return t, effort, maxTokens, err
}

// Budget returns the tokens that an effort stands for, for models that count reasoning so.
func Budget(effort string) (int, error) {
	tokens, ok := map[string]int{"none": 0, "low": 2048, "medium": 8192, "high": 16000}[effort]
	if !ok {
		return 0, fmt.Errorf("reasoning is %q: want none, low, medium or high", effort)
	}
	return tokens, nil
}
