package errand_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// shouting answers with its prompt in capitals.
func shouting() *et.Model {
	return et.Script(et.Then(func(req *chat.Request) chat.Model {
		return et.Say(strings.ToUpper(req.Messages[0].Text()))
	}))
}

// planOf returns a plan that takes any text.
func planOf[Out any](run func(context.Context) (Out, error)) *errand.Agent {
	return errand.NewPlan("plan", func(ctx context.Context, _ string) (Out, error) { return run(ctx) })
}

// effect returns a step that adds its input to a list.
func effect(done *[]string) func(context.Context, string) (string, error) {
	return func(_ context.Context, what string) (string, error) {
		*done = append(*done, what)
		return "did " + what, nil
	}
}

func approvals(pending []errand.Pending) (decisions []errand.Decision) {
	for _, p := range pending {
		decisions = append(decisions, errand.Approve(p.ID))
	}
	return decisions
}

func TestAPlanIsTypedAtBothEndsAndInItsCalls(t *testing.T) {
	model := et.Script(et.Say(`{"n": 7, "s": "x"}`))
	double := errand.NewTool("double", "", func(_ context.Context, in args) (args, error) {
		return args{N: 2 * in.N}, nil
	})
	double.Idempotent = true
	plan := errand.NewPlan("plan", func(ctx context.Context, in args) (args, error) {
		equal(t, errand.CallFrom(ctx).Labels["for"], "ann")
		got, err := errand.CallAgent[args](ctx, &errand.Agent{Name: "reader"}, in)
		if err != nil {
			return got, err
		}
		return errand.CallTool[args](ctx, "", double, got)
	})
	plan.Model = model
	res := completed(t)(durable(plan).Run(t.Context(),
		errand.Input{Value: args{1, "a<"}, Labels: map[string]string{"for": "ann"}}))
	equal(t, must(errand.Decode[args](res)).N, 14)
	equal(t, lastRequest(model).Messages[0].Text(), `{"n":1,"s":"a<"}`)
	has(t, string(lastRequest(model).Output), `"integer"`)
	equal(t, [2]int{res.Usage.Requests, res.Usage.ToolCalls}, [2]int{1, 1})
	equal(t, res.Tasks[0].Path, "plan/reader")
	equal(t, res.Messages[1].Text(), res.Output)
}

func TestMistakesInAPlanAreFoundBeforeItStarts(t *testing.T) {
	typed := func(change func(*errand.Agent)) *errand.Agent {
		a := errand.NewPlan("plan", func(context.Context, args) (string, error) { panic("it started") })
		change(a)
		return a
	}
	for want, c := range map[string]struct {
		agent *errand.Agent
		in    errand.Input
	}{
		"is no errand_test.args": {typed(func(*errand.Agent) {}), errand.Input{Prompt: "text"}},
		"not both":               {typed(func(*errand.Agent) {}), errand.Input{Prompt: "{}", Value: args{}}},
		"no files":               {typed(func(*errand.Agent) {}), errand.Input{Value: args{}, Files: []chat.File{{}}}},
		"no model of its own":    {typed(func(a *errand.Agent) { a.Instructions = "x" }), errand.Input{Value: args{}}},
		"neither has its plan":   {over(typed(func(*errand.Agent) {}), agent("sub", nil)), errand.Input{Value: args{}}},
		"cannot delegate":        {over(agent("a", thenDone()), typed(func(*errand.Agent) {})), begin},
	} {
		_, err := durable(c.agent).Start(t.Context(), c.in)
		has(t, as[*errand.ConfigError](t, err).Error(), want)
	}
}

func TestAPlanRepeatsNothingAfterADecision(t *testing.T) {
	var done []string
	model, pay := shouting(), gated("pay")
	r := durable(planOf(func(ctx context.Context) (string, error) {
		a, _ := errand.CallAgent[string](ctx, agent("a", model), "hi")
		b, _ := errand.Do(ctx, "note", "x\u2028<é", effect(&done))
		_, _ = errand.CallTool[string](ctx, "pay", pay.Tool, args{}) // it overlooks the suspension
		return a + " " + b, nil
	}))
	s := suspended(t)(r.Run(t.Context(), begin))
	equal(t, completed(t)(r.Resume(t.Context(), "r", approvals(s.Pending)...)).Output, "HI did x\u2028<é")
	equal(t, [2]int{len(model.Requests()), len(done)}, [2]int{1, 1})
	pay.ran(t, 1)
}

func TestAPlanIsMatchedByInputAndNotByOrder(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model, pay := shouting(), gated("pay")
		r := durable(planOf(func(ctx context.Context) ([]string, error) {
			prompts := []string{"a", "b", "a", "c"}
			var asking sync.WaitGroup
			for i, prompt := range prompts {
				asking.Go(func() {
					time.Sleep(time.Duration(i*(3-2*errand.CallFrom(ctx).Attempt)+9) * time.Second)
					prompts[i] = must(errand.CallAgent[string](ctx, agent("a", model), prompt))
				})
			}
			asking.Wait()
			_, err := errand.CallTool[string](ctx, "pay", pay.Tool, args{})
			return prompts, err
		}))
		s := suspended(t)(r.Run(t.Context(), begin))
		equal(t, completed(t)(r.Resume(t.Context(), "r", approvals(s.Pending)...)).Output, `["A","B","A","C"]`)
		equal(t, len(model.Requests()), 4)
	})
}

func TestASuspensionDoesNotCancelThePlansOtherWork(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model, pay := et.Script(after(time.Minute, et.Say("slow"))), gated("pay")
		r := durable(planOf(func(ctx context.Context) (string, error) {
			ctx, cancel := context.WithCancel(ctx) // as an errgroup does on the first error
			defer cancel()
			go func() {
				time.Sleep(time.Second)
				if _, err := errand.CallTool[string](ctx, "pay", pay.Tool, args{}); err != nil {
					cancel()
				}
			}()
			defer time.Sleep(2 * time.Second)
			return errand.CallAgent[string](ctx, agent("a", model), "x")
		}))
		s := suspended(t)(r.Run(t.Context(), begin))
		equal(t, completed(t)(r.Resume(t.Context(), "r", approvals(s.Pending)...)).Output, "slow")
		equal(t, len(model.Requests()), 1)
	})
}

func TestAStepThatNoLongerFitsStopsTheRunUntilTheCodeIsMended(t *testing.T) {
	type step = func(ctx context.Context, done *[]string) error
	send := func(input string) step {
		return func(ctx context.Context, done *[]string) error {
			_, err := errand.Do(ctx, "send", input, effect(done))
			return err
		}
	}
	for want, changed := range map[string]step{
		`step "send" no longer fits the run: it was made as do {"key":"send","input":"a"}`: send("b"),
		`step "send" has been made already`: func(ctx context.Context, done *[]string) error {
			return errors.Join(send("a")(ctx, done), send("a")(ctx, done))
		},
		`the result of step "send" does not fit int`: func(ctx context.Context, _ *[]string) error {
			_, err := errand.Do(ctx, "send", "a", func(context.Context, string) (int, error) { panic("it ran") })
			return err
		},
		"must give each call of it a key": func(ctx context.Context, _ *[]string) error {
			_, err := returning("mail", "", nil).Call(ctx, args{})
			return err
		},
		`a key names one step of the whole run`: func(ctx context.Context, done *[]string) error {
			_, err := errand.Map(ctx, "item", []int{1}, 0, func(ctx context.Context, _ int) (int, error) {
				return 0, send("a")(ctx, done)
			})
			return err
		},
	} {
		subtest(t, want, func(t *testing.T) {
			var done []string
			code, pay := send("a"), gated("pay")
			r := durable(planOf(func(ctx context.Context) (string, error) {
				if err := code(ctx, &done); err != nil {
					return "", err
				}
				return errand.CallTool[string](ctx, "pay", pay.Tool, args{})
			}))
			s := suspended(t)(r.Run(t.Context(), begin))
			code = changed
			res, err := r.Resume(t.Context(), "r", approvals(s.Pending)...)
			has(t, as[*errand.ConfigError](t, err).Error(), want)
			equal(t, res.Resumable, true)
			code = send("a")
			completed(t)(r.Resume(t.Context(), "r"))
			equal(t, len(done), 1)
			pay.ran(t, 1)
		})
	}
}

func TestAnAgentWhosePromptHasChangedRepeatsNoEffectUnasked(t *testing.T) {
	prompt, mail, pay := "old", returning("mail", "sent", nil), gated("pay")
	r := durable(planOf(func(ctx context.Context) (string, error) {
		if _, err := errand.CallAgent[string](ctx, agent("a", thenDone(call("mail")), mail), prompt); err != nil {
			return "", err
		}
		return errand.CallTool[string](ctx, "pay", pay.Tool, args{})
	}))
	s := suspended(t)(r.Run(t.Context(), begin))
	prompt = "new"
	res, err := r.Resume(t.Context(), "r", approvals(s.Pending)...)
	s = suspended(t)(res, err)
	has(t, s.Pending[0].Reasons[0].Text, res.Tasks[0].ID, "has already used this tool")
	equal(t, s.Pending[0].Note, "")
	mail.ran(t, 1)
	completed(t)(r.Resume(t.Context(), "r", errand.Deny(s.Pending[0].ID, "")))
	mail.ran(t, 1)
}

func TestAStepThatWasLostInACrashGoesToAPerson(t *testing.T) {
	for want, decide := range map[string]func(id string) errand.Decision{
		"2 2": errand.Approve,
		"1 9": func(id string) errand.Decision { return errand.Supply(id, 9, nil) },
		"1 0": func(id string) errand.Decision { return errand.Supply(id, nil, nil) },
	} {
		subtest(t, want, func(t *testing.T) {
			var mu sync.Mutex
			var keys []string
			r := durable(planOf(func(ctx context.Context) (int, error) {
				return errand.Do(ctx, "send", 0, func(ctx context.Context, _ int) (int, error) {
					defer time.Sleep(time.Minute)
					mu.Lock()
					defer mu.Unlock()
					keys = append(keys, errand.CallFrom(ctx).IdempotencyKey())
					return len(keys), nil
				})
			}))
			first := must(r.Start(t.Context(), begin))
			time.Sleep(time.Second)
			r = crashed(t, r)
			completed(t)(first.Wait())
			s := suspended(t)(r.Resume(t.Context(), "r"))
			equal(t, s.Pending[0].Repeat, true)
			res := completed(t)(r.Resume(t.Context(), "r", decide(s.Pending[0].ID)))
			equal(t, fmt.Sprint(len(keys), " ", res.Output), want)
			equal(t, keys[len(keys)-1], keys[0])
		})
	}
}

func TestWhatAPlansFunctionReturns(t *testing.T) {
	for want, returned := range map[string]func() error{
		"failed false plan 'plan': secret":    func() error { return errors.New("secret") },
		"failed false plan 'plan': panic: no": func() error { panic("no") },
		"failed false sorry":                  func() error { return errand.Fail("sorry") },
		"failed true the function of 'plan'":  func() error { return errand.NeedApproval(nil) },
	} {
		res, err := durable(planOf(func(context.Context) (string, error) { return "", returned() })).Run(t.Context(), begin)
		has(t, fmt.Sprint(res.Status, " ", res.Resumable, " ", as[*errand.Failure](t, err).Message), want)
		lacks(t, res.Failure.Public, "secret")
	}
}

func TestATransientFailureOfAPlanRepeatsOnlyWhatFailed(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var done []string
		tries := 0
		completed(t)(durable(planOf(func(ctx context.Context) (int, error) {
			must(errand.Do(ctx, "first", "a", effect(&done)))
			return errand.Do(ctx, "second", 0, func(context.Context, int) (int, error) {
				tries++
				if tries < 3 {
					return 0, errand.Transient(errors.New("busy"))
				}
				return 0, nil
			})
		})).Run(t.Context(), begin))
		equal(t, [2]int{len(done), tries}, [2]int{1, 3})
	})
}

func TestAPlanThatIsStoppedCannotAnswerWithHalfItsWork(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := et.Script(after(time.Minute, et.Say("whole")))
		r := durable(planOf(func(ctx context.Context) (string, error) {
			answer, _ := errand.CallAgent[string](ctx, agent("a", model), "x")
			return "got " + answer, nil
		}))
		first := must(r.Start(t.Context(), begin))
		time.Sleep(time.Second)
		first.Leave()
		_, err := first.Wait()
		is(t, err, errand.ErrLeft)
		equal(t, completed(t)(r.Resume(t.Context(), "r")).Output, "got whole")
	})
}

func TestAToolCanRunAPlanThatParks(t *testing.T) {
	pay := gated("pay")
	plan := planOf(func(ctx context.Context) (string, error) {
		return errand.CallTool[string](ctx, "pay", pay.Tool, args{})
	})
	host := tool("host", func(ctx context.Context, _ args) (string, error) {
		return errand.CallAgent[string](ctx, plan, "go")
	}).idempotent()
	s := suspended(t)(run(t, agent("a", thenDone(call("host")), host)))
	outcomes(t, completed(t)(s.Resume(t.Context(), approvals(s.Pending)...)).Messages, "success")
	pay.ran(t, 1)
}

func TestAPlanTakesNoMessageAndHandsNothingOver(t *testing.T) {
	pay := gated("pay")
	r := durable(planOf(func(ctx context.Context) (string, error) {
		return errand.CallTool[string](ctx, "pay", pay.Tool, args{})
	}))
	_ = suspended(t)(r.Run(t.Context(), errand.Input{Prompt: "go", ID: "r", Conversation: "c"}))
	is(t, must(r.Attach(t.Context(), "r")).Send(t.Context(), journal.Root, "hi"), errand.ErrRefused)
	_, err := r.Run(t.Context(), errand.Input{Prompt: "more", Conversation: "c", KeepWaiting: true})
	has(t, err.Error(), "those of a plan")
}

func TestAnAgentIsNotCalledWithNothing(t *testing.T) {
	model := shouting()
	for _, input := range []any{nil, "", " \n"} {
		res := completes(t, planOf(func(ctx context.Context) (string, error) {
			_, err := errand.CallAgent[string](ctx, agent("a", model), input)
			return fmt.Sprint(err), nil
		}))
		has(t, res.Output, "is empty")
	}
	equal(t, len(model.Requests()), 0)
}

func TestAStepWhoseContextHasEndedDoesNotRun(t *testing.T) {
	for name := range asking(gated("pay")) {
		t.Run(name, func(t *testing.T) {
			pay := returning("pay", "paid", nil)
			plan := planOf(func(ctx context.Context) (string, error) {
				ctx, cancel := context.WithCancel(ctx)
				cancel()
				var askers sync.WaitGroup
				for asker := range 16 { // so that goroutines look for work while the run hands it out
					askers.Go(func() {
						for i := range 100 {
							if asking(pay)[name](ctx, fmt.Sprint(asker, "/", i)) == nil {
								t.Error("a step succeeded")
							}
						}
					})
				}
				askers.Wait()
				return "ok", nil
			})
			equal(t, completes(t, plan).Usage.Requests, 0)
			pay.ran(t, 0)
		})
	}
}

func TestAFinishedStepGivesItsResultAgainAlthoughItsContextHasEnded(t *testing.T) {
	for name := range asking(gated("pay")) {
		subtest(t, name, func(t *testing.T) {
			pay, deadline := returning("pay", "paid", nil), time.Now().Add(time.Minute)
			r := durable(planOf(func(ctx context.Context) (string, error) {
				timed, cancel := context.WithDeadline(ctx, deadline)
				defer cancel()
				if err := asking(pay)[name](timed, "first"); err != nil {
					return "", err
				}
				return errand.CallTool[string](ctx, "last", gated("send").Tool, args{})
			}))
			s := suspended(t)(r.Run(t.Context(), begin))
			time.Sleep(time.Hour)
			completed(t)(s.Resume(t.Context(), approvals(s.Pending)...))
			pay.ran(t, 1)
		})
	}
}
