package errand_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func TestTheBudgetOfAnAgentInsideAToolHolds(t *testing.T) {
	bubble(t, func(t *testing.T) {
		loop := returning("loop", "", nil)
		inner := over(agent("inner", et.Delegate("deep", "x")), agent("deep", call("loop"), loop))
		inner.Budget.Requests = 3
		outer := tool("outer", func(ctx context.Context, _ args) (string, error) {
			_, err := inner.Run(ctx, "x")
			return as[*errand.LimitError](t, err).Error(), nil
		})
		res := completed(t)(durable(agent("a", thenDone(call("outer")), outer)).Run(t.Context(), begin))
		has(t, results(res.Messages)[0].Text, "the budget of 'inner' of 3 requests")
		loop.ran(t, 2)
	})
}

func TestAnAgentInsideAModelHookCountsAgainstTheBudget(t *testing.T) {
	costly := et.Together(et.Say("fine"), et.Give(chat.Reply{Usage: chat.Usage{InputTokens: 100}}))
	for name, c := range map[string]struct {
		budget errand.Limits
		asked  int
	}{"requests": {errand.Limits{Requests: 5}, 2}, "tokens": {errand.Limits{InputTokens: 250}, 3}} {
		subtest(t, name, func(t *testing.T) {
			judge := et.Script(costly)
			free := et.Give(chat.Reply{Usage: chat.Usage{OutputTokens: 1}})
			turn := et.Together(call("t"), free)
			a := agent("a", et.Script(turn, turn, turn, turn, et.Together(et.Say("done"), free)), returning("t", "", nil))
			a.Budget.Limits = c.budget
			a.Hooks.AfterModel = func(ctx context.Context, _ *chat.Reply) error {
				_, err := agent("judge", judge).Run(ctx, "x")
				return err
			}
			r := durable(a)
			res, err := r.Run(t.Context(), begin)
			_ = as[*errand.LimitError](t, err)
			equal(t, len(judge.Requests()), c.asked)
			equal(t, res.Usage.InputTokens, 100*c.asked)

			a.Budget.Limits = errand.Limits{}
			equal(t, completed(t)(r.Resume(t.Context(), "r")).Usage.InputTokens, 500)
			equal(t, must(r.Store.List(t.Context(), journal.Filter{}))[0].Usage.InputTokens, 500)
		})
	}
}

func TestALimitThatWouldEndTheRootStopsAStoredRun(t *testing.T) {
	for _, where := range []string{"root", "subagent", "computed", "tool calls"} {
		subtest(t, where, func(t *testing.T) {
			work := returning("work", "", nil)
			worker := agent("worker", thenDone(call("work"), call("work")), work)
			a, limits := over(agent("a", thenDone(et.Delegate("worker", "x"))), worker), &worker.Limits
			switch where {
			case "root":
				a = worker
			case "computed", "tool calls":
				limits = new(errand.Limits)
				a.Subagents[0].Limits = func(context.Context, string) (errand.Limits, error) { return *limits, nil }
			}
			*limits = errand.Limits{Requests: 1}
			if where == "tool calls" {
				*limits = errand.Limits{ToolCalls: 1}
			}
			r := durable(a)
			res, err := r.Run(t.Context(), begin)
			_ = as[*errand.LimitError](t, err)
			equal(t, res.Resumable, true)
			*limits = errand.Limits{}
			completed(t)(r.Resume(t.Context(), "r"))
			work.ran(t, 2)
		})
	}
}

func TestAVeryLongRetryAfterIsAnExhaustedQuota(t *testing.T) {
	limited := func() chat.Model {
		return et.InOrder(et.Error(&chat.Error{Kind: chat.RateLimited, Status: 429, RetryAfter: 24 * time.Hour}),
			et.Say("done"))
	}
	subtest(t, "by default", func(t *testing.T) {
		r, start := durable(agent("a", limited())), time.Now()
		_, err := r.Run(t.Context(), begin)
		equal(t, as[*errand.LimitError](t, err).Limit, "quota")
		completed(t)(r.Resume(t.Context(), "r"))
		equal(t, time.Since(start), 0)
	})
	subtest(t, "on record from a higher ceiling", func(t *testing.T) {
		r := durable(agent("a", limited()))
		r.Agent.Backoff.MaxRetryAfter = errand.None
		waiting := must(r.Start(t.Context(), begin))
		time.Sleep(time.Hour)
		waiting.Leave()
		_, err := waiting.Wait()
		is(t, err, errand.ErrLeft)
		r.Agent.Backoff.MaxRetryAfter = 0
		start := time.Now()
		completed(t)(r.Resume(t.Context(), "r"))
		equal(t, time.Since(start), 0)
	})
}

func TestTheCallsOfATurnAreCapped(t *testing.T) {
	for setting, want := range map[int]int32{0: 64, 3: 3, errand.None: 100} {
		bubble(t, func(t *testing.T) {
			var working atomic.Int32
			a := looping(1, 100, "slow", "{}")
			a.Budget.ParallelCalls = setting
			a.Tools = []errand.Tool{tool("slow", func(context.Context, args) (string, error) {
				working.Add(1)
				time.Sleep(time.Minute)
				return "", nil
			}).Tool}
			run := must(a.Start(t.Context(), "go"))
			time.Sleep(time.Second)
			equal(t, working.Load(), want)
			outcomes(t, completed(t)(run.Wait()).Messages, strings.Repeat("success ", 100))
		})
	}
}

func TestCallsThatRunAloneKeepTheirOrderWhateverIsDecidedFirst(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var order string
		change := tool("change", func(_ context.Context, in args) (string, error) { order += in.S; return "", nil })
		change.Alone, change.Approval = true, true
		look := returning("look", "", nil)
		turn := et.Together(et.Call("change", args{S: "a"}), et.Call("change", args{S: "b"}), call("look"))
		r := durable(over(agent("a", thenDone(et.Delegate("b", "x"))), agent("b", thenDone(turn), change, look)))
		pending := suspended(t)(r.Run(t.Context(), begin)).Pending
		look.ran(t, 1)
		res, err := r.Resume(t.Context(), "r", errand.Approve(pending[1].ID))
		_ = suspended(t)(res, err)
		equal(t, res.Tasks[0].Status, journal.Deferred)
		completed(t)(r.Resume(t.Context(), "r", errand.Approve(pending[0].ID)))
		equal(t, order, "ab")
	})
}
