package errand_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func slowPayment() *counted {
	pay := sleeping("pay", time.Minute)
	pay.Timeout = time.Second
	return pay
}

func TestARepeatOfAnUnknownEffectIsDeniedWithNobodyToAsk(t *testing.T) {
	for name, pay := range map[string]*counted{
		"timeout":         slowPayment(),
		"lost connection": returning("pay", "", &errand.Signal{Kind: errand.SignalInterrupted, Message: "lost"}),
	} {
		subtest(t, name, func(t *testing.T) {
			res := completes(t, agent("a", thenDone(call("pay"), call("pay")), pay))
			has(t, outcomes(t, res.Messages, "interrupted denied")[1].Text, "Check whether")
			pay.ran(t, 1)
		})
	}
}

func TestARepeatOfAnUnknownEffectWaitsForAPerson(t *testing.T) {
	for name, c := range map[string]struct {
		decide func(id string) errand.Decision
		want   string
		runs   int
	}{
		"approve": {errand.Approve, "interrupted interrupted", 2},
		"deny":    {func(id string) errand.Decision { return errand.Deny(id, "") }, "interrupted denied", 1},
		"it did happen": {
			func(id string) errand.Decision { return errand.Supply(id, "receipt", nil) }, "interrupted success", 1,
		},
	} {
		subtest(t, name, func(t *testing.T) {
			pay := slowPayment()
			r := durable(agent("a", thenDone(call("pay"), call("pay")), pay))
			p := suspended(t)(r.Run(t.Context(), begin)).Pending[0]
			equal(t, p.Repeat, true)
			outcomes(t, completed(t)(r.Resume(t.Context(), "r", c.decide(p.ID))).Messages, c.want)
			pay.ran(t, c.runs)
		})
	}
}

func TestAnOrdinaryApprovalTakesNoResult(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := suspended(t)(run(t, agent("a", thenDone(call("pay")), gated("pay"))))
		_, err := s.Resume(t.Context(), errand.Supply(s.Pending[0].ID, "receipt", nil))
		is(t, err, errand.ErrRefused)
	})
}

func TestTheSettingForRepeatsIsInherited(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a := over(agent("a", thenDone(et.Delegate("b", "x"))), agent("b", thenDone(call("pay"), call("pay")), slowPayment()))
		a.Permissions.Repeats = errand.DenyRepeats
		outcomes(t, completed(t)(durable(a).Run(t.Context(), begin)).Tasks[0].Messages, "interrupted denied")
		a.Permissions.Repeats = errand.AskRepeats
		_ = suspended(t)(run(t, a))
	})
}

func TestWorkThatIsDelegatedAgainDoesNotRepeatWhatItsTimeoutCutShort(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := sleeping("pay", time.Minute)
		payer := agent("payer", thenDone(call("pay")), pay)
		payer.Timeout = time.Second
		res := completes(t, over(agent("a", thenDone(et.Delegate("payer", "x"), et.Delegate("payer", "x"))), payer))
		outcomes(t, res.Tasks[1].Messages, "denied")
		pay.ran(t, 1)
	})
}

func TestARawCallIsNotRepeatedEither(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := slowPayment()
		twice := tool("twice", func(ctx context.Context, _ args) (string, error) {
			_, _ = pay.Call(ctx, args{})
			_, err := pay.Call(ctx, args{})
			return "", err
		})
		outcomes(t, completed(t)(durable(agent("a", thenDone(call("twice")), twice)).Run(t.Context(), begin)).Messages,
			"denied")
		pay.ran(t, 1)
	})
}

func TestTransientOfNilIsSuccess(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := returning("pay", "paid", errand.Transient(nil))
		outcomes(t, completes(t, agent("a", thenDone(call("pay")), pay)).Messages, "success")
		pay.ran(t, 1)
	})
}

func TestAToolsContextHasItsDeadline(t *testing.T) {
	bubble(t, func(t *testing.T) {
		slow := tool("slow", func(ctx context.Context, _ args) (string, error) {
			deadline, _ := ctx.Deadline()
			equal(t, time.Until(deadline), time.Second)
			<-ctx.Done()
			equal(t, ctx.Err(), context.DeadlineExceeded)
			return "", ctx.Err()
		}).idempotent()
		slow.Timeout = time.Second
		has(t, outcomes(t, completes(t, agent("a", thenDone(call("slow")), slow)).Messages, "failed")[0].Text,
			"timed out after 1s")
	})
}

func TestIdempotencyKeysAreUniqueForGood(t *testing.T) {
	bubble(t, func(t *testing.T) {
		key := tool("key", func(ctx context.Context, _ args) (string, error) {
			return errand.CallFrom(ctx).IdempotencyKey(), nil
		})
		key.Approval = true
		r := durable(agent("a", thenDone(call("key")), key))
		keyOf := func(r *errand.Runner, id string) string {
			return results(completed(t)(r.Resume(t.Context(), "r", errand.Approve(id))).Messages)[0].Text
		}
		id := suspended(t)(r.Run(t.Context(), begin)).Pending[0].ID
		elsewhere, withoutNonce := crashed(t, r), durable(r.Agent)
		events := stored(must(r.Store.Events(t.Context(), "r", 0)))
		events[0].Run.Nonce = ""
		equal(t, must(withoutNonce.Store.Create(t.Context(), "r", events)).Release(), nil)
		first := keyOf(r, id)
		equal(t, keyOf(elsewhere, id), first)
		equal(t, keyOf(withoutNonce, id), "r:root:call_0")

		equal(t, r.Store.Delete(t.Context(), "r"), nil)
		if again := keyOf(r, suspended(t)(r.Run(t.Context(), begin)).Pending[0].ID); again == first {
			t.Errorf("two runs share the key %s", again)
		}
	})
}

func TestAReplyThatStoppedForAnUnknownReasonIsSentBack(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := returning("pay", "paid", nil)
		unfinished := et.Give(chat.Reply{Stop: chat.Unfinished, Detail: "timeout"})
		outcomes(t, completes(t, agent("a", thenDone(et.Together(call("pay"), unfinished)), pay)).Messages, "failed")
		pay.ran(t, 0)
		res, err := run(t, agent("a", et.Give(chat.Reply{
			Parts: []chat.Part{chat.TextPart("The total is 1")}, Stop: chat.Unfinished, Detail: "timeout",
		})))
		has(t, err.Error(), "unknown reason: timeout")
		equal(t, res.Status, journal.Failed)
	})
}

func TestATimeoutCountsThoughTheToolNoticesItFirst(t *testing.T) {
	for range 100 {
		pay := tool("pay", func(ctx context.Context, _ args) (string, error) {
			for deadline, _ := ctx.Deadline(); time.Now().Before(deadline); {
				continue // as a connection with this deadline would
			}
			return "", errand.Fail("i/o timeout")
		})
		pay.Timeout = time.Millisecond
		res, _ := run(t, agent("a", thenDone(call("pay")), pay))
		if pay.runs.Load() > 0 {
			outcomes(t, res.Messages, "interrupted")
		}
	}
}

func TestAnEditedCallIsUnknownAsItRan(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := sleeping("pay", time.Hour)
		pay.Timeout = time.Second
		pay.Validate = errand.Validator(func(_ context.Context, in args) error {
			if in.N > 3000 {
				return errand.NeedApproval(nil)
			}
			return nil
		})
		r := durable(agent("a", thenDone(et.Call("pay", args{N: 5000}), et.Call("pay", args{N: 2500})), pay))
		edit := errand.Approve(suspended(t)(r.Run(t.Context(), begin)).Pending[0].ID)
		edit.Args = []byte(`{"n":2500}`)
		equal(t, suspended(t)(r.Resume(t.Context(), "r", edit)).Pending[0].Repeat, true)
		pay.ran(t, 1)
	})
}

func TestWorkThatWasDeferredAndExpiredIsNotStartedAgainUnasked(t *testing.T) {
	bubble(t, func(t *testing.T) {
		job := returning("job", "", errand.Defer(nil))
		job.Expiry = time.Second
		r := durable(agent("a", thenDone(call("job"), call("job")), job))
		_ = suspended(t)(r.Run(t.Context(), begin))
		time.Sleep(time.Minute)
		equal(t, suspended(t)(r.Resume(t.Context(), "r")).Pending[0].Repeat, true)
		job.ran(t, 1)
	})
}

func TestMessagesToACrashedRunAreNoCrashes(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := durable(agent("a", thenDone(call("pay")), sleeping("pay", time.Minute)))
		first := must(r.Start(t.Context(), begin))
		time.Sleep(time.Second)
		r = crashed(t, r)
		for range 3 {
			time.Sleep(time.Second)
			is(t, must(r.Attach(t.Context(), "r")).Send(t.Context(), journal.Root, "hello"), nil)
		}
		equal(t, must(r.Store.Get(t.Context(), "r")).Crashes, 0)
		completed(t)(first.Wait())
	})
}

func TestWorkThatWasDeferredAndGivenUpIsNotStartedAgainUnasked(t *testing.T) {
	for how, outcome := range map[string]string{"passed over": "denied", "cancelled": "interrupted"} {
		subtest(t, how, func(t *testing.T) {
			job := returning("job", "", errand.Defer(nil))
			r, in := durable(agent("a", call("job"), job)), errand.Input{Prompt: "go", Conversation: "c"}
			first := suspended(t)(r.Run(t.Context(), in))
			if how == "cancelled" {
				is(t, must(r.Attach(t.Context(), first.Run)).Cancel(t.Context(), journal.Root, false), nil)
			}
			res, err := r.Run(t.Context(), in)
			equal(t, suspended(t)(res, err).Pending[0].Repeat, true)
			has(t, outcomes(t, res.Messages, outcome)[0].Text, "may have taken effect")
			job.ran(t, 1)
		})
	}
}

func TestCallsThatDifferInTheLastDigitOfALongNumberAreNoRepeats(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const one, other = `{"n":1234567890123456789}`, `{"n":1234567890123456790}`
		model := thenDone(et.Call("pay", one), et.Call("pay", other), et.Call("pay", other))
		outcomes(t, completes(t, agent("a", model, slowPayment())).Messages, "interrupted interrupted denied")
	})
}

const longNumber = `{"n":1234567890123456789}`

// afterFormat1 returns a store whose conversation "c" has carried an unknown effect of paying longNumber from format 1.
func afterFormat1(t *testing.T, history []chat.Message) journal.Store {
	r := durable(agent("a", et.InOrder(et.Say("hello"))))
	completed(t)(r.Run(t.Context(), errand.Input{Prompt: "go", ID: "r", Conversation: "c", History: history}))
	events := stored(must(r.Store.Events(t.Context(), "r", 0)))
	events[0].Run.Earlier = &journal.Earlier{UnknownEffects: []string{"d7101e14282b762ba1e8dc39"}}
	store := new(disk)
	equal(t, must(store.Create(t.Context(), "r", events)).Release(), nil)
	return store
}

func TestAnUnknownEffectThatFormat1CarriedWithARoundedNumberIsNotRepeated(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := returning("pay", "paid", nil)
		r := &errand.Runner{Agent: agent("a", et.InOrder(et.Call("pay", longNumber)), pay), Store: afterFormat1(t, nil)}
		s := suspended(t)(r.Run(t.Context(), errand.Input{Prompt: "pay", Conversation: "c"}))
		equal(t, s.Pending[0].Repeat, true)
		pay.ran(t, 0)
	})
}

func TestALongNumbersNeighbourInALaterTurnDoesNotSettleItsUnknownEffect(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const round, next = `{"n":1000000000000000000}`, `{"n":1000000000000000001}`
		store, pay := new(disk), returning("pay", "paid", nil)
		timesOut := agent("a", thenDone(et.Call("pay", round)), slowPayment())
		turn(t, &errand.Runner{Agent: timesOut, Store: store}, "c", "pay")

		model := et.InOrder(et.Call("pay", next), et.Call("pay", round))
		r := &errand.Runner{Agent: agent("a", model, pay), Store: store}
		s := suspended(t)(r.Run(t.Context(), errand.Input{Prompt: "pay both", Conversation: "c"}))
		equal(t, string(s.Pending[0].Args), round)
		pay.ran(t, 1)
	})
}

func TestACompactionRemindsOfAnUnknownEffectThatFormat1NamedWithARoundedNumber(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := &chat.Call{ID: "1", Name: "pay", Args: []byte(longNumber)}
		result := &chat.Result{CallID: "1", Name: "pay", Outcome: chat.Interrupted, Text: "lost"}
		store := afterFormat1(t, []chat.Message{
			chat.UserMessage("pay"),
			{Role: chat.Assistant, Parts: []chat.Part{{Kind: chat.KindCall, Call: pay}}},
			{Role: chat.Tool, Parts: []chat.Part{{Kind: chat.KindResult, Result: result}}},
			{Role: chat.Assistant, Parts: []chat.Part{chat.TextPart(strings.Repeat("word ", 2000))}},
		})
		model := et.Script(et.Say("done"))
		r := &errand.Runner{Agent: agent("a", model, slowPayment()), Store: store}
		r.Agent.Context.Model = et.Say("A summary.")
		completed(t)(r.Run(t.Context(), errand.Input{Prompt: "and?", Conversation: "c", Compact: true}))
		has(t, textOf(lastRequest(model)), "pay "+longNumber+": interrupted, and may have taken effect")
	})
}
