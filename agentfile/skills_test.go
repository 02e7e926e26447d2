package agentfile_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/agentfile"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func skillFile(name string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: Use when: a café needs %[1]s\n"+
		"allowed-tools: Bash\n---\nDo %[1]s\nwith care.\n", name)
}

func calling(steps ...chat.Model) *et.Model { return et.Script(append(steps, et.Say("done"))...) }

func resultsOf(t *testing.T, a *errand.Agent) (results []*chat.Result) {
	t.Helper()
	res, err := a.Run(t.Context(), "go")
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range res.Messages {
		results = append(results, m.Results()...)
	}
	return results
}

// savings are the ways in which editors save a text.
var savings = map[string]func(string) string{
	"plain":    func(s string) string { return s },
	"Notepad":  func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") },
	"old Mac":  func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"preceded": func(s string) string { return "\n" + strings.TrimSpace(s) },
	"PowerShell": func(s string) string {
		var saved []byte
		for _, unit := range utf16.Encode([]rune("\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n"))) {
			saved = append(saved, byte(unit), byte(unit>>8))
		}
		return string(saved)
	},
}

func TestSkillsAndInstructionsLoadHoweverTheyWereSaved(t *testing.T) {
	for name, save := range savings {
		t.Run(name, func(t *testing.T) {
			model := calling(et.Call("skill", `{"name":"pdf"}`))
			p := project{model: model, files: map[string]string{
				"agents.yaml":    "model: test:m\nskills: s\nproject_instructions: true",
				"s/pdf/SKILL.md": save(skillFile("pdf")), "AGENTS.md": save("# Café\nUse tabs.\n"),
			}}
			contains(t, resultsOf(t, p.must(t))[0].Text, "Do pdf\nwith care.")
			first := model.Requests()[0]
			contains(t, first.Tools[0].Description, "\n- pdf: Use when: a café needs pdf")
			contains(t, first.Instructions, "\n# Café\nUse tabs.")
			equal(t, "the body is sent before its use", strings.Contains(fmt.Sprint(first), "with care"), false)
			equal(t, "warnings", p.warnings, nil)
		})
	}
}

func TestABrokenSkillIsNamedAndTheRestLoad(t *testing.T) {
	p := project{files: map[string]string{
		"agents.yaml":              "model: test:m\nskills: [s]",
		"s/a/SKILL.md":             skillFile("good"),
		"s/b/SKILL.md":             "# No front matter",
		"s/c/SKILL.md":             "---\nname: c\n---\nNo description",
		"s/d/SKILL.md":             "---\nname: d\ndescription: caf\xe9\n---",
		"s/e/SKILL.md":             skillFile("good"),
		"s/f/SKILL.md":             "---\ndescription: Deploys\ndisable-model-invocation: true # by hand\n---",
		"s/group/unnamed/skill.md": "---\ndescription: >-\n  Two\n  lines\nmetadata:\n  name: other\n---",
	}}
	_, listed, _ := strings.Cut(p.must(t).Tools[0].Description, "Skills:\n")
	equal(t, "listed", listed, "- good: Use when: a café needs good\n- unnamed: Two lines")
	equal(t, "warnings", len(p.warnings), 4)
	for i, want := range []string{
		"s/b/SKILL.md: it has no front matter", "s/c/SKILL.md: it has no description", "s/d/SKILL.md: line 3 is not UTF-8",
		`s/e/SKILL.md: there is already a skill named "good"`,
	} {
		contains(t, p.warnings[i], want)
	}
	p = project{files: map[string]string{"agents.yaml": "model: test:m\nskills: [nowhere]"}}
	_, err := p.load(t)
	contains(t, fmt.Sprint(err), "agents.yaml:2: ")
}

func TestASkillsFilesAreReadOutsideTheRootAndItGrantsNothing(t *testing.T) {
	p := project{files: map[string]string{
		"agents.yaml":    "model: test:m\nskills: s\ntools: [read, shell]\npermissions: {deny: [read(*.log), skill(other)]}",
		"s/pdf/SKILL.md": skillFile("pdf"), "s/pdf/more/forms.md": "Fill in.", "s/pdf/a.log": "", "s/pdf/.env": "KEY=1",
		"s/other/SKILL.md": skillFile("other"), "private.txt": "",
	}}
	p.must(t)
	read := func(name string) chat.Model {
		return et.Call("read", map[string]string{"path": filepath.Join(p.dir, name)})
	}
	file := func(name string) chat.Model { return et.Call("skill", map[string]string{"name": "pdf", "file": name}) }
	p.model = calling(et.Call("skill", `{"name":"pdf"}`), file("more/forms.md"), read("s/pdf/more/forms.md"),
		file("../../private.txt"), read("s/pdf/../../private.txt"), file("a.log"), read("s/pdf/a.log"),
		et.Call("skill", `{"name":"other"}`),
		et.Together(et.Call("shell", `{"command":"ls"}`), read("s/pdf/.env"), file(".env")))
	p.opts.Root = t.TempDir()
	a, err := agentfile.Load(filepath.Join(p.dir, "agents.yaml"), &p.opts)
	if err != nil {
		t.Fatal(err)
	}
	res, _ := a.Run(t.Context(), "go")
	var outcomes []string
	for _, m := range res.Messages {
		for _, r := range m.Results() {
			outcomes = append(outcomes, fmt.Sprint(r.Outcome, " ", strings.Contains(r.Text, "Fill in.")))
		}
	}
	equal(t, "outcomes", outcomes[:8], []string{
		"success false", "success true", "success true", "failed false", "failed false", "denied false", "denied false",
		"denied false",
	})
	equal(t, "calls that wait for approval", len(res.Pending), 3)
}

func TestRulesNameASkillsFilesFromTheRoot(t *testing.T) {
	links := t.TempDir()
	p := project{files: map[string]string{
		"agents.yaml": "model: test:m\nskills: [s, '" + links + "']\ntools: [read]\n" +
			"permissions: {deny: [read(s/pdf/notes.md), read(private/**)]}",
		"s/pdf/SKILL.md": skillFile("pdf"), "s/pdf/notes.md": "Secret.", "s/pdf/forms.md": "Fill in.",
		"private/SKILL.md": skillFile("linked"), "private/notes.md": "Secret.",
	}}
	p.must(t)
	linked := filepath.Join(links, "linked") // outside the root, and leading into it
	if err := os.Symlink(filepath.Join(p.dir, "private"), linked); err != nil {
		t.Skip(err)
	}
	p.model = calling(et.Call("skill", `{"name":"pdf","file":"forms.md"}`),
		et.Call("skill", `{"name":"pdf","file":"notes.md"}`), et.Call("skill", `{"name":"linked","file":"notes.md"}`),
		et.Call("skill", `{"name":"linked"}`), touching("read", filepath.Join(linked, "notes.md")))
	p.opts.Root = p.dir
	a, err := agentfile.Load(filepath.Join(p.dir, "agents.yaml"), &p.opts)
	if err != nil {
		t.Fatal(err)
	}
	var outcomes []chat.Outcome
	for _, r := range resultsOf(t, a) {
		outcomes = append(outcomes, r.Outcome)
	}
	equal(t, "outcomes", outcomes, []chat.Outcome{chat.Success, chat.Denied, chat.Denied, chat.Success, chat.Denied})
}

func TestClaudeCodesSkillsKey(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, written := range []string{
		"skills: pdf, gone", "skills:\n  - docs:pdf\n  - gone", "skills: [pdf, gone]\ntools: Skill",
	} {
		p := project{files: map[string]string{
			"agents.yaml":                 "model: test:m\nsubagents: .claude/agents",
			".claude/agents/a.md":         "---\nname: a\n" + written + "\n---\nYou help.",
			".claude/skills/pdf/SKILL.md": skillFile("pdf"), ".claude/skills/other/SKILL.md": skillFile("other"),
		}}
		a := p.must(t).Subagents[0].Agent
		equal(t, written, a.Instructions, "You help.\n\nThe skill pdf is loaded:\n\nDo pdf\nwith care.")
		equal(t, "tools", toolNames(a.Tools), "skill")
		equal(t, "warnings", p.warnings,
			[]string{`.claude/agents/a.md:3: there is no skill or folder "gone", so it is left out`})
	}
}

func TestASubagentTakesSkillsFromItsParent(t *testing.T) {
	p := project{files: map[string]string{
		"agents.yaml": "model: test:m\nskills: s\n" +
			"subagents: [{name: a, skills: pdf}, {name: b, tools: [skill]}, {name: c}]",
		"s/pdf/SKILL.md": skillFile("pdf"), "s/other/SKILL.md": skillFile("other"),
	}}
	subs := p.must(t).Subagents
	equal(t, "a", strings.Count(subs[0].Agent.Tools[0].Description, "\n- "), 1)
	equal(t, "b", strings.Count(subs[1].Agent.Tools[0].Description, "\n- "), 2)
	equal(t, "c", toolNames(subs[2].Agent.Tools), "")
}

func TestWebFetchRulesNameHosts(t *testing.T) {
	p := withSubagent("name: a\ntools: WebFetch(domain:go.dev)\npermissions: {allow: ['WebFetch(domain:*.go.dev)']}")
	a := p.must(t).Subagents[0].Agent
	equal(t, "tool", toolNames(a.Tools), "fetch!")
	equal(t, "rules", [][]string{a.Tools[0].Only, a.Permissions.Allow}, [][]string{{"go.dev"}, {"fetch(*.go.dev)"}})
}

func touching(tool, path string) chat.Model { return et.Call(tool, map[string]string{"path": path}) }

func TestAFoldersInstructionsComeWhenItIsFirstTouched(t *testing.T) {
	model := calling(touching("read", "top.txt"),
		et.Together(touching("read", "api/v1/a.go"), touching("read", "api/b.go")),
		touching("read", "api/b.go"), et.Call("glob", `{"path":"web","pattern":"*.js"}`), touching("read", "bad/c.go"),
		touching("read", "bad/c.go"), touching("read", "linked/d.go"), touching("read", "kept/e.go"))
	p := project{model: model, files: map[string]string{
		"agents.yaml": "model: test:m\ninstructions: Own.\ntools: [read, glob]\nproject_instructions: true\n" +
			"permissions: {deny: read(kept/AGENTS.md)}",
		"AGENTS.md": "RULE root", "CLAUDE.md": "RULE unused", "top.txt": "",
		"api/CLAUDE.md": "RULE api", "api/b.go": "", "api/v1/AGENTS.md": "@../../docs/v1.md", "docs/v1.md": "RULE v1",
		"api/v1/a.go": "", "web/AGENTS.md": "RULE web", "bad/AGENTS.md": "\x00", "bad/CLAUDE.md": "RULE bad", "bad/c.go": "",
		".env": "RULE secret", "linked/d.go": "", "kept/AGENTS.md": "RULE kept", "kept/e.go": "",
	}}
	a := p.must(t)
	if err := os.Symlink("../.env", filepath.Join(p.dir, "linked/AGENTS.md")); err != nil {
		t.Skip(err)
	}
	results := resultsOf(t, a)
	results[1].Text, results[2].Text = results[1].Text+results[2].Text, "" // either may have come first
	var counts []int
	for _, r := range results {
		counts = append(counts, strings.Count(r.Text, "RULE"))
	}
	equal(t, "rules in each result", counts, []int{0, 2, 0, 0, 1, 1, 0, 0, 0})
	equal(t, "instructions", model.Requests()[0].Instructions,
		"Own.\n\nThe project's instructions, from AGENTS.md:\n\nRULE root")
	equal(t, "warnings", len(p.warnings), 3)
	contains(t, p.warnings[0], "bad/AGENTS.md is left out: line 1")
}

func TestInstructionsThatLeadNowhereAreNamed(t *testing.T) {
	p := project{model: calling(), files: map[string]string{
		"agents.yaml": "model: test:m\nproject_instructions: true", "AGENTS.md": "@docs/moved.md",
	}}
	a := p.must(t)
	if err := os.Symlink("gone.md", filepath.Join(p.dir, "CLAUDE.md")); err != nil {
		t.Skip(err)
	}
	resultsOf(t, a)
	contains(t, fmt.Sprint(p.warnings), "moved.md is left out")
	contains(t, fmt.Sprint(p.warnings), "CLAUDE.md is left out")
}

func TestSubagentsInheritProjectInstructions(t *testing.T) {
	model := calling(et.Together(et.Delegate("a", "with"), et.Delegate("b", "without")))
	told := map[string]bool{}
	p := project{files: map[string]string{
		"agents.yaml": "model: test:m\nproject_instructions: true\n" +
			"subagents: [{name: a}, {name: b, project_instructions: false}]",
		"AGENTS.md": "Use tabs.",
	}, model: model}
	resultsOf(t, p.must(t))
	for _, req := range model.Requests() {
		told[req.Messages[0].Text()] = strings.Contains(req.Instructions, "Use tabs.")
	}
	equal(t, "told", told, map[string]bool{"go": true, "with": true, "without": false})
}

func TestSkillsAndInstructionsSurviveCompaction(t *testing.T) {
	var last *chat.Request
	steps := et.InOrder(et.Call("skill", `{"name":"pdf"}`), touching("read", "api/a.go"),
		et.Say(strings.Repeat("so ", 900)))
	p := project{files: map[string]string{
		"agents.yaml":    "model: test:m\ntools: [read]\nskills: s\nproject_instructions: true",
		"s/pdf/SKILL.md": skillFile("pdf"), "AGENTS.md": "RULE root", "api/AGENTS.md": "RULE api", "api/a.go": "package api",
	}, model: et.Then(func(req *chat.Request) chat.Model {
		if req.Compacting {
			return et.Say("Nothing much.")
		}
		last = req
		return steps
	})}
	runner := errand.Runner{Agent: p.must(t), Store: new(journal.Memory)}
	for range 4 {
		if _, err := runner.Run(t.Context(), errand.Input{Prompt: "go", Conversation: "c", Compact: true}); err != nil {
			t.Fatal(err)
		}
	}
	messages, _ := json.Marshal(last.Messages)
	equal(t, "the results are still there", strings.Contains(string(messages), "package api"), false)
	contains(t, string(messages), `Do pdf\nwith care.`)
	contains(t, string(messages), "RULE api")
	contains(t, last.Instructions, "RULE root")
}
