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
		case err != nil && c == kept && listing.Err() == nil: // the server may have restarted
			c.broken.Store(true)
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
func (s *Toolset) offer(ctx context.Context, listed []*sdk.Tool) ([]errand.Tool, error) {
	offered := offeredNames(s.Name, listed)
	var mistakes []error
	choose := func(patterns []string) map[string]bool {
		chosen := map[string]bool{}
		for _, pattern := range patterns {
			re, found := regexp.MustCompile(`(?s)^`+
				strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")), `\*`, ".*")+"$"), pattern == "*"
			for name, as := range offered {
				if re.MatchString(name) || pattern == as {
					chosen[name], found = true, true
				}
			}
			if !found {
				mistakes = append(mistakes, fmt.Errorf("it has no tool %q, only %.60q", pattern, slices.Sorted(maps.Keys(offered))))
			}
		}
		return chosen
	}
	only, exclude, approval, idempotent := choose(s.Only), choose(s.Exclude), choose(s.Approval), choose(s.Idempotent)
	var tools []errand.Tool
	for _, tool := range listed {
		if s.Only != nil && !only[tool.Name] || exclude[tool.Name] || tool.Meta[metaNeedsTasks] != nil {
			continue
		}
		exclude[tool.Name] = true // if it is listed twice
		t := s.tool(ctx, tool, offered[tool.Name])
		t.Approval = approval[tool.Name]
		t.Idempotent = idempotent[tool.Name]
		t.Timeout = max(cmp.Or(s.Timeout, 5*time.Minute), 0)
		if s.Adjust != nil {
			s.Adjust(tool.Name, &t)
		}
		tools = append(tools, t)
	}
	return tools, errors.Join(mistakes...)
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// offeredNames gives each tool a name that every provider accepts, whatever the order of the list.
func offeredNames(server string, tools []*sdk.Tool) map[string]string {
	names, uses := map[string]string{}, map[string]int{}
	for _, tool := range tools {
		if _, ok := names[tool.Name]; !ok {
			names[tool.Name] = server + "__" + unsafeInName.ReplaceAllString(tool.Name, "_")
			uses[names[tool.Name]]++
		}
	}
	for own, name := range names {
		if len(name) > 64 || uses[name] > 1 && name != server+"__"+own {
			names[own] = fmt.Sprintf("%.55s_%.4x", name, sha256.Sum256([]byte(own)))
		}
	}
	return names
}

func (s *Toolset) tool(ctx context.Context, tool *sdk.Tool, name string) errand.Tool {
	run := func(ctx context.Context, args json.RawMessage) (errand.Content, error) {
		return s.call(ctx, tool.Name, args)
	}
	description, schema := cmp.Or(tool.Description, tool.Title), inputSchema(tool.InputSchema)
	t := errand.RawTool(name, description, schema, run)
	// One schema that cannot be used must not cost the agent the whole server, which checks its arguments anyway.
	if err := (&errand.Agent{Model: chat.ModelFunc(nil), Tools: []errand.Tool{t}}).Check(ctx); err != nil {
		return errand.RawTool(name, description+"\n\nThe arguments have this JSON Schema: "+string(schema), nil, run)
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
