// Package driver runs a machine on goroutines, and keeps its events in a store. It holds no rule.
package driver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// Config is what a [Session] needs besides its machine.
type Config struct {
	// Execute runs a step. It recovers from panics in user code.
	Execute func(ctx context.Context, job *Job) *machine.Outcome
	Stream  bool
	Logger  *slog.Logger
	Trace   journal.Trace
	// OnOver is called once the session is over, before Done is closed.
	OnOver func()
}

// A Session is one process's part in a run, from its start or resumption until it ends,
// suspends or stops. It is safe for concurrent use.
type Session struct {
	Feed Feed

	ctx           context.Context // has the caller's values, and never ends
	config        Config
	done          chan struct{}
	store         journal.Store
	nestedRefusal *journal.Failure                                  // see [RemoteJob]
	replayNested  func(*machine.NestedRequest) machine.NestedResult // see [FunctionJob]

	mu                sync.Mutex
	inputs            []input
	firstJob, lastJob *Job // that are ready, and wait for a goroutine
	workerStarting    bool // a goroutine has been started for them
	busy              bool // a goroutine is running the loop, and owns the fields below
	over              bool
	hasLetters        bool

	machine             *machine.Machine
	lease               journal.Lease
	nested              map[*machine.NestedRequest]chan<- machine.NestedResult
	timer               *time.Timer
	storeErr            error            // from the store; nothing is recorded or started after it
	late                []journal.Letter // outcomes that could be neither recorded nor posted so far
	stopWatchingContext func() bool
}

// An input is the end of a step, or any other call of the machine. With neither it only flushes.
type input struct {
	step    *machine.Step
	outcome *machine.Outcome
	apply   func(now time.Time)
	// committed is called once what apply did is durable, or never will be.
	committed func()
}

// Create begins a session on a run that m has just started. Cancelling ctx cancels the run.
func Create(ctx context.Context, store journal.Store, m *machine.Machine, config Config) (*Session, error) {
	out := m.Flush(m.Now())
	lease, err := create(ctx, store, m.Run.ID, out.Events)
	if err != nil {
		return nil, err
	}
	s := newSession(ctx, store, lease, m, config)
	s.publish(out.Events)
	s.begin(ctx, &out)
	return s, nil
}

// Resume begins a session on a run that m has just resumed, after its past events.
func Resume(
	ctx context.Context, store journal.Store, lease journal.Lease, past []journal.Event, m *machine.Machine, config Config,
) *Session {
	s := newSession(ctx, store, lease, m, config)
	s.Feed.add(past)
	out := s.flush(m.Now(), true)
	s.begin(ctx, &out)
	return s
}

// Now returns the time as a journal keeps it.
func Now() time.Time { return time.Now().UTC() }

func newSession(
	ctx context.Context, store journal.Store, lease journal.Lease, m *machine.Machine, config Config,
) *Session {
	return &Session{
		ctx: context.WithoutCancel(ctx), config: config, done: make(chan struct{}), busy: true,
		machine: m, store: store, lease: lease, Feed: Feed{store: store, run: m.Run.ID},
	}
}

func (s *Session) begin(ctx context.Context, first *machine.Output) {
	if ctx.Done() != nil {
		s.stopWatchingContext = context.AfterFunc(ctx, func() { s.submit(&input{apply: s.machine.ContextEnded}, false) })
	}
	s.lease.Watch(s.notify)
	s.act(first, nil)
	s.drain(false)
}

// Done is closed when the session is over.
func (s *Session) Done() <-chan struct{} { return s.done }

// ErrOver is returned for an order that came too late for the session.
var ErrOver = errors.New("the session is over")

// Order gives the machine an order, and returns once its effects are durable. If ctx ends first,
// an order that the machine has not had yet is dropped.
func (s *Session) Order(ctx context.Context, o journal.Order) error {
	err := ErrOver
	apply := func(now time.Time) {
		if err = ctx.Err(); err != nil {
			return
		}
		if err = s.machine.Order(now, o); err != nil {
			err = Refused(err)
		}
	}
	committed := func() { err = cmp.Or(err, s.storeErr) }
	if ctxErr := s.await(ctx, apply, committed); ctxErr != nil {
		return ctxErr
	}
	return err
}

// await submits an input, and waits until it is committed or ctx ends.
func (s *Session) await(ctx context.Context, apply func(time.Time), committed func()) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	done := make(chan struct{})
	// On a goroutine of its own, since whoever submits may have to wait for the store.
	go s.submit(&input{apply: apply, committed: func() {
		defer close(done)
		committed()
	}}, false)
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Leave stops the run, to be resumed later. It does not wait.
func (s *Session) Leave() { s.submit(&input{apply: s.machine.Leave}, false) }

// Read calls f with the run's recorded state, and with the store's error if it has failed.
// If ctx ends first, f may still be called later.
func (s *Session) Read(ctx context.Context, f func(*machine.State, error)) error {
	return s.await(ctx, nil, func() { f(s.recorded()) })
}

// Wait waits until the session is over, and returns what [Session.Read] would give.
func (s *Session) Wait() (*machine.State, error) {
	<-s.done
	return s.recorded()
}

func (s *Session) recorded() (*machine.State, error) {
	if s.storeErr == nil {
		return s.machine.State, nil
	}
	// The machine is ahead of the journal. For a run too long to have been kept, it is the nearest that there is.
	events := s.Feed.journal()
	if events == nil {
		return s.machine.State, s.storeErr
	}
	state, _ := machine.Fold(events)
	state.CopyPast(s.machine.State)
	return state, s.storeErr
}

// RunNested makes a nested call or run, and waits for it. If ctx ends, it is cancelled.
func (s *Session) RunNested(ctx context.Context, e *machine.NestedRequest) machine.NestedResult {
	if s.nestedRefusal != nil {
		return machine.NestedResult{Failure: s.nestedRefusal}
	}
	if s.replayNested != nil {
		return s.replayNested(e)
	}
	_, e.HasDeadline = ctx.Deadline()
	answer := make(chan machine.NestedResult, 1)
	s.submit(&input{apply: func(now time.Time) {
		if s.nested == nil {
			s.nested = map[*machine.NestedRequest]chan<- machine.NestedResult{}
		}
		s.nested[e] = answer
		s.machine.StartNested(now, e)
		if ctx.Err() != nil { // before any of its work can begin
			s.machine.WithdrawNested(now, e)
		}
	}}, false)
	defer context.AfterFunc(ctx, func() {
		s.submit(&input{apply: func(now time.Time) { s.machine.WithdrawNested(now, e) }}, false)
	})()
	select {
	case r := <-answer:
		return r
	case <-s.done:
		return machine.NestedResult{
			Failure: &journal.Failure{Kind: journal.Cancellation, Message: "the run is over", Public: "the run is over"},
		}
	}
}

// RunID returns the id of the session's run.
func (s *Session) RunID() string { return s.machine.Run.ID }
