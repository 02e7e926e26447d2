package journal

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
)

// The errors of a [Store], found with [errors.Is].
var (
	ErrNotFound = errors.New("no such run")
	ErrExists   = errors.New("the run already exists")
	ErrOwned    = errors.New("the run is owned by a live process")
	ErrLost     = errors.New("the run was taken over by another process")
	ErrClosed   = errors.New("the store is closed")
)

// Patience is how long a run keeps trying a store that fails, before it stops.
// Only the errors of this package, and [errors.ErrUnsupported], are not tried again.
const Patience = 30 * time.Second

// A Store keeps the journals of runs, and an inbox for each. It is safe for concurrent
// use. Package storetest checks an implementation.
//
// A write can fail after it has committed, and is then repeated. Repeating a Create, Append or
// Post that had committed succeeds, and stores nothing.
type Store interface {
	// Create stores a run with its first events, the first of which is RunStarted, and
	// makes the caller its owner. It treats events as [Lease.Append] does, and fails with ErrExists.
	// It is a repeat if the run holds just these events, and has no live owner but this store.
	Create(ctx context.Context, run string, events []Event) (Lease, error)
	// Claim makes the caller the owner of a run. It fails with ErrOwned while another
	// owner lives, and for less than 10 seconds after it has died.
	Claim(ctx context.Context, run string) (Lease, error)
	// Events returns the events whose Seq is greater than after. The caller may not change them.
	Events(ctx context.Context, run string, after int) ([]Event, error)
	// Wait blocks until the run has events past after, or has no live owner.
	Wait(ctx context.Context, run string, after int) error
	// Post adds a letter to the run's inbox, where it stays until a LetterRead event names it.
	// It is a repeat if the run has had a letter with that ID, read or not.
	Post(ctx context.Context, run string, letter Letter) error
	// List returns the runs that match, newest first, without reading their journals.
	List(ctx context.Context, filter Filter) ([]Summary, error)
	// Delete removes a run. It fails with ErrOwned.
	Delete(ctx context.Context, run string) error
}

// A Lease is the ownership of one run. It keeps itself alive until it is released.
// Its methods are called from one goroutine at a time.
type Lease interface {
	// Append adds events, all or none, and returns once they are durable. The caller reuses the slice,
	// but not what its events point to. After a takeover it fails with ErrLost.
	// It is a repeat if the journal ends with these events.
	Append(ctx context.Context, events []Event) error
	// Watch has notify called, on any goroutine, whenever there may be unread letters or the
	// lease may be lost, including now. It is called at most once. notify does not block.
	Watch(notify func())
	// Letters returns the unread letters, oldest first. After a takeover it fails with ErrLost.
	Letters(ctx context.Context) ([]Letter, error)
	// Release gives up the run. No goroutine of the lease outlives it.
	Release() error
}

// A Filter selects runs. Its zero value selects all.
type Filter struct {
	ID        string            // only this run
	Labels    map[string]string // only runs with all of these
	Resumable bool              // only runs that have not ended for good
	Pending   bool              // only runs with parked calls
	Limit     int               // at most this many
}

// Match reports whether the filter, apart from its Limit, selects s.
func (f Filter) Match(s *Summary) bool {
	for k, v := range f.Labels {
		if got, ok := s.Labels[k]; !ok || got != v {
			return false
		}
	}
	return (f.ID == "" || f.ID == s.Run) && (!f.Resumable || s.Resumable) && (!f.Pending || len(s.Pending) > 0)
}

// A Summary is what a list shows of a run.
type Summary struct {
	Run    string            `json:"run"`
	Agent  string            `json:"agent"`
	Prompt string            `json:"prompt,omitempty"` // its beginning
	Labels map[string]string `json:"labels,omitempty"`
	Status Status            `json:"status"`
	// Resumable is true until the run has ended for good.
	Resumable bool `json:"resumable"`
	// Live is set by the store if the run has a live owner. A Running run without one has crashed.
	Live bool `json:"live"`
	// Silent is set by the store to the time since the last sign of life from an owner that is no longer live.
	Silent time.Duration `json:"-"`
	// Crashes counts the processes in a row that took the run over and got nowhere with it.
	Crashes int `json:"crashes,omitzero"`
	// Idle is set if the run went as far as it could, and nothing has reached it since. A Suspended
	// run that is not was left by its process, or has orders to act on. See [Summary.Waits].
	Idle    bool       `json:"idle,omitzero"`
	Pending []Pending  `json:"pending,omitempty"`
	Usage   chat.Usage `json:"usage"` // tokens and cost
	Seq     int        `json:"seq"`   // of its last event
	Created time.Time  `json:"created"`
	Updated time.Time  `json:"updated"`
}

// MayHaveOwner reports whether a process is at work on the run, or may only be cut off from the
// store with results in hand. Until it is false, the run should not be picked up automatically.
func (s *Summary) MayHaveOwner() bool {
	return s.Live || s.Status == Running && s.Silent > 0 && s.Silent < Patience
}

// Waits reports whether only a decision can move the run, so that resuming it without one would do nothing.
func (s *Summary) Waits(now time.Time) bool {
	return s.Idle && !slices.ContainsFunc(s.Pending, func(p Pending) bool { return p.Expired(now) })
}

// Apply brings the summary up to date with the run's next event.
func (s *Summary) Apply(e *Event) {
	s.Seq, s.Updated = e.Seq, e.Time
	s.Idle = e.Kind == RunEnded && e.Status == Suspended && e.Failure == nil
	switch {
	case e.Kind == RunResumed && s.Status == Running:
		s.Crashes++
	case e.Kind == Replied, e.Kind == RunEnded, e.Kind == CallSettled && e.Result != nil && e.Result.Outcome != chat.Interrupted:
		s.Crashes = 0
	}
	if e.Spent != nil {
		tokens := *e.Spent
		tokens.Requests, tokens.ToolCalls = 0, 0
		s.Usage.Add(tokens)
	}
	switch e.Kind {
	case RunStarted:
		s.Run, s.Agent, s.Prompt, s.Labels = e.Run.ID, e.Run.Agent, e.Run.Prompt, e.Run.Labels
		s.Status, s.Resumable, s.Created = Running, true, e.Time
	case RunResumed:
		s.Status = Running
	case RunEnded:
		s.Status = e.Status
	case TaskEnded:
		s.Resumable = s.Resumable && e.Task != Root
	case Replied, RequestFailed:
		if e.Reply != nil {
			s.Usage.Add(e.Reply.Usage)
		}
	case CallParked:
		s.Pending = append(s.Pending, *e.Pending)
	case CallDecided:
		s.Pending = slices.DeleteFunc(s.Pending, func(p Pending) bool { return p.ID == e.Decision.ID })
	}
}
