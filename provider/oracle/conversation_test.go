package oracle

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/anthropic"
	"github.com/errand-go/errand/provider/bedrock"
	"github.com/errand-go/errand/provider/google"
	"github.com/errand-go/errand/provider/openai"
)

// An api is an adapter together with its vendor's reading of a request.
type api struct {
	name   string
	models []string // one for each way in which the adapter writes settings
	open   func(url, model string) chat.Model
	// reply has text and a call, and reasoning where the vendor returns any.
	reply string
	// files are the kinds that this API takes and some other does not.
	files  []chat.File
	noStop bool
	noWeb  bool // it takes no file by a URL of the web
	// recode decodes a body into the SDK's types and encodes it again.
	recode func(body []byte) ([]byte, error)
}

var (
	imageByURL = chat.File{MediaType: "image/jpeg", URL: "https://example.com/sky.jpg"}
	pdfByURL   = chat.File{MediaType: "application/pdf", URL: "https://example.com/map.pdf"}
)

var chatAPI = api{
	name:   "chat",
	models: []string{"gpt-5.5", "gpt-4.1"},
	open:   func(url, model string) chat.Model { return openai.Config{BaseURL: url}.Chat(model) },
	reply: `{"choices":[{"finish_reason":"tool_calls","message":{"content":"Checking.","tool_calls":[
		{"id":"call_1","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}}]}}]}`,
	files:  []chat.File{{MediaType: "audio/wav", Data: []byte("wav")}, {MediaType: "audio/mpeg", Data: []byte("mp3")}},
	recode: recodeChat,
}

var responsesAPI = api{
	name:   "responses",
	models: []string{"gpt-6.2-sol", "gpt-5.5", "gpt-4.1"},
	open:   func(url, model string) chat.Model { return openai.Config{BaseURL: url}.Responses(model) },
	reply: `{"status":"completed","output":[
		{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"Rain?"}],"encrypted_content":"c2ln"},
		{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"Checking."}]},
		{"type":"function_call","id":"fc_1","call_id":"call_1","namespace":"sky","name":"weather","arguments":"{}"}]}`,
	files:  []chat.File{pdfByURL, {MediaType: "application/msword", Name: "plan.doc", Data: []byte("doc")}},
	noStop: true,
	recode: recodeResponses,
}

var anthropicAPI = api{
	name:   "anthropic",
	models: []string{"claude-sonnet-5-5", "claude-haiku-4-5"},
	open:   func(url, model string) chat.Model { return anthropic.Config{BaseURL: url}.Model(model) },
	reply: `{"type":"message","stop_reason":"tool_use","content":[
		{"type":"thinking","thinking":"Rain?","signature":"c2ln"},
		{"type":"redacted_thinking","data":"c2ln"},
		{"type":"text","text":"Checking."},
		{"type":"tool_use","id":"call_1","name":"weather","input":{"city":"Oslo"}}]}`,
	files:  []chat.File{pdfByURL},
	recode: recodeAnthropic,
}

var googleAPI = api{
	name:   "google",
	models: []string{"gemini-3.8-flash", "gemini-2.5-pro"},
	open:   func(url, model string) chat.Model { return google.Config{BaseURL: url}.Model(model) },
	reply: `{"candidates":[{"finishReason":"STOP","content":{"role":"model","parts":[
		{"thought":true,"text":"Rain?"},
		{"text":"Checking."},
		{"functionCall":{"id":"call_1","name":"weather","args":{"city":"Oslo"}},"thoughtSignature":"c2ln"}]}}]}`,
	files:  []chat.File{pdfByURL, {MediaType: "audio/wav", Data: []byte("wav")}},
	recode: recodeGoogle,
}

var bedrockAPI = api{
	name: "bedrock",
	models: []string{
		"us.anthropic.claude-sonnet-5-5", "us.anthropic.claude-haiku-4-5-20251001-v1:0", "us.amazon.nova-2-lite-v1:0",
		"qwen.qwen3-32b-v1:0", "openai.gpt-oss-120b-1:0",
	},
	open: func(url, model string) chat.Model { return bedrock.Config{BaseURL: url}.Model(model) },
	reply: `{"stopReason":"tool_use","output":{"message":{"role":"assistant","content":[
		{"reasoningContent":{"reasoningText":{"text":"Rain?","signature":"c2ln"}}},
		{"reasoningContent":{"redactedContent":"c2ln"}},
		{"text":"Checking."},
		{"toolUse":{"toolUseId":"call_1","name":"weather","input":{"city":"Oslo"}}}]}}}`,
	files: []chat.File{
		{MediaType: "image/jpeg", URL: "s3://bucket/sky.jpg"},
		{MediaType: "application/pdf", URL: "s3://bucket/map.pdf"},
		{MediaType: "application/msword", Name: "plan.doc", Data: []byte("doc")},
	},
	noWeb:  true,
	recode: recodeConverse,
}

var apis = []api{chatAPI, responsesAPI, anthropicAPI, googleAPI, bedrockAPI}

var (
	schema = []byte(`{"type":"object","properties":{"city":{"type":"string"}},"required":["city"],` +
		`"additionalProperties":false}`)
	tools = []chat.ToolSpec{{Name: "weather", Description: "Looks outside", Schema: schema}, {Name: "clock"}}
	files = []chat.File{
		{MediaType: "image/png", Data: []byte("png")},
		imageByURL,
		{MediaType: "application/pdf", Name: "forecast.pdf", Data: []byte("pdf")},
		{MediaType: "text/plain", Name: "notes.txt", Data: []byte("Take a coat.")},
	}
)

// send returns the body that the adapter sends for req, with a conversation that has every kind of part.
func (a api) send(t *testing.T, name string, req chat.Request) []byte {
	t.Helper()
	bodies := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
		_, _ = io.WriteString(w, a.reply)
	}))
	defer server.Close()
	model := a.open(server.URL, name)

	req.Instructions = "Be brief."
	attached := slices.Concat(files, a.files)
	if a.noWeb {
		attached = slices.DeleteFunc(attached, func(f chat.File) bool { return f.URL == imageByURL.URL })
	}
	req.Messages = []chat.Message{chat.UserMessage("Is it wet in Oslo?", attached...)}
	reply, err := model.Reply(t.Context(), &req)
	if err != nil {
		t.Fatal(err)
	}
	<-bodies

	rain := chat.Result{CallID: "call_1", Name: "weather", Outcome: chat.Success, Text: "rain", Files: files}
	results := chat.Message{Role: chat.Tool, Parts: []chat.Part{{Kind: chat.KindResult, Result: &rain}}}
	req.Messages = append(req.Messages, reply.Message(), results)
	req.Messages = append(req.Messages, foreignTurns()...)
	if _, err := model.Reply(t.Context(), &req); err != nil {
		t.Fatal(err)
	}
	return <-bodies
}

// foreignTurns returns turns that another provider made, with a result of each outcome.
func foreignTurns() []chat.Message {
	thought := chat.Part{Kind: chat.KindReasoning, Text: "When?"}
	thought.Native = &chat.Native{Provider: "other", Data: []byte(`{"seal":"c2ln"}`)}
	calls := chat.Message{Role: chat.Assistant, Parts: []chat.Part{thought}}
	results := chat.Message{Role: chat.Tool}
	for _, r := range []chat.Result{
		{Outcome: chat.Success},
		{Outcome: chat.Failed, Text: "It has stopped.", Details: []byte(`{"code":7}`), Files: files},
		{Outcome: chat.Denied, Text: "Not now."},
		{Outcome: chat.Interrupted},
	} {
		r.CallID, r.Name = "call_"+string(r.Outcome), "clock"
		call := chat.Call{ID: r.CallID, Name: r.Name, Args: []byte("{}")}
		calls.Parts = append(calls.Parts, chat.Part{Kind: chat.KindCall, Call: &call})
		results.Parts = append(results.Parts, chat.Part{Kind: chat.KindResult, Result: &r})
	}
	answer := chat.Message{Role: chat.Assistant, Parts: []chat.Part{chat.TextPart("It is wet.")}}
	return []chat.Message{calls, results, answer, chat.UserMessage("And tomorrow?")}
}
