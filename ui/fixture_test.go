package ui_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui"
	"github.com/errand-go/errand/ui/agui"
	"github.com/errand-go/errand/ui/vercel"
)

const (
	canary = "CANARY123"
	expiry = 2 * time.Second // of the tool "rush"
)

// A fixture serves both protocols. The first word of a prompt chooses what its model does.
type fixture struct {
	t       *testing.T
	url     string
	mux     *http.ServeMux
	client  *http.Client
	runner  *errand.Runner
	threads *ui.Threads
	gate    chan struct{} // each value lets one "slow" reply finish

	mu       sync.Mutex
	paid     []int
	requests []*chat.Request
}

type payment struct {
	Amount int `json:"amount"`
}

func (f *fixture) payments() []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.paid)
}

func (f *fixture) agent() *errand.Agent {
	tool := func(name string, run func(context.Context) (string, error)) errand.Tool {
		return errand.NewTool(name, "", func(ctx context.Context, _ struct{}) (string, error) { return run(ctx) })
	}
	pay := errand.NewTool("pay", "", func(_ context.Context, p payment) (payment, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.paid = append(f.paid, p.Amount)
		return p, nil
	})
	pay.Approval = true
	pay.Preview = func(_ context.Context, args json.RawMessage) (errand.Preview, error) {
		return errand.Preview{Text: "Would pay " + string(args)}, nil
	}
	rush := pay
	rush.Name, rush.Expiry = "rush", expiry
	hang := tool("hang", func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() })
	hang.Timeout = 20 * time.Millisecond
	checkout := tool("checkout", func(ctx context.Context) (string, error) {
		_, err := pay.Call(ctx, payment{3})
		return "checked out", err
	})
	checkout.Idempotent = true
	weather := tool("weather", func(context.Context) (string, error) {
		return "", errand.Fail("city not found").With(map[string]int{"code": 404})
	})
	leak := tool("leak", func(context.Context) (string, error) { return "", errors.New("GET /rates?key=" + canary) })
	report := et.Then(func(req *chat.Request) chat.Model { return et.Say(told(et.LastResults(req))) })
	payer := &errand.Agent{
		Name: "payer", Tools: []errand.Tool{pay},
		Model: et.Script(et.Together(et.Say("I will pay. "), et.Call("pay", payment{7})), report),
	}
	office := &errand.Agent{
		Name: "office", Subagents: []errand.Subagent{{Agent: payer}}, Model: et.Script(et.Delegate("payer", "Pay 7"), report),
	}
	leaky := &errand.Agent{
		Name: "leaky", Tools: []errand.Tool{weather, leak}, Model: et.Script(et.Call("weather", "{}"), et.Call("leak", "{}")),
	}
	thought := chat.Part{
		Kind: chat.KindReasoning, Text: "Let me think.",
		Native: &chat.Native{Provider: "p", Data: json.RawMessage(`"` + canary + `"`)},
	}
	firsts := map[string]chat.Model{
		"hello": et.Give(chat.Reply{
			Parts: []chat.Part{thought, chat.TextPart("Hello to you.")}, Detail: canary,
			Usage: chat.Usage{InputTokens: 5, OutputTokens: 3},
		}),
		"outcomes": et.Together(et.Call("ok", "{}"), et.Call("weather", "{}"), et.Call("hang", "{}"),
			et.Call("pay", payment{5})),
		"pay":       et.Call("pay", payment{5}),
		"nested":    et.Delegate("office", "See to it"),
		"both":      et.Together(et.Call("pay", payment{5}), et.Delegate("office", "See to it")),
		"rush":      et.Call("rush", payment{9}),
		"mixed":     et.Together(et.Background("rusher", "Pay 9"), et.Call("pay", payment{5})),
		"aside":     et.Together(et.Background("office", "See to it"), et.Background("leaky", "Get the rates")),
		"meanwhile": et.Background("dawdler", "Take your time"),
		"checkout":  et.Call("checkout", "{}"),
		"locate":    et.Call("locate", "{}"),
		"colour":    et.Call("colour", "{}"),
		"leak":      et.Delegate("leaky", "Get the rates"),
		"odd":       et.Call("ok", `{"__proto__":{"a":1}}`),
		"error": et.Together(et.Say("Half an answer"), et.Error(&chat.Error{
			Kind: chat.Invalid, Status: 400, Message: canary,
		})),
		"flaky":  et.InOrder(et.Drop("Wrong start"), et.Say("Right answer.")),
		"outage": et.InOrder(et.Status(402), et.Say("Back again.")),
		"slow": chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
			req.OnDelta(chat.Delta{Kind: chat.KindText, Text: "First half, "})
			select {
			case <-f.gate:
				return &chat.Reply{Parts: []chat.Part{chat.TextPart("First half, second half.")}}, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}),
	}
	rusher := &errand.Agent{
		Name: "rusher", Tools: []errand.Tool{rush}, Model: et.Script(et.Call("rush", payment{9}), report),
	}
	dawdler := &errand.Agent{Name: "dawdler", Model: firsts["slow"]}
	return &errand.Agent{
		Name: "lead", Instructions: "Be brief.", Backoff: errand.Backoff{Delay: time.Millisecond},
		Tools: []errand.Tool{
			pay, rush, hang, weather, checkout, errand.RawTool("locate", "", nil, nil),
			errand.RawTool("ok", "", nil, func(context.Context, json.RawMessage) (errand.Content, error) {
				return errand.Content{Text: "fine"}, nil
			}),
		},
		Subagents: []errand.Subagent{{Agent: office}, {Agent: leaky}, {Agent: rusher}, {Agent: dawdler}},
		Model: et.Then(func(req *chat.Request) chat.Model {
			f.mu.Lock()
			f.requests = append(f.requests, req)
			f.mu.Unlock()
			last := req.Messages[len(req.Messages)-1]
			word := strings.Fields(last.Text() + " none")[0]
			if last.Role == chat.Tool {
				return report
			} else if first := firsts[word]; first != nil {
				return first
			} else if strings.Contains(last.Text(), "Task: ") {
				return et.Say("Collected. " + last.Text())
			} else if last.Injected && strings.Contains(last.Text(), "Its outcome is") {
				return et.Say("Heard. " + last.Text())
			}
			return et.Say(fmt.Sprintf("%d messages", len(req.Messages)))
		}),
	}
}

// serve returns a fixture that listens on loopback.
func serve(t *testing.T, opts *ui.Options, change func(*errand.Runner)) *fixture {
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close) // after the threads have shut down
	f := inProcess(t, opts, change)
	server.Config.Handler = f.mux
	server.Start()
	f.url, f.client = server.URL, server.Client()
	return f
}

// RoundTrip answers a request without a network, once its response is whole.
func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	f.mux.ServeHTTP(w, r)
	return w.Result(), nil
}

// inProcess returns a fixture that a fake clock can drive.
func inProcess(t *testing.T, opts *ui.Options, change func(*errand.Runner)) *fixture {
	f := &fixture{t: t, gate: make(chan struct{}, 8)}
	f.runner = &errand.Runner{
		Agent: f.agent(), Store: new(journal.Memory), Stream: true, Logger: slog.New(slog.DiscardHandler),
	}
	if change != nil {
		change(f.runner)
	}
	f.threads = ui.NewThreads(f.runner, func(r *http.Request) string { return r.Header.Get("User") }, opts)
	mux := http.NewServeMux()
	for path, handler := range map[string]http.Handler{
		"/agui": agui.Handler(f.threads), "/vercel": vercel.Handler(f.threads),
	} {
		mux.Handle(path, handler)
		mux.Handle(path+"/", handler)
	}
	mux.HandleFunc("/gate", func(http.ResponseWriter, *http.Request) { f.gate <- struct{}{} })
	mux.HandleFunc("/paid", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, f.payments()) })
	mux.HandleFunc("/manager", func(http.ResponseWriter, *http.Request) { f.approveAll() })
	mux.HandleFunc("/import/agui", importer(agui.Import))
	mux.HandleFunc("/import/vercel", importer(vercel.Import))
	f.mux, f.client = mux, &http.Client{Transport: f}
	t.Cleanup(func() {
		if err := f.threads.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return f
}

// importer answers a client's messages with their results, in the words of the fixture's model.
func importer[M any](from func([]M) ([]chat.Message, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var messages []M
		unread := json.NewDecoder(r.Body).Decode(&messages)
		history, err := from(messages)
		if err = errors.Join(unread, err, et.CheckHistory(history)); err != nil {
			fmt.Fprint(w, err)
			return
		}
		fmt.Fprint(w, told(history[2].Results()))
	}
}

func told(results []*chat.Result) string {
	var lines []string
	for _, r := range results {
		lines = append(lines, fmt.Sprintf("%s: %s", r.Outcome, r.Text))
	}
	return strings.Join(lines, " | ")
}

func (f *fixture) open(method, path, user, body string) *http.Response {
	f.t.Helper()
	req, err := http.NewRequestWithContext(f.t.Context(), method, f.url+path, strings.NewReader(body))
	if err != nil {
		f.t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User", user)
	res, err := f.client.Do(req)
	if err != nil {
		f.t.Fatal(err)
	}
	return res
}

// do makes a request that must get a status, and returns the response's body.
func (f *fixture) do(status int, method, path, user, body string) string {
	f.t.Helper()
	res := f.open(method, path, user, body)
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != status {
		f.t.Fatalf("%s %s gave %d, %v, not %d: %s", method, path, res.StatusCode, err, status, data)
	}
	return string(data)
}

// saying returns a request, valid in both protocols, in which the user says texts.
func saying(texts ...string) string {
	var messages []string
	for i, text := range texts {
		messages = append(messages,
			fmt.Sprintf(`{"id":"u%d","role":"user","content":%q,"parts":[{"type":"text","text":%[2]q}]}`, i, text))
	}
	return `{"id":"t","threadId":"t","runId":"r","messages":[` + strings.Join(messages, ",") + `]}`
}

func (f *fixture) runs() []journal.Summary {
	runs, err := f.runner.Store.List(f.t.Context(), journal.Filter{})
	if err != nil {
		f.t.Fatal(err)
	}
	return runs
}

// approveAll has a manager approve the calls of the newest run, and waits for it.
func (f *fixture) approveAll() {
	run := f.runs()[0]
	var decisions []errand.Decision
	for _, p := range run.Pending {
		decisions = append(decisions, errand.Decision{ID: p.ID, Verdict: journal.Approve, By: "manager"})
	}
	if _, err := f.runner.Resume(f.t.Context(), run.Run, decisions...); err != nil {
		f.t.Error(err)
	}
}

// staffOnly lets anybody but a customer decide.
var staffOnly = &ui.Options{MayDecide: func(caller string, _ errand.Pending) bool { return caller != "customer" }}
