package provider_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/smithy-go/eventstream"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/anthropic"
	"github.com/errand-go/errand/provider/bedrock"
	"github.com/errand-go/errand/provider/google"
	"github.com/errand-go/errand/provider/openai"
)

type endpoint struct {
	url    string
	client *http.Client
	stall  time.Duration
}

// An api is a provider's client together with the tests' own knowledge of its wire.
type api struct {
	name, model string
	open        func(e endpoint, model string) chat.Model
	read        func(events []tree) transcript
	review      func(body tree) error
	fixtures
}

var apis = []api{{
	name: "openai-chat", model: "some-model", read: readChat, review: reviewChat, fixtures: chatFixtures,
	open: func(e endpoint, model string) chat.Model {
		return openai.Config{BaseURL: e.url, APIKey: "key", HTTPClient: e.client, StallTimeout: e.stall}.Chat(model)
	},
}, {
	name: "openai-responses", model: "gpt-5", read: readResponses, review: reviewResponses, fixtures: responsesFixtures,
	open: func(e endpoint, model string) chat.Model {
		return openai.Config{BaseURL: e.url, APIKey: "key", HTTPClient: e.client, StallTimeout: e.stall}.Responses(model)
	},
}, {
	name: "anthropic", model: "claude-sonnet-4-5", read: readAnthropic, review: reviewAnthropic,
	fixtures: anthropicFixtures,
	open: func(e endpoint, model string) chat.Model {
		return anthropic.Config{BaseURL: e.url, APIKey: "key", HTTPClient: e.client, StallTimeout: e.stall}.Model(model)
	},
}, {
	name: "google", model: "gemini-3-flash-preview", read: readGoogle, review: reviewGoogle, fixtures: googleFixtures,
	open: func(e endpoint, model string) chat.Model {
		return google.Config{BaseURL: e.url, APIKey: "key", HTTPClient: e.client, StallTimeout: e.stall}.Model(model)
	},
}, {
	name: "bedrock", model: "us.anthropic.claude-sonnet-4-5-20250929-v1:0", read: readBedrock, review: reviewBedrock,
	fixtures: bedrockFixtures,
	open: func(e endpoint, model string) chat.Model {
		return bedrock.Config{BaseURL: e.url, APIKey: "key", HTTPClient: e.client, StallTimeout: e.stall}.Model(model)
	},
}}

func eachAPI(t *testing.T, test func(*testing.T, api)) {
	for _, a := range apis {
		t.Run(a.name, func(t *testing.T) { test(t, a) })
	}
}

// eachForm runs test for every API, plain and streamed.
func eachForm(t *testing.T, test func(t *testing.T, a api, streamed bool)) {
	eachAPI(t, func(t *testing.T, a api) {
		t.Run("plain", func(t *testing.T) { test(t, a, false) })
		t.Run("streamed", func(t *testing.T) { test(t, a, true) })
	})
}

// frame returns events, one a line, as the API streams them.
func (a api) frame(events string) []byte {
	var out bytes.Buffer
	for event := range strings.SplitSeq(events, "\n") {
		switch name, payload, _ := strings.Cut(event, " "); a.name {
		case "bedrock":
			m, header := eventstream.Message{Payload: []byte(payload)}, ":event-type"
			if strings.HasSuffix(name, "Exception") {
				header = ":exception-type"
			}
			m.Headers.Set(header, eventstream.StringValue(name))
			m.Headers.Set(":content-type", eventstream.StringValue("application/json"))
			m.Headers.Set(":message-type", eventstream.StringValue(strings.TrimSuffix(header[1:], "-type")))
			_ = eventstream.NewEncoder().Encode(&out, m) // a buffer takes anything
		case "google":
			out.WriteString("data: " + event + "\r\n\r\n")
		case "openai-chat":
			out.WriteString("data: " + event + "\n\n")
		default:
			out.WriteString("event: " + parse(event).str("type") + "\ndata: " + event + "\n\n")
		}
	}
	return out.Bytes()
}

// A fake is a strict server. It calls tools until it is sent results, and then answers.
type fake struct {
	api
	url    string
	client chat.Model
	stop   chat.Stop
	// instead, if set, answers the requests that pass review.
	instead http.HandlerFunc

	mu       sync.Mutex
	requests []*http.Request
	bodies   []string
}

func serve(t *testing.T, a api) *fake {
	f := &fake{api: a}
	s := httptest.NewServer(f)
	t.Cleanup(s.Close)
	f.url, f.client = s.URL, a.open(endpoint{url: s.URL}, a.model)
	return f
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	f.requests, f.bodies = append(f.requests, r), append(f.bodies, string(data))
	f.mu.Unlock()
	body := parse(string(data))
	if err := f.review(body); err != nil {
		http.Error(w, err.Error()+" in "+string(data), http.StatusBadRequest)
		return
	}
	reply := f.calling.with(f.name, f.stops[f.stop])
	if len(f.read([]tree{body}).results) > 0 {
		reply = f.answering
	}
	switch {
	case f.instead != nil:
		f.instead(w, r)
	case body.has("stream") || strings.Contains(r.URL.Path, "stream"):
		_, _ = w.Write(f.frame(reply.events))
	default:
		_, _ = io.WriteString(w, reply.plain)
	}
}

func (f *fake) lastRequest() (*http.Request, string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests[len(f.requests)-1], f.bodies[len(f.bodies)-1]
}

// last returns the body of the last request.
func (f *fake) last() tree {
	_, body := f.lastRequest()
	return parse(body)
}

func (f *fake) try(t *testing.T, req *chat.Request, streamed bool) (*chat.Reply, error) {
	if streamed && req.OnDelta == nil {
		req.OnDelta = func(chat.Delta) {}
	}
	return f.client.Reply(t.Context(), req)
}

func (f *fake) ask(t *testing.T, req *chat.Request, streamed bool) *chat.Reply {
	t.Helper()
	reply, err := f.try(t, req, streamed)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// converse returns a stored history of a prompt, the server's calls and their results.
func (f *fake) converse(t *testing.T, streamed bool) []chat.Message {
	t.Helper()
	calls := f.ask(t, request(prompt), streamed).Message()
	return stored(t, prompt, calls, answer(calls, chat.Result{Outcome: chat.Success, Text: "rain"}))
}

var prompt = chat.UserMessage("Is it wet in Oslo?")

func request(messages ...chat.Message) *chat.Request {
	return &chat.Request{Instructions: "Be brief.", Messages: messages, Tools: []chat.ToolSpec{
		{
			Name: "weather", Description: "Looks outside",
			Schema: []byte(`{"type":"object","properties":{"city":{"type":"string"}}}`),
		},
		{Name: "clock"},
	}}
}

// answer gives each of a message's calls the same result.
func answer(m chat.Message, r chat.Result) chat.Message {
	results := chat.Message{Role: chat.Tool}
	for _, c := range m.Calls() {
		r.CallID, r.Name = c.ID, c.Name
		results.Parts = append(results.Parts, chat.Part{Kind: chat.KindResult, Result: new(r)})
	}
	return results
}

// respondWith returns a model whose requests are read and answered without a connection.
func (a api) respondWith(reply []byte) chat.Model {
	return a.open(endpoint{url: "http://127.0.0.1",
		client: &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			_, err := io.Copy(io.Discard, r.Body)
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(reply))}, err
		})}}, a.model)
}
