//go:build integration

package web_test

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
)

func TestIntegrationPageInChromium(t *testing.T) {
	if os.Getenv("ERRAND_TEST_CHROMIUM") == "" {
		t.Fatal("ERRAND_TEST_CHROMIUM is not set: run .ci/integration browser ./cmd/errand/internal/web")
	}
	server := httptest.NewServer(newServer(t, newStore(t)))
	defer server.Close()
	script, err := os.Open("testdata/page.mjs")
	if err != nil {
		t.Fatal(err)
	}
	defer script.Close()
	node := exec.CommandContext(t.Context(), "node", "--input-type=module")
	node.Stdin, node.Dir, node.Env = script, os.Getenv("ERRAND_TEST_NPM"), append(os.Environ(), "SERVER="+server.URL,
		"TOKEN="+token)
	out, err := node.CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatal(err)
	}
}
