package replay_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

// after is a model that takes a while.
func after(d time.Duration, then chat.Model) chat.Model {
	return chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		if !driver.Sleep(ctx, d) {
			return nil, ctx.Err()
		}
		return then.Reply(ctx, req)
	})
}

func TestATurnThatTookOverCallsAndWasCancelledByItsContextReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop()
		first, _ := s.Run(t.Context(), errand.Input{Prompt: "Refund 7"})
		s.Agent.Model = after(time.Minute, et.Say("Soon."))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		res, err := s.Run(ctx, errand.Input{Prompt: "When?", Conversation: first.Conversation, KeepWaiting: true})
		if err == nil || len(res.Pending) != 1 {
			t.Fatalf("%v: %+v", err, res)
		}
		if d := differenceOf(t, s.Agent, export(t, s.Store, res.Run)); d != nil {
			t.Error(d)
		}
	})
}

func TestATurnThatTookOverCallsAndTimedOutAsACallEndedReplaysInOrder(t *testing.T) {
	for range 50 { // since the run may hear of either first
		synctest.Test(t, func(t *testing.T) {
			s := newShop()
			first, _ := s.Run(t.Context(), errand.Input{Prompt: "Refund 7"}) // it is suspended
			s.Agent.Timeout = time.Second
			helper := newShop().Agent
			helper.Name, helper.Model = "helper", et.Call("refund", order{8})
			s.Agent.Subagents = []errand.Subagent{{Agent: helper}}
			s.Agent.Tools = append(s.Agent.Tools, errand.NewTool("slow", "Waits", func(context.Context, order) (string, error) {
				time.Sleep(time.Second)
				return "done", nil
			}))
			s.Agent.Model = et.Together(et.Background("helper", "Refund 8"), et.Call("slow", order{8}))
			res, err := s.Run(t.Context(), errand.Input{Prompt: "And 8", Conversation: first.Conversation, KeepWaiting: true})
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Fatal(err)
			}
			if d, err := replay.OutOfOrder(t.Context(), s.Agent, export(t, s.Store, res.Run)); d != nil || err != nil {
				t.Fatal(d, err)
			}
		})
	}
}

func TestATurnThatTimedOutWhileItWaitedForACarriedTaskReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lead, clerk := office()
		lead.Subagents[0].MaxQuestions = 1
		lead.Model = et.InOrder(et.Background("shop", "Refund 7"), et.Call("wait_tasks", `{}`))
		clerk.Model = et.InOrder(
			et.Call("refund", order{7}), et.Say("refunded"),
			after(2*time.Second, et.Call("ask_parent", `{"question":"Which?"}`)), et.Say("guessed"),
		)
		runner := &errand.Runner{Agent: lead, Store: new(journal.Memory), Logger: quiet}
		first, _ := runner.Run(t.Context(), errand.Input{Prompt: "go"}) // it is suspended

		lead.Timeout = time.Second
		lead.Model = after(time.Millisecond,
			et.Call("task", `{"description":"more","subagent_type":"shop","mode":"sync","continue_task":"last"}`))
		run, err := runner.Start(t.Context(), errand.Input{Prompt: "more", Conversation: first.Conversation, KeepWaiting: true})
		if err != nil {
			t.Fatal(err)
		}
		if err := run.Decide(t.Context(), errand.Approve(first.Pending[0].ID)); err != nil {
			t.Fatal(err)
		}
		if _, err := run.Wait(); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		if d := differenceOf(t, lead, export(t, runner.Store, run.ID)); d != nil {
			t.Error(d)
		}
	})
}

func TestACallThatTimedOutBeforeItsAgentDidReplays(t *testing.T) {
	for name, set := range map[string]func(*errand.Tool){
		"to be corrected": func(*errand.Tool) {},
		"with no retries": func(tool *errand.Tool) { tool.Retries, tool.FailWhenSpent = errand.None, true },
		"to be disabled":  func(tool *errand.Tool) { tool.DisableAfter = 1 },
		"not idempotent":  func(tool *errand.Tool) { tool.Idempotent = false },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				slow := errand.NewTool("slow", "Waits", func(context.Context, order) (string, error) {
					time.Sleep(3 * time.Second) // whatever its context says
					return "", errand.Fail("It got half way.")
				})
				slow.Idempotent, slow.Timeout = true, time.Second
				set(&slow)
				agent := &errand.Agent{Tools: []errand.Tool{slow}, Model: et.Call("slow", order{7}), Timeout: 2 * time.Second}
				if d := differenceOf(t, agent, record(t, agent)); d != nil {
					t.Error(d)
				}
			})
		})
	}
}

func TestAToolThatWordsItsFailureLikeATimeoutReplays(t *testing.T) {
	const text = "The call timed out after 3 tries."
	for _, err := range []error{errand.Retry(text), errand.Fail(text)} {
		look := errand.NewTool("look", "Looks", func(context.Context, order) (string, error) { return "", err })
		agent := &errand.Agent{Tools: []errand.Tool{look}, Model: et.Script(et.Call("look", order{7}), et.Say("done"))}
		if d := differenceOf(t, agent, record(t, agent)); d != nil {
			t.Error(d)
		}
	}
}

// A slowStore takes a second to read a journal.
type slowStore struct{ journal.Store }

func (s slowStore) Events(ctx context.Context, run string, since int) ([]journal.Event, error) {
	if !driver.Sleep(ctx, time.Second) {
		return nil, ctx.Err()
	}
	return s.Store.Events(ctx, run, since)
}

func TestATaskThatWasCancelledWhileItsHistoryWasReadReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lead, _ := office()
		lead.Subagents[0].Agent.Model = et.Script(et.Call("look", order{7}), et.Say("found"))
		runner := &errand.Runner{Agent: lead, Store: slowStore{new(journal.Memory)}, Logger: quiet}
		first, err := runner.Run(t.Context(), errand.Input{Prompt: "go"})
		if err != nil {
			t.Fatal(err)
		}
		lead.Model = et.InOrder(
			et.Call("task", `{"description":"more","subagent_type":"shop","mode":"async","continue_task":"last"}`),
			after(time.Millisecond, et.Call("cancel_task", `{"task_id":"`+first.Tasks[0].ID+`","force":true}`)),
			et.Say("done"),
		)
		res, err := runner.Run(t.Context(), errand.Input{Prompt: "more", Conversation: first.Conversation})
		if err != nil {
			t.Fatal(err)
		}
		if d := differenceOf(t, lead, export(t, runner.Store, res.Run)); d != nil {
			t.Error(d)
		}
	})
}

func TestAPlanGoesOnAndReplaysWhenTheTaskThatHeldItUpIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lead, _ := office()
		plan := errand.NewPlan("plan", func(ctx context.Context, _ string) (string, error) {
			return errand.CallAgent[string](ctx, lead, "go")
		})
		// This keeps the session alive while the function waits.
		lead.Permissions.Notify = func(ctx context.Context, _ errand.Notice) error {
			_, err := after(2*time.Second, et.Say("told")).Reply(ctx, new(chat.Request))
			return err
		}
		runner := &errand.Runner{Agent: plan, Store: new(journal.Memory), Logger: quiet}
		run, err := runner.Start(t.Context(), errand.Input{Prompt: "go"})
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		if err := run.Cancel(t.Context(), load(t, runner.Store, run.ID).Pending[0].Task, false); err != nil {
			t.Fatal(err)
		}
		if res, err := run.Wait(); err != nil || res.Output != "done" {
			t.Fatalf("%v: %+v", err, res)
		}
		if d := differenceOf(t, plan, export(t, runner.Store, run.ID)); d != nil {
			t.Error(d)
		}
	})
}

func TestAResumedRunKnowsTheHistoryOfATaskThatWasCancelledBeforeItWasRead(t *testing.T) {
	lead, _ := office()
	lead.Subagents[0].Agent.Model = et.Say("found")
	lead.Tools = newShop().Agent.Tools
	s := &shop{Runner: &errand.Runner{Agent: lead, Store: new(journal.Memory), Logger: quiet}}
	first := s.complete(t, errand.Input{Prompt: "go"})
	lead.Model = et.InOrder(
		et.Call("refund", order{1}),
		et.Together(
			et.Call("task", `{"description":"more","subagent_type":"shop","mode":"async","continue_task":"last"}`),
			et.Call("cancel_task", `{"task_id":"`+first.Tasks[0].ID+`","force":true}`),
		),
		et.Call("refund", order{2}), et.Call("check_task", `{}`), et.Say("done"),
	)
	res := s.complete(t, errand.Input{Prompt: "more", Conversation: first.Conversation})
	if d := differenceOf(t, lead, export(t, s.Store, res.Run)); d != nil {
		t.Error(d)
	}
}

func TestACallWhosePreviewTurnedOutStaleAsItsAgentTimedOutReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pay := errand.NewTool("pay", "Pays", func(context.Context, order) (string, error) {
			return "", errand.NeedApproval("it is a lot")
		})
		pay.Preview = func(context.Context, json.RawMessage) (errand.Preview, error) {
			time.Sleep(2 * time.Second)
			return errand.Preview{Text: "pays", Basis: time.Now().String()}, nil
		}
		agent := &errand.Agent{Tools: []errand.Tool{pay}, Model: et.Call("pay", order{7}), Timeout: 3 * time.Second}
		if d := differenceOf(t, agent, record(t, agent)); d != nil {
			t.Error(d)
		}
	})
}

func TestASummaryThatCameOutUselessAsItsProcessLeftIsAskedForAgainAndReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		summaries := et.InOrder(et.Say(""), et.Say("It was said."))
		agent := &errand.Agent{Model: et.Then(func(req *chat.Request) chat.Model {
			if !req.Compacting {
				return et.Say(strings.Repeat("word ", 500))
			}
			time.Sleep(time.Second) // whatever its context says
			return summaries
		})}
		s := &shop{Runner: &errand.Runner{Agent: agent, Store: new(journal.Memory), Logger: quiet}}
		first := s.complete(t, errand.Input{Prompt: "go"})
		run, err := s.Start(t.Context(), errand.Input{Prompt: "more", Conversation: first.Conversation, Compact: true})
		if err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		run.Leave()
		_, _ = run.Wait() // it was left
		if _, err := s.Resume(t.Context(), run.ID); err != nil {
			t.Fatal(err)
		}
		rec := export(t, s.Store, run.ID)
		if d := differenceOf(t, agent, rec); d != nil {
			t.Error(d)
		}
		if c := rec.Events()[stepOf(rec, journal.Compacted, 0)-1].Compaction; c.Summary != "It was said." {
			t.Errorf("%+v", c)
		}
	})
}

// A slowPast takes longer to read earlier turns than a process that is leaving waits.
type slowPast struct{ journal.Store }

func (s slowPast) History(ctx context.Context, run string, limit int) ([][]journal.Event, error) {
	if !driver.Sleep(ctx, time.Minute) {
		return nil, ctx.Err()
	}
	return s.Store.History(ctx, run, limit)
}

func TestAHookedDelegationThatWasLeftWhileItsPastWasReadReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lead, worker := office()
		worker.Model, lead.Model = et.Say("found"), et.Say(strings.Repeat("word ", 500))
		lead.Hooks.BeforeTool = func(context.Context, *errand.Call) error { return nil }
		s := &shop{Runner: &errand.Runner{Agent: lead, Store: slowPast{new(journal.Memory)}, Logger: quiet}}
		in := errand.Input{Prompt: "go", Conversation: "c"}
		for range 6 {
			s.complete(t, in)
		}
		lead.Model = et.Say("in short")
		s.complete(t, errand.Input{Prompt: "less", Conversation: "c", Compact: true})
		lead.Model = et.InOrder(
			et.Call("task", `{"description":"more","subagent_type":"shop","continue_task":"last"}`), et.Say("done"),
		)
		run, err := s.Start(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		run.Leave()
		if res, _ := run.Wait(); len(res.Tasks) > 0 {
			t.Fatal("the delegation began before the run was left")
		}
		if d := differenceOf(t, lead, export(t, s.Store, run.ID)); d != nil {
			t.Error(d)
		}
		if _, err := s.Resume(t.Context(), run.ID); err != nil {
			t.Fatal(err)
		}
		if d := differenceOf(t, lead, export(t, s.Store, run.ID)); d != nil {
			t.Error(d)
		}
	})
}

func TestATurnThatTookOverCallsAndTimedOutBeforeItsReplyReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop()
		first, _ := s.Run(t.Context(), errand.Input{Prompt: "Refund 7"})
		s.Agent.Timeout = time.Second
		s.Agent.Model = et.Then(func(*chat.Request) chat.Model {
			time.Sleep(2 * time.Second) // whatever its context says
			return et.Call("look", order{7})
		})
		s.Agent.Hooks.AfterModel = func(context.Context, *chat.Reply) error { return errand.Retry("not so") }
		res, err := s.Run(t.Context(), errand.Input{Prompt: "When?", Conversation: first.Conversation, KeepWaiting: true})
		if err == nil || len(res.Pending) != 1 {
			t.Fatalf("%v: %+v", err, res)
		}
		if d := differenceOf(t, s.Agent, export(t, s.Store, res.Run)); d != nil {
			t.Error(d)
		}
	})
}
