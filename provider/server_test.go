package provider_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/openai"
)

// A template returns the words with which a server refuses a request, or "".
type template func(body tree) string

func anyMessage(refusal string, bad func(m tree) bool) template {
	return func(body tree) string {
		if slices.ContainsFunc(body.list("messages"), bad) {
			return refusal
		}
		return ""
	}
}

// alternating refuses unless the user has every other one of the messages that count.
func alternating(refusal string, counts func(m tree) bool) template {
	return func(body tree) string {
		counted := slices.DeleteFunc(body.list("messages"), func(m tree) bool { return m.str("role") == "system" || !counts(m) })
		for i, m := range counted {
			if (m.str("role") == "user") != (i%2 == 0) {
				return refusal
			}
		}
		return ""
	}
}

var templates = map[string][]template{
	"Mistral": {
		alternating("Jinja Exception: After the optional system message, conversation roles must alternate user and assistant roles except for tool calls and results.",
			func(m tree) bool { return m.str("role") != "tool" && !m.has("tool_calls") }),
		anyMessage("Tool call IDs should be alphanumeric strings with length 9!",
			func(m tree) bool { return m.has("tool_call_id") && len(m.str("tool_call_id")) != 9 }),
	},
	"Gemma": {
		anyMessage("System role not supported", func(m tree) bool { return m.str("role") == "system" }),
		alternating("Conversation roles must alternate user/assistant/user/assistant/...", func(tree) bool { return true }),
	},
	"Llama": {
		anyMessage("This model only supports single tool-calls at once!", func(m tree) bool { return m.has("tool_calls.1") }),
	},
	"Moonshot": {anyMessage("Invalid request: text content is empty", func(m tree) bool { return m.at("content").v == "" })},
	"no extras": {
		anyMessage("messages.2.assistant.reasoning_details: property 'reasoning_details' is unsupported",
			func(m tree) bool { return m.has("reasoning_details") }),
		func(body tree) string {
			if body.has("stream_options") {
				return "Unrecognized request argument supplied: stream_options"
			}
			return ""
		},
	},
}

func TestRequestsAdaptToAChatTemplate(t *testing.T) {
	for name, rules := range templates {
		for _, status := range []int{http.StatusBadRequest, http.StatusInternalServerError} {
			s := serve(t, chatAPI)
			history := slices.Concat([]chat.Message{assistant(chat.TextPart("Hello."))}, s.converse(t, false))
			silent := assistant(call("a", "clock"))
			history = append(history, chat.UserMessage("One."), chat.UserMessage("Two."), silent,
				answer(silent, chat.Result{Outcome: chat.Success, Text: "noon", Files: []chat.File{picture}}))
			refusals := 0
			s.instead = func(w http.ResponseWriter, _ *http.Request) {
				for _, rule := range rules {
					if words := rule(s.last()); words != "" {
						refusals++
						http.Error(w, refusalBody(words), status)
						return
					}
				}
				_, _ = io.WriteString(w, s.answering.plain)
			}
			s.ask(t, request(history...), true)
			learnt := refusals
			s.ask(t, request(history...), true)
			if learnt == 0 || refusals != learnt {
				t.Errorf("%s: %d refusals, and then %d", name, learnt, refusals-learnt)
			}
			_, body := s.lastRequest()
			for _, piece := range []string{"Be brief.", "Hello.", "Oslo", "weather", "rain", "One.", "Two.", "noon", "image_url"} {
				if !strings.Contains(body, piece) {
					t.Errorf("%s: %q is lost from %s", name, piece, body)
				}
			}
		}
	}
}

func TestARefusalThatNothingAvoidsIsReturned(t *testing.T) {
	s := serve(t, chatAPI)
	history := s.converse(t, false)
	s.instead = func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "roles must alternate", http.StatusBadRequest)
	}
	_, err := s.try(t, request(history...), false)
	wantKind(t, err, chat.Invalid, "alternate")
	s.instead = nil
	if s.ask(t, request(history...), false); len(s.requests) > 6 || s.last().str("messages.3.role") != "tool" {
		t.Errorf("after %d requests sent %s", len(s.requests), s.last())
	}
}

func TestLooseSchemasAreAccepted(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		s, req := serve(t, a), request(prompt)
		req.Tools[0].Schema = []byte(`{"type":"object","required":null,"$defs":{"d":{"type":["array","null"]}},"properties":{` +
			`"items":{"type":"array"},"rows":{"type":"array","items":{"anyOf":[{"type":"array","items":true}]}},` +
			`"pair":{"type":"array","items":[{"type":"string","title":"kept"}]}}}`)
		if s.ask(t, req, false); !strings.Contains(s.last().String(), "kept") {
			t.Errorf("sent %s", s.last())
		}
	})
}

func TestStaleReasoningIsLeftOutAfterOneRefusal(t *testing.T) {
	for _, a := range []api{anthropicAPI, bedrockAPI} {
		h := newHost(t, a, callsClock)
		m := h.client()
		req := request(extend(t, m, []chat.Message{prompt}, 2)...)
		req.Instructions, req.Memo = "Reworded by a hook.", new(chat.Memo)
		kept := 0
		h.play = func(body tree, sent transcript) move {
			kept = len(sent.signatures)
			return callsClock(body, sent)
		}
		for turn := range 3 {
			reply, err := m.Reply(t.Context(), req)
			if err != nil || len(h.breaches) != 1 || kept != turn {
				t.Fatalf("%s, turn %d: %v with %d signatures after %v", a.name, turn, err, kept, h.breaches)
			}
			req.Messages = append(req.Messages, reply.Message(), answer(reply.Message(), chat.Result{Text: "noon"}))
		}
	}
}

func TestKeepAlivesBuyTimeButNotForEver(t *testing.T) {
	const stall = 200 * time.Millisecond
	const word = `data: {"choices":[{"delta":{"content":"a"}}]}` + "\n\n"
	for _, c := range []struct {
		beat   string
		stalls time.Duration // for how many the server beats
		dead   bool
	}{
		{": still here\n\n", 3, false},
		{word, 8, false},
		{": still here\n\n", 40, true},
		{"\n", 40, true},
		{"event: ping\ndata: {\"type\": \"ping\"}\n\n", 40, true},
		{`data: {"id":"x","choices":[{"index":0,"delta":{"content":""},"finish_reason":null}]}` + "\n\n", 40, true},
	} {
		t.Run(c.beat, func(t *testing.T) {
			t.Parallel()
			s := serve(t, chatAPI)
			s.client = s.open(endpoint{url: s.url, stall: stall}, s.model)
			s.instead = func(w http.ResponseWriter, r *http.Request) {
				for end := time.Now().Add(c.stalls * stall); time.Now().Before(end) && r.Context().Err() == nil; {
					_, _ = io.WriteString(w, c.beat)
					w.(http.Flusher).Flush()
					time.Sleep(stall / 20)
				}
				_, _ = w.Write(s.frame(s.answering.events))
			}
			if _, err := s.try(t, request(prompt), true); c.dead {
				wantKind(t, err, chat.Transient, "keep-alives")
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

// ollama drops the oldest messages that do not fit, and keeps half of a window if the last one does not.
// A token is four bytes. It tells whether it has cut, and lists its window if asked to.
func ollama(t *testing.T, window int, lists bool) (_ chat.Model, cut *bool) {
	cut = new(bool)
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/ps" {
			if lists {
				fmt.Fprintf(w, `{"models":[{"name":"other","context_length":9},{"name":"m:latest","context_length":%d}]}`, window)
			}
			return
		}
		data, _ := io.ReadAll(r.Body)
		messages, tokens := parse(string(data)).list("messages"), 0
		for _, m := range slices.Backward(messages) {
			size := 5 + len(m.str("content"))/4
			if *cut = tokens+size > window; *cut {
				tokens = cmp.Or(tokens, window/2+2)
				break
			}
			tokens += size
		}
		fmt.Fprintf(w, `{"choices":[{"message":{"content":"Yes."}}],"usage":{"prompt_tokens":%d}}`, tokens)
	}))
	t.Cleanup(s.Close)
	return openai.Config{Provider: "ollama", BaseURL: s.URL + "/v1"}.Chat("m"), cut
}

func TestOllamasSilentCutIsAnOverflow(t *testing.T) {
	prose := func(tokens int) chat.Message { return chat.UserMessage(strings.Repeat("some few words, ", tokens/4)) }
	for _, c := range []struct {
		window int
		lists  bool
	}{{4096, false}, {32768, false}, {6000, true}} {
		for _, step := range []int{100, 900, 50_000} {
			m, cut := ollama(t, c.window, c.lists)
			req := &chat.Request{Memo: new(chat.Memo)}
			var err error
			for err == nil && !*cut {
				req.Messages = append(req.Messages, assistant(chat.TextPart("Yes.")), prose(step))
				_, err = m.Reply(t.Context(), req)
			}
			if e := wantKind(t, err, chat.Overflow, "OLLAMA_CONTEXT_LENGTH"); e.Window != c.window || !*cut {
				t.Errorf("%+v in steps of %d: got %+v", c, step, e)
			}
		}
	}
}
