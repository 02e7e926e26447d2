package agentfile

import (
	"encoding/json"
	"time"

	"github.com/errand-go/errand/internal/rule"
	"github.com/errand-go/errand/provider/catalog"
)

// These types are the format. Their json tags name the keys, for the decoder and for [Schema].

type agentSpec struct {
	place
	File         string `json:"file,omitempty" jsonschema:"for a subagent: the file, folder or glob to load it from; other keys here replace the file's"`
	Name         string `json:"name,omitempty" jsonschema:"up to 64 ASCII letters, digits, _ and -"`
	Description  string `json:"description,omitempty" jsonschema:"tells a parent when to delegate to this agent"`
	Instructions string `json:"instructions,omitempty" jsonschema:"the system prompt"`

	Model         string               `json:"model,omitempty" jsonschema:"PROVIDER:MODEL or an alias; a subagent's default is its parent's"`
	Fallback      list[string]         `json:"fallback,omitempty" jsonschema:"models to turn to when model is unavailable"`
	Models        map[string]modelSpec `json:"models,omitempty" jsonschema:"aliases for models, and what is known of them, here and in every agent below"`
	Settings      settingsSpec         `json:"settings,omitzero"`
	Prices        pricesSpec           `json:"prices,omitzero" jsonschema:"per million tokens, in place of the catalog's"`
	Context       contextSpec          `json:"context,omitzero" jsonschema:"for compaction and tool search; what is unset is the parent's"`
	Output        object               `json:"output,omitempty" jsonschema:"the JSON Schema of the answer"`
	OutputRetries count                `json:"output_retries,omitempty" jsonschema:"how many unusable answers in a row are sent back; 2 by default"`

	Tools     []toolSpec            `json:"tools,omitempty"`
	MCP       map[string]serverSpec `json:"mcp,omitempty" jsonschema:"MCP servers, by name"`
	Subagents list[agentSpec]       `json:"subagents,omitempty"`
	Improvise improviseSpec         `json:"improvise,omitzero" jsonschema:"lets the model make subagents on the spot"`

	Skills              list[string] `json:"skills,omitempty" jsonschema:"folders of Agent Skills, or names of the parent's skills"`
	ProjectInstructions *bool        `json:"project_instructions,omitempty" jsonschema:"give this agent, and those below it, the root folder's AGENTS.md or else CLAUDE.md, and those of the folders that they touch"`

	Permissions permissionsSpec `json:"permissions,omitzero" jsonschema:"what this agent, and those below it, may do unasked"`
	Notify      list[string]    `json:"notify,omitempty" jsonschema:"a program and its arguments, run for each parked call with the call as JSON on standard input"`

	Limits         limitsSpec `json:"limits,omitzero" jsonschema:"for each run or task of this agent"`
	Budget         budgetSpec `json:"budget,omitzero" jsonschema:"for the whole tree; only on the root"`
	Timeout        duration   `json:"timeout,omitempty" jsonschema:"for each run or task of this agent"`
	Retry          retrySpec  `json:"retry,omitzero" jsonschema:"for transient failures; what is unset is the parent's"`
	MaxResultBytes bound      `json:"max_result_bytes,omitempty" jsonschema:"how much of one result the model sees; 100000 by default"`
	MaxTurnBytes   bound      `json:"max_turn_bytes,omitempty" jsonschema:"how much of a turn's results the model sees; 400000 by default"`

	ContainErrors      *bool             `json:"contain_errors,omitempty" jsonschema:"whether a parent outlives this subagent's crash; on the root, the default for every subagent"`
	ContainErrorsBelow *bool             `json:"contain_errors_below,omitempty" jsonschema:"for a subagent: the default of contain_errors for those below it"`
	WrapUp             bool              `json:"wrap_up,omitempty" jsonschema:"ask for a partial answer on the last request that limits allow"`
	CancelTasks        bool              `json:"cancel_tasks,omitempty" jsonschema:"cancel background tasks when the agent answers"`
	RevealErrors       bool              `json:"reveal_errors,omitempty" jsonschema:"show the real text of errors to this model and those below it"`
	ToolDescriptions   map[string]string `json:"tool_descriptions,omitempty" jsonschema:"new descriptions for task and the other delegation tools"`

	OnFailure    string `json:"on_failure,omitempty" jsonschema:"what the parent is told if this subagent crashes"`
	Retries      count  `json:"retries,omitempty" jsonschema:"on how many turns in a row this subagent may crash without ending its parent; 2 by default"`
	Mode         mode   `json:"mode,omitempty" jsonschema:"whether the parent waits for this subagent; by default its model chooses"`
	MaxQuestions uint32 `json:"max_questions,omitempty" jsonschema:"how often each task may ask its parent"`

	// These come only from Markdown files.
	markdown    bool
	inherit     bool      // it has its parent's tools
	readOnly    bool      // it may have only the tools that read files
	denied      []string  // patterns of the tools that it must not have
	deniedCalls rule.List // of the tools that it has
}

type modelSpec struct {
	place
	Model     string            `json:"model,omitempty" jsonschema:"PROVIDER:MODEL; by default the alias itself"`
	Base      string            `json:"base,omitempty" jsonschema:"the PROVIDER:MODEL in the catalog that this one is, or none"`
	Window    uint32            `json:"window,omitempty" jsonschema:"tokens of a request and its reply together"`
	MaxOutput uint32            `json:"max_output,omitempty" jsonschema:"tokens of a reply"`
	Prices    pricesSpec        `json:"prices,omitzero" jsonschema:"dollars per million tokens"`
	Efforts   list[effort]      `json:"efforts,omitempty" jsonschema:"the settings of reasoning that it takes"`
	Headers   map[string]string `json:"headers,omitempty" jsonschema:"added to every request"`
}

type contextSpec struct {
	place
	Window       uint32 `json:"window,omitempty" jsonschema:"tokens; by default the catalog's figure, or what an overflow shows"`
	Compact      *bool  `json:"compact,omitempty" jsonschema:"false turns compaction off, here and in every agent below"`
	Model        string `json:"model,omitempty" jsonschema:"the model that writes summaries; by default the agent's"`
	Instructions string `json:"instructions,omitempty" jsonschema:"what a summary should hold"`
	ToolSearch   *bool  `json:"tool_search,omitempty" jsonschema:"whether MCP tools are held back until the model searches for them; by default, once they pass a tenth of the window"`
}

type settingsSpec struct {
	place
	MaxTokens   uint32       `json:"max_tokens,omitempty"`
	Temperature *float64     `json:"temperature,omitempty"`
	TopP        *float64     `json:"top_p,omitempty"`
	Stop        list[string] `json:"stop,omitempty"`
	Reasoning   effort       `json:"reasoning,omitempty"`
	Extra       object       `json:"extra,omitempty" jsonschema:"members to add to the provider's request body"`
}

type pricesSpec struct {
	place
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cache_read,omitempty"`
	CacheWrite float64 `json:"cache_write,omitempty"`
}

type permissionsSpec struct {
	place
	Allow   list[string] `json:"allow,omitempty" jsonschema:"rules such as shell(go test *), for calls that need no approval"`
	Ask     list[string] `json:"ask,omitempty" jsonschema:"rules for calls that wait for a person, whatever allows them"`
	Deny    list[string] `json:"deny,omitempty" jsonschema:"rules for calls that never run"`
	Repeats repeats      `json:"repeats,omitempty" jsonschema:"what becomes of a call that would repeat one whose effect is unknown; ask by default"`
}

type limitsSpec struct {
	place
	Requests     bound    `json:"requests,omitempty"`
	ToolCalls    bound    `json:"tool_calls,omitempty"`
	InputTokens  bound    `json:"input_tokens,omitempty"`
	OutputTokens bound    `json:"output_tokens,omitempty"`
	TotalTokens  bound    `json:"total_tokens,omitempty"`
	Cost         positive `json:"cost,omitempty" jsonschema:"in dollars, or the currency of prices"`
}

type budgetSpec struct {
	limitsSpec
	Depth         bound `json:"depth,omitempty" jsonschema:"levels of subagents; 5 by default"`
	Concurrency   bound `json:"concurrency,omitempty" jsonschema:"tasks at work at once; 64 by default"`
	ParallelCalls bound `json:"parallel_calls,omitempty" jsonschema:"calls of one turn that run at once; 64 by default"`
}

type retrySpec struct {
	place
	Retries       count    `json:"retries,omitempty" jsonschema:"5 by default"`
	Delay         duration `json:"delay,omitempty" jsonschema:"the first delay, which doubles; 1s by default"`
	MaxDelay      duration `json:"max_delay,omitempty" jsonschema:"30s by default"`
	MaxRetryAfter duration `json:"max_retry_after,omitempty" jsonschema:"a server that asks for a longer wait counts as out of quota; 5m by default"`
}

type improviseSpec struct {
	place
	Tools          []toolSpec   `json:"tools,omitempty" jsonschema:"what a made subagent may be given"`
	Models         list[string] `json:"models,omitempty" jsonschema:"the models, or aliases, that it may be given"`
	Max            count        `json:"max,omitempty" jsonschema:"how many a task may make; 10 by default"`
	GeneralPurpose bool         `json:"general_purpose,omitempty" jsonschema:"add a ready subagent that has all of tools"`
	Limits         limitsSpec   `json:"limits,omitzero"`
	MaxQuestions   uint32       `json:"max_questions,omitempty"`
}

type toolSpec struct {
	place
	Name        string            `json:"name" jsonschema:"alone: read, glob, grep, write, edit, shell, fetch or a tool of the parent"`
	Description string            `json:"description,omitempty"`
	Parameters  object            `json:"parameters,omitempty" jsonschema:"the JSON Schema of the arguments"`
	Command     []string          `json:"command,omitempty" jsonschema:"the program and its arguments, in which {{name}} stands for a parameter"`
	Env         map[string]string `json:"env,omitempty" jsonschema:"added to the basic environment of a command or shell"`
	Deferred    bool              `json:"deferred,omitempty" jsonschema:"the result comes from outside the run"`
	Approval    *bool             `json:"approval,omitempty" jsonschema:"every call waits for a person"`
	Idempotent  *bool             `json:"idempotent,omitempty" jsonschema:"a call can be run again without harm"`
	Timeout     duration          `json:"timeout,omitempty" jsonschema:"for each attempt"`
	Sandbox     sandboxSpec       `json:"sandbox,omitzero" jsonschema:"for shell: run commands unasked in a sandbox, here and in the agents below"`
	policySpec

	only []string // from a Markdown file: the patterns of the calls that it is limited to
}

type sandboxSpec struct {
	place
	Write    list[string] `json:"write,omitempty" jsonschema:"more places to write in: absolute, from ~/ or relative to the root"`
	Read     list[string] `json:"read,omitempty" jsonschema:"places to read that would be hidden"`
	ReadOnly list[string] `json:"read_only,omitempty" jsonschema:"more places not to write in"`
	Hide     list[string] `json:"hide,omitempty" jsonschema:"more places not to read"`
	Network  bool         `json:"network,omitempty" jsonschema:"reach all that the host can"`
	Sockets  bool         `json:"sockets,omitempty" jsonschema:"use Unix sockets, and so every service that listens on one"`

	off bool
}

// policySpec is what a tool, and all the tools of a server, can have alike.
type policySpec struct {
	Expiry       duration  `json:"expiry,omitempty" jsonschema:"how long a call waits for approval or for its result"`
	Alone        *bool     `json:"alone,omitempty" jsonschema:"no other tool of the agent runs at the same time"`
	Retries      count     `json:"retries,omitempty" jsonschema:"on how many turns in a row the model may correct a call; 2 by default"`
	OnExhausted  exhausted `json:"on_exhausted,omitempty" jsonschema:"when retries are spent, fail reports the call as failed, and error ends the agent"`
	DisableAfter bound     `json:"disable_after,omitempty" jsonschema:"failures in a row after which the tool is turned off"`
}

type (
	list[T any] []T             // of which a single item needs no brackets
	selection   []string        // true stands for "*"
	object      json.RawMessage // any mapping, with its keys in order
	count       int             // 0 is stored as errand.None
	bound       int             // more than 0, or "none", which is stored as errand.None
	positive    float64
	duration    time.Duration // more than 0

	mode      string
	effort    string
	exhausted string
	onError   string
	repeats   string
)

// An enum is a string with a fixed set of values.
type enum interface{ values() []string }

func (mode) values() []string      { return []string{"sync", "async"} }
func (effort) values() []string    { return catalog.Efforts }
func (exhausted) values() []string { return []string{"error", "fail"} }
func (repeats) values() []string   { return []string{"ask", "deny"} }
func (onError) values() []string   { return []string{"retry", "failed", "error"} }
