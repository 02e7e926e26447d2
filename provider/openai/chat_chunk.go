package openai

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

// A chunk is a whole completion or one event of a stream.
type chunk struct {
	Model   string `json:"model"`
	Choices []struct {
		Index        int            `json:"index"`
		Delta        *delta         `json:"delta"`
		Message      *delta         `json:"message"`
		FinishReason string         `json:"finish_reason"`
		NativeReason string         `json:"native_finish_reason"` // of the provider behind a gateway
		Error        jsontext.Value `json:"error"`
	} `json:"choices"`
	Usage *chatUsage `json:"usage"`
	Groq  struct {
		Usage *chatUsage `json:"usage"`
	} `json:"x_groq"`
	Object      string         `json:"object"`
	Error       jsontext.Value `json:"error"`
	Obfuscation wire.Span      `json:"obfuscation"`
}

type delta struct {
	Content          wire.Span      `json:"content"`
	ReasoningContent wire.Span      `json:"reasoning_content"`
	Reasoning        wire.Span      `json:"reasoning"`
	Details          []wire.Object  `json:"reasoning_details"`
	Refusal          string         `json:"refusal"`
	ToolCalls        []callDelta    `json:"tool_calls"`
	FunctionCall     functionDelta  `json:"function_call"`
	Extra            jsontext.Value `json:"extra_content"`
}

type callDelta struct {
	Index    *int           `json:"index"`
	ID       string         `json:"id"`
	Function functionDelta  `json:"function"`
	Extra    jsontext.Value `json:"extra_content"`
}

type functionDelta struct {
	Name      string    `json:"name"`
	Arguments wire.Span `json:"arguments"` // a string, though some servers send the object
}

type chatUsage struct {
	Prompt            int          `json:"prompt_tokens"`
	Completion        int          `json:"completion_tokens"`
	Total             int          `json:"total_tokens"`
	PromptDetails     tokenDetails `json:"prompt_tokens_details"`
	CompletionDetails tokenDetails `json:"completion_tokens_details"`
	DeepSeekCached    int          `json:"prompt_cache_hit_tokens"`
	MistralCached     int          `json:"num_cached_tokens"`
	Cached            int          `json:"cached_tokens"`
}

func (u *chatUsage) usage() chat.Usage {
	// Some servers count reasoning in the total alone.
	hidden := max(0, u.Total-u.Prompt-u.Completion)
	return chat.Usage{
		InputTokens:      u.Prompt,
		OutputTokens:     u.Completion + hidden,
		CacheReadTokens:  cmp.Or(u.PromptDetails.Cached, u.DeepSeekCached, u.MistralCached, u.Cached),
		CacheWriteTokens: u.PromptDetails.CacheWrite,
		ReasoningTokens:  cmp.Or(u.CompletionDetails.Reasoning, hidden),
	}
}
