package provider_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand/chat"
)

func TestRepliesMeanTheSameEverywhere(t *testing.T) {
	eachForm(t, func(t *testing.T, a api, streamed bool) {
		s := serve(t, a)
		for s.stop = range a.stops {
			req, deltas := request(prompt), map[chat.Kind]string{}
			if streamed {
				req.OnDelta = func(d chat.Delta) { deltas[d.Kind] += d.Text }
			}
			r := s.ask(t, req, streamed)
			var got []string
			for _, p := range r.Parts {
				got = append(got, string(p.Kind), p.Text)
				if p.Call != nil {
					got[len(got)-1] = p.Call.ID + " " + p.Call.Name + " " + string(p.Call.Args)
				}
			}
			want := []string{
				"reasoning", "Hmm, rain?", "text", "Checking.", "call", `call_1 weather {"city":"Oslo"}`, "call", "call_2 clock {}",
			}
			if !slices.Equal(got, want) || r.Stop != s.stop || r.Model == "" || r.Usage != (chat.Usage{
				InputTokens: 100, CacheReadTokens: 60, OutputTokens: 20,
			}) {
				t.Errorf("for the stop %q got %q in %+v", s.stop, got, r)
			}
			if streamed && (deltas[chat.KindReasoning] != "Hmm, rain?" || deltas[chat.KindText] != "Checking.") {
				t.Errorf("deltas = %q", deltas)
			}
		}
	})
}

// wantSignatures checks that the last request returned what the calling fixture signed, in order.
func (f *fake) wantSignatures(t *testing.T) {
	t.Helper()
	want := []string{thoughtSignature(f.name)}
	if strings.Contains(f.calling.plain, "$CALL") {
		want = append(want, callSignature(f.name))
	}
	if sent := f.read([]tree{f.last()}); !slices.Equal(sent.signatures, want) || len(sent.calls) != 2 {
		t.Errorf("sent the signatures %q with %d calls, want %q with 2", sent.signatures, len(sent.calls), want)
	}
}

func TestHistoriesPassBetweenProviders(t *testing.T) {
	eachForm(t, func(t *testing.T, from api, streamed bool) {
		history := serve(t, from).converse(t, streamed)
		for _, to := range apis {
			s := serve(t, to)
			if got := s.ask(t, request(history...), streamed).Message().Text(); got != "Wet." {
				t.Errorf("%s answered %q", to.name, got)
			}
			if _, body := s.lastRequest(); to.name == from.name {
				s.wantSignatures(t)
			} else if strings.Contains(body, thoughtSignature(from.name)) || strings.Contains(body, "Hmm, rain?") {
				t.Errorf("%s was sent another provider's reasoning", to.name)
			}
		}
	})
}

func call(id, name string) chat.Part {
	return chat.Part{Kind: chat.KindCall, Call: &chat.Call{ID: id, Name: name, Args: []byte(`{}`)}}
}

func assistant(parts ...chat.Part) chat.Message {
	return chat.Message{Role: chat.Assistant, Parts: parts}
}

func TestOutcomesReachTheModel(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		s, calls := serve(t, a), assistant(call("a", "clock"))
		for _, outcome := range []chat.Outcome{chat.Success, chat.Failed, chat.Denied, chat.Interrupted} {
			const text = "it said \"<no>\"\n"
			s.ask(t, request(prompt, calls, answer(calls, chat.Result{Outcome: outcome, Text: text})), false)
			if got, want := a.read([]tree{s.last()}).results, []wireResult{{"a", text, outcome == chat.Failed}}; !slices.Equal(
				got, want) {
				t.Errorf("%s went as %+v, want %+v", outcome, got, want)
			}
			s.ask(t, request(prompt, calls, answer(calls, chat.Result{Outcome: outcome})), false)
			if got := a.read([]tree{s.last()}).results[0].text; outcome != chat.Success &&
				!strings.Contains(got, string(outcome)) {
				t.Errorf("%s with no text went as %q", outcome, got)
			}
		}
		s.ask(t, request(prompt, calls, answer(calls, chat.Result{
			Outcome: chat.Failed, Text: "no", Details: []byte(`{"left":31337}`),
		})), false)
		if _, body := s.lastRequest(); strings.Count(body, "31337") != 1 {
			t.Errorf("the details are not there once: %s", body)
		}
	})
}

var (
	picture  = chat.File{MediaType: "image/png", Data: []byte("a picture")}
	document = chat.File{MediaType: "application/pdf", Name: "my report_1.pdf", Data: []byte("a document")}
	archive  = chat.File{MediaType: "application/zip", Name: "all.zip", Data: []byte("an archive")}
)

func TestAwkwardHistoriesAreAccepted(t *testing.T) {
	ok := chat.Result{Outcome: chat.Success, Text: "ok"}
	odd := assistant(call("functions.get:0", "no such/tool"), call("functions_get_0", "9"),
		call(strings.Repeat("x", 99), strings.Repeat("y", 99)), call("é", "é"))
	talkative := assistant(call("a", "clock"), chat.TextPart("and"), call("b", "clock"), chat.TextPart("so"))
	said := func(text string) chat.Message { return assistant(chat.TextPart(text)) }
	eachAPI(t, func(t *testing.T, a api) {
		s := serve(t, a)
		thought := s.converse(t, false)[1].Parts[0]
		for name, history := range map[string][]chat.Message{
			"none":                     nil,
			"empty prompt":             {chat.UserMessage("")},
			"blank text":               {chat.UserMessage(" "), said("\n"), prompt, assistant(), prompt},
			"assistant first and last": {said("Hello."), prompt, said("Yes.")},
			"roles twice":              {prompt, prompt, said("One."), talkative, answer(talkative, ok), prompt, prompt},
			"odd ids and names":        {prompt, odd, answer(odd, ok)},
			"reasoning alone":          {prompt, assistant(thought), prompt},
			"invalid UTF-8": {
				chat.UserMessage("\xff"), odd, answer(odd, chat.Result{Outcome: chat.Failed, Text: "\xc3("}),
			},
			"a failure with files": {
				prompt, odd, answer(odd, chat.Result{Outcome: chat.Failed, Files: []chat.File{picture, document}}), prompt,
			},
			"a document twice": {chat.UserMessage("", document), said("Yes."), chat.UserMessage("", document, document)},
		} {
			for _, tools := range []bool{true, false} {
				req := request(history...)
				if !tools {
					req.Tools = nil
				}
				if _, err := s.try(t, req, false); err != nil {
					t.Errorf("%s (tools: %v): %v", name, tools, err)
				}
			}
		}
	})
}

func TestFilesReachTheModel(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		s, calls := serve(t, a), assistant(call("a", "clock"))
		files := []chat.File{picture, document, {MediaType: "text/csv; charset=utf-8", Data: []byte("a,table")}}
		s.ask(t, request(chat.UserMessage("Look.", files...), calls, answer(calls, chat.Result{
			Outcome: chat.Success, Files: append(files, archive),
		})), false)
		_, body := s.lastRequest()
		encode := base64.StdEncoding.EncodeToString
		for piece, want := range map[string]int{
			encode(picture.Data): 2, encode(document.Data): 2, "a,table": 2, "cannot be shown": 1, encode(archive.Data): 0,
		} {
			if got := strings.Count(body, piece); got != want {
				t.Errorf("%q is there %d times, want %d: %s", piece, got, want, body)
			}
		}
		_, err := s.try(t, request(chat.UserMessage("Look.", archive)), false)
		wantKind(t, err, chat.BadFile, "all.zip")
	})
}

func TestOutputSchemaReachesTheModel(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		s := serve(t, a)
		for _, schema := range []string{
			`{"type":"object","properties":{"rainfall":{"type":"integer","minimum":31337}},"required":["rainfall"]}`,
			`{"type":"object","additionalProperties":{"description":"rainfall","minimum":31337}}`,
			`{"type":"array","items":{"title":"rainfall","minimum":31337}}`,
		} {
			for _, tools := range []bool{true, false} {
				req := request(prompt)
				req.Output = []byte(schema)
				if !tools {
					req.Tools = nil
				}
				s.ask(t, req, false)
				if _, body := s.lastRequest(); !strings.Contains(body, "rainfall") || !strings.Contains(body, "31337") ||
					!strings.Contains(body, "Be brief.") {
					t.Errorf("something of %s is lost: %s", schema, body)
				}
				if tools && s.last().has("response_format|text") {
					t.Error("a compatible server was given a format that rules out calls")
				}
			}
		}
	})
}

func TestMemoNeverChangesARequest(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		s, memo := serve(t, a), new(chat.Memo)
		history := s.converse(t, false)
		req, temperature := request(), 0.25
		for i, change := range []func(){
			func() { req.Messages = history[:1] },
			func() { req.Messages = history },
			func() { req.Messages = append(history, chat.UserMessage(strings.Repeat("long ", 9000))) },
			func() { req.Messages[0] = chat.UserMessage("Replaced.") },
			func() { req.Messages = req.Messages[:3] },
			func() { req.Instructions = "Be long." },
			func() { req.Tools[0].Description = "Looks again" },
			func() { req.Settings.Temperature = &temperature },
			func() { temperature = 0.5 },
			func() { req.Settings.Extra = []byte(`{"seed":1}`) },
			func() { req.OnDelta = func(chat.Delta) {} },
			func() { req.Tools = nil },
		} {
			change()
			req.Memo = memo
			s.ask(t, req, false)
			_, got := s.lastRequest()
			req.Memo = nil
			if _, err := a.open(endpoint{url: s.url}, a.model).Reply(t.Context(), req); err != nil {
				t.Fatal(err)
			}
			if _, want := s.lastRequest(); got != want {
				t.Errorf("after change %d sent\n%.900s\nwant\n%.900s", i, got, want)
			}
		}
	})
}

func wantKind(t *testing.T, err error, kind chat.ErrorKind, words string) chat.Error {
	t.Helper()
	e, ok := errors.AsType[*chat.Error](err)
	if !ok || e.Kind != kind || !strings.Contains(e.Error(), words) {
		t.Fatalf("got %#v (%[1]v), want an error of kind %s that says %q", err, kind, words)
	}
	return *e
}

func TestRefusalsAreSorted(t *testing.T) {
	eachForm(t, func(t *testing.T, a api, streamed bool) {
		for _, r := range slices.Concat(a.refusals, []refusal{
			{chat.Transient, 502, "<html>" + strings.Repeat("Bad gateway ", 9999), ""},
			{chat.Transient, 408, "", ""},
			{chat.Transient, 409, "", ""},
			{chat.Setup, 404, "404 page not found", ""},
			{chat.Invalid, 422, `{"detail":[{"msg":"no"}]}`, ""},
		}) {
			s := serve(t, a)
			s.instead = func(w http.ResponseWriter, _ *http.Request) {
				if name, value, ok := strings.Cut(r.header, ": "); ok {
					w.Header().Set(name, value)
				}
				w.WriteHeader(r.status)
				_, _ = io.WriteString(w, r.body)
			}
			_, err := s.try(t, request(prompt), streamed)
			e := wantKind(t, err, r.kind, fmt.Sprint("HTTP ", r.status))
			var wait time.Duration
			if strings.Contains(r.header, "Retry-After") || strings.Contains(r.body, `"7s"`) {
				wait = 7 * time.Second
			}
			if e.RetryAfter != wait || e.Crowded || len(e.Message) > 2100 || len(s.requests) != 1 ||
				!strings.Contains(r.body, strings.TrimSuffix(e.Message, "…")) {
				t.Errorf("%.200s: got %+.200v after %d requests", r.body, e, len(s.requests))
			}
		}
	})
}

// opening returns the events of the calling fixture up to its first text.
func (a api) opening() string {
	events := a.calling.with(a.name, "").events
	at := strings.Index(events, `"Check"`)
	return events[:at+strings.Index(events[at:], "\n")]
}

func TestErrorsInsideAStreamAreSorted(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for kind, event := range a.streamErrors {
			s := serve(t, a)
			s.instead = func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(a.frame(a.opening() + "\n" + event)) }
			_, err := s.try(t, request(prompt), true)
			wantKind(t, err, kind, "Sorry")
		}
	})
}

func TestAReplyCutAnywhereIsNoAnswer(t *testing.T) {
	eachForm(t, func(t *testing.T, a api, streamed bool) {
		f := a.calling.with(a.name, a.stops[chat.Done])
		data := []byte(f.plain)
		if streamed {
			data = a.frame(f.events)
		}
		for n := range len(data) {
			reply, err := a.respondWith(data[:n]).Reply(t.Context(), request(prompt))
			if err != nil {
				wantKind(t, err, chat.Transient, "")
			} else if !strings.Contains(string(data[:n]), a.stops[chat.Done]) || len(reply.Parts) != 4 {
				t.Fatalf("%d of %d bytes passed as %+v", n, len(data), reply)
			}
		}
	})
}

func TestAnAnswerThatIsNoReplyIsInvalid(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for _, body := range []string{`{"hello":"there"}`, "<html>hello</html>"} {
			_, err := a.respondWith([]byte(body)).Reply(t.Context(), request(prompt))
			wantKind(t, err, chat.Invalid, "hello")
		}
	})
}

func TestSilenceAndCancellationEndARequest(t *testing.T) {
	eachForm(t, func(t *testing.T, a api, streamed bool) {
		s := serve(t, a)
		s.instead = func(w http.ResponseWriter, r *http.Request) {
			if streamed {
				_, _ = w.Write(a.frame(a.opening()))
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if _, err := s.client.Reply(ctx, request(prompt)); err != context.DeadlineExceeded { //nolint:errorlint // it must not be wrapped
			t.Errorf("got %v, want the context's error", err)
		}
		s.client = a.open(endpoint{url: s.url, stall: 20 * time.Millisecond}, a.model)
		_, err := s.try(t, request(prompt), streamed)
		if e := wantKind(t, err, chat.Transient, "sent nothing for 20ms"); errors.Is(e.Err, context.Canceled) {
			t.Error("a stall looks like a cancellation")
		}
	})
}

func TestADroppedConnectionIsTransient(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		s := serve(t, a)
		s.instead = func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
		_, err := s.try(t, request(prompt), false)
		wantKind(t, err, chat.Transient, "")
	})
}

func TestConnectionsAreReused(t *testing.T) {
	eachForm(t, func(t *testing.T, a api, streamed bool) {
		s := serve(t, a)
		s.ask(t, request(s.converse(t, streamed)...), streamed)
		if first, second := s.requests[0].RemoteAddr, s.requests[1].RemoteAddr; first != second {
			t.Errorf("the requests came from %s and %s", first, second)
		}
	})
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the request went to another server")
	}))
	defer other.Close()
	eachAPI(t, func(t *testing.T, a api) {
		s := serve(t, a)
		s.instead = http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP
		_, err := s.try(t, request(prompt), false)
		wantKind(t, err, chat.Setup, "redirect")
	})
}

func FuzzReplies(f *testing.F) {
	for i, a := range apis {
		fixture := a.calling.with(a.name, a.stops[chat.Done])
		f.Add(uint(i), false, fixture.plain)
		f.Add(uint(i), false, string(a.frame(fixture.events)))
		f.Add(uint(i), true, fixture.events)
		for _, event := range a.streamErrors {
			f.Add(uint(i), true, a.opening()+"\n"+event)
		}
	}
	f.Fuzz(func(t *testing.T, i uint, framed bool, input string) {
		a, data := apis[i%uint(len(apis))], []byte(input)
		if framed {
			data = a.frame(input)
		}
		model := a.respondWith(data)
		reply, err := model.Reply(t.Context(), request(prompt))
		if err != nil {
			if _, ok := errors.AsType[*chat.Error](err); !ok || reply != nil {
				t.Fatalf("got %+v and %#v", reply, err)
			}
			return
		}
		// Whatever is read can be stored and sent back, once its arguments are mended.
		for _, c := range reply.Message().Calls() {
			c.Args = []byte("{}")
		}
		if _, err := model.Reply(t.Context(), request(stored(t, prompt, reply.Message())...)); err != nil {
			t.Fatalf("%+v cannot go back: %v", reply, err)
		}
	})
}
