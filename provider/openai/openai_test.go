package openai

import (
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/internal/wire"
)

func TestOpenAIItselfGetsAStrictFormatBesideTools(t *testing.T) {
	own := server{model: "gpt-4o", official: true}
	req := &chat.Request{
		Tools:    []chat.ToolSpec{{Name: "f"}},
		Output:   []byte(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`),
		Settings: chat.Settings{MaxTokens: 9},
	}
	const format = `"name":"output","schema":{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false},"strict":true}`
	for api, want := range map[wire.API]string{
		newChatAPI(own):    `"max_completion_tokens":9,"response_format":{"type":"json_schema","json_schema":{` + format,
		&responsesAPI{own}: `"max_output_tokens":9,"text":{"format":{"type":"json_schema",` + format,
	} {
		if head, err := api.Head(req); err != nil || !strings.Contains(string(head), want) ||
			strings.Contains(string(head), "final answer") {
			t.Errorf("got %s, %v; want it to hold %s", head, err, want)
		}
	}
}
