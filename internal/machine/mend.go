package machine

import (
	"encoding/json"
	"slices"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/schema"
)

// mendCalls gives the arguments in a reply their one clear reading, where they are invalid and have one.
// That is done before the reply is recorded, so that hooks, people, views and the guard against repeats
// all see what the tool will get. It reports for each call whether it is known to match its tool's schema.
func (m *Machine) mendCalls(t *Task, reply *chat.Reply) (valid []bool) {
	for _, p := range reply.Parts {
		if p.Call != nil {
			valid = append(valid, m.mendCall(t, p.Call))
		}
	}
	return valid
}

func (m *Machine) mendCall(t *Task, c *chat.Call) (valid bool) {
	if r := m.config.Replay; r != nil && r.ending != nil && !r.ending.Fresh { // it was mended before it was recorded
		return false
	}
	if c.Malformed != "" {
		args, ok := schema.Arguments(c.Malformed)
		if !ok {
			return false
		}
		c.Args, _ = object(args) // which it is
		c.Malformed = ""
	}
	var s *schema.Schema
	if tool := m.toolIn(m.scope(t), c.Name); tool != nil {
		s = tool.Schema
	} else if c.Name != toolTask || !m.isPlainDelegation(t, c.Args) {
		s = m.builtinSchema(t, c.Name)
	}
	if s == nil {
		return false
	}
	mended, valid := s.Mend(c.Args)
	if !slices.Equal(mended, c.Args) {
		c.Args, _ = object(mended) // as the schema demands
	}
	return valid
}

// isPlainDelegation reports whether the arguments of "task" have nothing to mend. It saves compiling
// that tool's schema, which differs from agent to agent.
func (m *Machine) isPlainDelegation(t *Task, data json.RawMessage) bool {
	var args taskArgs
	s := m.scope(t)
	return jsonv2.Unmarshal(data, &args, onlyKnown) == nil && args.Mode.known() &&
		(s.subagent(args.Subagent) != nil || s.Improvise != nil)
}

// fixedSchemas holds, by their tools' names, the built-in schemas that are the same for every agent.
var fixedSchemas sync.Map

// builtinSchema returns the schema of a built-in tool that t's model is offered, or nil. It takes no
// other members, which the model is not told, since that would cost tokens.
func (m *Machine) builtinSchema(t *Task, name string) *schema.Schema {
	offered := m.setup(t).Setup.Tools
	i := slices.IndexFunc(offered, func(spec chat.ToolSpec) bool { return spec.Name == name })
	if i < 0 {
		return nil
	}
	if s, ok := fixedSchemas.Load(name); ok {
		return s.(*schema.Schema)
	}
	s := schema.Parse(slices.Concat([]byte(`{"additionalProperties":false,`), offered[i].Schema[1:]))
	if name != toolTask {
		fixedSchemas.Store(name, s)
	}
	return s
}
