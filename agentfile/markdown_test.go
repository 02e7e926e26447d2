package agentfile_test

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/text/encoding/unicode"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/mcp"
)

// withSubagent is a project whose root has some tools and one subagent with the given front matter.
func withSubagent(front string) *project {
	return &project{files: map[string]string{
		"agents.yaml": "model: test:a\nmodels: {haiku: 'test:small'}\ntools: [read, {name: grep, approval: true}, write, {name: shell, approval: false}, {name: ask, deferred: true}]\nsubagents: [a.md]",
		"a.md":        "---\n" + front + "\n---\nBody.\n",
	}}
}

func TestDescriptionsAreReadAsTheirAuthorsMeantThem(t *testing.T) {
	for written, want := range map[string]string{
		`Use when: asked. Examples:\n\n<example>\nuser: "Fix it"\n</example>`: "Use when: asked. Examples:\n\n<example>\nuser: \"Fix it\"\n</example>",
		"Reviews PR #12 and C# code":                                          "Reviews PR #12 and C# code",
		`"Quoted: \"yes\"" # a comment`:                                       `Quoted: "yes"`,
		`"Say "hi" to them"`:                                                  `Say "hi" to them`,
		`"Fast" reviews, 'cheap' ones`:                                        `"Fast" reviews, 'cheap' ones`,
		"[beta] *stars* & {braces}":                                           "[beta] *stars* & {braces}",
		"@mentions and `code`":                                                "@mentions and `code`",
		`Looks in C:\new`:                                                     `Looks in C:\new`,
		"|\n  One\n  tools: Bash\n":                                           "One\ntools: Bash",
		">-\n  One\n  two":                                                    "One two",
		"One\n  two\n# a comment":                                             "One two",
		"\n  On the next line: yes":                                           "On the next line: yes",
		"Examples:\nuser: \"a\"\nassistant: b\nuser: c":                       "Examples:\nuser: \"a\"\nassistant: b\nuser: c",
		"Use.\n<example>\nWhy: so\n</example>":                                "Use.\n<example>\nWhy: so\n</example>",
		"Use.\n<example>\nnever closed":                                       "Use.\n<example>\nnever closed",
	} {
		p := withSubagent("name: a\ndescription: " + written + "\ntools: Read\ncolor: red")
		a := p.must(t).Subagents[0].Agent
		equal(t, written, []string{a.Description, toolNames(a.Tools)}, []string{want, "read"})
		equal(t, "warnings", len(p.warnings), 1)
	}
}

func TestToolsAreNeverWiderThanTheFileSays(t *testing.T) {
	const parents = "read grep! write! shell shell_output ask"
	for _, c := range []struct{ front, tools, warning string }{
		{"", parents, ""},
		{"tools: '*'", parents, ""},
		{"tools: *", parents, ""},
		{"tools: []", "", ""},
		{"tools:", "", "a.md:3: tools is empty"},
		{"tools: Read, Grep, Bash", "read grep! shell! shell_output", ""},
		{"tools: Read Glob", "read glob", ""},
		{"tools: Read # not: Bash", "read", ""},
		{"tools:\n- Edit\n- MultiEdit\n- ask", "edit! ask", ""},
		{"tools:\n\t- Read\n\t- LS", "read glob", ""},
		{`tools: ["Read", "WebFetch", "WebSearch"]`, "read fetch!", `"WebSearch" has no meaning`},
		{"tools: [Read, Bash(git diff:*, Bash)]", "read", "no meaning"},
		{"tools: Read, Bash(git diff:*), Agent(a, Bash)", "read shell! shell_output", `"Agent(a, Bash)"`},
		{"tools: All tools except Bash", "", "no meaning"},
		{"tools: Bash (git only)", "", "no meaning"},
		{"Tools: Read", "read", ""},
		{"tools:Read", "read", ""},
		{"tools:\u00a0Read", "read", ""},
		{"description: A\n tools: Read", "read", ""},
		{"allowed-tools: Read", "read", ""},
		{"disallowedTools: Write, Bash (rm *)", "read grep! ask", ""},
		{"disallowed_tools: [Bash, ask]\ntools: Read, Bash, ask", "read", ""},
		{"permissionMode: plan", "read grep!", ""},
		{"permissionMode: bypassPermissions\ntools: Write", "write!", "still does"},
		{"hooks:\n  PreToolUse:\n  - matcher: a: b\ntools: Read", "read", `a.md:3: "hooks" has no meaning`},
		{"tools: [Bash, {name: shell_output, approval: true}]", "shell! shell_output!", ""},
		{"tools: [{name: shell, deferred: true}]", "shell", ""},
		{"mode: subagent", parents, "no meaning"},
		{"tools:\n- Read\n- {name: shell, approval: false}", "read shell shell_output", ""},
	} {
		t.Run(c.front, func(t *testing.T) {
			p := withSubagent("name: a\n" + c.front)
			equal(t, "tools", toolNames(p.must(t).Subagents[0].Agent.Tools), c.tools)
			contains(t, strings.Join(p.warnings, "\n"), c.warning)
			if c.warning == "" {
				equal(t, "warnings", p.warnings, nil)
			}
		})
	}
	for front, want := range map[string]string{
		"disalowedTools: Bash":     "a.md:2: unknown key",
		"tool: Read":               "a.md:2: unknown key",
		"tools: Read\ntools: Bash": "a.md:3: \"tools\" is already set on line 2",
		"tools: {bash: false}":     "a list of tools",
		"maxTurns: many":           "a.md:2: maxTurns must be",
		"name: a\nlimits: {a: [}":  "a.md:3: not valid YAML",
		"just words":               "a.md:2: expected a key",
	} {
		contains(t, withSubagent(front).mistakes(t), want)
	}
}

func TestForeignFieldsAreTranslated(t *testing.T) {
	p := withSubagent(
		"name: Révision de code\nmodel: haiku\nmaxTurns: 7\nbackground: true\neffort: max\non_failure: Down: sorry")
	s := p.must(t).Subagents[0]
	equal(t, "fields", []any{
		s.Agent.Name, s.Agent.Model, s.Agent.Limits.Requests, s.Mode, s.Agent.Settings.Reasoning, s.OnFailure,
	},
		[]any{"Revision-de-code", namedModel{name: "test:small"}, 7, errand.Async, "max", "Down: sorry"})

	for model, warnings := range map[string]int{
		"inherit": 0, "sonnet": 1, "claude-opus-4-1": 1,
		"us.anthropic.claude-haiku-4-5-20251001-v1:0": 1, "arn:aws:bedrock:us-east-1:1:inference-profile/x": 1,
	} {
		p := withSubagent("model: " + model)
		a := p.must(t).Subagents[0].Agent
		equal(t, model, []any{a.Name, a.Model, len(p.warnings)}, []any{"a", nil, warnings})
	}
}

func TestFileIsTheSameHoweverItWasSaved(t *testing.T) {
	const text = "---\nname: NAME\ndescription: Relit: le café\ntools: Read, Grep\n---\n\nOne.\n\n---\n\nTwo.\n"
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	saved := map[string]string{
		"lf": text, "crlf": crlf, "mixed": strings.Replace(text, "\n", "\r\n", 3), "cr": strings.ReplaceAll(text, "\n", "\r"),
		"bom": "\uFEFF" + crlf, "blank": "\n \n" + strings.Replace(text, "\n", " \n\n", 5),
		"unended": strings.TrimSpace(text), "utf16": crlf,
	}
	p := single("model: test:a\nsubagents: [agents]")
	var steps []chat.Model
	for name, text := range saved {
		text = strings.Replace(text, "NAME", name, 1)
		if name == "utf16" {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		}
		p.files["agents/"+name+".md"] = text
		steps = append(steps, errandtest.Delegate(name, "go"), errandtest.Say("done"))
	}
	p.model = errandtest.InOrder(append(steps, errandtest.Say("done"))...)
	root := p.must(t)
	for _, s := range root.Subagents {
		equal(t, s.Agent.Name, []string{s.Agent.Description, toolNames(s.Agent.Tools), s.Agent.Instructions}, []string{
			"Relit: le café", "read grep", "One.\n\n---\n\nTwo.",
		})
	}
	res, err := root.Run(context.Background(), "go")
	if err != nil || len(res.Tasks) != len(saved) {
		t.Fatalf("%d tasks, %v", len(res.Tasks), err)
	}
	for _, task := range res.Tasks {
		equal(t, task.Agent, task.Output, "done")
	}
}

func TestFoldersAndGlobs(t *testing.T) {
	files := map[string]string{
		"agents/b.md": "---\nname: b\n---\n", "agents/deep/a.MD": "---\nname: a\n---\n", "agents/c.yml": "description: C",
		"agents/README.md": "# Ours\n", "agents/deep/readme.md": "---\ntitle: Docs\n---\n", "agents/notes.md": "Notes",
		"agents/logo.png": "\x89PNG", "agents/._b.md": "\x00\x05",
	}
	for item, want := range map[string]string{"agents": "b c a", ".": "b c a", "agents/*.md": "b", "'**/{a,c}.*'": "c a"} {
		files["agents.yaml"] = "model: test:a\nsubagents:\n- " + item
		p := &project{files: files}
		var names []string
		for _, s := range p.must(t).Subagents {
			names = append(names, s.Agent.Name)
		}
		equal(t, item, strings.Join(names, " "), want)
		if item == "agents" {
			equal(t, "warnings", p.warnings, []string{
				"agents/notes.md: skipped, since it has no front matter: its first line must be ---",
			})
		}
	}
	files["agents.yaml"], files["agents/open.md"] = "model: test:a\nsubagents: [agents, agents/notes.md]", "---\nname: open\n"
	contains(t, (&project{files: files}).mistakes(t), "agents/open.md: its front matter has no closing ---",
		"agents/notes.md: it has no front matter")
}

func TestOnlyATrueReadmeIsPassedOver(t *testing.T) {
	p := &project{files: map[string]string{
		"agents.yaml": "model: test:a\nsubagents: [agents]", "agents/README_fr.md": "# Les agents",
		"agents/site.md/readme-writer.md": "---\ndescription: Writes READMEs\n---\n",
	}}
	equal(t, "name", p.must(t).Subagents[0].Agent.Name, "readme-writer")
	equal(t, "warnings", p.warnings, nil)
	p.files["agents/readme-checker.md"] = "---\nname: checker\n"
	contains(t, p.mistakes(t), "readme-checker.md: its front matter has no closing ---")
}

func TestShellComesWithItsOutputTool(t *testing.T) {
	a := (&project{
		files: map[string]string{"agents.yaml": "model: test:a\ntools: [shell]\nimprovise: {tools: [shell]}"},
	}).must(t)
	equal(t, "tools", toolNames(a.Tools), "shell! shell_output")
	equal(t, "tools to give", toolNames(a.Improvise.Tools), "shell! shell_output")
}

func TestSubagentsShareAndNarrowTheirParentsServers(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	for _, name := range []string{"get", "put", "drop.all"} {
		sdk.AddTool(server, &sdk.Tool{Name: name},
			func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
				return nil, nil, nil
			})
	}
	web := httptest.NewServer(mcp.Handler(server))
	defer web.Close()
	for front, want := range map[string]string{
		"":                    "db__drop_all db__get db__put!",
		"tools: Read":         "",
		"tools: mcp__db":      "db__drop_all db__get db__put!",
		"tools: mcp__db__put": "db__put!",
		"tools: mcp__db__*\ndisallowedTools: mcp__db__drop.all": "db__get db__put!",
		"disallowedTools: mcp__db":                              "",
		"disallowedTools: mcp__*":                               "",
		"permissionMode: plan":                                  "",
	} {
		p := withSubagent(front)
		p.files["agents.yaml"] += "\nmcp: {db: {url: '" + web.URL + "', approval: put}}"
		var tools []errand.Tool
		for _, set := range p.must(t).Subagents[0].Agent.Toolsets {
			more, release, err := set.Open(context.Background())
			if err != nil {
				t.Fatal(err)
			}
			release()
			tools = append(tools, more...)
		}
		equal(t, front, toolNames(tools), want)
	}
}
