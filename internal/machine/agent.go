package machine

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/rule"
	"github.com/errand-go/errand/internal/schema"
	"github.com/errand-go/errand/journal"
)

// The defaults, for settings left at zero.
const (
	defaultRequests      = 50
	defaultTreeRequests  = 1000
	defaultDepth         = 5
	defaultConcurrency   = 64
	defaultParallelCalls = 64
	defaultMaxRetryAfter = 5 * time.Minute
	defaultCorrections   = 2
	defaultRetries       = 5
	defaultDelay         = time.Second
	defaultMaxDelay      = 30 * time.Second
	defaultResultBytes   = 100_000
	defaultTurnBytes     = 400_000
	defaultMade          = 10
)

// Unnamed is the name of a root that was given none.
const Unnamed = "agent"

// Grace is how long a step that was told to stop may hold up its run.
const Grace = 5 * time.Second

// maxResult is the size of the largest result that the journal takes.
const maxResult = 32 << 20

// An Agent is the settings that the rules read. They are not journaled, so that a run
// can be resumed with mended ones. Zero means the default, and a negative number none.
type Agent struct {
	Name         string
	Model        *Model // nil means its parent's
	Instructions string
	Settings     chat.Settings
	Output       json.RawMessage
	Tools        []Tool
	Specs        []chat.ToolSpec // of Tools
	// Grow, if set, returns the settings of an added tool and how it is declared, or nil if the agent is not to have it.
	Grow      func(journal.AddedTool) (*Tool, chat.ToolSpec)
	Supplied  *Supplied // nil if it has no toolsets
	Subagents []Subagent
	Improvise *Improvise
	// Function is set for a plan, and works in place of a model.
	Function *Tool

	Limits        journal.Limits
	Budget        Budget
	Backoff       Backoff
	Prices        *chat.Prices // in place of its model's
	Context       Context
	Timeout       time.Duration
	OutputRetries int
	ResultBytes   int
	TurnBytes     int
	Crashes       Crashes
	Repeats       Repeats
	Rules         Rules
	Notifies      bool // it has a function that tells the host of parked calls
	WrapUp        bool
	CancelTasks   bool
	RevealErrors  bool
	Prepared      bool // it has computed instructions
	Hooked        bool // it has tool hooks
	Descriptions  map[string]string
	// Labels are those of the input of an agent that a tool runs. The machine only hands them back.
	Labels map[string]string

	// Code is the user's code for this agent. The machine only hands it back, in commands.
	Code any

	offers [2][]chat.ToolSpec // without and with ask_parent
}

// A Model is what the rules know of a model.
type Model struct {
	Name string // if it gives one
	chat.Info
}

// Context is the settings for compaction. What is unset is the parent's, and the window goes with the model.
type Context struct {
	Window       int
	Off          bool
	Model        *Model // that writes summaries
	Instructions string
	Summarizer   bool // a function of the user's writes them
	ToolSearch   ToolSearch
}

// A Tool is the settings of one tool.
type Tool struct {
	Name          string
	Schema        *schema.Schema
	Timeout       time.Duration
	Expiry        time.Duration
	Retries       int
	DisableAfter  int
	FailWhenSpent bool
	Idempotent    bool
	Alone         bool
	Approval      bool
	// DefaultApproval says that Approval was not the author's choice.
	DefaultApproval bool
	Only            rule.List // if set, the only calls that it takes
	Deferred        bool
	Checked         bool // it has code of its own that comes before its body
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
	Template  Subagent
	Models    []string
	Described map[string]*Model // each of Models
	Max       int
}

// Budget bounds a whole tree.
type Budget struct {
	journal.Limits
	Depth         int
	Concurrency   int
	ParallelCalls int
}

// Backoff is a policy for transient failures.
type Backoff struct {
	Retries         int
	Delay, MaxDelay time.Duration
	MaxRetryAfter   time.Duration
}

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

func (a *Agent) subagent(name string) *Subagent {
	for i := range a.Subagents {
		if a.Subagents[i].Agent.Name == name {
			return &a.Subagents[i]
		}
	}
	return nil
}

func (a *Agent) tool(name string) *Tool {
	for i := range a.Tools {
		if a.Tools[i].Name == name {
			return &a.Tools[i]
		}
	}
	return nil
}

// countOrDefault resolves a setting in which zero means the default, and a negative number means 0.
func countOrDefault(setting, byDefault int) int { return max(0, cmp.Or(setting, byDefault)) }

// reached reports whether n has reached a bound, which is none if it is not positive.
func reached[N int | float64 | time.Duration](n, bound N) bool { return bound > 0 && n >= bound }
