package errand_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func TestWhatAToolReturns(t *testing.T) {
	cause := errors.New("password=hunter2")
	for name, c := range map[string]struct {
		err           error
		outcome, text string
		ends          bool
	}{
		"value":           {nil, "success", "value", false},
		"fail":            {errand.Fail("no %s", "city"), "failed", "no city", false},
		"wrapped fail":    {fmt.Errorf("private: %w", errand.Fail("no city")), "failed", "no city", false},
		"outermost":       {errand.Fail("outer: %w", errand.Skip("inner")), "failed", "outer: signal: skip", false},
		"retry":           {errand.Retry("use a code"), "failed", "use a code\n\nCorrect the call and try again.", false},
		"skip":            {errand.Skip(args{N: 1}), "success", `{"n":1}`, false},
		"error":           {cause, "failed", "tool 'x' returned an error", true},
		"known error":     {fmt.Errorf("%w: %w", cause, syscall.ECONNRESET), "failed", "connection reset by peer", true},
		"deadline":        {context.DeadlineExceeded, "failed", "timed out", true},
		"config":          {&errand.ConfigError{Err: cause}, "failed", "tool 'x' is not set up correctly", true},
		"limit":           {&errand.LimitError{Limit: "quota", Err: cause}, "failed", "usage limit exceeded: quota", true},
		"spent transient": {errand.Transient(cause), "failed", "tool 'x' returned an error", true},
	} {
		subtest(t, name, func(t *testing.T) {
			res, err := run(t, agent("a", thenDone(call("x")), returning("x", "value", c.err)))
			equal(t, outcomes(t, res.Messages, c.outcome)[0].Text, c.text)
			equal(t, err != nil, c.ends)
			if c.ends {
				is(t, err, c.err)
				equal(t, res.Status, journal.Failed)
				has(t, err.Error(), "a: ", "tool 'x'")
			}
		})
	}
}

func TestFailureDetailsReachTheModel(t *testing.T) {
	bubble(t, func(t *testing.T) {
		res := completes(t, agent("a", thenDone(call("x")), returning("x", "", errand.Fail("no").With(args{S: "<b>"}))))
		equal(t, string(results(res.Messages)[0].Details), `{"s":"<b>"}`)
		res = completes(t, agent("a", thenDone(call("x")), returning("x", "", errand.Retry("no").With(args{N: 1}))))
		has(t, results(res.Messages)[0].Text, "no\n{\"n\":1}\n\nCorrect")
	})
}

func TestTransientToolIsRetriedUnseen(t *testing.T) {
	bubble(t, func(t *testing.T) {
		keys := map[string]bool{}
		x := tool("x", func(ctx context.Context, _ args) (string, error) {
			c := errand.CallFrom(ctx)
			keys[c.IdempotencyKey()] = true
			if c.Attempt < 3 {
				return "", errand.Transient(errors.New("busy"))
			}
			return c.Agent, nil
		})
		start := time.Now()
		res := completes(t, agent("a", thenDone(call("x")), x))
		equal(t, outcomes(t, res.Messages, "success")[0].Text, "a")
		equal(t, len(keys), 1)
		equal(t, res.Usage.ToolCalls, 1)
		if d := time.Since(start); d < 1500*time.Millisecond || d > 3*time.Second {
			t.Errorf("backed off for %v", d)
		}
	})
}

func TestRetryBudget(t *testing.T) {
	picky := func() *counted {
		return tool("x", func(_ context.Context, in args) (string, error) {
			return "ok", map[int]error{0: errand.Retry("wrong"), 2: errand.Fail("down")}[in.N]
		})
	}
	bad, good, down := call("x"), et.Call("x", args{N: 1}), et.Call("x", args{N: 2})
	for name, c := range map[string]struct {
		turns []chat.Model
		ends  bool
	}{
		"three tries":            {[]chat.Model{bad, bad, good}, false},
		"no fourth":              {[]chat.Model{bad, bad, bad}, true},
		"once a turn":            {[]chat.Model{et.Together(bad, bad, bad), et.Together(bad, bad)}, false},
		"a success resets it":    {[]chat.Model{bad, bad, et.Together(good, bad), bad, bad}, false},
		"fail does not spend it": {[]chat.Model{down, down, down, down, bad}, false},
		"fail does not reset it": {[]chat.Model{bad, bad, down, bad}, true},
		"bad arguments spend it": {
			[]chat.Model{et.Call("x", `{"n":"one"}`), et.Call("x", `{"m":1}`), et.Call("x", `{"n":1,"n":1}`)}, true,
		},
		"unknown tools share one":  {[]chat.Model{call("y"), call("z"), call("x_")}, true},
		"and not with a known one": {[]chat.Model{call("y"), call("z"), bad, bad}, false},
	} {
		subtest(t, name, func(t *testing.T) {
			_, err := run(t, agent("a", thenDone(c.turns...), picky()))
			equal(t, err != nil, c.ends)
			if err != nil {
				has(t, err.Error(), "tool 'x", "no retries left")
			}
		})
	}
	subtest(t, "then fail", func(t *testing.T) {
		x := picky()
		x.Retries, x.FailWhenSpent = 1, true
		r := outcomes(t, completes(t, agent("a", thenDone(bad, bad), x)).Messages, "failed failed")
		has(t, r[0].Text, "Correct the call")
		equal(t, r[1].Text, "wrong")
	})
	subtest(t, "none", func(t *testing.T) {
		x := picky()
		x.Retries = errand.None
		if _, err := run(t, agent("a", thenDone(bad), x)); err == nil {
			t.Error("the agent went on")
		}
	})
}

func TestUnknownToolIsAnsweredWithTheKnownOnes(t *testing.T) {
	bubble(t, func(t *testing.T) {
		res := completes(t, agent("a", thenDone(et.Together(call("serach"), call("clock")), call("search")),
			returning("search", "", nil), returning("clock", "", nil)))
		has(t, outcomes(t, res.Messages, "failed success success")[0].Text, "Unknown tool 'serach'", "clock, search")
	})
}

func TestBrokenArgumentsDoNotPoisonTheHistory(t *testing.T) {
	bubble(t, func(t *testing.T) {
		x := returning("x", "ok", nil)
		r := durable(agent("a", thenDone(et.Together(et.Call("x", `{"s": "a.tx`), et.Call("x", `[1]`),
			et.Call("x", "{\"s\":\"\xff\"}")), call("pay"), call("x")), x, gated("pay")))
		s := suspended(t)(r.Run(t.Context(), begin))
		res := completed(t)(r.Resume(t.Context(), s.Run, errand.Approve(s.Pending[0].ID)))
		has(t, outcomes(t, res.Messages, "failed failed failed success success")[0].Text, "Invalid arguments")
		x.ran(t, 1)
	})
}

func TestNoArgumentsAreAnEmptyObject(t *testing.T) {
	bubble(t, func(t *testing.T) {
		absent := et.Give(chat.Reply{Parts: []chat.Part{{Kind: chat.KindCall, Call: &chat.Call{Name: "x"}}}})
		res := completes(t, agent("a", thenDone(et.Call("x", ""), absent, absent), returning("x", "", nil)))
		outcomes(t, res.Messages, "success success success")
		equal(t, strings.Count(asJSON(res.Messages), `"args":{}`), 3)
	})
}

func TestCallsRunTogetherAndReportInOrder(t *testing.T) {
	bubble(t, func(t *testing.T) {
		start := time.Now()
		res := completes(t, agent("a", thenDone(et.Together(call("slow"), call("down"), call("quick"))),
			sleeping("slow", 3*time.Second), returning("down", "", errand.Fail("down")), sleeping("quick", time.Second)))
		equal(t, outcomes(t, res.Messages, "success failed success")[0].Name, "slow")
		equal(t, time.Since(start), 3*time.Second)
	})
}

func TestAToolCanRunAlone(t *testing.T) {
	bubble(t, func(t *testing.T) {
		alone, start := sleeping("alone", time.Second), time.Now()
		alone.Alone = true
		completes(t, agent("a", thenDone(et.Together(call("x"), call("x"), call("alone"), call("x"), call("x"))),
			sleeping("x", time.Second), alone))
		equal(t, time.Since(start), 3*time.Second)
	})
}

func TestAnErrorCancelsOnlyWhatIsSafeToCancel(t *testing.T) {
	bubble(t, func(t *testing.T) {
		boom := tool("boom", func(context.Context, args) (string, error) {
			time.Sleep(time.Second)
			return "", errors.New("boom")
		})
		child := agent("child", thenDone(call("step")), sleeping("step", time.Minute))
		res, err := run(t,
			over(agent("a", thenDone(et.Together(call("read"), call("write"), et.Delegate("child", "work"), call("boom"))),
				sleeping("read", time.Hour).idempotent(), sleeping("write", time.Minute), boom), child))
		has(t, err.Error(), "boom")
		outcomes(t, res.Messages, "interrupted success interrupted failed")
		equal(t, res.Tasks[0].Status, journal.Cancelled)
		outcomes(t, res.Tasks[0].Messages, "success")
	})
}

func TestToolTimeout(t *testing.T) {
	subtest(t, "idempotent", func(t *testing.T) {
		x := sleeping("x", time.Hour).idempotent()
		x.Timeout = time.Second
		has(t, outcomes(t, completes(t, agent("a", thenDone(call("x")), x)).Messages, "failed")[0].Text,
			"timed out after 1s", "try again")
	})
	subtest(t, "other", func(t *testing.T) {
		x := sleeping("x", time.Hour)
		x.Timeout = time.Second
		has(t, outcomes(t, completes(t, agent("a", thenDone(call("x")), x)).Messages, "interrupted")[0].Text, "timed out",
			"may have taken effect")
	})
	for d, want := range map[time.Duration]string{3 * time.Second: "success", time.Hour: "interrupted"} {
		subtest(t, "deaf for "+d.String(), func(t *testing.T) {
			x, start := tool("x", func(context.Context, args) (string, error) { time.Sleep(d); return "late", nil }), time.Now()
			x.Timeout = time.Second
			outcomes(t, completes(t, agent("a", thenDone(call("x")), x)).Messages, want)
			equal(t, time.Since(start), min(d, 6*time.Second))
			time.Sleep(d)
		})
	}
}

func TestDisabling(t *testing.T) {
	byFailure, byCount := returning("x", "", errand.Fail("gone").AndDisable()), returning("x", "", errand.Fail("gone"))
	byCount.DisableAfter = 2
	for runs, x := range map[int]*counted{1: byFailure, 2: byCount} {
		bubble(t, func(t *testing.T) {
			model := thenDone(call("x"), call("x"), call("x"))
			r := outcomes(t, completes(t, agent("a", model, x)).Messages, "failed failed failed")
			x.ran(t, runs)
			has(t, r[runs-1].Text, "gone", "now disabled")
			has(t, r[2].Text, "was not called")
			equal(t, len(lastRequest(model).Tools), 1)
		})
	}
}

func TestTheSameFailingCallForever(t *testing.T) {
	bubble(t, func(t *testing.T) {
		res, err := run(t, agent("a", et.Script(call("fetch")), returning("fetch", "", errand.Fail("down"))))
		has(t, as[*errand.LimitError](t, err).Error(), "50 requests", "'fetch'")
		equal(t, results(res.Messages)[1].Text, "down")
		has(t, results(res.Messages)[2].Text, "will not help")
	})
}

func TestErrorTextIsPrivate(t *testing.T) {
	for _, reveal := range []bool{false, true} {
		bubble(t, func(t *testing.T) {
			leak := errors.New("GET https://api.example/?key=CANARY123")
			childModel, model := thenDone(call("weather"), call("leak")), thenDone(et.Delegate("child", "work"))
			a := over(agent("a", model),
				agent("child", childModel, returning("weather", "", errand.Fail("city not found")), returning("leak", "", leak)))
			a.RevealErrors = reveal
			res := completes(t, a)
			equal(t, et.LastResults(lastRequest(childModel))[0].Text, "city not found")
			has(t, results(res.Messages)[0].Text, "Subagent 'child' crashed")
			equal(t, strings.Contains(asJSON([]any{res.Messages, res.Tasks[0].Messages, lastRequest(model).Messages}),
				"CANARY123"), reveal)
			is(t, res.Tasks[0].Failure, leak)
		})
	}
}

func TestLargeResultsAreCutForTheModelOnly(t *testing.T) {
	subtest(t, "one", func(t *testing.T) {
		text, model := "head"+strings.Repeat("é", 150_000)+
			"tail", thenDone(et.Together(call("x"), call("small")), call("small"))
		res := completes(t, agent("a", model, returning("x", text, nil), returning("small", "whole", nil)))
		seen := results(lastRequest(model).Messages)
		has(t, seen[0].Text, "head", "tail", "bytes cut")
		if len(seen[0].Text) > 100_000 || len(seen[0].Text) < 99_000 {
			t.Errorf("the model saw %d bytes", len(seen[0].Text))
		}
		equal(t, seen[1].Text, "whole")
		equal(t, results(res.Messages)[0].Text == text, true)
	})
	subtest(t, "children flood the parent", func(t *testing.T) {
		text, calls := strings.Repeat("語", 13_334), make([]chat.Model, 7)
		for i := range calls {
			calls[i] = et.Delegate("child", "work")
		}
		model := thenDone(et.Together(calls...))
		a := over(agent("a", model), agent("child", et.Say(text)))
		a.MaxTurnBytes = 90_000
		res, total := completes(t, a), 0
		for i, r := range et.LastResults(lastRequest(model)) {
			has(t, r.Text, "bytes cut", "recall")
			equal(t, utf8.ValidString(r.Text) && res.Tasks[i].Output == text, true)
			total += len(r.Text)
		}
		equal(t, total > 89_000 && total <= 90_000, true)
	})
	subtest(t, "past what the journal takes", func(t *testing.T) {
		res := completes(t, agent("a", thenDone(call("x")), returning("x", strings.Repeat("x", 33<<20), nil)))
		has(t, outcomes(t, res.Messages, "failed")[0].Text, "over the limit")
	})
}

func TestAPanicEndsOnlyItsAgent(t *testing.T) {
	for name, end := range map[string]func(){"panic": func() { panic("SECRET") }, "goexit": runtime.Goexit} {
		worker := func() *errand.Agent {
			boom := tool("boom", func(context.Context, args) (string, error) { time.Sleep(time.Second); end(); return "", nil })
			return agent("child", thenDone(et.Together(call("boom"), call("ok"))), boom, returning("ok", "", nil))
		}
		subtest(t, name, func(t *testing.T) {
			res, err := run(t, worker())
			lacks(t, asJSON(outcomes(t, res.Messages, "failed success")), "SECRET")
			equal(t, res.Status, journal.Failed)
			if name == "panic" {
				equal(t, as[*errand.PanicError](t, err).Value, any("SECRET"))
				has(t, as[*errand.PanicError](t, err).Stack, "signal_test.go")
			}
		})
		for mode, delegate := range map[string]func(string, string) chat.Model{"sync": et.Delegate, "async": et.Background} {
			subtest(t, name+" "+mode, func(t *testing.T) {
				res := completes(t, over(agent("a", thenDone(delegate("child", "work"))), worker()))
				outcomes(t, res.Tasks[0].Messages, "failed success")
				equal(t, res.Tasks[0].Status, journal.Failed)
				lacks(t, asJSON(res.Messages), "SECRET")
			})
		}
	}
}

func TestFilesReachTheModel(t *testing.T) {
	bubble(t, func(t *testing.T) {
		image, model := chat.File{MediaType: "image/png", Data: []byte{1, 2}}, thenDone(call("look"))
		look := errand.RawTool("look", "", nil, func(context.Context, json.RawMessage) (errand.Content, error) {
			return errand.Content{Files: []chat.File{image}}, nil
		})
		completed(t)(durable(&errand.Agent{Model: model, Tools: []errand.Tool{look}}).Run(t.Context(),
			errand.Input{Files: []chat.File{image}}))
		equal(t, strings.Count(asJSON(lastRequest(model).Messages), asJSON(image)), 2)
	})
}

func TestArgumentsDecodeAsWithEncodingJSON(t *testing.T) {
	type in struct {
		Any   any             `json:"any"`
		Big   int64           `json:"big"`
		Wait  time.Duration   `json:"wait"`
		When  time.Time       `json:"when"`
		Maybe *string         `json:"maybe"`
		Raw   json.RawMessage `json:"raw"`
		Bytes []byte          `json:"bytes"`
	}
	const text = `{"any":[1,{"a":null}],"big":9007199254740993,"wait":1000,"when":"2027-01-02T03:04:05Z","maybe":null,"raw":{"a":[1]},"bytes":"AQI="}`
	echo := errand.NewTool("echo", "", func(_ context.Context, v in) (in, error) { return v, nil })
	res := completes(t, &errand.Agent{
		Model: thenDone(et.Call("echo", text), et.Call("echo", text)), Tools: []errand.Tool{echo},
	})
	for _, r := range outcomes(t, res.Messages, "success success") {
		equal(t, r.Text, text)
	}
}

func TestAStoppedToolCanSayHowFarItGot(t *testing.T) {
	for outcome, idempotent := range map[string]bool{"interrupted": false, "failed": true} {
		for _, err := range []error{errand.Fail("3 of 5 sent"), errors.New("3 of 5 sent")} {
			bubble(t, func(t *testing.T) {
				x := tool("x", func(ctx context.Context, _ args) (string, error) { <-ctx.Done(); return "", err })
				x.Timeout, x.Idempotent = time.Second, idempotent
				text := outcomes(t, completes(t, agent("a", thenDone(call("x")), x)).Messages, outcome)[0].Text
				has(t, text, "timed out")
				equal(t, strings.Contains(text, "3 of 5"), errors.As(err, new(*errand.Signal)))
			})
		}
	}
}
