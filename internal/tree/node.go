package tree

import (
	"encoding/json"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Node is a task or a call. A task's children are its model's calls. A call's are the task that
// it delegates to, or else the calls and agents that its tool runs.
type Node struct {
	Index      int // in [Tree.Nodes]
	Seq        int // of the event that added it
	Parent     *Node
	Children   []*Node
	ParentTask *Node // the nearest task above it
	// Origin is the earlier turn in which it began, if this one has taken it over.
	Origin string

	ID   string
	Name string // of the agent or the tool
	Path string // of the agent
	// Status is a task's. For a call it is Queued, Running, Retrying, Deferred, its outcome,
	// or [chat.Open] once the next turn has taken it over.
	Status journal.Status
	// Failure is the real cause of a Status that is Failed or Retrying, if there is one.
	Failure      *journal.Failure
	Retries      int
	LastRetry    *journal.Failure
	Began, Ended time.Time // a call begins with each attempt

	// Only a task has these.
	Start       *journal.TaskStart
	Description string
	Model       string // that it last asked, as "provider:model"
	Usage       chat.Usage
	Output      string
	Partial     bool
	Compactions int
	// Plan says that a Go function does its work. Its children are then the calls, agents and items of that.
	Plan   bool
	Unsent int // messages that wait for its next request

	// Only a call has these.
	Call     *chat.Call
	Args     json.RawMessage   // as last put to a person, or edited by one
	Pending  *journal.Pending  // nil if a grant answers at once
	Decision *journal.Decision // the last
	Result   *chat.Result
	Delegate *Node // the task that a call of "task" started
}

// IsTask reports whether n is a task, and not a call.
func (n *Node) IsTask() bool { return n.Start != nil }

// IsNested reports whether a tool or a plan, and not a model, made the call or ran the agent.
func (n *Node) IsNested() bool {
	return n.Parent != nil && (n.Parent.Plan || !n.Parent.IsTask() && n.Parent.Delegate != n)
}

// Shown returns the node that stands for n in a drawing, where a delegation and its task share a line.
func (n *Node) Shown() *Node {
	if n.Delegate != nil {
		return n.Delegate
	}
	return n
}

// ShownParent returns the node above n in a drawing, or nil for the root.
func (n *Node) ShownParent() *Node {
	if n.Parent != nil && n.Parent.Delegate == n {
		return n.Parent.Parent
	}
	return n.Parent
}

func (n *Node) update(s machine.Standing) {
	n.Status = s.Status
	n.Failure = s.Failure
	n.Usage = s.Usage
	n.Output = s.Output
	n.Partial = s.Partial
	n.Unsent = s.Unsent
	if n.Status == journal.Retrying {
		n.Failure = n.LastRetry
	}
}

func (n *Node) applyToTask(e *journal.Event) {
	switch {
	case e.Kind == journal.Requested && e.Sent != nil:
		n.Model = e.Sent.Model
	case e.Retry != nil:
		n.Retries++
		n.LastRetry = e.Failure
	case e.Kind == journal.Compacted:
		n.Compactions++
	case e.Kind == journal.TaskEnded:
		n.Ended = e.Time
	case e.Kind == journal.TaskReopened:
		n.Ended = time.Time{}
	}
}

func (n *Node) applyToCall(e *journal.Event) {
	switch e.Kind {
	case journal.CallReopened:
		n.Status, n.Result, n.Failure, n.Decision, n.Ended = journal.Queued, nil, nil, nil, time.Time{}
		n.Args = n.Call.Args
		if n.Delegate != nil {
			n.Status = journal.Running
		}
	case journal.CallStarted:
		n.Status, n.Failure, n.Began = journal.Running, nil, e.Time
	case journal.CallRetrying:
		n.Status, n.Failure = journal.Retrying, e.Failure
		n.Retries++
		n.LastRetry = e.Failure
	case journal.CallParked:
		n.Status, n.Pending, n.Args = journal.Deferred, e.Pending, e.Pending.Args
	case journal.CallDecided:
		n.Status, n.Pending, n.Decision = journal.Queued, nil, e.Decision
		if e.Decision.Verdict == journal.Carry {
			n.Status = journal.Status(chat.Open)
		}
		if e.Decision.Args != nil {
			n.Args = e.Decision.Args
		}
	case journal.CallSettled:
		n.Status = journal.Status(e.Result.Outcome)
		n.Result = e.Result
		n.Failure = e.Failure
		n.Ended = e.Time
	}
}
