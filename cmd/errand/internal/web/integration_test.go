//go:build integration

package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/web"
	"github.com/errand-go/errand/internal/pagetest"
	"github.com/errand-go/errand/ui/page"
)

// TestIntegrationPage runs each script of testdata in Chromium. $ERRAND_TEST_PAGE_ONLY picks tests by
// a pattern, and $ERRAND_TEST_SCREENSHOTS names a folder for pictures of each screen.
func TestIntegrationPage(t *testing.T) {
	scripts, _ := filepath.Glob("testdata/*.test.mjs")
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".test.mjs"), func(t *testing.T) {
			t.Parallel()
			runScript(t, script)
		})
	}
}

// BenchmarkPage prints the figures of docs/page.md. It runs the tests of scale at their full size.
func BenchmarkPage(b *testing.B) {
	for b.Loop() {
		runScript(b, "testdata/scale.test.mjs", "FIGURES=yes")
	}
}

func runScript(t testing.TB, script string, env ...string) {
	if os.Getenv("ERRAND_TEST_CHROMIUM") == "" {
		t.Fatal("ERRAND_TEST_CHROMIUM is not set: run .ci/integration browser ./cmd/errand/internal/web")
	}
	server := httptest.NewServer((&stage{t: t}).handler())
	defer server.Close()
	node := exec.CommandContext(t.Context(), "node", "--test-reporter=spec",
		"--test-name-pattern=.*"+os.Getenv("ERRAND_TEST_PAGE_ONLY"), script)
	node.Env = slices.Concat(os.Environ(), env, []string{"SERVER=" + server.URL, "TOKEN=" + token})
	out, err := node.CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatal(err)
	}
}

// A stage serves the page, and under /test/ lets a script set the scene.
type stage struct {
	t     testing.TB
	scene atomic.Pointer[scene]
}

type scene struct {
	server  *web.Server
	mounted *page.Page // at /ops/, behind a cookie
	bank    *pagetest.Bank
}

func (s *stage) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { s.scene.Load().server.ServeHTTP(w, r) })
	mux.HandleFunc("/ops/", func(w http.ResponseWriter, r *http.Request) {
		http.StripPrefix("/ops", s.scene.Load().mounted).ServeHTTP(w, r)
	})
	mux.HandleFunc("/test/reset", func(_ http.ResponseWriter, r *http.Request) { s.reset(r.FormValue("token")) })
	mux.HandleFunc("/test/paid", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(s.scene.Load().bank.Paid())
	})
	mux.HandleFunc("/test/finish", func(http.ResponseWriter, *http.Request) { s.scene.Load().bank.Ring() })
	mux.HandleFunc("/test/run", func(w http.ResponseWriter, r *http.Request) { _ = json.NewEncoder(w).Encode(s.run(r)) })
	return mux
}

// reset starts a new server, with an empty store.
func (s *stage) reset(token string) {
	if old := s.scene.Load(); old != nil {
		_ = old.server.Shutdown(s.t.Context())
	}
	root, bank := s.t.TempDir(), new(pagetest.Bank)
	for _, name := range []string{"a.txt", "b.txt"} {
		if err := os.WriteFile(filepath.Join(root, name), []byte("one\ntwo\nthree\n"), 0o600); err != nil {
			s.t.Error(err)
		}
	}
	runner := &errand.Runner{
		Agent: pagetest.Agent(bank, root), Store: newStore(s.t), Stream: true, Logger: slog.New(slog.DiscardHandler),
	}
	signedIn := func(r *http.Request) string {
		if cookie, err := r.Cookie("user"); err == nil {
			return cookie.Value
		}
		return ""
	}
	next := &scene{
		web.New(web.Config{Runner: runner, Own: own, Labels: own, Token: token}), page.New(runner, signedIn, nil), bank,
	}
	s.t.Cleanup(func() {
		_ = next.server.Shutdown(context.Background())
		_ = next.mounted.Shutdown(context.Background())
	})
	s.scene.Store(next)
}

// run runs a prompt as another program would, so many times, and returns the last run's id.
// A "{n}" in the prompt stands for the count.
func (s *stage) run(r *http.Request) string {
	in := errand.Input{Conversation: r.FormValue("conversation"), Compact: r.FormValue("compact") != ""}
	if each := r.FormValue("each"); each != "" {
		in.Each = strings.Split(each, ",")
	}
	if r.FormValue("own") != "" {
		in.Labels = own
	}
	times, _ := strconv.Atoi(r.FormValue("times"))
	runner := *s.scene.Load().server.Runner
	if times > 1 { // setting up tools would take most of the time
		runner.Agent = new(*runner.Agent)
		runner.Agent.Tools, runner.Agent.Subagents = runner.Agent.Tools[:1], nil
		runner.Agent.Permissions = errand.Permissions{}
	}
	var last atomic.Pointer[errand.Result]
	one := func(i int) {
		in := in
		in.Prompt = strings.ReplaceAll(r.FormValue("prompt"), "{n}", fmt.Sprint(i))
		res, _ := runner.Run(r.Context(), in) // it may be meant to fail
		last.Store(res)
	}
	if in.Conversation == "" && times > 100 {
		inParallel(0, times, one)
	} else {
		for i := range max(times, 1) {
			one(i)
		}
	}
	return last.Load().Run
}
