package machine

import (
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A toolset can gain tools during a run. The step that notices reports them, and they are journaled.
// Each process then makes the same tools from that record, whatever its own toolsets list.

type grownTool struct {
	*Tool
	spec chat.ToolSpec
}

// IsNew reports whether a tool of the step's toolsets is one to report.
func (s *Step) IsNew(added journal.AddedTool) bool {
	return s.Scope.tool(added.Name) == nil && !hasAdded(s.Added, added)
}

func hasAdded(known []journal.AddedTool, added journal.AddedTool) bool {
	return slices.ContainsFunc(known, func(k journal.AddedTool) bool { return k.ID == added.ID })
}

// addTools records the reported tools that no other step has.
func (m *Machine) addTools(reported []journal.AddedTool) {
	var fresh []journal.AddedTool
	for _, added := range reported {
		if !hasAdded(m.added, added) {
			added.Description, added.Schema = toValidUTF8(added.Description), storable(added.Schema)
			fresh = append(fresh, added)
		}
	}
	if fresh != nil {
		m.emit(nil, nil, journal.Event{Kind: journal.ToolsAdded, Added: fresh})
	}
}

// grow brings a scope up to date with the added tools, and returns s.grown. A name that is taken stays so.
func (m *Machine) grow(s *Scope) []*grownTool {
	for s.Grow != nil && len(s.grown) < len(m.added) {
		tool, spec := s.Grow(m.added[len(s.grown)])
		if tool == nil || IsBuiltin(tool.Name) || s.grownTool(tool.Name) != nil {
			s.grown = append(s.grown, nil)
		} else {
			s.grown = append(s.grown, &grownTool{tool, spec})
		}
	}
	return s.grown
}

func (s *Scope) grownTool(name string) *Tool {
	for _, g := range s.grown {
		if g != nil && g.Name == name {
			return g.Tool
		}
	}
	return nil
}

// toolIn returns a scope's tool of that name, whether it had it from the start or not, or nil.
func (m *Machine) toolIn(s *Scope, name string) *Tool {
	if tool := s.tool(name); tool != nil {
		return tool
	}
	m.grow(s)
	return s.grownTool(name)
}

// addedSpecs returns the added tools of t's request: the one in flight, or else the next.
func (m *Machine) addedSpecs(t *Task) (specs []chat.ToolSpec) {
	for i, g := range m.grow(m.scope(t)) {
		if g != nil && (t.phase != requesting || i < t.addedOffered) {
			specs = append(specs, g.spec)
		}
	}
	return specs
}

// withAdded puts added tools last, even those that a toolset has from the start after a restart, so
// that the requests stay the same.
func withAdded(specs, added []chat.ToolSpec) []chat.ToolSpec {
	if added == nil {
		return specs
	}
	specs = slices.DeleteFunc(slices.Clone(specs), func(spec chat.ToolSpec) bool {
		return slices.ContainsFunc(added, func(a chat.ToolSpec) bool { return a.Name == spec.Name })
	})
	return append(specs, added...)
}
