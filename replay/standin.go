package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/provider/catalog"
)

// A caster copies a tree of agents, and puts stand-ins in the copy.
type caster struct {
	live   *LiveOptions
	setups *setups
	copies map[*errand.Agent]*errand.Agent // agents may delegate in a circle
}

func standIn(root *errand.Agent, rec *Recording, live *LiveOptions) *errand.Agent {
	c := caster{live: live, setups: readSetups(rec), copies: map[*errand.Agent]*errand.Agent{}}
	a := c.agent(root, cmp.Or(root.Name, machine.Unnamed))
	if a.Model == nil && live == nil {
		entry, _ := catalog.Lookup(c.setups.rootModel) // of one that is not listed, nothing was known either
		a.Model = &model{name: c.setups.rootModel, info: entry.Info}
	}
	if live != nil {
		a.Budget.Limits = tighter(a.Budget.Limits, live.Budget)
	}
	return a
}

func (c *caster) agent(real *errand.Agent, path string) *errand.Agent {
	if real == nil || c.copies[real] != nil {
		return c.copies[real]
	}
	a := new(*real)
	c.copies[real] = a
	a.Model, a.Context.Model = c.model(a.Model), c.model(a.Context.Model)
	a.Tools, a.Hooks = standInTools(a.Tools), c.hooks(a.Hooks)
	if c.live != nil { // the machine of any other replay tells nobody
		a.Permissions.Notify = nil
	}
	if a.Context.Summarize != nil && c.live == nil {
		a.Context.Summarize = func(ctx context.Context, _ []chat.Message) (string, error) { return "", cueFrom(ctx).answer() }
	}
	if len(a.Toolsets) > 0 && (c.live == nil || !c.live.RunIdempotent) {
		a.Toolsets = []errand.Toolset{c.setups.toolset(path, a.Tools)}
	}
	if a.Improvise != nil {
		a.Improvise = new(*a.Improvise)
		a.Improvise.Tools, a.Improvise.Models = standInTools(a.Improvise.Tools), maps.Clone(a.Improvise.Models)
		for name, m := range a.Improvise.Models {
			a.Improvise.Models[name] = c.model(m)
		}
	}
	a.Subagents = slices.Clone(a.Subagents)
	for i, sub := range a.Subagents {
		if sub.Agent != nil {
			a.Subagents[i].Agent = c.agent(sub.Agent, path+"/"+sub.Agent.Name)
		}
	}
	return a
}

func (c *caster) hooks(h errand.Hooks) errand.Hooks {
	if h.AfterModel != nil && c.live == nil {
		h.AfterModel = func(ctx context.Context, _ *chat.Reply) error {
			cueFrom(ctx).afterHook = true
			return nil
		}
	}
	if onError := h.OnToolError; onError != nil {
		h.OnToolError = func(ctx context.Context, call *errand.Call, err error) error {
			if errors.Is(err, errServed) {
				return nil
			}
			return onError(ctx, call, err)
		}
	}
	return h // AfterTool follows only a body that has run
}

// standInTools replaces previews. A body is replaced in its step.
func standInTools(tools []errand.Tool) []errand.Tool {
	tools = slices.Clone(tools)
	for i := range tools {
		if tools[i].Preview != nil {
			tools[i].Preview = func(ctx context.Context, _ json.RawMessage) (errand.Preview, error) {
				cueFrom(ctx).previewed = true
				return errand.Preview{}, nil
			}
		}
	}
	return tools
}

func (c *caster) model(real chat.Model) chat.Model {
	if real == nil || c.live != nil {
		return real
	}
	m := &model{info: chat.Describe(real)}
	if named, ok := real.(fmt.Stringer); ok {
		m.name = named.String()
	}
	return m
}

// A model has the name, window and prices of a real one, and needs no key.
type model struct {
	name string
	info chat.Info
}

func (m *model) String() string  { return m.name }
func (m *model) Info() chat.Info { return m.info }

func (m *model) Reply(ctx context.Context, _ *chat.Request) (*chat.Reply, error) {
	c := cueFrom(ctx)
	if err := c.answer(); err != nil {
		return nil, err
	}
	return c.reply, nil
}
