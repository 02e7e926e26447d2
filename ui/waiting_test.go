package ui_test

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui"
	"github.com/errand-go/errand/ui/agui"
	"github.com/errand-go/errand/ui/vercel"
)

func (f *fixture) hasPaid(amounts ...int) {
	f.t.Helper()
	if paid := f.payments(); !slices.Equal(paid, amounts) {
		f.t.Errorf("paid %v, not %v", paid, amounts)
	}
}

func TestAskingForNewsLeavesSomebodyElsesCallWaiting(t *testing.T) {
	eachProtocol(t, func(t *testing.T, path string) {
		for prompt, amount := range map[string]int{"pay": 5, "nested": 7, "aside": 7, "checkout": 3} {
			f := serve(t, staffOnly, nil)
			shown := f.do(200, "POST", path, "customer", saying(prompt))
			id := f.runs()[0].Pending[0].ID
			for _, request := range []string{saying(prompt, "news"), saying(prompt, "news", "news")} {
				var clicks sync.WaitGroup
				for range 4 {
					clicks.Go(func() {
						stream := f.do(200, "POST", path, "customer", request)
						has(t, stream, "messages")
						lacks(t, stream, "somebody else")
					})
				}
				clicks.Wait()
			}
			f.do(409, "DELETE", path+"/t/stream", "customer", "")
			shown += f.do(200, "GET", path+"/t/messages", "customer", "") + f.do(200, "GET", path+"/t/stream", "customer", "")
			for _, secret := range []string{id, "Would pay", `"reasons"`, `"rule"`} {
				lacks(t, shown, secret)
			}
			f.approveAll()
			f.hasPaid(amount)
			history := f.do(200, "GET", path+"/t/messages", "customer", "")
			if strings.Count(history, "Heard.")+strings.Count(history, "Collected.") < 1 ||
				strings.Count(history, "I will pay.") > 1 || len(f.runs()) != 3 {
				t.Errorf("%d runs for %q, and the history %s", len(f.runs()), prompt, history)
			}
		}
	})
}

func TestANewMessageDeniesOnlyTheSendersOwnCalls(t *testing.T) {
	eachProtocol(t, func(t *testing.T, path string) {
		f := serve(t, &ui.Options{MayDecide: func(_ string, p errand.Pending) bool { return p.Agent == "lead" }}, nil)
		lacks(t, f.do(200, "POST", path, "ann", saying("both")), `"rule"`) // it would answer the payer's calls too
		pending := f.runs()[0].Pending
		own := pending[slices.IndexFunc(pending, func(p errand.Pending) bool { return p.Agent == "lead" })]
		f.do(409, "POST", path, "ann",
			strings.ReplaceAll(approving("both", own.ID), `"approved":true`, `"approved":true,"always":true,"reason":"always"`))
		has(t, f.do(200, "POST", path, "ann", saying("both", "news")), "new message instead")
		f.approveAll()
		f.hasPaid(7)
	})
}

func TestAThreadOutlivesACrashInAHandOver(t *testing.T) {
	eachProtocol(t, func(t *testing.T, path string) {
		f := serve(t, staffOnly, nil)
		f.do(200, "POST", path, "customer", saying("nested"))
		begun, err := driver.BeginHandOver(t.Context(), f.runner.Store, f.runs()[0].Run, nil)
		if err != nil {
			t.Fatal(err)
		}
		begun.Release()
		has(t, f.do(200, "POST", path, "customer", saying("nested", "news")), "messages")
		f.approveAll()
		has(t, f.do(200, "GET", path+"/t/messages", "customer", ""), "See to it", `"news"`, "Heard.")
		f.hasPaid(7)
	})
}

func TestAClientThatIsBehindCanApproveACallThatWasTakenOver(t *testing.T) {
	eachProtocol(t, func(t *testing.T, path string) {
		synctest.Test(t, func(t *testing.T) {
			f := inProcess(t, nil, nil)
			f.do(200, "POST", path, "ann", saying("pay"))
			f.do(200, "POST", path, "ann",
				strings.Replace(saying("pay", "news"), "{", `{"keepWaiting":true,"forwardedProps":{"keepWaiting":true},`, 1))
			lacks(t, f.do(200, "POST", path, "ann", approving("pay", f.runs()[0].Pending[0].ID)), `"abort"`)
			synctest.Wait()
			f.hasPaid(5)
		})
	})
}

func TestRegeneratingCannotLoseSomebodyElsesCall(t *testing.T) {
	f := serve(t, staffOnly, nil)
	regenerate := func(texts ...string) {
		request := strings.Replace(saying(texts...), "{", `{"trigger":"regenerate-message",`, 1)
		f.do(409, "POST", "/vercel", "customer", request)
	}
	f.do(200, "POST", "/vercel", "customer", saying("pay"))
	regenerate("pay")
	f.do(200, "POST", "/vercel", "customer", saying("pay", "news"))
	regenerate("pay", "news")
	f.approveAll()
	regenerate("pay", "news")
	f.hasPaid(5)
}

func TestANewMessageWaitsForWorkThatSomebodyElseApproved(t *testing.T) {
	eachProtocol(t, func(t *testing.T, path string) {
		for _, opts := range []*ui.Options{nil, staffOnly} {
			synctest.Test(t, func(t *testing.T) {
				f := inProcess(t, opts, func(r *errand.Runner) {
					r.Agent.Hooks.BeforeTool = func(ctx context.Context, c *errand.Call) error {
						if c.Approved {
							time.Sleep(90 * time.Second)
						}
						return ctx.Err()
					}
				})
				f.do(200, "POST", path, "customer", saying("pay"))
				go f.approveAll()
				synctest.Wait()
				has(t, f.do(409, "POST", path, "customer", saying("pay", "news")), "again later")
				has(t, f.do(200, "POST", path, "customer", saying("pay", "news")), `"5 `)
				f.hasPaid(5)
			})
		}
	})
}

func TestOnlyWhoeverMayDecideACallSeesItsEditedArguments(t *testing.T) {
	eachProtocol(t, func(t *testing.T, path string) {
		for caller, sees := range map[string]bool{"ann": true, "customer": false} {
			f := serve(t, staffOnly, nil)
			f.do(200, "POST", path, caller, saying("pay"))
			run := f.runs()[0]
			edit := errand.Decision{ID: run.Pending[0].ID, Verdict: journal.Approve, Args: json.RawMessage(`{"amount":4}`)}
			if _, err := f.runner.Resume(t.Context(), run.Run, edit); err != nil {
				t.Fatal(err)
			}
			history := f.do(200, "GET", path+"/t/messages", caller, "")
			if strings.Contains(history, `"editedArgs":{"amount":4}`) != sees {
				t.Errorf("%s got %s", caller, history)
			}
		}
	})
}

func TestPlaceholdersAndEditsSurviveConversion(t *testing.T) {
	history := []chat.Message{chat.UserMessage("pay"), {Role: chat.Assistant}, {Role: chat.Tool}}
	for i, r := range []chat.Result{
		{Outcome: chat.Open, Text: "still open"}, {Outcome: chat.Success, Text: "paid", Args: json.RawMessage(`{"a":1}`)},
	} {
		r.CallID, r.Name = fmt.Sprint("c", i), "pay"
		call := &chat.Call{ID: r.CallID, Name: r.Name, Args: json.RawMessage(`{}`)}
		history[1].Parts = append(history[1].Parts, chat.Part{Kind: chat.KindCall, Call: call})
		history[2].Parts = append(history[2].Parts, chat.Part{Kind: chat.KindResult, Result: &r})
	}
	check := func(got []chat.Message, err error) {
		if err != nil || !reflect.DeepEqual(got, history) {
			data, _ := json.Marshal(got)
			t.Errorf("got %s, %v", data, err)
		}
	}
	check(agui.Import(agui.Export(history)))
	check(vercel.Import(vercel.Export(history)))
}
