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
	Execute func(ctx context.Context, job *Job) machine.Outcome
	Stream  bool
	Logger  *slog.Logger
	Trace   journal.Trace
	// OnOver is called once the session is over, before Done is closed.
	OnOver func()
}

// A Session is one process's part in a run, from its start or resumption until it ends,
// suspends or stops.
//
// It has no goroutine of its own. Whoever brings an input while nobody else is at the machine
// takes it through the machine and the store, along with all that arrive meanwhile. So inputs
// that come together share a commit, and a lone agent goes from step to step on one goroutine.
type Session struct {
	Feed Feed

	ctx    context.Context // has the caller's values, and never ends
	config Config
	done   chan struct{}
	store  journal.Store
	away   *journal.Failure // see [AwayJob]

	mu          sync.Mutex
	queue       []input
	first, last *Job // that are ready, and wait for a worker
	hiring      bool // a worker has been started for them
	busy        bool // somebody is at the machine, and owns the fields below
	over        bool
	hasMail     bool

	machine  *machine.Machine
	lease    journal.Lease
	spare    []input
	entries  map[*machine.Entry]chan<- machine.Return
	timer    *time.Timer
	broken   error            // from the store; nothing is recorded or started after it
	late     []journal.Letter // outcomes that could be neither recorded nor posted so far
	unlisten func() bool
}

// An input is the end of a step, or anything else to do at the machine. With neither it only flushes.
type input struct {
	step    *machine.Step
	outcome machine.Outcome
	apply   func(now time.Time)
	// committed is called once what apply did is durable, or never will be.
	committed func()
}

// Create begins a session on a run that m has just started. Cancelling ctx cancels the run.
func Create(ctx context.Context, store journal.Store, m *machine.Machine, config Config) (*Session, error) {
	out := m.Flush(Now())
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
func Resume(ctx context.Context, store journal.Store, lease journal.Lease, past []journal.Event, m *machine.Machine, config Config) *Session {
	s := newSession(ctx, store, lease, m, config)
	s.Feed.add(past)
	out := s.flush(Now(), true)
	s.begin(ctx, &out)
	return s
}

// Now returns the time as a journal keeps it.
func Now() time.Time { return time.Now().UTC() }

func newSession(ctx context.Context, store journal.Store, lease journal.Lease, m *machine.Machine, config Config) *Session {
	return &Session{
		ctx: context.WithoutCancel(ctx), config: config, done: make(chan struct{}), busy: true,
		machine: m, store: store, lease: lease,
	}
}

func (s *Session) begin(ctx context.Context, first *machine.Output) {
	if ctx.Done() != nil {
		s.unlisten = context.AfterFunc(ctx, func() {
			_ = s.Order(s.ctx, journal.Order{Task: journal.Root, Cancel: journal.Hard}) // the run may have ended
		})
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
	committed := func() { err = cmp.Or(err, s.broken) }
	if ended := s.await(ctx, apply, committed); ended != nil {
		return ended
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
	if s.broken == nil {
		return s.machine.State, nil
	}
	state, _ := machine.Fold(s.Feed.journal()) // the machine is ahead of the journal
	state.CopyPast(s.machine.State)
	return state, s.broken
}

// Enter makes a nested call or run, and waits for it. If ctx ends, it is cancelled.
func (s *Session) Enter(ctx context.Context, e *machine.Entry) machine.Return {
	if s.away != nil {
		return machine.Return{Failure: s.away}
	}
	answer := make(chan machine.Return, 1)
	s.submit(&input{apply: func(now time.Time) {
		if s.entries == nil {
			s.entries = map[*machine.Entry]chan<- machine.Return{}
		}
		s.entries[e] = answer
		s.machine.Enter(now, e)
	}}, false)
	defer context.AfterFunc(ctx, func() {
		s.submit(&input{apply: func(now time.Time) { s.machine.Withdraw(now, e) }}, false)
	})()
	select {
	case r := <-answer:
		return r
	case <-s.done:
		return machine.Return{Failure: &journal.Failure{Kind: journal.Cancellation, Message: "the run is over", Public: "the run is over"}}
	}
}

func (s *Session) notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hasMail && !s.over {
		s.hasMail = true
		go s.submit(&input{}, false)
	}
}

// submit brings an input to the machine. To a worker it may return another job.
func (s *Session) submit(in *input, worker bool) *Job {
	s.mu.Lock()
	if s.over {
		if s.mu.Unlock(); in.committed != nil {
			in.committed()
		}
		return nil
	}
	s.queue = append(s.queue, *in)
	if s.busy {
		return s.unlockAndShare(worker)
	}
	s.busy = true
	s.mu.Unlock()
	return s.drain(worker)
}

// drain works at the machine until no input is left.
func (s *Session) drain(worker bool) *Job {
	for {
		s.mu.Lock()
		batch, mail := s.queue, s.hasMail
		if len(batch) == 0 {
			s.busy = false
			return s.unlockAndShare(worker)
		}
		s.queue, s.hasMail = s.spare, false
		s.unlockAndShare(false)
		now := Now()
		for i := range batch {
			if in := &batch[i]; in.step != nil {
				s.machine.Done(now, in.step, &in.outcome)
			} else if in.apply != nil {
				in.apply(now)
			}
		}
		out := s.flush(now, mail)
		if s.broken != nil {
			s.postLate(batch)
		}
		s.act(&out, batch)
		clear(batch)
		s.spare = batch[:0]
	}
}

// flush reads any letters, and makes what the machine has decided durable.
func (s *Session) flush(now time.Time, mail bool) machine.Output {
	var err error
	if mail && s.broken == nil {
		err = readLetters(s.ctx, s.lease, s.machine, now)
	}
	out := s.machine.Flush(now)
	if s.broken != nil {
		return out
	}
	if err == nil {
		err = Append(s.ctx, s.lease, out.Events)
	}
	if s.broken = err; err == nil {
		s.publish(out.Events)
	} else {
		s.Leave()
	}
	return out
}

func (s *Session) publish(events []journal.Event) {
	s.Feed.add(events)
	for i := 0; i < len(events) && s.config.Trace != nil; i++ {
		s.config.Trace.Event(&events[i])
	}
}

// act does what the machine asked for, once its events have been dealt with.
func (s *Session) act(out *machine.Output, batch []input) {
	for _, step := range out.Start {
		s.addJob(step)
	}
	for _, step := range out.Stop {
		if step.Handle != nil {
			step.Handle.Cancel()
		}
	}
	for _, r := range out.Returns {
		s.entries[r.Entry] <- r
		delete(s.entries, r.Entry)
	}
	for i := range out.Warn {
		s.warn(&out.Warn[i])
	}
	s.setTimer(out.Wake)
	if out.Over {
		_ = s.lease.Release() // at worst the lease runs out
	}
	for i := range batch {
		if batch[i].committed != nil {
			batch[i].committed()
		}
	}
	if out.Over {
		s.end()
	}
}

func (s *Session) setTimer(wake time.Time) {
	switch {
	case wake.IsZero():
		if s.timer != nil {
			s.timer.Stop()
		}
	case s.timer == nil:
		s.timer = time.AfterFunc(time.Until(wake), func() { s.submit(&input{}, false) })
	default:
		s.timer.Reset(time.Until(wake))
	}
}

func (s *Session) warn(t *journal.Task) {
	attrs := []any{"run", s.machine.Run.ID, "task", t.ID, "agent", t.Path, "error", t.Failure.Message}
	if t.Failure.Stack != "" {
		attrs = append(attrs, "stack", t.Failure.Stack)
	}
	s.config.Logger.WarnContext(s.ctx, "subagent failed", attrs...)
}

func (s *Session) end() {
	if s.unlisten != nil {
		s.unlisten()
	}
	s.logLate()
	if s.broken != nil && s.config.Trace != nil {
		s.config.Trace.Event(&journal.Event{Kind: journal.RunEnded, Time: Now(), Status: journal.Failed, Failure: StoreFailure(s.broken)})
	}
	s.config.OnOver()
	s.mu.Lock()
	late := s.queue
	s.over, s.queue = true, nil
	s.mu.Unlock()
	for _, in := range late {
		if in.committed != nil {
			in.committed()
		}
	}
	s.Feed.close(s.broken)
	close(s.done)
}

// RunID returns the id of the session's run.
func (s *Session) RunID() string { return s.machine.Run.ID }
