package replay

import (
	"context"
	"time"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A moveKind says which of the machine's inputs a move is.
type moveKind uint8

const (
	load    moveKind = iota // fold the first so many events into a new machine
	begin                   // go on from the opening
	flush                   // work out what follows; with busy, the session goes on even if nothing is in flight
	repeat                  // do what cause says
	done                    // end the step of lane with outcome
	order                   // give it order
	late                    // give it the late result in event
	stop                    // stop the run as event did
	give                    // take event as recorded
	nest                    // give it the request of lane's function
	restart                 // lose the process, and resume with the decisions of order
)

// A move is one input to the machine. The moves of a replay are kept, so that a drill can make them again.
type move struct {
	kind    moveKind
	at      time.Time
	events  int
	busy    bool
	free    bool // of a drill, after its fault
	cause   journal.EventCause
	lane    lane
	op      machine.Op
	outcome *machine.Recorded
	order   journal.Order
	event   *journal.Event
	request *machine.NestedRequest

	step    int  // of done: the number of its step
	reached bool // of done: the step got as far as its model or its tool's body
}

// A board is a machine, and its steps in flight.
type board struct {
	*script
	stage *stage
	guide machine.Replay
	m     *machine.Machine
	steps map[lane]*machine.Step
	// cancelled are the steps that have been told to stop, some of which may have ended.
	cancelled []*machine.Step
	now       time.Time
	wake      time.Time
	over      bool
	// stale says that the machine may have read more or less of earlier turns than a new process would.
	stale bool
	// requests has the moves' own requests by the machine's copies, and results what the last move had for them.
	requests map[*machine.NestedRequest]*machine.NestedRequest
	results  []machine.NestedResult
}

func newBoard(s *script, st *stage) *board {
	return &board{
		script: s, stage: st, requests: map[*machine.NestedRequest]*machine.NestedRequest{},
		guide: machine.Replay{
			IDs: s.ids, Redacted: len(s.masks) > 0, Equal: s.masks.equal, Recalled: s.recalled, Failures: s.failures,
		},
	}
}

// step returns the step that is in flight in a lane, or nil.
func (b *board) step(l lane) *machine.Step {
	if s := b.steps[l]; s != nil && s.InFlight() {
		return s
	}
	return nil
}

// play makes a move. It returns the events that the machine came to and the steps that it started, or why it refused.
func (b *board) play(ctx context.Context, mv *move) (_ []journal.Event, started []*machine.Step, err error) {
	b.now, b.guide.Led, b.guide.Busy = mv.at, !mv.free, mv.busy || mv.kind != flush
	switch mv.kind {
	case load:
		err = b.load(ctx, mv.events)
	case begin:
		err = b.begin(ctx)
	case flush:
		out := b.m.Flush(b.now)
		b.note(&out)
		return out.Events, out.Start, nil
	case repeat:
		err = b.m.Repeat(b.now, mv.cause)
	case done:
		b.end(ctx, mv)
	case order:
		err = b.m.Order(b.now, mv.order)
	case late:
		b.m.ReadLate(b.now, mv.event)
	case stop:
		b.m.StopAs(b.now, mv.event)
	case nest:
		request := new(*mv.request) // which the machine writes to
		request.From, b.requests[request] = b.steps[mv.lane], mv.request
		b.m.StartNested(b.now, request)
	case give:
		err = b.m.Give(b.now, *mv.event)
	case restart:
		err = b.restart(ctx, mv)
	}
	if b.m == nil {
		return nil, nil, err
	}
	out := b.m.TakeOutput()
	b.note(&out)
	return out.Events, out.Start, err
}

// note keeps what the machine has asked of its driver.
func (b *board) note(out *machine.Output) {
	b.wake, b.over = out.Wake, out.Over
	b.cancelled = append(b.cancelled, out.Cancel...)
	b.results = out.NestedResults
	for i, r := range b.results {
		b.results[i].Request = b.requests[r.Request]
		delete(b.requests, r.Request)
	}
	for _, s := range out.Start {
		b.steps[laneOfStep(s)] = s
	}
}

// fold makes a machine from the first so many events.
func (b *board) fold(events int) error {
	state, err := machine.Fold(b.events[:events])
	if err != nil {
		return err
	}
	rules := b.stage.rules
	rules.Replay = &b.guide
	b.cancelled = nil
	b.m, b.steps, b.over = machine.New(state, rules), map[lane]*machine.Step{}, false
	return nil
}

// load also gives it the earlier turns, as when a run is resumed.
func (b *board) load(ctx context.Context, events int) error {
	if err := b.fold(events); err != nil {
		return err
	}
	b.stale = false
	return driver.AddPast(ctx, b.stage.store, b.m.State)
}

// begin makes the machine of a run that starts.
func (b *board) begin(ctx context.Context) error {
	if err := b.fold(b.opening); err != nil {
		return err
	}
	if b.m.Run.Previous != "" {
		var o machine.Opening
		if b.opening > 2 {
			o.Carried = b.events[2:b.opening]
		}
		previous, events, err := driver.Load(ctx, b.stage.store, b.m.Run.Previous)
		if err == nil {
			err = driver.Follow(ctx, b.stage.store, &o, previous, events)
		}
		if err != nil {
			return err
		}
		b.m.SetPast(o.Past)
		b.stale = true
	}
	b.m.Begin(b.now)
	return nil
}

func (b *board) end(ctx context.Context, mv *move) {
	s, outcome := b.steps[mv.lane], mv.outcome
	delete(b.steps, mv.lane)
	b.stale = b.stale || reads(s.Op)
	if outcome == nil { // it reads earlier turns, and each machine needs its own copy
		outcome = &machine.Recorded{Outcome: *driver.ReadStep(ctx, b.stage.store, s)}
	}
	b.m.Replayed(b.now, s, outcome)
}

func (b *board) restart(ctx context.Context, mv *move) error {
	if (b.stale || b.reopens) && mv.events > 0 {
		if err := b.load(ctx, mv.events); err != nil {
			return err
		}
	} else if err := driver.AddPast(ctx, b.stage.store, b.m.State); err != nil { // of the tasks that it has named since
		return err
	}
	b.cancelled = nil
	b.m, b.steps, b.over = b.m.Restart(), map[lane]*machine.Step{}, false
	return b.m.Resume(b.now, mv.order.Decisions)
}

// reads reports whether a step only reads earlier turns.
func reads(op machine.Op) bool { return op == machine.ReadHistory || op == machine.ReadWholePast }

var lost = &machine.Recorded{Outcome: machine.Outcome{Signal: machine.Lost}}
