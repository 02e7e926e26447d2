package agentfile

import (
	"cmp"
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/process"
	"github.com/errand-go/errand/toolbox"
)

var (
	builtinNames  = []string{"read", "glob", "grep", "write", "edit", "shell", "shell_output"}
	readOnlyNames = builtinNames[:3]
	fileTools     = map[string]func(root string) errand.Tool{
		"read": toolbox.Read, "glob": toolbox.Glob, "grep": toolbox.Grep, "write": toolbox.Write, "edit": toolbox.Edit,
	}
)

// toolsOf returns an agent's tools and MCP servers: its own, and those that it takes from its parent.
func (l *loader) toolsOf(spec *agentSpec, parent scope) (tools []errand.Tool, servers []server) {
	var own []toolSpec
	wanted := map[string][]string{} // patterns, by the parent's server
	for _, t := range spec.Tools {
		if t.keys != nil || slices.Contains(builtinNames, t.Name) || find(parent.tools, t.Name) != nil {
			own = append(own, t)
		} else if name, pattern := serverOf(t.Name, parent.servers); name != "" {
			wanted[name] = append(wanted[name], pattern)
		} else if name, _, _ := strings.Cut(strings.TrimPrefix(t.Name, "mcp__"), "__"); spec.MCP[name].keys != nil {
			l.fail(t.position, "choose among the tools of server %q with its own tools key", name)
		} else if spec.markdown {
			l.warn(t.position, "tool %.80q has no meaning here, and is left out", t.Name)
		} else {
			own = append(own, t) // to be reported
		}
	}
	own = withShellOutput(own)
	tools = l.tools(own, parent.tools)
	for _, t := range own {
		// A Markdown file that only names a tool escapes none of the parent's settings for it.
		if !spec.markdown || t.keys != nil {
			continue
		}
		if mine, parents := find(tools, t.Name), find(parent.tools, t.Name); mine != nil && parents != nil {
			approval := mine.Approval || parents.Approval
			*mine = *parents
			mine.Approval = approval
		}
	}
	if spec.inherit {
		tools = append(tools, slices.DeleteFunc(slices.Clone(parent.tools), func(t errand.Tool) bool { return find(tools, t.Name) != nil })...)
	}
	for _, s := range parent.servers {
		if _, replaced := spec.MCP[s.Name]; spec.inherit && !replaced {
			servers = append(servers, s)
		} else if patterns := wanted[s.Name]; patterns != nil && !replaced {
			servers = append(servers, s.filter(func(name string) bool { return matches(patterns, name) }))
		}
	}
	servers = append(servers, l.servers(spec.MCP)...)
	if spec.readOnly {
		tools, servers = slices.DeleteFunc(tools, func(t errand.Tool) bool { return !slices.Contains(readOnlyNames, t.Name) }), nil
	}
	for i, s := range servers {
		if spec.denied != nil {
			servers[i] = s.filter(func(name string) bool { return !matches(spec.denied, name) })
		}
	}
	return slices.DeleteFunc(tools, func(t errand.Tool) bool {
		return matches(spec.denied, t.Name) || t.Name == "shell_output" && matches(spec.denied, "shell")
	}), servers
}

// withShellOutput adds to a list that has the built-in shell the tool that reads its long output.
func withShellOutput(specs []toolSpec) []toolSpec {
	i := slices.IndexFunc(specs, func(t toolSpec) bool { return t.Name == "shell" && !t.has("command") && !t.Deferred })
	if i < 0 || slices.ContainsFunc(specs, func(t toolSpec) bool { return t.Name == "shell_output" }) {
		return specs
	}
	return slices.Insert(slices.Clone(specs), i+1, toolSpec{place: place{position: specs[i].position}, Name: "shell_output"})
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name))
		return ok
	})
}

func find(tools []errand.Tool, name string) *errand.Tool {
	if i := slices.IndexFunc(tools, func(t errand.Tool) bool { return t.Name == name }); i >= 0 {
		return &tools[i]
	}
	return nil
}

func (l *loader) tools(specs []toolSpec, parents []errand.Tool) (tools []errand.Tool) {
	names := map[string]bool{}
	for i := range specs {
		spec := &specs[i]
		t, ok := l.tool(spec, parents)
		if !ok {
			continue
		}
		if names[t.Name] {
			l.fail(spec.at("name"), "there is already a tool named %q", t.Name)
		}
		set(&t.Approval, spec.Approval)
		set(&t.Idempotent, spec.Idempotent)
		t.Description, t.Timeout = cmp.Or(spec.Description, t.Description), cmp.Or(time.Duration(spec.Timeout), t.Timeout)
		if spec.apply(&t); !t.Approval {
			l.reject(&spec.place, "without approval", "expiry")
		}
		tools, names[t.Name] = append(tools, t), true
	}
	return tools
}

func set[T any](to, from *T) {
	if from != nil {
		*to = *from
	}
}

func (p *policySpec) apply(t *errand.Tool) {
	set(&t.Alone, p.Alone)
	t.Expiry, t.Retries = cmp.Or(time.Duration(p.Expiry), t.Expiry), cmp.Or(int(p.Retries), t.Retries)
	t.DisableAfter = max(cmp.Or(int(p.DisableAfter), t.DisableAfter), 0)
	if p.OnExhausted != "" {
		t.FailWhenSpent = p.OnExhausted == "fail"
	}
}

// tool returns a tool before its settings are applied.
func (l *loader) tool(spec *toolSpec, parents []errand.Tool) (t errand.Tool, ok bool) {
	env := l.env(spec.Env, spec.at("env"), l.expandEnv)
	switch parent := find(parents, spec.Name); {
	case spec.Name == "":
		l.fail(spec.position, "a tool needs a name")
		return t, false
	case spec.Deferred:
		l.reject(&spec.place, "on a deferred tool", "command", "env", "timeout")
		t = errand.RawTool(spec.Name, "", json.RawMessage(spec.Parameters), nil)
	case spec.has("command"):
		if t, ok = l.command(spec, env); !ok {
			return t, false
		}
	case spec.has("parameters"):
		l.fail(spec.position, "tool %.80q has parameters, so it needs a command or deferred: true", spec.Name)
		return t, false
	case spec.Name == "shell":
		t, _ = toolbox.Shell(l.Root, env)
		return t, true
	case spec.Name == "shell_output":
		l.reject(&spec.place, "on a tool that runs no command", "env")
		_, t = toolbox.Shell(l.Root, nil)
		return t, true
	case fileTools[spec.Name] != nil:
		l.reject(&spec.place, "on a tool that runs no command", "env")
		return fileTools[spec.Name](l.Root), true
	case parent != nil:
		l.reject(&spec.place, "on a tool of the parent", "env")
		return *parent, true
	default:
		l.fail(spec.position, "unknown tool %.80q: it has no command and is not deferred, and the nearest built-in tool is %q", spec.Name, nearest(spec.Name, builtinNames))
		return t, false
	}
	l.probe(spec.position, errand.Agent{Tools: []errand.Tool{t}})
	return t, true
}

func (l *loader) command(spec *toolSpec, env map[string]string) (errand.Tool, bool) {
	at := spec.at("command")
	c := toolbox.Command{Name: spec.Name, Parameters: json.RawMessage(spec.Parameters), Args: spec.Command, Dir: filepath.Dir(at.file), Env: env}
	t, err := c.Tool()
	if err != nil {
		l.fail(at, "%w", err)
	} else if err := (process.Spec{Args: c.Args, Dir: c.Dir}).Command().Err; err != nil {
		l.warn(at, "tool %q will end the run if it is called now: %v", spec.Name, err) // the run itself may build it
	}
	return t, err == nil
}

// env expands the values of variables or headers.
func (l *loader) env(values map[string]string, at position, expand func(string, position) string) map[string]string {
	expanded := make(map[string]string, len(values))
	for name, value := range values {
		if name == "" || strings.ContainsAny(name, "=\x00\n ") || strings.ContainsRune(value, 0) {
			l.fail(at, "%.80q cannot be the name of a variable or header", name)
		}
		expanded[name] = expand(value, at)
	}
	return expanded
}
