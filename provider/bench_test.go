package provider_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
)

func benchmark(b *testing.B, reply func(api) []byte, run func(chat.Model) error) {
	for _, a := range apis {
		b.Run(a.name, func(b *testing.B) {
			model := a.respondWith(reply(a))
			for b.Loop() {
				if err := run(model); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func plainCalls(a api) []byte { return []byte(a.calling.with(a.name, a.stops[chat.Done]).plain) }

func BenchmarkRequest(b *testing.B) {
	req := request(prompt)
	benchmark(b, plainCalls, func(m chat.Model) error {
		_, err := m.Reply(b.Context(), req)
		return err
	})
}

func BenchmarkHundredTurns(b *testing.B) {
	result := chat.Result{Outcome: chat.Success, Text: strings.Repeat("some words\n", 372)}
	benchmark(b, plainCalls, func(m chat.Model) error {
		req := request(prompt)
		req.Memo = new(chat.Memo)
		for i := range 100 {
			if _, err := m.Reply(b.Context(), req); err != nil {
				return err
			}
			calls := assistant(call(fmt.Sprint("call_", i), "clock"))
			req.Messages = append(req.Messages, calls, answer(calls, result))
		}
		return nil
	})
}

// deltas returns the events of the calling fixture with n more pieces of text. As the services
// do, Gemini's carry the usage so far, and Bedrock's padding of any length.
func (a api) deltas(n int) []string {
	var events []string
	for event := range strings.SplitSeq(a.calling.with(a.name, a.stops[chat.Done]).events, "\n") {
		for i := 0; i < n && strings.Contains(event, `"Check"`); i++ {
			piece := strings.Replace(event, "Check", fmt.Sprint(" word", i), 1)
			switch a.name {
			case "google":
				piece = strings.TrimSuffix(piece, "}") +
					fmt.Sprintf(`,"usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":%d,`+
						`"totalTokenCount":%d,"promptTokensDetails":[{"modality":"TEXT","tokenCount":100}]},"modelVersion":"m"}`, i+1, i+
						101)
			case "bedrock":
				piece = strings.Replace(piece, "abc", strings.Repeat("p", i%50), 1)
			}
			events = append(events, piece)
		}
		events = append(events, event)
	}
	return events
}

func BenchmarkDeltas(b *testing.B) {
	req := request(prompt)
	req.OnDelta = func(chat.Delta) {}
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			benchmark(b, func(a api) []byte { return a.frame(strings.Join(a.deltas(n), "\n")) }, func(m chat.Model) error {
				_, err := m.Reply(b.Context(), req)
				return err
			})
		})
	}
}
