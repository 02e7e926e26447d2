package errandtest_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/provider/openai"
)

// overHTTP returns a client of a server that answers with f.
func overHTTP(t *testing.T, f chat.ModelFunc) chat.Model {
	s := httptest.NewServer(errandtest.Handler(f))
	t.Cleanup(s.Close)
	return openai.Config{BaseURL: s.URL + "/v1"}.Chat("m")
}

func TestHandlerCarriesRequestsAndReplies(t *testing.T) {
	call := chat.Part{Kind: chat.KindCall, Call: &chat.Call{ID: "c1", Name: "look", Args: []byte(`{"at":"<sky>"}`)}}
	sent := chat.Request{
		Instructions: "Be brief.",
		Tools: []chat.ToolSpec{
			{Name: "look", Description: "Looks", Schema: []byte(`{"type":"object","properties":{}}`)},
		},
		Settings: chat.Settings{MaxTokens: 9, Temperature: new(0.0), Stop: []string{"x"}},
		Messages: []chat.Message{
			chat.UserMessage("Hi", chat.File{MediaType: "image/png", Data: []byte{1, 2}}),
			{Role: chat.Assistant, Parts: []chat.Part{call}},
			{Role: chat.Tool, Parts: []chat.Part{{Kind: chat.KindResult, Result: &chat.Result{
				CallID: "c1", Name: "look", Outcome: chat.Failed, Text: "dark", Details: []byte(`{"lux":0}`),
			}}}},
		},
	}
	want := &chat.Reply{
		Parts: []chat.Part{chat.TextPart("Hello"), call}, Stop: chat.CutOff, Detail: "length", Model: "m",
		Usage: chat.Usage{InputTokens: 9, OutputTokens: 5, CacheReadTokens: 3, CacheWriteTokens: 2, ReasoningTokens: 1},
	}
	model := overHTTP(t, func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
		if req.OnDelta != nil {
			req.OnDelta(chat.Delta{Kind: chat.KindText, Text: "Hel"})
		}
		req.OnDelta = nil
		if !reflect.DeepEqual(*req, sent) {
			t.Errorf("the model was asked %+v, want %+v", *req, sent)
		}
		return want, nil
	})
	var deltas []string
	for _, onDelta := range []func(chat.Delta){nil, func(d chat.Delta) { deltas = append(deltas, d.Text) }} {
		req := sent
		req.OnDelta = onDelta
		if got, err := model.Reply(t.Context(), &req); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	if got := strings.Join(deltas, "|"); got != "Hel|lo" {
		t.Errorf("deltas = %q", got)
	}
}

func TestHandlerCarriesErrors(t *testing.T) {
	for _, want := range []*chat.Error{
		{Kind: chat.RateLimited, RetryAfter: 20 * time.Millisecond},
		{Kind: chat.Transient, Status: 503},
		{Kind: chat.Transient},
		{Kind: chat.Transient, Err: io.ErrUnexpectedEOF},
		{Kind: chat.Quota}, {Kind: chat.Setup}, {Kind: chat.Overflow}, {Kind: chat.Invalid},
		{Kind: chat.Overflow, Window: 4096}, {Kind: chat.BadFile, Message: "no"},
	} {
		for _, mode := range []string{"plain", "streamed", "after a delta"} {
			model := overHTTP(t, func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
				if mode == "after a delta" {
					req.OnDelta(chat.Delta{Kind: chat.KindText, Text: "Hel"})
				}
				return nil, want
			})
			req, text := &chat.Request{}, ""
			if want.Kind == chat.BadFile {
				req.Messages = []chat.Message{chat.UserMessage("Look", chat.File{MediaType: "image/png", Data: []byte{1}})}
			}
			if mode != "plain" {
				req.OnDelta = func(d chat.Delta) { text += d.Text }
			}
			_, err := model.Reply(t.Context(), req)
			got, ok := errors.AsType[*chat.Error](err)
			switch {
			case !ok || got.Kind != want.Kind || got.Window != want.Window || want.Err != nil && !errors.Is(got, want.Err):
				t.Errorf("%s: got %#v, want %#v", mode, err, want)
			case mode == "after a delta" && text != "Hel":
				t.Errorf("%v: the delta was lost", want)
			case mode != "after a delta" && (got.RetryAfter != want.RetryAfter || want.Status != 0 && got.Status != want.Status):
				t.Errorf("%s: got %#v, want %#v", mode, got, want)
			}
		}
	}
}

func TestHandlerRefusesBrokenHistories(t *testing.T) {
	call := func(args string) string {
		return `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"` + args + `"}}]}`
	}
	const user, result = `{"role":"user","content":"hi"}`, `{"role":"tool","tool_call_id":"a","content":"ok"}`
	h := errandtest.Handler(
		chat.ModelFunc(func(context.Context, *chat.Request) (*chat.Reply, error) { return &chat.Reply{}, nil }))
	for _, c := range []struct {
		messages []string
		status   int
	}{
		{[]string{user, call("{}"), result}, 200},
		{nil, 400},
		{[]string{user, call("{}")}, 400},
		{[]string{user, call("{}"), user, result}, 400},
		{[]string{user, result}, 400},
		{[]string{user, call("{}"), result, result}, 400},
		{[]string{user, call("[]"), result}, 400},
		{[]string{user, call("{"), result}, 400},
		{[]string{user, call(""), result}, 400},
	} {
		w := httptest.NewRecorder()
		body := `{"messages":[` + strings.Join(c.messages, ",") + `]}`
		h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(body)))
		if w.Code != c.status {
			t.Errorf("%s: status %d, want %d", body, w.Code, c.status)
		}
	}
}
