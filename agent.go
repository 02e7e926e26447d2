package errand

import (
	"context"
	"time"

	"github.com/errand-go/errand/chat"
)

// An Agent is a model with instructions, tools and subagents. Only the root needs a Model.
// It is safe for concurrent runs, and must not be changed while any is under way.
type Agent struct {
	// Name has up to 64 ASCII letters, digits, '_' and '-'. The root's default is "agent".
	Name string
	// Description tells a parent when to delegate to this agent.
	Description  string
	Instructions string
	// MoreInstructions is called once for each run or task, and its text follows Instructions.
	MoreInstructions func(ctx context.Context) (string, error)

	// Model defaults to the parent's.
	Model    chat.Model
	Settings chat.Settings
	// Prices replace those that Model knows for itself, and are inherited with it. They do not hold for a fallback.
	Prices *Prices
	// Context says how a history is kept within the model's window. By default it is compacted as needed.
	Context Context
	// Output is the type of the answer. The default is text.
	Output Output

	Tools     []Tool
	Toolsets  []Toolset
	Subagents []Subagent
	// Improvise, if set, lets the model make subagents on the spot.
	Improvise *Improvise
	// Hooks run for this agent and for every agent below it.
	Hooks Hooks

	// Permissions hold for this agent and for every agent below it.
	Permissions Permissions

	// Limits cover each run or task of this agent, without its subagents.
	Limits Limits
	// Budget covers the whole tree when this agent is its root, also when a tool runs it.
	Budget Budget
	// Timeout ends a run or task. Time spent queued or suspended does not count.
	Timeout time.Duration
	// Backoff is the policy for transient failures. What is unset is the parent's.
	Backoff Backoff
	// MaxResultBytes is how much of one result the model sees, 100,000 by default, and
	// MaxTurnBytes how much of a turn's results together, 400,000. The history keeps them whole.
	MaxResultBytes, MaxTurnBytes int

	// Crashes says what a subagent's crash does to its parent, for all the subagents below this agent.
	Crashes Crashes
	// WrapUp tells the model, on the last request that Limits allow, to give a partial answer.
	WrapUp bool
	// CancelTasks cancels background tasks when the agent answers. By default it is given
	// their results and another turn.
	CancelTasks bool
	// RevealErrors shows the real text of errors to this agent's model and to those below it.
	RevealErrors bool
	// ToolDescriptions replaces those of the built-in tools, such as "task", by name.
	ToolDescriptions map[string]string

	plan *plan // see [NewPlan]
}

// Run runs the agent until it answers, fails or suspends. The result is never nil.
// Inside a tool, with the tool's context, the agent joins that tool's run.
func (a *Agent) Run(ctx context.Context, prompt string) (*Result, error) {
	return (&Runner{Agent: a}).Run(ctx, Input{Prompt: prompt})
}

// Start is like [Agent.Run], but returns a handle at once.
func (a *Agent) Start(ctx context.Context, prompt string) (*Run, error) {
	return (&Runner{Agent: a}).Start(ctx, Input{Prompt: prompt})
}

// Check reports, as one [*ConfigError], every setup mistake in the tree that can be found
// without asking a model. Each run does the same before it starts.
func (a *Agent) Check(ctx context.Context) error {
	_, release, err := compile(ctx, a, false)
	release()
	return err
}

// A Subagent is an agent, and the terms on which another delegates to it.
type Subagent struct {
	Agent *Agent
	// OnFailure is what the parent is told, as a failed result, if the subagent crashes.
	// By default it is told the kind of cause, and may try again.
	OnFailure string
	// Retries is the number of consecutive crashes that the parent tolerates. Zero means 2, and [None] means 0.
	Retries int
	// Crashes overrides the parent's setting.
	Crashes Crashes
	// Mode defaults to the choice of the parent's model.
	Mode Mode
	// MaxQuestions is how often each task may ask its parent. The default is never.
	MaxQuestions int
	// Limits computes the limits of one delegation, in place of the agent's own.
	Limits func(ctx context.Context, description string) (Limits, error)
}

// Improvise says what subagents that a model makes on the spot may have.
type Improvise struct {
	// Tools are those from which the model chooses for each.
	Tools []Tool
	// Models can be chosen by name. The default is the parent's model.
	Models map[string]chat.Model
	// Max is how many subagents a task may make. Zero means 10, and [None] means 0.
	Max int
	// GeneralPurpose adds a ready subagent, "general-purpose", that has all of Tools.
	GeneralPurpose bool
	// Limits and MaxQuestions hold for each task, as in [Agent] and [Subagent].
	Limits       Limits
	MaxQuestions int
}

// A Mode says whether a parent waits for a subagent.
type Mode string

// The modes.
const (
	Sync  Mode = "sync"  // the parent waits for the answer
	Async Mode = "async" // the subagent works in the background
)

// Crashes says what the crash of a sync subagent without OnFailure does to its parent.
type Crashes int

// The zero value inherits, and at the root is Contain.
const (
	Contain   Crashes = iota + 1 // the parent is told, and goes on
	Propagate                    // the parent ends with the same error
)

// A Budget bounds a whole run. Zero means the default, and [None] no bound.
type Budget struct {
	Limits
	// Depth is how many levels of subagents there may be. The default is 5.
	Depth int
	// Concurrency is how many tasks may be at work at once. The default is 64. The rest queue.
	Concurrency int
	// ParallelCalls is how many calls of one turn may run at once. The default is 64. The rest wait, in order.
	ParallelCalls int
}

// Backoff says how transient failures of models and tools are retried.
type Backoff struct {
	// Retries is how often a failed attempt is repeated. Zero means 5, and [None] means 0.
	Retries int
	// The delay starts at Delay and doubles up to MaxDelay, by default 1 s and 30 s. Each wait is
	// between half and all of it, or as long as the server asks.
	Delay, MaxDelay time.Duration
	// MaxRetryAfter is the longest wait that a server may ask for. Zero means 5 minutes, and [None] any.
	// A longer one counts as an exhausted quota.
	MaxRetryAfter time.Duration
	// Transient replaces the test for which of a model's errors are retried.
	Transient func(error) bool
}

// Prices are per million tokens, in dollars like those of the catalog. Those of the cache default to Input.
type Prices = chat.Prices

// Context holds the settings for compaction and tool search. What is unset is the parent's.
type Context struct {
	// Window is the model's context window in tokens, or less to compact sooner. It is inherited with
	// the model. The default is what the model knows of itself, or else what an overflow shows.
	Window int
	// NoCompact turns compaction off, for the agents below too. An overflow then ends the agent.
	NoCompact bool
	// Instructions say what a summary should hold, in place of the default.
	Instructions string
	// Model writes the summaries, without the agent's Settings. The default is the agent's model.
	Model chat.Model
	// Summarize, if set, writes them instead of any model. It is given the messages that are to be
	// dropped, as the model was sent them. The earlier summary is in an injected one at their start.
	Summarize func(ctx context.Context, messages []chat.Message) (string, error)
	// ToolSearch says when tools are held back until the model finds them with "search_tools".
	ToolSearch ToolSearch
}

// ToolSearch says when the tools of toolsets are held back. An agent's own are too, if it has more than 20.
type ToolSearch int

// The zero value inherits. At the root it holds tools back once their declarations pass a tenth of the window.
const (
	AlwaysSearch ToolSearch = iota + 1
	NeverSearch
)

// Hooks run before and after model requests and tool calls. Before hooks run parent first, and
// after hooks child first. A hook may return a signal, which means the same as from a tool.
//
// Tool hooks also run around a delegation, as a call of "task", whose result in the background is
// not the answer: AfterModel sees every answer. To wrap a model, wrap the Model.
type Hooks struct {
	// BeforeModel may change the request, replacing messages rather than editing them, or
	// return a reply that stands in for the model's. [Skip] gives the agent's answer.
	BeforeModel func(ctx context.Context, req *chat.Request) (*chat.Reply, error)
	// AfterModel may change the reply. [Retry] sends it back, and [Skip] gives the answer.
	AfterModel func(ctx context.Context, reply *chat.Reply) error
	// BeforeValidate sees the arguments even if they are invalid, and may replace call.Args.
	// Those that have one clear reading, such as "2" for an integer, are already mended.
	BeforeValidate func(ctx context.Context, call *Call) error
	// BeforeTool sees valid arguments, and may replace call.Args.
	BeforeTool func(ctx context.Context, call *Call) error
	// AfterTool may change the result of a body that succeeded.
	AfterTool func(ctx context.Context, call *Call, result *Content) error
	// OnToolError is given an error or panic of the body that would end the agent, other than
	// a setup or limit error. It returns a signal, or an error; nil leaves err as it is.
	OnToolError func(ctx context.Context, call *Call, err error) error
}
