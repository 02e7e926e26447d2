package provider_test

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/errand-go/errand/chat"
)

// A transcript is what a request or a reply says, in terms common to all APIs. The readers
// below are written from the providers' formats and share nothing with the adapters.
type transcript struct {
	text, reasoning string
	calls           []wireCall
	results         []wireResult
	signatures      []string
	usage           chat.Usage
	stop            string // the provider's own word
	failure         string // the message of an error inside a 200
}

type wireCall struct{ id, name, args string }

type wireResult struct {
	id, text string
	failed   bool
}

func (s *transcript) sign(signature string) {
	if signature != "" {
		s.signatures = append(s.signatures, signature)
	}
}

// framed adds a result of an API that has no flag for failure.
func (s *transcript) framed(id, text string) {
	r := wireResult{id: id, text: text}
	if message := parse(text).str("error"); message != "" {
		r.text, r.failed = message, true
	}
	s.results = append(s.results, r)
}

func (s *transcript) chatMessage(m tree) {
	if m.str("role") == "tool" {
		s.framed(m.str("tool_call_id"), m.text("content"))
		return
	}
	s.text += m.text("content")
	thought := m.str("reasoning_content|reasoning")
	for _, b := range m.list("content") {
		thought += b.text("thinking")
	}
	for _, d := range m.list("reasoning_details") {
		s.sign(d.str("signature|data"))
		if !m.has("reasoning") {
			thought += d.str("text")
		}
	}
	s.reasoning += thought
	s.sign(m.str("extra_content.google.thought_signature"))
	for _, c := range m.list("tool_calls") {
		s.sign(c.str("extra_content.google.thought_signature"))
		if c.str("function.name") != "" {
			s.calls = append(s.calls, wireCall{id: c.str("id"), name: c.str("function.name")})
		}
		s.calls[len(s.calls)-1].args += c.str("function.arguments")
	}
}

func readChat(events []tree) (s transcript) {
	for _, e := range events {
		for _, m := range e.list("messages") {
			s.chatMessage(m)
		}
		s.chatMessage(e.at("choices.0.message|delta"))
		s.stop, s.failure = cmp.Or(e.str("choices.0.finish_reason"), s.stop), cmp.Or(e.str("error.message"), s.failure)
		for _, u := range []tree{e.at("x_groq.usage"), e.at("usage")} {
			if u.num("total_tokens") > 0 {
				in, out := u.num("prompt_tokens"), u.num("total_tokens")-u.num("prompt_tokens")
				s.usage = chat.Usage{
					InputTokens: in, OutputTokens: out,
					CacheReadTokens: max(u.num("prompt_tokens_details.cached_tokens"),
						u.num("prompt_cache_hit_tokens|num_cached_tokens|cached_tokens")),
					CacheWriteTokens: u.num("prompt_tokens_details.cache_write_tokens"),
					ReasoningTokens:  max(u.num("completion_tokens_details.reasoning_tokens"), out-u.num("completion_tokens")),
				}
			}
		}
	}
	if rest, ok := strings.CutPrefix(strings.TrimLeft(s.text, " \n"), "<think>"); ok {
		s.reasoning, rest, _ = strings.Cut(rest, "</think>")
		s.text = strings.TrimLeft(rest, " \n")
	}
	return s
}

// readResponses takes a stream's content from its last event, where the adapter does not.
func readResponses(events []tree) (s transcript) {
	last := events[len(events)-1]
	if last.has("response") {
		last = last.at("response")
	}
	for _, item := range last.list("output|input") {
		switch item.str("type") {
		case "function_call":
			s.calls = append(s.calls, wireCall{item.str("call_id"), item.str("name"), item.str("arguments")})
		case "function_call_output":
			s.framed(item.str("call_id"), item.text("output"))
		case "reasoning":
			s.reasoning += item.text("summary") + item.text("content")
			if len(events) == 1 {
				s.sign(item.str("encrypted_content"))
			}
		default:
			s.text += item.text("content")
		}
	}
	for _, e := range events {
		if e.str("type") == "response.output_item.done" {
			s.sign(e.str("item.encrypted_content"))
		}
	}
	u := last.at("usage")
	s.stop = cmp.Or(last.str("incomplete_details.reason"), last.str("status"))
	s.usage = chat.Usage{
		InputTokens: u.num("input_tokens"), OutputTokens: u.num("output_tokens"),
		ReasoningTokens:  u.num("output_tokens_details.reasoning_tokens"),
		CacheReadTokens:  u.num("input_tokens_details.cached_tokens"),
		CacheWriteTokens: u.num("input_tokens_details.cache_write_tokens"),
	}
	return s
}

func readAnthropic(events []tree) (s transcript) {
	for _, e := range events {
		blocks := append(e.list("content"), e.at("content_block"), e.at("delta"))
		for _, m := range e.list("messages") {
			blocks = append(blocks, m.list("content")...)
		}
		for _, b := range blocks {
			s.text += b.str("text")
			s.reasoning += b.str("thinking")
			s.sign(b.str("signature|data"))
			switch b.str("type") {
			case "tool_use":
				s.calls = append(s.calls, wireCall{b.str("id"), b.str("name"), strings.TrimPrefix(b.at("input").String(), "{}")})
				for _, later := range events {
					if e.has("index") && later.num("index") == e.num("index") {
						s.calls[len(s.calls)-1].args += later.str("delta.partial_json")
					}
				}
			case "tool_result":
				s.results = append(s.results, wireResult{b.str("tool_use_id"), b.text("content"), b.at("is_error").v == true})
			}
		}
		s.stop = cmp.Or(e.str("stop_reason"), e.str("delta.stop_reason"), s.stop)
		if e.has("usage") {
			s.usage = chat.Usage{ReasoningTokens: e.num("usage.output_tokens_details.thinking_tokens")}
			steps := e.list("usage.iterations")
			if len(steps) == 0 {
				steps = append(steps, e.at("usage"))
			}
			for _, u := range steps {
				read, written := u.num("cache_read_input_tokens"), u.num("cache_creation_input_tokens")
				s.usage.Add(chat.Usage{
					InputTokens: u.num("input_tokens") + read + written, OutputTokens: u.num("output_tokens"), CacheReadTokens: read,
					CacheWriteTokens: written,
				})
			}
		}
	}
	return s
}

func readGoogle(events []tree) (s transcript) {
	for _, e := range events {
		parts := e.list("candidates.0.content.parts")
		for _, c := range e.list("contents") {
			parts = append(parts, c.list("parts")...)
		}
		for _, p := range parts {
			if p.has("thought") {
				s.reasoning += p.str("text")
			} else {
				s.text += p.str("text")
			}
			signature := strings.NewReplacer("-", "+", "_", "/").Replace(p.str("thoughtSignature|thought_signature"))
			if signature != base64.StdEncoding.EncodeToString([]byte("skip_thought_signature_validator")) {
				s.sign(signature)
			}
			if c := p.at("functionCall|function_call"); c.isObject() {
				s.calls = append(s.calls, wireCall{c.str("id"), c.str("name"), c.at("args").String()})
			}
			if r := p.at("functionResponse|function_response"); r.isObject() {
				s.results = append(s.results, wireResult{
					r.str("id"), r.str("response.error|output|return_value"), r.has("response.error"),
				})
			}
		}
		s.stop = cmp.Or(e.str("candidates.0.finishReason"), e.str("promptFeedback.blockReason"), s.stop)
		if u := e.at("usageMetadata"); u.has("totalTokenCount") {
			out := u.num("candidatesTokenCount") + u.num("thoughtsTokenCount")
			s.usage = chat.Usage{
				InputTokens: u.num("totalTokenCount") - out, OutputTokens: out,
				CacheReadTokens: u.num("cachedContentTokenCount"), ReasoningTokens: u.num("thoughtsTokenCount"),
			}
		}
	}
	return s
}

func readBedrock(events []tree) (s transcript) {
	for _, e := range events {
		blocks := append(e.list("output.message.content"), e.at("start"), e.at("delta"))
		for _, m := range e.list("messages") {
			blocks = append(blocks, m.list("content")...)
		}
		for _, b := range blocks {
			s.text += b.str("text")
			s.reasoning += b.str("reasoningContent.reasoningText.text") + b.str("reasoningContent.text")
			s.sign(b.str("reasoningContent.reasoningText.signature") + b.str("reasoningContent.signature|redactedContent"))
			if c := b.at("toolUse"); c.has("name") && c.str("type") != "server_tool_use" {
				s.calls = append(s.calls, wireCall{
					c.str("toolUseId"), c.str("name"), strings.TrimPrefix(c.at("input").String(), "null"),
				})
				for _, later := range events {
					if e.has("start") && later.num("contentBlockIndex") == e.num("contentBlockIndex") {
						s.calls[len(s.calls)-1].args += later.str("delta.toolUse.input")
					}
				}
			}
			if r := b.at("toolResult"); r.has("content") {
				s.results = append(s.results, wireResult{r.str("toolUseId"), r.text("content"), r.str("status") == "error"})
			}
		}
		s.stop = cmp.Or(e.str("stopReason"), s.stop)
		if u := e.at("usage"); u.isObject() {
			s.usage = chat.Usage{
				InputTokens: u.num("totalTokens") - u.num("outputTokens"), OutputTokens: u.num("outputTokens"),
				CacheReadTokens: u.num("cacheReadInputTokens"), CacheWriteTokens: u.num("cacheWriteInputTokens"),
			}
		}
	}
	if rest, ok := strings.CutPrefix(strings.TrimLeft(s.text, " \n"), "<thinking>"); ok { // Nova
		s.reasoning, rest, _ = strings.Cut(rest, "</thinking>")
		s.text = strings.TrimLeft(rest, " \n")
	}
	s.text = strings.TrimPrefix(s.text, " <think> ") // Kimi, which never closes it
	return s
}

// canonical spells arguments in one way. None at all are an empty object.
func canonical(args string) string {
	if t := parse(args); t.v != nil {
		return t.String()
	}
	return cmp.Or(strings.TrimPrefix(args, "null"), "{}")
}
