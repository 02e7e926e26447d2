package replay

import (
	"context"
	"errors"
	"slices"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// The player goes through the events in order, and has today's machine do what led to each: the causes that the
// event records, and then the usual one for its kind. So the machine is in the recorded state at each event, and
// does nothing in an order of its own. Each event that it comes to is compared with the next of its lane. Where
// a commit ended the machine is flushed, which shows whatever else it would have done.

// A player drives a machine by a script.
type player struct {
	*board
	cursor    int
	heads     map[lane]int // how many events of each lane are matched
	matched   []bool
	flights   map[lane]*flight
	inSession bool
	setups    map[string]*journal.Setup // today's, by ID
	alike     map[[2]string]bool        // recorded and today's setups that are known to be the same
	tape      []move
	functions *functions
	givenKeys map[string]string // the recorded key for each that today's functions have given, if there are masks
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
		setups: map[string]*journal.Setup{}, alike: map[[2]string]bool{}, givenKeys: map[string]string{},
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
		p.inSession = true
		if err := p.make(ctx, move{kind: begin, at: p.now}); err != nil {
			return err
		}
	}
	for p.cursor < len(p.events) {
		err := ctx.Err()
		if err == nil && !machine.HasNoCause(&p.events[p.cursor]) {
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
	return p.commit(ctx)
}

// skipTo takes the events before an index as recorded.
func (p *player) skipTo(ctx context.Context, index int) error {
	p.cursor, p.inSession = index, false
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
	if p.followsCommit(e) {
		if err := p.commit(ctx); err != nil {
			return err
		}
	}
	switch {
	case e.Kind == journal.RunResumed:
		return p.resume(ctx, e)
	case p.inSession && !endsSession(e):
		err := p.repeatCauses(ctx, e)
		if err == nil && !p.matched[p.cursor] {
			err = p.repeatUsual(ctx, e)
		}
		return err
	case p.matched[p.cursor]:
		return nil
	}
	p.inSession = false // whoever recorded it had no agents, so today's make no difference
	return p.give(ctx, e)
}

// followsCommit reports whether a commit ended before an event that does not say so itself.
func (p *player) followsCommit(e *journal.Event) bool {
	if endsSession(e) {
		return !p.now.Equal(p.events[0].Time) // an engine's client records a run's start, and no more
	}
	return !e.Time.Equal(p.now) && !machine.HasCommit(e.Causes)
}

// commit flushes the machine, at the time of the inputs so far.
func (p *player) commit(ctx context.Context) error {
	if !p.inSession {
		return nil
	}
	return p.make(ctx, move{kind: flush, at: p.now, busy: true})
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
	p.inSession = p.inSession && !p.over
	if mv.kind == load || mv.kind == restart {
		p.functions.stopAll()
	}
	for _, r := range p.results {
		p.functions.answer(r)
	}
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
