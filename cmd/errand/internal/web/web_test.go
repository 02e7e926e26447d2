package web_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/cmd/errand/internal/web"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/internal/pagetest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/sqlite"
)

const token = "the-token"

var own = map[string]string{"file": "mine", "root": "here"}

func newServer(t testing.TB, store journal.Store) *web.Server {
	agent := pagetest.Agent(new(pagetest.Bank), t.TempDir())
	runner := &errand.Runner{Agent: agent, Store: store, Stream: true, Logger: slog.New(slog.DiscardHandler)}
	s := web.New(web.Config{
		Runner: runner, Own: own, Labels: own, Engine: "engine", Token: token, Hosts: []string{"agents.test"},
	})
	t.Cleanup(func() {
		if err := s.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return s
}

func newStore(t testing.TB) journal.Store {
	store, err := sqlite.Open(context.Background(), filepath.Join(t.TempDir(), "runs.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

// call hands the server a request, with headers as names and values, and checks the status.
func call(t testing.TB, s http.Handler, status int, request, body string, headers ...string) string {
	t.Helper()
	method, target, _ := strings.Cut(request, " ")
	r := httptest.NewRequest(method, "http://localhost:7337"+target, strings.NewReader(body))
	r.Header = http.Header{
		"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"},
		"Accept": {"application/json, text/event-stream"},
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
		if headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	if w.Code != status {
		t.Errorf("%s with %q gave %d, not %d: %.300s", request, headers, w.Code, status, w.Body)
	}
	return w.Body.String()
}

func TestTokenHostAndOriginAreChecked(t *testing.T) {
	s := newServer(t, new(journal.Memory))
	for _, request := range []string{
		"GET /api/overview", "POST /api/send", "GET /api/run?run=r", "POST /api/decide", "POST /agui",
		"GET /vercel/t/messages", "POST /mcp",
	} {
		for _, header := range []string{"", "Bearer ", "Bearer wrong", token} {
			call(t, s, 401, request, "{}", "Authorization", header)
		}
		call(t, s, 403, request, "{}", "Host", "other.test:7337")
		for _, origin := range []string{"null", "http://other.test", "http://localhost:8000"} {
			call(t, s, 403, request, "{}", "Origin", origin)
		}
	}
	for _, host := range []string{"localhost:7337", "127.0.0.1:7337", "[::1]:7337", "Agents.test"} {
		call(t, s, 200, "GET /api/overview", "", "Host", host, "Origin", "http://"+host)
	}
	call(t, s, 200, "GET /", "", "Authorization", "")
	call(t, s, 403, "GET /", "", "Host", "other.test")
}

func TestEveryEndpointLabelsItsRuns(t *testing.T) {
	s := newServer(t, new(journal.Memory))
	server := httptest.NewServer(s)
	defer server.Close()
	call(t, s, 200, "POST /api/send", `{"text":"hi"}`)
	call(t, s, 200, "POST /agui", `{"threadId":"a","messages":[{"id":"u","role":"user","content":"hi"}]}`)
	call(t, s, 200, "POST /vercel",
		`{"id":"b","messages":[{"id":"u","role":"user","parts":[{"type":"text","text":"hi"}]}]}`)
	session := ""
	for _, body := range []string{
		`"id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`,
		`"method":"notifications/initialized"`,
		`"id":2,"method":"tools/call","params":{"name":"lead","arguments":{"prompt":"hi"}}`,
	} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/mcp",
			strings.NewReader(`{"jsonrpc":"2.0",`+body+`}`))
		req.Header = http.Header{
			"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"},
			"Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session},
		}
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, res.Body)
		res.Body.Close()
		if session == "" {
			session = res.Header.Get("Mcp-Session-Id")
		}
	}
	if runs, err := s.Runner.Store.List(t.Context(), journal.Filter{Labels: own}); err != nil || len(runs) != 4 {
		t.Errorf("%d runs have the labels, not 4: %v", len(runs), err)
	}
}

func TestPicksUpOnlyItsOwnUnfinishedRuns(t *testing.T) {
	store := new(journal.Memory)
	before := newServer(t, store)
	mine, err := before.Start(t.Context(), "hang")
	if err != nil {
		t.Fatal(err)
	}
	other, err := before.Runner.Start(context.Background(), errand.Input{
		Prompt: "hang", Labels: map[string]string{"file": "other"},
	})
	if err != nil {
		t.Fatal(err)
	}
	other.Leave()
	if _, err := other.Wait(); !errors.Is(err, errand.ErrLeft) || before.Shutdown(t.Context()) != nil {
		t.Fatal(err)
	}

	s := newServer(t, store)
	s.Runner.Agent.Model = et.Say("resumed")
	s.Sweeper().Sweep(t.Context())
	resumed, _ := s.Runner.Attach(t.Context(), mine)
	if res, err := resumed.Wait(); res.Output != "resumed" {
		t.Errorf("its run was not resumed: %v", err)
	}
	if res, _ := other.Snapshot(t.Context()); res.Status != journal.Suspended {
		t.Errorf("the other run is %s", res.Status)
	}
	call(t, s, 200, "GET /api/run?run="+other.ID, "")
	call(t, s, 409, "POST /api/resume?run="+other.ID, "{}")
}

func TestPicksUpALeftRunThatAlsoHasAParkedCall(t *testing.T) {
	store := new(journal.Memory)
	before := newServer(t, store)
	waiting, _ := before.Runner.Run(t.Context(), errand.Input{Prompt: "ask", Labels: own})
	id, _ := before.Start(t.Context(), "both")
	left, err := before.Runner.Attach(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	for e, err := range left.Events(t.Context(), 0) {
		if err != nil || e.Kind == journal.CallParked {
			break
		}
	}
	if err := before.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	newServer(t, store).Sweeper().Sweep(t.Context())
	if runs, _ := store.List(t.Context(), journal.Filter{}); !runs[0].Live || runs[1].Seq != waiting.Seq {
		t.Errorf("the runs are %+v", runs)
	}
}

// crashedRun stores a run whose owner died, after so many others had died on it too.
func crashedRun(t *testing.T, store journal.Store, resumes int) {
	start := &journal.TaskStart{Agent: "lead", Messages: []chat.Message{chat.UserMessage("count")}}
	w := journaltest.Start(t, store, "r", own, journal.Event{Kind: journal.TaskStarted, Task: journal.Root, Start: start})
	for range resumes {
		w.Append(journal.Event{Kind: journal.RunResumed})
	}
	w.Release()
}

func TestARunThatKeepsKillingItsProcessIsNotPickedUp(t *testing.T) {
	for resumes, want := range map[int]bool{2: true, 3: false} {
		store := new(journal.Memory)
		crashedRun(t, store, resumes)
		newServer(t, store).Sweeper().Sweep(t.Context())
		if runs, _ := store.List(t.Context(), journal.Filter{}); (runs[0].Seq > 2+resumes) != want {
			t.Errorf("after %d resumes the run is %+v", resumes, runs[0])
		}
	}
}

// A silentStore has runs whose owner was last heard of at a given time.
type silentStore struct {
	journal.Memory
	since time.Time
}

func (s *silentStore) List(ctx context.Context, filter journal.Filter) ([]journal.Summary, error) {
	runs, err := s.Memory.List(ctx, filter)
	for i := range runs {
		runs[i].Silent = time.Since(s.since)
	}
	return runs, err
}

func TestARunIsPickedUpOnlyOnceItsOwnerWouldHaveGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &silentStore{since: time.Now().Add(-10 * time.Second)}
		crashedRun(t, store, 0)
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		newServer(t, store).Sweeper().Run(ctx)
		events, _ := store.Events(t.Context(), "r", 2)
		if len(events) == 0 || events[0].Time.Sub(store.since) != journal.Patience {
			t.Errorf("the run went on with %+v", events)
		}
	})
}

func TestLeavesAnEnginesRunToIt(t *testing.T) {
	s := newServer(t, new(journal.Memory))
	run, err := s.Runner.Start(context.Background(), errand.Input{
		Prompt: "hang", Labels: map[string]string{"file": "mine", "root": "here", "engine": "dbos"},
	})
	if err != nil {
		t.Fatal(err)
	}
	run.Leave()
	left, _ := run.Wait()
	s.Sweeper().Sweep(t.Context())
	call(t, s, 409, "POST /api/resume?run="+run.ID, "{}")
	if now, _ := run.Snapshot(t.Context()); now.Seq != left.Seq {
		t.Error("the server resumed it")
	}
}
