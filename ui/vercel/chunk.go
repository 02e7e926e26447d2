package vercel

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/errand-go/errand/ui/internal/public"
)

type chunk struct {
	Type             string          `json:"type"`
	MessageID        string          `json:"messageId,omitempty"`
	ID               string          `json:"id,omitempty"`
	Delta            string          `json:"delta,omitempty"`
	ProviderMetadata json.RawMessage `json:"providerMetadata,omitempty"`

	ToolCallID       string          `json:"toolCallId,omitempty"`
	ToolName         *string         `json:"toolName,omitempty"`
	Input            json.RawMessage `json:"input,omitempty"`
	Output           json.RawMessage `json:"output,omitempty"`
	ErrorText        *string         `json:"errorText,omitempty"`
	ProviderExecuted *bool           `json:"providerExecuted,omitempty"`
	ApprovalID       string          `json:"approvalId,omitempty"`

	Data            any     `json:"data,omitempty"` // its type follows from the chunk's
	Transient       bool    `json:"transient,omitzero"`
	FinishReason    string  `json:"finishReason,omitempty"`
	MessageMetadata *totals `json:"messageMetadata,omitempty"`
}

type totals struct {
	Usage struct {
		InputTokens  int `json:"inputTokens"`
		OutputTokens int `json:"outputTokens"`
		TotalTokens  int `json:"totalTokens"`
	} `json:"usage"`
	Partial bool `json:"partial,omitzero"`
}

// The official client gives up on a stream in which JSON has these keys, however they are spelt.
var fatalKeys = regexp.MustCompile(`"(__proto__|prototype)"\s*:|\\u00[5-7]`)

func isFatal(data []byte) bool {
	// the search alone is slow
	return (bytes.Contains(data, []byte("proto")) || bytes.Contains(data, []byte(`\u00`))) && fatalKeys.Match(data)
}

// valueOf returns a text that is a compact JSON object or array as that, and any other as a string.
func valueOf(text string) json.RawMessage {
	var compact bytes.Buffer
	if strings.IndexAny(text, "{[") == 0 && json.Compact(&compact, []byte(text)) == nil && compact.Len() == len(text) &&
		!isFatal(compact.Bytes()) {
		return compact.Bytes()
	}
	return public.JSON(text)
}

// harmless returns JSON as it is, or as a string if the client would not parse it.
func harmless(data json.RawMessage) json.RawMessage {
	if isFatal(data) {
		return public.JSON(string(data))
	}
	return data
}

// textOf undoes valueOf.
func textOf(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
