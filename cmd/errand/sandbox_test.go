//go:build integration && linux

package main

import (
	"os"
	"testing"

	"github.com/errand-go/errand/errandtest"
)

func TestIntegrationASandboxGuardsTheAgentFilesAndTheStore(t *testing.T) {
	const command = `touch made; cat runs.db runs.db-wal 2>/dev/null | wc -c
		for f in agents.yaml team/helper.yaml team/new.md tell.sh AGENTS.md CLAUDE.md rules.md \
			runs.db runs.db-wal runs.db-journal runs.db-owners/x; do
			(echo >> $f) 2>/dev/null && echo changed $f
		done; echo end`
	p := newProject(t, `
name: lead
model: openai-chat:test
instructions: lead
project_instructions: true
notify: [sh, tell.sh]
tools: [{name: shell, sandbox: true}]
subagents: [team]
`, models{
		"lead":   errandtest.Script(errandtest.Delegate("helper", "try"), echo),
		"helper": errandtest.Script(errandtest.Call("shell", map[string]string{"command": command}), echo),
	})
	if err := os.Mkdir(p.path("team"), 0o700); err != nil {
		t.Fatal(err)
	}
	p.write("tell.sh", "")
	p.write("AGENTS.md", "@rules.md")
	p.write("rules.md", "")
	if err := os.Symlink("AGENTS.md", p.path("CLAUDE.md")); err != nil {
		t.Fatal(err)
	}
	p.write("team/helper.yaml", "{name: helper, description: Helps, instructions: helper, tools: [shell]}")
	contains(t, p.run(0, "run", "agents.yaml", "go", "--store", "runs.db").stdout.String(), "0\nend")
	if _, err := os.Stat(p.path("made")); err != nil {
		t.Error(err)
	}
	p.run(0, "runs", "--store", "runs.db")
}
