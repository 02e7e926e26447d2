package driver

import (
	"time"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A session has no goroutine of its own. Whoever submits an input while the machine is free runs the
// loop: it gives the machine every input that has gathered, commits the events, and acts on the rest.
// So inputs that come together share a commit, and a lone agent goes from step to step on one goroutine.
// Jobs that are ready start first, which lets the quick calls of one reply share a commit too.

// notify has the loop read the run's letters.
func (s *Session) notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hasLetters && !s.over {
		s.hasLetters = true
		go s.submit(&input{}, false)
	}
}

// submit queues an input, and runs the loop if nobody else is running it.
// With takeJob, it returns a job for the calling goroutine to do next, if one is ready.
func (s *Session) submit(in *input, takeJob bool) *Job {
	s.mu.Lock()
	if s.over {
		s.mu.Unlock()
		if in.committed != nil {
			in.committed()
		}
		return nil
	}
	s.inputs = append(s.inputs, *in)
	return s.unlockAndAdvance(takeJob)
}

// unlockAndAdvance unlocks s.mu and runs the loop, unless another goroutine is running it or this one gets a job.
func (s *Session) unlockAndAdvance(takeJob bool) *Job {
	if s.busy || takeJob && s.firstJob != nil {
		return s.unlockAndDispatch(takeJob)
	}
	s.busy = true
	s.mu.Unlock()
	return s.drain(takeJob)
}

// drain runs the loop until no input is left. The caller has set s.busy.
func (s *Session) drain(takeJob bool) *Job {
	for {
		s.mu.Lock()
		batch, hasLetters := s.inputs, s.hasLetters
		if len(batch) == 0 {
			s.busy = false
			return s.unlockAndDispatch(takeJob)
		}
		s.inputs, s.hasLetters = nil, false
		s.unlockAndDispatch(false) // so that ready jobs start before the loop waits for the store
		now := Now()
		for i := range batch {
			if in := &batch[i]; in.step != nil {
				s.machine.Done(now, in.step, in.outcome)
			} else if in.apply != nil {
				in.apply(now)
			}
		}
		out := s.flush(now, hasLetters)
		if s.storeErr != nil {
			s.postLate(batch)
		}
		s.act(&out, batch)
	}
}

// flush reads any letters, and makes what the machine has decided durable.
func (s *Session) flush(now time.Time, hasLetters bool) machine.Output {
	var err error
	if (s.machine.LeftLetter() || hasLetters) && s.storeErr == nil {
		err = readLetters(s.ctx, s.lease, s.machine, now)
	}
	out := s.machine.Flush(now)
	if s.storeErr != nil {
		return out
	}
	if err == nil {
		err = Append(s.ctx, s.lease, out.Events)
	}
	s.storeErr = err
	if err == nil {
		s.publish(out.Events)
	} else {
		s.Leave() // which only queues an input, since s.busy is set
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
		s.makeJob(step)
	}
	for _, step := range out.Cancel {
		if step.Handle != nil {
			step.Handle.Cancel()
		}
	}
	s.queueJobs(out.Start) // only now, so that one which is already cancelled cannot begin unaware
	for _, r := range out.NestedResults {
		s.nested[r.Request] <- r
		delete(s.nested, r.Request)
	}
	for i := range out.Warn {
		s.warn(&out.Warn[i])
	}
	for _, untold := range out.Untold {
		s.config.Logger.WarnContext(s.ctx, "the host could not be told of a parked call",
			"run", s.machine.Run.ID, "call", untold.ID, "error", untold.Error)
	}
	for _, err := range out.Refused {
		s.config.Logger.WarnContext(s.ctx, "a decision was refused; the call stays parked", "run", s.RunID(), "error", err)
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

// SubagentFailed is the message under which a failure is logged that a parent contained.
const SubagentFailed = "subagent failed"

func (s *Session) warn(t *journal.Task) {
	attrs := []any{"run", s.machine.Run.ID, "task", t.ID, "agent", t.Path, "error", t.Failure.Message}
	if t.Failure.Stack != "" {
		attrs = append(attrs, "stack", t.Failure.Stack)
	}
	s.config.Logger.WarnContext(s.ctx, SubagentFailed, attrs...)
}

func (s *Session) end() {
	if s.stopWatchingContext != nil {
		s.stopWatchingContext()
	}
	s.logLate()
	if s.storeErr != nil && s.config.Trace != nil {
		s.config.Trace.Event(&journal.Event{
			Kind: journal.RunEnded, Time: Now(), Status: journal.Failed, Failure: StoreFailure(s.storeErr),
		})
	}
	s.config.OnOver()
	s.mu.Lock()
	unprocessed := s.inputs
	s.over, s.inputs = true, nil
	s.mu.Unlock()
	for _, in := range unprocessed {
		if in.committed != nil {
			in.committed()
		}
	}
	s.Feed.close(s.storeErr)
	close(s.done)
}
