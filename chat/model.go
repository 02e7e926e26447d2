package chat

import (
	"context"
	"encoding/json"
)

// A Model answers requests. It must be safe for concurrent use, and makes one attempt
// for each call: retries belong to the caller. It reports a provider's failures as [*Error].
//
// A Model may also implement [Checker], [Describer], and [fmt.Stringer] to give its name as "provider:model".
type Model interface {
	Reply(ctx context.Context, req *Request) (*Reply, error)
}

// ModelFunc makes a function a [Model].
type ModelFunc func(ctx context.Context, req *Request) (*Reply, error)

// Reply calls f.
func (f ModelFunc) Reply(ctx context.Context, req *Request) (*Reply, error) { return f(ctx, req) }

// A Checker is a [Model] that can find mistakes in its setup, such as a missing key,
// without sending a request. Check is called before every run, so it should be cheap.
type Checker interface {
	Check() error
}

// A Request asks a model for the next message. Its slices are shared with other requests:
// replace them rather than change them.
type Request struct {
	Instructions string
	Messages     []Message
	Tools        []ToolSpec
	// Output, if set, is the JSON Schema that a final answer must match.
	Output   json.RawMessage
	Settings Settings
	// OnDelta, if set, asks for a streamed reply. It is called in order, from one
	// goroutine at a time, and not after Reply has returned.
	OnDelta func(Delta)
	// Compacting marks a request for the summary of a history that is being compacted.
	Compacting bool
	// Memo, if set, is shared by the requests of one conversation.
	Memo *Memo
}

// A ToolSpec declares a tool to a model.
type ToolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"` // compact JSON Schema of an object
}

// Settings tune a request. What is unset is left to the provider.
type Settings struct {
	MaxTokens   int      `json:"max_tokens,omitzero"`
	Temperature *float64 `json:"temperature,omitempty"`
	TopP        *float64 `json:"top_p,omitempty"`
	Stop        []string `json:"stop,omitempty"`
	// Reasoning is the effort to spend on it: "none", "minimal", "low", "medium", "high", "xhigh" or "max".
	// A model that is known not to take it is sent the nearest that it does.
	Reasoning string `json:"reasoning,omitempty"`
	// Extra is a JSON object whose members are added to the provider's request body.
	Extra json.RawMessage `json:"extra,omitempty"`
}

// A Delta is a piece of a reply that is still being written.
type Delta struct {
	Kind Kind // KindText or KindReasoning
	Text string
}

// A Reply is a model's whole answer to one request.
type Reply struct {
	Parts []Part `json:"parts,omitempty"`
	Stop  Stop   `json:"stop,omitempty"`
	// Detail is the provider's own reason for stopping, or its words on a refused or malformed reply.
	Detail string `json:"detail,omitempty"`
	Model  string `json:"model,omitempty"` // as the provider names it
	Usage  Usage  `json:"usage,omitzero"`
	// Fallbacks lists the models that were asked after the first, in order. The last of them answered.
	Fallbacks []Share `json:"fallbacks,omitempty"`
}

// Message returns the reply as a message of the assistant.
func (r *Reply) Message() Message { return Message{Role: Assistant, Parts: r.Parts} }

// Stop says why a reply ended. Whether it has calls is read from its parts.
type Stop string

// The reasons to stop.
const (
	Done      Stop = ""          // the model finished its turn
	CutOff    Stop = "cut_off"   // a token limit was reached
	Refused   Stop = "refused"   // the model declined, or a filter stopped the prompt or the reply
	Malformed Stop = "malformed" // the provider could not parse what the model wrote
	Paused    Stop = "paused"    // the provider wants the history sent again to go on
	// Unfinished is for any reason that is not known to mean success.
	Unfinished Stop = "unfinished"
)

// Usage counts what was spent. A [Model] fills in the tokens.
type Usage struct {
	Requests         int     `json:"requests,omitzero"`
	ToolCalls        int     `json:"tool_calls,omitzero"`
	InputTokens      int     `json:"input_tokens,omitzero"`  // cache reads and writes included
	OutputTokens     int     `json:"output_tokens,omitzero"` // reasoning included
	CacheReadTokens  int     `json:"cache_read_tokens,omitzero"`
	CacheWriteTokens int     `json:"cache_write_tokens,omitzero"`
	ReasoningTokens  int     `json:"reasoning_tokens,omitzero"`
	Cost             float64 `json:"cost,omitzero"` // in dollars, or at the prices that the agent was given
	// Unpriced counts the requests that Cost leaves out, since their model's prices are unknown.
	Unpriced int `json:"unpriced,omitzero"`
	// Estimated counts the requests whose tokens are estimates, since the server reported none.
	Estimated int `json:"estimated,omitzero"`
}

// Add adds v to u.
func (u *Usage) Add(v Usage) {
	u.Requests += v.Requests
	u.ToolCalls += v.ToolCalls
	u.InputTokens += v.InputTokens
	u.OutputTokens += v.OutputTokens
	u.CacheReadTokens += v.CacheReadTokens
	u.CacheWriteTokens += v.CacheWriteTokens
	u.ReasoningTokens += v.ReasoningTokens
	u.Cost += v.Cost
	u.Unpriced += v.Unpriced
	u.Estimated += v.Estimated
}
