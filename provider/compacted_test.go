package provider_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
)

// withoutReasoning returns the messages without their reasoning and opaque parts.
func withoutReasoning(messages []chat.Message) []chat.Message {
	messages = slices.Clone(messages)
	for i, m := range messages {
		messages[i].Parts = slices.DeleteFunc(slices.Clone(m.Parts), func(p chat.Part) bool {
			return p.Kind == chat.KindReasoning || p.Kind == chat.KindOpaque
		})
	}
	return messages
}

func callsClock(tree, transcript) move {
	return move{text: "Checking.", calls: []wireCall{{name: "clock"}}}
}

// extend adds turns of calls, and their results, to a history.
func extend(t *testing.T, m chat.Model, history []chat.Message, turns int) []chat.Message {
	t.Helper()
	for range turns {
		req := request(history...)
		req.Settings.Reasoning = "high"
		reply, err := m.Reply(t.Context(), req)
		if err != nil {
			t.Fatal(err)
		}
		calls := reply.Message()
		history = append(slices.Clip(history), calls, answer(calls, chat.Result{Outcome: chat.Success, Text: "noon"}))
	}
	return history
}

func TestCompactedHistoriesAreAccepted(t *testing.T) {
	summary := chat.UserMessage("A summary.")
	eachAPI(t, func(t *testing.T, a api) {
		h := newHost(t, a, callsClock)
		m := h.client()
		whole := extend(t, m, []chat.Message{prompt}, 3)
		bare := withoutReasoning(whole)
		stubbed := slices.Clone(bare)
		stubbed[2] = answer(bare[1], chat.Result{Outcome: chat.Success, Text: "[left out]"})
		for name, history := range map[string][]chat.Message{
			"no reasoning":             bare,
			"no older reasoning":       slices.Concat(bare[:5], whole[5:]),
			"a stub":                   stubbed,
			"a summary":                slices.Concat([]chat.Message{prompt, summary}, bare[5:]),
			"a summary after a result": slices.Concat(bare[:3], []chat.Message{summary, prompt}),
			"an emptied turn":          {prompt, assistant(), summary},
		} {
			extend(t, m, history, 2)
			if len(h.breaches) > 0 {
				t.Fatalf("%s: %v", name, h.breaches)
			}
		}
	})
}

func TestHostsRefuseReasoningAfterAChange(t *testing.T) {
	for _, a := range []api{anthropicAPI, bedrockAPI} {
		h := newHost(t, a, callsClock)
		whole := extend(t, h.client(), []chat.Message{prompt}, 3)
		reworded, retooled := request(whole...), request(whole...)
		reworded.Instructions, retooled.Tools = "Be long.", retooled.Tools[1:]
		for name, req := range map[string]*chat.Request{
			"instructions": reworded,
			"tools":        retooled,
			"a message":    request(slices.Concat([]chat.Message{chat.UserMessage("Other.")}, whole[1:])...),
			"a gap":        request(slices.Concat(whole[:3], withoutReasoning(whole[3:5]), whole[5:])...),
		} {
			h.breaches = nil
			_, _ = h.client().Reply(t.Context(), req)
			if len(h.breaches) == 0 || !strings.Contains(h.breaches[0].Error(), "different conversation") {
				t.Errorf("%s: a change of %s gave %v", a.name, name, h.breaches)
			}
		}
	}
}

func TestCitationsGoWithTheirSearchResults(t *testing.T) {
	const reply = `{"content":[{"type":"server_tool_use","id":"s","name":"web_search","input":{}},` +
		`{"type":"text","text":"Wet.","citations":[{"encrypted_index":"x"}]}]}`
	r, err := anthropicAPI.respondWith([]byte(reply)).Reply(t.Context(), request(prompt))
	if err != nil {
		t.Fatal(err)
	}
	whole := []chat.Message{prompt, r.Message(), prompt}
	for want, history := range map[bool][]chat.Message{true: whole, false: withoutReasoning(whole)} {
		body := sentBy(t, anthropicAPI, anthropicAPI.model, request(history...))
		if strings.Contains(body.String(), "encrypted_index") != want {
			t.Errorf("sent %s", body)
		}
	}
}
