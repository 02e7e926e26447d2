package errand

import (
	"context"
	"errors"
	"fmt"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Result is a run as it stands, however it ended.
type Result struct {
	Run    string // its id
	Status journal.Status
	// Output is the answer of a completed run. See also [Decode].
	Output string
	// Partial says that the answer was given when the agent was told to wrap up.
	Partial bool
	// Failure is why the run failed, was cancelled or stopped.
	Failure *Failure
	// Resumable is true until the run has ended for good.
	Resumable bool
	// Messages is the root's history. Every call in it has a result, unless the run is Resumable.
	Messages []chat.Message
	// Usage is that of the whole tree.
	Usage chat.Usage
	// Tasks are the delegations at every depth, oldest first.
	Tasks   []Task
	Pending []Pending
	Labels  map[string]string
	// Seq is that of the last event that the result reflects.
	Seq int

	store journal.Store
	// If the run did not start, these are what it would have continued, and with what.
	earlier *Result
	prompt  []chat.Message
}

func newResult(s *machine.State, store journal.Store) *Result {
	root := s.Root.Describe()
	res := &Result{
		Run: s.Run.ID, Status: s.Status, Failure: s.Failure(), Resumable: s.Resumable(), Messages: root.Messages,
		Usage: s.Usage, Tasks: s.Tasks(), Pending: s.Pending(), Labels: s.Run.Labels, Seq: s.Seq, store: store,
	}
	if root.Status == journal.Completed {
		res.Output, res.Partial = root.Output, root.Partial
	}
	return res
}

// Suspended is the error of a run in which nothing can go on until parked calls are decided.
type Suspended struct {
	Run     string
	Pending []Pending

	runner *Runner
	store  journal.Store
}

func (s *Suspended) Error() string {
	if len(s.Pending) == 0 {
		return "the run is suspended, and has its decisions"
	}
	p, more := s.Pending[0], ""
	if len(s.Pending) > 1 {
		more = fmt.Sprintf(", with %d more", len(s.Pending)-1)
	}
	return fmt.Sprintf("the run is suspended: call %s of %s to '%s' is pending (%s)%s", p.ID, p.Agent, p.Tool, p.Kind, more)
}

// Kind is [journal.NeedsApproval] if any of the calls does, and otherwise [journal.NeedsResult].
func (s *Suspended) Kind() journal.PendingKind {
	for _, p := range s.Pending {
		if p.Kind == journal.NeedsApproval {
			return p.Kind
		}
	}
	return journal.NeedsResult
}

// Resume applies decisions on any of the calls, and goes on from where the run stopped.
// See [Runner.Resume].
func (s *Suspended) Resume(ctx context.Context, decisions ...Decision) (*Result, error) {
	run, err := s.Reopen(ctx, decisions...)
	return waitOrLoad(ctx, s.store, s.Run, run, err)
}

// Reopen is like [Suspended.Resume], but returns a handle at once.
func (s *Suspended) Reopen(ctx context.Context, decisions ...Decision) (*Run, error) {
	if s.runner == nil {
		return nil, &ConfigError{errors.New("a suspension inside a tool is resumed with its whole run: the tool must return it")}
	}
	return s.runner.reopen(ctx, s.store, s.Run, decisions)
}
