//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

// A paid project has a completed run in which a payment was approved.
type paid struct {
	*project
	run      string
	model    atomic.Pointer[models]
	requests atomic.Int64
}

func newPaid(t *testing.T) *paid {
	p := new(paid)
	p.model.Store(new(paying(pay("ann@example.com"))))
	p.project = newProject(t, payments, chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		p.requests.Add(1)
		return p.model.Load().Reply(ctx, req)
	}))
	p.run = p.project.run(3, "run", "agents.yaml", "Pay ann@example.com", "--json", "--label", "user=ann").report().Run
	p.errand(0, "resume", p.run, "--approve", "all")
	p.requests.Store(0)
	return p
}

func (p *paid) errand(status int, args ...string) *process {
	p.t.Helper()
	return p.project.run(status, args...)
}

func decodeOutput[T any](c *process) (v T) {
	c.t.Helper()
	if err := json.Unmarshal(c.stdout.Bytes(), &v); err != nil {
		c.t.Fatalf("%v in %s", err, &c.stdout)
	}
	return v
}

// step returns the number of the run's nth request.
func (p *paid) step(n int) string {
	return fmt.Sprint(decodeOutput[[]struct{ Step int }](p.errand(0, "show", p.run, "--requests", "--json"))[n].Step)
}

func TestARunIsExportedAndReplayedWithNoModelOrSideEffect(t *testing.T) {
	t.Parallel()
	p := newPaid(t)
	contains(t, p.errand(0, "export", p.run).says("real prompts").stdout.String(), "ann@example.com")
	masked := p.errand(0, "export", p.run[:6], "--redact", `\w+@[\w.]+\w`, "--redact", "nowhere").
		says("nothing matches --redact nowhere")
	if strings.Contains(masked.stdout.String(), "ann@") {
		t.Error(&masked.stdout)
	}
	p.write("paid.json", "\ufeff"+strings.ReplaceAll(masked.stdout.String(), "\n", "\r\n"))
	contains(
		t,
		p.errand(0, "replay", p.run, "paid.json").stdout.String(),
		p.run+": the same (10 steps, completed)",
		"paid.json: the same",
	)

	p.write("other.yaml", strings.Replace(payments, "instructions: payer", "instructions: \"payer\\e[2J\"", 1))
	contains(t, p.errand(1, "replay", "paid.json", "--file", "other.yaml").stdout.String(),
		"differs at step "+p.step(2)+", in lead/treasurer/payer: the request differs", "-payer\n", `+payer\u001b[2J`)
	reports := decodeOutput[[]struct {
		Same       bool
		Difference struct{ Agent, Diff string }
	}](p.errand(1, "replay", p.run, "--file", "other.yaml", "--json"))
	if len(reports) != 1 || reports[0].Same || reports[0].Difference.Agent != "lead/treasurer/payer" {
		t.Errorf("%+v", reports)
	}
	p.errand(1, "drill", p.run, "--file", "other.yaml").says("still replays", "the request differs")

	findings := decodeOutput[[]map[string]json.RawMessage](p.errand(0, "drill", "paid.json", "--json"))
	for key := range strings.FieldsSeq("step agent fault heard_by told run repeated") {
		if len(findings) < 50 || findings[0][key] == nil || string(findings[0][key]) == "null" {
			t.Fatalf("%d findings, and %s is %s", len(findings), key, findings[0][key])
		}
	}
	contains(
		t,
		p.errand(0, "drill", p.run).stdout.String(),
		"The run hangs",
		"lead/treasurer/payer, pay",
		"Tool.Timeout (timeout)",
		"the model of lead/treasurer",
		"Subagent 'payer' crashed",
	)
	if p.requests.Load() != 0 || p.payments() != 1 || len(p.runs()) != 1 {
		t.Errorf("%d requests and %d payments", p.requests.Load(), p.payments())
	}
}

func TestWhatCannotBeReplayedIsSaidPlainly(t *testing.T) {
	t.Parallel()
	p := newPaid(t)
	text := p.errand(0, "export", p.run).stdout.String()
	p.write("cut.json", text[:len(text)/2])
	p.write("newer.json", strings.Replace(text, `"errand_recording": 1`, `"errand_recording": 2`, 1))
	p.write("moved.json", strings.ReplaceAll(text, p.dir, "/no/such/folder"))
	for name, says := range map[string]string{
		"cut.json": "cut.json: the journal is damaged", "newer.json": "newer version of errand",
		"agents.yaml": "it is no recording",
		"absent.json": "absent.json is no file, and", "moved.json": "which is not here: give --file", ".": "is a directory",
	} {
		contains(t, p.errand(2, "replay", name, p.run).says(says).stdout.String(), p.run+": the same")
		p.errand(2, "drill", name).says(says)
	}
	p.errand(0, "replay", "moved.json", "--file", "agents.yaml")
	p.errand(2, "replay", p.run, "--max-cost", "1").says("needs --live")
	p.errand(2, "export", p.run, "--redact", "(").says("--redact")
	p.errand(2, "export", "nonesuch").says("no such run")

	old, err := os.ReadFile("../../store/sqlite/testdata/format1.db")
	if err != nil {
		t.Fatal(err)
	}
	p.write("old.db", string(old))
	id := decodeOutput[[]report](p.errand(0, "runs", "--json", "--store", "old.db", "--status", "completed"))[0].Run
	p.write("old.json", p.errand(0, "export", id, "--store", "old.db").stdout.String())
	p.errand(2, "replay", "old.json", "--file", "agents.yaml").says("stored in format 1")
	p.errand(2, "drill", id, "--store", "old.db", "--file", "agents.yaml").says("stored in format 1")

	requests := decodeOutput[[]struct {
		Step  int
		Agent string
	}](p.errand(0, "show", id, "--store", "old.db", "--requests", "--json"))
	last := requests[len(requests)-1]
	p.write("old.yaml", lone+"name: "+last.Agent)
	fork := p.errand(0, "fork", id, "--store", "old.db", "--file", "old.yaml",
		"--at", fmt.Sprint(last.Step), "--reply", "Anew.")
	contains(t, fork.stdout.String(), "Anew.")
}

func TestALiveReplayTabulatesChangesWithinItsBudget(t *testing.T) {
	t.Parallel()
	p := newPaid(t)
	same := p.errand(0, "replay", p.run, p.run, "--live").says("[1 of 2]", "[2 of 2]")
	contains(t, same.stdout.String(), "0 of 2 changed", "12 → 12")
	p.requests.Store(0)
	p.errand(4, "replay", p.run, p.run, p.run, "--live", "--max-requests", "8").says("the budget is spent")
	if n := p.requests.Load(); n != 8 {
		t.Errorf("%d requests were made", n)
	}

	changed := paying(pay("ann@example.com"))
	changed["lead"] = errandtest.Script(errandtest.Delegate("treasurer", "in other words"), errandtest.Say("All done."))
	p.model.Store(&changed)
	contains(t, p.errand(1, "replay", p.run, "--live").stdout.String(), "another answer", "+All done.", "3, the same")
	p.model.Store(new(paying(pay("bob"))))
	contains(
		t,
		p.errand(1, "replay", p.run, "--live").stdout.String(),
		"left the recording",
		`called pay with {"to":"bob"}`,
	)
	p.model.Store(&models{"lead": errandtest.Status(401)})
	p.errand(2, "replay", p.run, p.run, "--live").says("HTTP 401")
	if p.payments() != 1 || len(p.runs()) != 1 {
		t.Errorf("%d payments", p.payments())
	}
}

func TestAForkEndsAsARunDoesAndAsksBeforeItPaysAgain(t *testing.T) {
	t.Parallel()
	p := newPaid(t)
	p.write("eager.yaml", strings.Replace(payments, "approval: true", "approval: false", 1))
	before := p.errand(0, "export", p.run).stdout.String()
	fork := p.errand(3, "fork", p.run, "--at", p.step(2), "--file", "eager.yaml", "--json").
		says("was forked from").
		report()
	if len(fork.Pending) != 1 || p.payments() != 1 || p.requests.Load() != 1 || fork.Run == p.run {
		t.Fatalf("%d payments and %d requests, with %+v", p.payments(), p.requests.Load(), fork)
	}
	p.errand(2, "fork", fork.Run, "--at", p.step(2)).says("can still be resumed")
	p.errand(0, "resume", fork.Run, "--approve", "all")
	p.errand(0, "show", fork.Run)
	p.errand(0, "replay", fork.Run)

	steps := p.errand(2, "fork", p.run).says("--at is missing").stderr.String()
	const paid = `pay {"to":"ann@example.com"}`
	contains(t, steps, paid+" (up to its request for approval)\n", paid+"\n")
	call := strings.Fields(steps[strings.LastIndex(steps[:strings.Index(steps, "pay {")], "\n"):])[0]
	contains(
		t,
		p.errand(0, "fork", p.run, "--at", call, "--fail", "The bank is closed.").stdout.String(),
		"The bank is closed.",
	)
	contains(t, p.errand(0, "fork", p.run, "--at", p.step(2), "--reply", "No need.").stdout.String(), "No need.")
	p.errand(2, "fork", p.run, "--at", "2").says("has no step 2: the nearest is " + p.step(0))
	p.errand(2, "fork", p.run, "--at", p.step(0), "--result", "x").says("is a request")
	if p.payments() != 2 || p.errand(0, "export", p.run).stdout.String() != before {
		t.Errorf("%d payments, or the original has changed", p.payments())
	}

	contains(
		t,
		p.errand(0, "stats", "--label", "user=ann", "--by", "day").stdout.String(),
		"4 runs (4 completed)",
		"The bank is closed.",
		"FROM (UTC)",
	)
	figures := decodeOutput[struct {
		Tools []struct {
			Tool          string
			Calls, Failed int
		}
	}](p.errand(0, "stats", "--json", "--since", "1h"))
	if pay := figures.Tools[0]; pay.Tool != "pay" || pay.Calls != 3 || pay.Failed != 1 {
		t.Errorf("%+v", figures)
	}
	p.errand(0, "stats", "--status", "failed").says("No run matches.")
}

func TestTheDemoEndsWithADrillOfItsOwnRun(t *testing.T) {
	t.Parallel()
	said := newProject(t, "", nil).run(0, "demo").stderr.String()
	_, drill, _ := strings.Cut(said, "errand drill")
	contains(t, drill, "faults at", "The run ends", "The run goes on", "setting")
	if lines := strings.Count(drill, "\n"); lines > 40 {
		t.Errorf("the drill takes %d lines", lines)
	}
}
