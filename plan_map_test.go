package errand_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// mapping returns a plan that gives an agent each word of its prompt. It answers with theirs, and "!" for a failure.
func mapping(a *errand.Agent, limit int) *errand.Agent {
	ask := func(ctx context.Context, word string) (string, error) { return errand.CallAgent[string](ctx, a, word) }
	return errand.NewPlan("plan", func(ctx context.Context, words string) (string, error) {
		items, err := errand.Map(ctx, "item", strings.Fields(words), limit, ask)
		var answers []string
		for _, item := range items {
			if item.Err != nil {
				item.Value = "!"
			}
			answers = append(answers, item.Value)
		}
		return strings.Join(answers, " "), err
	})
}

func words(text string) errand.Input { return errand.Input{Prompt: text, ID: "r"} }

// byWord is a model that has a script for some prompts, and says any other back.
func byWord(scripts map[string]chat.Model) chat.Model {
	return et.Then(func(req *chat.Request) chat.Model {
		word := req.Messages[0].Text()
		if script := scripts[word]; script != nil {
			return script
		}
		return et.Say(word)
	})
}

// until is a model that does one thing until mended is set, and then another.
func until(mended *bool, broken, then chat.Model) chat.Model {
	return et.Then(func(*chat.Request) chat.Model {
		if *mended {
			return then
		}
		return broken
	})
}

func TestEachItemHasItsOwnOutcome(t *testing.T) {
	boom := tool("boom", func(context.Context, args) (string, error) { panic("boom") })
	a := agent("a", byWord(map[string]chat.Model{"bad": et.Status(400), "boom": call("boom"), "loop": call("nop")}),
		boom, returning("nop", "", nil))
	a.Limits.Requests = 3
	r := durable(mapping(a, 2))
	res := completed(t)(r.Run(t.Context(), words("a bad b boom loop a")))
	equal(t, res.Output, "a ! b ! ! a")
	equal(t, res.Usage.Requests, 8)
	equal(t, must(r.Store.Get(t.Context(), "r")).Failures, 3)
}

func TestAMapIsBounded(t *testing.T) {
	for limit, want := range map[int]time.Duration{0: 2, 10: 10, 100: 2} { // 64 requests go at once
		subtest(t, fmt.Sprint(limit), func(t *testing.T) {
			began := time.Now()
			plan := mapping(agent("a", after(time.Second, et.Say("x"))), limit)
			completed(t)(plan.Run(t.Context(), strings.Repeat("x ", 100)))
			equal(t, time.Since(began), want*time.Second)
		})
	}
}

func TestTheDefaultBudgetIsForEachItem(t *testing.T) {
	a := agent("a", byWord(map[string]chat.Model{"loop": call("nop")}), returning("nop", "", nil))
	a.Limits.Requests = errand.None
	res := completed(t)(mapping(a, 0).Run(t.Context(), "loop "+strings.Repeat("x ", 1100)))
	equal(t, res.Output[:4], "! x ")
	equal(t, res.Usage.Requests, 2100)
}

func TestWhatWouldFailEveryItemGoesToTheCaller(t *testing.T) {
	quota := et.Error(&chat.Error{Kind: chat.Quota})
	for name, c := range map[string]struct {
		broken chat.Model
		budget int
		want   journal.FailureKind
	}{
		"key":    {et.Status(401), 0, journal.ConfigFailure},
		"quota":  {quota, 0, journal.LimitFailure},
		"budget": {nil, 1, journal.LimitFailure},
	} {
		subtest(t, name, func(t *testing.T) {
			mended := c.broken == nil
			plan := mapping(agent("a", byWord(map[string]chat.Model{"b": until(&mended, c.broken, et.Say("b"))})), 1)
			plan.Budget.Requests = c.budget
			res, err := plan.Run(t.Context(), "a b c")
			equal(t, as[*errand.Failure](t, err).Kind, c.want)
			equal(t, len(res.Tasks), 4) // the last item never started

			r := durable(plan)
			res, err = r.Run(t.Context(), words("a b c"))
			equal(t, as[*errand.Failure](t, err).Kind, c.want)
			equal(t, res.Resumable, true)
			mended, plan.Budget.Requests = true, 0
			res = completed(t)(r.Resume(t.Context(), "r"))
			equal(t, res.Output, "a b c")
			equal(t, len(res.Tasks), 6)
		})
	}
}

func TestAParkedItemGoesOnAsSoonAsItIsDecided(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := gated("pay")
		a := agent("a", byWord(map[string]chat.Model{
			"pay": thenDone(call("pay")), "slow": after(time.Hour, et.Say("slow")),
		}), pay)
		r := durable(mapping(a, 2))
		live := must(r.Start(t.Context(), words("pay pay pay slow x")))
		time.Sleep(time.Second)
		pending := must(live.Snapshot(t.Context())).Pending
		equal(t, len(pending), 3)
		if err := live.Decide(t.Context(), errand.Approve(pending[1].ID)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		pay.ran(t, 1)
		equal(t, len(suspended(t)(live.Wait()).Pending), 2)
		equal(t, len(suspended(t)(r.Resume(t.Context(), "r", errand.Approve(pending[2].ID))).Pending), 1)
		pay.ran(t, 2)
		equal(t, completed(t)(r.Resume(t.Context(), "r", errand.Deny(pending[0].ID, ""))).Output, "done done done slow x")
	})
}

func TestAnApproverDoesNotStartThePlanAgain(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := gated("pay")
		r := durable(mapping(agent("a", thenDone(call("pay")), pay), 2))
		var asked atomic.Int32
		r.Approver = func(_ context.Context, p errand.Pending) errand.Decision {
			time.Sleep(time.Duration(asked.Add(1)) * time.Minute)
			return errand.Approve(p.ID)
		}
		completed(t)(r.Run(t.Context(), words("a b c d")))
		pay.ran(t, 4)
		starts := ofKind(must(r.Store.Events(t.Context(), "r", 0)), journal.CallStarted)
		equal(t, len(slices.DeleteFunc(starts, func(e errand.Event) bool { return e.Task != journal.Root })), 1)
	})
}

func TestFailedItemsGoOnFromTheStepThatFailed(t *testing.T) {
	mended := false
	mail := returning("mail", "sent", nil)
	flaky := tool("flaky", func(context.Context, args) (string, error) {
		if !mended {
			return "", errors.New("down")
		}
		return "up", nil
	})
	refusal := et.Give(chat.Reply{Stop: chat.Refused, Parts: []chat.Part{chat.TextPart("no")}})
	sub := agent("sub", et.Script(call("mail"), until(&mended, et.Status(400), et.Say("sub"))), mail)
	a := over(agent("a", byWord(map[string]chat.Model{
		"request": et.Script(call("mail"), until(&mended, et.Status(400), et.Say("request"))),
		"tool":    et.Script(et.Together(call("mail"), call("flaky")), echoing),
		"sub":     et.Script(et.Delegate("sub", "x"), echoing),
		"limit":   et.Script(call("mail"), call("mail"), call("mail"), et.Say("limit")),
		"refusal": until(&mended, refusal, et.Say("yes")),
	}), mail, flaky), sub)
	a.Crashes, a.Limits.Requests = errand.Propagate, 3
	r := durable(mapping(a, 0))
	in := errand.Input{Prompt: "ok request tool sub limit refusal", ID: "r", Conversation: "c"}
	first := completed(t)(r.Run(t.Context(), in))
	equal(t, first.Output, "ok ! ! ! ! !")
	mail.ran(t, 6)
	_, err := r.Resume(t.Context(), "r")
	is(t, err, errand.ErrRefused)

	mended = true
	res := completed(t)(r.ResumeFailed(t.Context(), "r"))
	equal(t, res.Output, "ok request got sent got sub limit yes")
	flaky.ran(t, 2)
	mail.ran(t, 6)
	equal(t, res.Usage.Requests-first.Usage.Requests, 6)
	equal(t, len(res.Tasks), len(first.Tasks))
	equal(t, len(res.Messages), 2)
	equal(t, first.Messages[1].Text(), first.Output)
	for _, task := range res.Tasks {
		equal(t, task.Status, journal.Completed)
		if err := et.CheckHistory(task.Messages); err != nil {
			t.Error(err)
		}
	}
	_, err = r.ResumeFailed(t.Context(), "r")
	has(t, err.Error(), "has no failed items")

	r.Agent = agent("next", shouting())
	next, _ := r.Run(t.Context(), errand.Input{Prompt: "and?", Conversation: "c"})
	equal(t, next.Messages[1].Text(), res.Output)
	_, err = r.ResumeFailed(t.Context(), "r")
	has(t, err.Error(), "has gone on from")
}

func TestAnApprovedCallThatFailedNeedsApprovalAgain(t *testing.T) {
	pay := returning("pay", "", errors.New("down"))
	pay.Approval = true
	r := durable(mapping(agent("a", thenDone(call("pay")), pay), 0))
	s := suspended(t)(r.Run(t.Context(), words("x")))
	equal(t, completed(t)(r.Resume(t.Context(), "r", approvals(s.Pending)...)).Output, "!")
	equal(t, suspended(t)(r.ResumeFailed(t.Context(), "r")).Pending[0].Tool, "pay")
	pay.ran(t, 1)
}

func TestFailedItemsCanBeRunAgainWhileOthersWait(t *testing.T) {
	mended := false
	a := agent("a", byWord(map[string]chat.Model{
		"pay": thenDone(call("pay")), "bad": until(&mended, et.Status(400), et.Say("good")),
	}), gated("pay"))
	r := durable(mapping(a, 0))
	_ = suspended(t)(r.Run(t.Context(), words("pay bad")))
	mended = true
	s := suspended(t)(r.ResumeFailed(t.Context(), "r"))
	equal(t, completed(t)(r.Resume(t.Context(), "r", approvals(s.Pending)...)).Output, "done good")
}

func TestACancelledBatchKeepsItsWork(t *testing.T) {
	for _, force := range []bool{false, true} {
		subtest(t, fmt.Sprint(force), func(t *testing.T) {
			var answered atomic.Int32
			r := durable(mapping(agent("a", after(time.Minute, et.Then(func(req *chat.Request) chat.Model {
				answered.Add(1)
				return et.Say(req.Messages[0].Text())
			}))), 1))
			live := must(r.Start(t.Context(), words("a b c d")))
			time.Sleep(time.Second)
			unwanted := must(live.Snapshot(t.Context())).Tasks[0].ID
			_ = live.Cancel(t.Context(), unwanted, true)
			time.Sleep(90 * time.Second)
			_ = live.Cancel(t.Context(), journal.Root, force)
			res, err := live.Wait()
			is(t, err, context.Canceled)
			equal(t, len(res.Tasks), 6)
			equal(t, completed(t)(r.ResumeFailed(t.Context(), "r")).Output, "! b c d")
			equal(t, answered.Load(), 3)
		})
	}
}

func TestOnlyAPlanHasItems(t *testing.T) {
	_, err := errand.Map(t.Context(), "item", []int{1}, 0, func(context.Context, int) (int, error) { return 0, nil })
	_ = as[*errand.ConfigError](t, err)
	r := durable(agent("a", et.Status(400)))
	_, _ = r.Run(t.Context(), begin)
	_, err = r.ResumeFailed(t.Context(), "r")
	has(t, err.Error(), "not that of a plan")
}

func TestItemsAreEncodedWithoutTheirRealErrors(t *testing.T) {
	halves := planOf(func(ctx context.Context) ([]errand.Item[int], error) {
		return errand.Map(ctx, "half", []int{4, 3}, 0, func(_ context.Context, n int) (int, error) {
			if n%2 == 1 {
				return 0, errors.New("secret")
			}
			return n / 2, nil
		})
	})
	items, err := errand.CallAgent[[]errand.Item[int]](t.Context(), halves, "go")
	equal(t, asJSON(must(items, err)), `[{"value":2},{"error":"plan 'half' returned an error"}]`)
}

func TestAnAgentThatIsRunWithTheLabelsOfABatchIsNoBatch(t *testing.T) {
	guard := agent("guard", et.Say("ok"))
	look := tool("look", func(ctx context.Context, _ args) (string, error) {
		res, err := durable(guard).Run(ctx, errand.Input{Prompt: "check", Labels: errand.CallFrom(ctx).Labels})
		return res.Output, err
	})
	a := agent("a", thenDone(call("look")), look)
	a.Hooks.BeforeModel = func(ctx context.Context, _ *chat.Request) (*chat.Reply, error) {
		_, err := guard.Run(ctx, "check")
		return nil, err
	}
	res := completed(t)(durable(a).Run(t.Context(), errand.Input{Each: []string{"x"}}))
	equal(t, res.Output, "1 of 1 items completed.")
}

func TestAPlansAllowRulesHoldInItsItems(t *testing.T) {
	pay := gated("pay")
	plan := planOf(func(ctx context.Context) ([]errand.Item[string], error) {
		return errand.Map(ctx, "item", []string{"a", "b"}, 0, func(ctx context.Context, key string) (string, error) {
			return errand.CallTool[string](ctx, key, pay.Tool, args{S: key})
		})
	})
	plan.Permissions.Allow = []string{`pay({"s":"a"})`}
	s := suspended(t)(durable(plan).Run(t.Context(), begin))
	equal(t, len(s.Pending), 1)
	equal(t, string(s.Pending[0].Args), `{"s":"b"}`)
}

func TestAFailureThatIsRunAgainNoLongerCounts(t *testing.T) {
	mended := false
	a := agent("a", byWord(map[string]chat.Model{"bad": until(&mended, et.Status(400), et.Say("up"))}))
	post := tool("post", func(_ context.Context, in args) (string, error) {
		if in.S == "full" && !mended {
			return "", errand.Fail("no room")
		}
		return "posted", nil
	})
	r := durable(planOf(func(ctx context.Context) ([]errand.Item[string], error) {
		return errand.Map(ctx, "item", []string{"ok", "bad", "full"}, 0, func(ctx context.Context, word string) (string, error) {
			if _, err := errand.CallAgent[string](ctx, a, word); err != nil {
				return "", err
			}
			return errand.CallTool[string](ctx, word, post.Tool, args{S: word})
		})
	}))
	failures := func(res *errand.Result, err error) int {
		return must(r.Store.Get(t.Context(), completed(t)(res, err).Run)).Failures
	}
	equal(t, failures(r.Run(t.Context(), begin)), 2)
	equal(t, failures(r.ResumeFailed(t.Context(), "r")), 2)
	mended = true
	equal(t, failures(r.ResumeFailed(t.Context(), "r")), 0)
}
