package provider_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/openai"
)

// sentBy returns the body that a model sends.
func sentBy(t *testing.T, a api, model string, req *chat.Request) (body tree) {
	t.Helper()
	client := &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		data, _ := io.ReadAll(r.Body)
		body = parse(string(data))
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(a.answering.plain))}, nil
	})}
	if _, err := a.open(endpoint{url: "http://127.0.0.1", client: client}, model).Reply(t.Context(), req); err != nil {
		t.Fatal(err)
	}
	return body
}

func TestRequestsSuitTheirModel(t *testing.T) {
	const (
		schema      = `{"type":"object","properties":{"n":{"type":"integer","minimum":1}},"required":["n"]}`
		strict      = `{"additionalProperties":false,"properties":{"n":{"description":"Must also match {\"minimum\":1}","type":"integer"}},"required":["n"],"type":"object"}`
		mark, point = `{"type":"ephemeral"}`, `{"type":"default"}`
	)
	openRouter := chatAPI
	openRouter.open = func(e endpoint, model string) chat.Model {
		return openai.Config{Provider: "openrouter", BaseURL: e.url, HTTPClient: e.client}.Chat(model)
	}
	type paths = map[string]string
	for _, c := range []struct {
		api   api
		model string
		want  paths
	}{
		{
			chatAPI, "llama", paths{
				"max_tokens": "9000", "reasoning_effort": `"medium"`, "temperature": "0", "response_format": "null",
				"messages.2.reasoning_content": "null",
			},
		},
		{chatAPI, "mistral-large", paths{"messages.4": `{"content":".","role":"assistant"}`, "messages.5.role": `"user"`}},
		{chatAPI, "deepseek-reasoner", paths{"messages.2.reasoning_content": `""`}},
		{
			chatAPI, "gemini-3-pro",
			paths{"messages.2.tool_calls.0.extra_content.google.thought_signature": `"skip_thought_signature_validator"`},
		},
		{
			openRouter, "anthropic/claude-opus-5",
			paths{"messages.0.content.0.cache_control": mark, "messages.4.content.0.cache_control": mark, "messages.5": "null"},
		},
		{
			responsesAPI, "gpt-5", paths{
				"store": "false", "include.0": `"reasoning.encrypted_content"`, "reasoning.effort": `"medium"`,
				"max_output_tokens": "9000",
			},
		},
		{responsesAPI, "gpt-4o", paths{"include": "null"}},
		{
			anthropicAPI, "claude-opus-4-6", paths{
				"cache_control": "null", "messages.2.content.1.cache_control": mark,
				"messages.2.content.0.cache_control": "null", "messages.0.content.0.cache_control": mark,
				"system.0.cache_control": mark, "thinking": `{"type":"adaptive"}`,
				"output_config.effort": `"medium"`, "output_config.format.schema": strict,
			},
		},
		{
			anthropicAPI, "claude-sonnet-4-20250514",
			paths{"max_tokens": "9000", "thinking.budget_tokens": "4500", "output_config": "null"},
		},
		{
			googleAPI, "gemini-3-pro", paths{
				"generationConfig.thinkingConfig.thinkingLevel": `"MEDIUM"`,
				"generationConfig.responseJsonSchema":           parse(schema).String(), "generationConfig.seed": "1",
			},
		},
		{
			googleAPI, "gemini-2.5-pro", paths{
				"generationConfig.thinkingConfig.thinkingBudget": "8192", "generationConfig.responseJsonSchema": "null",
				"contents.1.parts.0.thoughtSignature": "null",
			},
		},
		{
			bedrockAPI, bedrockAPI.model, paths{
				"system.1.cachePoint": point, "messages.2.content.2.cachePoint": point,
				"outputConfig.textFormat.type": `"json_schema"`, "additionalModelRequestFields.thinking.budget_tokens": "4500",
			},
		},
		{
			bedrockAPI, "meta.llama4", paths{
				"system.1": "null", "outputConfig": "null", "messages.2.content.1": "null",
				"messages.3": `{"content":[{"text":"."}],"role":"assistant"}`,
			},
		},
		{
			bedrockAPI, "us.writer.palmyra", paths{
				"messages.2.content.0.toolResult.status":         "null",
				"messages.2.content.0.toolResult.content.0.text": `"{\"error\":\"no\"}"`,
			},
		},
	} {
		calls := assistant(call("a", "clock"))
		req := request(prompt, calls, answer(calls, chat.Result{Outcome: chat.Failed, Text: "no"}), prompt)
		req.Output = []byte(schema)
		req.Settings = chat.Settings{
			MaxTokens: 9000, Temperature: new(0.0), Reasoning: "medium", Extra: []byte(`{"generationConfig":{"seed":1}}`),
		}
		body := sentBy(t, c.api, c.model, req)
		for path, want := range c.want {
			if got := body.at(path).String(); got != want {
				t.Errorf("%s on %s: %s is %s, want %s", c.model, c.api.name, path, got, want)
			}
		}
	}
}

func TestMistralGetsIDsOfNineCharacters(t *testing.T) {
	calls := assistant(call("call_1234", "clock"), call("0G84QFMp3", "clock"))
	body := sentBy(t, chatAPI, "mistral-small", request(prompt, calls, answer(calls, chat.Result{})))
	sent := readChat([]tree{body}).calls
	if err := reviewChat(body); err != nil || len(sent[0].id) != 9 || strings.Contains(sent[0].id, "_") ||
		sent[1].id != "0G84QFMp3" {
		t.Errorf("sent %v: %v", sent, err)
	}
}

func TestChatStreamsWithoutUsableIndexes(t *testing.T) {
	for _, pieces := range [][]string{
		{
			`"id":"a","function":{"name":"f","arguments":"{\"n\":"}`, `"function":{"arguments":"1}"}`,
			`"id":"b","function":{"name":"f","arguments":"{}"}`,
		},
		{`"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\":1}"}`, `"index":0,"id":"b","function":{"name":"f"}`},
		{`"id":"","function":{"name":"f","arguments":{"n":1}}`, `"id":"","function":{"name":"f","arguments":"{}"}`},
		{
			`"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\":"}`,
			`"index":0,"id":"a","function":{"name":"f","arguments":"1}"}`,
			`"index":1,"id":"a","function":{"name":"f","arguments":"null"}`,
		},
	} {
		var events string
		for _, p := range pieces {
			events += `{"choices":[{"delta":{"tool_calls":[{` + p + "}]}}]}\n"
		}
		reply, err := chatAPI.respondWith(chatAPI.frame(events+"[DONE]")).Reply(t.Context(), request(prompt))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, c := range reply.Message().Calls() {
			got = append(got, c.Name+string(c.Args))
		}
		if !slices.Equal(got, []string{`f{"n":1}`, "f{}"}) {
			t.Errorf("%s gave %q", pieces, got)
		}
	}
}

func TestRefusalsInOtherFormsAreRefused(t *testing.T) {
	for _, c := range []struct {
		api  api
		body string
	}{
		{chatAPI, `{"choices":[{"finish_reason":"stop","message":{"content":null,"refusal":"I will not"}}]}`},
		{chatAPI, `{"error":{"code":"content_filter","message":"I will not"}}`},
		{
			responsesAPI, `{"status":"completed","output":[{"type":"message","content":[{"type":"refusal","refusal":"I will not"}]}]}`,
		},
		{anthropicAPI, `{"content":[],"stop_reason":"refusal","stop_details":{"explanation":"I will not"}}`},
	} {
		if r, err := c.api.respondWith([]byte(c.body)).Reply(t.Context(), request(prompt)); err != nil ||
			r.Stop != chat.Refused || r.Detail != "I will not" {
			t.Errorf("%s gave %+v, %v", c.body, r, err)
		}
	}
}

func TestUnknownBlocksGoBackAsTheyCame(t *testing.T) {
	for _, c := range []struct {
		api               api
		block, reply, top string
	}{
		{responsesAPI, `{"content":7,"id":"x","type":"novel"}`, `{"status":"completed","output":[$]}`, "input.1"},
		{
			anthropicAPI, `{"input":{"n":1},"type":"novel"}`, `{"content":[$],"stop_reason":"pause_turn"}`,
			"messages.1.content.0",
		},
		{
			anthropicAPI, `{"signature":"s","thinking":"","type":"thinking"}`, `{"content":[$,{"type":"text","text":"."}]}`,
			"messages.1.content.0",
		},
		{
			googleAPI, `{"novel":{"n":1},"thoughtSignature":"s"}`, `{"candidates":[{"content":{"parts":[$]}}]}`,
			"contents.1.parts.0",
		},
		{
			googleAPI, `{"text":"","thoughtSignature":"s"}`, `{"candidates":[{"content":{"parts":[{"text":"."},$]}}]}`,
			"contents.1.parts.1",
		},
		{bedrockAPI, `{"novel":{"n":1}}`, `{"output":{"message":{"content":[$]}}}`, "messages.1.content.0"},
	} {
		reply, err := c.api.respondWith([]byte(strings.Replace(c.reply, "$", c.block, 1))).Reply(t.Context(), request(prompt))
		if err != nil {
			t.Fatal(err)
		}
		body := sentBy(t, c.api, c.api.model, request(stored(t, prompt, reply.Message())...))
		if got := body.at(c.top).String(); got != c.block || reply.Stop == chat.Paused && body.has("messages.2") {
			t.Errorf("%s: %s went back in %s", c.api.name, c.block, body)
		}
	}
}

func TestGeminiContinuationsAreJoined(t *testing.T) {
	s := serve(t, googleAPI)
	s.instead = func(w http.ResponseWriter, _ *http.Request) {
		end := `"Very "}]},"finishReason":"CONTINUATION","continuationToken":"dG9rZW4="`
		if body := s.last(); body.str("continuationToken") == "dG9rZW4=" && len(body.list("contents")) == 1 {
			end = `"wet."}]},"finishReason":"STOP"`
		}
		_, _ = io.WriteString(w,
			`{"candidates":[{"content":{"parts":[{"text":`+end+`}],"usageMetadata":{"promptTokenCount":5}}`)
	}
	if r := s.ask(t, request(prompt), false); r.Message().Text() != "Very wet." || r.Stop != chat.Done ||
		r.Usage.InputTokens != 10 {
		t.Errorf("got %+v", r)
	}
}
