// Package public is what passes between a thread and its client, in neither protocol's words.
// Its types have no place for a real error, a stack, a provider's detail or a signature.
package public

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
)

// A Kind says what an [Event] reports.
type Kind int

// The kinds of event, each with the fields that it sets besides Task.
const (
	Prompted    Kind = iota + 1 // ID, Text, Files: a message from the user
	Replying                    // ID: what follows answers that prompt, and has this id as a whole
	Wrote                       // ID, Reply, Reasoning, and Text, which is more of the text with that ID
	Paused                      // ID, Reasoning: that text has nothing more for now
	Dropped                     // ID, Reasoning: that text so far is void
	Called                      // Reply, Call
	Settled                     // Call, Result
	Compacted                   // ID: the agent's history has been compacted
	TaskStarted                 // again in each stream in which the task does anything
	TaskEnded                   // Status; Text is its answer, or why it has none
)

// An Event is something that a client has yet to be shown.
type Event struct {
	Kind      Kind
	Task      *Task // nil for the root agent
	ID        string
	Reply     string // the id of the model's reply
	Reasoning bool
	Text      string
	Files     []chat.File
	Call      *Call
	Result    *chat.Result
	Status    Status
	// Earlier says that the Call that is Settled was made in an earlier turn.
	Earlier bool
}

// A Task is one assignment of a subagent.
type Task struct {
	ID          string // a task that is continued gets a new one
	Parent      *Task
	Call        string // the id of the call that started it
	Agent, Path string
	Description string
}

// A Call has an ID that is unique in its thread.
type Call struct {
	ID, Name string
	Args     json.RawMessage
}

const asideMark = "~ask"

// Aside returns the id under which a call is shown only so that it can be decided.
// Such a call is no part of the root agent's history.
func Aside(id string) string { return Plain(id) + asideMark }

// Plain undoes [Aside].
func Plain(id string) string { return strings.TrimSuffix(id, asideMark) }

// A Status is how a run or a task stands when its stream ends.
type Status string

// The statuses.
const (
	Running   Status = "running" // ends only a history, never a stream
	Completed Status = "completed"
	Suspended Status = "suspended"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// An End closes a stream.
type End struct {
	Status Status
	// Code and Message say why it failed.
	Code, Message string
	// Partial says that the agent was told to wrap up.
	Partial bool
	// Asks are what a suspended run waits for from this client. There is at least one.
	Asks []Ask
	// Usage is what was spent in this stream, and Total what the whole run has.
	Usage, Total chat.Usage
}

// An Ask is a parked call.
type Ask struct {
	ID       string
	Approval bool // if not, it needs a result
	Task     *Task
	Agent    string // a path
	Call     Call   // with the arguments that the tool will get
	Metadata json.RawMessage
	Note     string
	Expires  time.Time
	Earlier  bool // an earlier turn has shown the call
	Grounds
}

// Grounds are what a person decides an approval on.
type Grounds struct {
	Preview *Preview `json:"preview,omitempty"`
	Reasons []Reason `json:"reasons,omitempty"`
	// Rule is what an answer of "always" would grant. Without one, that answer is refused.
	Rule string `json:"rule,omitempty"`
}

// A Preview shows what a call would do.
type Preview struct {
	Format string `json:"format,omitempty"`
	Text   string `json:"text"`
}

// A Reason says who asks for approval, and why.
type Reason struct {
	From     string          `json:"from"`
	Text     string          `json:"text,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

// A Writer puts events into a protocol.
type Writer interface {
	Write(Event)
	End(End)
}
