package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
)

const maxTools = 10_000

// list returns the server's tools, from every page. The caller holds the lock.
func (s *Toolset) list(ctx context.Context) (tools []*sdk.Tool, err error) {
	kept := s.conn
	c, err := s.connection(ctx)
	if err != nil {
		return nil, err
	}
	listing, cancel := s.startContext(ctx)
	defer cancel()
	defer c.watch(listing)()
	for tool, err := range c.session.Tools(listing, nil) {
		switch refusal := protocolError(err); {
		case refusal != nil && refusal.Code == jsonrpc.CodeMethodNotFound: // it has only resources or prompts
			return nil, nil
		case err != nil && c == kept && listing.Err() == nil && (refusal == nil || c.process == nil):
			c.broken.Store(true) // the server may have restarted
			return s.list(ctx)
		case err != nil:
			return nil, c.explain(cmp.Or(context.Cause(listing), err))
		case len(tools) == maxTools:
			return nil, fmt.Errorf("it lists more than %d tools", maxTools)
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// offer turns the server's tools into an agent's.
func (s *Toolset) offer(listed []*sdk.Tool) (tools []errand.Tool, err error) {
	names := s.learn(listed)
	for _, pattern := range slices.Concat(s.Only, s.Exclude, s.Approval, s.Idempotent) {
		matches := matcher(pattern)
		if pattern != "*" && !slices.ContainsFunc(listed, func(t *sdk.Tool) bool { return matches(t.Name, names[t.Name]) }) {
			err = errors.Join(err, fmt.Errorf("it has no tool %q, only %.60q", pattern, slices.Sorted(maps.Keys(names))))
		}
	}
	build := s.builder()
	for _, tool := range callable(listed) {
		if t, ok := build(tool.Name, specOf(tool, names[tool.Name])); ok {
			tools = append(tools, t)
		}
	}
	return tools, err
}

// callable returns each tool once, without those that can only be called as tasks.
func callable(listed []*sdk.Tool) (tools []*sdk.Tool) {
	seen := map[string]bool{}
	for _, tool := range listed {
		if !seen[tool.Name] && tool.Meta[metaNeedsTasks] == nil {
			tools = append(tools, tool)
		}
		seen[tool.Name] = true
	}
	return tools
}

// matcher returns a test of whether any pattern names a tool: by the server's name for it, or exactly as it is offered.
func matcher(patterns ...string) func(own, offered string) bool {
	var either []string
	for _, pattern := range patterns {
		either = append(either, strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")), `\*`, ".*"))
	}
	re := regexp.MustCompile(`(?s)^(?:` + strings.Join(either, "|") + `)$`)
	return func(own, offered string) bool {
		return len(patterns) > 0 && re.MatchString(own) || slices.Contains(patterns, offered)
	}
}

// builder returns a function that gives a tool its settings, and reports whether it is to be offered.
func (s *Toolset) builder() func(own string, spec chat.ToolSpec) (errand.Tool, bool) {
	only, exclude := matcher(s.Only...), matcher(s.Exclude...)
	approval, idempotent := matcher(s.Approval...), matcher(s.Idempotent...)
	return func(own string, spec chat.ToolSpec) (errand.Tool, bool) {
		if s.Only != nil && !only(own, spec.Name) || exclude(own, spec.Name) {
			return errand.Tool{}, false
		}
		t := s.tool(own, spec)
		t.Approval = approval(own, spec.Name)
		t.Idempotent = idempotent(own, spec.Name)
		t.Timeout = max(cmp.Or(s.Timeout, 5*time.Minute), 0)
		if s.Adjust != nil {
			s.Adjust(own, &t)
		}
		return t, true
	}
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// offeredNames gives each tool a name that every provider accepts, whatever the order of the list.
// It also returns those that were given earlier, which stand.
func offeredNames(server string, tools []*sdk.Tool, earlier map[string]string) map[string]string {
	names, uses := map[string]string{}, map[string]int{}
	for _, tool := range tools {
		if _, ok := names[tool.Name]; !ok && earlier[tool.Name] == "" {
			names[tool.Name] = server + "__" + unsafeInName.ReplaceAllString(tool.Name, "_")
			uses[names[tool.Name]]++
		}
	}
	taken := map[string]bool{}
	for _, name := range earlier {
		taken[name] = true
	}
	for own, name := range names {
		if len(name) > 64 || taken[name] || uses[name] > 1 && name != server+"__"+own {
			names[own] = fmt.Sprintf("%.55s_%.4x", name, sha256.Sum256([]byte(own)))
		}
	}
	maps.Copy(names, earlier)
	return names
}

func specOf(tool *sdk.Tool, name string) chat.ToolSpec {
	description := cmp.Or(tool.Description, tool.Title)
	return chat.ToolSpec{Name: name, Description: description, Schema: inputSchema(tool.InputSchema)}
}

func (s *Toolset) tool(own string, spec chat.ToolSpec) errand.Tool {
	run := func(ctx context.Context, args json.RawMessage) (errand.Content, error) { return s.call(ctx, own, args) }
	t := errand.RawTool(spec.Name, spec.Description, spec.Schema, run)
	// One schema that cannot be used must not cost the agent the whole server, which checks its arguments anyway.
	trial := errand.Agent{Model: chat.ModelFunc(nil), Tools: []errand.Tool{t}}
	if trial.Check(context.Background()) != nil {
		description := spec.Description + "\n\nThe arguments have this JSON Schema: " + string(spec.Schema)
		return errand.RawTool(spec.Name, description, nil, run)
	}
	return t
}

// inputSchema returns a tool's schema, as the SDK decoded it, without what Go cannot check.
func inputSchema(decoded any) json.RawMessage {
	object, _ := decoded.(map[string]any)
	schema := map[string]any{"type": "object", "properties": struct{}{}}
	maps.Copy(schema, object)
	if draft, _ := schema["$schema"].(string); draft != "http://json-schema.org/draft-07/schema#" {
		delete(schema, "$schema")
	}
	dropForeignPatterns(schema)
	text, _ := json.Marshal(schema) // it came from JSON
	return text
}

// dropForeignPatterns removes regular expressions that are not RE2, such as those that look ahead.
func dropForeignPatterns(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			dropForeignPatterns(item)
		}
	case map[string]any:
		if pattern, ok := v["pattern"].(string); ok {
			if _, err := regexp.Compile(pattern); err != nil {
				delete(v, "pattern")
			}
		}
		for _, member := range v {
			dropForeignPatterns(member)
		}
	}
}
