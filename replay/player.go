package replay

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A journal does not say what the machine's inputs were, but they can be read from it. The player goes through
// the events in order. An event that today's machine has not come to is either an input's own, and the machine
// is then given that input, or it has to follow from a flush. Inputs that have the same time and no other
// event between them shared a flush, and do so again. Each event that the machine comes to is compared with
// the next of its lane.

// A player drives a machine by a script.
type player struct {
	*board
	cursor     int
	heads      map[lane]int // how many events of each lane are matched
	matched    []bool
	flights    map[lane]*flight
	inSession  bool
	sessionEnd int                       // the index of the event that ends the session, or past the last
	unflushed  bool                      // an input has been given since the last flush
	setups     map[string]*journal.Setup // today's, by ID
	alike      map[[2]string]bool        // recorded and today's setups that are known to be the same
	tape       []move
	functions  *functions
}

func newPlayer(ctx context.Context, agent *errand.Agent, rec *Recording) (*player, error) {
	s, err := newScript(rec)
	if err != nil {
		return nil, err
	}
	st, err := newStage(ctx, agent, rec, nil)
	if err != nil {
		return nil, err
	}
	return &player{
		board: newBoard(s, st), matched: make([]bool, len(s.events)), functions: newFunctions(),
		setups: map[string]*journal.Setup{}, alike: map[[2]string]bool{},
	}, nil
}

func (p *player) close() {
	p.functions.close()
	p.stage.close()
}

// playAll returns nil if the replay is the same, and otherwise a [*Difference] or another error.
func (p *player) playAll(ctx context.Context) error {
	if err := p.skipTo(ctx, p.opening); err != nil {
		return err
	}
	if first := p.events[0].Run; first.Agent != p.stage.rules.Agent.Name {
		return p.differ(p.opening, "the root agent has another name", first.Agent, p.stage.rules.Agent.Name)
	}
	if p.events[p.opening-1].Kind != journal.RunForked {
		if err := p.beginSession(ctx, move{kind: begin, at: p.now}); err != nil {
			return err
		}
	}
	for p.cursor < len(p.events) {
		err := ctx.Err()
		if err == nil && !p.matched[p.cursor] {
			err = p.reach(ctx, &p.events[p.cursor])
		}
		if resumed := p.mendedStop(err); resumed > 0 {
			err = p.skipTo(ctx, resumed)
		} else if err == nil {
			p.cursor++
		}
		if err != nil {
			return err
		}
	}
	return p.settle(ctx)
}

// skipTo takes the events before an index as recorded.
func (p *player) skipTo(ctx context.Context, index int) error {
	p.cursor, p.inSession, p.unflushed = index, false, false
	p.heads, p.flights = map[lane]int{}, map[lane]*flight{}
	clear(p.matched[index:])
	for l, events := range p.lanes {
		p.heads[l], _ = slices.BinarySearch(events, index)
	}
	return p.make(ctx, move{kind: load, at: p.events[index-1].Time, events: index})
}

// mendedStop returns where the run was resumed, if err is that it no longer stops for a limit or a mistake in its
// setup. Today's agents then have what the operator mended, which is no difference. Otherwise it returns zero.
func (p *player) mendedStop(err error) int {
	if _, differs := errors.AsType[*Difference](err); !differs {
		return 0
	}
	stops := false
	for i := p.cursor; i < len(p.events); i++ {
		switch e := &p.events[i]; {
		case stops && e.Kind == journal.RunResumed:
			return i
		case stops:
		case !e.Time.Equal(p.now):
			return 0
		case e.Kind == journal.RunStopping && !p.matched[i]:
			stops = !machine.IsRecoverable(e.Failure)
		}
	}
	return 0
}

// reach has the machine come to the event at the cursor.
func (p *player) reach(ctx context.Context, e *journal.Event) error {
	if endsSession(e) || !e.Time.Equal(p.now) {
		if err := p.settle(ctx); err != nil || p.matched[p.cursor] {
			return err
		}
	}
	_, compared := laneOf(e)
	switch {
	case e.Kind == journal.RunResumed:
		return p.resume(ctx, e)
	case !p.inSession || endsSession(e): // whoever recorded it had no agents, so today's make no difference
		p.inSession = false
		return p.give(ctx, e)
	case e.Kind == journal.TaskChanged && e.Spent == nil && !p.isNested(e):
		return p.changeStatus(ctx, e)
	case e.Kind == journal.TaskPrepared && !p.isNested(e):
		return p.reachPrepared(ctx, e)
	case !compared:
		_, err := p.input(ctx, e)
		return err
	}
	return p.reachCompared(ctx, e)
}

// changeStatus takes a status as recorded, after the flush that led to it. A task that now waits for its turn has
// read its history, if it was doing so, and any function that runs it has asked for it again.
func (p *player) changeStatus(ctx context.Context, e *journal.Event) error {
	l := lane{task: e.Task}
	if s := p.step(l); s != nil && reads(s.Op) && e.Status == journal.Queued {
		if err := p.land(ctx, p.flights[l], e); err != nil {
			return err
		}
	}
	for {
		err := p.flush(ctx, e, true)
		moved := false
		if err == nil && e.Status == journal.Queued && !p.m.IsQueued(e.Task) {
			moved, err = p.reattach(ctx, e)
		}
		if err != nil {
			return err
		}
		if !moved {
			break
		}
	}
	if err := p.give(ctx, e); err != nil {
		return err
	}
	return p.settle(ctx) // so that the task is not first in line at the next flush
}

// reachPrepared ends the step that computes a task's settings, if today's agent has one.
func (p *player) reachPrepared(ctx context.Context, e *journal.Event) error {
	l := lane{task: e.Task}
	if s := p.step(l); s != nil && reads(s.Op) {
		if err := p.land(ctx, p.flights[l], e); err != nil {
			return err
		}
	}
	if p.step(l) == nil {
		if err := p.flush(ctx, e, true); err != nil {
			return err
		}
	}
	if s := p.step(l); s != nil && s.Op == machine.Prepare {
		return p.land(ctx, p.flights[l], e)
	}
	return nil
}

// reachCompared tries, in turn, each thing that can have led to an event.
func (p *player) reachCompared(ctx context.Context, e *journal.Event) error {
	for flushed, rested := false, false; !p.matched[p.cursor]; {
		moved, err := p.input(ctx, e)
		if err == nil && !moved && flushed {
			moved, err = p.endUnrecorded(ctx, e)
		}
		if err == nil && !moved && flushed && (rested || !p.isQueued(e)) {
			moved, err = p.attend(ctx, e)
		}
		switch {
		case err != nil:
		case moved:
			flushed, rested = false, false
		case !flushed:
			flushed, err = true, p.flush(ctx, e, true)
		case !rested && p.nests && machine.IsStep(e):
			mv := move{
				kind:     flush,
				at:       e.Time,
				busy:     true,
				starved:  true,
				admitted: map[string]bool{e.Task: true},
				asking:   p.asking(),
			}
			rested, err = true, p.make(ctx, mv)
		case !rested:
			rested, err = true, p.flush(ctx, e, false)
		default:
			err = p.missing(e)
		}
		if err != nil {
			return err
		}
	}
	p.inSession = p.inSession && !p.over
	return nil
}

// isQueued reports whether an event is a step of a task that waits for a slot.
func (p *player) isQueued(e *journal.Event) bool { return machine.IsStep(e) && p.m.IsQueued(e.Task) }

// settle flushes the inputs so far, at their time.
func (p *player) settle(ctx context.Context) error {
	if !p.unflushed || !p.inSession {
		return nil
	}
	return p.make(ctx, move{kind: flush, at: p.now, busy: true, admitted: nobody, asking: p.asking()})
}

func (p *player) flush(ctx context.Context, e *journal.Event, busy bool) error {
	mv := move{kind: flush, at: e.Time, busy: busy}
	if busy {
		mv.admitted, mv.asking = p.nextToWork(), p.asking()
	}
	return p.make(ctx, mv)
}

var nobody = map[string]bool{}

// nextToWork returns the subagents' tasks that take a step before the next one ends.
func (p *player) nextToWork() (tasks map[string]bool) {
	at := p.events[p.cursor].Time
	for i := p.cursor; i < len(p.events) && p.events[i].Time.Equal(at); i++ {
		e := &p.events[i]
		l, compared := laneOf(e)
		switch {
		case p.matched[i] || e.Task == journal.Root && machine.IsStep(e):
		case machine.IsStep(e), e.Kind == journal.TaskChanged && e.Status == journal.Running && p.m.IsQueued(e.Task):
			if tasks == nil {
				tasks = map[string]bool{}
			}
			tasks[e.Task] = true
		case i > p.cursor && (e.Kind == journal.Replied || e.Kind == journal.CallParked || compared && p.step(l) != nil):
			at = time.Time{}
		}
	}
	if tasks == nil {
		return nobody
	}
	return tasks
}

// give takes the event at the cursor as recorded. Nested work may already have been closed with its tool.
func (p *player) give(ctx context.Context, e *journal.Event) error {
	if l, compared := laneOf(e); compared {
		p.heads[l]++
	}
	p.matched[p.cursor] = true
	err := p.make(ctx, move{kind: give, at: e.Time, event: e})
	if err != nil && !p.isNested(e) {
		return p.missing(e)
	}
	return nil
}

// make makes a move, compares its events, and runs the code of the steps that it starts.
func (p *player) make(ctx context.Context, mv move) error {
	events, started, err := p.play(ctx, &mv)
	if err != nil {
		return err
	}
	p.tape = append(p.tape, mv)
	switch mv.kind {
	case flush:
		for _, r := range p.results {
			p.functions.answer(r)
		}
	case load, restart:
		p.functions.stopAll()
	}
	// A session's first flush has a time of its own.
	p.unflushed = mv.kind != flush && mv.kind != begin && mv.kind != restart
	for _, s := range started {
		if s.Setup != nil {
			p.setups[s.Setup.ID] = s.Setup.Setup
		}
	}
	for i := range events {
		if err := p.match(&events[i]); err != nil {
			return err
		}
	}
	for _, s := range started {
		if s.InFlight() {
			p.flights[laneOfStep(s)] = p.launch(ctx, s)
		}
	}
	return nil
}

// head returns the index of a lane's next event, or -1.
func (p *player) head(l lane) int {
	if events := p.lanes[l]; p.heads[l] < len(events) {
		return events[p.heads[l]]
	}
	return -1
}
