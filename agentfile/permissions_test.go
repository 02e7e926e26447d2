package agentfile_test

import (
	"strings"
	"testing"
)

func TestClaudeCodesRulesLimitATool(t *testing.T) {
	for front, want := range map[string]string{
		"tools: Bash(git diff:*), Bash(git log:*)":    "shell! git diff:*|git log:*",
		"tools: Bash(git diff:*) Bash(git log:*)":     "shell! git diff:*|git log:*",
		"tools: Bash(git diff:*,git log:*, echo a,b)": "shell! git diff:*|git log:*|echo a,b",
		"tools:\n- Bash(git diff:*)\n- Bash":          "shell! ",
		"tools: Bash(*)":                              "shell! ",
		"tools: Edit(/docs/**), Edit(//srv/*.md)":     "edit! ./docs/**|/srv/*.md",
	} {
		tools := withSubagent("name: a\n" + front).must(t).Subagents[0].Agent.Tools
		equal(t, front, toolNames(tools[:1])+" "+strings.Join(tools[0].Only, "|"), want)
	}
	a := withSubagent("name: a\ndisallowedTools: Bash(rm *), Edit(*.lock), Read(./.env)").must(t).Subagents[0].Agent
	equal(t, "tools", toolNames(a.Tools), "read grep! write! shell shell_output ask")
	equal(t, "rules", a.Permissions.Deny, []string{"shell(rm *)", "write(*.lock)", "read(./.env)"})
}

func TestASubagentEscapesNoLimitOfItsParent(t *testing.T) {
	p := withSubagent("name: a\ntools: Bash(ls), Bash(pwd)\nsubagents: [b.md]")
	for tools, want := range map[string][]string{"Bash": {"ls", "pwd"}, "Bash(ls), Bash(rm *)": {"ls"}} {
		p.files["b.md"] = "---\nname: b\ntools: " + tools + "\n---\n"
		equal(t, tools, p.must(t).Subagents[0].Agent.Subagents[0].Agent.Tools[0].Only, want)
	}
	p.files["b.md"] = "---\nname: b\ntools: Bash(rm *)\n---\n"
	contains(t, p.mistakes(t), "b.md:3: the parent's shell is limited")
}

func TestPermissions(t *testing.T) {
	a := single(`
model: test:a
tools: [shell, {name: write, approval: true}, edit, {name: read, expiry: 1h}]
permissions:
  allow: ["Bash(go test:*)", "edit(docs/**)"]
  ask: read(*.pem)
  deny: ["Edit(/go.mod)", "tracker__delete_*"]
`).must(t)
	equal(t, "rules", [][]string{a.Permissions.Allow, a.Permissions.Ask, a.Permissions.Deny}, [][]string{
		{"shell(go test:*)", "edit(docs/**)"}, {"read(*.pem)"}, {"edit(./go.mod)", "write(./go.mod)", "tracker__delete_*"},
	})
	equal(t, "defaults", []bool{a.Tools[0].DefaultApproval, a.Tools[2].DefaultApproval}, []bool{true, false})
	for text, want := range map[string]string{
		"permissions: {deny: ['shell(rm']}":          `agents.yaml:2: "shell(rm" is no rule`,
		"notify: []":                                 "agents.yaml:2: notify names no program",
		"tools: [{name: read, sandbox: true}]":       "sandbox has no effect",
		"tools: [{name: shell, sandbox: }]":          "sandbox has no value",
		"tools: [{name: shell, sandbox: strict}]":    "true, false or a mapping",
		"tools: [{name: shell, sandbox: {writ: a}}]": `the nearest known key is "write"`,
	} {
		contains(t, single("model: test:a\n"+text).mistakes(t), want)
	}
}

func TestASandboxThatCannotBeHadIsAMistake(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	p := single("model: test:a\ntools: [{name: shell, sandbox: true}]")
	contains(t, p.mistakes(t), "agents.yaml:2: the sandbox needs")
}
