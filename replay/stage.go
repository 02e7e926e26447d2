package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// ErrAsRecorded can be returned in a replay by a before-hook, a validator or a function that computes settings.
// Its step is then taken as recorded. That is for code which depends on the time, or on anything else that a
// replay lacks. See [errand.Call.Replay].
var ErrAsRecorded = errors.New("take this step as it was recorded")

// A stage is today's agents, with stand-ins for all that a replay must not call.
type stage struct {
	rules  machine.Config
	config driver.Config
	store  journal.Store // has the earlier turns
	caster *caster
}

// newStage checks the agents. live is nil unless they are to keep their models.
func newStage(ctx context.Context, agent *errand.Agent, rec *Recording, live *LiveOptions) (*stage, error) {
	if agent == nil {
		return nil, &errand.ConfigError{Err: errors.New("there is no agent")}
	}
	store, err := rec.earlierTurns(ctx)
	if err != nil {
		return nil, err
	}
	s := &stage{store: store, caster: newCaster(rec, live)}
	runner := &errand.Runner{Agent: s.caster.root(agent), Store: store, Logger: slog.New(slog.DiscardHandler)}
	worker, err := errand.NewWorker(ctx, runner)
	if err != nil {
		return nil, err
	}
	s.rules, s.config, err = worker.Configure(ctx, rec.Start(), nil)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *stage) close() { s.config.OnOver() }

// A cue tells the stand-ins of one step what to answer, and notes which of them were reached.
type cue struct {
	reply *chat.Reply // for a request
	fail  func() error

	reached   bool // the model, or the tool's body
	previewed bool
	afterHook bool // an AfterModel hook would have run
}

type cueKey struct{}

// cueFrom returns the cue of a step. In a live replay there is none, and it returns an empty one.
func cueFrom(ctx context.Context) *cue {
	c, _ := ctx.Value(cueKey{}).(*cue)
	return cmp.Or(c, new(cue))
}

// errServed is what a stand-in returns where the recording has the outcome.
var errServed = errors.New("the outcome is in the recording")

// answer returns the error of the model or the body.
func (c *cue) answer() error {
	c.reached = true
	switch {
	case c.fail != nil:
		return c.fail()
	case c.reply != nil:
		return nil
	}
	return errServed
}

func serveNothing(*machine.Step, json.RawMessage) error { return errServed }

// replay returns what marks a step's job as part of one.
func (s *stage) replay(step *machine.Step, body func(*machine.Step, json.RawMessage) error) *driver.Replay {
	return &driver.Replay{
		Body:    body,
		StandIn: func(agent any) any { return s.caster.nested(agent.(*errand.Agent), step.Path()) },
	}
}

// execute runs the user's code of a step. It returns nil if the step is to be taken as recorded.
func (s *stage) execute(ctx context.Context, step *machine.Step, c *cue) *machine.Outcome {
	replay := s.replay(step, func(*machine.Step, json.RawMessage) error { return cmp.Or(c.answer(), errServed) })
	o := s.config.Execute(context.WithValue(ctx, cueKey{}, c), driver.ReplayJob(step, replay))
	c.previewed = replay.Previewed.Load()
	if replay.Refused.Load() || errors.Is(o.Err, ErrAsRecorded) {
		return nil
	}
	return o
}
