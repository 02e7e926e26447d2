package wire

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
)

var (
	// An absent reason is inferred from the content.
	answerReasons = []string{
		"", "null", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed",
	}
	callReasons = []string{"tool_calls", "tool_call", "tool_use", "function_call"}
)

// Stop reads a reason for stopping, in any API's words, since gateways pass on those of others.
// Only a reason that is known to mean success is [chat.Done].
func Stop(reason string) chat.Stop {
	switch reason = strings.ToLower(reason); {
	case slices.Contains(answerReasons, reason), slices.Contains(callReasons, reason):
		return chat.Done
	case ContainsAny(reason, "malformed", "tool_call", "missing_thought_signature"):
		return chat.Malformed
	case ContainsAny(reason, "length", "max_tokens", "max_output_tokens", "token_limit", "context_window"):
		return chat.CutOff
	case ContainsAny(reason, "content_filter", "sensitive", "safety", "refusal", "recitation", "blocklist", "prohibited",
		"guardrail", "spii"):
		return chat.Refused
	}
	return chat.Unfinished
}

// IsKnownFailure reports whether a reason is known to mean failure. An upstream's own reason,
// which a gateway gives beside its translation, can be any word.
func IsKnownFailure(reason string) bool {
	stop := Stop(reason)
	return stop != chat.Done && stop != chat.Unfinished ||
		ContainsAny(strings.ToLower(reason), "timeout", "incomplete", "error", "abort", "cancel", "fail")
}

// PromisesCall reports whether a reason says that the reply holds a tool call.
func PromisesCall(reason string) bool { return slices.Contains(callReasons, strings.ToLower(reason)) }

// mendParts joins the characters that a stream has split, and drops the calls that it has repeated.
func mendParts(r *chat.Reply, streamed bool) {
	for i := range r.Parts {
		p := &r.Parts[i]
		p.Text = joinHalves(p.Text)
		if p.Call != nil && !utf8.Valid(p.Call.Args) {
			p.Call.Args = []byte(joinHalves(string(p.Call.Args)))
		}
	}
	if streamed {
		r.Parts = withoutResentCalls(r.Parts)
	}
}

// withoutResentCalls drops each call that has the id, name and arguments of an earlier one.
func withoutResentCalls(parts []chat.Part) []chat.Part {
	earlier := map[string][]*chat.Call{}
	return slices.DeleteFunc(parts, func(p chat.Part) bool {
		c := p.Call
		if c == nil || c.ID == "" {
			return false
		}
		resent := slices.ContainsFunc(earlier[c.ID], func(first *chat.Call) bool {
			return first.Name == c.Name && sameJSON(first.Args, c.Args)
		})
		earlier[c.ID] = append(earlier[c.ID], c)
		return resent
	})
}

func sameJSON(a, b []byte) bool {
	first, second := jsontext.Value(a).Clone(), jsontext.Value(b).Clone()
	_ = first.Canonicalize(jsontext.CanonicalizeRawInts(false)) // what is malformed stays as it is
	_ = second.Canonicalize(jsontext.CanonicalizeRawInts(false))
	return string(first) == string(second)
}
