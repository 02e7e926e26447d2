package replay

import (
	"context"
	"errors"
	"fmt"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// ErrFormat1 is wrapped by the error for a run that can be exported and forked, but not replayed or drilled.
var ErrFormat1 = errors.New("it was stored in format 1, which lacks the instructions and tools of each request")

// A Report says how a replay ended, or how far it had got at its Difference.
type Report struct {
	Run     string          `json:"run"`
	Steps   int             `json:"steps"` // requests and attempts at calls
	Status  journal.Status  `json:"status"`
	Output  string          `json:"output"`
	Failure *errand.Failure `json:"failure,omitempty"`
	Usage   chat.Usage      `json:"usage"` // at today's prices
	// Difference is nil if today's agents did just what was recorded.
	Difference *Difference `json:"difference"`
}

// A Difference is the first place at which today's agents leave a recording.
type Difference struct {
	Run   string `json:"run"`
	Step  int    `json:"step"`
	Agent string `json:"agent"` // a path, as "lead/payer"
	What  string `json:"what"`
	// Diff is a unified diff from what was recorded to what happens today.
	Diff string `json:"diff"`
}

func (d *Difference) Error() string {
	return fmt.Sprintf("step %d of run %s, in %s: %s\n%s", d.Step, d.Run, d.Agent, d.What, d.Diff)
}

// Run replays a recording against an agent. Replies, results, decisions and the order of completions are the
// recorded ones. No model is asked, and no tool's body, after-hook, preview, notification or toolset runs.
// Before-hooks, validators, plans and functions that compute settings do run, with [errand.Call.Replay] set.
//
// The agent's models need no key. If it has no Model, it is taken to have the recorded one.
// A difference is no error: it is in the report.
func Run(ctx context.Context, agent *errand.Agent, rec *Recording) (*Report, error) {
	p, err := newPlayer(ctx, agent, rec)
	if err != nil {
		return nil, err
	}
	defer p.close()
	err = p.playAll(ctx)
	difference, differs := errors.AsType[*Difference](err)
	if err != nil && !differs {
		return nil, err
	}
	report := &Report{
		Run: rec.Start().ID, Status: p.m.Status, Failure: p.m.Failure(), Usage: p.m.Usage(), Difference: difference,
	}
	report.Output, _ = p.m.Answer()
	for i := range p.events[:p.cursor] {
		if machine.IsStep(&p.events[i]) && i >= p.opening {
			report.Steps++
		}
	}
	return report, nil
}
