package errand

import (
	"maps"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Result is a run as it stands, however it ended.
type Result struct {
	Run string // its id
	// Conversation is the id with which [Input] goes on from the latest turn.
	Conversation string
	Status       journal.Status
	// Output is the answer of a completed run, or of a suspended turn that has taken over parked calls and
	// has answered meanwhile. See also [Decode].
	Output string
	// Partial says that the answer was given when the agent was told to wrap up.
	Partial bool
	// Failure is why the run failed, was cancelled or stopped.
	Failure *Failure
	// Resumable is true until the run has ended for good.
	Resumable bool
	// Messages is the root's history: earlier turns as last compacted, and then this turn whole.
	// Every call in it has a result, unless the run is Resumable.
	Messages []chat.Message
	// Usage is that of the whole tree.
	Usage chat.Usage
	// Tasks are the delegations at every depth, oldest first.
	Tasks   []Task
	Pending []Pending
	// Grants are those in force for the conversation.
	Grants []Grant
	Labels map[string]string
	// Seq is that of the last event that the result reflects.
	Seq int

	compacted func() []chat.Message // nil if nothing was
	store     journal.Store
	created   time.Time // which tells the run from another with its id
	// If the run did not start, these are what it would have continued, and with what.
	earlier *Result
	wanted  string // a conversation's id
	prompt  []chat.Message
}

// Compacted returns the root's history as its model would next be sent it. A program that keeps histories
// itself passes this as [Input.History], so that the next run need not compact them again.
func (r *Result) Compacted() []chat.Message {
	if r.compacted == nil {
		return r.Messages
	}
	return r.compacted()
}

func newResult(s *machine.State, store journal.Store) *Result {
	res := &Result{
		Run: s.Run.ID, Status: s.Status, Failure: s.Failure(), Resumable: s.Resumable(), Messages: s.RootMessages(),
		Usage: s.Usage(), Tasks: s.Tasks(), Pending: s.Pending(), Labels: maps.Clone(s.Run.Labels), Seq: s.Seq, store: store,
		Conversation: s.Run.Conversation, compacted: s.CompactedRoot(), created: s.Created, Grants: s.Grants(),
	}
	res.Output, res.Partial = s.Answer()
	return res
}
