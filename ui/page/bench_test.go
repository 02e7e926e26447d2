package page_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/pagetest"
	"github.com/errand-go/errand/store/sqlite"
	"github.com/errand-go/errand/ui/page"
)

// BenchmarkRequests times those of the page on SQLite, with 10,000 conversations. A tenth of them wait
// for a decision, one has a run of 1,000 tasks, and the latest has 1,000 turns.
func BenchmarkRequests(b *testing.B) {
	store, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "runs.db"))
	if err != nil {
		b.Fatal(err)
	}
	defer store.Close()
	runner := &errand.Runner{Agent: pagetest.Agent(new(pagetest.Bank), b.TempDir()), Store: store}
	runner.Agent.Tools, runner.Agent.Permissions = runner.Agent.Tools[:1], errand.Permissions{}
	run := func(in errand.Input) {
		if res, err := runner.Run(b.Context(), in); res.Failure != nil {
			b.Error(err)
		}
	}
	var clients sync.WaitGroup
	for client := range 10 {
		clients.Go(func() {
			for i := range 1000 {
				run(errand.Input{Prompt: map[bool]string{true: "ask", false: "hello"}[(client+i)%10 == 0]})
			}
		})
	}
	clients.Wait()
	run(errand.Input{ID: "wide", Prompt: "wide"})
	for range 1000 {
		run(errand.Input{Conversation: "long", Prompt: "hello"})
	}
	wide, _ := store.Get(b.Context(), "wide")

	handler := page.New(runner, func(*http.Request) string { return "ann" }, nil)
	for _, c := range []struct{ name, method, target string }{
		{"overview", "GET", "overview"},
		{"list", "GET", "conversations"},
		{"filter", "GET", "conversations?status=failures"},
		{"search", "GET", "conversations?search=zanzibar"},
		{"inbox", "POST", "cards"},
		{"conversation", "GET", "conversation?id=long"},
		{"conversation-poll", "GET", "conversation?id=long&from=1000"},
		{"run", "GET", "run?run=wide"},
		{"run-poll", "GET", fmt.Sprint("run?run=wide&after=", wide.Seq)},
		{"trends", "GET", "trends?days=7"},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				w := httptest.NewRecorder()
				handler.ServeHTTP(w, httptest.NewRequest(c.method, "/api/"+c.target, strings.NewReader(`{"limit":25}`)))
				if w.Code != http.StatusOK {
					b.Fatal(w.Body)
				}
			}
		})
	}
}
