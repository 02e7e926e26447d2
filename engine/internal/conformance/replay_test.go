package conformance_test

import (
	"errors"
	"os"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

// replays checks that whatever a scenario's run went through, its journal replays, and calls nothing.
func (r *rig) replays() {
	r.Helper()
	rec, err := replay.Export(r.ctx, r.client.Store, r.ID)
	if errors.Is(err, journal.ErrNotFound) {
		return
	}
	r.must(err)
	calls := ledger(r.TempDir())
	agent := scenarios[r.Scenario].agent(calls)
	agent.Name = r.ID
	report, err := replay.Run(r.ctx, agent, rec)
	r.must(err)
	if noted, _ := os.ReadDir(string(calls)); report.Difference != nil || len(noted) > 0 {
		r.Errorf("the replay called %v, and differs at %v", noted, report.Difference)
	}
}

func init() {
	scenarios["a fork asks before it pays again"] = scenario{
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{Model: l.model("request", call("pay"), done), Tools: tools(l.tool("pay", nil))}
		},
		check: func(r *rig) {
			original := r.start()
			res, err := original.Wait()
			r.completed(res, err, chat.Success)
			requests, err := original.Requests(r.ctx)
			r.must(err)
			fork, err := replay.Fork(r.ctx, r.client, r.ID, requests[0].Step, nil)
			r.must(err)
			_, err = fork.Wait()
			waiting := r.suspended(err, "pay")
			r.ran(map[string]int{"request": 3, "pay": 1})
			res, err = r.client.Resume(r.ctx, fork.ID, errand.Approve(waiting.Pending[0].ID))
			r.completed(res, err, chat.Success)
			r.ran(map[string]int{"request": 4, "pay": 2})
		},
	}
}
