package journal

import (
	"encoding/json"
	"time"

	"github.com/errand-go/errand/chat"
)

// A PendingKind says what a parked call waits for.
type PendingKind string

// The kinds of parked call.
const (
	NeedsApproval PendingKind = "approval" // decided with Approve or Deny; see also [Pending.Repeat]
	NeedsResult   PendingKind = "deferred" // decided with Supply, Fail or Correct
	NeedsAnswer   PendingKind = "question" // decided with Supply or Deny; see [Pending.Question]
)

// A Question is what a tool asks a person in the middle of its work.
type Question struct {
	// From says who asks, if not the tool itself, as `MCP server "tracker"`.
	From    string `json:"from,omitempty"`
	Message string `json:"message"`
	// Schema is the JSON Schema of the answer, which is an object. Without one, the answer is {}, for yes.
	Schema json.RawMessage `json:"schema,omitempty"`
	// URL is a page where the person is asked to do something before they answer.
	URL string `json:"url,omitempty"`
	// State is the tool's own. It is journaled, and comes back with the answer.
	State string `json:"state,omitempty"`
}

// Pending is a parked call.
type Pending struct {
	// ID names it in a [Decision]. A call that parks again gets a new one.
	ID       string          `json:"id"`
	Kind     PendingKind     `json:"kind"`
	Agent    string          `json:"agent"` // a path, as "lead/payer"
	Task     string          `json:"task"`
	Call     string          `json:"call"`
	Tool     string          `json:"tool"`
	Args     json.RawMessage `json:"args"` // exactly what the tool will get
	Metadata json.RawMessage `json:"metadata,omitempty"`
	// Reasons has each party that asks for approval. Metadata is that of the first to give any.
	Reasons []Reason `json:"reasons,omitempty"`
	Preview *Preview `json:"preview,omitempty"`
	// Rule is the narrowest rule that names the call, which [Decision.Always] grants.
	// It is empty if no grant could answer it.
	Rule string `json:"rule,omitempty"`
	// AddedLabels are those that its agent has beyond the run's, as one that a tool runs may.
	AddedLabels map[string]string `json:"added_labels,omitempty"`
	// Subject is what rules and grants are matched against, if that is not just Args.
	Subject *Subject `json:"subject,omitempty"`
	// Note says why the call is asked about again, or that it is a Repeat.
	Note string `json:"note,omitempty"`
	// Repeat says that the same call was interrupted earlier, with its effect unknown.
	// If it did happen, Supply gives its result in place of an approval.
	Repeat  bool      `json:"repeat,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Question is set for NeedsAnswer.
	Question *Question `json:"question,omitempty"`
	// Live says that a running tool waits for the answer. The run does not suspend meanwhile, and
	// the question does not outlast its process.
	Live bool `json:"live,omitzero"`
}

// Expired reports whether it is too late to decide the call, which its run will deny or, if it is deferred, fail.
func (p Pending) Expired(now time.Time) bool { return !p.Expires.IsZero() && !now.Before(p.Expires) }

// A Verdict is what was decided about a parked call.
type Verdict string

// The verdicts.
const (
	Approve  Verdict = "approve"  // run it, with Args if they are set
	Deny     Verdict = "deny"     // do not run it; Text is the reason
	Supply   Verdict = "supply"   // Text is its result, or the answer to its question
	Fail     Verdict = "fail"     // it failed; Text is the message
	Correct  Verdict = "correct"  // the model should correct the call; Text is the message
	Withdraw Verdict = "withdraw" // its task ended first; only the run itself decides this
	Carry    Verdict = "carry"    // it waits on in the conversation's next turn; likewise
)

// A Decision settles one [Pending] call, once.
type Decision struct {
	ID      string          `json:"id"`
	Verdict Verdict         `json:"verdict"`
	Text    string          `json:"text,omitempty"`
	Args    json.RawMessage `json:"args,omitempty"`    // edited arguments, validated again
	Details json.RawMessage `json:"details,omitempty"` // of a failure
	Files   []chat.File     `json:"files,omitempty"`   // of a result
	By      string          `json:"by,omitempty"`      // who decided, for the journal
	// Always makes an approval a [Grant] too: of Rule, which must name the call, or else of [Pending.Rule].
	Always bool   `json:"always,omitzero"`
	Rule   string `json:"rule,omitempty"`
	// Grant is set by the run, on an approval that a grant has given.
	Grant string `json:"grant,omitempty"`
}

// An Order reaches a run from outside. It has one of Decisions, Message, Cancel, Compact, Withdraw and Supersede.
type Order struct {
	// Decisions apply all together or not at all.
	Decisions []Decision `json:"decisions,omitempty"`
	// Task is what Message, Cancel or Compact is for.
	Task    string `json:"task,omitempty"`
	Message string `json:"message,omitempty"`
	Cancel  Force  `json:"cancel,omitzero"`
	// Compact has the task's history compacted before its next request.
	Compact bool `json:"compact,omitzero"`
	// Withdraw is the ID of a grant to end.
	Withdraw string `json:"withdraw,omitempty"`
	// Supersede ends a run that another is about to continue: its parked calls are denied.
	Supersede bool `json:"supersede,omitzero"`
}

// A Letter carries an order to the process that owns a run. The owner answers with a
// [LetterRead] event, in the same append as the order's effects.
type Letter struct {
	ID    string `json:"id"`
	Order Order  `json:"order"`
	// Report, in place of an order, is how a step ended that an engine ran on another worker.
	// Only that engine reads it.
	Report []byte `json:"report,omitempty"`
	// Late, in place of an order, comes from a process that lost the run.
	Late *LateResult `json:"late,omitempty"`
}

// A LateResult is how a call came out that its process finished, but could no longer record.
type LateResult struct {
	Task    string      `json:"task"`
	Call    string      `json:"call"`
	Attempt int         `json:"attempt"`
	Result  chat.Result `json:"result"`
	Ran     bool        `json:"ran,omitzero"`      // as in [Event]
	Retry   bool        `json:"retry,omitzero"`    // the model should correct the call
	Failure *Failure    `json:"failure,omitempty"` // the error that ends its agent

	Notes map[string]string `json:"notes,omitempty"` // of a success, as in [Event]
}
