package driver

import (
	"context"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Job is a step as the code that executes it sees it.
type Job struct {
	*machine.Step
	Session *Session
	// OnDelta is set for a model request that should be streamed.
	OnDelta func(chat.Delta)

	ctx  stepContext
	next *Job // that is ready
}

// addJob makes a step ready for a worker.
func (s *Session) addJob(step *machine.Step) {
	if s.broken != nil { // its start is not on record
		outcome := machine.Outcome{Signal: machine.Lost}
		if step.Call() != "" { // a lost call could be started again, without end
			outcome = machine.Outcome{Signal: machine.Interrupted, Text: StoreFailure(s.broken).Public}
		}
		s.submit(&input{step: step, outcome: outcome}, false)
		return
	}
	job, ctx := &Job{Step: step, Session: s}, s.ctx
	if step.Entry != nil && step.Entry.Context != nil {
		ctx = context.WithoutCancel(step.Entry.Context)
	}
	if s.config.Trace != nil && step.Op != machine.AskApprover {
		ctx = s.config.Trace.Context(ctx, step.Task(), step.Call())
	}
	job.ctx.Context, step.Handle = ctx, &job.ctx
	if s.config.Stream && step.Op == machine.Request {
		request := s.machine.Seq
		job.OnDelta = func(d chat.Delta) {
			if job.ctx.Err() == nil {
				s.Feed.stream(step.Task(), request, d)
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.first == nil {
		s.first = job
	} else {
		s.last.next = job
	}
	s.last = job
}

// unlockAndShare gives a worker the next job that is ready, and sees that another worker is on
// its way if any are left. So no job waits for another, yet quick ones share a goroutine.
func (s *Session) unlockAndShare(worker bool) (job *Job) {
	if worker && s.first != nil {
		job = s.first
		s.first, job.next = job.next, nil
	}
	hire := s.first != nil && !s.hiring
	s.hiring = s.hiring || hire
	if s.mu.Unlock(); hire {
		go s.work()
	}
	return job
}

// work does jobs for as long as one is ready.
func (s *Session) work() {
	s.mu.Lock()
	s.hiring = false
	job := s.unlockAndShare(true)
	if job == nil {
		return
	}
	growStack(0)
	defer func() {
		if job != nil { // user code called runtime.Goexit
			const text = "a tool or hook ended its goroutine"
			s.finish(job, &machine.Outcome{
				Signal: machine.Error, Stage: machine.InBody, Failure: &journal.Failure{Kind: journal.ToolFailure, Message: text, Public: text},
			}, false)
		}
	}()
	for job != nil {
		outcome, done := s.config.Execute(&job.ctx, job), job
		job = nil
		job = s.finish(done, &outcome, true)
	}
}

func (s *Session) finish(job *Job, o *machine.Outcome, worker bool) *Job {
	job.ctx.Cancel()
	return s.submit(&input{step: job.Step, outcome: *o}, worker)
}

// growStack has a new goroutine's stack grown once, while it is empty and cheap to copy,
// rather than twice over from deep inside its first step.
//
//go:noinline
func growStack(i int) byte {
	var frame [5 << 10]byte
	return frame[i]
}
