package errand_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func TestCancelInTheMiddleOfABatch(t *testing.T) {
	bubble(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		a := over(agent("a", thenDone(et.Together(call("fast"), et.Delegate("child", "x"))), returning("fast", "", nil)),
			agent("child", et.Hang()))
		res, err := a.Run(ctx, "go")
		is(t, err, context.Canceled)
		equal(t, res.Status, journal.Cancelled)
		outcomes(t, res.Messages, "success interrupted")
		for _, prompt := range []string{"and now?", ""} {
			completed(t)((&errand.Runner{Agent: a}).Run(t.Context(), errand.Input{History: res.Messages, Prompt: prompt}))
		}
	})
}

func TestACancelledContextStartsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	model := thenDone()
	res, err := agent("a", model).Run(ctx, "go")
	is(t, err, context.Canceled)
	equal(t, [2]int{len(model.Requests()), len(res.Messages)}, [2]int{0, 1})
}

func TestASuppliedHistoryIsRepaired(t *testing.T) {
	bubble(t, func(t *testing.T) {
		calls := func(ids ...string) (m chat.Message) {
			for _, id := range ids {
				m.Parts = append(m.Parts, chat.Part{
					Kind: chat.KindCall, Call: &chat.Call{ID: id, Name: "x", Args: []byte(`{"cut`)},
				})
			}
			return chat.Message{Role: chat.Assistant, Parts: m.Parts}
		}
		result := func(id, text string) chat.Message {
			return chat.Message{
				Role: chat.Tool, Parts: []chat.Part{{Kind: chat.KindResult, Result: &chat.Result{CallID: id, Text: text}}},
			}
		}
		history := []chat.Message{
			chat.UserMessage("go"), result("orphan", ""), calls("a", "b", "c"), result("c", "C"), chat.UserMessage("wait"),
			result("a", "A"), result("a", "again"),
			{Role: chat.Assistant}, calls("b"), result("b", "second B"), calls(""),
		}
		before := fmt.Sprintf("%#v", history[2].Calls()[0])
		r := errand.Runner{Agent: agent("a", thenDone())}
		res := completed(t)(r.Run(t.Context(), errand.Input{History: history}))
		got := outcomes(t, res.Messages, "success interrupted success success interrupted")
		equal(t, got[0].Text+got[2].Text+got[3].Text, "ACsecond B")
		equal(t, fmt.Sprintf("%#v", history[2].Calls()[0]), before)
		again := completed(t)(r.Run(t.Context(), errand.Input{History: res.Messages}))
		equal(t, asJSON(again.Messages[:len(res.Messages)]), asJSON(res.Messages))
	})
}

func TestARunCanBeStoppedAtEveryAppend(t *testing.T) {
	for failAt, whole := int32(1), false; !whole; failAt++ {
		subtest(t, fmt.Sprint(failAt), func(t *testing.T) {
			var mu sync.Mutex
			started := map[string]int{} // each request and tool, by what it is rather than by its ids
			note := func(what string) { mu.Lock(); started[what]++; mu.Unlock() }
			noting := func(name string) *counted {
				return tool(name, func(context.Context, args) (string, error) { note(name); return name, nil }).idempotent()
			}
			pay := noting("pay")
			pay.Approval = true
			a := over(agent("root", et.Script(et.Together(et.Delegate("mid", "x"), call("log")), echoing), noting("log")),
				over(agent("mid", et.Script(call("read"), et.Delegate("leaf", "x"), echoing), noting("read")),
					agent("leaf", et.Script(call("pay"), echoing), pay)))
			a.Hooks.BeforeModel = func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
				note(fmt.Sprint(errand.CallFrom(ctx).Agent, len(req.Messages)))
				return nil, nil
			}
			store := &disk{failAt: failAt}
			r := errand.Runner{Agent: a, Store: store}
			res, err := r.Run(t.Context(), begin)
			var finished []string
			for whole = true; err != nil; {
				if errors.Is(err, errDisk) {
					whole, store.failAt = false, 0
					equal(t, as[*errand.Failure](t, err).Kind, journal.StoreFailure)
					for _, task := range append(res.Tasks, errand.Task{Path: "root", Messages: res.Messages}) {
						for i, m := range task.Messages {
							if m.Role == chat.Assistant {
								finished = append(finished, fmt.Sprint(task.Path, i))
							}
							for _, r := range m.Results() {
								finished = append(finished, r.Name)
							}
						}
					}
				} else {
					_ = as[*errand.Suspended](t, err)
				}
				var decisions []errand.Decision
				for _, p := range res.Pending {
					decisions = append(decisions, errand.Approve(p.ID))
				}
				res, err = r.Resume(t.Context(), "r", decisions...)
			}
			equal(t, res.Output, "got got got pay")
			equal(t, [3]int{res.Usage.Requests, res.Usage.ToolCalls, len(started)}, [3]int{7, 5, 10})
			for what, n := range started {
				if n > 2 || n > 1 && (whole || slices.Contains(finished, what)) {
					t.Errorf("%s ran %d times", what, n)
				}
			}
			all := must(store.Events(t.Context(), "r", 0))
			equal(t, [2]int{len(ofKind(all, journal.Replied)), len(ofKind(all, journal.CallSettled))}, [2]int{7, 5})
		})
	}
}

func TestRecoveryKeepsResultsWithTheirCalls(t *testing.T) {
	bubble(t, func(t *testing.T) {
		x := tool("x", func(_ context.Context, in args) (string, error) {
			time.Sleep(time.Duration(in.N) * time.Second)
			return in.S, nil
		})
		model := thenDone(et.Together(et.Call("x", `{"n": 2, "s": "a\u00e9<"}`), et.Call("x", args{3, "b\xff"}),
			et.Call("x", args{1, "c"})), after(time.Minute, et.Say("done")))
		r := durable(agent("a", model, x))
		first := must(r.Start(t.Context(), begin))
		time.Sleep(10 * time.Second)
		res := completed(t)(crashed(t, r).Resume(t.Context(), "r"))
		x.ran(t, 3)
		equal(t, asJSON(model.Requests()[2].Messages), asJSON(model.Requests()[1].Messages))
		equal(t, res.Usage, completed(t)(first.Wait()).Usage)
	})
}

func TestACrashWhileAChildIsWorking(t *testing.T) {
	bubble(t, func(t *testing.T) {
		keys := make(chan string, 2)
		read := tool("read", func(ctx context.Context, _ args) (string, error) {
			keys <- errand.CallFrom(ctx).IdempotencyKey()
			time.Sleep(time.Minute)
			return "", nil
		}).idempotent()
		step1, step2 := returning("step1", "one", nil), sleeping("step2", time.Minute)
		child := thenDone(call("step1"), et.Together(et.Call("step2", `{"n":1,"s":"x"}`), call("read")),
			et.Call("step2", `{"s":"x", "n":1}`))
		r := durable(over(agent("a", thenDone(et.Delegate("child", "x"))), agent("child", child, step1, step2, read)))
		first := must(r.Start(t.Context(), begin))
		time.Sleep(time.Second)
		fresh := crashed(t, r)
		equal(t, first.Cancel(t.Context(), journal.Root, true), nil)
		_, err := must(fresh.Attach(t.Context(), "r")).Wait()
		is(t, err, errand.ErrLeft)

		res, err := fresh.Resume(t.Context(), "r")
		s := suspended(t)(res, err) // the model made the same call again
		has(t, outcomes(t, res.Tasks[0].Messages, "success interrupted success")[1].Text, "unknown")
		has(t, s.Pending[0].Note, "may already have taken effect")
		step1.ran(t, 1)
		step2.ran(t, 1)
		key := <-keys
		equal(t, <-keys, key)
		outcomes(t, completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))).Messages, "success")
		step2.ran(t, 2)
	})
}

func TestAStoppedRunPicksUpAtTheStepThatFailed(t *testing.T) {
	for name, status := range map[string]int{"key": 401, "quota": 402} {
		subtest(t, name, func(t *testing.T) {
			work, model := returning("work", "", nil), et.Script(call("work"),
				after(time.Second, et.InOrder(et.Status(status), et.Say("ok"))))
			r := durable(over(agent("a", thenDone(et.Together(et.Delegate("child", "x"), call("pay"), call("slow"))),
				gated("pay"), sleeping("slow", time.Minute)), agent("child", model, work)))
			res, err := r.Run(t.Context(), begin)
			equal(t, as[*chat.Error](t, err).Status, status)
			equal(t, fmt.Sprint(res.Status, " ", res.Resumable, " ", res.Tasks[0].Status, " ", len(res.Pending)),
				"failed true failed 1")
			_, err = must(r.Attach(t.Context(), "r")).Wait() // the kind outlives the process
			if status == 401 {
				_ = as[*errand.ConfigError](t, err)
			} else {
				equal(t, as[*errand.LimitError](t, err).Limit, "quota")
			}
			res = completed(t)(r.Resume(t.Context(), "r", errand.Approve(res.Pending[0].ID)))
			outcomes(t, res.Messages, "success success success")
			work.ran(t, 1)
			equal(t, res.Usage.Requests, 4)
		})
	}
	subtest(t, "outage at the root", func(t *testing.T) {
		down := et.Status(503)
		r := durable(agent("a", et.InOrder(down, down, down, et.Say("ok"))))
		r.Agent.Backoff.Retries = 1
		res, _ := r.Run(t.Context(), begin)
		equal(t, res.Failure.Kind, journal.ModelFailure)
		completed(t)(r.Resume(t.Context(), "r"))
	})
	subtest(t, "budget", func(t *testing.T) {
		x := returning("x", "", nil)
		r := durable(agent("a", thenDone(call("x"), call("x")), x))
		r.Agent.Budget.Requests = 2
		_, err := r.Run(t.Context(), begin)
		_ = as[*errand.LimitError](t, err)
		_, err = r.Resume(t.Context(), "r") // what was spent stays spent
		_ = as[*errand.LimitError](t, err)
		r.Agent.Budget.Requests = 3
		completed(t)(r.Resume(t.Context(), "r"))
		x.ran(t, 2)
	})
	subtest(t, "missing tool", func(t *testing.T) {
		r := durable(agent("a", thenDone(call("pay")), gated("pay")))
		approve := errand.Approve(suspended(t)(r.Run(t.Context(), begin)).Pending[0].ID)
		res, err := (&errand.Runner{Agent: agent("a", thenDone()), Store: r.Store}).Resume(t.Context(), "r", approve)
		has(t, as[*errand.ConfigError](t, err).Error(), `tool "pay"`)
		equal(t, res.Resumable, true)
		completed(t)(r.Resume(t.Context(), "r", approve))
	})
}

func TestLeavingARunDoesNotCancelIt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		read, quick, slow := sleeping("read", time.Minute).idempotent(), sleeping("quick", 3*time.Second), sleeping("slow",
			time.Hour)
		r := durable(agent("a", thenDone(et.Together(call("read"), call("quick"), call("slow"))), read, quick, slow))
		first, start := must(r.Start(t.Context(), begin)), time.Now()
		time.Sleep(time.Second)
		first.Leave()
		res, err := first.Wait()
		is(t, err, errand.ErrLeft)
		equal(t, res.Resumable && time.Since(start) == 6*time.Second, true)
		outcomes(t, completed(t)(r.Resume(t.Context(), "r")).Messages, "success success interrupted")
		read.ran(t, 2)
		quick.ran(t, 1)
		slow.ran(t, 1)
	})
}

func TestTheSameIDStartsOneRun(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := et.Script(after(time.Second, et.Say("once")))
		r := durable(agent("a", model))
		var wg sync.WaitGroup
		for range 10 {
			wg.Go(func() { equal(t, must(r.Run(t.Context(), begin)).Output, "once") })
		}
		wg.Wait()
		equal(t, must(r.Run(t.Context(), begin)).Output, "once")
		equal(t, len(model.Requests()), 1)
		_, err := r.Resume(t.Context(), "r")
		is(t, err, errand.ErrRefused)
		_, err = r.Resume(t.Context(), "other")
		is(t, err, journal.ErrNotFound)
	})
}

func TestEventsCanBeFollowedFromAPosition(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := durable(agent("a", thenDone(call("x")), sleeping("x", time.Minute)))
		own := must(r.Start(t.Context(), begin))
		for _, handle := range []*errand.Run{must(r.Attach(t.Context(), "r")), own} {
			seq, last := 3, journal.Kind("")
			for e, err := range handle.Events(t.Context(), seq) {
				seq, last = seq+1, must(e, err).Kind
				equal(t, e.Seq, seq)
			}
			equal(t, last, journal.RunEnded)
		}
	})
}

func TestAJournalGrowsWithWhatWasSaid(t *testing.T) {
	bubble(t, func(t *testing.T) {
		turns := make([]chat.Model, 100)
		for i := range turns {
			turns[i] = call("x")
		}
		r := durable(agent("a", thenDone(turns...), returning("x", strings.Repeat("x", 4096), nil)))
		r.Agent.Limits.Requests = errand.None
		said := len(asJSON(completed(t)(r.Run(t.Context(), begin)).Messages))
		if size := len(must(journal.Encode(must(r.Store.Events(t.Context(), "r", 0))))); size > said*5/4 {
			t.Errorf("the journal has %d bytes for %d said", size, said)
		}
	})
}

type panickingTracer struct{}

func (panickingTracer) Trace(context.Context, string, []errand.Event) journal.Trace {
	return struct{ journal.Trace }{} // whose every method panics
}

func TestATracerCannotFailARun(t *testing.T) {
	bubble(t, func(t *testing.T) {
		completed(t)((&errand.Runner{Agent: agent("a", thenDone()), Tracer: panickingTracer{}}).Run(t.Context(), begin))
	})
}

func TestLeavingBoundsWhatAToolStartsAfterwards(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := durable(agent("a", thenDone(call("outer")),
			chain(sleeping("quick", 3*time.Second), sleeping("slow", time.Hour))))
		first, start := must(r.Start(t.Context(), begin)), time.Now()
		time.Sleep(time.Second)
		first.Leave()
		_, err := first.Wait()
		is(t, err, errand.ErrLeft)
		equal(t, time.Since(start), 6*time.Second)
	})
}

func TestAReplyWhoseCheckWasLeftIsAskedForAgain(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := thenDone()
		a := agent("a", model)
		a.Output = errand.OutputOf(func(ctx context.Context, _ string) error {
			_, err := after(time.Minute, et.Say("ok")).Reply(ctx, new(chat.Request))
			return err
		})
		r := durable(a)
		first := must(r.Start(t.Context(), begin))
		time.Sleep(time.Second)
		first.Leave()
		_, err := first.Wait()
		is(t, err, errand.ErrLeft)
		equal(t, completed(t)(r.Resume(t.Context(), "r")).Usage.Requests, 1)
		equal(t, len(lastRequest(model).Messages), 1)
	})
}

func TestAFailingStoreEndsWhatWouldStartAgain(t *testing.T) {
	agents := map[string]func() *errand.Agent{
		"raw call": func() *errand.Agent {
			return agent("a", thenDone(call("outer")), chain(returning("read", "text", nil).idempotent()))
		},
		"hook after a task": func() *errand.Agent {
			boom := tool("boom", func(context.Context, args) (string, error) {
				time.Sleep(time.Second)
				return "", errors.New("boom")
			})
			a := over(agent("a", thenDone(et.Together(et.Delegate("b", "job"), call("boom"))), boom), agent("b", thenDone()))
			a.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error {
				time.Sleep(time.Minute)
				return nil
			}
			return a
		},
	}
	for name, a := range agents {
		subtest(t, name, func(t *testing.T) {
			for failAt := int32(1); ; failAt++ {
				store := &disk{failAt: failAt}
				_, err := (&errand.Runner{Agent: a(), Store: store}).Run(t.Context(), begin)
				if store.appends.Load() < failAt {
					time.Sleep(time.Hour) // for any hook that was given up
					return
				}
				is(t, err, errDisk)
			}
		})
	}
}

func TestIdenticalCallsLostTogetherAreBothInterrupted(t *testing.T) {
	bubble(t, func(t *testing.T) {
		send := sleeping("send", time.Minute)
		r := durable(agent("a", thenDone(et.Together(call("send"), call("send"))), send))
		first := must(r.Start(t.Context(), begin))
		time.Sleep(time.Second)
		fresh := crashed(t, r)
		completed(t)(first.Wait())
		outcomes(t, completed(t)(fresh.Resume(t.Context(), "r")).Messages, "interrupted interrupted")
	})
}

func TestAToolThatRunsAloneStillDoesAfterACrash(t *testing.T) {
	bubble(t, func(t *testing.T) {
		alone := tool("alone", func(ctx context.Context, _ args) (string, error) {
			if errand.CallFrom(ctx).Attempt == 1 {
				return "", errand.Transient(errors.New("busy"))
			}
			return "ok", nil
		})
		alone.Alone = true
		other := tool("other", func(context.Context, args) (string, error) { return fmt.Sprint(alone.runs.Load()), nil })
		r := durable(agent("a", thenDone(et.Together(call("alone"), call("other"))), alone, other))
		first := must(r.Start(t.Context(), begin))
		time.Sleep(time.Millisecond)
		first.Leave()
		_, err := first.Wait()
		is(t, err, errand.ErrLeft)
		equal(t, outcomes(t, completed(t)(r.Resume(t.Context(), "r")).Messages, "success success")[1].Text, "2")
	})
}

func TestARunThatDidNotStartKeepsItsConversation(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := durable(agent("a", thenDone(call("pay")), gated("pay")))
		first, err := r.Run(t.Context(), begin)
		s := suspended(t)(first, err)
		second, err := (&errand.Runner{Agent: agent("a", nil)}).Run(t.Context(),
			errand.Input{Prompt: "second", Continue: first})
		_ = as[*errand.ConfigError](t, err)
		valid(t, second)
		equal(t, len(second.Messages), 4)
		third := completed(t)(r.Run(t.Context(), errand.Input{Prompt: "third", Continue: second}))
		outcomes(t, third.Messages, "denied")
		has(t, asJSON(third.Messages), "second", "third")
		_, err = s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))
		is(t, err, errand.ErrRefused)
	})
}

// A takeable store lets a test take a run from its owner, as a real one does when the owner falls silent.
type takeable struct {
	journal.Memory
	first journal.Lease
}

func (s *takeable) Create(ctx context.Context, run string, events []errand.Event) (_ journal.Lease, err error) {
	s.first, err = s.Memory.Create(ctx, run, events)
	return s.first, err
}

func TestAnOwnerThatWakesAfterATakeoverDoesNothing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		store, pay := new(takeable), returning("pay", "paid", nil)
		r := &errand.Runner{Agent: agent("a", thenDone(after(time.Minute, call("pay"))), pay), Store: store}
		first := must(r.Start(t.Context(), begin))
		time.Sleep(time.Second)
		equal(t, store.first.Release(), nil)
		completed(t)(r.Resume(t.Context(), "r"))
		_, err := first.Wait()
		is(t, err, journal.ErrLost)
		pay.ran(t, 1)
	})
}

func TestALostCallPutsOnlyItsRepeatsInDoubt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := sleeping("pay", time.Minute)
		first := et.Together(et.Delegate("early", "x"), et.Delegate("late", "x"))
		r := durable(over(agent("a", thenDone(first, et.Together(call("pay"), et.Delegate("early", "again"))), pay),
			agent("early", thenDone(call("pay")), pay), agent("late", thenDone(after(time.Hour, call("pay"))), pay)))
		live := must(r.Start(t.Context(), begin))
		time.Sleep(time.Second)
		fresh := crashed(t, r)
		equal(t, live.Cancel(t.Context(), journal.Root, true), nil)

		res, err := fresh.Resume(t.Context(), "r")
		outcomes(t, res.Tasks[1].Messages, "success")    // the sibling's own call
		equal(t, len(suspended(t)(res, err).Pending), 2) // the parent's, and that of the new task
	})
}
