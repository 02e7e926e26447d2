//go:build unix

package main

import (
	"testing"

	"github.com/errand-go/errand/errandtest"
)

func TestCheckShowsEachModelsWindowAndPrices(t *testing.T) {
	t.Parallel()
	checked := newProject(t, `
model: openai-chat:a
prices: {input: 1, output: 2.5, cache_read: 0.1}
fallback: openai-chat:gpt-5.5
context: {window: 9000, model: openai-chat:b}
models: {openai-chat:b: {window: 4096}}
`, errandtest.Say("hello")).run(0, "check", "agents.yaml")
	contains(t, checked.stdout.String(),
		"(window 9000)",
		"openai-chat:a  window unknown; $1 in, $2.5 out, $0.1 cache read\n",
		"openai-chat:gpt-5.5  window 1050000; $5 in, $30 out, $0.5 cache read; above 272000 tokens $10 in",
		"openai-chat:b  window 4096; prices unknown\n")
}
