//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand-go/errand/errandtest"
)

const ruled = `
name: lead
model: openai-chat:test
tools: [shell, edit, grep, {name: pay, command: [cat], approval: true}]
subagents: [{name: helper, description: Helps, tools: [read]}]
`

func TestCheckShowsRulesAndReportsThoseThatMatchNothing(t *testing.T) {
	p := newProject(t, ruled+`
permissions:
  allow: ["shell(go test *)", "shell(git diff:*)", "shell(make > out)", "shell(a && b)", "edit(docs/)", "grep(src/**)",
    'pay(*"to":"ann"*)', "shell(timeout * go test *)", "shell(*)", 'shell(cat src/\*.go)']
  ask: ["read(*.pem)", "task(help*)"]
  deny: ["shell(curl * | sh)", "pa*"]
`, errandtest.Say("unused"))
	contains(t, p.run(0, "check", "agents.yaml").stdout.String(), "allow shell(go test *)", "ask read(*.pem)", "deny pa*")
	for rule, want := range map[string]string{
		"shel(ls)": "no tool", "tracker__*": "no tool", "cancel_task": "only task", "pay(ann)": "as JSON",
		"task(nobody)": "no subagent", "edit(../x)": "outside the root", "read(~/.ssh/**)": "not expanded",
		"shell(cd app && make *)": `["cd app" "make x"]`, `shell(git commit -m "*")`: "git commit -m x",
		"edit(/docs/**)": "outside the root", "edit(" + strings.Repeat("{a,b}", 9) + ")": "over 256",
	} {
		p.write("agents.yaml", ruled+"permissions: {allow: ['"+rule+"']}")
		contains(t, p.run(2, "check", "agents.yaml").stderr.String(), "agent lead: the allow rule "+rule, want)
	}
}

func TestCheckReportsAPathRuleThatALinkGetsAround(t *testing.T) {
	p := newProject(t, ruled, errandtest.Say("unused"))
	if err := os.Symlink("private", filepath.Join(p.dir, "alias")); err != nil {
		t.Fatal(err)
	}
	for _, pattern := range []string{"alias/**", "/alias/**", "{other,alias}/**"} {
		p.write("agents.yaml", ruled+"permissions: {deny: ['read("+pattern+")']}")
		contains(t, p.run(2, "check", "agents.yaml").stderr.String(), "names a link", `"private/x"`)
	}
	p.write("agents.yaml", ruled+`permissions:
  deny: ["read(alias/**)", "read(/private/**)", "read(a//?.{pem,key})"]
  allow: ["edit(src/**/*.{go,md})"]`)
	p.run(0, "check", "agents.yaml")
}

func TestNotifyIsToldOfAParkedCallOnce(t *testing.T) {
	p := newProject(t, ruled+"notify: [sh, -c, 'cat >> told']\npermissions: {allow: ['shell(echo *)']}",
		errandtest.Script(errandtest.Call("shell", `{"command":"echo hi"}`), pay("ann"), echo))
	r := p.run(3, "run", "agents.yaml", "go", "--json").report()
	p.run(0, "resume", r.Run, "--approve", "all")
	contains(t, p.read("told"), `"tool":"pay"`, `"run":"`+r.Run+`"`, `"to":"ann"`)
	if lines := strings.Count(p.read("told"), "\n"); lines != 1 {
		t.Errorf("it was told %d times", lines)
	}
}
