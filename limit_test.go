package errand_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func costing(step chat.Model) chat.Model {
	return et.Together(step, et.Give(chat.Reply{
		Usage: chat.Usage{InputTokens: 150, OutputTokens: 50, CacheReadTokens: 100},
	}))
}

func fanOut(n int, step chat.Model) chat.Model {
	return et.Together(slices.Repeat([]chat.Model{step}, n)...)
}

func TestEachLimit(t *testing.T) {
	for name, limits := range map[string]errand.Limits{
		"requests": {Requests: 3}, "tool_calls": {ToolCalls: 2}, "input_tokens": {InputTokens: 450},
		"output_tokens": {OutputTokens: 101}, "total_tokens": {TotalTokens: 600}, "cost": {Cost: 600},
	} {
		for _, tree := range []bool{false, true} {
			subtest(t, name, func(t *testing.T) {
				a := agent("a", costing(call("x")), returning("x", "", nil))
				a.Prices = (&errand.Prices{Input: 1e6, Output: 3e6, CacheRead: 1e5})
				if tree {
					a.Budget.Limits = limits
				} else {
					a.Limits = limits
				}
				res, err := run(t, a)
				equal(t, as[*errand.LimitError](t, err).Limit, name)
				equal(t, res.Usage.Requests, 3)
				equal(t, res.Usage.Cost, 3*(50+150+10))
				equal(t, res.Resumable, false)
			})
		}
	}
}

func TestAChildThatRunsOutOfTurns(t *testing.T) {
	looker := func() *errand.Agent {
		child := agent("child", et.Together(et.Say("still looking"), call("x")), returning("x", "", nil))
		child.Limits.Requests = 3
		return child
	}
	subtest(t, "sync", func(t *testing.T) {
		res, err := run(t, over(agent("a", thenDone(et.Delegate("child", "work"))), looker()))
		equal(t, as[*errand.LimitError](t, err).Limit, "requests")
		has(t, outcomes(t, res.Messages, "failed")[0].Text, "3 requests")
		equal(t, res.Tasks[0].Attempts, 3)
		equal(t, res.Tasks[0].Output, "")
	})
	subtest(t, "async", func(t *testing.T) {
		res := completes(t, over(agent("a", thenDone(et.Background("child", "work"), call("wait_tasks"))), looker()))
		has(t, outcomes(t, res.Messages, "success failed")[1].Text, "Status: failed", "Error: usage limit exceeded: ")
		lacks(t, asJSON(res.Messages), "still looking")
	})
}

func TestWrapUpGivesAPartialAnswer(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := thenDone(call("x"))
		child := agent("child", model, returning("x", "", nil))
		child.Limits.Requests, child.WrapUp = 2, true
		res := completes(t, over(agent("a", thenDone(et.Delegate("child", "work"))), child))
		has(t, asJSON(lastRequest(model).Messages), "last turn")
		has(t, results(res.Messages)[0].Text, "Partial", "done")
		equal(t, res.Tasks[0].Partial && !res.Partial && completes(t, child).Partial, true)
	})
}

func TestLimitsCanBeComputedForEachDelegation(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a := agent("a", thenDone(et.Together(et.Background("child", "ab"), et.Background("child", "abcd"))))
		a.Subagents = []errand.Subagent{{
			Agent: agent("child", call("x"), returning("x", "", nil)),
			Limits: func(_ context.Context, job string) (errand.Limits, error) {
				return errand.Limits{Requests: len(job)}, nil
			},
		}}
		res := completes(t, a)
		equal(t, [2]int{res.Tasks[0].Usage.Requests, res.Tasks[1].Usage.Requests}, [2]int{2, 4})
	})
}

func TestOneBudgetForTheWholeTree(t *testing.T) {
	bubble(t, func(t *testing.T) {
		root := et.Script(costing(et.Delegate("child", "work")))
		a := over(agent("a", root),
			agent("child", et.Script(costing(call("x")), costing(et.Say("ok"))), returning("x", "", nil)))
		a.Budget.TotalTokens = 1000
		res, err := run(t, a)
		equal(t, as[*errand.LimitError](t, err).Limit, "total_tokens")
		sum := 150 * len(root.Requests())
		for _, task := range res.Tasks {
			sum += task.Usage.InputTokens
		}
		equal(t, [2]int{res.Usage.Requests, res.Usage.InputTokens}, [2]int{5, sum})
	})
}

func TestCountsHoldExactlyUnderFanOut(t *testing.T) {
	subtest(t, "requests", func(t *testing.T) {
		child := et.Script(after(time.Second, et.Say("ok")))
		a := over(agent("a", thenDone(fanOut(100, et.Delegate("child", "work")))), agent("child", child))
		a.Budget.Requests = 21
		res, err := durable(a).Run(t.Context(), begin)
		_ = as[*errand.LimitError](t, err)
		equal(t, [2]int{len(child.Requests()), res.Usage.Requests}, [2]int{20, 21})
	})
	subtest(t, "tool calls", func(t *testing.T) {
		x := sleeping("x", time.Second).idempotent()
		a := agent("a", thenDone(fanOut(5, call("x"))), x)
		a.Budget.ToolCalls = 3
		res, err := run(t, a)
		_ = as[*errand.LimitError](t, err)
		outcomes(t, res.Messages, "success success success interrupted interrupted")
		x.ran(t, 3)
	})
}

func TestSelfDelegationIsBounded(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a := agent("a", thenDone(fanOut(3, et.Delegate("a", "again"))))
		over(a, a).Budget.Depth = 2
		res := completes(t, a)
		equal(t, len(res.Tasks), 12)
		has(t, outcomes(t, res.Tasks[11].Messages, "failed failed failed")[0].Text, "depth limit of 2")

		a.Budget.Depth = 0
		equal(t, len(completes(t, a).Tasks), 3+9+27+81+243)
		a.Model = thenDone(fanOut(5, et.Delegate("a", "again")))
		res, err := run(t, a)
		_ = as[*errand.LimitError](t, err)
		equal(t, res.Usage.Requests, 1000)
	})
}

func TestAConcurrencyCapDoesNotDeadlock(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var mu sync.Mutex
		working, most := 0, 0
		counting := func(m chat.Model) chat.Model {
			add := func(n int) { mu.Lock(); working += n; most = max(most, working); mu.Unlock() }
			return chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
				add(1)
				defer add(-1)
				return after(time.Second, m).Reply(ctx, req)
			})
		}
		leaf := agent("leaf", counting(et.Say("ok")))
		leaf.Timeout = 1500 * time.Millisecond // shorter than its wait in the queue
		mid := over(agent("mid", counting(thenDone(fanOut(2, et.Delegate("leaf", "x"))))), leaf)
		a := over(agent("a", thenDone(fanOut(3, et.Delegate("mid", "x")))), mid)
		a.Budget.Concurrency = 2
		res := completes(t, a)
		equal(t, [2]int{len(res.Tasks), most}, [2]int{9, 2})
		for _, task := range res.Tasks {
			equal(t, task.Status, journal.Completed)
		}
	})
}

func TestTimeSpentSuspendedDoesNotCount(t *testing.T) {
	bubble(t, func(t *testing.T) {
		child := agent("child", thenDone(call("pay"), call("x")), gated("pay"), sleeping("x", 50*time.Second))
		a := over(agent("a", thenDone(et.Delegate("child", "work"))), child)
		a.Timeout, child.Timeout = time.Minute, time.Minute
		s := suspended(t)(durable(a).Run(t.Context(), begin))
		time.Sleep(time.Hour)
		outcomes(t, completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))).Messages, "success")
	})
}

func TestAnOrderToAnIdleRunDoesNotMoveItsClock(t *testing.T) {
	subtest(t, "suspended", func(t *testing.T) {
		work := sleeping("work", time.Hour)
		work.Approval = true
		r := durable(agent("a", thenDone(call("work")), work))
		r.Agent.Timeout = time.Minute
		s := suspended(t)(r.Run(t.Context(), begin))
		time.Sleep(24 * time.Hour)
		equal(t, must(r.Attach(t.Context(), "r")).Decide(t.Context(), errand.Approve(s.Pending[0].ID)), nil)
		time.Sleep(time.Hour)
		start := time.Now()
		_, err := r.Resume(t.Context(), "r")
		is(t, err, context.DeadlineExceeded)
		equal(t, time.Since(start), time.Minute)
	})
	subtest(t, "crashed", func(t *testing.T) {
		r := durable(agent("a", thenDone(call("work")), sleeping("work", 10*time.Second).idempotent()))
		r.Agent.Timeout = time.Minute
		first := must(r.Start(t.Context(), begin))
		time.Sleep(time.Second)
		fresh := crashed(t, r)
		completed(t)(first.Wait())
		time.Sleep(time.Hour)
		equal(t, must(fresh.Attach(t.Context(), "r")).Send(t.Context(), journal.Root, "hurry"), nil)
		completed(t)(fresh.Resume(t.Context(), "r"))
	})
}

func TestACostLimitNeverGoesUncounted(t *testing.T) {
	subtest(t, "a nested agent", func(t *testing.T) {
		unpriced := thenDone()
		a := agent("a", thenDone(call("outer")), nests(agent("b", unpriced)))
		a.Prices, a.Budget.Cost = &errand.Prices{Input: 1}, 5
		_, err := run(t, a)
		has(t, as[*errand.ConfigError](t, err).Error(), "prices")
		equal(t, len(unpriced.Requests()), 0)
	})
	subtest(t, "computed limits", func(t *testing.T) {
		a := over(agent("a", thenDone(et.Delegate("b", "job"))), agent("b", thenDone()))
		a.Subagents[0].Limits = func(context.Context, string) (errand.Limits, error) { return errand.Limits{Cost: 5}, nil }
		_, err := run(t, a)
		has(t, as[*errand.ConfigError](t, err).Error(), "prices")
	})
}

func TestACancelledRequestStillCountsItsTokens(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a := agent("a", chat.ModelFunc(func(ctx context.Context, _ *chat.Request) (*chat.Reply, error) {
			<-ctx.Done()
			return nil, &chat.Error{Err: ctx.Err(), Usage: chat.Usage{InputTokens: 70}}
		}))
		a.Timeout = time.Second
		res, err := run(t, a)
		is(t, err, context.DeadlineExceeded)
		equal(t, res.Usage.InputTokens, 70)
	})
}

func TestTimeSpentQueuedDoesNotCount(t *testing.T) {
	bubble(t, func(t *testing.T) {
		b, job := agent("b", after(50*time.Second, et.Say("ok"))), et.Delegate("b", "job")
		a := over(agent("a", thenDone(et.Together(job, job, job))), b)
		a.Budget.Concurrency, b.Timeout = 1, time.Minute
		res := completes(t, a)
		outcomes(t, res.Messages, "success success success")
		equal(t, res.Tasks[2].Started.Sub(res.Tasks[2].Created), 100*time.Second)
	})
}

func TestResumingSendsNoRequestPastABudgetThatAHookMet(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := thenDone()
		a := agent("a", model)
		a.Budget.Requests = 1
		a.Hooks.AfterModel = func(ctx context.Context, _ *chat.Reply) error {
			_, err := agent("judge", et.Say("fine")).Run(ctx, "check")
			return err
		}
		r := durable(a)
		_, err := r.Run(t.Context(), begin)
		for range 3 {
			equal(t, as[*errand.Failure](t, err).Kind, journal.LimitFailure)
			_, err = r.Resume(t.Context(), "r")
		}
		equal(t, len(model.Requests()), 1)
		a.Budget.Requests = 3
		equal(t, completed(t)(r.Resume(t.Context(), "r")).Usage.Requests, 3)
	})
}

func TestAnAgentInAnIdempotentToolGoesOnOnceItsLimitIsRaised(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := returning("pay", "paid", nil)
		inner := agent("inner", thenDone(call("pay")), pay)
		inner.Limits.Requests = 1
		outer := tool("outer", func(ctx context.Context, _ args) (string, error) {
			res, err := inner.Run(ctx, "pay")
			return res.Output, err
		}).idempotent()
		r := durable(agent("a", thenDone(call("outer")), outer))
		_, err := r.Run(t.Context(), begin)
		equal(t, as[*errand.Failure](t, err).Kind, journal.LimitFailure)
		inner.Limits.Requests = 2
		outcomes(t, completed(t)(r.Resume(t.Context(), "r")).Messages, "success")
		pay.ran(t, 1)
	})
}
