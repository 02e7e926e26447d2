package replay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// ForkOptions tune [Fork].
type ForkOptions struct {
	// ID defaults to a random one.
	ID string
	// Labels are added to those of the original, or replace them.
	Labels map[string]string
	// Reply, for a step that is a request, stands in for the model's. Result does the same for a call, and has
	// success as its default outcome. With neither, the step is taken again.
	Reply  *chat.Reply
	Result *chat.Result
}

// Fork starts a new run of r's agent from the state of the whole tree at a step of a run in r's Store. A step is
// the Seq of the event that began a request or a call, as in [journal.Request]. opts may be nil.
//
// The fork has its own conversation, with its own copy of each earlier turn, new idempotency keys and no grants.
// If the original had a call of a tool open at that step, or made one later, each call of that tool needs
// approval unless it is idempotent.
//
// For an unknown step, or a run that can still be resumed, the error wraps [errand.ErrRefused].
func Fork(ctx context.Context, r *errand.Runner, run string, step int, opts *ForkOptions) (*errand.Run, error) {
	opts = cmp.Or(opts, new(ForkOptions))
	if err := opts.check(r); err != nil {
		return nil, &errand.ConfigError{Err: err}
	}
	rec, err := Export(ctx, r.Store, run)
	if err != nil {
		return nil, err
	}
	turns, err := forkedTurns(ctx, r.Agent, rec, step, opts)
	if err != nil {
		return nil, err
	}
	var stored []string // newest first, as they are deleted
	for _, events := range turns {
		if err = create(ctx, r.Store, events); err != nil {
			break
		}
		stored = slices.Insert(stored, 0, events[0].Run.ID)
	}
	var fork *errand.Run
	if errors.Is(err, journal.ErrExists) {
		err = errand.ErrConflict
	} else if err == nil {
		fork, err = r.Reopen(ctx, stored[0])
	}
	if f, ok := errors.AsType[*errand.Failure](err); ok && f.Kind == journal.StoreFailure {
		return nil, err // which says whether it can be resumed
	}
	if err != nil && len(stored) > 0 {
		err = errors.Join(err, r.Store.Delete(context.WithoutCancel(ctx), stored...))
	}
	return fork, err
}

func (o *ForkOptions) check(r *errand.Runner) error {
	switch {
	case r.Store == nil:
		return errors.New("the runner has no Store to find the run in")
	case r.Agent == nil:
		return errors.New("there is no agent")
	case o.Reply != nil && o.Result != nil:
		return errors.New("a step takes a Reply or a Result, not both")
	case o.Reply != nil && r.Engine != nil && r.Agent.Model == nil:
		return errors.New("to replace a reply, the runner needs the whole agent and not only its name")
	}
	return nil
}

// forkedTurns returns the journals of a fork's conversation.
func forkedTurns(
	ctx context.Context, agent *errand.Agent, rec *Recording, step int, opts *ForkOptions,
) ([][]journal.Event, error) {
	original, err := machine.Fold(rec.Events())
	if err != nil {
		return nil, err
	}
	events, guarded, err := original.ForkAt(rec.Events(), step, opts.Reply != nil || opts.Result != nil)
	if err != nil {
		return nil, driver.Refused(err)
	}
	c := copier{conversation: driver.RandomID(), labels: opts.Labels, starts: map[string]*journal.RunStart{}}
	for _, turn := range rec.turns {
		c.starts[turn[0].Run.ID] = new(driver.NewRun())
	}
	start := c.starts[original.Run.ID]
	start.ID = cmp.Or(opts.ID, start.ID)
	fork := new(Recording)
	for _, turn := range rec.turns[:len(rec.turns)-1] {
		fork.turns = append(fork.turns, c.copy(turn, 0))
	}
	now := driver.Now()
	events = c.copy(events, now.Sub(events[len(events)-1].Time))
	events[0].Run.Fork.Step, events[0].Run.Guarded = step, guarded
	fork.turns = append(fork.turns, events)
	more, err := part(ctx, agent, fork, now, opts)
	fork.turns[len(fork.turns)-1] = append(events, more...)
	return fork.turns, err
}

// part returns the events with which a fork parts from its original.
func part(
	ctx context.Context, agent *errand.Agent, fork *Recording, now time.Time, opts *ForkOptions,
) ([]journal.Event, error) {
	events := fork.Events()
	state, err := machine.Fold(events)
	if err != nil {
		return nil, err
	}
	m := machine.New(state, machine.Config{Durable: true})
	switch step := &events[len(events)-1]; {
	case opts.Result != nil:
		err = m.ReplaceResult(now, step, opts.Result)
	case opts.Reply != nil: // which is checked and mended by the agent's settings
		s, setupErr := newStage(ctx, agent, fork, nil)
		if setupErr != nil {
			return nil, setupErr
		}
		defer s.close()
		if err := driver.AddPast(ctx, s.store, state); err != nil {
			return nil, err
		}
		m = machine.New(state, s.rules)
		err = m.ReplaceReply(now, step, opts.Reply)
	}
	if err != nil {
		return nil, driver.Refused(err)
	}
	m.Fork(now)
	return m.Recorded(), nil
}

// A copier copies the turns of a conversation into a new one.
type copier struct {
	conversation string
	labels       map[string]string
	starts       map[string]*journal.RunStart // that have the new ids and nonces, by the old id
}

// copy returns the events under their new run, with their times moved on by shift.
func (c *copier) copy(events []journal.Event, shift time.Duration) []journal.Event {
	events = slices.Clone(events)
	own := c.starts[events[0].Run.ID]
	events[0].Run, events[0].Trace = c.start(events[0].Run, len(events)), ""
	for i := range events {
		e := &events[i]
		e.Time, e.Next = e.Time.Add(shift), c.id(e.Next)
		if e.Origin != nil {
			from := cmp.Or(c.starts[e.Origin.Run], own)
			e.Origin = &journal.Origin{Run: from.ID, Nonce: from.Nonce}
		}
		if e.Pending != nil && !e.Pending.Expires.IsZero() {
			e.Pending = new(*e.Pending)
			e.Pending.Expires = e.Pending.Expires.Add(shift)
		}
	}
	return events
}

func (c *copier) start(old *journal.RunStart, copied int) *journal.RunStart {
	run, fresh := *old, c.starts[old.ID]
	run.Version, run.ID, run.Nonce, run.Conversation = journal.Version, fresh.ID, fresh.Nonce, c.conversation
	run.Previous = c.id(old.Previous)
	run.Labels = map[string]string{}
	maps.Copy(run.Labels, machine.InheritLabels(old.Labels, c.labels))
	// A later turn does not inherit these, but a copy needs them.
	for _, key := range []string{journal.EachLabel, journal.ClientToolsLabel} {
		if value := old.Labels[key]; value != "" {
			run.Labels[key] = value
		}
	}
	run.Fork = &journal.Fork{Run: old.ID, Copied: copied}
	if old.Earlier != nil {
		run.Earlier = new(*old.Earlier)
		run.Earlier.Run = c.id(old.Earlier.Run)
	}
	return &run
}

// id returns the id of a run's copy, if it has one.
func (c *copier) id(run string) string {
	if start := c.starts[run]; start != nil {
		return start.ID
	}
	return run
}
