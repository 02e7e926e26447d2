package conformance_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

var done = et.Say("done")

func call(tool string) chat.Model { return et.Call(tool, "{}") }

func tools(t ...errand.Tool) []errand.Tool { return t }

func idempotent(t errand.Tool) errand.Tool { t.Idempotent = true; return t }
func approved(t errand.Tool) errand.Tool   { t.Approval = true; return t }

func returns(err error) func(context.Context, int) error {
	return func(context.Context, int) error { return err }
}

// hangsOnce is a body whose first execution lasts until it is cancelled or killed.
func (l ledger) hangsOnce(ctx context.Context, n int) error {
	l.write("keys", errand.CallFrom(ctx).IdempotencyKey())
	if n == 1 {
		l.note("hanging")
		<-ctx.Done()
		l.note("released")
	}
	return ctx.Err()
}

func (l ledger) payer() errand.Subagent {
	return errand.Subagent{Agent: &errand.Agent{
		Name: "payer", Model: l.model("payer", call("pay"), et.Say("paid")), Tools: tools(approved(l.tool("pay", nil))),
	}}
}

func hangingTool(l ledger) *errand.Agent {
	return &errand.Agent{Model: l.model("request", call("slow"), done), Tools: tools(l.tool("slow", l.hangsOnce))}
}

func (r *rig) cancelled(res *errand.Result, err error) {
	r.Helper()
	if !errors.Is(err, context.Canceled) || res.Status != journal.Cancelled || res.Resumable {
		r.Fatalf("got %s, %v; want it cancelled", res.Status, err)
	}
	r.outcomes(res, chat.Interrupted)
	r.await("released")
	r.ran(map[string]int{"slow": 1, "request": 1})
}

var scenarios = map[string]scenario{
	"signals reach the model and are not retried": {
		agent: func(l ledger) *errand.Agent {
			malformed := et.Give(chat.Reply{
				Parts: []chat.Part{
					{Kind: chat.KindCall, Call: &chat.Call{ID: "bad", Name: "fine", Args: json.RawMessage(`{"cut`)}},
				},
			})
			slow := l.tool("slow", l.hangsOnce)
			slow.Timeout = 3 * time.Second
			return &errand.Agent{
				Model: l.model("request", et.Together(call("fine"), call("fail"), call("retry"), call("flaky"), call("slow"),
					call("unknown"), malformed), done),
				Tools: tools(l.tool("fine", nil), slow,
					l.tool("fail", returns(errand.Fail("sold out").With(map[string]int{"left": 0}))),
					l.tool("retry", returns(errand.Retry("use a date"))),
					l.tool("flaky", func(_ context.Context, n int) error {
						if n < 3 {
							return errand.Transient(syscall.ECONNRESET)
						}
						return nil
					})),
			}
		},
		check: func(r *rig) {
			res, err := r.start().Wait()
			got := r.completed(res, err, chat.Success, chat.Failed, chat.Failed, chat.Success, chat.Interrupted, chat.Failed,
				chat.Failed)
			if got[1].Text != "sold out" || string(got[1].Details) != `{"left":0}` ||
				!strings.HasPrefix(got[2].Text, "use a date") || !strings.Contains(got[4].Text, "timed out") {
				r.Errorf("got %+v, %+v and %+v", got[1], got[2], got[4])
			}
			r.ran(map[string]int{"fine": 1, "fail": 1, "retry": 1, "flaky": 3, "slow": 1, "request": 2})
		},
	},
	"an error goes to the caller and not the model": {
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{
				Model: et.Script(call("leak"), done), Tools: tools(l.tool("leak", returns(errors.New("password hunter2")))),
			}
		},
		check: func(r *rig) {
			res, err := r.start().Wait()
			if err == nil || !strings.Contains(err.Error(), "hunter2") || res.Failure.Kind != journal.ToolFailure ||
				res.Resumable {
				r.Fatalf("got %+v, %v", res.Failure, err)
			}
			if text := r.outcomes(res, chat.Failed)[0].Text; strings.Contains(text, "hunter2") {
				r.Errorf("the model was told %q", text)
			}
			r.ran(map[string]int{"leak": 1})
		},
	},
	"decisions apply once": {
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{
				Model: l.model("request", et.Together(et.Call("pay", `{"n":1}`), et.Call("pay", `{"n":2}`), call("ask")), done),
				Tools: tools(approved(l.tool("pay", nil)), errand.RawTool("ask", "", nil, nil)),
			}
		},
		check: func(r *rig) {
			_, err := r.start().Wait()
			s := r.suspended(err, "ask", "pay", "pay")
			edited := errand.Approve(s.Pending[1].ID)
			edited.Args = json.RawMessage(`{"n":9}`)
			_, err = s.Resume(r.ctx, edited)
			_ = r.suspended(err, "ask", "pay")
			if _, err := s.Resume(r.ctx, edited); !errors.Is(err, errand.ErrRefused) {
				r.Fatalf("a second approval gave %v", err)
			}
			res, err := r.client.Resume(r.ctx, r.ID, errand.Deny(s.Pending[2].ID, "no"),
				errand.Supply(s.Pending[0].ID, "42", nil))
			if got := r.completed(res, err, chat.Success, chat.Denied, chat.Success); got[0].Text != `pay{"n":9}` ||
				got[2].Text != "42" {
				r.Errorf("got %q and %q", got[0].Text, got[2].Text)
			}
			r.ran(map[string]int{"pay": 1, "request": 2})
		},
	},
	"a decision reaches a background task of a live run": {
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{
				Model:     et.Script(et.Background("payer", "pay"), call("await"), call("wait_tasks"), done),
				Subagents: []errand.Subagent{l.payer()},
				Tools:     tools(l.tool("await", func(ctx context.Context, _ int) error { return l.wait(ctx, "pay") })),
			}
		},
		check: func(r *rig) {
			run := r.start()
			r.await("await")
			for e, err := range run.Events(r.ctx, 0) {
				r.must(err)
				if e.Kind == journal.CallParked {
					r.must(r.attach().Decide(r.ctx, errand.Approve(e.Pending.ID)))
				}
			}
			res, err := run.Wait()
			if got := r.completed(res, err, chat.Success, chat.Success, chat.Success); !strings.Contains(got[2].Text,
				"Result: paid") {
				r.Errorf("the report is %q", got[2].Text)
			}
			r.ran(map[string]int{"pay": 1, "payer": 2})
		},
	},
	"a crashed subagent goes to its parent": {
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{
				Model: et.Script(et.Together(et.Delegate("sound", "a"), et.Delegate("broken", "b")), done),
				Subagents: []errand.Subagent{
					{
						Agent: &errand.Agent{
							Name: "sound", Model: et.Say("fine"),
							MoreInstructions: func(context.Context) (string, error) { return "more", nil },
						},
					},
					{
						Agent: &errand.Agent{
							Name: "broken", Model: call("boom"),
							Tools: tools(l.tool("boom", func(context.Context, int) error { panic("boom") })),
						},
					},
				},
			}
		},
		check: func(r *rig) {
			res, err := r.start().Wait()
			got := r.completed(res, err, chat.Success, chat.Failed)
			if f := res.Tasks[1].Failure; got[0].Text != "fine" ||
				!strings.Contains(got[1].Text, "Subagent 'broken' crashed") || f == nil || f.Stack == "" {
				r.Errorf("got %q, %q and %+v", got[0].Text, got[1].Text, f)
			}
			r.ran(map[string]int{"boom": 1})
		},
	},
	"a budget holds under fan-out": {
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{
				Model: l.model("request", fanOut(10), done), Budget: errand.Budget{Limits: errand.Limits{Requests: 6}},
				Subagents: []errand.Subagent{{Agent: &errand.Agent{Name: "sub", Model: l.model("request", done)}}},
			}
		},
		check: func(r *rig) {
			res, err := r.start().Wait()
			if e, ok := errors.AsType[*errand.LimitError](err); !ok || e.Limit != "requests" || res.Usage.Requests != 6 ||
				!res.Resumable {
				r.Fatalf("got %+v, %v", res.Usage, err)
			}
			r.ran(map[string]int{"request": 6})
		},
	},
	"a stopped run resumes at the step that failed": {
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{Tools: tools(l.tool("fine", nil)),
				Model: l.model("request", call("fine"), et.Then(func(*chat.Request) chat.Model {
					return []chat.Model{et.Status(503), et.Status(401), done}[l.note("attempt")-1]
				}))}
		},
		check: func(r *rig) {
			res, err := r.start().Wait()
			if _, ok := errors.AsType[*errand.ConfigError](err); !ok || !res.Resumable {
				r.Fatalf("got %s, %v; want a setup error", res.Status, err)
			}
			res, err = r.client.Resume(r.ctx, r.ID)
			r.completed(res, err, chat.Success)
			r.ran(map[string]int{"fine": 1, "request": 4})
		},
	},
	"a call nested in a tool parks the run": {
		agent: func(l ledger) *errand.Agent {
			payer, inner := l.payer().Agent, l.tool("inner", nil)
			return &errand.Agent{Model: et.Script(call("outer"), done),
				Tools: tools(idempotent(l.tool("outer", func(ctx context.Context, _ int) error {
					_, err := inner.Call(ctx, struct{}{})
					if err == nil {
						_, err = payer.Run(ctx, "pay")
					}
					return err
				})))}
		},
		check: func(r *rig) {
			_, err := r.start().Wait()
			s := r.suspended(err, "pay")
			res, err := s.Resume(r.ctx, errand.Approve(s.Pending[0].ID))
			r.completed(res, err, chat.Success)
			r.ran(map[string]int{"outer": 2, "inner": 1, "pay": 1, "payer": 2})
		},
	},
	"the id of a deleted run starts afresh": {
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{Model: l.model("request", call("fine"), done), Tools: tools(l.tool("fine", nil))}
		},
		check: func(r *rig) {
			for range 2 {
				res, err := r.start().Wait()
				r.completed(res, err, chat.Success)
				r.until("the run is deleted", func() bool { return r.client.Store.Delete(r.ctx, r.ID) == nil })
			}
			r.ran(map[string]int{"fine": 2, "request": 4})
		},
	},
	"a cancellation reaches a running tool": {
		agent: hangingTool,
		check: func(r *rig) {
			run := r.start()
			r.await("hanging")
			r.must(r.attach().Cancel(r.ctx, journal.Root, true))
			r.cancelled(run.Wait())
		},
	},
	"the engine's own cancellation cancels the run": {
		needs: anEngine, agent: hangingTool,
		check: func(r *rig) {
			run := r.start()
			r.await("hanging")
			r.cancel(r)
			r.cancelled(run.Wait())
		},
	},
	"the engine shows steps and holds no suspended run": {
		needs: anEngine,
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{Model: et.Script(et.Delegate("payer", "pay"), done), Subagents: []errand.Subagent{l.payer()}}
		},
		check: func(r *rig) {
			_, err := r.start().Wait()
			_ = r.suspended(err, "pay")
			r.until("the engine is done with the run", func() bool { return !r.inHand() })
			want := []string{r.ID + ": model request", r.ID + "/payer: model request", r.ID + "/payer: pay"}
			r.until("it shows three steps", func() bool { return len(r.shown(r)) >= len(want) })
			if got := r.shown(r); !slices.Equal(got, want) {
				r.Errorf("the engine shows %q; want %q", got, want)
			}
		},
	},
	"a worker's setup mistake reaches the client": {
		needs: anEngine,
		agent: func(l ledger) *errand.Agent {
			a := &errand.Agent{Model: et.Script(call("pay"), done)}
			if l.count("deploy") != 1 {
				a.Tools = tools(approved(l.tool("pay", nil)))
			}
			return a
		},
		check: func(r *rig) {
			deploy := func() { r.signal(r.Ledger.note("deploy")-1, syscall.SIGTERM); r.spawn() }
			_, err := r.start().Wait()
			s := r.suspended(err, "pay")
			deploy()
			res, err := s.Resume(r.ctx, errand.Approve(s.Pending[0].ID))
			if _, ok := errors.AsType[*errand.ConfigError](err); !ok || !res.Resumable {
				r.Fatalf("got %s, %v; want a setup error", res.Status, err)
			}
			deploy()
			res, err = r.client.Resume(r.ctx, r.ID)
			r.completed(res, err, chat.Success)
			r.ran(map[string]int{"pay": 1})
		},
	},
	"a later turn takes over a parked call, which is granted": {
		agent: func(l ledger) *errand.Agent {
			model := et.Then(func(req *chat.Request) chat.Model {
				switch last := req.Messages[len(req.Messages)-1]; last.Text() {
				case "go":
					return et.Delegate("payer", "pay")
				case "news?":
					return et.Say("not yet")
				}
				return done
			})
			notify := func(context.Context, errand.Notice) error { l.note("told"); return nil }
			return &errand.Agent{
				Model: model, Subagents: []errand.Subagent{l.payer()}, Permissions: errand.Permissions{Notify: notify},
			}
		},
		check: func(r *rig) {
			first, err := r.start().Wait()
			s := r.suspended(err, "pay")
			res, err := r.client.Run(r.ctx, errand.Input{Prompt: "news?", Conversation: first.Conversation, KeepWaiting: true})
			if r.suspended(err, "pay").Pending[0].ID != s.Pending[0].ID || res.Output != "not yet" {
				r.Fatalf("got %+v", res)
			}
			res, err = s.Resume(r.ctx, errand.Always(s.Pending[0].ID))
			r.completed(res, err, chat.Open)
			res, err = r.client.Run(r.ctx, errand.Input{Prompt: "go", Conversation: first.Conversation})
			r.completed(res, err, chat.Open, chat.Success)
			r.ran(map[string]int{"pay": 2, "told": 1, "payer": 4})
		},
	},
	"an approval expires with nobody polling": {
		agent: func(l ledger) *errand.Agent {
			pay := approved(l.tool("pay", nil))
			pay.Expiry = 3 * time.Second
			return &errand.Agent{Model: et.Script(call("pay"), l.model("heard", done)), Tools: tools(pay)}
		},
		check: func(r *rig) {
			_, _ = r.start().Wait() // on a slow machine it may expire at once
			ctx, stop := context.WithCancel(r.ctx)
			picked := make(chan error)
			go func() { picked <- r.client.PickUp(ctx, nil) }()
			r.await("heard")
			res, err := r.attach().Wait()
			stop()
			r.must(<-picked)
			r.completed(res, err, chat.Denied)
		},
	},
	"killed in a model request": {
		needs: processes,
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{Tools: tools(l.tool("fine", nil)),
				Model: et.Script(l.model("first", call("fine")), et.Then(func(*chat.Request) chat.Model {
					return []chat.Model{et.Hang(), done}[l.note("second")-1]
				}))}
		},
		check: func(r *rig) {
			r.startElsewhere()
			r.await("second")
			r.signal(0, syscall.SIGKILL)
			res, err := r.recover()
			r.completed(res, err, chat.Success)
			r.ran(map[string]int{"first": 1, "fine": 1, "second": 2})
			if res.Usage.Requests != 2 {
				r.Errorf("%d requests were counted; want 2", res.Usage.Requests)
			}
		},
	},
	"killed in a summary": {
		needs: processes,
		agent: func(l ledger) *errand.Agent {
			talk := et.Say(strings.Repeat("So it is. ", 200))
			return &errand.Agent{
				Context: errand.Context{Window: 2000}, Tools: tools(l.tool("fine", nil)),
				Model: et.Then(func(req *chat.Request) chat.Model {
					switch last := et.LastResults(req); {
					case req.Compacting:
						return []chat.Model{et.Hang(), et.Say("In short.")}[l.note("summary")-1]
					case l.count("fine") < 4:
						return et.Together(talk, et.Call("fine", fmt.Sprintf(`{"n":%d}`, 70+l.count("fine"))))
					case last[0].Name == "fine" && strings.Contains(req.Messages[1].Text(), "In short."):
						return et.Call("recall", `{"pattern":"70"}`)
					}
					return done
				}),
			}
		},
		check: func(r *rig) {
			r.startElsewhere()
			r.await("summary")
			r.signal(0, syscall.SIGKILL)
			res, err := r.recover()
			if got := r.completed(res, err, slices.Repeat([]chat.Outcome{chat.Success}, 5)...); !strings.Contains(
				got[4].Text, `fine{"n":70}`) {
				r.Errorf("it recalls %q", got[4].Text)
			}
			r.ran(map[string]int{"fine": 4, "summary": 2})
			if res.Usage.Requests != 7 {
				r.Errorf("%d requests were counted; want 7", res.Usage.Requests)
			}
		},
	},
	"killed in a tool": {
		needs: processes,
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{
				Model: l.model("request", call("fine"), et.Together(call("read"), call("pay")), call("pay"), done),
				Tools: tools(l.tool("fine", nil), idempotent(l.tool("read", l.hangsOnce)),
					l.tool("pay", func(ctx context.Context, _ int) error { return l.wait(ctx, "never") })),
			}
		},
		check: func(r *rig) {
			r.startElsewhere()
			r.await("hanging")
			r.await("pay")
			r.signal(0, syscall.SIGKILL)
			_, err := r.recover()
			s := r.suspended(err, "pay") // the model repeated a call that may have taken effect
			res, err := s.Resume(r.ctx, errand.Deny(s.Pending[0].ID, ""))
			r.completed(res, err, chat.Success, chat.Success, chat.Interrupted, chat.Denied)
			r.ran(map[string]int{"fine": 1, "read": 2, "pay": 1, "request": 4})
			if keys := r.Ledger.lines("keys"); len(keys) != 2 || keys[0] != keys[1] {
				r.Errorf("the idempotency keys are %q", keys)
			}
		},
	},
	"killed while suspended": {
		needs: processes,
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{
				Model: l.model("request", et.Delegate("payer", "pay"), done), Subagents: []errand.Subagent{l.payer()},
			}
		},
		check: func(r *rig) {
			r.startElsewhere()
			r.await("payer")
			_, err := r.attach().Wait()
			s := r.suspended(err, "pay")
			r.signal(0, syscall.SIGKILL)
			if r.serve != nil {
				r.spawn()
			}
			res, err := s.Resume(r.ctx, errand.Approve(s.Pending[0].ID))
			r.completed(res, err, chat.Success)
			r.ran(map[string]int{"pay": 1, "payer": 2, "request": 2})
		},
	},
	"a second worker leaves a live run alone": {
		needs: anEngine,
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{Model: l.model("request", call("pay"), call("fine"), done), Tools: tools(l.tool("fine", nil),
				l.tool("pay", func(ctx context.Context, _ int) error { return l.wait(ctx, "enough") }))}
		},
		check: func(r *rig) {
			run := r.start()
			r.await("pay")
			r.spawn()
			time.Sleep(5 * time.Second) // for it to look for lost work
			r.Ledger.note("enough")
			res, err := run.Wait()
			r.completed(res, err, chat.Success, chat.Success)
			r.ran(map[string]int{"pay": 1, "fine": 1, "request": 3})
		},
	},
	"a worker outlasts a failure of the store": {
		needs: anEngine, failsOnce: journal.CallSettled,
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{Model: l.model("request", call("read"), done), Tools: tools(idempotent(l.tool("read", nil)))}
		},
		check: func(r *rig) {
			res, err := r.start().Wait()
			r.completed(res, err, chat.Success)
			r.ran(map[string]int{"store failed": 1, "request": 2})
		},
	},
	"a stopping worker lets its tool finish": {
		needs: processes,
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{Model: et.Script(call("pay"), done),
				Tools: tools(l.tool("pay", func(ctx context.Context, _ int) error {
					time.Sleep(time.Second)
					return ctx.Err()
				}))}
		},
		check: func(r *rig) {
			r.startElsewhere()
			r.await("pay")
			r.signal(0, syscall.SIGTERM)
			res, err := r.recover()
			r.completed(res, err, chat.Success)
			r.ran(map[string]int{"pay": 1})
		},
	},
}

func fanOut(n int) chat.Model {
	var calls []chat.Model
	for i := range n {
		calls = append(calls, et.Delegate("sub", fmt.Sprint(i)))
	}
	return et.Together(calls...)
}
