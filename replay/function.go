package replay

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A plan's function runs in a replay, on a goroutine. What it asks for is held back until the recording comes to
// that request, so the function's own pace and goroutines make no difference.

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
	made    map[string][]lane // the work of earlier attempts that it has yet to ask for, by signature
	unasked []*work           // all of its recorded work that it has yet to ask for, if there are masks
	held    []*message        // its requests that the machine has not been given
	waiting int               // its requests that have no answer
	outcome *machine.Outcome
	// toldError says that it has been given a call's error, whose text is on record but not its Go value.
	toldError bool
}

// A message from a function is a request, or else its outcome.
type message struct {
	from      *function
	request   *machine.NestedRequest
	signature string // of its request
	answer    chan machine.NestedResult
	outcome   *machine.Outcome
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
	f := &function{step: s, made: map[string][]lane{}, unasked: slices.Clone(p.work[s.Task()])}
	for _, i := range p.created[s.Task()] {
		if e := &p.events[i]; i < p.cursor || p.matched[i] {
			signature := signature(e)
			f.made[signature] = append(f.made[signature], lane{task: e.Task, call: e.Call})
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
		m := &message{from: f, request: request, signature: requestText(request) + request.RecordedKey()}
		m.answer = make(chan machine.NestedResult, 1)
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
func (p *player) receive(ctx context.Context, timeout <-chan time.Time) bool {
	select {
	case m := <-p.functions.inbox:
		if m.request == nil {
			m.from.outcome = m.outcome
		} else {
			p.recognize(m)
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

// signature is the same with any key that the function gave.
func signature(e *journal.Event) string {
	if e.Nested != nil && strings.HasPrefix(e.Nested.Key, machine.KeyPrefix) {
		return signatureOf(e) + e.Nested.Key
	}
	return signatureOf(e)
}

// requestText returns what [signatureOf] says of the event which a request leads to. A batch has none.
func requestText(r *machine.NestedRequest) string {
	switch {
	case r.Items != nil:
		return ""
	case r.Tool == nil:
		return r.Agent.Name + "\n" + r.Prompt.Text()
	}
	return r.Tool.Name + "\n" + string(r.Args)
}

// ask gives the machine the request of a function that a cause names.
func (p *player) ask(ctx context.Context, c journal.EventCause) error {
	task, wanted := c.Task, func(m *message) bool { return p.guide.SameName(c.Name, m.request.Name()) }
	if creation := p.creations[lane{task: c.Task, call: c.Call}]; creation != nil {
		signature := signature(creation)
		wanted = func(m *message) bool { return m.signature == signature }
	}
	if c.Call == "" {
		task = p.parents[c.Task]
	}
	f := p.functions.byTask[task]
	if f == nil {
		return nil
	}
	if err := p.await(ctx, f, wanted); err != nil || len(f.held) == 0 {
		return err
	}
	// If it asks for something else, the machine shows that.
	return p.nest(ctx, f, max(slices.IndexFunc(f.held, wanted), 0))
}

// finish ends the step of a function with what that returns today.
func (p *player) finish(ctx context.Context, flight *flight) error {
	if flight.outcome.CutShort() || flight.outcome.Signal == machine.Blocked { // what it returned was ignored
		return p.endStep(ctx, flight.move)
	}
	f := p.functions.byTask[flight.lane.task]
	switch err := p.await(ctx, f, func(*message) bool { return false }); {
	case err != nil:
		return err
	case f.outcome == nil && len(f.held) > 0: // it asks for more, which the machine then shows
		return p.nest(ctx, f, 0)
	case f.outcome == nil:
		return p.missing(&p.events[p.cursor])
	}
	if bothFail := f.outcome.Failure != nil && flight.outcome.Failure != nil; !bothFail || !f.toldError {
		flight.outcome = flight.outcome.With(f.outcome)
	}
	return p.endStep(ctx, flight.move)
}

// await lets a function run until it has made a request that is wanted, has returned, or takes too long.
// Meanwhile it gets the results of its finished work. Those requests change nothing, and are not on record.
func (p *player) await(ctx context.Context, f *function, wanted func(*message) bool) error {
	isFinished := func(m *message) bool {
		made := f.made[m.signature]
		return len(made) > 0 && p.m.IsFinished(made[0].task, made[0].call)
	}
	for {
		wait := patience
		if f.waiting > 0 {
			wait = shortPatience
		}
		if i := slices.IndexFunc(f.held, isFinished); i >= 0 {
			if err := p.giveAgain(ctx, f, i); err != nil {
				return err
			}
		} else if f.outcome != nil || slices.ContainsFunc(f.held, wanted) || !p.receive(ctx, time.After(wait)) {
			return ctx.Err()
		}
	}
}

// giveAgain answers a request for finished work. That takes a call's turn, and none of a task.
func (p *player) giveAgain(ctx context.Context, f *function, held int) error {
	work := f.made[f.held[held].signature][0]
	if err := p.nest(ctx, f, held); err != nil || work.call == "" {
		return err
	}
	turn := journal.EventCause{Kind: machine.Advanced, Task: work.task, Call: work.call}
	return p.make(ctx, move{kind: repeat, at: p.now, cause: turn})
}

// nest gives the machine one of a function's requests.
func (p *player) nest(ctx context.Context, f *function, held int) error {
	m := f.held[held]
	f.held = slices.Delete(f.held, held, held+1)
	if made := f.made[m.signature]; len(made) > 0 {
		f.made[m.signature] = made[1:]
	}
	p.functions.asked[m.request] = m
	return p.make(ctx, move{kind: nest, at: p.now, lane: laneOfStep(f.step), request: m.request})
}
