package main

import (
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

func TestASecondRunReadsOnlyWhatFailed(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(et.Handler(et.Then(func(req *chat.Request) chat.Model {
		requests.Add(1)
		if strings.HasPrefix(req.Instructions, "List") {
			return et.Say(`["` + req.Messages[0].Text() + `"]`)
		}
		return et.Say(req.Messages[0].Text())
	})))
	defer server.Close()
	t.Setenv("OPENAI_BASE_URL", server.URL)
	t.Setenv("OPENAI_API_KEY", "test")
	t.Chdir(t.TempDir())
	os.Args = []string{"plan", "r", "fire", "flood"}
	for _, c := range []struct {
		file, report string
		requests     int32
	}{
		{"fire", `[{"value":["fire"]},{"error":"no such file or directory"}]`, 2},
		{"flood", `[{"value":["fire"]},{"value":["flood"]}]`, 4},
	} {
		if err := os.WriteFile(c.file, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		main()
		if report, err := os.ReadFile("report.txt"); string(report) != c.report || requests.Load() != c.requests {
			t.Errorf("got %s and %v, after %d requests", report, err, requests.Load())
		}
	}
}
