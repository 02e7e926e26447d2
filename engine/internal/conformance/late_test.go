//go:build unix

package conformance_test

import (
	"context"
	"slices"
	"syscall"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

func init() {
	scenarios["a paused worker's late result answers the repeat"] = scenario{
		needs: processes,
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{
				Model: l.model("request", call("pay"), call("pay"), done),
				Tools: tools(l.tool("pay", func(ctx context.Context, _ int) error {
					return l.wait(context.WithoutCancel(ctx), "woken")
				})),
			}
		},
		check: func(r *rig) {
			r.startElsewhere()
			r.await("pay")
			paused := r.workers[0].Process
			r.must(paused.Signal(syscall.SIGSTOP))
			_, err := r.recover()
			_ = r.suspended(err, "pay")
			r.Ledger.note("woken")
			r.must(paused.Signal(syscall.SIGCONT))
			r.until("the late result is posted", r.hasLateResult)
			res, err := r.resumeOnceFree() // the woken worker may be looking at it
			if got := r.completed(res, err, chat.Interrupted, chat.Success); got[1].Text != "pay{}" {
				r.Errorf("the repeat got %q", got[1].Text)
			}
			r.ran(map[string]int{"pay": 1, "request": 3})
		},
	}
}

// hasLateResult reports whether a suspended run has a late result in its inbox.
func (r *rig) hasLateResult() bool {
	lease, err := r.client.Store.Claim(r.ctx, r.ID)
	if err != nil { // a worker has it for a moment
		return false
	}
	defer func() { r.must(lease.Release()) }()
	letters, err := lease.Letters(r.ctx)
	r.must(err)
	return slices.ContainsFunc(letters, func(l journal.Letter) bool { return l.Late != nil })
}
