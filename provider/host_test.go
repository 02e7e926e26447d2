package provider_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand/chat"
)

// A host is a strict server for long jobs. It has a window, signs its reasoning, caches prefixes and keeps a bill.
// Set its fields before the first request.
type host struct {
	api
	url string
	// play writes the reply to a request. Calls are serialised.
	play func(body tree, sent transcript) move
	// window is the most tokens of a request, or zero. With countsLimit, max_tokens counts as used.
	window      int
	countsLimit bool
	latency     time.Duration // until a response begins, and what it wrote to the cache can be read

	mu        sync.Mutex
	cache     prefixCache
	bill      bill
	replies   int
	overflows int
	breaches  []error // why requests were refused, but for overflows
}

// A move is what a host's model says. Calls without an id get one.
type move struct {
	text  string
	calls []wireCall
}

// currentModels cache as their makers' newest do, and the Claudes bind their reasoning to its prefix.
var currentModels = map[string]string{
	"openai-chat": "gpt-5.5", "openai-responses": "gpt-6.2-sol", "anthropic": "claude-sonnet-5-5",
	"google": "gemini-3.8-flash", "bedrock": "us.anthropic.claude-sonnet-5-5",
}

func newHost(t *testing.T, a api, play func(body tree, sent transcript) move) *host {
	h := &host{api: a, play: play, cache: prefixCache{}}
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	h.url = s.URL
	return h
}

// client returns a model that the catalog knows. For one that it does not, use h.open with another name.
func (h *host) client() chat.Model { return h.open(endpoint{url: h.url}, currentModels[h.name]) }

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	status, reply := h.answer(parse(string(data)))
	time.Sleep(h.latency)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, reply)
}

func (h *host) answer(body tree) (status int, reply string) {
	blocks := blocksOf(h.name, body)
	breach := cmp.Or(h.review(body), reviewBinding(blocks))
	input, limit := blocks[len(blocks)-1].tokens, 0
	if h.countsLimit {
		limit = body.num("max_tokens") + body.num("inferenceConfig.maxTokens")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case breach != nil:
		h.breaches = append(h.breaches, breach)
		return http.StatusBadRequest, refusalBody(breach.Error())
	case h.window > 0 && input > h.window:
		h.overflows++
		return http.StatusBadRequest, refusalBody(strings.NewReplacer(
			"$INPUT", fmt.Sprint(input), "$WINDOW", fmt.Sprint(h.window)).Replace(overflowMessages[h.name]))
	case h.window > 0 && input+limit > h.window:
		h.overflows++
		return http.StatusBadRequest, refusalBody(fmt.Sprintf(
			"input length and `max_tokens` exceed context limit: %d + %d > %d, decrease input length or `max_tokens`",
			input, limit, h.window))
	}
	h.replies++
	m := h.play(body, h.read([]tree{body}))
	usage := h.cache.charge(h.name, blocks, h.latency)
	usage.OutputTokens = 5 + len(m.text)/4 + 20*len(m.calls)
	h.bill.Add(usage)
	return http.StatusOK, h.render(m, sign(h.name, blocks, h.replies), usage)
}

func refusalBody(message string) string { return `{"error":{"message":` + quote(message) + `}}` }

func quote(s string) string { return tree{s}.String() }

// Two of the APIs do not name the window.
var overflowMessages = map[string]string{
	"openai-chat":      "This model's maximum context length is $WINDOW tokens. However, your messages resulted in $INPUT tokens.",
	"openai-responses": "Your input exceeds the context window of this model.",
	"anthropic":        "prompt is too long: $INPUT tokens > $WINDOW maximum",
	"google":           "The input token count ($INPUT) exceeds the maximum number of tokens allowed ($WINDOW).",
	"bedrock":          "Input is too long for requested model.",
}

// A layout holds the formats of an API's plain reply, which the adapters also take in place of a stream.
type layout struct {
	thought string // of a signature and the reply's number
	text    string // of the text and the reply's number
	call    string // of the id, the name, the arguments, and the arguments in a string
	whole   string // of the blocks, then tokens: all input, uncached input, cache reads, cache writes, output
}

var layouts = map[string]layout{
	"openai-chat": {
		call: `{"id":%[1]q,"function":{"name":%[2]q,"arguments":%[4]s}}`,
		whole: `{"choices":[{"message":{%[1]s}}],"usage":{"prompt_tokens":%[2]d,"completion_tokens":%[6]d,` +
			`"prompt_tokens_details":{"cached_tokens":%[4]d}}}`,
	},
	"openai-responses": {
		thought: `{"type":"reasoning","id":"rs_%[2]d","summary":[],"encrypted_content":%[1]q}`,
		text:    `{"type":"message","id":"msg_%[2]d","content":[{"type":"output_text","text":%[1]s}]}`,
		call:    `{"type":"function_call","id":"fc_%[1]s","call_id":%[1]q,"name":%[2]q,"arguments":%[4]s}`,
		whole: `{"status":"completed","output":[%[1]s],"usage":{"input_tokens":%[2]d,"output_tokens":%[6]d,` +
			`"input_tokens_details":{"cached_tokens":%[4]d,"cache_write_tokens":%[5]d}}}`,
	},
	"anthropic": {
		thought: `{"type":"thinking","thinking":"","signature":%[1]q}`,
		text:    `{"type":"text","text":%[1]s}`,
		call:    `{"type":"tool_use","id":%[1]q,"name":%[2]q,"input":%[3]s}`,
		whole: `{"content":[%[1]s],"usage":{"input_tokens":%[3]d,"cache_read_input_tokens":%[4]d,` +
			`"cache_creation_input_tokens":%[5]d,"output_tokens":%[6]d}}`,
	},
	"google": {
		thought: `{"text":"Hmm.","thought":true,"thoughtSignature":%[1]q}`,
		text:    `{"text":%[1]s}`,
		call:    `{"functionCall":{"id":%[1]q,"name":%[2]q,"args":%[3]s},"thoughtSignature":"` + callSignature("google") + `"}`,
		whole: `{"candidates":[{"content":{"parts":[%[1]s]},"finishReason":"STOP"}],"usageMetadata":` +
			`{"promptTokenCount":%[2]d,"cachedContentTokenCount":%[4]d,"candidatesTokenCount":%[6]d}}`,
	},
	"bedrock": {
		thought: `{"reasoningContent":{"reasoningText":{"text":"Hmm.","signature":%[1]q}}}`,
		text:    `{"text":%[1]s}`,
		call:    `{"toolUse":{"toolUseId":%[1]q,"name":%[2]q,"input":%[3]s}}`,
		whole: `{"output":{"message":{"content":[%[1]s]}},"usage":{"inputTokens":%[3]d,"cacheReadInputTokens":%[4]d,` +
			`"cacheWriteInputTokens":%[5]d,"outputTokens":%[6]d}}`,
	},
}

func (h *host) render(m move, signature string, u chat.Usage) string {
	l := layouts[h.name]
	var blocks []string
	if l.thought != "" {
		blocks = append(blocks, fmt.Sprintf(l.thought, signature, h.replies))
	}
	if l.text != "" && m.text != "" {
		blocks = append(blocks, fmt.Sprintf(l.text, quote(m.text), h.replies))
	}
	for i, c := range m.calls {
		id, args := cmp.Or(c.id, fmt.Sprintf("call_%d_%d", h.replies, i)), cmp.Or(c.args, "{}")
		blocks = append(blocks, fmt.Sprintf(l.call, id, c.name, args, quote(args)))
	}
	content := strings.Join(blocks, ",")
	if h.name == "openai-chat" {
		content = `"content":` + quote(m.text) + `,"tool_calls":[` + content + `]`
	}
	uncached := u.InputTokens - u.CacheReadTokens - u.CacheWriteTokens
	return fmt.Sprintf(l.whole, content, u.InputTokens, uncached, u.CacheReadTokens, u.CacheWriteTokens, u.OutputTokens)
}
