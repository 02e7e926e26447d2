package provider_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider"
	"github.com/errand-go/errand/provider/catalog"
)

const sonnetOnBedrock = "us.anthropic.claude-sonnet-5-5"

func TestEveryProviderDescribesItsModels(t *testing.T) {
	for _, name := range []string{
		"anthropic:claude-sonnet-5-5", "bedrock:" + sonnetOnBedrock, "deepseek:deepseek-v4-pro", "google:gemini-3.8-flash",
		"groq:openai/gpt-oss-120b", "openai:gpt-6-sol", "openai-chat:gpt-6-sol", "openrouter:anthropic/claude-sonnet-5.5",
	} {
		if info := chat.Describe(open(t, name)); info.Window == 0 || len(info.Tiers) == 0 || info.Tiers[0].Output == 0 {
			t.Errorf("%s is %+v", name, info)
		}
		if info := chat.Describe(open(t, name+"-next")); info.Window != 0 || info.Tiers != nil {
			t.Errorf("an unknown model beside %s is %+v", name, info)
		}
	}
}

func TestReasoningIsTheNearestThatTheModelTakes(t *testing.T) {
	const gemini = "generationConfig.thinkingConfig"
	for _, c := range []struct {
		api                       api
		model, effort, path, want string
	}{
		{anthropicAPI, "claude-opus-4-7", "none", "thinking", `{"type":"disabled"}`},
		{anthropicAPI, "claude-sonnet-5-5", "none", "thinking", `{"type":"between_tools"}`},
		{anthropicAPI, "claude-opus-5-5", "none", "output_config", `{"effort":"low"}`},
		{anthropicAPI, "claude-opus-5-5", "minimal", "output_config", `{"effort":"low"}`},
		{anthropicAPI, "claude-opus-5-5", "max", "output_config", `{"effort":"max"}`},
		{anthropicAPI, "claude-opus-4-6", "xhigh", "output_config", `{"effort":"high"}`},
		{anthropicAPI, "claude-haiku-4-5", "minimal", "thinking.budget_tokens", "1024"},
		{anthropicAPI, "claude-haiku-4-5", "max", "thinking.budget_tokens", "24576"},
		{bedrockAPI, sonnetOnBedrock, "max", "additionalModelRequestFields.output_config", `{"effort":"xhigh"}`},
		{bedrockAPI, "us.anthropic.claude-opus-5-6", "none", "additionalModelRequestFields.thinking", `{"type":"adaptive"}`},
		{googleAPI, "gemini-2.5-flash", "none", gemini, `{"thinkingBudget":0}`},
		{googleAPI, "gemini-2.5-pro", "none", gemini, `{"thinkingBudget":1024}`},
		{googleAPI, "gemini-3.5-flash", "none", gemini, `{"thinkingLevel":"MINIMAL"}`},
		{googleAPI, "gemini-3.1-pro-preview", "none", gemini, `{"thinkingLevel":"LOW"}`},
		{googleAPI, "gemini-3.1-pro-preview", "max", gemini + ".thinkingLevel", `"HIGH"`},
		{googleAPI, "gemini-4-hydrogen", "max", gemini + ".thinkingLevel", `"XHIGH"`},
		{responsesAPI, "gpt-6-astra", "none", "reasoning.effort", `"low"`},
		{responsesAPI, "gpt-5.5", "max", "reasoning.effort", `"xhigh"`},
		{responsesAPI, "gpt-4o", "high", "reasoning", "null"},
		{responsesAPI, "gpt-9", "minimal", "reasoning.effort", `"minimal"`},
		// With tools, on Chat Completions.
		{chatAPI, "gpt-5.5", "", "reasoning_effort", `"none"`},
		{chatAPI, "gpt-5", "", "reasoning_effort", "null"},
		{chatAPI, "gpt-9", "", "reasoning_effort", "null"},
	} {
		req := request(prompt)
		req.Settings.Reasoning = c.effort
		if got := sentBy(t, c.api, c.model, req).at(c.path).String(); got != c.want {
			t.Errorf("%s at %q: %s is %s, want %s", c.model, c.effort, c.path, got, c.want)
		}
	}
}

func TestAModelWithoutToolsOnChatPointsToResponses(t *testing.T) {
	_, err := chatAPI.open(endpoint{url: "http://127.0.0.1"}, "gpt-6-astra").Reply(t.Context(), request(prompt))
	wantKind(t, err, chat.Setup, "use openai:gpt-6-astra")
	if body := sentBy(t, chatAPI, "gpt-6-astra", &chat.Request{}); body.has("reasoning_effort") {
		t.Errorf("without tools sent %s", body)
	}
}

func TestResponsesPutInstructionsWhereTheyAreCached(t *testing.T) {
	first, sibling, other := request(prompt), request(chat.UserMessage("Other work.")), request(prompt)
	other.Instructions = "Be long."
	key := func(req *chat.Request) string {
		return sentBy(t, responsesAPI, "gpt-6.2-sol", req).str("prompt_cache_key")
	}
	if key(first) == "" || key(first) != key(sibling) || key(first) == key(other) {
		t.Errorf("the keys are %q, %q and %q", key(first), key(sibling), key(other))
	}
	const want = `{"content":[{"prompt_cache_breakpoint":{"mode":"explicit"},"text":"Be brief.","type":"input_text"}],"role":"developer"}`
	if body := sentBy(t, responsesAPI, "gpt-6.2-sol", first); body.has("instructions") || body.at("input.0").String() != want {
		t.Errorf("sent %s", body)
	}
	if body := sentBy(t, responsesAPI, "local", first); !body.has("instructions") || strings.Contains(body.String(), "cache") {
		t.Errorf("a compatible server was sent %s", body)
	}
}

func TestClaudeOnBedrockGetsALimitAndNoSchemaThatIsRefused(t *testing.T) {
	req := request(prompt)
	req.Output = []byte(`{"type":"object","properties":{"rainfall":{"type":"integer"}}}`)
	body := sentBy(t, bedrockAPI, sonnetOnBedrock, req)
	if body.num("inferenceConfig.maxTokens") != 32000 || body.has("outputConfig") ||
		!strings.Contains(body.str("system.0.text"), "rainfall") {
		t.Errorf("sent %s", body)
	}
}

func TestToolsAreCachedWithoutInstructions(t *testing.T) {
	req := request(prompt)
	req.Instructions = ""
	if !sentBy(t, anthropicAPI, "claude-sonnet-5-5", req).has("tools.1.cache_control") ||
		!sentBy(t, bedrockAPI, sonnetOnBedrock, req).has("toolConfig.tools.2.cachePoint") {
		t.Error("the tools are not marked")
	}
}

func TestAClaudeUnderAnotherNameIsCached(t *testing.T) {
	const arn = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2"
	for _, c := range []struct {
		api              api
		name, base, mark string
	}{
		{bedrockAPI, "bedrock:" + arn, "bedrock:" + sonnetOnBedrock, "system.1.cachePoint"},
		{bedrockAPI, "bedrock:" + arn, "anthropic:claude-sonnet-5-5", "system.1.cachePoint"},
		{chatAPI, "openrouter:~anthropic/claude-sonnet-latest", "", "messages.0.content.0.cache_control"},
		{chatAPI, "openai-chat:smart", "anthropic:claude-sonnet-5-5", "messages.1.content.0.cache_control"},
	} {
		s := serve(t, c.api)
		setenv(t, s.url, "AWS_ENDPOINT_URL=$URL AWS_BEARER_TOKEN_BEDROCK=k OPENROUTER_BASE_URL=$URL OPENAI_BASE_URL=$URL")
		s.client, _ = provider.Config{Catalog: catalog.Entry{Base: c.base}}.Open(c.name)
		req := request(prompt)
		req.Output = []byte(`{"type":"object","properties":{}}`)
		if s.ask(t, req, false); !s.last().has(c.mark) || s.last().has("outputConfig") {
			t.Errorf("%s sent %s", c.name, s.last())
		}
	}
}

func TestHeadersAreSent(t *testing.T) {
	for name, a := range map[string]api{
		"openai:m": responsesAPI, "groq:m": chatAPI, "anthropic:m": anthropicAPI, "google:m": googleAPI, "bedrock:m": bedrockAPI,
	} {
		s := serve(t, a)
		setenv(t, s.url, "AWS_ENDPOINT_URL=$URL AWS_BEARER_TOKEN_BEDROCK=k GROQ_BASE_URL=$URL OPENAI_BASE_URL=$URL "+
			"ANTHROPIC_BASE_URL=$URL GOOGLE_GEMINI_BASE_URL=$URL")
		t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: blue\r\nX-Gateway: a:b\nnonsense")
		s.client, _ = provider.Config{Header: http.Header{"X-Team": {"red"}}}.Open(name)
		s.ask(t, request(prompt), false)
		r, _ := s.lastRequest()
		if r.Header.Get("X-Team") != "red" || (r.Header.Get("X-Gateway") == "a:b") != (a.name == "anthropic") {
			t.Errorf("%s sent %v", name, r.Header)
		}
	}
	s := serve(t, anthropicAPI) // a host that was named in code
	if s.ask(t, request(prompt), false); s.requests[0].Header.Get("X-Gateway") != "" {
		t.Error("the environment's headers went to another host")
	}
}

func TestABadHeaderIsASetupMistake(t *testing.T) {
	s := serve(t, chatAPI)
	setenv(t, s.url, "OPENAI_BASE_URL=$URL")
	s.client, _ = provider.Config{Header: http.Header{"X-Team": {"secret\nX-Admin: 1"}}}.Open("openai-chat:m")
	_, err := s.try(t, request(prompt), false)
	if e := wantKind(t, err, chat.Setup, "X-Team"); strings.Contains(e.Error(), "secret") || len(s.requests) > 0 {
		t.Errorf("got %v after %d requests", err, len(s.requests))
	}
}

func TestGooglesVariablesAreReadAsItsSDKDoes(t *testing.T) {
	const gemini, vertex = "/gemini/v1beta/models/m:", "/vertex/v1beta1/publishers/google/models/m:"
	for variables, want := range map[string]string{
		"GOOGLE_GENAI_USE_ENTERPRISE=True":                             vertex,
		"GOOGLE_GENAI_USE_ENTERPRISE=0 GOOGLE_GENAI_USE_VERTEXAI=true": gemini,
		"GOOGLE_GENAI_API_VERSION=beta":                                gemini,
		"GOOGLE_GENAI_API_VERSION=beta GOOGLE_GENAI_USE_VERTEXAI=1":    vertex,
		"GOOGLE_GENAI_API_VERSION=v1":                                  "/gemini/v1/",
	} {
		t.Run(variables, func(t *testing.T) {
			s := serve(t, googleAPI)
			setenv(t, s.url, "GOOGLE_API_KEY=k GOOGLE_GEMINI_BASE_URL=$URL/gemini GOOGLE_VERTEX_BASE_URL=$URL/vertex "+variables)
			s.client = open(t, "google:m")
			if s.ask(t, request(prompt), false); !strings.HasPrefix(s.requests[0].URL.Path, want) {
				t.Errorf("asked %s", s.requests[0].URL)
			}
		})
	}
	setenv(t, "", "GOOGLE_API_KEY=k GOOGLE_GENAI_USE_ENTERPRISE=1 GOOGLE_CLOUD_REGION=No_Where")
	wantKind(t, open(t, "google:m").(chat.Checker).Check(), chat.Setup, `"No_Where" is not a location`)
}
