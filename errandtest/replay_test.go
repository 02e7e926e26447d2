package errandtest_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

// A spy keeps what a test would have reported.
type spy struct {
	testing.TB
	failures strings.Builder
}

func (s *spy) Errorf(format string, args ...any) { fmt.Fprintf(&s.failures, format+"\n", args...) }
func (s *spy) Fatal(args ...any)                 { s.Fatalf("%s", fmt.Sprint(args...)) }

func (s *spy) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func failures(t *testing.T, test func(testing.TB)) string {
	s, done := &spy{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(s)
	}()
	<-done
	return s.failures.String()
}

var secret = regexp.MustCompile(`s3cr3t`)

// recorded returns an agent, the file with its redacted run, and how often its tool has run since.
func recorded(t *testing.T) (*errand.Agent, string, *int) {
	ran := new(int)
	pay := errand.NewTool("pay", "", func(context.Context, map[string]int) (string, error) { *ran++; return "paid", nil })
	agent := &errand.Agent{
		Instructions: "Say s3cr3t.",
		Tools:        []errand.Tool{pay},
		Model:        et.Script(et.Call("pay", "{}"), et.Say("done")),
	}
	file := export(t, agent)
	*ran = 0
	return agent, file, ran
}

// export runs an agent, and returns the file with its redacted run.
func export(t *testing.T, agent *errand.Agent) string {
	store, file := new(journal.Memory), filepath.Join(t.TempDir(), "run.json")
	res, _ := (&errand.Runner{Agent: agent, Store: store}).Run(t.Context(), errand.Input{Prompt: "Pay"})
	rec, err := replay.Export(t.Context(), store, res.Run)
	if err == nil {
		rec, err = rec.Redact(secret)
	}
	if err == nil {
		err = rec.WriteFile(file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func setRecordFlag(t *testing.T) {
	if err := flag.Set("errand.record", "true"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = flag.Set("errand.record", "false") }) // it was just set
}

func TestReplayFailsWithADiffUntilTheFlagRecordsAgain(t *testing.T) {
	agent, file, ran := recorded(t)
	fails := func(with string, redact ...*regexp.Regexp) {
		t.Helper()
		got := failures(t, func(t testing.TB) { et.Replay(t, file, agent, redact...) })
		if !strings.Contains(got, with) || with == "" && got != "" {
			t.Errorf("want %q, got %q", with, got)
		}
	}
	fails("")
	agent.Instructions += "\nBe brief."
	fails("+Be brief.\n")
	fails("record it again with -errand.record")

	setRecordFlag(t)
	model := agent.Model
	fails("is redacted")
	agent.Model = et.Script(et.Call("pay", `{"more":1}`))
	fails("which the recording lacks", secret)
	agent.Model = et.Script(et.Status(401))
	fails("HTTP 401", secret)
	agent.Model = model
	fails("", secret)
	if text, _ := os.ReadFile(file); !strings.Contains(string(text), "Be brief.") || secret.Match(text) || *ran != 0 {
		t.Errorf("the tool ran %d times, and the file has:\n%s", *ran, text)
	}
	file += ".gone"
	fails("run.json.gone")
}

func TestARecordedFailureIsNotReplacedByAnother(t *testing.T) {
	pay := errand.NewTool("pay", "", func(context.Context, struct{}) (string, error) { return "", errors.New("down") })
	model := et.Script(et.Call("pay", "{}"))
	agent := &errand.Agent{Tools: []errand.Tool{pay}, Model: model}
	file := export(t, agent)
	before, _ := os.ReadFile(file)
	recordAgain := func() string { return failures(t, func(t testing.TB) { et.Replay(t, file, agent, secret) }) }
	setRecordFlag(t)

	agent.Instructions, agent.Model = "Be brief.", et.Script(et.Status(401))
	got := recordAgain()
	if after, _ := os.ReadFile(file); !strings.Contains(got, "HTTP 401") || !bytes.Equal(after, before) {
		t.Errorf("with a rejected key, got %q and the file:\n%s", got, after)
	}
	agent.Model = model
	got = recordAgain()
	if after, _ := os.ReadFile(file); got != "" || !bytes.Contains(after, []byte("Be brief.")) {
		t.Errorf("with the same failure, got %q and the file:\n%s", got, after)
	}
}

func TestDrillFailsForWhatAnExpectationDoesNotAccept(t *testing.T) {
	agent, file, ran := recorded(t)
	drill := func(expect et.Expectation) string {
		return failures(t, func(t testing.TB) { et.Drill(t, file, agent, expect) })
	}
	if got := drill(et.NoFaultEndsTheRun); !strings.Contains(got, `["tool error" "tool panic"]`) ||
		!strings.Contains(got, "OnToolError") {
		t.Error(got)
	}
	if got := drill(et.NoFaultHangsTheRun); !strings.Contains(got, "Tool.Timeout") || drill(et.NeverRepeats("pay")) != "" {
		t.Error(got)
	}
	agent.Tools[0].Idempotent = true
	for _, tools := range [][]string{{"pay"}, nil} {
		if got := drill(et.NeverRepeats(tools...)); !strings.Contains(got, "repeats: agent: pay") {
			t.Errorf("NeverRepeats(%q) gave %q", tools, got)
		}
	}
	if got := drill(et.NeverRepeats("other")); got != "" {
		t.Error(got)
	}

	agent.Hooks.OnToolError = func(context.Context, *errand.Call, error) error { return errand.Fail("try later") }
	if got := drill(et.NoFaultEndsTheRun); got != "" || *ran != 0 {
		t.Error(got)
	}
}
