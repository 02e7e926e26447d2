package provider_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand/chat"
)

// An exchange is a request that a real provider answered.
type exchange struct {
	Request struct {
		Path string
		Body json.RawMessage
	}
	Response struct {
		Status      int
		ContentType string `json:"content_type"`
		Headers     map[string]string
		Body        json.RawMessage
		Text        string `json:"body_text"`
		Frames      []byte `json:"body_base64"`
	}
}

// eachRecording runs test on every recorded conversation.
func eachRecording(t *testing.T, test func(*testing.T, api, []exchange)) {
	dir := cmp.Or(os.Getenv("ERRAND_RECORDINGS"), "../../shared/recordings")
	if _, err := os.Stat(dir); err != nil {
		t.Skip("the recorded traffic is not part of the repository: set ERRAND_RECORDINGS to its folder")
	}
	for _, a := range apis {
		files, _ := filepath.Glob(filepath.Join(dir, a.name, "*.json"))
		if len(files) == 0 {
			t.Errorf("no recordings of %s in %s", a.name, dir)
		}
		for _, file := range files {
			t.Run(a.name+"/"+filepath.Base(file), func(t *testing.T) {
				var r struct{ Exchanges []exchange }
				data, err := os.ReadFile(file)
				if err := errors.Join(err, json.Unmarshal(data, &r)); err != nil {
					t.Fatal(err)
				}
				test(t, a, r.Exchanges)
			})
		}
	}
}

func (e exchange) events() (events []tree) {
	if e.Response.Body != nil {
		return []tree{parse(string(e.Response.Body))}
	}
	for line := range strings.Lines(e.Response.Text) {
		if data, ok := strings.CutPrefix(line, "data:"); ok && parse(data).isObject() {
			events = append(events, parse(data))
		}
	}
	for b := e.Response.Frames; len(b) > 0; {
		size, headers := binary.BigEndian.Uint32(b), binary.BigEndian.Uint32(b[4:])
		events, b = append(events, parse(string(b[12+headers:size-4]))), b[size:]
	}
	return events
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// replay answers req with the recorded response, and also returns the body that was sent.
func (e exchange) replay(t *testing.T, a api, req *chat.Request) (reply *chat.Reply, sent tree, err error) {
	model := parse(string(e.Request.Body)).str("model")
	switch a.name {
	case "bedrock":
		model, _ = url.PathUnescape(strings.Split(e.Request.Path, "/")[2])
	case "google":
		model, _, _ = strings.Cut(filepath.Base(e.Request.Path), ":")
	}
	client := &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		data, _ := io.ReadAll(r.Body)
		sent = parse(string(data))
		res := &http.Response{StatusCode: e.Response.Status, Header: http.Header{"Content-Type": {e.Response.ContentType}}}
		for name, v := range e.Response.Headers {
			res.Header.Set(name, v)
		}
		res.Body = io.NopCloser(bytes.NewReader(slices.Concat(e.Response.Body, []byte(e.Response.Text), e.Response.Frames)))
		return res, nil
	})}
	reply, err = a.open(endpoint{url: "http://127.0.0.1", client: client}, model).Reply(t.Context(), req)
	return reply, sent, err
}

var recordedStops = map[string]chat.Stop{
	"length": chat.CutOff, "max_tokens": chat.CutOff, "MAX_TOKENS": chat.CutOff, "max_output_tokens": chat.CutOff,
	"SAFETY": chat.Refused, "MODEL_ARMOR": chat.Refused, "content_filter": chat.Refused,
	"guardrail_intervened": chat.Refused, "refusal": chat.Refused,
	"UNEXPECTED_TOOL_CALL": chat.Malformed, "MALFORMED_FUNCTION_CALL": chat.Malformed, "pause_turn": chat.Paused,
}

func TestRecordedRepliesAreReadCorrectly(t *testing.T) {
	eachRecording(t, func(t *testing.T, a api, exchanges []exchange) {
		for i, e := range exchanges {
			req, deltas := &chat.Request{}, map[chat.Kind]string{}
			if e.Response.Body == nil {
				req.OnDelta = func(d chat.Delta) { deltas[d.Kind] += d.Text }
			}
			reply, _, err := e.replay(t, a, req)
			if problem := e.judge(a, reply, err); problem != "" {
				t.Errorf("exchange %d: %s", i, problem)
			} else if err == nil && req.OnDelta != nil && reply.Stop != chat.Malformed &&
				(deltas[chat.KindText] != reply.Message().Text() || deltas[chat.KindReasoning] != reasoningOf(reply)) {
				t.Errorf("exchange %d: the deltas %q do not add up to the reply", i, deltas)
			}
		}
	})
}

func reasoningOf(r *chat.Reply) (text string) {
	for _, p := range r.Parts {
		if p.Kind == chat.KindReasoning {
			text += p.Text
		}
	}
	return text
}

// judge says what is wrong with how the response was read.
func (e exchange) judge(a api, reply *chat.Reply, err error) string {
	events, status := e.events(), e.Response.Status
	var want transcript
	if len(events) > 0 {
		want = a.read(events)
	}
	raw := string(e.Response.Body) + e.Response.Text
	if strings.Contains(raw, `"tool_use_failed"`) {
		if err != nil || reply.Stop != chat.Malformed || !strings.Contains(reply.Detail, want.failure) {
			return fmt.Sprintf("got %+v, %v; want a malformed reply", reply, err)
		}
		return ""
	}
	if status != http.StatusOK || want.failure != "" || len(events) == 0 || events[0].has("pathname") {
		kind, words := chat.Invalid, want.failure
		if status != http.StatusOK {
			words = events[0].str("error.message") + events[0].str("message")
		}
		if status == http.StatusTooManyRequests {
			kind = chat.RateLimited
		} else if status == http.StatusNotFound || strings.Contains(raw, "model_not_found") ||
			strings.Contains(raw, "model identifier") {
			kind = chat.Setup
		}
		got, ok := errors.AsType[*chat.Error](err)
		if !ok || got.Kind != kind || cmp.Or(got.Status, http.StatusOK) != status ||
			!strings.Contains(got.Message, words) || got.Usage != want.usage {
			return fmt.Sprintf("got %#v; want %s saying %q", err, kind, words)
		}
		return ""
	}
	if err != nil {
		return err.Error()
	}

	var calls []wireCall
	for _, c := range reply.Message().Calls() {
		calls = append(calls, wireCall{c.ID, c.Name, canonical(string(c.Args))})
	}
	for i := range want.calls {
		want.calls[i].args = canonical(want.calls[i].args)
	}
	unbroken := strings.NewReplacer("\n", "").Replace // the parts of a summary are set apart
	switch {
	case reply.Message().Text() != want.text:
		return fmt.Sprintf("text %q, want %q", reply.Message().Text(), want.text)
	case unbroken(reasoningOf(reply)) != unbroken(want.reasoning):
		return fmt.Sprintf("reasoning %q, want %q", reasoningOf(reply), want.reasoning)
	case !slices.Equal(calls, want.calls):
		return fmt.Sprintf("calls %v, want %v", calls, want.calls)
	case reply.Usage != want.usage:
		return fmt.Sprintf("usage %+v, want %+v", reply.Usage, want.usage)
	case reply.Stop != recordedStops[want.stop]:
		return fmt.Sprintf("stop %q for %q", reply.Stop, want.stop)
	}
	return ""
}

// stored returns messages as they come back from a journal.
func stored(t *testing.T, messages ...chat.Message) (out []chat.Message) {
	t.Helper()
	data, err := json.Marshal(messages)
	if err := errors.Join(err, json.Unmarshal(data, &out)); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestFollowUpsMatchThoseThatWereAccepted(t *testing.T) {
	compared := map[string]int{}
	eachRecording(t, func(t *testing.T, a api, exchanges []exchange) {
		for i, e := range exchanges {
			reply, _, err := e.replay(t, a, &chat.Request{})
			if err != nil || reply.Stop != chat.Done {
				continue
			}
			var accepted transcript
			if i+1 < len(exchanges) && exchanges[i+1].Response.Status == http.StatusOK {
				accepted = a.read([]tree{parse(string(exchanges[i+1].Request.Body))})
			}
			calls := reply.Message().Calls()
			wantCalls, wantResults := answersTo(calls, accepted)

			next := chat.Message{Role: chat.Tool}
			for j, c := range calls {
				r := &chat.Result{Name: c.Name, Outcome: chat.Success, Text: "done"}
				if wantCalls != nil {
					c.ID, r.Text = cmp.Or(c.ID, wantCalls[j].id), wantResults[j].text
					if wantResults[j].failed {
						r.Outcome = chat.Failed
					}
				}
				c.ID = cmp.Or(c.ID, fmt.Sprint("made_up_", j))
				r.CallID = c.ID
				next.Parts = append(next.Parts, chat.Part{Kind: chat.KindResult, Result: r})
			}
			if len(calls) == 0 {
				next = chat.UserMessage("Go on.")
			}
			_, body, _ := e.replay(t, a, &chat.Request{
				Tools: []chat.ToolSpec{{Name: "f"}}, Messages: stored(t, chat.UserMessage("Hi"), reply.Message(), next),
			})
			sent := a.read([]tree{body})
			if want := a.read(e.events()).signatures; !slices.Equal(sent.signatures, want) {
				t.Errorf("exchange %d: sent the signatures %.40q, want %.40q", i, sent.signatures, want)
			}
			if wantCalls == nil {
				continue
			}
			compared[a.name]++
			for j := range wantCalls {
				// The recording client renamed some ids, and ours may rename one that is too long.
				if calls[j].ID != wantCalls[j].id || len(calls[j].ID) > 40 {
					wantCalls[j].id, wantResults[j].id = sent.calls[j].id, sent.calls[j].id
				}
				wantCalls[j].args, sent.calls[j].args = canonical(wantCalls[j].args), canonical(sent.calls[j].args)
				if wantResults[j].text == "" {
					wantResults[j].text = sent.results[j].text // it was not text
				}
			}
			if !slices.Equal(sent.calls, wantCalls) || !slices.Equal(sent.results, wantResults) {
				t.Errorf("exchange %d: sent %v and %v, want %v and %v", i, sent.calls, sent.results, wantCalls, wantResults)
			}
			for _, s := range accepted.signatures {
				if slices.Contains(a.read(e.events()).signatures, s) != slices.Contains(sent.signatures, s) {
					t.Errorf("exchange %d: the signature %.40q differs from the accepted request", i, s)
				}
			}
		}
	})
	t.Log("follow-ups with calls compared:", compared)
}

// answersTo finds calls, and their results, in the request that followed them.
func answersTo(calls []*chat.Call, next transcript) ([]wireCall, []wireResult) {
	for i := len(next.calls) - len(calls); i >= 0 && len(calls) > 0; i-- {
		found := next.calls[i : i+len(calls)]
		if !slices.EqualFunc(calls, found, func(c *chat.Call, w wireCall) bool { return c.Name == w.name }) {
			continue
		}
		var results []wireResult
		for _, c := range found {
			for _, r := range slices.Backward(next.results) {
				if r.id == c.id {
					results = append(results, r)
					break
				}
			}
		}
		if len(results) == len(found) {
			return found, results
		}
	}
	return nil, nil
}
