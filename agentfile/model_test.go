package agentfile_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/agentfile"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
)

// withProviders loads a file whose models are the real adapters.
func withProviders(t *testing.T, text string) (*errand.Agent, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "agents.yaml")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return agentfile.Load(path, nil)
}

func TestACostLimitNeedsPricesOnlyForAnUnknownModel(t *testing.T) {
	t.Setenv("OPENAI_BASE_URL", "")
	const known, prices = "model: openai:gpt-5.5\nbudget: {cost: 1}\n", "prices: {input: 1, output: 2}"
	for text, want := range map[string]string{
		known:                            "",
		known + "subagents: [{name: a}]": "",
		known + "subagents: [{name: a, model: 'ollama:m'}]":                       "prices for ollama:m",
		known + "subagents: [{name: a, model: 'ollama:m', " + prices + "}]":       "",
		known + "context: {model: 'ollama:m'}":                                    "prices for ollama:m",
		known + "fallback: 'ollama:m'\n" + prices:                                 "prices for ollama:m",
		known + "fallback: 'ollama:m'":                                            "prices for ollama:m",
		known + "fallback: 'ollama:m'\nmodels: {'ollama:m': {" + prices + "}}":    "",
		known + "models: {'openai:gpt-5.5': {base: none}}":                        "prices for openai:gpt-5.5",
		known + "models: {'openai:gpt-5.5': {base: 'openai:typo'}}":               `:3: the base model "openai:typo"`,
		known + "models: {'openai:gpt-5.5': {prices: {input: 1}}}":                "both input and output",
		known + "models: {'openai:gpt-5.5': {efforts: [low, lots], windw: 1000}}": "window",
	} {
		if _, err := withProviders(t, text); want == "" && err != nil || want != "" && err == nil {
			t.Errorf("%s: got %v", text, err)
		} else if err != nil {
			contains(t, err.Error(), want)
		}
	}
}

func TestAFileDescribesItsModels(t *testing.T) {
	var header string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header = r.Header.Get("X-Team")
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"Hello."}}]}`)
	}))
	defer server.Close()
	t.Setenv("OPENAI_BASE_URL", server.URL)
	t.Setenv("TEAM", "red")
	a, err := withProviders(t, `
model: big
models:
  big: {model: "openai-chat:prod", base: "anthropic:claude-sonnet-5-5", headers: {X-Team: "${TEAM}"}}
  small: "openai-chat:prod"
  openai-chat:prod: {window: 8000, max_output: 500, prices: {input: 1, output: 2}}
subagents: [{name: a, model: small}, {name: b, model: "openai-chat:prod"}]`)
	if err != nil {
		t.Fatal(err)
	}
	base, _ := catalog.Lookup("anthropic:claude-sonnet-5-5")
	small := a.Subagents[0].Agent.Model
	equal(t, "the base's figures", chat.Describe(a.Model), base.Info)
	equal(t, "the file's figures", chat.Describe(small), chat.Info{
		Window: 8000, MaxOutput: 500, Tiers: []chat.Tier{{Prices: chat.Prices{Input: 1, Output: 2}}},
	})
	equal(t, "opened once", small == a.Subagents[1].Agent.Model, true)
	if _, err := a.Run(t.Context(), "Hi"); err != nil || header != "red" {
		t.Errorf("sent the header %q: %v", header, err)
	}
}

func TestContextIsReadForEveryAgent(t *testing.T) {
	a := single(`
model: test:a
models: {small: "test:small"}
context: {window: 32_000, model: small, instructions: Keep the sums.}
subagents: [{name: a, context: {compact: false}}, {name: b, context: {compact: true}}]`).must(t)
	equal(t, "contexts", []errand.Context{a.Context, a.Subagents[0].Agent.Context, a.Subagents[1].Agent.Context},
		[]errand.Context{
			{Window: 32000, Model: namedModel{name: "test:small"}, Instructions: "Keep the sums."}, {NoCompact: true}, {},
		})
	contains(t, single("model: test:a\ncontext: {compact: false, model: test:b}").mistakes(t), "model has no effect")
}
