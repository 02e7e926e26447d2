package errand

import (
	"bytes"
	"fmt"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
)

// A toolList is an agent's tools as the machine reads them. Runs share it, so it never changes.
type toolList struct {
	tools []machine.Tool
	specs []chat.ToolSpec
}

// listOf checks tools, and lists those without mistakes. A sound list is remembered with its
// first tool, and serves again for as long as nothing in it is changed.
func listOf(tools []Tool) (list toolList, mistakes []error) {
	if len(tools) > 0 && tools[0].schema != nil {
		if last := tools[0].lists.Load(); last != nil && last.is(tools) {
			return *last, nil
		}
	}
	names := map[string]bool{}
	for i := range tools {
		t := &tools[i]
		if err := t.check(); err != nil {
			mistakes = append(mistakes, err)
		} else if names[t.Name] {
			mistakes = append(mistakes, fmt.Errorf("it has two tools named %q", t.Name))
		} else {
			names[t.Name], list.tools = true, append(list.tools, t.settings())
			list.specs = append(list.specs, chat.ToolSpec{Name: t.Name, Description: t.Description, Schema: t.schema.Text})
		}
	}
	if len(tools) > 0 && mistakes == nil {
		tools[0].lists.Store(new(list))
	}
	return list, mistakes
}

func (l *toolList) is(tools []Tool) bool {
	same := len(tools) == len(l.tools)
	for i := 0; same && i < len(tools); i++ {
		t, spec := &tools[i], &l.specs[i]
		same = t.settings() == l.tools[i] && t.Description == spec.Description && t.schema != nil && bytes.Equal(t.schema.Text, spec.Schema)
	}
	return same
}

func (t *Tool) check() error {
	switch {
	case t.schema == nil:
		return fmt.Errorf("tool %q was not made with NewTool or RawTool", t.Name)
	case !machine.ValidName(t.Name):
		return fmt.Errorf("%q cannot be a tool's name: %s", t.Name, nameRule)
	case t.schema.Err != nil:
		return fmt.Errorf("tool %q has a bad schema: %w", t.Name, t.schema.Err)
	case !t.schema.IsObject():
		return fmt.Errorf(`tool %q has a bad schema: its type must be "object", as a struct's is`, t.Name)
	}
	return nil
}

func (t *Tool) settings() machine.Tool {
	return machine.Tool{
		Name: t.Name, Code: t,
		Timeout: t.Timeout, Expiry: t.Expiry, Retries: t.Retries, DisableAfter: t.DisableAfter, FailWhenSpent: t.FailWhenSpent,
		Idempotent: t.Idempotent, Alone: t.Alone, Approval: t.Approval, Deferred: t.decode == nil,
	}
}
