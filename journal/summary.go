package journal

import (
	"cmp"
	"slices"
	"time"

	"github.com/errand-go/errand/chat"
)

// A Summary is what a list shows of a run.
type Summary struct {
	Run          string `json:"run"`
	Conversation string `json:"conversation"`
	// Turn counts from 1. The first turn of a branch follows on from the one that it continues.
	Turn     int               `json:"turn"`
	Previous string            `json:"previous,omitempty"` // the run that it continues
	Agent    string            `json:"agent"`
	Prompt   string            `json:"prompt,omitempty"` // its beginning
	Labels   map[string]string `json:"labels,omitempty"`
	Status   Status            `json:"status"`
	// Resumable is true until the run has ended for good.
	Resumable bool `json:"resumable"`
	// Next is the turn that has taken over its parked calls. HandingOver is set while one is doing so.
	Next        string `json:"next,omitempty"`
	HandingOver bool   `json:"handing_over,omitzero"`
	// Live is set by the store if the run has a live owner. A Running run without one has crashed.
	Live bool `json:"live"`
	// Silent is set by the store to the time since the last sign of life from an owner that is no longer live.
	Silent time.Duration `json:"-"`
	// Crashes counts the processes in a row that took the run over and got nowhere with it.
	Crashes int `json:"crashes,omitzero"`
	// Idle is set if the run went as far as it could, and nothing has reached it since. A Suspended
	// run that is not idle was left by its process, or has orders to act on or a host to tell. See [Summary.Waits].
	Idle bool `json:"idle,omitzero"`
	// Outage is set if the run was stopped by a model or store that was unavailable, which may pass by itself.
	Outage bool `json:"outage,omitzero"`
	// Owes is set if a stopped run has a decision to act on or a host to tell.
	Owes    bool      `json:"owes,omitzero"`
	Pending []Pending `json:"pending,omitempty"`
	// Failures counts those that the run has met, whether or not it contained them, but for those
	// that a plan has run again. See [Event.IsFailure].
	Failures int        `json:"failures"`
	Usage    chat.Usage `json:"usage"` // tokens and cost
	Seq      int        `json:"seq"`   // of its last event
	Created  time.Time  `json:"created"`
	Updated  time.Time  `json:"updated"`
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
	s.Idle = e.Kind == RunEnded && e.Status == Suspended && e.Failure == nil && !e.Untold
	s.countCrashes(e)
	if e.IsFailure() {
		s.Failures++
	} else if e.Retried {
		s.Failures--
	}
	s.Usage.Add(e.Tokens())
	switch e.Kind {
	case RunStarted:
		s.Run = e.Run.ID
		s.Agent = e.Run.Agent
		s.Prompt = e.Run.Prompt
		s.Labels = e.Run.Labels
		s.Conversation = cmp.Or(e.Run.Conversation, e.Run.ID)
		s.Turn = max(e.Run.Turn, 1)
		s.Previous = e.Run.Previous
		s.Status, s.Resumable, s.Created = Running, true, e.Time
	case RunResumed, RunQueued:
		s.Status, s.Outage, s.Owes = Running, false, false
	case RunForked:
		s.Status = Suspended
	case RunHandingOver, RunHandedOver:
		s.HandingOver, s.Next = e.Kind == RunHandingOver, e.Next
	case RunEnded:
		s.Status, s.Owes = e.Status, e.Untold && e.Status == Failed
		f := e.Failure
		s.Outage = s.Resumable && f != nil && !e.Lasting && (f.Kind == StoreFailure || f.Kind == ModelFailure && !f.BadHistory)
	case TaskEnded:
		s.Resumable = s.Resumable && e.Task != Root
	case TaskReopened:
		s.Resumable = true
	case CallParked:
		s.Pending = append(s.Pending, *e.Pending)
	case CallDecided:
		s.Owes = s.Status == Failed
		s.Pending = slices.DeleteFunc(s.Pending, func(p Pending) bool { return p.ID == e.Decision.ID })
	}
}

func (s *Summary) countCrashes(e *Event) {
	finished := e.Kind == CallSettled && e.Result != nil && e.Result.Outcome != chat.Interrupted
	switch {
	case e.Kind == RunResumed && s.Status == Running:
		s.Crashes++
	case e.Kind == Replied, e.Kind == Summarized, e.Kind == RunEnded, finished:
		s.Crashes = 0
	}
}
