// Package journal is the record of a run: its events, the orders that reach it from
// outside, and the [Store] that keeps both.
//
// The same events are what a store keeps, what callers iterate, and what every view
// of a run is built from. They hold real errors and whole results, so they are for
// the program and its operator, not for its end users.
package journal

import (
	"encoding/json"
	"time"

	"github.com/errand-go/errand/chat"
)

// Version is the format of the events that this package writes, and the newest it reads.
const Version = 2

// Root is the id of the task that the root agent runs.
const Root = "root"

// Function is the id of the one call that a plan's task makes, which is that of its Go function.
const Function = "func"

// A Kind says what an [Event] reports, and so which of its fields are set.
type Kind string

// The kinds of event, each with the fields that it sets.
const (
	RunStarted     Kind = "run_started"      // Run, Trace
	RunResumed     Kind = "run_resumed"      // Trace; a process has taken the run up
	RunQueued      Kind = "run_queued"       // it waits for an engine's worker
	RunOrphaned    Kind = "run_orphaned"     // its owner was found dead, and nobody has taken it up
	RunStopping    Kind = "run_stopping"     // Failure, and the Task that met it, if one did
	RunEnded       Kind = "run_ended"        // Status; Failure unless it completed or is suspended
	RunHandingOver Kind = "run_handing_over" // Task; its open calls are passing to the next turn
	RunHandedOver  Kind = "run_handed_over"  // Task, Next; that turn has them
	RunForked      Kind = "run_forked"       // the events so far are a copy of another run's: see [RunStart.Fork]
	TurnGivenUp    Kind = "turn_given_up"    // it failed or was cancelled; what it took over from an earlier turn goes on
	LetterRead     Kind = "letter_read"      // Letter; Text if refused; Task, Call, Result and Ran of a late result

	TaskStarted  Kind = "task_started"  // Task, Start; again with the same id when a task is continued
	TaskPrepared Kind = "task_prepared" // Task, Text (computed instructions), Limits
	TaskChanged  Kind = "task_changed"  // Task, Status; Spent
	TaskTold     Kind = "task_told"     // Task, Text for its next request, Injected, Reported
	TaskEnding   Kind = "task_ending"   // Task, Status, Force, Failure, Ordered
	TaskEnded    Kind = "task_ended"    // Task, Status, Failure, Relayed
	TaskReopened Kind = "task_reopened" // Task, Retried: it had ended, and goes on from the step that failed
	RetryAsked   Kind = "retry_asked"   // Task: a plan, whose failures are to be tried again

	Requested      Kind = "requested"       // Task, Last, Sent; once for each attempt
	RequestChanged Kind = "request_changed" // Task, Sent: what hooks made of that request
	PieceStored    Kind = "piece_stored"    // Piece
	ToolsAdded     Kind = "tools_added"     // Added
	RequestFailed  Kind = "request_failed"  // Task, Failure, Retry, Answered, Reply (usage); drop its streamed text
	Replied        Kind = "replied"         // Task, Reply; Failure if it is unusable; Text if only that is the answer
	Streamed       Kind = "streamed"        // Task, Delta; never stored

	CompactionAsked  Kind = "compaction_asked"  // Task
	SummaryRequested Kind = "summary_requested" // Task, Sent; once for each attempt at each part
	Summarized       Kind = "summarized"        // Task, Reply (usage), and Text or Failure; Retry or Overflow to ask again
	Compacted        Kind = "compacted"         // Task, Compaction; Failure if its summary failed

	Granted        Kind = "granted"         // Grant
	GrantWithdrawn Kind = "grant_withdrawn" // Grant

	CallNested   Kind = "call_nested"   // Task, Call, Nested
	CallCarried  Kind = "call_carried"  // Task, Call, Nested (tool and arguments), Origin
	CallStarted  Kind = "call_started"  // Task, Call, Waived; once for each attempt
	CallRetrying Kind = "call_retrying" // Task, Call, Failure, Retry
	CallWaiting  Kind = "call_waiting"  // Task, Call, Wait
	CallParked   Kind = "call_parked"   // Task, Call, Pending, Untold, Ran
	CallNotified Kind = "call_notified" // Task, Call: the host has been told that it is parked
	CallDecided  Kind = "call_decided"  // Task, Call, Decision
	CallSettled  Kind = "call_settled"  // Task, Call, Result, Public, Effect, Notes, Reported, Ran; Failure is the real cause
	CallReopened Kind = "call_reopened" // Task, Call, Retried: it did not succeed, and is made again
)

// Restarts reports whether the run goes on from the event after a time in which it stood still.
// In format 1 all three such kinds were written as RunResumed.
func (k Kind) Restarts() bool { return k == RunResumed || k == RunQueued || k == RunOrphaned }

// An Event is one thing that became true in a run. It must not be changed.
type Event struct {
	// Seq is the event's position in its run, from 1. A Streamed event has that of the event before it.
	Seq  int       `json:"seq"`
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	Task string    `json:"task,omitempty"`
	// Call is the id of a call in the task's history, or of a call nested in one.
	Call   string `json:"call,omitempty"`
	Status Status `json:"status,omitempty"`
	Text   string `json:"text,omitempty"`
	// Public is what end users may be shown in place of Result.Text, if that holds a real error.
	Public string `json:"public,omitempty"`
	Trace  string `json:"trace,omitempty"` // see [Trace.Link]
	Letter string `json:"letter,omitempty"`
	Next   string `json:"next,omitempty"` // the id of a run
	// Origin marks a copy of an earlier turn's event, about a call or task that this one has taken over.
	// It is no news, and what it spent does not count again.
	Origin *Origin `json:"origin,omitempty"`
	Force  Force   `json:"force,omitzero"`
	// Last marks a request that tells the agent to wrap up.
	Last bool `json:"last,omitzero"`
	// Answered marks a request that failed after the model had replied, so that to ask again counts as a new one.
	Answered bool `json:"answered,omitzero"`
	// Overruled marks a reply that an AfterModel hook did not let pass, or that it changed when a hook had given it.
	Overruled bool `json:"overruled,omitzero"`
	// Waived marks an attempt whose body may run unasked although its tool needs approval, since a rule may allow it.
	Waived bool `json:"waived,omitzero"`
	// Ran marks a call whose tool has done work that must not be repeated, though its result is deferred or no success.
	Ran bool `json:"ran,omitzero"`
	// Retried marks the reopening of a task or call whose failure had counted. It no longer does: see [Event.IsFailure].
	Retried bool `json:"retried,omitzero"`
	// Untold marks a parked call of which a host is to be told, and the end of a session that could not do that.
	Untold bool `json:"untold,omitzero"`
	// Lasting marks a failure that would have ended the run, but for the calls that it took over. It is no outage.
	Lasting bool `json:"lasting,omitzero"`
	// Injected marks a Text that errand wrote, and not a user or a parent.
	Injected bool `json:"injected,omitzero"`
	// Ordered marks a cancellation that was asked for this very task.
	Ordered bool `json:"ordered,omitzero"`
	// Relayed marks a failure that a task passes on: a subagent's, or in a plan that of an agent or a call.
	Relayed bool `json:"relayed,omitzero"`
	// Reported lists the tasks whose end or question the model is now being told.
	Reported []string `json:"reported,omitempty"`

	Run      *RunStart    `json:"run,omitempty"`
	Start    *TaskStart   `json:"start,omitempty"`
	Limits   *Limits      `json:"limits,omitempty"`
	Reply    *chat.Reply  `json:"reply,omitempty"`
	Delta    *chat.Delta  `json:"-"`
	Retry    *Retry       `json:"retry,omitempty"`
	Nested   *Nested      `json:"nested,omitempty"`
	Wait     *Wait        `json:"wait,omitempty"`
	Pending  *Pending     `json:"pending,omitempty"`
	Decision *Decision    `json:"decision,omitempty"`
	Result   *chat.Result `json:"result,omitempty"`
	Effect   *Effect      `json:"effect,omitempty"`
	Failure  *Failure     `json:"failure,omitempty"`
	// Spent is the usage of agents that the task's model hooks ran.
	Spent *chat.Usage `json:"spent,omitempty"`
	Sent  *Sent       `json:"sent,omitempty"`
	Piece *Piece      `json:"piece,omitempty"`
	// NoFiles is set on a request that failed for a file, and is sent again without the files of these messages.
	// Its positions count as those of a [Compaction].
	NoFiles    *Span       `json:"no_files,omitempty"`
	Overflow   *Overflow   `json:"overflow,omitempty"`
	Compaction *Compaction `json:"compaction,omitempty"`
	Grant      *Grant      `json:"grant,omitempty"`
	// Added are offered from now on to each agent that has their toolset.
	Added []AddedTool `json:"added,omitempty"`
	// Notes are what a call's tool noted for the later calls of its task.
	Notes map[string]string `json:"notes,omitempty"`
	// Causes are what happened since the event before, in order, as far as a replay could not tell that otherwise.
	Causes []EventCause `json:"causes,omitempty"`
}

// An EventCause is something that happened in a run and has no event of its own, such as the end of a commit.
type EventCause struct {
	Kind CauseKind `json:"kind"`
	Task string    `json:"task,omitempty"`
	Call string    `json:"call,omitempty"`
	Name string    `json:"name,omitempty"` // of a tool, an agent or a map
}

// A CauseKind says what happened. Only a replay needs to know the kinds, which docs/journal.md lists.
type CauseKind string

// InHistory reports whether the later turns of a conversation need the event. They need the root
// agent's, but of its subagents only how they began and ended.
func (e *Event) InHistory() bool {
	switch e.Kind {
	case RunStarted, PieceStored, TaskEnded, TaskReopened:
		return true
	case TaskStarted:
		return e.Task == Root || e.Start != nil && e.Start.Parent == Root
	}
	return e.Task == Root
}

// IsFailure reports whether the event is the one that counts for a failure: a failed call or task, a call cut off
// with its effect unknown, or an error that stopped the run. Retries and cancellations are not failures.
func (e *Event) IsFailure() bool {
	switch {
	case e.Origin != nil: // it counts in its own turn
		return false
	case e.Kind == RunStopping:
		return e.Failure != nil && e.Failure.Kind != Departure
	case e.Kind == TaskEnded:
		return e.Status == Failed && !e.Relayed
	case e.Kind != CallSettled || e.Result == nil:
		return false
	case e.Result.Outcome == chat.Interrupted:
		return e.Effect != nil && e.Effect.Unknown != "" && !e.Effect.Cancelled
	}
	// A call with a real error behind it ends or reports a task, which counts instead.
	return e.Result.Outcome == chat.Failed && e.Failure == nil
}

// Tokens returns the tokens, and their cost, that the event adds to its run's usage.
func (e *Event) Tokens() chat.Usage {
	var u chat.Usage
	if e.Reply != nil {
		u = e.Reply.Usage
	} else if e.Spent != nil {
		u = *e.Spent
	}
	u.Requests, u.ToolCalls = 0, 0
	return u
}

// A Status is the state of a run or of a task.
type Status string

// A run is Running, Suspended, Completed, Failed or Cancelled. A task is anything but Suspended.
const (
	Queued    Status = "pending" // waiting for its turn to work
	Running   Status = "running"
	Retrying  Status = "retrying"           // waiting to send a failed request again
	Asking    Status = "waiting_for_answer" // from its parent
	Deferred  Status = "deferred"           // held up by parked calls, its own or below it
	Suspended Status = "suspended"
	Completed Status = "completed"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Force is how much of its work in flight an ending task gives up.
type Force int

// The degrees of force.
const (
	Soft Force = iota + 1 // none
	Firm                  // its model request and its idempotent calls
	Hard                  // all
)

// RunStart opens a journal.
type RunStart struct {
	Version      int    `json:"version"`
	ID           string `json:"id"`
	Conversation string `json:"conversation,omitempty"`
	Turn         int    `json:"turn,omitzero"`
	// Previous is the run in the same store whose history this one goes on from. That history is not repeated here.
	Previous string `json:"previous,omitempty"`
	// Reads is how many turns, back from Previous, hold what the model can be sent. Zero means all.
	Reads  int               `json:"reads,omitzero"`
	Agent  string            `json:"agent"`
	Prompt string            `json:"prompt,omitempty"` // its beginning, for lists
	Labels map[string]string `json:"labels,omitempty"`
	Seed   uint64            `json:"seed,string"` // of ids and jitter
	// Nonce keeps the run's idempotency keys apart from those of any other run that has had its id.
	Nonce   string   `json:"nonce,omitempty"`
	Earlier *Earlier `json:"earlier,omitempty"`
	Fork    *Fork    `json:"fork,omitempty"`
	// Guarded are tools that the original of a fork may have used. Unless one is idempotent, each call needs approval.
	// An entry "a/b" says that b was nested in a, whose approval then covers it.
	Guarded []string `json:"guarded,omitempty"`
}

// A Fork says which run another began as a copy of.
type Fork struct {
	Run string `json:"run"`
	// Step is where the two part. It is zero in the copy of an earlier turn, which a fork has of each.
	Step   int `json:"step,omitzero"`
	Copied int `json:"copied"` // how many events
}

// An Origin is the run in which something first happened. A call's idempotency key is always that run's.
type Origin struct {
	Run   string `json:"run"`
	Nonce string `json:"nonce,omitempty"`
}

// Earlier is what a run takes over, besides the history, from the run that it continues.
type Earlier struct {
	Run            string   `json:"run"`
	Tasks          []Task   `json:"tasks,omitempty"`  // copies of the root's, unless [RunStart.Previous] is set
	UnknownEffects []string `json:"doubts,omitempty"` // identify the calls whose effect is unknown
	Grants         []Grant  `json:"grants,omitempty"`
	// Notes are those of the root and of Tasks, by task, unless [RunStart.Previous] is set.
	Notes map[string]map[string]string `json:"notes,omitempty"`
	Views map[string]View              `json:"views,omitempty"` // of their histories, likewise
}

// TaskStart begins or continues a task.
type TaskStart struct {
	Agent  string `json:"agent"`
	Parent string `json:"parent,omitempty"`
	// Call is the parent's call that started the task.
	Call       string `json:"call,omitempty"`
	Background bool   `json:"background,omitzero"`
	// Earlier says that the task is one of an earlier turn, where its history so far is.
	Earlier bool `json:"earlier,omitzero"`
	// Key is set for an agent that the tool of Call ran itself. It identifies its input.
	Key  string `json:"key,omitempty"`
	Made *Made  `json:"made,omitempty"`
	// Item is set for an item of a plan's map, to its place there, from 1.
	Item int32 `json:"item,omitzero"`
	// Messages are added to the task's history. For a subagent, this is its description.
	Messages []chat.Message `json:"messages"`
}

// Made defines a subagent that a model made on the spot.
type Made struct {
	Instructions string   `json:"instructions"`
	Tools        []string `json:"tools,omitempty"`
	Model        string   `json:"model,omitempty"`
}

// Limits bound what may be spent. A negative field sets no bound. Zero means the default:
// for Requests 50 a task and 1,000 a tree, and for the rest no bound.
type Limits struct {
	Requests     int     `json:"requests,omitzero"`
	ToolCalls    int     `json:"tool_calls,omitzero"`
	InputTokens  int     `json:"input_tokens,omitzero"`
	OutputTokens int     `json:"output_tokens,omitzero"`
	TotalTokens  int     `json:"total_tokens,omitzero"`
	Cost         float64 `json:"cost,omitzero"` // needs prices
}

// Retry says when a failed step is tried again.
type Retry struct {
	At   time.Time `json:"at"`
	Free bool      `json:"free,omitzero"` // the failure cost no attempt
}

// Nested is a raw call that a tool made.
type Nested struct {
	In   string          `json:"in"` // the call whose tool made it
	Key  string          `json:"key"`
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args"`
}

// Wait says what a call is waiting for. It has one of Task, Question, Tasks and Nested.
// It is errand's own record, which a store keeps but need not understand.
type Wait struct {
	Task     string     `json:"task,omitempty"`     // the end of this task, or its question
	Question string     `json:"question,omitempty"` // the parent's answer
	Tasks    *TasksWait `json:"tasks,omitempty"`
	Nested   bool       `json:"nested,omitzero"` // decisions on calls nested in it
}

// TasksWait is a wait for background tasks.
type TasksWait struct {
	IDs     []string `json:"ids,omitempty"` // none means all
	Any     bool     `json:"any,omitzero"`
	Seconds float64  `json:"seconds,omitzero"`
}

// Effect is what a settled call changes besides the history.
// It is errand's own record, which a store keeps but need not understand.
type Effect struct {
	// Retry marks a request to correct the call.
	Retry bool `json:"retry,omitzero"`
	// Budget names the retry budget that the call spends or resets, if not its tool's.
	Budget string `json:"budget,omitempty"`
	// Disable turns the tool off for the rest of the task.
	Disable bool `json:"disable,omitzero"`
	// Repeat identifies a failure together with its call.
	Repeat string `json:"repeat,omitempty"`
	// Unknown identifies a call whose effect is unknown, which needs approval to be made again.
	Unknown string `json:"doubt,omitempty"`
	// Cancelled says that its effect is unknown because its task was ending.
	Cancelled bool `json:"cancelled,omitzero"`
	// RanAs identifies that call by the arguments that it ran with, if a person or a hook changed them.
	RanAs string `json:"ran_as,omitempty"`
	// Resolves identifies the call of unknown effect that this one has made good.
	Resolves string `json:"resolves,omitempty"`
	// TimedOut says that the call had outlasted its tool's timeout.
	TimedOut bool `json:"timed_out,omitzero"`
	// Early says that the call's checks, hooks or rules gave its result, and its body did not run.
	Early bool `json:"early,omitzero"`
	// Hooked identifies the arguments that its body got, if hooks changed them. They may hold secrets.
	Hooked string `json:"hooked,omitempty"`
}

// A Task describes the work of one agent in a run, as the events so far leave it.
type Task struct {
	ID          string     `json:"id"`
	Agent       string     `json:"agent"`
	Path        string     `json:"path"`             // the agents from the root down, as "lead/payer"
	Parent      string     `json:"parent,omitempty"` // a task's id, or [Root]
	Description string     `json:"description,omitempty"`
	Background  bool       `json:"background,omitzero"`
	Item        int32      `json:"item,omitzero"` // its place in a plan's map, from 1, if it is an item
	Status      Status     `json:"status"`
	Output      string     `json:"output,omitempty"`
	Partial     bool       `json:"partial,omitzero"` // Output was given when told to wrap up
	Failure     *Failure   `json:"failure,omitempty"`
	Question    string     `json:"question,omitempty"` // to its parent, unanswered
	Pending     []Pending  `json:"pending,omitempty"`  // its own parked calls
	Usage       chat.Usage `json:"usage,omitzero"`     // its own, without its subagents'
	Attempts    int        `json:"attempts,omitzero"`  // model requests sent, retries included
	Created     time.Time  `json:"created"`
	Started     time.Time  `json:"started,omitzero"`
	Ended       time.Time  `json:"ended,omitzero"`

	Made     *Made          `json:"made,omitempty"`
	Messages []chat.Message `json:"messages,omitempty"`
}
