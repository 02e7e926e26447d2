package agentfile_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/agentfile"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/mcp"
)

// A project is a folder of files, of which agents.yaml is the root.
type project struct {
	files map[string]string
	model chat.Model // stands in for every model
	opts  agentfile.Options

	dir      string
	mu       sync.Mutex
	warnings []string
	opened   []string
}

type namedModel struct {
	chat.Model
	name string
}

func (p *project) load(t *testing.T) (*errand.Agent, error) {
	t.Helper()
	p.dir = t.TempDir()
	for name, text := range p.files {
		path := filepath.Join(p.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o777)); err != nil {
			t.Fatal(err)
		}
	}
	p.opts.Root = p.dir
	p.opts.Warn = func(message string) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.warnings = append(p.warnings, p.short(message))
	}
	p.opts.OpenModel = func(spec string) (chat.Model, error) {
		p.opened = append(p.opened, spec)
		if !strings.HasPrefix(spec, "test:") {
			return nil, fmt.Errorf("no provider for %q", spec)
		}
		return namedModel{p.model, spec}, nil
	}
	return agentfile.Load(filepath.Join(p.dir, "agents.yaml"), &p.opts)
}

func (p *project) short(message string) string {
	return filepath.ToSlash(strings.ReplaceAll(message, p.dir+string(filepath.Separator), ""))
}

func (p *project) must(t *testing.T) *errand.Agent {
	t.Helper()
	a, err := p.load(t)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func (p *project) mistakes(t *testing.T) string {
	t.Helper()
	_, err := p.load(t)
	if _, ok := errors.AsType[*errand.ConfigError](err); !ok {
		t.Fatalf("got %v, want a ConfigError", err)
	}
	return p.short(err.Error())
}

func single(text string) *project { return &project{files: map[string]string{"agents.yaml": text}} }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

// toolNames lists tools, with "!" after those that need approval.
func toolNames(tools []errand.Tool) string {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Name+map[bool]string{true: "!"}[tool.Approval])
	}
	return strings.Join(names, " ")
}

const everything = `
name: lead
model: ${TEST_MODEL}
fallback: test:spare
models: {small: "test:small", "test:spare": {prices: {input: 1, output: 1}}}
instructions: You settle invoices.
settings: {max_tokens: 100, temperature: 0, top_p: 0.5, stop: END, reasoning: low, extra: {z: 1, a: [true, null, 2024-01-02]}}
prices: {input: 1, output: 2, cache_read: 0.1, cache_write: 3}
output: {type: object}
output_retries: 0
limits: {requests: 50, tool_calls: 2, input_tokens: 3, output_tokens: 4, total_tokens: 5, cost: 0.5}
budget: {requests: none, depth: 2, concurrency: 3}
retry: {retries: 0, delay: 1s, max_delay: 30s}
timeout: 1h
max_result_bytes: 1000
max_turn_bytes: 2000
contain_errors: true
wrap_up: true
cancel_tasks: true
reveal_errors: true
tool_descriptions: {task: Hands over}
tools: [read, glob, grep, write, {name: edit, approval: false}, {name: shell, env: {A: 1}}]
mcp:
  docs: {command: docs-server, args: [--stdio, "${TEST_MODEL}"], env: {K: "${TEST_UNSET:-d}$${X}"}, on_error: failed, timeout: 5s, approval: true}
  web: {url: "http://127.0.0.1:1/mcp", headers: {Authorization: "Bearer ${TEST_MODEL}"}, optional: true, approval: [a], tools: [a, b], exclude: b, idempotent: false}
improvise: {tools: [read], models: [small], max: 0, general_purpose: true, limits: {requests: 3}, max_questions: 1}
subagents:
  - name: payer
    model: small
    description: Pays one invoice
    on_failure: Payments are down.
    contain_errors: false
    timeout: 2m
    max_questions: 2
    mode: sync
    tools:
      - name: pay
        description: Sends a payment
        parameters: {type: object, properties: {invoice: {type: string}}, required: [invoice]}
        command: [go, "--invoice={{invoice}}"]
        approval: true
        expiry: 1h
        timeout: 30s
        idempotent: true
        alone: true
        retries: 0
        on_exhausted: fail
        disable_after: 3
      - {name: ask_bank, description: Asks the bank, deferred: true}
  - {name: other, retries: 0, contain_errors_below: false, subagents: [{name: deep}]}
`

func TestEverySettingReachesTheAgent(t *testing.T) {
	t.Setenv("TEST_MODEL", "test:big")
	p := single(everything)
	a := p.must(t)
	equal(t, "warnings", p.warnings, nil)
	equal(t, "models opened", p.opened, []string{"test:big", "test:spare", "test:small"})
	equal(t, "tools", toolNames(a.Tools), "read glob grep write! edit shell! shell_output")
	equal(t, "output retries", a.Output.Retries, errand.None)

	root := *a
	root.Model, root.Output, root.Tools, root.Toolsets, root.Subagents, root.Improvise = nil, errand.Output{}, nil, nil, nil, nil
	equal(t, "root", root, errand.Agent{
		Name: "lead", Instructions: "You settle invoices.",
		Settings: chat.Settings{
			MaxTokens: 100, Temperature: new(0.0), TopP: new(0.5), Stop: []string{"END"}, Reasoning: "low",
			Extra: []byte(`{"z":1,"a":[true,null,"2024-01-02"]}`),
		},
		Prices:  &errand.Prices{Input: 1, Output: 2, CacheRead: 0.1, CacheWrite: 3},
		Limits:  errand.Limits{Requests: 50, ToolCalls: 2, InputTokens: 3, OutputTokens: 4, TotalTokens: 5, Cost: 0.5},
		Budget:  errand.Budget{Limits: errand.Limits{Requests: errand.None}, Depth: 2, Concurrency: 3},
		Backoff: errand.Backoff{Retries: errand.None, Delay: time.Second, MaxDelay: 30 * time.Second},
		Timeout: time.Hour, MaxResultBytes: 1000, MaxTurnBytes: 2000, Crashes: errand.Contain,
		WrapUp: true, CancelTasks: true, RevealErrors: true, ToolDescriptions: map[string]string{"task": "Hands over"},
	})
	im := *a.Improvise
	equal(t, "made subagents' tools", toolNames(im.Tools), "read")
	im.Tools = nil
	equal(t, "improvise", im, errand.Improvise{
		Models: map[string]chat.Model{"small": namedModel{name: "test:small"}}, Max: errand.None, GeneralPurpose: true,
		Limits: errand.Limits{Requests: 3}, MaxQuestions: 1,
	})

	payer, other := a.Subagents[0], a.Subagents[1]
	equal(t, "payer", payer, errand.Subagent{
		Agent: payer.Agent, OnFailure: "Payments are down.", Crashes: errand.Propagate, Mode: errand.Sync, MaxQuestions: 2,
	})
	equal(t, "payer's own", []any{payer.Agent.Timeout, payer.Agent.Crashes, payer.Agent.Model}, []any{
		2 * time.Minute, errand.Crashes(0), namedModel{name: "test:small"},
	})
	equal(t, "other", []any{other.Retries, other.Crashes, other.Agent.Crashes, other.Agent.Model}, []any{
		errand.None, errand.Crashes(0), errand.Propagate, nil,
	})
	pay := payer.Agent.Tools[0]
	equal(t, "pay", []any{
		pay.Description, pay.Approval, pay.Expiry, pay.Timeout, pay.Idempotent, pay.Alone, pay.Retries, pay.FailWhenSpent,
		pay.DisableAfter,
	},
		[]any{"Sends a payment", true, time.Hour, 30 * time.Second, true, true, errand.None, true, 3})

	docs, web := a.Toolsets[0].(*mcp.Toolset), a.Toolsets[1].(*mcp.Toolset)
	equal(t, "docs", []any{docs.Command, docs.Dir, docs.Env, docs.OnError, docs.Timeout, docs.Approval},
		[]any{
			[]string{"docs-server", "--stdio", "test:big"}, p.dir, map[string]string{"K": "d${X}"}, mcp.Failed,
			5 * time.Second, []string{"*"},
		})
	equal(t, "web", []any{
		web.Headers["Authorization"], web.Optional, web.Approval, web.Only, web.Exclude, len(web.Idempotent),
	},
		[]any{"Bearer test:big", true, []string{"a"}, []string{"a", "b"}, []string{"b"}, 0})
}

func TestMistakesAreReportedTogetherWithTheirLines(t *testing.T) {
	p := &project{files: map[string]string{
		"agents.yaml": "model: test:a\ninstuctions: x\nlimits: {request: 1}\ntools: [raed]\nsubagents:\n  - sub.yaml\n  - gone.md\n",
		"sub.yaml":    "name: sub\ntimeout: 30\n",
	}}
	equal(t, "mistakes", strings.Split(p.mistakes(t), "\n")[:3], []string{
		`agents.yaml:2: unknown key "instuctions"; the nearest known key is "instructions"`,
		`agents.yaml:3: unknown key "request"; the nearest known key is "requests"`,
		`agents.yaml:4: unknown tool "raed": it has no command and is not deferred, and the nearest built-in tool is "read"`,
	})
	contains(t, p.mistakes(t), "agents.yaml:7: gone.md: ",
		`sub.yaml:2: timeout must be a duration above 0 with its unit, such as 30s or 2m, not "30"`)
}

func TestEachMistakeIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"name: a b":                                                   `:2: "a b" cannot be its name`,
		"model: test:b":                                               `:2: "model" is already set on line 1`,
		"instructions: a: b":                                          ":2: not valid YAML",
		"description: a: b":                                           ":2: not valid YAML: mapping values are not allowed in this context (put text that has a colon in quotes)",
		"limits:\n\trequests: 1":                                      "spaces, not tabs",
		"name:\u00a0a\nwrap_up: true":                                 "no-break space",
		"instructions: [a]":                                           ":2: instructions must be text, not a list",
		"---\nname: b":                                                "a second document",
		"limits: {requests: 0}":                                       "above 0, or none",
		"limits: {requests: -1}":                                      "above 0, or none",
		"limits: {requests: 1.000}":                                   "above 0, or none",
		"limits: {cost: 1}":                                           ":2: a cost limit needs prices",
		"prices: {input: 1}":                                          "both input and output",
		"wrap_up: maybe":                                              "true or false",
		"fallback: other:x":                                           `:2: no provider for "other:x"`,
		"fallback: ${TEST_UNSET}":                                     "TEST_UNSET is not set",
		"output: {type: thing}":                                       ":2: its output has a bad schema",
		"output: {const: .inf}":                                       "a value that JSON has",
		"tool_descriptions: {read: x}":                                ":2: \"read\" is no built-in tool",
		"mode: sync":                                                  "mode has no effect on the root",
		"cancel_tasks: true":                                          "no effect without subagents",
		"file: x.yaml":                                                "file belongs in",
		"tools: [read, read]":                                         "already a tool named",
		"tools: [{name: read, expiry: 1h}]":                           "expiry has no effect without approval",
		"tools: [{name: read, env: {A: b}}]":                          "env has no effect",
		"tools: [{name: shell, approval: }]":                          "approval has no value",
		"tools: [{command: [go]}]":                                    "a tool needs a name",
		"tools: [{name: a, command: go help}]":                        "command must be a list",
		"tools: [{name: a, command: []}]":                             "names no program",
		"tools: [{name: a, parameters: {}}]":                          "needs a command or deferred",
		"tools: [{name: a.b, deferred: true}]":                        "cannot be a tool's name",
		"tools: [{name: a, command: ['{{x}}']}]":                      "cannot choose the program",
		"tools: [{name: a, command: [go, '{{x}}']}]":                  "{{x}} is not among the properties",
		"tools: [{name: a, command: [go, {{x}}]}]":                    "in quotes",
		"tools: [{name: a, command: [go], deferred: true}]":           "command has no effect on a deferred tool",
		"mcp: {a: {}}":                                                "either a command or a URL",
		"mcp: {a: }":                                                  "must be a mapping",
		"mcp: {a: {command: x, on_error: fail}}":                      "one of retry, failed, error",
		"mcp: {a: {command: x, headers: {A: b}}}":                     "headers are for a URL",
		"mcp: {a: {command: x, tools: }}":                             "tools has no value",
		"mcp: {a: {url: localhost}}":                                  "starts with http",
		"mcp: {a: {command: x, env: {A: '${TEST_UNSET}'}}}":           "TEST_UNSET is not set",
		"subagents: [{description: x}]":                               "needs a name",
		"subagents: [{name: a}, {name: a}]":                           "already a subagent named",
		"subagents: [{name: a, budget: {depth: 1}}]":                  "budget has no effect on a subagent",
		"subagents: [{name: a, fallback: test:b}]":                    "fallback has no effect without a model",
		"subagents: [{name: a, on_failure: x, retries: 1}]":           "retries has no effect",
		"subagents: [agents.yaml]":                                    "subagent of itself",
		"subagents: ['*.md']":                                         "no agent file in",
		"subagents: [{name: a}]\ntools: [{name: task, deferred: on}]": "named task",
		"instructions: caf\xe9":                                       "line 2 is not UTF-8",
	} {
		t.Run(text, func(t *testing.T) { contains(t, single("model: test:a\n"+text).mistakes(t), "agents.yaml", want) })
	}
	contains(t, single("# nothing\n").mistakes(t), "empty")
	contains(t, single("- a\n").mistakes(t), "must be a mapping")
	contains(t, single("name: a\n").mistakes(t), "needs a model")
}

func TestHugeFilesAndAliasBombsAreRefused(t *testing.T) {
	bomb := "output:\n  a0: &a0 [x, x]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("  a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	contains(t, single(bomb).mistakes(t), "aliases expand")
	contains(t, single("output: &a {b: *a}").mistakes(t), "nested more than")
	contains(t, single("output: "+strings.Repeat("[", 500_000)).mistakes(t), "not valid YAML")
	contains(t, single(strings.Repeat("# comment\n", 110_000)).mistakes(t), "larger than 1 MiB")

	p := single("model: test:a\nsubagents: [0.yaml]")
	for i := range 40 {
		p.files[fmt.Sprint(i, ".yaml")] = fmt.Sprintf("subagents: [{file: %d.yaml, name: a}, {file: %[1]d.yaml, name: b}]",
			i+1)
	}
	p.files["40.yaml"] = "name: leaf"
	contains(t, p.mistakes(t), "more than 2000 agents")
}

func TestAnchorsAndMergesAreFollowed(t *testing.T) {
	a := single("model: test:a\nsubagents:\n- &a {name: a, timeout: 1m, tools: &t [read]}\n- {<<: *a, name: b}\ntools: *t").must(t)
	b := a.Subagents[1].Agent
	equal(t, "merged", []any{b.Name, b.Timeout, toolNames(b.Tools), toolNames(a.Tools)},
		[]any{"b", time.Minute, "read", "read"})
}

func TestChosenModelReplacesOnlyTheRoots(t *testing.T) {
	p := single("model: ${TEST_UNSET}\nsubagents: [{name: a, model: test:own}]")
	p.opts.Model = "test:chosen"
	p.must(t)
	equal(t, "models", p.opened, []string{"test:chosen", "test:own"})
}

func TestOptionalServerWithoutItsKeyIsLeftOut(t *testing.T) {
	p := single("model: test:a\nmcp: {a: {url: '${TEST_UNSET}', optional: true}}")
	equal(t, "toolsets", p.must(t).Toolsets, nil)
	contains(t, strings.Join(p.warnings, "\n"), "agents.yaml:2", `"a" is left out`, "TEST_UNSET")
}

func TestCommandRunsInTheFolderOfItsFile(t *testing.T) {
	if _, err := os.Stat("/bin/sh"); err != nil {
		t.Skip("needs a POSIX shell")
	}
	t.Setenv("TEST_VALUE", "given")
	p := &project{files: map[string]string{
		"agents.yaml":  "model: test:a\nsubagents: [{file: sub/pay.yaml, mode: sync}]",
		"sub/pay.yaml": "tools: [{name: pay, parameters: {type: object, properties: {n: {}}}, command: [./pay, '--n={{n}}', 007], env: {V: '${TEST_VALUE}'}}]",
		"sub/pay":      "#!/bin/sh\necho \"${PWD##*/} $* $V $TEST_VALUE.\"",
	}}
	relay := errandtest.Then(func(req *chat.Request) chat.Model {
		return errandtest.Say(errandtest.LastResults(req)[0].Text)
	})
	p.model = errandtest.InOrder(errandtest.Delegate("pay", "go"), errandtest.Call("pay", map[string]int{"n": 3}), relay,
		relay)
	res, err := p.must(t).Run(context.Background(), "go")
	if err != nil {
		t.Fatal(err)
	}
	contains(t, res.Output, "sub --n=3 007 given .")
}

func TestLoadNeedsNoOptions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "agents.yaml")
	if err := os.WriteFile(path, []byte("model: openai:gpt-5.5"), 0o666); err != nil {
		t.Fatal(err)
	}
	a, err := agentfile.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "model", fmt.Sprint(a.Model), "openai:gpt-5.5")
}
