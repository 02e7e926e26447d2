package replay

import (
	"context"
	"slices"
	"time"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A trial makes the moves of a replay up to one step, and has that step fail. It then goes on with the later moves
// that still apply, at their recorded pace, in one session. A model that has been told anything new gets no reply.

// A trial is one fault at one step.
type trial struct {
	*board
	Finding
	hearing
	drill  *drill
	at     int  // the move that it replaces
	target lane // of the step
	began  time.Time
	denied string // the id of the call's request for approval

	summary  bool            // the step asks for one
	hanging  *machine.Step   // the call that does not return
	deadline time.Time       // of that call, if it has one
	skew     time.Duration   // for which the recorded run stood still since the fault
	waiting  map[lane][]move // recorded outcomes of steps that have not started yet
	orders   []move          // decisions on calls that have not parked yet
	again    map[lane][]move // the requests of functions that died with their process
	started  []*machine.Step // that have yet to be looked at
}

func (d *drill) newTrial(at int, step *journal.Event, fault Fault) *trial {
	target := lane{task: step.Task, call: step.Call}
	return &trial{
		drill: d, at: at, target: target, began: step.Time, summary: step.Kind == journal.SummaryRequested,
		Finding: Finding{
			Step: step.Seq, Agent: d.paths[step.Task], Tool: d.tools[target], Fault: fault,
			Repeated: []string{}, Lost: []string{},
		},
	}
}

func (t *trial) run(ctx context.Context) error {
	t.board, t.waiting = newBoard(t.drill.script, t.drill.stage), map[lane][]move{}
	t.hearing = newHearing(t.target.task)
	tape := t.drill.tape
	for i := range tape[:t.at] {
		if _, _, err := t.play(ctx, &tape[i]); err != nil {
			return err
		}
	}
	t.now = tape[t.at].at
	t.inject(ctx, tape[t.at])
	for i := t.at + 1; i < len(tape) && !t.finished; i++ {
		if tape[i].kind == restart {
			t.skew += tape[i].at.Sub(tape[i-1].at)
		}
		t.passTime(ctx, tape[i].at.Add(-t.skew))
		t.follow(ctx, tape[i])
	}
	t.passTime(ctx, time.Time{})
	t.apply(ctx, move{kind: flush})
	t.conclude()
	return ctx.Err()
}

// inject makes the fault in place of a move.
func (t *trial) inject(ctx context.Context, mv move) {
	step := t.step(t.target)
	switch t.Fault {
	case Denial:
		mv.order.Decisions = slices.Clone(mv.order.Decisions)
		for i, d := range mv.order.Decisions {
			if d.ID == t.denied {
				mv.order.Decisions[i] = journal.Decision{ID: d.ID, Verdict: journal.Deny}
			}
		}
		t.make(ctx, mv)
	case ProcessDeath:
		for _, s := range t.m.InFlight() {
			t.inBody[laneOfStep(s)] = s.Op == machine.RunTool && !s.IsFunction() && !s.MustAsk && !s.Tool.Deferred
		}
		t.noteRequests()
		t.make(ctx, move{kind: restart})
	case ToolTimeout:
		t.hanging = step
		if step.Timeout() > 0 {
			t.deadline = t.began.Add(step.Timeout())
		}
	default:
		t.inBody[t.target] = step.Op == machine.RunTool
		t.make(ctx, t.failing(ctx, step))
	}
}

// noteRequests keeps what each function at work has asked for, which it asks for again when it restarts.
func (t *trial) noteRequests() {
	t.again = map[lane][]move{}
	for _, mv := range t.drill.tape[:t.at] {
		switch mv.kind {
		case nest:
			t.again[mv.lane] = append(t.again[mv.lane], mv)
		case done:
			delete(t.again, mv.lane)
		case load, restart:
			clear(t.again)
		}
	}
}

// failing returns the move by which a step ends with the fault.
func (t *trial) failing(ctx context.Context, s *machine.Step) move {
	c := t.Fault.cue(ctx)
	mv := move{kind: done, lane: t.target, outcome: lost}
	if s.Cancelled() && s != t.hanging {
		t.giveUp("The step was being cancelled.")
	} else if o := t.stage.execute(ctx, s, c); o == nil || !c.reached {
		t.giveUp("The step's hooks are taken as recorded, so it cannot be made to fail.")
	} else {
		mv.outcome = &machine.Recorded{Outcome: *o}
	}
	return mv
}

// timeOut ends the call that hangs. Its context has ended, so no hook hears of that.
func (t *trial) timeOut(ctx context.Context) {
	s := t.hanging
	f := &journal.Failure{Kind: journal.ToolFailure, Message: "timed out", Public: "timed out"}
	o := machine.Outcome{Signal: machine.Error, Stage: machine.InBody, Failure: f, TimedOut: true}
	t.hanging, t.deadline = nil, time.Time{}
	t.make(ctx, move{kind: done, lane: laneOfStep(s), outcome: &machine.Recorded{Outcome: o}})
}

// passTime lets the timers run up to a time, or with a zero one until none is left.
func (t *trial) passTime(ctx context.Context, until time.Time) {
	for !t.finished {
		next := t.wake
		timesOut := !t.deadline.IsZero() && (next.IsZero() || t.deadline.Before(next))
		if timesOut {
			next = t.deadline
		}
		if next.IsZero() || !until.IsZero() && next.After(until) {
			break
		}
		t.now = later(t.now, next)
		if timesOut {
			t.timeOut(ctx)
		} else {
			t.make(ctx, move{kind: flush, busy: true})
		}
	}
	t.now = later(t.now, until)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// follow makes a recorded move if it still applies, or keeps it for when it does.
func (t *trial) follow(ctx context.Context, mv move) {
	switch {
	case t.finished:
	case mv.lane.call == journal.Function && (t.m.IsUnder(t.target.task, mv.lane.task) || t.offScript[mv.lane.task]):
		// what it did next may rest on the step's result
	case mv.kind == nest && t.step(mv.lane) != nil:
		t.make(ctx, mv)
	case mv.kind == done && mv.outcome != nil && mv.outcome.Signal != machine.Lost && mv.lane != t.target:
		t.waiting[mv.lane] = append(t.waiting[mv.lane], mv)
		t.serve(ctx, t.step(mv.lane))
		t.react(ctx)
	case len(mv.order.Decisions) > 0:
		for _, d := range mv.order.Decisions {
			t.orders = append(t.orders, move{kind: order, order: journal.Order{Decisions: []journal.Decision{d}}})
		}
		t.react(ctx)
	case mv.kind == order && mv.order.Cancel == 0, mv.kind == give && (t.isNested(mv.event) || mv.event.Added != nil):
		t.make(ctx, mv)
	}
}

// make makes a move, and all that follows from it at once.
func (t *trial) make(ctx context.Context, mv move) {
	t.apply(ctx, mv)
	t.react(ctx)
}

// apply makes a move and flushes it. A move that the machine refuses no longer applies.
func (t *trial) apply(ctx context.Context, mv move) {
	if t.finished {
		return
	}
	mv.at, mv.free = t.now, true
	events, started, _ := t.play(ctx, &mv)
	t.hear(events)
	t.started = append(t.started, started...)
	if mv.kind != flush {
		t.apply(ctx, move{kind: flush, busy: t.Run == "" && t.m.Stop == nil})
	}
}

// react deals with the steps that have started or been cancelled, and the decisions that now apply.
func (t *trial) react(ctx context.Context) {
	for !t.finished {
		due := slices.IndexFunc(t.orders, func(mv move) bool { return t.m.Refusal(t.now, mv.order) == nil })
		switch {
		case len(t.started) > 0:
			s := t.started[0]
			t.started = t.started[1:]
			t.serve(ctx, s)
		case due >= 0:
			mv := t.orders[due]
			t.orders = slices.Delete(t.orders, due, due+1)
			t.apply(ctx, mv)
		case !t.endCancelled(ctx):
			return
		}
	}
}

// endCancelled ends a step that has been told to stop, and reports whether there was one.
func (t *trial) endCancelled(ctx context.Context) bool {
	for len(t.cancelled) > 0 {
		s := t.cancelled[0]
		t.cancelled = t.cancelled[1:]
		if s.InFlight() {
			if s == t.hanging {
				t.hanging, t.deadline = nil, time.Time{}
			}
			t.apply(ctx, move{kind: done, lane: laneOfStep(s), outcome: lost})
			return true
		}
	}
	return false
}

// serve ends a step, which may be nil, if its outcome is known.
func (t *trial) serve(ctx context.Context, s *machine.Step) {
	if s == nil || !s.InFlight() {
		return
	}
	l := laneOfStep(s)
	switch outcomes := t.waiting[l]; {
	case reads(s.Op):
		t.apply(ctx, move{kind: done, lane: l})
	case s.IsFunction() && len(t.again[l]) > 0:
		for _, mv := range t.again[l] {
			t.apply(ctx, mv)
		}
		delete(t.again, l)
	case l == t.target && s.Op == machine.Request && t.Fault == Outage && (s.Summary != nil) == t.summary:
		t.apply(ctx, t.failing(ctx, s))
	case l == t.target && s.MustAsk:
		if o := t.stage.execute(ctx, s, new(cue)); o != nil {
			t.apply(ctx, move{kind: done, lane: l, outcome: &machine.Recorded{Outcome: *o}})
		}
	case l == t.target && s != t.hanging:
		t.passed(s)
	case s.Op == machine.Request && t.offScript[l.task]:
	case len(outcomes) > 0 && outcomes[0].op == s.Op:
		t.waiting[l] = outcomes[1:]
		t.apply(ctx, outcomes[0])
	}
}
