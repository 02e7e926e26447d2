package replay

import (
	"context"
	"errors"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// This file works out which input led to an event.

// input gives the machine the input whose own event e is, and reports whether there is one.
func (p *player) input(ctx context.Context, e *journal.Event) (bool, error) {
	if f := p.readBeforeTimer(e); f != nil {
		return true, p.land(ctx, f, e)
	}
	l, compared := laneOf(e)
	mv, s := move{kind: order, at: e.Time}, p.step(l)
	switch {
	case p.isDecision(e):
		return true, p.decide(ctx, e)
	case e.Kind == journal.LetterRead && e.Result != nil:
		mv.kind, mv.event = late, e
	case p.isNested(e), e.Spent != nil,
		e.Kind == journal.RetryAsked, e.Kind == journal.ToolsAdded, e.Kind == journal.LetterRead,
		e.Kind == journal.CallNotified:
		return true, p.give(ctx, e)
	case s != nil && s.IsFunction() && p.flights[l] != nil && !p.flights[l].outcome.CutShort():
		return false, nil // it has to be waited for
	case s != nil && compared:
		return true, p.land(ctx, p.flights[l], e)
	case p.late[p.cursor] && e.Kind == journal.CallSettled && !machine.WasLost(e):
		mv.kind, mv.event = late, e
	case e.Kind == journal.TurnCancelled:
		mv.kind = abandon
	case e.Kind == journal.RunStopping && e.Failure.Kind == journal.Departure && p.m.Stop == nil:
		mv.kind = leave
	case e.Kind == journal.RunStopping && p.isNested(&journal.Event{Task: e.Task}), p.stopsInTool(e):
		mv.kind, mv.event = stop, e
	default:
		mv.order = p.orderOf(e)
	}
	if mv.kind == order && p.m.Refusal(e.Time, mv.order) != nil {
		return false, nil
	}
	before := p.m.Seq
	err := p.make(ctx, mv)
	return p.m.Seq > before, err
}

// readBeforeTimer returns a read whose task ends in e's commit, before a timer that is due could cut it short, or nil.
func (p *player) readBeforeTimer(e *journal.Event) *flight {
	if p.wake.IsZero() || e.Time.Before(p.wake) {
		return nil
	}
	for _, s := range p.m.InFlight() {
		next := p.head(lane{task: s.Task(), status: true})
		if reads(s.Op) && !s.Cancelled() && next >= 0 &&
			p.events[next].Kind == journal.TaskEnded && p.events[next].Time.Equal(e.Time) {
			return p.flights[laneOfStep(s)]
		}
	}
	return nil
}

// stopsInTool reports whether e stops the run for a limit that a nested call met, which has then not started.
func (p *player) stopsInTool(e *journal.Event) bool {
	if e.Kind != journal.RunStopping || e.Failure.Kind != journal.LimitFailure {
		return false
	}
	for i := p.cursor - 1; p.events[i].Time.Equal(e.Time) && i > 0; i-- {
		if before := &p.events[i]; before.Kind == journal.CallNested && before.Task == e.Task && p.isNested(before) {
			return true
		}
	}
	return false
}

// orderOf returns the order that leads to an event, or an empty one, which is refused.
func (p *player) orderOf(e *journal.Event) journal.Order {
	switch {
	case e.Kind == journal.TaskTold && !e.Injected:
		return journal.Order{Task: e.Task, Message: e.Text}
	case e.Kind == journal.CallSettled && e.Result.Outcome == chat.Success && p.answersQuestion(e):
		return journal.Order{Task: e.Task, Message: e.Result.Text}
	case e.Kind == journal.TaskEnding && e.Status == journal.Cancelled &&
		(e.Ordered || e.Task == journal.Root || !p.unflushed && p.now.Equal(e.Time)): // or else a timer may have led to it
		return journal.Order{Task: e.Task, Cancel: e.Force}
	case e.Kind == journal.CompactionAsked:
		return journal.Order{Task: e.Task, Compact: true}
	case e.Kind == journal.GrantWithdrawn:
		return journal.Order{Withdraw: e.Grant.ID}
	}
	return journal.Order{}
}

// previous returns the event before the next one of e's lane, or nil.
func (p *player) previous(e *journal.Event) *journal.Event {
	l, _ := laneOf(e)
	if p.heads[l] == 0 {
		return nil
	}
	return &p.events[p.lanes[l][p.heads[l]-1]]
}

func (p *player) answersQuestion(e *journal.Event) bool {
	before := p.previous(e)
	return before != nil && before.Wait != nil && before.Wait.Question != ""
}

// isDecision reports whether an event is a decision from outside the run.
func (p *player) isDecision(e *journal.Event) bool {
	if d := e.Decision; e.Kind != journal.CallDecided || d.Grant != "" || d.Verdict == journal.Withdraw {
		return false
	}
	parked := p.previous(e)
	return parked != nil && parked.Pending != nil && !parked.Pending.Expired(e.Time)
}

// decisionsFrom returns the decisions that were made together, from an index on.
func (p *player) decisionsFrom(index int, e *journal.Event) (o journal.Order) {
	for ; index < len(p.events) && p.events[index].Time.Equal(e.Time) && p.isDecision(&p.events[index]); index++ {
		o.Decisions = append(o.Decisions, *p.events[index].Decision)
	}
	return o
}

func (p *player) decide(ctx context.Context, e *journal.Event) error {
	o := p.decisionsFrom(p.cursor, e)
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
	mv := move{kind: restart, at: e.Time, events: p.cursor, order: p.decisionsFrom(p.cursor+1, e)}
	if p.m.Refusal(e.Time, mv.order) != nil {
		mv.order = journal.Order{}
	}
	// An engine's worker can end a step that another process started.
	for _, s := range p.m.InFlight() {
		end := p.head(laneOfStep(s))
		if end >= 0 && s.Portable() && !p.late[end] && !machine.IsStep(&p.events[end]) && p.outlives(s, end) {
			mv.adopted = append(mv.adopted, s.Ref())
		}
	}
	err := p.beginSession(ctx, mv)
	if f, ok := errors.AsType[*journal.Failure](err); ok {
		return p.differ(p.cursor, "the run cannot be resumed", "the run is resumed", f.Message)
	}
	return err
}

// outlives reports whether the event at an index is a step's own outcome, and not what became of losing it.
func (p *player) outlives(s *machine.Step, end int) bool {
	return s.Op == machine.Request && p.events[end].Kind != journal.Compacted ||
		s.Op == machine.RunTool && !machine.WasLost(&p.events[end])
}

func (p *player) beginSession(ctx context.Context, mv move) error {
	p.inSession, p.sessionEnd = true, p.cursor
	if mv.kind == restart {
		p.sessionEnd++
	}
	for p.sessionEnd < len(p.events) && !endsSession(&p.events[p.sessionEnd]) &&
		p.events[p.sessionEnd].Kind != journal.RunEnded {
		p.sessionEnd++
	}
	return p.make(ctx, mv)
}

// endUnrecorded ends a step whose end left no event, since it was given up or only failed its task.
// It reports whether there was one.
func (p *player) endUnrecorded(ctx context.Context, e *journal.Event) (bool, error) {
	for _, s := range p.m.InFlight() {
		l := laneOfStep(s)
		f, end := p.flights[l], p.head(l)
		quiet := s.Op == machine.Prepare || reads(s.Op)
		switch {
		case reads(s.Op) && s.Cancelled():
			return true, p.land(ctx, f, e)
		case s.Cancelled() && (quiet || end < 0 || end > p.sessionEnd), e.Kind == journal.RunEnded && p.m.Stop != nil:
			return true, p.make(ctx, move{kind: done, at: e.Time, lane: l, op: s.Op, outcome: lost})
		case quiet && (s.Task() == e.Task || e.Task == ""):
			return true, p.land(ctx, f, e)
		}
	}
	return false, nil
}
