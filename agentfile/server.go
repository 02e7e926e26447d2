package agentfile

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/process"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/mcp"
)

type serverSpec struct {
	place
	Command      list[string]      `json:"command,omitempty" jsonschema:"a server to start, over standard input and output"`
	Args         []string          `json:"args,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	URL          string            `json:"url,omitempty" jsonschema:"a server of streamable HTTP"`
	Headers      map[string]string `json:"headers,omitempty"`
	OAuth        *oauthSpec        `json:"oauth,omitempty" jsonschema:"for errand mcp login, if the server's defaults will not do"`
	Elicitation  *bool             `json:"elicitation,omitempty" jsonschema:"whether the server can ask a person questions; true by default"`
	OnError      onError           `json:"on_error,omitempty" jsonschema:"what an error reported by a tool means; retry by default"`
	Timeout      duration          `json:"timeout,omitempty" jsonschema:"for a call, 5m by default; also for the start, unless start_timeout is set"`
	StartTimeout duration          `json:"start_timeout,omitempty" jsonschema:"for connecting and listing the tools; 30s by default"`
	Optional     bool              `json:"optional,omitempty" jsonschema:"go on without the server if it cannot be reached"`
	Tools        list[string]      `json:"tools,omitempty" jsonschema:"offer only these; * stands for any text"`
	Exclude      list[string]      `json:"exclude,omitempty" jsonschema:"do not offer these"`
	Approval     selection         `json:"approval,omitempty" jsonschema:"true, or the tools whose calls wait for a person"`
	Idempotent   selection         `json:"idempotent,omitempty" jsonschema:"true, or the tools that can be run again without harm"`
	policySpec
}

type oauthSpec struct {
	place
	ClientID     string       `json:"client_id,omitempty" jsonschema:"of a client that is registered already"`
	ClientSecret string       `json:"client_secret,omitempty"`
	Scopes       list[string] `json:"scopes,omitempty" jsonschema:"to ask for, in place of those that the server names"`
	CallbackPort uint32       `json:"callback_port,omitempty" jsonschema:"the port of the redirect URI, http://127.0.0.1:PORT/callback"`
}

// Servers returns the MCP servers of an agent that [Load] returned and of all below it, as for [mcp.Toolset.Login].
func Servers(agent *errand.Agent) (servers []*mcp.Toolset) {
	for agents := []*errand.Agent{agent}; len(agents) > 0; agents = agents[1:] {
		for _, set := range agents[0].Toolsets {
			if view, ok := set.(server); ok {
				set = view.Toolset
			}
			if s, ok := set.(*mcp.Toolset); ok && !slices.Contains(servers, s) {
				servers = append(servers, s)
			}
		}
		for _, sub := range agents[0].Subagents {
			agents = append(agents, sub.Agent)
		}
	}
	return servers
}

// A server is one agent's view of an MCP server, whose connection all its views share.
type server struct {
	*mcp.Toolset
	allows func(name string) bool // nil allows all
}

func (s server) filter(allows func(string) bool) server {
	return server{s.Toolset, func(name string) bool { return allows(name) && (s.allows == nil || s.allows(name)) }}
}

func (s server) toolset() errand.Toolset {
	if s.allows == nil {
		return s.Toolset
	}
	return s
}

func (s server) Open(ctx context.Context) ([]errand.Tool, func(), error) {
	tools, release, err := s.Toolset.Open(ctx)
	return slices.DeleteFunc(tools, func(t errand.Tool) bool { return !s.allows(t.Name) }), release, err
}

func (s server) Grows(set errand.Toolset) bool {
	_, ok := set.(server)
	return ok
}

func (s server) Tool(added journal.AddedTool) (errand.Tool, bool) {
	t, ok := s.Toolset.Tool(added)
	return t, ok && s.allows(t.Name)
}

var unsafeInPattern = regexp.MustCompile(`[^A-Za-z0-9_*-]`)

// serverPattern turns mcp__SERVER, mcp__SERVER__TOOL or SERVER__TOOL into a pattern of offered names.
func serverPattern(name string) string {
	name, prefixed := strings.CutPrefix(name, "mcp__")
	if prefixed && !strings.Contains(name, "__") {
		name += "__*"
	}
	return unsafeInPattern.ReplaceAllString(name, "_")
}

// serverOf returns the server, if any, that an item of tools names, and the pattern of the tools.
func serverOf(item string, servers []server) (name, pattern string) {
	pattern = serverPattern(item)
	for _, s := range servers {
		if strings.HasPrefix(pattern, s.Name+"__") {
			return s.Name, pattern
		}
	}
	return "", ""
}

func (l *loader) servers(specs map[string]serverSpec, asks bool) (servers []server) {
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		if spec := specs[name]; spec.keys != nil { // or its mistake has been reported
			if len(spec.Approval) == 0 && !asks {
				l.reject(&spec.place, "without approval", "expiry")
			}
			if s := l.server(name, &spec); s != nil {
				servers = append(servers, server{Toolset: s})
			}
		}
	}
	return servers
}

func (l *loader) server(name string, spec *serverSpec) *mcp.Toolset {
	complete := true
	expand := func(text string, at position) string {
		text, unset := expandEnv(text)
		for _, variable := range unset {
			complete = false
			if spec.Optional {
				l.warn(at, "MCP server %q is left out: the environment variable %s is not set", name, variable)
			} else {
				l.fail(at, "the environment variable %s is not set", variable)
			}
		}
		return text
	}
	s := &mcp.Toolset{
		Name: name, URL: expand(spec.URL, spec.at("url")), OnError: mcp.OnError(spec.OnError), Optional: spec.Optional,
		Env: l.env(spec.Env, spec.at("env"), expand), Headers: l.env(spec.Headers, spec.at("headers"), expand),
		Timeout: time.Duration(spec.Timeout), StartTimeout: time.Duration(cmp.Or(spec.StartTimeout, spec.Timeout)),
		Only: spec.Tools, Exclude: spec.Exclude, Approval: spec.Approval, Idempotent: spec.Idempotent,
		Adjust: func(_ string, t *errand.Tool) { spec.apply(t) }, Warn: l.Warn,
		NoQuestions: spec.Elicitation != nil && !*spec.Elicitation,
	}
	file, _ := filepath.Abs(spec.file) // if it fails, so does the start
	s.Dir = filepath.Dir(file)
	if o := spec.OAuth; o != nil {
		s.OAuth = mcp.OAuth{
			ClientID: expand(o.ClientID, o.at("client_id")), ClientSecret: expand(o.ClientSecret, o.at("client_secret")),
			Scopes: o.Scopes, CallbackPort: int(o.CallbackPort),
		}
	}
	s.OAuth.Hint = "run errand mcp login " + process.ShellWord(file) + " " + name
	if len(spec.Command) == 0 {
		l.reject(&spec.place, "without a command", "args")
	} else {
		for _, arg := range spec.Command {
			s.Command = append(s.Command, expand(arg, spec.at("command")))
		}
		for _, arg := range spec.Args {
			s.Command = append(s.Command, expand(arg, spec.at("args")))
		}
	}
	l.guardCommand(s.Command, s.Dir)
	if !complete {
		return nil
	}
	if err := s.Check(); err != nil {
		l.fail(spec.position, "MCP server %.80q: %w", name, err)
	}
	return s
}
