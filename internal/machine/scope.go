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

	model   string
	setups  map[string]*journal.Piece // by a task's computed instructions
	backoff Backoff
	prices  *Prices
	crashes Crashes
	repeats Repeats
	reveal  bool
	hooked  bool
	subs    map[string]*Scope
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
		prices:  a.Prices,
		crashes: cmp.Or(a.Crashes, up.crashes),
		repeats: cmp.Or(a.Repeats, up.repeats),
		reveal:  a.RevealErrors || up.reveal,
		hooked:  a.Hooked || up.hooked,
	}
	if s.prices == nil && !a.OwnModel {
		s.prices = up.prices
	}
	s.model = up.model
	if a.OwnModel {
		s.model = a.Model
	}
	return s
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
		a.Name, a.OwnModel, a.offers = name, made.Model != "", [2][]chat.ToolSpec{}
		a.Model = s.Improvise.ModelNames[made.Model]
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
