package provider_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/anthropic"
	"github.com/errand-go/errand/provider/catalog"
)

// refusedWith returns the error of a request that is answered with a status and a body, or a message for one.
func refusedWith(t *testing.T, req *chat.Request, status int, body string) *chat.Error {
	t.Helper()
	if !strings.HasPrefix(body, "{") {
		body = refusalBody(body)
	}
	client := &http.Client{Transport: roundTripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
	})}
	_, err := chatAPI.open(endpoint{url: "http://127.0.0.1", client: client}, "m").Reply(t.Context(), req)
	e, ok := errors.AsType[*chat.Error](err)
	if !ok {
		t.Fatalf("%s gave %v", body, err)
	}
	return e
}

func TestOverflowsNameTheWindow(t *testing.T) {
	for _, c := range []struct {
		server         string
		status, window int
		body           string
	}{
		{"OpenAI", 400, 8192, "This model's maximum context length is 8192 tokens. However, your messages resulted in 8545 tokens."},
		{"OpenAI", 400, 272000, "Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in 300,000 tokens."},
		{"OpenAI", 400, 0, "Your input exceeds the context window of this model."},
		{"Anthropic", 400, 200000, "prompt is too long: 213462 tokens > 200000 maximum"},
		{"Anthropic", 400, 200000, "input length and `max_tokens` exceed context limit: 190000 + 21333 > 200000, decrease input length"},
		{"Anthropic", 413, 0, `{"error":{"type":"request_too_large","message":"Request exceeds the maximum size"}}`},
		{"Gemini", 400, 1048575, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)."},
		{"Gemini", 400, 1048576, "The input token count exceeds the maximum number of tokens allowed 1048576."},
		{"Vertex", 400, 131072, "Unable to submit request because the input token count is 140000 but model only supports up to 131072."},
		{"Bedrock", 400, 0, "Input is too long for requested model."},
		{"Bedrock", 400, 8192, "Too many input tokens. Max input tokens: 8192, request input token count: 9000"},
		{"llama.cpp", 400, 4096, `{"error":{"code":400,"message":"Too long","type":"exceed_context_size_error","n_prompt_tokens":5000,"n_ctx":4096}}`},
		{"llama.cpp", 400, 4096, "request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it"},
		{"llama.cpp", 500, 0, "Context size has been exceeded."},
		{"vLLM", 400, 4096, "The decoder prompt (length 5000) is longer than the maximum model length of 4096."},
		{"vLLM", 400, 262144, "Input length (265330) exceeds model's maximum context length (262144)."},
		{"SGLang", 400, 32768, "The input (40000 tokens) is longer than the model's context length (32768 tokens)."},
		{"Ollama", 400, 0, "the prompt is longer than the context length currently available to the model; shorten the prompt"},
		{"Ollama", 400, 0, "prompt too long; exceeded max context length by 100 tokens"},
		{"LM Studio", 400, 0, `{"error":"The number of tokens to keep from the initial prompt is greater than the context length"}`},
		{"Groq", 400, 0, "Please reduce the length of the messages or completion."},
		{"Groq", 413, 6000, `{"error":{"message":"Request too large for model m on tokens per minute (TPM): Limit 6000, Requested 10338, please reduce your message size","type":"tokens","code":"rate_limit_exceeded"}}`},
		{"OpenRouter", 400, 200000, "This endpoint's maximum context length is 200000 tokens. However, you requested about 250000 tokens"},
		{"OpenRouter", 400, 200000, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"message\":\"prompt is too long: 213462 tokens \\u003e 200000 maximum\"}"}}}`},
		{"xAI", 400, 131072, "This model's maximum prompt length is 131072 but the request contains 537812 tokens."},
		{"Mistral", 400, 32768, "Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length"},
		{"Moonshot", 400, 262144, "Your request exceeded model token limit: 262144 (requested: 300000)"},
		{"Cerebras", 400, 8192, "Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192"},
		{"Together", 422, 4097, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4097. Given: 5000 `inputs` tokens"},
		{"Alibaba", 400, 129024, "Range of input length should be [1, 129024]"},
		{"Copilot", 400, 64000, "prompt token count of 70000 exceeds the limit of 64000"},
		{"MiniMax", 400, 0, "invalid params, context window exceeds limit (2013)"},
	} {
		if e := refusedWith(t, request(prompt), c.status, c.body); e.Kind != chat.Overflow || e.Window != c.window {
			t.Errorf("%s: %s is %s with the window %d", c.server, c.body, e.Kind, e.Window)
		}
	}
}

func TestRefusalsOfFilesAreSorted(t *testing.T) {
	calls := assistant(call("a", "clock"))
	shown := request(prompt, calls, answer(calls, chat.Result{Outcome: chat.Success, Files: []chat.File{picture}}))
	for _, c := range []struct {
		with, without chat.ErrorKind // for a request with a file, and for one without
		status        int
		body          string
	}{
		{chat.BadFile, chat.Setup, 404, "No endpoints found that support image input"},
		{chat.BadFile, chat.Invalid, 400, "messages.2.content.0.image.source.base64: image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes"},
		{chat.BadFile, chat.Invalid, 400, "Could not process image"},
		{chat.BadFile, chat.Invalid, 400, "A maximum of 100 PDF pages may be provided."},
		{chat.BadFile, chat.Invalid, 400, "Invalid content type. image_url is only supported by certain models."},
		{chat.BadFile, chat.Invalid, 400, "Failed to deserialize the JSON body: messages[3]: unknown variant `image_url`, expected `text`"},
		{chat.BadFile, chat.Invalid, 400, "m is not a multimodal model"},
		{chat.BadFile, chat.Invalid, 400, "messages[3].content must be a string"},
		{chat.BadFile, chat.Invalid, 400, "Error while downloading https://example.com/a.png."},
		{chat.BadFile, chat.Invalid, 400, "Unsupported MIME type: application/zip"},
		{chat.BadFile, chat.Invalid, 400, "unsupported content[].type"},
		{chat.BadFile, chat.Invalid, 400, "invalid message format"},
		{chat.BadFile, chat.Invalid, 400, "The document has no pages."},
		{chat.BadFile, chat.Invalid, 400, "Request contains an invalid argument."},
		{chat.BadFile, chat.Invalid, 400, "The file type you uploaded is not supported."},
		{chat.BadFile, chat.Transient, 500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"},
		{chat.BadFile, chat.Transient, 500, "this model is missing data required for image input"},
		{chat.BadFile, chat.Overflow, 413, "<html>413 Request Entity Too Large</html>"},
		{chat.BadFile, chat.Overflow, 400, "Request payload size exceeds the limit: 20971520 bytes."},

		{chat.Setup, chat.Setup, 404, `model "llama3.2-vision" not found, try pulling it first`},
		{chat.Setup, chat.Setup, 401, "No key for the image service"},
		{chat.Transient, chat.Transient, 503, "The vision pool is overloaded"},
		{chat.RateLimited, chat.RateLimited, 429, "Too many images per minute"},
		{chat.Invalid, chat.Invalid, 400, "Invalid schema for function 'image': array schema missing items"},
		{chat.Invalid, chat.Invalid, 400, "temperature is not supported with this model"},
		{chat.Overflow, chat.Overflow, 400, "prompt is too long: 9 tokens > 8 maximum"},
		{chat.Quota, chat.Quota, 429, `{"error":{"type":"rate_limit_error","message":"No","details":{"error_code":"contract_spend_limit_reached"}}}`},
		{chat.Transient, chat.Transient, 409, "Conflict"},
	} {
		with, without := refusedWith(t, shown, c.status, c.body), refusedWith(t, request(prompt), c.status, c.body)
		if with.Kind != c.with || without.Kind != c.without || with.Window > 8 || without.Window > 8 {
			t.Errorf("%s is %s with a file and %s without, of the window %d", c.body, with.Kind, without.Kind, without.Window)
		}
	}
}

func TestTheDefaultLimitNeverCausesAnOverflow(t *testing.T) {
	words := func(tokens int) *chat.Request { return request(chat.UserMessage(strings.Repeat("word", tokens))) }
	for _, a := range []api{anthropicAPI, bedrockAPI} {
		h := newHost(t, a, callsClock)
		h.window, h.countsLimit = 32_000, true
		m := h.client()
		for i, c := range []struct{ tokens, refusals int }{{100, 1}, {20_000, 0}, {30_000, 3}, {100, 0}} {
			h.overflows = 0
			if _, err := m.Reply(t.Context(), words(c.tokens)); err != nil || h.overflows != c.refusals {
				t.Errorf("%s, request %d: %v after %d refusals", a.name, i, err, h.overflows)
			}
		}
		chosen := words(100)
		chosen.Settings.MaxTokens = 32_000
		for _, req := range []*chat.Request{words(31_500), chosen} {
			_, err := m.Reply(t.Context(), req)
			if e := wantKind(t, err, chat.Overflow, "context limit"); e.Window != h.window {
				t.Errorf("%s: the window is %d", a.name, e.Window)
			}
		}
	}

	h := newHost(t, anthropicAPI, callsClock)
	h.window, h.countsLimit = 8000, true
	known := anthropic.Config{BaseURL: h.url, Catalog: catalog.Entry{Info: chat.Info{Window: h.window}}}.Model("m")
	if _, err := known.Reply(t.Context(), words(5000)); err != nil || h.overflows > 0 {
		t.Errorf("in a known window: %v after %d refusals", err, h.overflows)
	}
}

func TestTheDefaultLimitGivesWay(t *testing.T) {
	for refusal, want := range map[string]chat.ErrorKind{
		"max_tokens: $ > 9000, which is the maximum allowed number of output tokens": "",
		// A reply that is cut off for want of room is the overflow that it stands for.
		"input length and `max_tokens` exceed context limit: 190000 + $ > 200000": chat.Overflow,
	} {
		s := serve(t, anthropicAPI)
		s.instead = func(w http.ResponseWriter, _ *http.Request) {
			if limit := s.last().at("max_tokens"); limit.v.(float64) > 9000 {
				http.Error(w, refusalBody(strings.Replace(refusal, "$", limit.String(), 1)), http.StatusBadRequest)
				return
			}
			_, _ = io.WriteString(w, s.calling.with(s.name, "max_tokens").plain)
		}
		if _, err := s.try(t, request(prompt), false); want == "" && err != nil {
			t.Errorf("%s: %v", refusal, err)
		} else if want != "" && wantKind(t, err, want, "").Usage.InputTokens != 100 {
			t.Errorf("%s: the usage is lost", refusal)
		}
	}
}
