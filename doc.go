// Package errand runs LLM agents that hand work to subagents, and sends every failure to
// the one party that can act on it: a failed tool to the model, a crashed subagent to its
// parent, an approval to a person, and a setup mistake or a spent budget to the caller.
//
// # Agents and tools
//
// An [Agent] is a plain struct, and [NewTool] turns a Go function into a [Tool].
// [Agent.Run] runs one to its answer. A [Runner] adds a store, streaming and a history,
// and [Run] is the handle on a run that is under way.
//
// # Signals
//
// A tool says what should happen by the error that it returns: [Fail], [Retry], [Transient],
// [NeedApproval], [Defer] or [Skip]. Any other error ends its agent, and its text is kept from
// every model.
//
// # How a run ends
//
// A run always returns a [Result]. Its error is nil, a [*Suspended] that can be resumed, or
// a failure in which [errors.As] finds a [*ConfigError], a [*LimitError] or the original error.
package errand

import "github.com/errand-go/errand/journal"

// These types are shared with package journal, which documents them.
type (
	// An Event is one thing that became true in a run.
	Event = journal.Event
	// A Task describes one delegation.
	Task = journal.Task
	// Pending is a call that waits for approval, for a result or for an answer.
	Pending = journal.Pending
	// A Decision settles a Pending call. See [Approve], [Deny] and [Supply].
	Decision = journal.Decision
	// Limits bound requests, tool calls, tokens and cost.
	Limits = journal.Limits
	// A Failure is an error that ended a run or a task, with where it was met.
	Failure = journal.Failure
)

// None stands for no retries, or for no limit, in a setting whose zero value means the default.
const None = -1
