package replay

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A plan's function runs in a replay, on a goroutine. What it asks for is held back until the recording comes to
// an event that needs it, so the function's own pace and goroutines make no difference.

const (
	// patience is how long a function may take over its next move, once all that it has asked for is answered.
	patience = time.Minute
	// shortPatience is the same while it waits for something, and only another goroutine of its own could move.
	shortPatience = 2 * time.Second
)

// A function is one attempt at a plan's function.
type function struct {
	step    *machine.Step
	cancel  context.CancelFunc
	made    map[string]int // the work of earlier attempts that it has yet to ask for, by signature
	held    []*message     // its requests that the machine has not been given
	waiting int            // its requests that have no answer
	outcome *machine.Outcome
	// toldError says that it has been given a call's error, whose text is on record but not its Go value.
	toldError bool
}

// A message from a function is a request, or else its outcome.
type message struct {
	from    *function
	request *machine.NestedRequest
	answer  chan machine.NestedResult
	outcome *machine.Outcome
}

// functions are those that a player has started.
type functions struct {
	byTask  map[string]*function
	asked   map[*machine.NestedRequest]*message
	inbox   chan *message
	running sync.WaitGroup
}

func newFunctions() *functions {
	return &functions{
		byTask: map[string]*function{}, asked: map[*machine.NestedRequest]*message{}, inbox: make(chan *message),
	}
}

// startFunction runs a step's function.
func (p *player) startFunction(ctx context.Context, s *machine.Step) {
	f := &function{step: s, made: map[string]int{}}
	for _, i := range p.created[s.Task()] {
		if i < p.cursor || p.matched[i] {
			f.made[signatureOf(&p.events[i])]++
		}
	}
	ctx, f.cancel = context.WithCancel(ctx)
	p.functions.stop(s.Task())
	p.functions.byTask[s.Task()] = f
	send := func(m *message) {
		select {
		case p.functions.inbox <- m:
		case <-ctx.Done():
		}
	}
	ask := func(request *machine.NestedRequest) machine.NestedResult {
		m := &message{from: f, request: request, answer: make(chan machine.NestedResult, 1)}
		send(m)
		select {
		case r := <-m.answer:
			return r
		case <-ctx.Done():
			return machine.NestedResult{Failure: &journal.Failure{Kind: journal.Cancellation, Message: "the replay is over"}}
		}
	}
	p.functions.running.Go(func() {
		m := &message{from: f, outcome: &lost.Outcome}
		defer send(m) // even if it ends its goroutine
		m.outcome = p.stage.config.Execute(ctx, driver.FunctionJob(s, p.stage.replay(s, serveNothing), ask))
	})
}

func (fs *functions) stop(task string) {
	if f := fs.byTask[task]; f != nil {
		f.cancel()
		delete(fs.byTask, task)
	}
}

func (fs *functions) stopAll() {
	for task := range fs.byTask {
		fs.stop(task)
	}
	clear(fs.asked)
}

// close stops them all, and waits for them as long as a run would.
func (fs *functions) close() {
	fs.stopAll()
	done := make(chan struct{})
	go func() {
		fs.running.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(machine.Grace):
	}
}

// answer gives a function the result of a request.
func (fs *functions) answer(r machine.NestedResult) {
	if m := fs.asked[r.Request]; m != nil {
		delete(fs.asked, r.Request)
		m.from.waiting--
		m.from.toldError = m.from.toldError || r.Failure != nil
		m.answer <- r
	}
}

// receive waits for a message from any function, and reports whether one came.
func (fs *functions) receive(ctx context.Context, timeout <-chan time.Time) bool {
	select {
	case m := <-fs.inbox:
		if m.request == nil {
			m.from.outcome = m.outcome
		} else {
			m.from.held = append(m.from.held, m)
			m.from.waiting++
		}
		return true
	case <-timeout:
	case <-ctx.Done():
	}
	return false
}

// isCreation reports whether an event begins a call or an agent that a function asked for by itself.
func isCreation(e *journal.Event) bool {
	return e.Kind == journal.CallNested && e.Nested.In == journal.Function ||
		e.Kind == journal.TaskStarted && e.Start.Call == journal.Function && e.Start.Item == 0
}

// signatureOf says what such an event begins.
func signatureOf(e *journal.Event) string {
	if e.Kind == journal.CallNested {
		return e.Nested.Tool + "\n" + string(e.Nested.Args)
	}
	text := e.Start.Agent + "\n"
	if n := len(e.Start.Messages); n > 0 {
		text += e.Start.Messages[n-1].Text()
	}
	return text
}

func (m *message) signature() string {
	if r := m.request; r.Tool != nil {
		return r.Tool.Name + "\n" + string(r.Args)
	}
	return m.request.Agent.Name + "\n" + m.request.Prompt.Text()
}

// leavesNoEvent reports whether a request is for a batch, or for work that is on record already.
func (m *message) leavesNoEvent() bool {
	return m.request.Items != nil || m.from.made[m.signature()] > 0
}

// functionOf returns the nearest function at work above an event, or nil.
func (p *player) functionOf(e *journal.Event) *function {
	for task := cmp.Or(e.Task, journal.Root); task != "" && len(p.functions.byTask) > 0; task = p.parents[task] {
		if f := p.functions.byTask[task]; f != nil && f.step.InFlight() && !f.step.Cancelled() {
			return f
		}
	}
	return nil
}

// asking returns the tasks whose functions have an item go on before they return, and so were not told
// that it had parked.
func (p *player) asking() map[string]bool {
	tasks := nobody
	for task, f := range p.functions.byTask {
		starts := p.items[task]
		next, _ := slices.BinarySearch(starts, p.cursor)
		for next < len(starts) && p.matched[starts[next]] {
			next++
		}
		if end := p.head(laneOfStep(f.step)); next < len(starts) && (end < 0 || starts[next] < end) {
			tasks = maps.Clone(tasks)
			tasks[task] = true
		}
	}
	return tasks
}

// attend makes the move of a function that an event needs, and reports whether there was one.
func (p *player) attend(ctx context.Context, e *journal.Event) (bool, error) {
	f := p.functionOf(e)
	if f == nil {
		return false, nil
	}
	ends := e.Task == f.step.Task() && e.Call == journal.Function
	flight := p.flights[laneOfStep(f.step)]
	if ends && flight.outcome.Signal == machine.Blocked { // it was told of a parked call, which may be decided by now
		return true, p.land(ctx, flight, e)
	}
	for {
		i := slices.IndexFunc(f.held, (*message).leavesNoEvent)
		if i < 0 && isCreation(e) {
			i = slices.IndexFunc(f.held, func(m *message) bool { return p.masks.equal(signatureOf(e), m.signature()) })
		}
		wait := patience
		if f.waiting > 0 {
			wait = shortPatience
		}
		switch {
		case i >= 0:
			return true, p.nest(ctx, f, i, e)
		case f.outcome != nil && ends:
			if bothFail := f.outcome.Failure != nil && flight.outcome.Failure != nil; !bothFail || !f.toldError {
				flight.outcome = flight.outcome.With(f.outcome)
			}
			return true, p.land(ctx, flight, e)
		case f.outcome != nil:
			return false, nil
		case p.functions.receive(ctx, time.After(wait)):
		case len(f.held) > 0 && ctx.Err() == nil: // it asks for something else, which the machine then shows
			return true, p.nest(ctx, f, 0, e)
		default:
			return false, ctx.Err()
		}
	}
}

// reattach makes a function's request for earlier work, of which a change of status is the only sign.
// It reports whether there was one.
func (p *player) reattach(ctx context.Context, e *journal.Event) (bool, error) {
	for f := p.functionOf(e); f != nil && f.outcome == nil; {
		if i := slices.IndexFunc(f.held, (*message).leavesNoEvent); i >= 0 && f.held[i].request.Items == nil {
			return true, p.nest(ctx, f, i, e)
		}
		if f.waiting > 0 || e.Task == f.step.Task() || !p.functions.receive(ctx, time.After(patience)) {
			break
		}
	}
	return false, nil
}

// nest gives the machine one of a function's requests.
func (p *player) nest(ctx context.Context, f *function, held int, e *journal.Event) error {
	m := f.held[held]
	f.held = slices.Delete(f.held, held, held+1)
	f.made[m.signature()]--
	p.functions.asked[m.request] = m
	return p.make(ctx, move{kind: nest, at: e.Time, lane: laneOfStep(f.step), request: m.request})
}
