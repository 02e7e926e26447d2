package toolbox_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/toolbox"
)

func shell(root string, env map[string]string) errand.Tool {
	tool, _ := toolbox.Shell(root, env)
	return tool
}

var (
	savedID    = regexp.MustCompile(`shell_output with id "(\w+)"`)
	nextOffset = regexp.MustCompile(`offset=(\d+)`)
)

func found(re *regexp.Regexp, text string) string {
	if match := re.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func readOutput(id, args string) chat.Model {
	return errandtest.Call("shell_output", fmt.Sprintf(`{"id":%q,%s}`, id, args))
}

// converse runs a command, which alone is approved, and then lets next choose steps by the results so far.
func converse(
	t *testing.T, dir, command string, next func(id string, results []*chat.Result) chat.Model, subagents ...errand.Subagent,
) (results []*chat.Result) {
	t.Helper()
	needUnix(t)
	run, output := toolbox.Shell(dir, nil)
	agent := &errand.Agent{Tools: []errand.Tool{run, output}, Subagents: subagents,
		Model: errandtest.Then(func(req *chat.Request) chat.Model {
			if results = append(results, errandtest.LastResults(req)...); results == nil {
				return errandtest.Call("shell", map[string]string{"command": command})
			}
			if step := next(found(savedID, results[0].Text), results); step != nil {
				return step
			}
			return errandtest.Say("done")
		})}
	_, err := agent.Run(t.Context(), "go")
	suspended, ok := errors.AsType[*errand.Suspended](err)
	if !ok {
		t.Fatalf("the command did not wait for approval: %v", err)
	}
	_, err = suspended.Resume(t.Context(), errand.Approve(suspended.Pending[0].ID))
	check(t, err)
	return results
}

// reads calls shell_output with each of the arguments in turn.
func reads(args ...string) func(string, []*chat.Result) chat.Model {
	return func(id string, results []*chat.Result) chat.Model {
		if len(results) > len(args) {
			return nil
		}
		return readOutput(id, args[len(results)-1])
	}
}

func shows(t *testing.T, r *chat.Result, outcome chat.Outcome, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if r.Outcome != outcome || !strings.Contains(r.Text, part) {
			t.Errorf("want %s with %q, got %s %q", outcome, part, r.Outcome, r.Text[max(0, len(r.Text)-300):])
		}
	}
}

func TestLongOutputIsPagedWithoutAnotherRunOrApproval(t *testing.T) {
	dir, temp := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	results := converse(t, dir, "echo ran >>count; seq 40000; false", func(id string, results []*chat.Result) chat.Model {
		if offset := found(nextOffset, results[len(results)-1].Text); offset != "" {
			return readOutput(id, `"limit":100000,"offset":`+offset)
		}
		return nil
	})
	shows(t, results[0], chat.Failed, "exit status 1\n1\n2\n", "\n6221\n62\n[168894 bytes left out]\n",
		"\n40000\n[The output has 228894 bytes in 40000 lines.")
	want := 6222
	for _, r := range results[1:] {
		for line := range strings.SplitSeq(r.Text, "\n") {
			if number := strconv.Itoa(want); line == number+"\t"+number {
				want++
			} else if !strings.HasPrefix(line, "[The saved output has 40000 lines.") {
				t.Fatalf("got %q for line %d", line, want)
			}
		}
	}
	if want != 40001 {
		t.Errorf("the pages ended before line %d", want)
	}
	holds(t, dir, "count", "ran\n")
	inRoot, _ := os.ReadDir(dir)
	if inTemp, _ := os.ReadDir(temp); len(inRoot) != 1 || len(inTemp) != 0 {
		t.Errorf("files were left: %v, %v", inRoot, inTemp)
	}
}

func TestLongOutputIsSearched(t *testing.T) {
	r := converse(t, t.TempDir(), "seq 40000", reads(`"pattern":"^2000[0-2]","limit":2`,
		`"pattern":"^2000[0-2]","offset":20002`, `"pattern":"x"`, `"pattern":"("`, `"offset":40001`))
	for i, want := range []string{
		"20000\t20000\n20001\t20001\n[There are more. Go on with offset=20002.]", "20002\t20002", "No lines match.",
	} {
		if r[i+1].Text != want {
			t.Errorf("got %q, want %q", r[i+1].Text, want)
		}
	}
	shows(t, r[4], chat.Failed, "missing closing")
	shows(t, r[5], chat.Failed, "only 40000 lines")
}

func TestOutputAtTheLimits(t *testing.T) {
	const line = "head -c %d /dev/zero | tr '\\0' x; printf end"
	if r := converse(t, t.TempDir(), fmt.Sprintf(line, 59_997), reads()); len(r[0].Text) != 60_000 {
		t.Errorf("output that fits came as %d bytes", len(r[0].Text))
	}
	r := converse(t, t.TempDir(), fmt.Sprintf(line, 59_998), reads(`"offset":1`, `"column":60000`))
	shows(t, r[0], chat.Success, "[1 bytes left out]", "end\n[The output has 60001 bytes in 1 lines.", "offset=1.")
	shows(t, r[1], chat.Success, "xen\n[The line has 60001 bytes. Go on with offset=1 and column=60000.]")
	shows(t, r[2], chat.Success, "1\td")

	r = converse(t, t.TempDir(), fmt.Sprintf(line, 33<<20), reads(`"offset":1`))
	shows(t, r[0], chat.Success, "end\n[", "only its first 32 MiB were saved")
	shows(t, r[1], chat.Success, "The line has 33554432 bytes")
	if len(r[0].Text) > 60_300 {
		t.Errorf("the result has %d bytes", len(r[0].Text))
	}
}

func TestOutputThatCannotBeSavedDoesNotFailItsCommand(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", filepath.Join(dir, "missing"))
	shows(t, converse(t, dir, "seq 40000", reads())[0], chat.Success, "40000\n[",
		"could not be saved: no such file or directory.]")
}

func TestSavedOutputIsItsTasksAlone(t *testing.T) {
	_, output := toolbox.Shell("", nil)
	var id string
	child := &errand.Agent{Name: "child", Tools: []errand.Tool{output}, Model: errandtest.Script(
		errandtest.Then(func(*chat.Request) chat.Model { return readOutput(id, `"limit":1`) }),
		errandtest.Then(func(req *chat.Request) chat.Model { return errandtest.Say(errandtest.LastResults(req)[0].Text) }),
	)}
	r := converse(t, t.TempDir(), "seq 40000", func(saved string, results []*chat.Result) chat.Model {
		id = saved
		return []chat.Model{errandtest.Delegate("child", "read it"), readOutput(id, `"limit":1`), nil}[len(results)-1]
	}, errand.Subagent{Agent: child})
	shows(t, r[1], chat.Success, "no saved output")
	shows(t, r[2], chat.Success, "1\t1")
	fails(t, output, `{"id":"`+id+`"}`, "no saved output") // in another run
	fails(t, output, `{"id":"FROMBEFORE"}`, "run the command again")
}

func TestAStoppedCommandGivesItsOutputSoFar(t *testing.T) {
	needUnix(t)
	dir := t.TempDir()
	tool := shell(dir, nil)
	tool.Approval = false
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			if _, err := os.Stat(filepath.Join(dir, "begun")); err == nil {
				cancel()
			}
		}
	}()
	agent := &errand.Agent{
		Tools: []errand.Tool{tool}, Model: errandtest.Call("shell", `{"command":"echo half way; touch begun; sleep 60"}`),
	}
	res, _ := agent.Run(ctx, "go")
	if r := res.Messages[2].Results()[0]; r.Outcome != chat.Interrupted || !strings.Contains(r.Text, "half way") {
		t.Errorf("got %+v", r)
	}
}
