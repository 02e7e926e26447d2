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

	ctx    context.Context
	cancel context.CancelFunc
}

func (s *Session) newJob(step *machine.Step) *Job {
	if s.broken != nil { // its start is not on record
		outcome := machine.Outcome{Signal: machine.Lost}
		if step.Call != "" { // a lost call could be started again, without end
			outcome = machine.Outcome{Signal: machine.Interrupted, Text: StoreFailure(s.broken).Public}
		}
		s.submit(input{job: &Job{Step: step}, outcome: &outcome}, false)
		return nil
	}
	job, ctx := &Job{Step: step, Session: s}, s.ctx
	if step.Entry != nil && step.Entry.Context != nil {
		ctx = context.WithoutCancel(step.Entry.Context)
	}
	if s.config.Trace != nil && step.Op != machine.AskApprover {
		ctx = s.config.Trace.Context(ctx, step.Task, step.Call)
	}
	job.ctx, job.cancel = context.WithCancel(ctx)
	if s.config.Stream && step.Op == machine.Request {
		request := s.machine.Seq
		job.OnDelta = func(d chat.Delta) {
			if job.ctx.Err() == nil {
				s.Feed.stream(step.Task, request, d)
			}
		}
	}
	s.jobs[step] = job
	return job
}

// work does a job, and then any that follows from it.
func (s *Session) work(job *Job) {
	growStack(0)
	defer func() {
		if job != nil { // user code called runtime.Goexit
			const text = "a tool or hook ended its goroutine"
			job.cancel()
			s.submit(input{job: job, outcome: &machine.Outcome{
				Signal: machine.Error, Stage: machine.InBody, Failure: &journal.Failure{Kind: journal.ToolFailure, Message: text, Public: text},
			}}, false)
		}
	}()
	for job != nil {
		outcome := s.config.Execute(job.ctx, job)
		done := input{job: job, outcome: &outcome}
		job.cancel()
		job = nil
		job = s.submit(done, true)
	}
}

// growStack has a new goroutine's stack grown once, while it is empty and cheap to copy,
// rather than twice over from deep inside its first step.
//
//go:noinline
func growStack(i int) byte {
	var frame [5 << 10]byte
	return frame[i]
}
