package errand_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func stopping(stop chat.Stop, step chat.Model) chat.Model {
	return et.Together(step, et.Give(chat.Reply{Stop: stop}))
}

func TestAnUnusableReplyIsNeverTheAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		reply    chat.Model
		requests int
	}{
		"refused":   {stopping(chat.Refused, et.Say("I cannot")), 1},
		"cut off":   {stopping(chat.CutOff, et.Say("The total is 4")), 3},
		"empty":     {et.Give(chat.Reply{}), 3},
		"blank":     {et.Say(" \n"), 3},
		"malformed": {et.Give(chat.Reply{Stop: chat.Malformed}), 3},
		"nil":       {chat.ModelFunc(func(context.Context, *chat.Request) (*chat.Reply, error) { return nil, nil }), 1},
		"panic":     {chat.ModelFunc(func(context.Context, *chat.Request) (*chat.Reply, error) { panic("x") }), 1},
	} {
		subtest(t, name, func(t *testing.T) {
			model := et.Script(c.reply)
			res, err := run(t, agent("a", model))
			equal(t, as[*errand.Failure](t, err).Kind, journal.ModelFailure)
			equal(t, res.Output, "")
			equal(t, len(model.Requests()), c.requests)
		})
	}
}

func TestNoCallOfACutOffReplyRuns(t *testing.T) {
	bubble(t, func(t *testing.T) {
		x := returning("x", "", nil)
		res := completes(t, agent("a", thenDone(stopping(chat.CutOff, et.Together(call("x"), et.Call("x", `{"s`)))), x))
		has(t, outcomes(t, res.Messages, "failed failed")[0].Text, "cut off")
		x.ran(t, 0)
	})
}

func TestAPausedReplyIsContinued(t *testing.T) {
	bubble(t, func(t *testing.T) {
		equal(t, completes(t, agent("a", thenDone(stopping(chat.Paused, et.Say("searching"))))).Output, "done")
	})
}

func TestTypedOutput(t *testing.T) {
	type total struct {
		Sum int `json:"sum"`
	}
	output := errand.OutputOf(func(_ context.Context, v total) error {
		if v.Sum < 0 {
			return errand.Retry("sum is negative")
		}
		return nil
	})
	subtest(t, "is sent back until it fits", func(t *testing.T) {
		model := et.Script(et.Say(`{"sum":"x"}`), et.Say(`{"sum":-1}`), et.Say("```json\n{\"sum\":7}\n```"))
		res := completes(t, &errand.Agent{Model: model, Output: output})
		equal(t, must(errand.Decode[total](res)).Sum, 7)
		has(t, asJSON(lastRequest(model).Messages), "matches the schema", "sum is negative")
		has(t, string(lastRequest(model).Output), `"sum"`)
	})
	subtest(t, "has a budget of its own", func(t *testing.T) {
		model := et.Script(et.Say("prose"))
		res, err := run(t, &errand.Agent{Model: model, Output: output})
		has(t, err.Error(), "not valid")
		equal(t, len(model.Requests()), 3)
		if _, err := errand.Decode[total](res); err == nil {
			t.Error("a failed run has a value")
		}
	})
	subtest(t, "survives a resume", func(t *testing.T) {
		a := agent("a", et.Script(call("pay"), et.Say("prose"), et.Say(`{"sum":1}`)), gated("pay"))
		a.Output = output
		s := suspended(t)(durable(a).Run(t.Context(), begin))
		equal(t, completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))).Output, `{"sum":1}`)
	})
}

func TestWhichModelErrorsAreRetried(t *testing.T) {
	for status, requests := range map[int]int{
		408: 6, 429: 6, 500: 6, 503: 6, 529: 6, 400: 1, 401: 1, 402: 1, 404: 1, 409: 1, 425: 1,
	} {
		subtest(t, fmt.Sprint(status), func(t *testing.T) {
			model := et.Script(et.Status(status))
			res, err := run(t, agent("a", model))
			equal(t, as[*chat.Error](t, err).Status, status)
			equal(t, len(model.Requests()), requests)
			equal(t, res.Usage.Requests, 1)
		})
	}
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a := agent("a", et.Status(503))
		a.Backoff.Retries = 8
		all, _, _ := events(t, a)
		sent, jittered := ofKind(all, journal.Requested), false
		equal(t, len(sent), 9)
		for i, e := range sent[1:] {
			most, waited := min(time.Second<<i, 30*time.Second), e.Time.Sub(sent[i].Time)
			jittered = jittered || waited != most
			if waited < most/2 || waited > most {
				t.Errorf("retry %d came after %v", i+1, waited)
			}
		}
		equal(t, jittered, true)
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	bubble(t, func(t *testing.T) {
		start := time.Now()
		completes(t, agent("a",
			et.InOrder(et.Error(&chat.Error{Kind: chat.RateLimited, RetryAfter: time.Minute}), et.Say("ok"))))
		equal(t, time.Since(start), time.Minute)
	})
}

func TestARefusalInACrowdCostsNoAttempt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		crowded := et.Error(&chat.Error{Kind: chat.RateLimited, Crowded: true})
		a := agent("a", et.InOrder(crowded, crowded, crowded, et.Status(429), et.Say("ok")))
		a.Backoff.Retries = 1
		completes(t, a)
	})
}

func TestTheTestForTransientCanBeReplaced(t *testing.T) {
	bubble(t, func(t *testing.T) {
		odd := errors.New("odd")
		child := et.Script(et.InOrder(et.Error(odd), et.Status(503)))
		a := over(agent("a", thenDone(et.Delegate("child", "work"))), agent("child", child))
		a.Backoff.Transient = func(err error) bool { return errors.Is(err, odd) }
		completes(t, a)
		equal(t, len(child.Requests()), 2)
	})
}

func TestQuotaIsALimitNotARateLimit(t *testing.T) {
	bubble(t, func(t *testing.T) {
		start := time.Now()
		_, err := run(t, agent("a", et.Error(&chat.Error{Kind: chat.Quota, Status: 429})))
		equal(t, as[*errand.LimitError](t, err).Limit, "quota")
		equal(t, time.Since(start), 0)
	})
}

func TestAStreamThatJustStopsIsNoAnswer(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := et.Script(et.Cut("The total is 4"))
		_, res, err := events(t, agent("a", model))
		equal(t, err != nil && res.Output == "" && len(model.Requests()) == 6, true)
		lacks(t, asJSON(res.Messages), "total")
	})
}

func TestConsumersAreToldToDropPartialText(t *testing.T) {
	bubble(t, func(t *testing.T) {
		all, res, _ := events(t, agent("a", et.InOrder(et.Drop("Hel"), et.Say("Hello there"))))
		var seen []string
		for _, e := range all {
			switch e.Kind {
			case journal.Streamed:
				seen = append(seen, e.Delta.Text)
			case journal.RequestFailed, journal.Replied:
				seen = append(seen, string(e.Kind))
			}
		}
		equal(t, strings.Join(seen, "|"), "Hel|request_failed|Hello |there|replied")
		equal(t, len(res.Messages), 2)
	})
}

func TestRetryLayersDoNotMultiply(t *testing.T) {
	bubble(t, func(t *testing.T) {
		child := et.Script(et.Status(503))
		a := over(agent("a", thenDone(et.Delegate("child", "work"))), agent("child", child))
		a.Backoff.Retries = 2
		all, res, _ := events(t, a)
		failed := ofKind(all, journal.RequestFailed)
		equal(t, len(child.Requests()), 3)
		equal(t, len(failed) == 3 && failed[1].Retry != nil && failed[2].Retry == nil, true)
		has(t, outcomes(t, res.Messages, "failed")[0].Text, "the model returned HTTP 503")
		equal(t, res.Tasks[0].Attempts, 3)
	})
}

func TestARetryRepeatsNoSideEffect(t *testing.T) {
	bubble(t, func(t *testing.T) {
		charge, child := returning("charge", "charged", nil), et.Script(call("charge"),
			et.InOrder(et.Status(500), et.Say("ok")))
		res := completes(t, over(agent("a", thenDone(et.Delegate("child", "work"))), agent("child", child, charge)))
		charge.ran(t, 1)
		equal(t, asJSON(child.Requests()[1].Messages), asJSON(child.Requests()[2].Messages))
		equal(t, res.Tasks[0].Failure, nil)
	})
}

func TestThePrefixOfARequestNeverChanges(t *testing.T) {
	bubble(t, func(t *testing.T) {
		computed := 0
		model := thenDone(call("big"), call("off"), call("pay"), et.Background("child", "work"))
		a := over(agent("a", model, returning("big", strings.Repeat("x", 200_000), nil),
			returning("off", "", errand.Fail("x").AndDisable()), gated("pay")), agent("child", et.Say("hi")))
		a.Instructions, a.MoreInstructions = "Fixed.", func(context.Context) (string, error) {
			computed++
			return fmt.Sprint("Run ", computed), nil
		}
		s := suspended(t)(durable(a).Run(t.Context(), begin))
		completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		last := lastRequest(model)
		equal(t, last.Tools[len(last.Tools)-1].Name, "recall")
		for i, req := range model.Requests() {
			equal(t, req.Instructions, "Fixed.\n\nRun 1")
			if i == 0 { // before the cut, which adds that tool
				req.Tools = append(slices.Clip(req.Tools), last.Tools[len(last.Tools)-1])
			}
			equal(t, asJSON(req.Tools), asJSON(last.Tools))
			equal(t, asJSON(req.Messages) == asJSON(last.Messages[:len(req.Messages)]), true)
		}
	})
}

func TestASlowConsumerHoldsNobodyUp(t *testing.T) {
	bubble(t, func(t *testing.T) {
		text := strings.Repeat("word ", 50_000)
		r := must((&errand.Runner{Agent: agent("a", thenDone(et.Together(et.Say(text), call("x"))),
			returning("x", "", nil)), Stream: true}).Start(t.Context(), begin))
		completed(t)(r.Wait())
		var streamed string
		for e, err := range r.Events(t.Context(), 0) {
			if must(e, err).Kind == journal.Streamed {
				streamed += e.Delta.Text
			}
		}
		equal(t, streamed, "done") // nothing of the reply whose beginning it missed
	})
}

func TestAReplyThatStoppedForAnUnknownReasonIsNoAnswer(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a := agent("a", et.Give(chat.Reply{Parts: []chat.Part{chat.TextPart("not JSON")}, Stop: "length"}))
		a.Output = errand.OutputOf[args](nil)
		res, err := run(t, a)
		equal(t, res.Status, journal.Failed)
		has(t, fmt.Sprint(err), "length")
	})
}

func TestBytesThatAreNotTextReadTheSameFromTheJournal(t *testing.T) {
	bubble(t, func(t *testing.T) {
		part := func(id, name string) chat.Part {
			return chat.Part{Kind: chat.KindCall, Call: &chat.Call{ID: id, Name: name}}
		}
		a := agent("a", thenDone(et.Give(
			chat.Reply{Parts: []chat.Part{part("\xfe", "x"), part("\xff", "x"), part("c", "\xff")}})), returning("x", "ok", nil))
		a.Hooks.AfterModel = func(_ context.Context, reply *chat.Reply) error {
			if reply.Message().Text() == "done" {
				return errand.Skip("done\xff")
			}
			return nil
		}
		r := durable(a)
		live := completed(t)(r.Run(t.Context(), begin))
		loaded := completed(t)(must(r.Attach(t.Context(), "r")).Wait())
		equal(t, live.Output, loaded.Output)
		for i, r := range results(live.Messages) {
			equal(t, r.CallID+r.Name, results(loaded.Messages)[i].CallID+results(loaded.Messages)[i].Name)
		}
	})
}

func TestCallsWithoutIDsCostNoMoreAsTheyAddUp(t *testing.T) {
	allocations := func(turns int) float64 {
		turn := chat.Message{Role: chat.Assistant, Parts: []chat.Part{{Kind: chat.KindCall, Call: &chat.Call{Name: "x"}}}}
		a := agent("a", chat.ModelFunc(func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
			if len(req.Messages) < 4*turns {
				return &chat.Reply{Parts: turn.Parts}, nil
			}
			return &chat.Reply{Parts: []chat.Part{chat.TextPart("done")}}, nil
		}), returning("x", "ok", nil))
		a.Limits.Requests = errand.None
		in := errand.Input{Prompt: "go", History: slices.Repeat([]chat.Message{turn}, turns)}
		return testing.AllocsPerRun(1, func() { completed(t)((&errand.Runner{Agent: a}).Run(t.Context(), in)) })
	}
	if few, many := allocations(100), allocations(400); many > 5*few {
		t.Errorf("four times the calls made %.0f allocations, up from %.0f", many, few)
	}
}
