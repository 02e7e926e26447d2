//go:build integration

package conformance_test

import (
	"context"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

func init() {
	scenarios["slow inbox"] = scenario{needs: itsOwnTest, agent: func(l ledger) *errand.Agent {
		return &errand.Agent{
			Model: l.model("request", call("pay"), done),
			Tools: tools(l.tool("pay", func(ctx context.Context, _ int) error {
				return l.wait(context.WithoutCancel(ctx), "lost")
			})),
		}
	}}
}

// A slowInbox holds back the report that a paused worker is lost, until that worker's late result is there too.
type slowInbox struct {
	journal.Store
	ledger ledger
}

type slowInboxLease struct {
	journal.Lease
	ledger ledger
}

func (s slowInbox) Claim(ctx context.Context, run string) (journal.Lease, error) {
	lease, err := s.Store.Claim(ctx, run)
	return slowInboxLease{lease, s.ledger}, err
}

func (l slowInboxLease) Letters(ctx context.Context) ([]journal.Letter, error) {
	for ; ; time.Sleep(20 * time.Millisecond) {
		letters, err := l.Lease.Letters(ctx)
		if slices.ContainsFunc(letters, func(l journal.Letter) bool { return l.Late != nil }) {
			l.ledger.note("late")
		}
		if len(letters) == 0 || l.ledger.count("paused") == 0 || l.ledger.count("late") > 0 {
			return letters, err
		}
		l.ledger.note("lost")
	}
}

func TestIntegrationTemporalKeepsALateResultThatIsReadWithItsLoss(t *testing.T) {
	t.Parallel()
	r := newRig(t, "temporal", "slow inbox")
	run := r.start()
	r.await("pay")
	paused := r.workers[0].Process
	r.must(paused.Signal(syscall.SIGSTOP))
	r.Ledger.note("paused")
	r.spawn()
	r.await("lost")
	r.must(paused.Signal(syscall.SIGCONT))
	res, err := run.Wait()
	r.completed(res, err, chat.Success)
	r.ran(map[string]int{"pay": 1})
	r.replays()
}
