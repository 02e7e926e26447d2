package provider_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
)

// replyTo returns what a model makes of a fixture, and the text that it streams.
func (a api) replyTo(t *testing.T, f fixture, streamed bool) (reply *chat.Reply, deltas []string) {
	t.Helper()
	req, body := request(prompt), []byte(f.plain)
	if streamed {
		body = a.frame(f.events)
		req.OnDelta = func(d chat.Delta) {
			if d.Kind == chat.KindText {
				deltas = append(deltas, d.Text)
			}
		}
	}
	reply, err := a.respondWith(body).Reply(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply, deltas
}

func TestOnlyAKnownReasonMeansSuccess(t *testing.T) {
	eachForm(t, func(t *testing.T, a api, streamed bool) {
		for reason, want := range map[string]chat.Stop{
			"timeout": chat.Unfinished, "recitation": chat.Refused, "token_limit": chat.CutOff,
		} {
			if a.name == "openai-responses" {
				reason = `"status":"` + reason + `"`
			}
			if reply, _ := a.replyTo(t, a.calling.with(a.name, reason), streamed); reply.Stop != want {
				t.Errorf("%s gives %q, want %q", reason, reply.Stop, want)
			}
		}
	})
}

func TestALaterReasonDoesNotUndoAFailure(t *testing.T) {
	for name, events := range map[string]string{
		"openai-chat": `{"choices":[{"delta":{"content":"Ha"},"finish_reason":"length"}]}` + "\n" +
			`{"choices":[{"delta":{},"finish_reason":"stop"}]}`,
		"google": `{"candidates":[{"content":{"parts":[{"text":"Ha"}]},"finishReason":"MAX_TOKENS"}]}` + "\n" +
			`{"candidates":[{"finishReason":"STOP"}]}`,
	} {
		a := apis[slices.IndexFunc(apis, func(a api) bool { return a.name == name })]
		if reply, _ := a.replyTo(t, fixture{events: events}, true); reply.Stop != chat.CutOff {
			t.Errorf("%s: the reply stopped with %q", name, reply.Stop)
		}
	}
}

func TestAPromisedCallThatIsMissingIsNoAnswer(t *testing.T) {
	promise := strings.NewReplacer(`"stop"`, `"tool_calls"`, `"end_turn"`, `"tool_use"`)
	eachForm(t, func(t *testing.T, a api, streamed bool) {
		f := fixture{promise.Replace(a.answering.plain), promise.Replace(a.answering.events)}
		if a.name == "anthropic" {
			f.events = strings.Replace(f.events, `{"type":"message_stop"}`,
				`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`+"\n"+`{"type":"message_stop"}`, 1)
		}
		if f == a.answering {
			t.Skip("this API has no such reason")
		}
		if reply, _ := a.replyTo(t, f, streamed); reply.Stop != chat.Malformed {
			t.Errorf("the reply stopped with %q", reply.Stop)
		}
	})
}

func TestACallThatAStreamSendsTwiceIsOneCall(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for id, want := range map[string]int{"call_1": 1, "call_2": 2} {
			// Both calls become ones of clock with no arguments.
			same := strings.NewReplacer("call_2", id, "weather", "clock", `{\"city\":\"Oslo\"}`, "{}", `{\"city\":`, "{",
				`\"Oslo\"}`, "}", `{"city":"Oslo"}`, "{}")
			f := fixture{events: same.Replace(a.calling.with(a.name, a.stops[chat.Done]).events)}
			if reply, _ := a.replyTo(t, f, true); len(reply.Message().Calls()) != want {
				t.Errorf("with the ids call_1 and %s there are %d calls", id, len(reply.Message().Calls()))
			}
		}
		f := fixture{events: strings.ReplaceAll(a.calling.with(a.name, a.stops[chat.Done]).events, "call_2", "call_1")}
		if reply, _ := a.replyTo(t, f, true); len(reply.Message().Calls()) != 2 {
			t.Error("another call with the same id was dropped")
		}
	})
}

func TestACharacterThatIsSplitBetweenEventsArrivesWhole(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for _, halves := range [][2]string{{`\ud83d`, `\uDE00`}, {"\xf0\x9f", "\x98\x80"}} {
			split := strings.NewReplacer(`"Checking."`, `"Check😀ing."`, `"Check"`, `"Check`+halves[0]+`"`, `"ing`,
				`"`+halves[1]+`ing`)
			f := fixture{events: split.Replace(a.calling.with(a.name, a.stops[chat.Done]).events)}
			reply, deltas := a.replyTo(t, f, true)
			if got := reply.Message().Text(); got != "Check😀ing." || !slices.Equal(deltas, []string{"Check", "😀ing."}) {
				t.Errorf("%q gives %q, streamed as %q", halves, got, deltas)
			}
		}
	})
}

func TestAGatewaysTranslationHidesNoFailure(t *testing.T) {
	a := apis[slices.IndexFunc(apis, func(a api) bool { return a.name == "openai-chat" })]
	const pay = `"function":{"name":"pay","arguments":"{}"}}]}`
	for events, want := range map[string]string{
		`{"content":"I will pay."},"finish_reason":"tool_calls"}]}` + "\n" +
			`{"choices":[{"delta":{},"finish_reason":"stop"}]}`: string(chat.Malformed) + " 0",
		`{"content":"Ha"},"finish_reason":"stop","native_finish_reason":"timeout"}]}`: string(chat.Unfinished) + " 0",
		`{"tool_calls":[{"index":0,"id":"c1",` + pay + "}]}\n" + `{"choices":[{"delta":{"tool_calls":[{"index":0,` + pay +
			`,"finish_reason":"stop"}]}`: string(chat.Done) + " 1",
	} {
		reply, _ := a.replyTo(t, fixture{events: `{"choices":[{"delta":` + events}, true)
		if got := fmt.Sprint(reply.Stop, " ", len(reply.Message().Calls())); got != want {
			t.Errorf("%s gives %q, want %q", events, got, want)
		}
	}
}
