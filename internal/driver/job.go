package driver

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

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
	Replay  *Replay // nil in a real run
	// Stage and HookedArgs are how far a call got, in case its code ends the goroutine and gives no outcome.
	Stage      machine.Stage
	HookedArgs json.RawMessage

	ctx    context.Context
	cancel context.CancelFunc
	next   *Job // in the session's list of those that are ready

	mu    sync.Mutex
	spent chat.Usage // charged in a process that does not hold its machine
}

// Cancel ends the job's context.
func (j *Job) Cancel() { j.cancel() }

// Charge counts spending against the budgets that cover the job. See [machine.Machine.Charge].
func (j *Job) Charge(c machine.Charge) (refusal *journal.Failure) {
	s := j.Session
	if s.machine == nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.spent.Add(c.Usage)
		return nil
	}
	apply := func(now time.Time) { refusal = s.machine.Charge(now, j.Step, c) }
	_ = s.await(s.ctx, apply, func() {}) // that context never ends
	return refusal
}

// Execute runs the job's code within its timeout.
func (j *Job) Execute(ctx context.Context, execute func(context.Context, *Job) *machine.Outcome) *machine.Outcome {
	if j.Timeout() > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, j.Timeout())
		defer cancel()
		defer context.AfterFunc(ctx, func() { j.reportTimeout(ctx) })()
	}
	o := execute(ctx, j)
	// The clock decides, since code that keeps the deadline itself can return before ctx has ended.
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		o.TimedOut = true
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	o.Spent.Add(j.spent)
	return o
}

func (j *Job) reportTimeout(ctx context.Context) {
	if s := j.Session; s.machine != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		s.submit(&input{apply: func(now time.Time) { s.machine.TimedOut(now, j.Step) }}, false)
	}
}

// makeJob gives a step its job, as its Handle. If the store has failed, it ends the step instead.
func (s *Session) makeJob(step *machine.Step) {
	if s.storeErr != nil { // its start is not on record
		outcome := &machine.Outcome{Signal: machine.Lost}
		if step.Call() != "" { // a lost call could be started again, without end
			outcome = &machine.Outcome{Signal: machine.Interrupted, Text: StoreFailure(s.storeErr).Public}
		}
		s.submit(&input{step: step, outcome: outcome}, false)
		return
	}
	job, ctx := &Job{Step: step, Session: s}, s.ctx
	if step.Nested != nil && step.Nested.Context != nil {
		ctx = context.WithoutCancel(step.Nested.Context)
	}
	if s.config.Trace != nil && step.Pending == nil {
		ctx = s.config.Trace.Context(ctx, step.Task(), step.Call())
	}
	job.ctx, job.cancel = context.WithCancel(ctx)
	step.Handle = job
	if s.config.Stream && step.Op == machine.Request && step.Summary == nil {
		request := s.machine.Seq
		job.OnDelta = func(d chat.Delta) {
			if job.ctx.Err() == nil {
				s.Feed.stream(step.Task(), request, d)
			}
		}
	}
}

// queueJobs makes the steps' jobs ready for goroutines to take.
func (s *Session) queueJobs(steps []*machine.Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, step := range steps {
		job, ok := step.Handle.(*Job)
		if !ok {
			continue
		}
		if s.firstJob == nil {
			s.firstJob = job
		} else {
			s.lastJob.next = job
		}
		s.lastJob = job
	}
}

// unlockAndDispatch unlocks s.mu. With takeJob, it returns the next job that is ready.
// If jobs or inputs are left, it starts a goroutine for them. So no job waits for another, yet quick ones share a goroutine.
func (s *Session) unlockAndDispatch(takeJob bool) (job *Job) {
	if takeJob && s.firstJob != nil {
		job = s.firstJob
		s.firstJob, job.next = job.next, nil
	}
	hasWork := s.firstJob != nil || len(s.inputs) > 0 && !s.busy
	hire := hasWork && !s.workerStarting
	s.workerStarting = s.workerStarting || hire
	s.mu.Unlock()
	if hire {
		go s.work()
	}
	return job
}

// work does jobs for as long as one is ready, and runs the loop when none is.
func (s *Session) work() {
	s.mu.Lock()
	s.workerStarting = false
	job := s.unlockAndAdvance(true)
	if job == nil {
		return
	}
	defer func() {
		if job != nil { // user code called runtime.Goexit
			const text = "a tool or hook ended its goroutine"
			s.finish(job, &machine.Outcome{
				Signal: machine.Error, Stage: max(job.Stage, machine.InBody), Args: job.HookedArgs,
				Failure: &journal.Failure{Kind: journal.ToolFailure, Message: text, Public: text},
			}, false)
		}
	}()
	for job != nil {
		outcome, done := job.Execute(job.ctx, s.execute), job
		job = nil
		job = s.finish(done, outcome, true)
	}
}

func (s *Session) finish(job *Job, o *machine.Outcome, takeJob bool) *Job {
	job.Cancel()
	return s.submit(&input{step: job.Step, outcome: o}, takeJob)
}
