package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/provider/catalog"
)

// A caster copies a tree of agents, and puts stand-ins in the copy.
type caster struct {
	live   *LiveOptions
	setups *setups

	mu     sync.Mutex
	copies map[*errand.Agent]*errand.Agent // agents may delegate in a circle
}

func newCaster(rec *Recording, live *LiveOptions) *caster {
	return &caster{live: live, setups: readSetups(rec), copies: map[*errand.Agent]*errand.Agent{}}
}

// nested returns the copy of an agent, which may be nil, that the code of the agent at a path runs.
func (c *caster) nested(a *errand.Agent, path string) *errand.Agent {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a == nil {
		return nil
	}
	return c.agent(a, path+"/"+cmp.Or(a.Name, machine.Unnamed))
}

func (c *caster) root(root *errand.Agent) *errand.Agent {
	a, live := c.agent(root, cmp.Or(root.Name, machine.Unnamed)), c.live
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
	a.Hooks = c.hooks(a.Hooks)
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
		a.Improvise.Models = maps.Clone(a.Improvise.Models)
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
