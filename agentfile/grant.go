package agentfile

import (
	"path"
	"slices"
	"strings"

	"github.com/errand-go/errand"
)

// readOnlyNames are the built-in tools that change nothing.
var readOnlyNames = []string{"read", "glob", "grep", "fetch", "skill"}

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
		} else if spec.markdown && t.Name == "skill" && spec.has("skills") {
			continue // that key gives it
		} else if spec.markdown {
			l.warn(t.position, "tool %.80q has no meaning here, and is left out", t.Name)
		} else {
			own = append(own, t) // to be reported
		}
	}
	own = withShellOutput(own)
	tools = l.tools(own, parent)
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
		if mine := find(tools, t.Name); mine != nil && t.only != nil && !limit(mine, t.only) {
			l.fail(t.position, "the parent's %s is limited to other calls than these", t.Name)
		}
	}
	if spec.inherit {
		tools = append(tools, slices.DeleteFunc(slices.Clone(parent.tools), func(t errand.Tool) bool {
			return find(tools, t.Name) != nil
		})...)
	}
	for _, s := range parent.servers {
		if _, replaced := spec.MCP[s.Name]; spec.inherit && !replaced {
			servers = append(servers, s)
		} else if patterns := wanted[s.Name]; patterns != nil && !replaced {
			servers = append(servers, s.filter(func(name string) bool { return matches(patterns, name) }))
		}
	}
	servers = append(servers, l.servers(spec.MCP, parent.asks)...)
	if spec.readOnly {
		tools = slices.DeleteFunc(tools, func(t errand.Tool) bool { return !slices.Contains(readOnlyNames, t.Name) })
		servers = nil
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
	i := slices.IndexFunc(specs, func(t toolSpec) bool { return t.isShell() })
	if i < 0 || slices.ContainsFunc(specs, func(t toolSpec) bool { return t.Name == "shell_output" }) {
		return specs
	}
	return slices.Insert(slices.Clone(specs), i+1, toolSpec{
		place: place{position: specs[i].position}, Name: "shell_output",
	})
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name))
		return ok
	})
}
