package errand_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// cutOff starts a run whose owner loses its store, and then its lease, while a tool is at work.
// It returns a runner to take over, and a function that lets the old owner post its late results.
func cutOff(t *testing.T, a *errand.Agent) (next *errand.Runner, reconnect func()) {
	store, old := paying(t, a)
	store.down.Store(true)
	time.Sleep(10 * time.Second)
	equal(t, store.lease.Release(), nil) // as when its heartbeat lapses
	return &errand.Runner{Agent: a, Store: &store.Memory}, func() {
		store.down.Store(false)
		_, err := old.Wait()
		is(t, err, journal.ErrLost)
	}
}

func TestALateResultAnswersTheRepeatOfATaskThatHadEnded(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay, mended := sleeping("pay", 2*time.Second), false
		payer := agent("payer", thenDone(call("pay"), until(&mended, et.Status(400), call("pay"))), pay)
		next, reconnect := cutOff(t, doing(func(ctx context.Context) error {
			return onlyErr(errand.CallAgent[string](ctx, payer, "x"))
		}))
		res, _ := next.Resume(t.Context(), "r")
		equal(t, res.Status, journal.Failed)
		reconnect()
		mended = true
		outcomes(t, completed(t)(next.ResumeFailed(t.Context(), "r")).Tasks[0].Messages, "interrupted success")
		pay.ran(t, 1)
	})
}

func TestALateResultGoesToItsOwnStepAmongLikeOnes(t *testing.T) {
	for _, unfinished := range []string{"func/1", "func/2"} {
		subtest(t, unfinished, func(t *testing.T) {
			pay := tool("pay", func(ctx context.Context, _ args) (string, error) {
				if errand.CallFrom(ctx).ID == unfinished {
					<-ctx.Done()
					return "", ctx.Err()
				}
				time.Sleep(2 * time.Second)
				return "paid", nil
			})
			next, reconnect := cutOff(t, doing(func(ctx context.Context) error {
				var both sync.WaitGroup
				var errs [2]error
				for i, key := range []string{"march", "april"} {
					both.Go(func() { _, errs[i] = errand.CallTool[string](ctx, key, pay.Tool, args{}) })
					time.Sleep(time.Millisecond) // so that they are recovered one after the other
				}
				both.Wait()
				return errors.Join(errs[:]...)
			}))
			equal(t, len(suspended(t)(next.Resume(t.Context(), "r")).Pending), 2)
			reconnect()
			s := suspended(t)(next.Resume(t.Context(), "r"))
			equal(t, len(s.Pending), 1)
			equal(t, s.Pending[0].Call, unfinished)
		})
	}
}

func TestALateResultThatIsTooLargeIsNotGotAgainUnasked(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := tool("pay", func(context.Context, args) (string, error) {
			time.Sleep(2 * time.Second)
			return strings.Repeat("x", 33<<20), nil
		})
		next, reconnect := cutOff(t, payingPlan(pay))
		reconnect()
		_, err := next.Resume(t.Context(), "r")
		has(t, err.Error(), "over the limit")
		equal(t, suspended(t)(next.ResumeFailed(t.Context(), "r")).Pending[0].Repeat, true)
		pay.ran(t, 1)
	})
}

func TestALateResultThatIsOnRecordIsNoNews(t *testing.T) {
	bubble(t, func(t *testing.T) {
		payer := agent("payer", call("pay"), returning("pay", "paid", nil))
		payer.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error { return errors.New("down") }
		r := durable(over(agent("a", thenDone(et.Delegate("payer", "x"), call("sign")), gated("sign")), payer))
		res, err := r.Run(t.Context(), begin)
		s, task := suspended(t)(res, err), res.Tasks[0]
		result := results(task.Messages)[0]
		late := &journal.LateResult{Task: task.ID, Call: result.CallID, Attempt: 1, Result: *result, Ran: true}
		equal(t, r.Store.Post(t.Context(), "r", journal.Letter{ID: "late", Late: late}), nil) // as a slow worker does
		lacks(t, asJSON(completed(t)(s.Resume(t.Context(), approvals(s.Pending)...)).Messages), "was interrupted")
	})
}

func TestALateResultKeepsWhatItsToolNoted(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := tool("pay", func(ctx context.Context, _ args) (string, error) {
			time.Sleep(2 * time.Second)
			errand.SetNote(ctx, "receipt", "7")
			return "paid", nil
		})
		show := tool("show", func(ctx context.Context, _ args) (string, error) {
			return errand.Note(ctx, "receipt"), nil
		})
		next, reconnect := cutOff(t, agent("a", thenDone(call("pay"), call("show")), pay, show))
		reconnect()
		equal(t, outcomes(t, completed(t)(next.Resume(t.Context(), "r")).Messages, "success success")[1].Text, "7")
	})
}

func TestLateInstructionsAreTakenInByAProcessWithoutTheAgent(t *testing.T) {
	bubble(t, func(t *testing.T) {
		load := tool("load", func(ctx context.Context, _ args) (string, error) {
			errand.Instruct(ctx, "style", "Be brief.")
			return "loaded", nil
		})
		next, reconnect := cutOff(t, agent("a", thenDone(call("load"), call("pay")), load, sleeping("pay", 2*time.Second)))
		late := &journal.LateResult{
			Task: journal.Root, Call: "call_1", Attempt: 1, Result: chat.Result{Outcome: chat.Success},
			Notes: map[string]string{machine.InstructionNote + "style": "Be brief."},
		}
		equal(t, next.Store.Post(t.Context(), "r", journal.Letter{ID: "late", Late: late}), nil) // as a slow worker does
		run := must((&errand.Runner{Store: next.Store}).Attach(t.Context(), "r"))
		equal(t, run.Send(t.Context(), journal.Root, "Go on."), nil)
		reconnect()
		has(t, outcomes(t, completed(t)(next.Resume(t.Context(), "r")).Messages, "success success")[1].Text, "Be brief.")
	})
}
