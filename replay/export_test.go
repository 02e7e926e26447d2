package replay

import (
	"context"
	"fmt"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

// OutOfOrder returns the first event to which a replay comes at another place or time than its run did, or nil.
// A replay forgives that, as long as each lane is the same. But any such event could have been a false difference.
func OutOfOrder(ctx context.Context, agent *errand.Agent, rec *Recording) (*Difference, error) {
	p, err := newPlayer(ctx, agent, rec)
	if err != nil {
		return nil, err
	}
	defer p.close()
	if err := p.playAll(ctx); err != nil {
		return nil, err
	}
	brief := func(e *journal.Event) string { return fmt.Sprint(e.Kind, " ", e.Task, " ", e.Call, " ", e.Time.UTC()) }
	b, next := newBoard(p.script, p.stage), p.opening
	for _, mv := range p.tape {
		events, _, err := b.play(ctx, &mv)
		if err != nil {
			return nil, err
		}
		if mv.kind == give {
			events = append(events, *mv.event)
		}
		for i := range events {
			if _, compared := laneOf(&events[i]); !compared {
				continue
			}
			for compared := false; !compared; next++ {
				_, compared = laneOf(&p.events[next])
			}
			if was, is := brief(&p.events[next-1]), brief(&events[i]); was != is {
				return &Difference{Step: next, What: "out of order", Diff: was + "\n" + is}, nil
			}
		}
	}
	return nil, nil
}
