package errand

import (
	"context"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Toolset supplies tools that are only known at run time, such as an MCP server's.
//
// If it has a method Instructions() string, that is called after Open. Its text follows the
// instructions of each agent that gets any of the tools.
type Toolset interface {
	// Open is called before a run starts or resumes, and release when that process is done with
	// it. An error is reported as a setup mistake. ctx lasts only as long as the call, and has the
	// run's labels for [CallFrom].
	Open(ctx context.Context) (tools []Tool, release func(), err error)
}

// A GrowingToolset can gain tools while it is open. They are journaled, and offered from the next request on.
type GrowingToolset interface {
	Toolset
	// Grows reports whether set, as an agent lists it, is this toolset. A type that embeds one may hide
	// or guard its tools in Open, so it gains none unless it has this method of its own.
	Grows(set Toolset) bool
	// Added returns the tools that it has gained. It is called after each request and tool call, so it
	// should be quick when nothing has changed.
	Added(ctx context.Context) []journal.AddedTool
	// Tool makes an added tool, which another process or another toolset may have returned.
	// It reports false for one that it does not offer. It must not block.
	Tool(added journal.AddedTool) (_ Tool, ok bool)
}

func growing(a *Agent) (sets []GrowingToolset) {
	for _, set := range a.Toolsets {
		if g, ok := set.(GrowingToolset); ok && g.Grows(set) {
			sets = append(sets, g)
		}
	}
	return sets
}

// growth returns [machine.Agent.Grow] for an agent.
func growth(a *Agent) func(journal.AddedTool) (*machine.Tool, chat.ToolSpec) {
	sets := growing(a)
	if sets == nil {
		return nil
	}
	return func(added journal.AddedTool) (*machine.Tool, chat.ToolSpec) {
		for _, set := range sets {
			var t Tool
			var ok bool
			_ = protect(func() error { t, ok = set.Tool(added); return nil }) // a panic costs only that tool
			if ok && t.check() == nil {
				return new(t.settings()), t.spec()
			}
		}
		return nil, chat.ToolSpec{}
	}
}

// addedTools returns the tools that the toolsets of a step's agent have gained, and that the run does not know of.
func (x *execution) addedTools() (tools []journal.AddedTool) {
	if x.job.Scope.Grow == nil || x.job.Op != machine.Request && x.job.Op != machine.RunTool {
		return nil
	}
	for _, set := range growing(agentOf(x.job.Scope)) {
		for _, added := range set.Added(x) {
			if x.job.IsNew(added) {
				tools = append(tools, added)
			}
		}
	}
	return tools
}

func joinParagraphs(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "\n\n" + b
}
