package errand_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func TestATransientToolKeepsWhatItsFailedWorkHadFinished(t *testing.T) {
	for _, inside := range []string{"a tool", "an agent"} {
		subtest(t, inside, func(t *testing.T) {
			pay, sign, mended := returning("pay", "paid", nil), gated("sign"), false
			order := tool("order", func(ctx context.Context, _ args) (string, error) {
				if _, err := pay.Call(ctx, args{}); err != nil || !mended {
					return "", errors.Join(err, errors.New("busy"))
				}
				return "ordered", onlyErr(sign.Call(ctx, args{}))
			}).idempotent()
			payer := agent("payer", thenDone(call("pay"), until(&mended, et.Status(400), call("sign"))), pay, sign)
			host := tool("host", func(ctx context.Context, _ args) (string, error) {
				var err error
				if inside == "a tool" {
					_, err = order.Call(ctx, args{})
				} else {
					_, err = payer.Run(ctx, "x")
				}
				if !mended {
					mended, err = true, errand.Transient(err)
				}
				return "", err
			}).idempotent()
			r := durable(agent("a", thenDone(call("host")), host))
			in := errand.Input{Prompt: "go", Conversation: "c", KeepWaiting: true}
			_ = suspended(t)(r.Run(t.Context(), in))
			s := suspended(t)(r.Run(t.Context(), in)) // which takes over the work that was tried again
			completed(t)(s.Resume(t.Context(), approvals(s.Pending)...))
			pay.ran(t, 1)
			sign.ran(t, 1)
		})
	}
}

func TestATransientToolTriesAgainWhatItsOwnDeadlineCutShort(t *testing.T) {
	for _, inside := range []string{"a tool", "an agent"} {
		subtest(t, inside, func(t *testing.T) {
			pay, fetch := returning("pay", "paid", nil), sleeping("fetch", 3*time.Second).idempotent()
			payer := agent("payer", thenDone(call("pay"), call("fetch")), pay, fetch)
			host := tool("host", func(ctx context.Context, _ args) (_ string, err error) {
				ctx, cancel := context.WithTimeout(ctx, time.Duration(errand.CallFrom(ctx).Attempt)*2*time.Second)
				defer cancel()
				if inside == "a tool" {
					err = errors.Join(onlyErr(pay.Call(ctx, args{})), onlyErr(fetch.Call(ctx, args{})))
				} else {
					_, err = payer.Run(ctx, "x")
				}
				if err != nil {
					return "", errand.Transient(err)
				}
				return "fetched", nil
			})
			outcomes(t, completes(t, agent("a", thenDone(call("host")), host)).Messages, "success")
			pay.ran(t, 1)
			fetch.ran(t, 2)
		})
	}
}

func TestAFailureThatItsHostHadMadeGoodIsNotDoneAgainUnasked(t *testing.T) {
	for _, inside := range []string{"a tool", "a tool in a tool", "an agent"} {
		subtest(t, inside, func(t *testing.T) {
			pay, tries := returning("pay", "paid", nil), 0
			firstTry := func() bool { tries++; return tries == 1 }
			payer := agent("payer", thenDone(et.Then(func(*chat.Request) chat.Model {
				if firstTry() {
					return et.Status(400)
				}
				return call("pay")
			})), pay)
			order := ordering(pay).idempotent()
			try := map[string]func(context.Context) error{
				"a tool":           func(ctx context.Context) error { return onlyErr(pay.Call(ctx, args{})) },
				"a tool in a tool": func(ctx context.Context) error { return onlyErr(order.Call(ctx, args{})) },
				"an agent":         func(ctx context.Context) error { return onlyErr(payer.Run(ctx, "x")) },
			}[inside]
			host := tool("host", func(ctx context.Context, _ args) (string, error) {
				err := try(ctx)
				if _, parked := errors.AsType[*errand.Suspended](err); parked {
					return "", err
				} else if err != nil {
					equal(t, try(ctx), nil)
				}
				return "", errand.Transient(errors.New("busy"))
			}).idempotent()
			r := durable(agent("a", thenDone(call("host")), host))
			r.Agent.Hooks.BeforeTool = func(_ context.Context, c *errand.Call) error {
				if c.Tool == "pay" && firstTry() {
					return errand.Fail("busy")
				}
				return nil
			}
			_, err := r.Run(t.Context(), begin)
			pay.ran(t, 1)
			has(t, asJSON(as[*errand.Suspended](t, err).Pending), "has already used this tool")
		})
	}
}

func TestResumingAPlanAsksBeforeAFailedAgentDoesWhatItsNextTryDid(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay, mended := returning("pay", "paid", nil), false
		payer := agent("payer", thenDone(until(&mended, et.Status(400), call("pay"))), pay)
		r := durable(doing(func(ctx context.Context) error {
			_, err := payer.Run(ctx, "x")
			if err != nil && !mended {
				mended = true
				return errors.Join(onlyErr(payer.Run(ctx, "x")), errors.New("a later step failed"))
			}
			return err
		}))
		res, _ := r.Run(t.Context(), begin)
		equal(t, res.Status, journal.Failed)
		has(t, asJSON(suspended(t)(r.ResumeFailed(t.Context(), "r")).Pending), "has already used this tool")
		pay.ran(t, 1)
	})
}

func TestAModelDoesNotRepeatUnaskedWhatRanBeforeAHookFailed(t *testing.T) {
	payer := func(pay *counted) *errand.Agent {
		a := agent("payer", call("pay"), pay)
		a.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error { return errors.New("down") }
		return a
	}
	subtest(t, "delegated again", func(t *testing.T) {
		pay, delegate := returning("pay", "paid", nil), et.Delegate("payer", "x")
		r := durable(over(agent("a", thenDone(delegate, delegate)), payer(pay)))
		equal(t, suspended(t)(r.Run(t.Context(), begin)).Pending[0].Repeat, true)
		pay.ran(t, 1)
	})
	subtest(t, "in the next turn", func(t *testing.T) {
		pay := returning("pay", "paid", nil)
		r, in := durable(payer(pay)), errand.Input{Prompt: "go", Conversation: "c"}
		res, _ := r.Run(t.Context(), in)
		equal(t, res.Status, journal.Failed)
		equal(t, suspended(t)(r.Run(t.Context(), in)).Pending[0].Repeat, true)
		pay.ran(t, 1)
	})
}

func TestAHookThatSendsAResultBackLetsTheModelCallAgain(t *testing.T) {
	bubble(t, func(t *testing.T) {
		draw := returning("draw", "a card", nil)
		a := agent("a", thenDone(call("draw"), call("draw")), draw)
		a.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error { return errand.Retry("another") }
		outcomes(t, completes(t, a).Messages, "failed failed")
		draw.ran(t, 2)
	})
}

// A brokenError panics when it is nil and is asked for its text.
type brokenError struct{ text string }

func (e *brokenError) Error() string { return e.text }

func TestAnErrorThatPanicsDoesNotHideThatItsToolRan(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := returning("pay", "paid", nil)
		r := durable(payingPlan(pay))
		r.Agent.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error { return (*brokenError)(nil) }
		_, err := r.Run(t.Context(), begin)
		_ = as[*errand.PanicError](t, err)
		equal(t, suspended(t)(r.ResumeFailed(t.Context(), "r")).Pending[0].Repeat, true)
		pay.ran(t, 1)
	})
}

func TestAHookThatEndsItsGoroutineDoesNotHideThatItsToolRan(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := returning("pay", "paid", nil)
		r := durable(payingPlan(pay))
		r.Agent.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error {
			runtime.Goexit()
			return nil
		}
		_, err := r.Run(t.Context(), begin)
		has(t, err.Error(), "ended its goroutine")
		equal(t, suspended(t)(r.ResumeFailed(t.Context(), "r")).Pending[0].Repeat, true)
		pay.ran(t, 1)
	})
}

// payingPlan returns a plan whose one step is a call of pay.
func payingPlan(pay *counted) *errand.Agent {
	return doing(func(ctx context.Context) error { return onlyErr(errand.CallTool[string](ctx, "pay", pay.Tool, args{})) })
}

func TestWorkThatBeganWhereItCouldNotParkIsNotBegunAgain(t *testing.T) {
	for name, signal := range map[string]error{
		"deferred": errand.Defer(nil), "a question": errand.NeedAnswer(errand.Question{Message: "Which?"}),
	} {
		subtest(t, name, func(t *testing.T) {
			job := returning("job", "", signal)
			step := func(ctx context.Context, _ int) (int, error) { return 0, onlyErr(job.Call(ctx, args{})) }
			r := durable(doing(func(ctx context.Context) error { return onlyErr(errand.Do(ctx, "k", 0, step)) }))
			_, err := r.Run(t.Context(), begin)
			_ = as[*errand.ConfigError](t, err)
			_, err = r.Resume(t.Context(), "r")
			has(t, err.Error(), "may have taken effect")
			job.ran(t, 1)
		})
	}
}

func TestACallThatIsCancelledJustAfterItsAnswerHasAnUnknownEffect(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := returning("pay", "", errand.NeedAnswer(errand.Question{Message: "Go on?"}))
		r := durable(payingPlan(pay))
		r.Agent.Hooks.BeforeTool = func(context.Context, *errand.Call) error { time.Sleep(2 * time.Second); return nil }
		s := suspended(t)(r.Run(t.Context(), begin))
		run := must(r.Reopen(t.Context(), "r", errand.Supply(s.Pending[0].ID, nil, nil)))
		time.Sleep(time.Second)
		equal(t, run.Cancel(t.Context(), journal.Root, true), nil)
		res, _ := run.Wait()
		equal(t, res.Status, journal.Cancelled)
		equal(t, suspended(t)(r.ResumeFailed(t.Context(), "r")).Pending[0].Repeat, true)
		pay.ran(t, 1)
	})
}

func TestACallThatAHookFailsJustAfterItsAnswerIsNotBegunAgain(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := returning("pay", "", errand.NeedAnswer(errand.Question{Message: "Go on?"}))
		r := durable(payingPlan(pay))
		r.Agent.Hooks.BeforeTool = func(_ context.Context, c *errand.Call) error {
			if c.Answer != nil {
				return errors.New("down")
			}
			return nil
		}
		s := suspended(t)(r.Run(t.Context(), begin))
		res, _ := s.Resume(t.Context(), errand.Supply(s.Pending[0].ID, nil, nil))
		equal(t, res.Status, journal.Failed)
		equal(t, suspended(t)(r.ResumeFailed(t.Context(), "r")).Pending[0].Repeat, true)
		pay.ran(t, 1)
	})
}

func TestABodyWhoseSkipCannotBeEncodedIsNotRunAgain(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := returning("pay", "", errand.Skip(math.NaN()))
		r := durable(payingPlan(pay))
		_, err := r.Run(t.Context(), begin)
		has(t, err.Error(), "encoding its result")
		equal(t, suspended(t)(r.ResumeFailed(t.Context(), "r")).Pending[0].Repeat, true)
		pay.ran(t, 1)
	})
}

// likeSteps returns a plan of two steps that differ only in their keys. Their tool times out unless it is approved.
func likeSteps() (*errand.Runner, *counted) {
	pay := tool("pay", func(ctx context.Context, _ args) (string, error) {
		if errand.CallFrom(ctx).Approved {
			return "paid", nil
		}
		<-ctx.Done()
		return "", ctx.Err()
	})
	pay.Timeout = time.Second
	return durable(doing(func(ctx context.Context) error {
		_, first := errand.CallTool[string](ctx, "march", pay.Tool, args{})
		_, second := errand.CallTool[string](ctx, "april", pay.Tool, args{})
		return errors.Join(first, second)
	})), pay
}

func TestALikeStepsSuccessDoesNotClearAStepOfUnknownEffect(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r, pay := likeSteps()
		s := suspended(t)(r.Run(t.Context(), begin))
		res, _ := s.Resume(t.Context(), approvals(s.Pending)...)
		equal(t, res.Status, journal.Failed)
		equal(t, suspended(t)(r.ResumeFailed(t.Context(), "r")).Pending[0].Repeat, true)
		pay.ran(t, 2)
	})
}

func TestAStepOfUnknownEffectStillAsksAfterItsRepeatWasDenied(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r, pay := likeSteps()
		s := suspended(t)(r.Run(t.Context(), begin))
		_, _ = s.Resume(t.Context(), errand.Deny(s.Pending[0].ID, "not yet"))
		s = suspended(t)(r.ResumeFailed(t.Context(), "r"))
		res, _ := s.Resume(t.Context(), errand.Deny(s.Pending[0].ID, "March was paid"), errand.Approve(s.Pending[1].ID))
		equal(t, res.Status, journal.Failed)
		equal(t, suspended(t)(r.ResumeFailed(t.Context(), "r")).Pending[0].Repeat, true)
		pay.ran(t, 2)
	})
}

func TestAReplacingTaskStillAsksOnceItsPlanHasReturned(t *testing.T) {
	bubble(t, func(t *testing.T) {
		mail, sign, changed := returning("mail", "sent", nil), gated("sign"), false
		a := agent("a", thenDone(after(time.Minute, call("mail"))), mail)
		r := durable(doing(func(ctx context.Context) error {
			key := "first"
			if changed {
				key = "second"
				go func() { _, _ = errand.CallAgent[string](ctx, a, "new") }()
				time.Sleep(time.Second)
			} else if _, err := errand.CallAgent[string](ctx, a, "old"); err != nil {
				return err
			}
			return onlyErr(errand.CallTool[string](ctx, key, sign.Tool, args{}))
		}))
		s := suspended(t)(r.Run(t.Context(), begin))
		changed = true
		s = suspended(t)(s.Resume(t.Context(), approvals(s.Pending)...))
		has(t, asJSON(s.Pending), "which this one replaces")
		mail.ran(t, 1)
	})
}

// ordering returns a tool that pays with a raw call.
func ordering(pay *counted) *counted {
	return tool("order", func(ctx context.Context, _ args) (string, error) { return "", onlyErr(pay.Call(ctx, args{})) })
}

func TestWorkThatIsDoneAgainAsksOnceAboutWhatItsToolsHadUsed(t *testing.T) {
	for _, again := range []string{"reopened", "replaced"} {
		for _, idempotent := range []bool{true, false} {
			subtest(t, fmt.Sprint(again, " idempotent=", idempotent), func(t *testing.T) {
				pay, mended, tries := returning("pay", "paid", nil), again == "replaced", 0
				order := ordering(pay)
				order.Idempotent = idempotent
				payer := agent("payer", thenDone(until(&mended, et.Status(400), call("order"))), order)
				r := durable(doing(func(ctx context.Context) error {
					tries++
					input := map[string]string{"reopened": "x", "replaced": fmt.Sprint(min(tries, 2))}[again]
					_, err := payer.Run(ctx, input)
					if tries > 1 {
						return err
					}
					mended = true
					if err != nil {
						equal(t, onlyErr(payer.Run(ctx, input)), nil)
					}
					return errors.New("a later step failed")
				}))
				res, _ := r.Run(t.Context(), begin)
				equal(t, res.Status, journal.Failed)
				s := suspended(t)(r.ResumeFailed(t.Context(), "r"))
				pay.ran(t, 1)
				completed(t)(s.Resume(t.Context(), approvals(s.Pending)...))
				pay.ran(t, 2)
			})
		}
	}
}

func TestAnApprovedRepeatOfAToolCoversTheCallsInIt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay, refused := returning("pay", "paid", nil), false
		order := ordering(pay)
		host := tool("host", func(ctx context.Context, _ args) (string, error) {
			_, err := order.Call(ctx, args{})
			if errand.CallFrom(ctx).Attempt > 1 {
				return "", err
			}
			equal(t, onlyErr(order.Call(ctx, args{})), nil)
			return "", errand.Transient(errors.New("busy"))
		}).idempotent()
		r := durable(agent("a", thenDone(call("host")), host))
		r.Agent.Hooks.BeforeTool = func(_ context.Context, c *errand.Call) error {
			if c.Tool == "order" && !refused {
				refused = true
				return errand.Fail("busy")
			}
			return nil
		}
		s := suspended(t)(r.Run(t.Context(), begin))
		pay.ran(t, 1)
		completed(t)(s.Resume(t.Context(), approvals(s.Pending)...))
		pay.ran(t, 2)
	})
}
