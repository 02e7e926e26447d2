package machine

import (
	"cmp"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// The defaults, for settings left at zero.
const (
	defaultRequests     = 50
	defaultTreeRequests = 1000
	defaultDepth        = 5
	defaultConcurrency  = 64
	defaultCorrections  = 2
	defaultRetries      = 5
	defaultDelay        = time.Second
	defaultMaxDelay     = 30 * time.Second
	defaultResultBytes  = 100_000
	defaultTurnBytes    = 400_000
	defaultMade         = 10
)

// Grace is how long a step that was told to stop may hold up its run.
const Grace = 5 * time.Second

// MaxResult is the size of the largest result that the journal takes.
const MaxResult = 32 << 20

// An Agent is the settings that the rules read. They are not journaled, so that a run
// can be resumed with mended ones. Zero means the default, and a negative number none.
type Agent struct {
	Name      string
	Tools     []Tool
	Subagents []Subagent
	Improvise *Improvise

	Limits        journal.Limits
	Budget        Budget
	Retry         Retry
	Prices        *Prices
	OwnModel      bool // and so its parent's prices do not apply
	Timeout       time.Duration
	OutputRetries int
	ResultBytes   int
	TurnBytes     int
	Crashes       Crashes
	WrapUp        bool
	CancelTasks   bool
	RevealErrors  bool
	Prepared      bool // it has computed instructions
	Hooked        bool // it has tool hooks
	Descriptions  map[string]string

	// Code is the user's code for this agent. The machine only hands it back, in commands.
	Code any

	offers [2][]chat.ToolSpec // without and with ask_parent
}

// A Tool is the settings of one tool.
type Tool struct {
	chat.ToolSpec
	Timeout       time.Duration
	Expiry        time.Duration
	Retries       int
	DisableAfter  int
	FailWhenSpent bool
	Idempotent    bool
	Alone         bool
	Approval      bool
	Deferred      bool
	// Code is the tool's own code, as in [Agent].
	Code any
}

// A Subagent is an agent and the terms of delegating to it.
type Subagent struct {
	Agent        *Agent
	Description  string
	OnFailure    string
	Crashes      Crashes
	Mode         Mode
	MaxQuestions int
	Retries      int
	Prepared     bool // its limits are computed for each delegation
	// Code is the user's code for these terms, as in [Agent].
	Code any
}

// Improvise lets a model make subagents. Template holds all the tools that they may have.
type Improvise struct {
	Template Subagent
	Models   []string
	Max      int
}

// Budget bounds a whole tree.
type Budget struct {
	journal.Limits
	Depth       int
	Concurrency int
}

// Retry is a policy for transient failures.
type Retry struct {
	Retries         int
	Delay, MaxDelay time.Duration
}

// Prices are per million tokens.
type Prices struct{ Input, Output, CacheRead, CacheWrite float64 }

// Crashes says what the crash of a sync subagent does to its parent.
type Crashes int

// The values of [Crashes]. Zero inherits.
const (
	Contain Crashes = iota + 1
	Propagate
)

// Mode says how a subagent runs. Zero leaves it to the parent's model.
type Mode string

// The modes.
const (
	Sync  Mode = "sync"
	Async Mode = "async"
)

// A Scope is an agent in its place in the tree, with what it inherits worked out.
type Scope struct {
	*Agent
	Parent *Scope
	Terms  *Subagent     // nil for the root and for an agent run by hand
	Made   *journal.Made // set for a subagent made on the spot

	retry   Retry
	prices  *Prices
	crashes Crashes
	reveal  bool
	hooked  bool
	subs    map[string]*Scope
}

func newScope(a *Agent, parent *Scope, terms *Subagent) *Scope {
	up := cmp.Or(parent, &topScope)
	s := &Scope{
		Agent: a, Parent: parent, Terms: terms,
		retry: Retry{
			cmp.Or(a.Retry.Retries, up.retry.Retries),
			cmp.Or(a.Retry.Delay, up.retry.Delay),
			cmp.Or(a.Retry.MaxDelay, up.retry.MaxDelay),
		},
		prices:  a.Prices,
		crashes: cmp.Or(a.Crashes, up.crashes),
		reveal:  a.RevealErrors || up.reveal,
		hooked:  a.Hooked || up.hooked,
	}
	if s.prices == nil && !a.OwnModel {
		s.prices = up.prices
	}
	return s
}

var topScope = Scope{retry: Retry{defaultRetries, defaultDelay, defaultMaxDelay}, crashes: Contain}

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
		a.Tools = slices.DeleteFunc(slices.Clone(a.Tools), func(t Tool) bool { return !slices.Contains(made.Tools, t.Name) })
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

func (a *Agent) subagent(name string) *Subagent {
	for i := range a.Subagents {
		if a.Subagents[i].Agent.Name == name {
			return &a.Subagents[i]
		}
	}
	return nil
}

// HasTool reports whether the agent has a tool of its own with that name.
func (a *Agent) HasTool(name string) bool { return a.tool(name) != nil }

func (a *Agent) tool(name string) *Tool {
	for i := range a.Tools {
		if a.Tools[i].Name == name {
			return &a.Tools[i]
		}
	}
	return nil
}

// times resolves a number of retries.
func times(setting, byDefault int) int { return max(0, cmp.Or(setting, byDefault)) }

// reached reports whether n has reached a bound, which is none if it is not positive.
func reached[N int | float64 | time.Duration](n, bound N) bool { return bound > 0 && n >= bound }
