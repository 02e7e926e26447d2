package errand_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func deferred(name string) *counted {
	return &counted{Tool: errand.NewTool[args, string](name, "", nil)}
}

// echoing answers with the text of its last result.
var echoing = et.Then(func(req *chat.Request) chat.Model { return et.Say("got " + et.LastResults(req)[0].Text) })

func TestApprovalTwoLevelsDown(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var asked []string
		model := func(first chat.Model) chat.Model {
			return chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
				asked = append(asked, errand.CallFrom(ctx).Agent)
				return et.Script(first, echoing).Reply(ctx, req)
			})
		}
		publish := gated("publish")
		r := durable(over(agent("root", model(et.Delegate("a", "x"))),
			over(agent("a", model(et.Delegate("b", "x"))), agent("b", model(et.Call("publish", args{S: "post"})), publish))))
		res, err := r.Run(t.Context(), begin)
		p := suspended(t)(res, err).Pending[0]
		equal(t, fmt.Sprint(p.Kind, " ", p.Agent, " ", p.Tool, " ", string(p.Args)), `approval root/a/b publish {"s":"post"}`)
		equal(t, [2]journal.Status{res.Tasks[0].Status, res.Tasks[1].Status},
			[2]journal.Status{journal.Deferred, journal.Deferred})
		equal(t, res.Tasks[1].Pending[0].ID, p.ID)
		publish.ran(t, 0)

		equal(t, completed(t)(crashed(t, r).Resume(t.Context(), "r", errand.Approve(p.ID))).Output, "got got got did publish")
		publish.ran(t, 1)
		equal(t, strings.Join(asked, " "), "root root/a root/a/b root/a/b root/a root")
	})
}

func TestDelegatingDoesNotLiftTheGate(t *testing.T) {
	bubble(t, func(t *testing.T) {
		del := gated("delete_record")
		direct := agent("child", et.Script(call("delete_record"), echoing), del)
		for _, a := range []*errand.Agent{direct, over(agent("a", et.Script(et.Delegate("child", "x"), echoing)), direct)} {
			s := suspended(t)(run(t, a))
			res := completed(t)(s.Resume(t.Context(), errand.Deny(s.Pending[0].ID, "keep it")))
			has(t, res.Output, "denied", "keep it")
			has(t, asJSON(res), `"outcome":"denied"`)
		}
		del.ran(t, 0)
	})
}

func TestSuspendedChildrenAreAnsweredInAnyOrder(t *testing.T) {
	bubble(t, func(t *testing.T) {
		refund := tool("refund", func(_ context.Context, in args) (string, error) { return "refunded " + in.S, nil })
		refund.Approval = true
		child := agent("child",
			et.Script(et.Then(func(req *chat.Request) chat.Model {
				return et.Call("refund",
					args{S: req.Messages[0].Text()})
			}), echoing), refund)
		s := suspended(t)(run(t,
			over(agent("a", thenDone(et.Together(et.Delegate("child", "1"), et.Delegate("child", "2")))), child)))
		ids := map[string]string{string(s.Pending[0].Args): s.Pending[0].ID, string(s.Pending[1].Args): s.Pending[1].ID}
		s = suspended(t)(s.Resume(t.Context(), errand.Approve(ids[`{"s":"2"}`])))
		equal(t, len(s.Pending), 1)
		r := results(completed(t)(s.Resume(t.Context(), errand.Deny(ids[`{"s":"1"}`], ""))).Messages)
		has(t, r[0].Text, "denied")
		equal(t, r[1].Text, "got refunded 2")
		refund.ran(t, 1)
	})
}

func TestOneDecisionSettlesOneCall(t *testing.T) {
	bubble(t, func(t *testing.T) {
		send := gated("send")
		same := et.Give(chat.Reply{Parts: []chat.Part{{Kind: chat.KindCall, Call: &chat.Call{ID: "call_0", Name: "send"}}}})
		first := suspended(t)(run(t,
			over(agent("a", thenDone(et.Delegate("child", "x"))), agent("child", thenDone(same, same), send))))
		second := suspended(t)(first.Resume(t.Context(), errand.Approve(first.Pending[0].ID)))
		equal(t, second.Pending[0].ID != first.Pending[0].ID, true)
		res, err := second.Resume(t.Context(), errand.Approve(first.Pending[0].ID))
		is(t, err, errand.ErrRefused)
		has(t, err.Error(), "already been decided")
		equal(t, res.Status, journal.Suspended)
		send.ran(t, 1)
		outcomes(t, completed(t)(second.Resume(t.Context(), errand.Approve(second.Pending[0].ID))).Tasks[0].Messages,
			"success success")
		send.ran(t, 2)
	})
}

func TestARefusedDecisionChangesNothing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := gated("pay")
		before, err := run(t, agent("a", thenDone(et.Together(call("pay"), call("pick"))), pay, deferred("pick")))
		s := suspended(t)(before, err)
		ids := map[string]string{s.Pending[0].Tool: s.Pending[0].ID, s.Pending[1].Tool: s.Pending[1].ID}
		equal(t, s.Kind(), journal.NeedsApproval)
		good := errand.Approve(ids["pay"])
		for text, decisions := range map[string][]errand.Decision{
			"waits for approval": {errand.Supply(ids["pay"], "x", nil), errand.Approve(ids["pick"])},
			"is deferred":        {good, errand.Approve(ids["pick"])},
			"no pending call":    {good, errand.Approve("call_0_0")},
			"decided twice":      {good, good},
			"JSON object":        {{ID: good.ID, Verdict: journal.Approve, Args: json.RawMessage(`[1]`)}},
			"approved or denied": {{ID: good.ID}},
		} {
			res, err := s.Resume(t.Context(), decisions...)
			is(t, err, errand.ErrRefused)
			has(t, err.Error(), text)
			equal(t, res.Seq, before.Seq)
		}
		pay.ran(t, 0)
		s = suspended(t)(s.Resume(t.Context(), good))
		equal(t, s.Kind(), journal.NeedsResult)
		outcomes(t, completed(t)(s.Resume(t.Context(), errand.Supply(ids["pick"], 7, nil))).Messages, "success success")
	})
}

func TestADeferredResultGoesToTheAgentThatAsked(t *testing.T) {
	for want, err := range map[string]error{
		"success teal": nil, "failed dialog closed": errand.Fail("dialog closed"),
		"failed pick again\n\nCorrect":               errand.Retry("pick again"),
		"failed the deferred tool returned an error": errors.New("secret"),
	} {
		bubble(t, func(t *testing.T) {
			s := suspended(t)(run(t,
				over(agent("a", thenDone(et.Delegate("child", "x"))), agent("child", thenDone(call("pick")), deferred("pick")))))
			res := completed(t)(s.Resume(t.Context(), errand.Supply(s.Pending[0].ID, "teal", err)))
			r := results(res.Tasks[0].Messages)[0]
			has(t, string(r.Outcome)+" "+r.Text, want)
			equal(t, outcomes(t, res.Messages, "success")[0].Text, "done")
		})
	}
}

func TestANewPromptDeniesWhatWasPending(t *testing.T) {
	bubble(t, func(t *testing.T) {
		send := gated("send_email")
		a := agent("a", thenDone(call("send_email")), send)
		first, err := run(t, a)
		s := suspended(t)(first, err)
		res := completed(t)((&errand.Runner{Agent: a}).Run(t.Context(), errand.Input{
			Continue: first, Prompt: "change the subject first",
		}))
		outcomes(t, res.Messages, "denied")
		equal(t, res.Messages[3].Text(), "change the subject first")
		_, err = s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))
		is(t, err, errand.ErrRefused)
		send.ran(t, 0)
	})
}

func TestFinishedSiblingsAreNotRepeated(t *testing.T) {
	bubble(t, func(t *testing.T) {
		log, done := returning("append_log", "", nil), et.Script(et.Say("A"))
		r := durable(over(agent("root", thenDone(et.Together(call("append_log"), et.Delegate("a", "x"),
			et.Delegate("b", "x"))), log), agent("a", done), agent("b", thenDone(call("pay")), gated("pay"))))
		s := suspended(t)(r.Run(t.Context(), begin))
		outcomes(t, completed(t)(crashed(t, r).Resume(t.Context(), "r", errand.Approve(s.Pending[0].ID))).Messages,
			"success success success")
		log.ran(t, 1)
		equal(t, len(done.Requests()), 1)
	})
}

// refunder has a tool that refuses a negative amount, and needs approval for one over 100.
func refunder(amount int) (*errand.Agent, *counted) {
	refund := tool("refund", func(ctx context.Context, in args) (string, error) {
		return fmt.Sprint(in.N, " ", errand.CallFrom(ctx).Approved), nil
	})
	refund.Validate = errand.Validator(func(_ context.Context, in args) error {
		if in.N < 0 {
			return errand.Retry("n is negative")
		} else if in.N > 100 {
			return errand.NeedApproval(args{S: "large"})
		}
		return nil
	})
	return agent("a", et.Script(et.Call("refund", args{N: amount}), echoing), refund), refund
}

func TestApprovalByARuleOnTheArguments(t *testing.T) {
	bubble(t, func(t *testing.T) {
		small, _ := refunder(5)
		equal(t, completes(t, small).Output, "got 5 false")
		invalid, _ := refunder(-5)
		invalid.Tools[0].Approval = true
		has(t, completes(t, invalid).Output, "n is negative") // nobody was asked
		large, _ := refunder(500)
		s := suspended(t)(run(t, large))
		equal(t, string(s.Pending[0].Metadata), `{"s":"large"}`)
		equal(t, completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))).Output, "got 500 true")
	})
}

func TestEditedArgumentsAreValidatedAgain(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a, refund := refunder(500)
		r := durable(a)
		s := suspended(t)(r.Run(t.Context(), begin))
		edit := func(args string) errand.Decision {
			return errand.Decision{ID: s.Pending[0].ID, Verdict: journal.Approve, Args: json.RawMessage(args), By: "ops"}
		}
		for _, bad := range []string{`{"n":-1}`, `{"n":"many"}`} {
			s = suspended(t)(s.Resume(t.Context(), edit(bad)))
			has(t, s.Pending[0].Note, "refused")
			equal(t, string(s.Pending[0].Args), `{"n":500}`)
		}
		equal(t, completed(t)(s.Resume(t.Context(), edit(`{"n": 200}`))).Output, toldOfEdit(200))
		refund.ran(t, 1)
		equal(t, ofKind(must(r.Store.Events(t.Context(), "r", 0)), journal.CallDecided)[2].Decision.By, "ops")
	})
}

func TestTheBodyGetsExactlyWhatWasApproved(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a, _ := refunder(500)
		next := 600
		a.Hooks.BeforeTool = func(_ context.Context, c *errand.Call) error {
			next++
			c.Args = json.RawMessage(asJSON(args{N: next}))
			return nil
		}
		s := suspended(t)(run(t, a))
		equal(t, string(s.Pending[0].Args), `{"n":601}`)
		equal(t, completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))).Output, "got 601 true")
	})
}

func TestApprovalFromTheBody(t *testing.T) {
	bubble(t, func(t *testing.T) {
		x := tool("x", func(ctx context.Context, _ args) (string, error) {
			if !errand.CallFrom(ctx).Approved {
				return "", errand.NeedApproval(nil)
			}
			return "", errand.Defer("ticket 7")
		})
		s := suspended(t)(run(t, agent("a", thenDone(call("x")), x)))
		s = suspended(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		equal(t, string(s.Pending[0].Metadata), `"ticket 7"`)
		completed(t)(s.Resume(t.Context(), errand.Supply(s.Pending[0].ID, "ok", nil)))
		x.ran(t, 2)
	})
}

func TestAnApprovalExpires(t *testing.T) {
	pay := gated("pay")
	pay.Expiry = time.Minute
	subtest(t, "while suspended", func(t *testing.T) {
		s := suspended(t)(run(t, agent("a", thenDone(call("pay")), pay)))
		time.Sleep(time.Minute)
		_, err := s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))
		is(t, err, errand.ErrRefused)
		has(t, outcomes(t, completed(t)(s.Resume(t.Context())).Messages, "denied")[0].Text, "expired")
	})
	subtest(t, "while the approver thinks", func(t *testing.T) {
		r := errand.Runner{Agent: agent("a", thenDone(call("pay")), pay),
			Approver: func(ctx context.Context, p errand.Pending) errand.Decision {
				<-ctx.Done()
				return errand.Approve(p.ID)
			}}
		outcomes(t, completed(t)(r.Run(t.Context(), begin)).Messages, "denied")
	})
	pay.ran(t, 0)
}

func TestAnApproverIsAskedInProcess(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := errand.Runner{
			Agent: agent("a", thenDone(et.Together(call("yes"), call("no"), call("unsure"), call("panics"))), gated("yes"),
				gated("no"), gated("unsure"), gated("panics")),
		}
		r.Approver = func(_ context.Context, p errand.Pending) errand.Decision {
			time.Sleep(time.Hour)
			if p.Tool == "panics" {
				panic("x")
			}
			return map[string]errand.Decision{"yes": errand.Approve(p.ID), "no": errand.Deny(p.ID, "")}[p.Tool]
		}
		res, err := r.Run(t.Context(), begin)
		equal(t, len(suspended(t)(res, err).Pending), 2)
		outcomes(t, res.Messages, "success denied")
	})
}

func TestRacingApprovalsRunTheToolOnce(t *testing.T) {
	for range 50 {
		bubble(t, func(t *testing.T) {
			pay := gated("pay")
			r := durable(agent("a", thenDone(call("pay")), pay))
			s := suspended(t)(r.Run(t.Context(), begin))
			var wg sync.WaitGroup
			var won atomic.Int32
			for range 20 {
				wg.Go(func() {
					if res, err := r.Resume(t.Context(), "r", errand.Approve(s.Pending[0].ID)); err == nil && res.Output == "done" {
						won.Add(1)
					} else if !errors.Is(err, errand.ErrRefused) {
						t.Error(err)
					}
				})
			}
			wg.Wait()
			pay.ran(t, 1)
			equal(t, won.Load(), 1)
		})
	}
}

func TestOrdersReachARunThroughItsStore(t *testing.T) {
	payer := func() (*errand.Runner, *counted) {
		pay := gated("pay")
		return durable(agent("a", thenDone(et.Together(call("pay"), call("x"))), pay, sleeping("x", time.Hour))), pay
	}
	elsewhere := func(t *testing.T, r *errand.Runner) (*errand.Run, string) {
		other := must((&errand.Runner{Store: r.Store}).Attach(t.Context(), "r"))
		return other, must(r.Store.List(t.Context(), journal.Filter{Pending: true}))[0].Pending[0].ID
	}
	subtest(t, "live", func(t *testing.T) {
		r, pay := payer()
		must(r.Start(t.Context(), begin))
		time.Sleep(time.Second)
		other, id := elsewhere(t, r)
		_, err := r.Resume(t.Context(), "r")
		is(t, err, journal.ErrOwned)
		_, err = r.Run(t.Context(), errand.Input{Continue: must(other.Snapshot(t.Context()))})
		is(t, err, errand.ErrRefused)
		equal(t, errors.Join(other.Decide(t.Context(), errand.Approve(id)), other.Send(t.Context(), journal.Root, "hurry")),
			nil)
		is(t, other.Decide(t.Context(), errand.Approve(id)), errand.ErrRefused)
		time.Sleep(time.Second)
		pay.ran(t, 1)
		equal(t, completed(t)(other.Wait()).Messages[3].Text(), "hurry")
		is(t, other.Cancel(t.Context(), journal.Root, true), errand.ErrRefused)
	})
	subtest(t, "suspended", func(t *testing.T) {
		r, pay := payer()
		_ = suspended(t)(r.Run(t.Context(), begin))
		other, id := elsewhere(t, r)
		equal(t, other.Decide(t.Context(), errand.Approve(id)), nil)
		pay.ran(t, 0)
		completed(t)(r.Resume(t.Context(), "r"))
		pay.ran(t, 1)
	})
	subtest(t, "cancelled while suspended", func(t *testing.T) {
		r, _ := payer()
		_ = suspended(t)(r.Run(t.Context(), begin))
		other, id := elsewhere(t, r)
		equal(t, other.Cancel(t.Context(), journal.Root, true), nil)
		res, err := other.Wait()
		is(t, err, context.Canceled)
		outcomes(t, res.Messages, "interrupted success")
		is(t, other.Decide(t.Context(), errand.Approve(id)), errand.ErrRefused)
		list := must(r.Store.List(t.Context(), journal.Filter{}))
		equal(t, fmt.Sprint(list[0].Status, list[0].Resumable, len(list[0].Pending)), "cancelledfalse 0")
	})
}

func TestAHistoryCannotStandInForADecision(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := gated("pay")
		a := agent("a", thenDone(call("pay")), pay)
		first, _ := run(t, a)
		outcomes(t, completed(t)((&errand.Runner{Agent: a}).Run(t.Context(),
			errand.Input{History: first.Messages, Prompt: "approved"})).Messages, "interrupted")
		pay.ran(t, 0)
	})
}

func TestAnEditThatAHookChangesIsShownAgain(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a, refund := refunder(500)
		a.Hooks.BeforeTool = func(_ context.Context, c *errand.Call) error {
			var in args
			err := json.Unmarshal(c.Args, &in)
			c.Args = json.RawMessage(asJSON(args{N: in.N * 100}))
			return err
		}
		s := suspended(t)(run(t, a))
		s = suspended(t)(s.Resume(t.Context(), errand.Decision{
			ID: s.Pending[0].ID, Verdict: journal.Approve, Args: json.RawMessage(`{"n":300}`),
		}))
		refund.ran(t, 0)
		equal(t, string(s.Pending[0].Args), `{"n":30000}`)
		has(t, s.Pending[0].Note, "changed")
		equal(t, completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))).Output, toldOfEdit(30000))
	})
}

func TestAnEditThatAHookOnlyRespellsRuns(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a, _ := refunder(500)
		a.Hooks.BeforeTool = func(_ context.Context, c *errand.Call) error {
			c.Args = json.RawMessage(strings.ReplaceAll(string(c.Args), ":", ": "))
			return nil
		}
		s := suspended(t)(run(t, a))
		edit := errand.Decision{ID: s.Pending[0].ID, Verdict: journal.Approve, Args: json.RawMessage(`{"n":300}`)}
		equal(t, completed(t)(s.Resume(t.Context(), edit)).Output, toldOfEdit(300))
	})
}

func TestResumingWithACancelledContextChangesNothing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := gated("pay")
		s := suspended(t)(run(t, agent("a", thenDone(call("pay")), pay)))
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		res, err := s.Resume(ctx, errand.Approve(s.Pending[0].ID))
		is(t, err, context.Canceled)
		equal(t, len(res.Pending), 1)
		completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		pay.ran(t, 1)
	})
}

func TestSignaturesSurviveASuspension(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var parts []chat.Part
		equal(t, json.Unmarshal([]byte(`[
			{"kind":"thinking","text":"hm","native":{"provider":"p","data":{"signature":"a\/b\u003c=="}}},
			{"kind":"call","call":{"id":"c","name":"pay","args":{}},"native":{"provider":"p","data":{"z":1.0,"a":"+"}}}]`),
			&parts), nil)
		model := thenDone(et.Give(chat.Reply{Parts: parts}))
		s := suspended(t)(durable(agent("a", model, gated("pay"))).Run(t.Context(), begin))
		completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		sent := lastRequest(model).Messages[1].Parts
		equal(t, asJSON(sent), asJSON(parts))
		equal(t, string(sent[0].Native.Data), `{"signature":"a\/b\u003c=="}`)
	})
}

func TestPendingCallsAreListedInCallOrder(t *testing.T) {
	bubble(t, func(t *testing.T) {
		slow := gated("slow")
		slow.Validate = func(context.Context, json.RawMessage) error { time.Sleep(time.Hour); return nil }
		s := suspended(t)(run(t, over(agent("a",
			et.Together(call("slow"), et.Delegate("b", "x"), et.Delegate("c", "x"), call("quick")), slow, gated("quick")),
			agent("b", after(time.Minute, call("pay")), gated("pay")), agent("c", call("pay"), gated("pay")))))
		var order []string
		for _, p := range s.Pending {
			order = append(order, p.Agent+":"+p.Tool)
		}
		equal(t, strings.Join(order, " "), "a:slow a:quick a/b:pay a/c:pay")
	})
}

func TestAHandleYieldsTheEventsOfItsOwnPartInARun(t *testing.T) {
	for _, store := range []journal.Store{nil, new(disk)} {
		r := errand.Runner{Agent: agent("a", thenDone(call("x")), gated("x")), Store: store}
		first := must(r.Start(t.Context(), begin))
		res, err := first.Wait()
		second := must(as[*errand.Suspended](t, err).Reopen(t.Context(), errand.Approve(res.Pending[0].ID)))
		ended := completed(t)(second.Wait())
		for handle, want := range map[*errand.Run]int{first: res.Seq, second: ended.Seq} {
			seq := 2
			for e, err := range handle.Events(t.Context(), seq) {
				seq++
				equal(t, must(e, err).Seq, seq)
			}
			equal(t, seq, want)
		}
	}
}

func TestASummaryTellsWhetherOnlyADecisionCanMoveItsRun(t *testing.T) {
	bubble(t, func(t *testing.T) {
		x := gated("x")
		x.Expiry = time.Hour
		r := durable(agent("a", thenDone(et.Together(call("x"), call("x"), call("slow"))), x,
			sleeping("slow", time.Minute).idempotent()))
		waits := func(later time.Duration) bool {
			return must(r.Store.List(t.Context(), journal.Filter{}))[0].Waits(time.Now().Add(later))
		}
		first := must(r.Start(t.Context(), begin))
		synctest.Wait()
		watcher := must(r.Attach(t.Context(), "r"))
		equal(t, watcher.Leave(), false)
		equal(t, waits(0), false) // at work
		equal(t, first.Leave(), true)
		_, err := first.Wait()
		is(t, err, errand.ErrLeft)
		equal(t, waits(0), false) // left with work to do
		s := suspended(t)(r.Resume(t.Context(), "r"))
		equal(t, waits(0), true)
		equal(t, waits(time.Hour), false)
		equal(t, watcher.Decide(t.Context(), errand.Approve(s.Pending[0].ID)), nil)
		equal(t, waits(0), false)
	})
}

// toldOfEdit is the answer that repeats the result of an approved call whose n a person changed.
func toldOfEdit(n int) string {
	return fmt.Sprintf("got [A person changed the arguments, so the call was made with {\"n\":%d}]\n%[1]d true", n)
}

func TestAnApproversDecisionThatIsRefusedIsLogged(t *testing.T) {
	var log strings.Builder
	r := errand.Runner{Agent: agent("a", thenDone(call("pay")), gated("pay")), Logger: slog.New(slog.NewTextHandler(&log, nil))}
	r.Approver = func(context.Context, errand.Pending) errand.Decision { return errand.Decision{} }
	_ = suspended(t)(r.Run(t.Context(), begin))
	equal(t, log.String(), "")
	r.Approver = func(_ context.Context, p errand.Pending) errand.Decision { return errand.Supply(p.ID, "paid", nil) }
	s := suspended(t)(r.Run(t.Context(), begin))
	has(t, log.String(), "WARN", s.Pending[0].ID, "must be approved or denied")
}
