//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/provider/catalog"
)

func TestExitStatusAndReport(t *testing.T) {
	t.Parallel()
	looping := errandtest.Script(errandtest.Call("glob", `{"pattern": "*"}`))
	for _, test := range []struct {
		name, agents          string
		model                 chat.Model
		exit                  int
		status, kind, message string
		resumable             bool
	}{
		{"completed", lone, errandtest.Say("hello"), 0, "completed", "", "", false},
		{"bad request", lone, errandtest.Status(400), 1, "failed", "model", "HTTP 400: Bad Request", false},
		{"outage", lone, errandtest.Status(503), 1, "failed", "model", "HTTP 503", true},
		{
			"spent retries", lone + "tools: [read]", errandtest.Script(errandtest.Call("read", "{}")), 1, "failed", "tool",
			"read", false,
		},
		{"rejected key", lone, errandtest.Status(401), 2, "failed", "config", "HTTP 401", true},
		{"suspended", payments, paying(pay("mill")), 3, "suspended", "", "", true},
		{"limit", lone + "tools: [glob]\nlimits: {requests: 2}", looping, 4, "failed", "limit", "usage limit exceeded", true},
		{
			"budget", lone + "tools: [glob]\nbudget: {requests: 2}", looping, 4, "failed", "limit", "usage limit exceeded", true,
		},
		{"quota", lone, errandtest.Status(402), 4, "failed", "limit", "HTTP 402", true},
		{"timeout", lone + "timeout: 50ms", errandtest.Hang(), 4, "failed", "limit", "timed out", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := newProject(t, test.agents, test.model)
			ran := p.run(test.exit, "run", "agents.yaml", "go", "--json").says(test.message)
			r := ran.report()
			if r.Status != test.status || r.Resumable != test.resumable || (r.Error == nil) != (test.kind == "") ||
				r.Error != nil && (r.Error.Kind != test.kind || !strings.Contains(r.Error.Message, test.message)) {
				t.Errorf("report: %s", &ran.stdout)
			}
			if advised := strings.Contains(ran.stderr.String(), "errand resume "+r.Run); advised != test.resumable {
				t.Errorf("resumable is %v, but: %s", test.resumable, &ran.stderr)
			}
			if shown := p.run(0, "show", r.Run, "--json"); shown.stdout.String() != ran.stdout.String() {
				t.Errorf("show: %srun: %s", &shown.stdout, &ran.stdout)
			}
			contains(t, p.run(0, "show", r.Run).stdout.String(), r.Run, test.status, test.message)
			if out := p.run(test.exit, "run", "agents.yaml", "go").stdout.String(); strings.TrimSuffix(out, "\n") != r.Output {
				t.Errorf("standard output is %q, and the answer %q", out, r.Output)
			}
		})
	}
}

func TestWrongUsageAndSetup(t *testing.T) {
	t.Parallel()
	model := errandtest.Script(errandtest.Say("hello"))
	p := newProject(t, lone, model)
	p.write("typo.yaml", lone+"instruction: x\n")
	p.write("syntax.yaml", "model: [\n")
	p.write("binary.yaml", "\x00\x1b[2J\xff")
	p.write("empty.yaml", "")
	p.write("claude.md", "---\nname: reviewer\nmodel: sonnet\n---\nReview it.\n")
	for want, args := range map[string][]string{
		"unknown flag":    {"run", "--nope", "agents.yaml"},
		"FILE is missing": {"run"},
		"too many":        {"run", "agents.yaml", "two", "words"},
		"no prompt":       {"run", "agents.yaml"},
		"absent.yaml":     {"run", "absent.yaml", "go"},
		"typo.yaml:3":     {"run", "typo.yaml", "go"},
		"syntax.yaml":     {"run", "syntax.yaml", "go"},
		"binary.yaml":     {"run", "binary.yaml", "go"},
		"empty.yaml":      {"run", "empty.yaml", "go"},
		"PROVIDER:MODEL":  {"run", "agents.yaml", "go", "--model", "gpt"},
		"--model":         {"run", "claude.md", "go"},
		"nowhere":         {"run", "agents.yaml", "go", "--root", "nowhere"},
		`"continued"`:     {"run", "agents.yaml", "go", "--continue", "continued"},
		`"resumed"`:       {"resume", "resumed"},
		`"shown"`:         {"show", "shown"},
		`"cancelled"`:     {"cancel", "cancelled"},
		`removed`:         {"rm", "removed"},
	} {
		if out := p.run(2, args...).says(want).stdout.String(); out != "" {
			t.Errorf("%q printed %q", args, out)
		}
		if r := p.run(2, append(args, "--json")...).report(); r.Status != "failed" || r.Error.Kind != "config" ||
			!strings.Contains(r.Error.Message, want) {
			t.Errorf("%q: %+v", args, r.Error)
		}
	}
	p.run(2, "frobnicate").says("unknown command")
	p.run(2, "check", "typo.yaml").says("typo.yaml:3", "instructions")
	if runs := p.runs(); len(runs)+len(model.Requests()) > 0 {
		t.Errorf("%d runs and %d requests", len(runs), len(model.Requests()))
	}
	if _, err := os.Stat(p.path("state")); err == nil {
		t.Error("a store was made")
	}
}

func TestMissingKey(t *testing.T) {
	t.Parallel()
	p := newProject(t, "model: anthropic:test\n", errandtest.Say("hello"))
	// Only a vendor's own address needs a key. The proxy keeps a request, if one were made, on loopback.
	p.env = append(p.env, "HTTPS_PROXY="+strings.TrimPrefix(p.env[len(p.env)-1], "OPENAI_BASE_URL="))
	p.run(2, "check", "agents.yaml").says("ANTHROPIC_API_KEY")
	if r := p.run(2, "run", "agents.yaml", "go", "--json").says(
		"ANTHROPIC_API_KEY").report(); r.Error.Kind != "config" || r.Usage["requests"] != 0 {
		t.Errorf("%+v", r)
	}
}

func TestPromptFromStandardInput(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone, errandtest.Then(func(req *chat.Request) chat.Model {
		return errandtest.Say("<" + req.Messages[0].Text() + ">")
	}))
	for _, input := range []string{"café", "café\n", "\ufeffcafé\r\n", "\xff\xfec\x00a\x00f\x00\xe9\x00"} {
		c := p.command("run", "agents.yaml")
		c.Stdin = strings.NewReader(input)
		if got := c.start().exits(0).stdout.String(); got != "<café>\n" {
			t.Errorf("%q gave %q", input, got)
		}
	}
	c := p.command("run", "agents.yaml", "-")
	c.Stdin = strings.NewReader(strings.Repeat("x", 17<<20))
	c.start().exits(2).says("16 MiB")
}

func TestRunRemembersItsFlags(t *testing.T) {
	t.Parallel()
	model := errandtest.Script(errandtest.Call("write", `{"path": "note", "content": "kept"}`), errandtest.Say("done"))
	p := newProject(t, "model: unknown:model\ntools: [write]\n", model)
	if err := os.Mkdir(p.path("root"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, streams := range []bool{true, false} {
		before := len(model.Requests())
		r := p.run(3, "run", "agents.yaml", "go", "--json", "--root", "root", "--model", "openai-chat:test",
			fmt.Sprint("--no-stream=", !streams)).report()
		resume := p.command("resume", r.Run, "--approve", "all")
		resume.Dir = t.TempDir()
		resume.start().exits(0)
		for _, req := range model.Requests()[before:] {
			if got := req.OnDelta != nil; got != streams {
				t.Errorf("streamed: %v, want %v", got, streams)
			}
		}
	}
	if got := p.read("root/note"); got != "kept" {
		t.Errorf("the note in the root is %q", got)
	}
}

func TestContinueEndsTheEarlierRun(t *testing.T) {
	t.Parallel()
	model := paying(pay("mill"))
	model["lead"] = errandtest.Script(errandtest.Delegate("treasurer", "see to it"), errandtest.Say("dropped"))
	p := newProject(t, payments, model)
	first := p.run(3, "run", "agents.yaml", "pay the mill", "--json").report()
	second := p.run(0, "run", "agents.yaml", "never mind", "--continue", first.Run, "--json").report()
	if err := errandtest.CheckHistory(second.Messages); err != nil || second.Run == first.Run ||
		second.Messages[0].Text() != "pay the mill" {
		t.Errorf("%v in %+v", err, second)
	}
	p.run(2, "resume", first.Run, "--approve", first.Pending[0].ID)
	if p.payments() != 0 {
		t.Error("it was paid")
	}
}

func TestTextCannotDriveATerminal(t *testing.T) {
	t.Parallel()
	const text = "a\x1b[2J\r\u009b\u202e\u2066\a\x7f\nforged line"
	model := paying(pay(text+strings.Repeat("x", 5000)+"end"), errandtest.Call(text, "{}"))
	model["lead"] = errandtest.Script(errandtest.Delegate("treasurer", text), errandtest.Say(text))
	p := newProject(t, payments, model)
	ran := p.run(3, "run", "agents.yaml", text, "--json").says(strings.Repeat("x", 5000) + "end")
	id := ran.report().Run
	shown, resumed := p.run(0, "show", id), p.run(0, "resume", id, "--deny", ran.report().Pending[0].ID+"="+text, "--json")
	failed := newProject(t, lone, errandtest.Error(&chat.Error{Kind: chat.Invalid, Message: text})).run(1, "run",
		"agents.yaml", "go").says("forged")
	for _, out := range []fmt.Stringer{
		&failed.stderr, &ran.stderr, &ran.stdout, &shown.stdout, &resumed.stdout, &resumed.stderr, &p.run(0, "runs").stdout,
	} {
		if strings.Contains(out.String(), "\nforged") || strings.ContainsFunc(out.String(), func(r rune) bool {
			return r != '\n' && !unicode.IsPrint(r)
		}) {
			t.Errorf("not escaped: %q", out)
		}
	}
	if got := resumed.report().Output; got != text {
		t.Errorf("JSON changed the answer to %q", got)
	}
}

func TestCheckPrintsTheTreeAndAsksNoModel(t *testing.T) {
	t.Parallel()
	model := errandtest.Script(errandtest.Say("hello"))
	want := `lead  openai-chat:test
└─ treasurer  Sees to payments
   └─ payer  Pays
      ├─ tool pay  (needs approval)
      └─ tool ask_bank

Models, with prices per million tokens (catalog: ` + catalog.Source() + `)
  openai-chat:test  window unknown; prices unknown
`
	if got := newProject(t, payments, model).run(0, "check", "agents.yaml").stdout.String(); got != want ||
		len(model.Requests()) > 0 {
		t.Errorf("after %d requests:\n%s", len(model.Requests()), got)
	}
}

func TestDemoRunsByItself(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", nil)
	demo := p.run(0, "demo").says("scripted", "retrying in", "HTTP 429", "read failed", "broker", "unexpected EOF",
		"lead/treasurer/payer", "approved by the demo")
	contains(t, demo.stdout.String(), "Paid $132.00 for INV-17")
	if _, err := os.Stat(p.path("state")); err == nil {
		t.Error("a store was made")
	}
}

func TestVersionSchemaAndCompletions(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone, errandtest.Say("hello"))
	contains(t, p.run(0, "--version").stdout.String(), "errand ")
	if schema := p.run(0, "schema").stdout.Bytes(); !json.Valid(schema) || !strings.Contains(string(schema), "subagents") {
		t.Errorf("schema: %s", schema)
	}
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		contains(t, p.run(0, "completion", shell).stdout.String(), "__complete")
	}
	id := p.run(0, "run", "agents.yaml", "go", "--json").report().Run
	contains(t, p.run(0, "__complete", "show", id[:2]).stdout.String(), id)
}

func TestHelpListsSwitchesWithoutValues(t *testing.T) {
	t.Parallel()
	help := newProject(t, lone, errandtest.Say("hello")).run(0, "run", "--help").stdout.String()
	contains(t, help, "--no-stream  ", "--root DIR  ")
}

func TestAThousandTasks(t *testing.T) {
	t.Parallel()
	tasks := make([]chat.Model, 1000)
	for i := range tasks {
		tasks[i] = errandtest.Delegate("worker", fmt.Sprint("part ", i))
	}
	p := newProject(t, lone+
		"instructions: lead\nbudget: {requests: 2000}\nsubagents: [{name: worker, description: Works, instructions: worker}]",
		models{
			"lead": errandtest.Script(errandtest.Together(tasks...), errandtest.Say("done")), "worker": errandtest.Say("did it"),
		})
	r := p.run(0, "run", "agents.yaml", "go", "--json").report()
	if lines := strings.Count(p.run(0, "show", r.Run).stdout.String(), "✓ worker"); len(r.Tasks) != 1000 || lines != 1000 {
		t.Errorf("%d tasks, %d of them shown as done", len(r.Tasks), lines)
	}
}
