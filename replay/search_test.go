package replay_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/errand-go/errand"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/instructions"
	"github.com/errand-go/errand/skills"
	"github.com/errand-go/errand/toolbox"
)

func TestSearchesSkillsAndProjectInstructionsReplay(t *testing.T) {
	root, skill := t.TempDir(), t.TempDir()
	if err := os.Mkdir(filepath.Join(root, "api"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{root + "/AGENTS.md", root + "/api/AGENTS.md", root + "/api/a.go", skill + "/forms.md"} {
		if err := os.WriteFile(name, []byte("This is "+name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	read := func(path string) *et.Model { return et.Script(et.Call("read", map[string]string{"path": path})) }
	set := new(counting)
	agent := &errand.Agent{
		Model: et.Script(et.Call("search_tools", `{"query":"deploy"}`), et.Call("deploy", "{}"),
			et.Call("skill", `{"name":"pdf"}`), et.Call("skill", `{"name":"pdf","file":"forms.md"}`), read(skill+"/forms.md"),
			read("api/a.go"), read("api/a.go"), et.Say("done")),
		Tools: []errand.Tool{
			toolbox.Read(root), skills.Tool(root, []skills.Skill{{Name: "pdf", Instructions: "Take care.", Dir: skill}}),
		},
		Toolsets: []errand.Toolset{set}, Context: errand.Context{ToolSearch: errand.AlwaysSearch},
	}
	(&instructions.Project{Root: root}).AddTo(agent)
	rec := record(t, agent)
	if d := differenceOf(t, agent, rec); d != nil || set.ran.Load() != 1 {
		t.Errorf("%v, with %d calls of the found tool", d, set.ran.Load())
	}
	agent.Context.ToolSearch = errand.NeverSearch
	if differenceOf(t, agent, rec) == nil {
		t.Error("offering every tool makes no difference")
	}
}
