package agentfile

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/fetch"
	"github.com/errand-go/errand/internal/process"
	"github.com/errand-go/errand/toolbox"
)

var (
	builtinNames = []string{"read", "glob", "grep", "write", "edit", "shell", "shell_output", "fetch"}
	fileTools    = map[string]func(root string) errand.Tool{
		"read": toolbox.Read, "glob": toolbox.Glob, "grep": toolbox.Grep, "write": toolbox.Write, "edit": toolbox.Edit,
	}
)

func find(tools []errand.Tool, name string) *errand.Tool {
	if i := slices.IndexFunc(tools, func(t errand.Tool) bool { return t.Name == name }); i >= 0 {
		return &tools[i]
	}
	return nil
}

func (l *loader) tools(specs []toolSpec, parent scope) (tools []errand.Tool) {
	names := map[string]bool{}
	for i := range specs {
		spec := &specs[i]
		t, ok := l.tool(spec, parent)
		if !ok {
			continue
		}
		if names[t.Name] {
			l.fail(spec.at("name"), "there is already a tool named %q", t.Name)
		}
		set(&t.Approval, spec.Approval)
		if t.Approval && spec.Approval != nil {
			t.DefaultApproval = false // it is the author's, which no rule from above lifts
		}
		set(&t.Idempotent, spec.Idempotent)
		t.Description, t.Timeout = cmp.Or(spec.Description, t.Description), cmp.Or(time.Duration(spec.Timeout), t.Timeout)
		spec.apply(&t)
		if !t.Approval && !spec.Deferred && !parent.asks && !spec.has("sandbox") {
			l.reject(&spec.place, "without approval", "expiry")
		}
		tools = append(tools, t)
		names[t.Name] = true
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
func (l *loader) tool(spec *toolSpec, above scope) (t errand.Tool, ok bool) {
	env := l.env(spec.Env, spec.at("env"), l.expandEnv)
	if !spec.isShell() {
		l.reject(&spec.place, "on any tool but the built-in shell", "sandbox")
	}
	switch parent := find(above.tools, spec.Name); {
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
		return l.shell(spec, env, spec.sandbox(above.sandbox))
	case spec.Name == "shell_output":
		l.reject(&spec.place, "on a tool that runs no command", "env")
		_, t = toolbox.Shell(l.Root, nil)
		return t, true
	case spec.Name == "fetch" && parent == nil:
		l.reject(&spec.place, "on a tool that runs no command", "env")
		return fetch.Tool(), true
	case fileTools[spec.Name] != nil:
		l.reject(&spec.place, "on a tool that runs no command", "env")
		return fileTools[spec.Name](l.Root), true
	case parent != nil:
		l.reject(&spec.place, "on a tool of the parent", "env")
		return *parent, true
	default:
		l.fail(spec.position,
			"unknown tool %.80q: it has no command and is not deferred, and the nearest built-in tool is %q", spec.Name,
			nearest(spec.Name, builtinNames))
		return t, false
	}
	l.probe(spec.position, errand.Agent{Tools: []errand.Tool{t}})
	return t, true
}

func (t *toolSpec) isShell() bool { return t.Name == "shell" && !t.has("command") && !t.Deferred }

// sandbox returns the tool's sandbox, or nil, given the one that it inherits.
func (t *toolSpec) sandbox(inherited *sandboxSpec) *sandboxSpec {
	switch {
	case !t.has("sandbox"):
		return inherited
	case t.Sandbox.off:
		return nil
	}
	return &t.Sandbox
}

func (l *loader) shell(spec *toolSpec, env map[string]string, s *sandboxSpec) (errand.Tool, bool) {
	if s == nil {
		t, _ := toolbox.Shell(l.Root, env)
		return t, true
	}
	sandbox := &toolbox.Sandbox{
		Write: s.Write, Read: s.Read, ReadOnly: s.ReadOnly, Hide: s.Hide, Network: s.Network, Sockets: s.Sockets,
	}
	l.sandboxes = append(l.sandboxes, sandbox)
	t, _, err := sandbox.Shell(l.Root, env)
	if err != nil {
		l.fail(spec.at("sandbox"), "%w", err)
	}
	return t, err == nil
}

func (l *loader) command(spec *toolSpec, env map[string]string) (errand.Tool, bool) {
	at := spec.at("command")
	c := toolbox.Command{
		Name: spec.Name, Parameters: json.RawMessage(spec.Parameters), Args: spec.Command, Dir: filepath.Dir(at.file),
		Env: env,
	}
	l.guardCommand(c.Args, c.Dir)
	t, err := c.Tool()
	if err != nil {
		l.fail(at, "%w", err)
	} else if err := (process.Spec{Args: c.Args, Dir: c.Dir}).Command().Err; err != nil {
		l.warn(at, "tool %q will end the run if it is called now: %v", spec.Name, err) // the run itself may build it
	}
	return t, err == nil
}
