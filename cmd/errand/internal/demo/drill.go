package demo

import (
	"context"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

// BeforeDrill is what to say before the findings of the demo's drill.
const BeforeDrill = `And if some other step had failed? "errand drill" replays a run with each fault at each step,
and needs no model. Here is the worst finding of each kind for this run.`

// Drill drills a run of the demo that has ended. It has no store, so its events are put in one.
func Drill(ctx context.Context, run *errand.Run) ([]replay.Finding, error) {
	var events []journal.Event
	for e, err := range run.Events(ctx, 0) {
		if err != nil {
			return nil, err
		}
		if e.Kind != journal.Streamed {
			events = append(events, e)
		}
	}
	store := new(journal.Memory)
	if _, err := store.Create(ctx, run.ID, events); err != nil {
		return nil, err
	}
	rec, err := replay.Export(ctx, store, run.ID)
	if err != nil {
		return nil, err
	}
	return replay.Drill(ctx, Agent(0), rec)
}
