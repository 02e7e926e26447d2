package replay

import (
	"context"
	"errors"
	"slices"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// This file turns the causes of an event into moves.

// repeatCauses repeats the causes that an event records. Those of earlier commits keep the time of the event before.
func (p *player) repeatCauses(ctx context.Context, e *journal.Event) error {
	for i, c := range e.Causes {
		if !machine.HasCommit(e.Causes[i:]) {
			p.now = e.Time
		}
		if err := p.repeat(ctx, c, e); err != nil {
			return err
		}
	}
	p.now = e.Time
	return nil
}

// repeat repeats one cause of an event.
func (p *player) repeat(ctx context.Context, c journal.EventCause, e *journal.Event) error {
	switch l := (lane{task: c.Task, call: c.Call}); c.Kind {
	case machine.Committed:
		return p.commit(ctx)
	case machine.StepEnded:
		return p.land(ctx, l)
	case machine.StepLost:
		return p.lose(ctx, l)
	case machine.Asked:
		return p.ask(ctx, c)
	case machine.Ordered:
		return p.order(ctx, e)
	case machine.LateResult:
		if end := p.head(l); end >= 0 && p.events[end].Kind == journal.CallSettled && !p.isNested(&p.events[end]) {
			return p.make(ctx, move{kind: late, at: p.now, event: &p.events[end]})
		}
		return nil
	}
	return p.make(ctx, move{kind: repeat, at: p.now, cause: c})
}

// repeatUsual has the machine come to an event that its recorded causes have not led to.
func (p *player) repeatUsual(ctx context.Context, e *journal.Event) error {
	_, compared := laneOf(e)
	switch {
	case e.Kind == journal.LetterRead && e.Result != nil:
		return p.make(ctx, move{kind: late, at: p.now, event: e})
	case p.isDecision(e):
		return p.decide(ctx, e)
	case p.isNested(e), e.Spent != nil, e.Kind == journal.RetryAsked, e.Kind == journal.ToolsAdded,
		e.Kind == journal.LetterRead, e.Kind == journal.CallNotified:
		return p.give(ctx, e)
	case e.Kind == journal.TaskChanged:
		if err := p.repeat(ctx, journal.EventCause{Kind: machine.CaughtUp}, e); err != nil {
			return err
		}
		return p.give(ctx, e)
	case e.Kind == journal.TaskPrepared:
		return p.landPreparation(ctx, e.Task)
	case !compared:
		return nil
	case p.stopsUnseen(e):
		return p.make(ctx, move{kind: stop, at: p.now, event: e})
	}
	if usual := machine.UsualCause(e); usual.Kind != "" {
		if err := p.repeat(ctx, usual, e); err != nil {
			return err
		}
	}
	return p.goOnTo(ctx, e)
}

// goOnTo has the call and the task of an event go on until it is matched. Today's agents may have steps on the way
// that the recorded ones did not, such as hooks around a delegation.
func (p *player) goOnTo(ctx context.Context, e *journal.Event) error {
	l, _ := laneOf(e)
	turn := journal.EventCause{Kind: machine.Admitted, Task: l.task}
	if !slices.Contains(e.Causes, turn) {
		turn.Kind = machine.Advanced
	}
	for _, try := range []func() error{
		func() error { return p.repeat(ctx, turn, e) },
		func() error { return p.land(ctx, l) },
		func() error { return p.landPreparation(ctx, l.task) },
		func() error { return p.repeat(ctx, turn, e) },
		func() error { return p.make(ctx, move{kind: flush, at: p.now}) }, // which may end the session
	} {
		if p.matched[p.cursor] {
			return nil
		}
		if err := try(); err != nil {
			return err
		}
	}
	if p.matched[p.cursor] {
		return nil
	}
	return p.missing(e)
}

// landPreparation ends the step that computes a task's settings, if today's agent has one. With no task it ends all.
func (p *player) landPreparation(ctx context.Context, task string) error {
	steps := []*machine.Step{p.step(lane{task: task})}
	if task == "" {
		steps = p.m.InFlight()
	}
	for _, s := range steps {
		if s == nil || s.Op != machine.Prepare {
			continue
		}
		if err := p.land(ctx, laneOfStep(s)); err != nil {
			return err
		}
	}
	return nil
}

// stopsUnseen reports whether an event stops the run for what a replay lacks: the store, or work nested in a tool.
func (p *player) stopsUnseen(e *journal.Event) bool {
	if e.Kind != journal.RunStopping {
		return false
	}
	origin := &p.events[p.cursor-1] // which has the same cause, unless e names one
	if n := len(e.Causes); n > 0 {
		origin = &journal.Event{Task: e.Causes[n-1].Task, Call: e.Causes[n-1].Call}
	}
	return e.Failure.Kind == journal.StoreFailure || p.isNested(origin) || p.nested[lane{task: e.Task}]
}

// order gives the order that leads to an event. Decisions are its usual cause.
func (p *player) order(ctx context.Context, e *journal.Event) error {
	o := journal.Order{Task: e.Task}
	switch e.Kind {
	case journal.TaskTold:
		o.Message = e.Text
	case journal.CallSettled: // its question
		o.Message = e.Result.Text
	case journal.TaskEnding:
		o.Cancel = e.Force
	case journal.CompactionAsked:
		o.Compact = true
	case journal.GrantWithdrawn:
		o.Withdraw = e.Grant.ID
	}
	if p.matched[p.cursor] || p.m.Refusal(p.now, o) != nil {
		return nil
	}
	return p.make(ctx, move{kind: order, at: p.now, order: o})
}

// isDecision reports whether an event is a decision from outside the run, and not a grant's or an expiry.
func (p *player) isDecision(e *journal.Event) bool {
	if d := e.Decision; e.Kind != journal.CallDecided || d.Grant != "" || d.Verdict == journal.Withdraw {
		return false
	}
	l, _ := laneOf(e)
	if p.heads[l] == 0 {
		return false
	}
	parked := p.events[p.lanes[l][p.heads[l]-1]].Pending
	return parked != nil && !parked.Expired(e.Time)
}

// decisionsAfter returns the decisions that were made together with the event at the cursor.
func (p *player) decisionsAfter() (decisions []journal.Decision) {
	for i := p.cursor + 1; i < len(p.events); i++ {
		e := &p.events[i]
		if e.Causes != nil || !e.Time.Equal(p.events[p.cursor].Time) || !p.isDecision(e) {
			break
		}
		decisions = append(decisions, *e.Decision)
	}
	return decisions
}

func (p *player) decide(ctx context.Context, e *journal.Event) error {
	o := journal.Order{Decisions: slices.Insert(p.decisionsAfter(), 0, *e.Decision)}
	switch err := p.m.Refusal(e.Time, o); {
	case err == nil:
		return p.make(ctx, move{kind: order, at: e.Time, order: o})
	case len(p.masks) > 0 || p.isNested(e): // a mask may not fit the schema of an answer
		return p.give(ctx, e)
	default:
		return p.differ(p.cursor, "the decision is refused", describe(e), err.Error())
	}
}

// resume begins the session of a RunResumed event.
func (p *player) resume(ctx context.Context, e *journal.Event) error {
	mv := move{kind: restart, at: e.Time, events: p.cursor, order: journal.Order{Decisions: p.decisionsAfter()}}
	if p.m.Refusal(e.Time, mv.order) != nil {
		mv.order = journal.Order{}
	}
	p.inSession = true
	err := p.make(ctx, mv)
	if f, ok := errors.AsType[*journal.Failure](err); ok {
		return p.differ(p.cursor, "the run cannot be resumed", "the run is resumed", f.Message)
	}
	return err
}
