package errand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Runner starts and resumes runs of an agent. It is safe for concurrent use.
type Runner struct {
	Agent *Agent
	// Store keeps runs so that they can be resumed by id, from any process, after a suspension,
	// a crash or a stop. Without one, a run lives only in its [Suspended] and its [Result].
	Store journal.Store
	// Stream asks models to stream, which adds Streamed events to the run's.
	Stream bool
	// Approver, if set, is asked about each call that needs approval, possibly about several
	// at once, while the rest of the run goes on. A zero Decision leaves the call parked.
	Approver func(ctx context.Context, p Pending) Decision
	// Logger is told of failures that a parent contained. The default is [slog.Default].
	Logger *slog.Logger
	Tracer journal.Tracer
}

// Input is what a run starts from.
type Input struct {
	// Prompt may be empty if there is a history.
	Prompt string
	Files  []chat.File
	// History comes before the prompt. Calls in it that have no result are given one, as interrupted.
	History []chat.Message
	// Continue takes the history and the tasks of an earlier run, in place of History.
	// If that run could still be resumed, this ends it and denies its parked calls.
	Continue *Result
	// ID defaults to a random one. Starting an id that the store has gives a handle on that run.
	ID string
	// Labels are kept with the run, to find it by.
	Labels map[string]string
}

func (in *Input) message() chat.Message { return chat.UserMessage(in.Prompt, in.Files...) }

// failed returns the result of a run that did not start.
func (in *Input) failed() *Result {
	res, history := &Result{Run: in.ID, Status: journal.Failed, earlier: in.Continue}, in.History
	if in.Continue != nil {
		history = in.Continue.Messages
	}
	if m := in.message(); len(m.Parts) > 0 {
		res.prompt = []chat.Message{m}
	}
	res.Messages = append(machine.Repair(history), res.prompt...)
	return res
}

func (in *Input) check() error {
	switch {
	case strings.TrimSpace(in.Prompt) == "" && len(in.Files)+len(in.History) == 0 && in.Continue == nil:
		return errors.New("there is no prompt and no history")
	case in.Continue != nil && len(in.History) > 0:
		return errors.New("a run takes a History or continues another, not both")
	case len(in.ID) > 200 || strings.ContainsFunc(in.ID, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }):
		return fmt.Errorf("%.200q cannot be a run's id, which is up to 200 bytes of printable text", in.ID)
	}
	return nil
}

// Run starts a run and waits for it. The result is never nil. Inside a tool, with the tool's
// context, a runner without a Store joins that tool's run.
func (r *Runner) Run(ctx context.Context, in Input) (*Result, error) {
	if x := toolExecution(ctx); x != nil && r.Store == nil {
		return x.runNested(ctx, r.Agent, &in)
	}
	run, err := r.Start(ctx, in)
	if err != nil {
		return in.failed(), err
	}
	return run.Wait()
}

// Start checks the setup, starts a run and returns a handle on it. Cancelling ctx cancels the run.
func (r *Runner) Start(ctx context.Context, in Input) (*Run, error) {
	if toolExecution(ctx) != nil && r.Store == nil {
		return nil, &ConfigError{errors.New("inside a tool an agent is run with Run, not Start")}
	}
	if err := in.check(); err != nil {
		return nil, &ConfigError{err}
	}
	agent, release, err := r.compileFor(ctx, r.Store)
	if err != nil {
		return nil, err
	}
	run, err := r.start(ctx, agent, release, &in)
	if run == nil || run.session == nil {
		release()
	}
	return run, err
}

func (r *Runner) start(ctx context.Context, agent *machine.Agent, release func(), in *Input) (*Run, error) {
	run := &Run{ID: in.ID, ctx: ctx, runner: r, store: r.Store}
	if run.store == nil {
		run.store = new(driver.Private)
	}
	if run.ID == "" {
		run.ID = fmt.Sprintf("%016x", rand.Uint64())
	} else if same, err := run.store.List(ctx, journal.Filter{ID: run.ID}); err != nil {
		return nil, driver.StoreFailure(err)
	} else if len(same) > 0 {
		return run, nil
	}
	start, history := journal.RunStart{ID: run.ID, Labels: maps.Clone(in.Labels), Seed: rand.Uint64()}, in.History
	if in.Continue != nil {
		var err error
		if history, start.Earlier, err = in.Continue.supersede(ctx); err != nil {
			return nil, err
		}
	}
	if queued, ok := run.store.(*driver.Queued); ok {
		return handedOver(run, queued.Start(ctx, agent, start, history, in.message()))
	}
	rules, config := r.configure(ctx, run.ID, nil, agent, release)
	m := machine.New(nil, rules)
	m.Start(driver.Now(), start, history, in.message())
	if ctx.Err() != nil {
		_ = m.Order(driver.Now(), journal.Order{Task: journal.Root, Cancel: journal.Hard}) // a new run takes it
	}
	session, err := driver.Create(ctx, run.store, m, config)
	if run.session = session; err != nil && !errors.Is(err, journal.ErrExists) {
		return nil, driver.StoreFailure(err)
	}
	return run, nil
}

// supersede ends the result's run if it could be resumed, and returns what the next run takes over.
func (res *Result) supersede(ctx context.Context) ([]chat.Message, *journal.Earlier, error) {
	if res.earlier != nil {
		history, earlier, err := res.earlier.supersede(ctx)
		return slices.Concat(history, res.prompt), earlier, err
	}
	if res.store == nil {
		return res.Messages, nil, nil
	}
	state, _, err := driver.Load(ctx, res.store, res.Run)
	if err == nil && state.Resumable() {
		if err = driver.Send(ctx, res.store, res.Run, journal.Order{Supersede: true}); err == nil {
			state, _, err = driver.Load(ctx, res.store, res.Run)
		}
	}
	if err != nil {
		return nil, nil, storeError(err)
	}
	return state.Root.Messages, state.Earlier(), nil
}

func (r *Runner) configure(ctx context.Context, run string, past []Event, agent *machine.Agent, release func()) (machine.Config, driver.Config) {
	rules := machine.Config{Agent: agent, Durable: r.Store != nil, Approver: r.Approver != nil}
	config := driver.Config{
		Stream: r.Stream, Logger: r.logger(), OnOver: release, Trace: driver.Trace(ctx, r.Tracer, run, past, r.logger()),
		Execute: func(ctx context.Context, job *driver.Job) machine.Outcome { return r.execute(ctx, run, job) },
	}
	if config.Trace != nil {
		rules.Trace = config.Trace.Link()
	}
	return rules, config
}

func (r *Runner) logger() *slog.Logger { return cmp.Or(r.Logger, slog.Default()) }

// Resume goes on with a stored run that is suspended, stopped or crashed, and waits for it.
// It repeats no finished request or tool.
//
// The decisions apply first, all or none: one that is unknown, already made or of the wrong kind
// gives an error that wraps [ErrRefused]. If another process is working on the run, it is sent the
// decisions and Resume waits for it; with none to send, the error wraps [journal.ErrOwned].
func (r *Runner) Resume(ctx context.Context, id string, decisions ...Decision) (*Result, error) {
	run, err := r.Reopen(ctx, id, decisions...)
	return waitOrLoad(ctx, r.Store, id, run, err)
}

// Reopen is like [Runner.Resume], but returns a handle at once.
func (r *Runner) Reopen(ctx context.Context, id string, decisions ...Decision) (*Run, error) {
	if r.Store == nil {
		return nil, errNoStore
	}
	return r.reopen(ctx, r.Store, id, decisions)
}

var errNoStore = &ConfigError{errors.New("the runner has no Store to find the run in")}

func (r *Runner) reopen(ctx context.Context, store journal.Store, id string, decisions []Decision) (*Run, error) {
	if err := ctx.Err(); err != nil { // to go on would be to start the run's work, only to cancel it for good
		return nil, err
	}
	agent, release, err := r.compileFor(ctx, store)
	if err != nil {
		return nil, err
	}
	run := &Run{ID: id, ctx: ctx, runner: r, store: store}
	defer func() {
		if run.session == nil {
			release()
		}
	}()
	lease, state, past, err := driver.Claim(ctx, store, id)
	if errors.Is(err, journal.ErrOwned) && len(decisions) > 0 {
		if err := run.Decide(ctx, decisions...); err != nil {
			return nil, err
		}
		// The owner may have let go meanwhile, leaving the decisions recorded but not acted on.
		if lease, state, past, err = driver.ClaimIdle(ctx, store, id); err == nil && lease == nil {
			return run, nil
		}
		decisions = nil
	}
	if err != nil {
		return nil, storeError(err)
	}
	if queued, ok := store.(*driver.Queued); ok {
		return handedOver(run, queued.Resume(ctx, lease, state, decisions))
	}
	rules, config := r.configure(ctx, id, past, agent, release)
	m := machine.New(state, rules)
	if err = m.Resume(driver.Now(), decisions); err != nil {
		if f, ok := errors.AsType[*Failure](err); ok {
			return nil, errors.Join(errorOf(f), lease.Release())
		}
		return nil, errors.Join(driver.Refused(err), lease.Release())
	}
	run.session = driver.Resume(ctx, store, lease, past, m, config)
	return run, nil
}

// Attach returns a handle on a stored run, whether it is live in any process, suspended or
// ended. It needs no Agent, and starts nothing. ctx bounds only the handle's Wait.
func (r *Runner) Attach(ctx context.Context, id string) (*Run, error) {
	if r.Store == nil {
		return nil, errNoStore
	}
	found, err := r.Store.List(ctx, journal.Filter{ID: id, Limit: 1})
	if err == nil && (id == "" || len(found) == 0) {
		err = fmt.Errorf("%w: %q", journal.ErrNotFound, id)
	}
	if err != nil {
		return nil, storeError(err)
	}
	return &Run{ID: id, ctx: ctx, runner: r, store: r.Store}, nil
}

// waitOrLoad waits for a run that was reopened. If it was not, it returns err with the run as it stands.
func waitOrLoad(ctx context.Context, store journal.Store, id string, run *Run, err error) (*Result, error) {
	if err == nil {
		return run.Wait()
	}
	if store != nil {
		if state, _, loadErr := driver.Load(context.WithoutCancel(ctx), store, id); loadErr == nil {
			return newResult(state, store), err
		}
	}
	return &Result{Run: id, Status: journal.Failed}, err
}

// storeError marks an error as a failure of the store, unless it is an answer from it.
func storeError(err error) error {
	if f, ok := errors.AsType[*Failure](err); ok && f.Kind == journal.StoreFailure {
		return err
	}
	for _, answer := range []error{ErrRefused, journal.ErrNotFound, journal.ErrOwned, context.Canceled, context.DeadlineExceeded} {
		if err == nil || errors.Is(err, answer) {
			return err
		}
	}
	return driver.StoreFailure(err)
}
