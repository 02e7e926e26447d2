package errand_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/errand-go/errand"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// chain returns a tool that makes a raw call of each of inner, and joins their results.
func chain(inner ...*counted) *counted {
	return tool("outer", func(ctx context.Context, _ args) (text string, _ error) {
		for _, in := range inner {
			out, err := in.Call(ctx, args{N: 1})
			if err != nil {
				return "", err
			}
			text += out.Text + ";"
		}
		return text, nil
	})
}

// nests returns a tool that runs an agent.
func nests(a *errand.Agent) *counted {
	return tool("outer", func(ctx context.Context, _ args) (string, error) {
		res, err := a.Run(ctx, "inner job")
		return res.Output, err
	})
}

func TestARawCallReturnsTheErrorAsItWas(t *testing.T) {
	for _, cause := range []error{
		errand.Fail("no"), errand.Retry("again"), errand.Transient(errors.New("busy")), errors.New("plain"),
	} {
		bubble(t, func(t *testing.T) {
			inner, hooked := returning("inner", "", cause), 0
			outer := tool("outer", func(ctx context.Context, _ args) (string, error) {
				_, err := inner.Call(ctx, nil)
				equal(t, err, cause)
				_, err = inner.Call(ctx, map[string]string{"n": "text"})
				equal(t, as[*errand.Signal](t, err).Kind, errand.SignalRetry)
				return "ok", nil
			})
			a := agent("a", thenDone(call("outer"), call("outer"), call("outer"), call("outer")), outer, inner)
			a.Hooks.BeforeValidate = func(context.Context, *errand.Call) error { hooked++; return nil }
			res := completes(t, a)
			outcomes(t, res.Messages, "success success success success")
			equal(t, [2]int{hooked, res.Usage.ToolCalls}, [2]int{12, 12})
		})
	}
}

func TestARawCallParksAndItsToolReplays(t *testing.T) {
	bubble(t, func(t *testing.T) {
		reserve, pay := returning("reserve", "reserved", nil), gated("pay")
		outer := chain(reserve, pay, pay).idempotent()
		outer.Approval = true // which the inner calls do not inherit
		r := durable(agent("a", et.Script(call("outer"), echoing), outer))
		res, err := r.Run(t.Context(), begin)
		for _, want := range []string{"outer", "pay", "pay"} {
			s := suspended(t)(res, err)
			equal(t, s.Pending[0].Tool, want)
			res, err = r.Resume(t.Context(), "r", errand.Approve(s.Pending[0].ID))
		}
		equal(t, completed(t)(res, err).Output, "got reserved;did pay;did pay;")
		reserve.ran(t, 1)
		pay.ran(t, 2)
	})
}

func TestADeniedRawCallDeniesItsTool(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := suspended(t)(run(t, agent("a", thenDone(call("outer")), chain(gated("pay")).idempotent())))
		has(t, outcomes(t, completed(t)(s.Resume(t.Context(), errand.Deny(s.Pending[0].ID, "no"))).Messages,
			"denied")[0].Text, "Reason: no")
	})
}

func TestOnlyAnIdempotentToolMayParkInside(t *testing.T) {
	pay := gated("pay")
	for name, outer := range map[string]*counted{
		"call": chain(pay), "agent": nests(agent("inner", thenDone(call("pay")), pay)),
	} {
		subtest(t, name, func(t *testing.T) {
			_, err := run(t, agent("a", thenDone(call("outer")), outer))
			has(t, as[*errand.ConfigError](t, err).Error(), "'outer'", "not idempotent")
			pay.ran(t, 0)
		})
	}
}

func TestAnAgentRunByHandResumesInPlace(t *testing.T) {
	bubble(t, func(t *testing.T) {
		look, pay, model := returning("look", "", nil), gated("pay"), et.Script(call("look"), call("pay"), echoing)
		r := durable(agent("a", et.Script(call("outer"), echoing), nests(agent("inner", model, look, pay)).idempotent()))
		r.Agent.Budget.Concurrency = 1
		s := suspended(t)(r.Run(t.Context(), begin))
		equal(t, s.Pending[0].Agent, "a/inner")
		res := completed(t)(crashed(t, r).Resume(t.Context(), "r", errand.Approve(s.Pending[0].ID)))
		equal(t, res.Output, "got got did pay")
		look.ran(t, 1)
		pay.ran(t, 1)
		equal(t, [3]int{len(model.Requests()), res.Usage.Requests, len(res.Tasks)}, [3]int{3, 5, 1})
	})
}

func TestAnAgentRunByHandSharesItsRun(t *testing.T) {
	subtest(t, "budget", func(t *testing.T) {
		a := agent("a", thenDone(call("outer")), nests(agent("inner", call("x"), returning("x", "", nil))))
		a.Budget.Requests = 4
		res, err := run(t, a)
		equal(t, as[*errand.LimitError](t, err).Limit, "requests")
		equal(t, res.Usage.Requests, 4)
	})
	subtest(t, "cancellation", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		res, err := agent("a", thenDone(call("outer")), nests(agent("inner", et.Hang()))).Run(ctx, "go")
		is(t, err, context.DeadlineExceeded)
		outcomes(t, res.Messages, "interrupted")
		equal(t, res.Tasks[0].Status, journal.Cancelled)
	})
	subtest(t, "its own context", func(t *testing.T) {
		outer := tool("outer", func(ctx context.Context, _ args) (string, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			res, _ := agent("inner", et.Hang()).Run(ctx, "go")
			return string(res.Status), nil
		})
		equal(t, results(completes(t, agent("a", thenDone(call("outer")), outer)).Messages)[0].Text, "cancelled")
	})
}

func TestAnErrorThatEndedARunHidesTheSignalsInIt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		inner := agent("inner", call("x"), returning("x", "", errand.Transient(errors.New("busy"))))
		outer := nests(inner)
		_, err := run(t, agent("a", thenDone(call("outer")), outer))
		has(t, err.Error(), "a/inner", "busy")
		outer.ran(t, 1)
	})
}

func TestATransientToolRepeatsOnlyWhatFailedInsideIt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		charge, flaky := returning("charge", "charged", nil), 0
		mail := tool("mail", func(context.Context, args) (string, error) {
			flaky++
			if flaky < 3 {
				return "", errand.Transient(errors.New("busy"))
			}
			return "sent", nil
		})
		equal(t, results(completes(t, agent("a", thenDone(call("outer")), chain(charge, mail))).Messages)[0].Text,
			"charged;sent;")
		charge.ran(t, 1)
	})
}

func TestARawCallThatTimesOutIsARetry(t *testing.T) {
	bubble(t, func(t *testing.T) {
		slow := sleeping("slow", time.Hour).idempotent()
		slow.Timeout = time.Second
		res := completes(t, agent("a", thenDone(call("outer")), chain(slow)))
		has(t, outcomes(t, res.Messages, "failed")[0].Text, "timed out", "Correct the call")
	})
}

func TestASignalOutOfPlaceDoesNotEscapeARawCall(t *testing.T) {
	for _, signal := range []error{errand.Transient(errors.New("busy")), errand.NeedApproval(nil)} {
		bubble(t, func(t *testing.T) {
			pay := returning("pay", "paid", nil)
			a := agent("a", thenDone(call("outer")), chain(pay))
			a.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error { return signal }
			_, err := run(t, a)
			pay.ran(t, 1)
			_ = as[*errand.ConfigError](t, err)
		})
	}
}

func TestAnotherRunsSuspensionIsNotThisOnes(t *testing.T) {
	bubble(t, func(t *testing.T) {
		outer := tool("outer", func(ctx context.Context, _ args) (string, error) {
			res, err := durable(agent("other", thenDone(call("pay")), gated("pay"))).Run(ctx, begin)
			return res.Output, err
		})
		_, err := run(t, over(agent("a", thenDone(et.Delegate("b", "job"))), agent("b", thenDone(call("outer")), outer)))
		_ = as[*errand.ConfigError](t, err)
		_, isSuspended := errors.AsType[*errand.Suspended](err)
		equal(t, isSuspended, false)
	})
}

func TestAnAgentRunByHandCannotResumeWithoutItsTool(t *testing.T) {
	bubble(t, func(t *testing.T) {
		b := agent("b", thenDone(call("pay")), gated("pay"))
		s := suspended(t)(durable(agent("a", thenDone(call("outer")), nests(b).idempotent())).Run(t.Context(), begin))
		b.Tools = nil
		_, err := s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))
		has(t, as[*errand.ConfigError](t, err).Error(), `without its tool "pay"`)
	})
}

func TestARejectedKeyInAnAgentRunByHandStopsTheRun(t *testing.T) {
	bubble(t, func(t *testing.T) {
		look := returning("look", "", nil)
		inner := agent("inner", et.Script(call("look"), et.InOrder(et.Status(401), et.Say("found"))), look)
		r := durable(agent("a", et.Script(call("outer"), echoing), nests(inner).idempotent()))
		_, err := r.Run(t.Context(), begin)
		has(t, as[*errand.ConfigError](t, err).Error(), "401")
		equal(t, completed(t)(r.Resume(t.Context(), "r")).Output, "got found")
		look.ran(t, 1)
	})
}
