package view

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/errandtest"
)

func TestAQuestionThatHoldsUpARunIsPrintedWithItsCommand(t *testing.T) {
	ask := errand.NewTool("ask", "Asks", func(ctx context.Context, _ struct{}) (string, error) {
		_, err := errand.Ask(ctx, errand.Question{Message: "Which one?"})
		return "", err
	})
	runner := &errand.Runner{
		Agent: &errand.Agent{
			Tools: []errand.Tool{ask}, Model: errandtest.Script(errandtest.Call("ask", "{}"), errandtest.Say("done")),
		},
		Answerer: func(_ context.Context, p errand.Pending) errand.Decision { return errand.Deny(p.ID, "") },
	}
	for name, in := range map[string]errand.Input{"a run": {Prompt: "go"}, "a batch": {Each: []string{"go"}}} {
		for _, live := range []bool{false, true} {
			run, err := runner.Start(t.Context(), in)
			if err != nil {
				t.Fatal(err)
			}
			out, err := os.Create(filepath.Join(t.TempDir(), "log"))
			if err != nil {
				t.Fatal(err)
			}
			p := NewProgress(nil, out)
			p.live, p.ResumeCommand = live, func(run string) string { return "errand resume " + run + " --store x" }
			p.Show(run.ID, run.Events(t.Context(), 0), 0)
			out.Close()
			log, _ := os.ReadFile(out.Name())
			for _, want := range []string{"Which one?", "errand resume " + run.ID + " --store x --result "} {
				if !strings.Contains(string(log), want) {
					t.Errorf("%s, live %t: no %q in:\n%s", name, live, want, log)
				}
			}
		}
	}
}

func TestWarningsAreOneLineOfWords(t *testing.T) {
	var b strings.Builder
	logger := Warnings(&b).With("run", "r1")
	logger.Info("ordinary work")
	logger.Warn("the store failed", "error", errors.New("disk\nfull"), "call", "c1")
	if want := `warning: the store failed: disk\nfull (run r1, call c1)` + "\n"; b.String() != want {
		t.Errorf("got %q, want %q", b.String(), want)
	}
}
