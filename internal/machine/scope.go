package machine

import (
	"cmp"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A Scope is an agent in its place in the tree, with what it inherits worked out.
type Scope struct {
	*Agent
	Parent *Scope
	Terms  *Subagent     // nil for the root and for a nested agent
	Made   *journal.Made // set for a subagent made on the spot

	model   Model
	context Context
	setups  map[setupKey]*journal.Piece
	shelf   shelf
	backoff Backoff
	grown   []*grownTool // for each of State.added so far; nil for one that it does not have

	crashes  Crashes
	repeats  Repeats
	reveal   bool
	hooked   bool  // its delegations go through a step, for hooks or rules
	rules    Rules // its own, and those of every agent above it
	notifies bool
	subs     map[string]*Scope
}

func newScope(a *Agent, parent *Scope, terms *Subagent) *Scope {
	up := cmp.Or(parent, &topScope)
	s := &Scope{
		Agent: a, Parent: parent, Terms: terms,
		backoff: Backoff{
			cmp.Or(a.Backoff.Retries, up.backoff.Retries),
			cmp.Or(a.Backoff.Delay, up.backoff.Delay),
			cmp.Or(a.Backoff.MaxDelay, up.backoff.MaxDelay),
			cmp.Or(a.Backoff.MaxRetryAfter, up.backoff.MaxRetryAfter),
		},
		context:  a.Context.after(up.context, a.Model == nil),
		crashes:  cmp.Or(a.Crashes, up.crashes),
		repeats:  cmp.Or(a.Repeats, up.repeats),
		reveal:   a.RevealErrors || up.reveal,
		rules:    a.Rules.after(up.rules),
		notifies: a.Notifies || up.notifies,
	}
	s.hooked = a.Hooked || up.hooked || len(s.rules.Ask.For(toolTask))+len(s.rules.Deny.For(toolTask)) > 0
	s.model = a.ModelUnder(up.model)
	return s
}

// ModelUnder returns the agent's model at its prices, given its parent's.
func (a *Agent) ModelUnder(parent Model) Model {
	model := *cmp.Or(a.Model, &parent)
	if a.Prices != nil {
		model.Tiers = []chat.Tier{{Prices: *a.Prices}}
	}
	return model
}

// after fills in what is unset from a parent's settings.
func (c Context) after(parent Context, sameModel bool) Context {
	if sameModel {
		c.Window = cmp.Or(c.Window, parent.Window)
	}
	if c.Model == nil && !c.Summarizer {
		c.Model, c.Summarizer = parent.Model, parent.Summarizer
	}
	c.Off = c.Off || parent.Off
	c.ToolSearch = cmp.Or(c.ToolSearch, parent.ToolSearch)
	c.Instructions = cmp.Or(c.Instructions, parent.Instructions)
	return c
}

var topScope = Scope{
	backoff: Backoff{defaultRetries, defaultDelay, defaultMaxDelay, defaultMaxRetryAfter}, crashes: Contain,
}

// sub returns the scope of the subagent with that name, or nil. made is set for one made on the spot.
func (s *Scope) sub(name string, made *journal.Made) *Scope {
	if sub := s.subs[name]; sub != nil && sub.Made == made {
		return sub
	}
	var sub *Scope
	if made != nil && s.Improvise != nil {
		terms := &s.Improvise.Template
		a := *terms.Agent
		a.Name, a.Model, a.offers = name, s.Improvise.Described[made.Model], [2][]chat.ToolSpec{}
		a.Tools = slices.DeleteFunc(slices.Clone(a.Tools), func(t Tool) bool { return !slices.Contains(made.Tools, t.Name) })
		a.Specs = slices.DeleteFunc(slices.Clone(a.Specs), func(t chat.ToolSpec) bool {
			return !slices.Contains(made.Tools, t.Name)
		})
		sub = newScope(&a, s, terms)
		sub.Made = made
	} else if terms := s.subagent(name); terms != nil && made == nil {
		sub = newScope(terms.Agent, s, terms)
	} else {
		return nil
	}
	if s.subs == nil {
		s.subs = map[string]*Scope{}
	}
	s.subs[name] = sub
	return sub
}
