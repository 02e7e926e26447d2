package errand

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
)

// An execution is one step's user code at work. It is also that code's context.
type execution struct {
	context.Context
	job     *driver.Job
	run     runInfo
	payer   *execution // the step that is charged for this run, if any
	inModel atomic.Bool
	args    json.RawMessage // of a call, as the hooks so far have left them
	hooks   []*Hooks        // outermost first

	mu    sync.Mutex
	notes map[string]string
}

type executionKey struct{}

func (x *execution) Value(key any) any {
	if key == (executionKey{}) || key == (callKey{}) {
		return x
	}
	return x.Context.Value(key)
}

func executionFrom(ctx context.Context) *execution {
	x, _ := ctx.Value(executionKey{}).(*execution)
	return x
}

// replayRefusal returns an error if ctx is that of a step in a replay, and r may not start work from there.
func (r *Runner) replayRefusal(ctx context.Context) error {
	if x := executionFrom(ctx); x != nil {
		return x.job.Replay.Refusal(r.Store != nil)
	}
	return nil
}

// call describes the step to user code, which may change what it is given.
func (x *execution) call() Call {
	job := x.job
	c := x.run.call()
	c.Task, c.Agent, c.Attempt = job.Task(), job.Path(), job.Attempt
	for s := job.Scope; s != nil; s = s.Parent {
		if s.Labels != nil { // the innermost agent that a tool runs has those of all above it
			c.Labels = sharedLabels(s.Labels)
			break
		}
	}
	c.Compacting, c.Replay = job.Summary != nil, job.Replay != nil
	c.origin = *cmp.Or(job.Origin, &c.origin)
	if job.Tool != nil {
		c.ID, c.Tool, c.Args, c.Approved = job.Call(), job.Tool.Name, slices.Clone(x.args), job.Approved
		c.Answer = answerOf(job.Answer)
	}
	return c
}

// execute runs the user code of one step of a run.
func (r *Runner) execute(x *execution) *machine.Outcome {
	o := new(machine.Outcome)
	x.args = x.job.Args
	for s := x.job.Scope; s != nil; s = s.Parent {
		if h := &agentOf(s).Hooks; h.any() && !slices.Contains(x.hooks, h) {
			x.hooks = slices.Insert(x.hooks, 0, h)
		}
	}
	// Even an error's own methods are user code, and may panic.
	if err := protect(func() error { r.dispatch(x, o); return nil }); err != nil {
		*o = errorOutcome(err, "the agent's code")
	}
	_ = protect(func() error { o.Added = x.addedTools(); return nil }) // a panic must not cost the step's outcome
	return o
}

// dispatch runs the step's code, and fills in o.
func (r *Runner) dispatch(x *execution, o *machine.Outcome) {
	switch x.job.Op {
	case machine.Prepare:
		x.prepare(o)
	case machine.Request:
		x.request(o)
	case machine.Notify:
		x.notify(o)
	case machine.AskApprover:
		o.Decision = r.ask(x)
	default:
		if x.job.IsFunction() {
			x.function(o)
		} else {
			x.tool(o)
		}
	}
}

func (r *Runner) ask(x *execution) *Decision {
	var d Decision
	ask := r.Approver
	if x.job.Pending.Question != nil {
		ask = r.Answerer
	}
	if err := protect(func() error { d = ask(x, *x.job.Pending); return nil }); err != nil {
		r.logger().ErrorContext(x, "the approver panicked; the call stays parked", "error", err)
	}
	return &d
}

// notify tells the nearest agent's host of a parked call.
func (x *execution) notify(o *machine.Outcome) {
	s := x.job.Scope
	for agentOf(s).Permissions.Notify == nil {
		s = s.Parent
	}
	notice := Notice{Pending: *x.job.Pending, Run: x.run.ID, Conversation: x.run.Conversation, Labels: x.call().Labels}
	if err := agentOf(s).Permissions.Notify(x, notice); err != nil {
		*o = errorOutcome(err, "the function that tells of parked calls")
	}
}

func agentOf(s *machine.Scope) *Agent { return s.Code.(*Agent) }

func (h *Hooks) any() bool {
	return h.BeforeModel != nil || h.AfterModel != nil || h.BeforeValidate != nil || h.BeforeTool != nil ||
		h.AfterTool != nil || h.OnToolError != nil
}

func (x *execution) prepare(o *machine.Outcome) {
	s := x.job.Scope
	err := protect(func() (err error) {
		if more := agentOf(s).MoreInstructions; more != nil {
			o.Text, err = more(x)
		}
		if err == nil && s.Terms != nil && s.Terms.Prepared {
			o.Limits = new(Limits)
			*o.Limits, err = s.Terms.Code.(*Subagent).Limits(x, x.job.Text)
		}
		return err
	})
	if err != nil {
		*o = errorOutcome(err, "the function that computes its instructions or limits")
	}
}
