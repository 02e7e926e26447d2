//go:build integration

package ui_test

import (
	"os"
	"os/exec"
	"testing"
)

func TestIntegrationOfficialClients(t *testing.T) {
	for _, protocol := range []string{"agui", "vercel"} {
		t.Run(protocol, func(t *testing.T) {
			script, err := os.Open("testdata/" + protocol + ".mjs")
			if err != nil {
				t.Fatal(err)
			}
			defer script.Close()
			node := exec.CommandContext(t.Context(), "node", "--input-type=module")
			node.Stdin, node.Env = script, append(os.Environ(), "SERVER="+serve(t, staffOnly, nil).url)
			node.Dir = os.Getenv("ERRAND_TEST_NPM")
			if node.Dir == "" {
				t.Fatal("ERRAND_TEST_NPM is not set: run .ci/integration ui ./ui")
			}
			if out, err := node.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
		})
	}
}
