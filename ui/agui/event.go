package agui

import (
	"encoding/json"
	"time"

	"github.com/errand-go/errand/ui/internal/public"
)

// The sizes of events, in bytes.
const (
	maxEvent   = 8 << 20 // a little less than the official client buffers
	usualEvent = 100
)

type event struct {
	Type            string `json:"type"`
	ThreadID        string `json:"threadId,omitempty"`
	RunID           string `json:"runId,omitempty"`
	ProtocolVersion string `json:"protocolVersion,omitempty"`

	SubagentRunID       string `json:"subagentRunId,omitempty"`
	ParentSubagentRunID string `json:"parentSubagentRunId,omitempty"`
	ParentToolCallID    string `json:"parentToolCallId,omitempty"`
	Name                string `json:"name,omitempty"`
	Description         string `json:"description,omitempty"`

	MessageID       string          `json:"messageId,omitempty"`
	ParentMessageID string          `json:"parentMessageId,omitempty"`
	Role            string          `json:"role,omitempty"`
	ToolCallID      string          `json:"toolCallId,omitempty"`
	ToolCallName    *string         `json:"toolCallName,omitempty"`
	Delta           string          `json:"delta,omitempty"`
	Content         json.RawMessage `json:"content,omitempty"`
	Messages        json.RawMessage `json:"messages,omitempty"`
	Metadata        json.RawMessage `json:"metadata,omitempty"`
	Value           string          `json:"value,omitempty"`

	Result  string   `json:"result,omitempty"`
	Outcome *outcome `json:"outcome,omitempty"`
	Usage   []usage  `json:"usage,omitempty"`
	Message string   `json:"message,omitempty"`
	Code    string   `json:"code,omitempty"`
}

type outcome struct {
	Type               string      `json:"type"`
	Interrupts         []interrupt `json:"interrupts,omitempty"`
	InterruptIDs       []string    `json:"interruptIds,omitempty"`
	PendingToolCallIDs []string    `json:"pendingToolCallIds,omitempty"`
}

type interrupt struct {
	ID             string          `json:"id"`
	Reason         string          `json:"reason"`
	Message        string          `json:"message"`
	ToolCallID     string          `json:"toolCallId"`
	ResponseSchema json.RawMessage `json:"responseSchema"`
	ExpiresAt      time.Time       `json:"expiresAt,omitzero"`
	SubagentRunID  string          `json:"subagentRunId,omitempty"`
	Metadata       question        `json:"metadata"`
}

type question struct {
	Agent    string          `json:"agent"`
	Tool     string          `json:"tool"`
	Args     json.RawMessage `json:"args"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	public.Grounds
}

// approvalSchema describes the answer to an approval.
func approvalSchema(a *public.Ask) json.RawMessage {
	properties := `"approved":{"type":"boolean"},"editedArgs":{"type":"object"},"reason":{"type":"string"}`
	if a.Rule != "" {
		properties += `,"always":{"type":"boolean"}`
	}
	return json.RawMessage(`{"type":"object","required":["approved"],"properties":{` + properties + `}}`)
}

type usage struct {
	InputTokens           int `json:"inputTokens"`
	OutputTokens          int `json:"outputTokens"`
	TotalTokens           int `json:"totalTokens"`
	ReasoningTokens       int `json:"reasoningTokens,omitzero"`
	CachedInputTokens     int `json:"cachedInputTokens,omitzero"`
	CacheWriteInputTokens int `json:"cacheWriteInputTokens,omitzero"`
}
