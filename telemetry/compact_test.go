package telemetry_test

import (
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

func TestASummaryHasASpanAndItsCompactionAnEvent(t *testing.T) {
	b := newBench(t, &errand.Agent{Model: done})
	history := []chat.Message{
		chat.UserMessage("secret"), {Role: chat.Assistant, Parts: []chat.Part{chat.TextPart(strings.Repeat("word ", 2000))}},
	}
	b.Agent.Context.Model = errandtest.Script(done)
	if _, err := b.Run(t.Context(), errand.Input{Prompt: "go", History: history, Compact: true}); err != nil {
		t.Fatal(err)
	}
	spans := b.want("\ninvoke_agent lead completed\n  chat script\n  chat")
	if attr(spans[0], "errand.request.compacting") != "true" || attr(spans[0], "errand.usage.estimated") != "true" {
		t.Errorf("the summary's span has %v", spans[0].Attributes())
	}
	if events := spans[2].Events(); len(events) != 1 || events[0].Name != "errand.compaction" {
		t.Errorf("the agent's span has the events %v", events)
	}
}
