package replay_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
	"github.com/errand-go/errand/store/sqlite"
)

// record runs an agent to its end, and approves all that it asks about.
func record(t testing.TB, agent *errand.Agent) *replay.Recording {
	t.Helper()
	runner := &errand.Runner{Agent: agent, Store: new(journal.Memory), Logger: quiet}
	res, _ := runner.Run(t.Context(), errand.Input{Prompt: "go", Labels: map[string]string{"user": "ann"}})
	for len(res.Pending) > 0 {
		res, _ = runner.Resume(t.Context(), res.Run, errand.Approve(res.Pending[0].ID))
	}
	return export(t, runner.Store, res.Run)
}

func differenceOf(t testing.TB, agent *errand.Agent, rec *replay.Recording) *replay.Difference {
	t.Helper()
	report, err := replay.Run(t.Context(), agent, rec)
	if err != nil {
		t.Fatal(err)
	}
	return report.Difference
}

// office returns a lead that delegates the shop's work, and that shop.
func office() (lead, shop *errand.Agent) {
	shop = newShop().Agent
	shop.Hooks.BeforeTool = func(_ context.Context, call *errand.Call) error {
		if call.Tool == "mail" {
			call.Args = json.RawMessage(`{"order":70}`)
		}
		return nil
	}
	return &errand.Agent{
		Name: "lead", Instructions: "You lead.", Subagents: []errand.Subagent{{Agent: shop}},
		Model: et.Script(et.Delegate("shop", "Refund 7"), et.Say("done")),
	}, shop
}

func TestAChangeIsCaughtAtTheStepWhereItArises(t *testing.T) {
	lead, _ := office()
	rec := record(t, lead)
	request := func(n int) int { return stepOf(rec, journal.Requested, n) }
	call := func(n int) int { return stepOf(rec, journal.CallStarted, n) } // task, look, mail, refund, refund
	onTool := func(tool string, hook func(*errand.Call) error) func(context.Context, *errand.Call) error {
		return func(_ context.Context, call *errand.Call) error {
			if call.Tool == tool {
				return hook(call)
			}
			return nil
		}
	}
	for name, test := range map[string]struct {
		change func(lead, shop *errand.Agent)
		step   int
		agent  string
		diff   string
	}{
		"the root's instructions": {
			func(a, _ *errand.Agent) { a.Instructions = "You rule." }, request(0), "lead", "-You lead.\n+You rule.\n",
		},
		"a subagent's instructions": {
			func(_, s *errand.Agent) { s.Instructions = "You run a shop.\nBe firm." }, request(1), "lead/shop",
			" You run a shop.\n-Be kind.\n+Be firm.\n",
		},
		"computed instructions": {
			func(_, s *errand.Agent) {
				s.MoreInstructions = func(ctx context.Context) (string, error) { return errand.CallFrom(ctx).Labels["user"], nil }
			}, request(1), "lead/shop", "+ann\n",
		},
		"a tool's description": {
			func(_, s *errand.Agent) { s.Tools[1].Description = "Mails" }, request(1), "lead/shop", "-Does mail\n+Mails\n",
		},
		"a tool's schema": {
			func(_, s *errand.Agent) {
				s.Tools[0] = errand.NewTool("look", "Does look", func(context.Context, struct {
					Order float64 `json:"order"`
				}) (string, error) {
					return "", nil
				})
			}, request(1), "lead/shop", `+      "type": "number"`,
		},
		"the output's schema": {
			func(a, _ *errand.Agent) { a.Output = errand.OutputOf[order](nil) }, request(0), "lead", "+output:",
		},
		"a setting": {
			func(a, _ *errand.Agent) { a.Settings.MaxTokens = 9 }, request(0), "lead", `+settings: {"max_tokens":9}`,
		},
		"the model": {
			func(a, _ *errand.Agent) { a.Model = keyless{name: "other:model"} }, request(0), "lead", "+model: other:model",
		},
		"a limit on requests": {
			func(_, s *errand.Agent) { s.Limits.Requests = 2 }, request(3), "lead/shop", "reached its limit of 2 requests",
		},
		"a limit on calls": {
			func(_, s *errand.Agent) { s.Limits.ToolCalls = 1 }, call(2), "lead/shop", "reached its limit of 1 tool calls",
		},
		"the budget": {
			func(a, _ *errand.Agent) { a.Budget.Requests = 5 }, request(5), "lead", "the run's budget of 5 requests",
		},
		"a hook before the model": {
			func(_, s *errand.Agent) {
				s.Hooks.BeforeModel = func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
					if len(req.Messages) > 3 {
						req.Messages = append(req.Messages, chat.UserMessage("Hurry."))
					}
					return nil, nil
				}
			}, request(3), "lead/shop", "+user:\n+Hurry.\n",
		},
		"a hook that answers": {
			func(a, _ *errand.Agent) {
				a.Hooks.BeforeModel = func(context.Context, *chat.Request) (*chat.Reply, error) { return nil, errand.Skip("no") }
			}, request(0), "lead", "+no",
		},
		"a hook that gives other arguments": {
			func(_, s *errand.Agent) {
				s.Hooks.BeforeTool = onTool("mail", func(c *errand.Call) error {
					c.Args = json.RawMessage(`{"order":71}`)
					return nil
				})
			}, call(2), "lead/shop", `+  "order": 71`,
		},
		"a hook that is gone": {func(_, s *errand.Agent) { s.Hooks.BeforeTool = nil }, call(2), "lead/shop", `+  "order": 7`},
		"a hook that refuses": {
			func(a, _ *errand.Agent) {
				a.Hooks.BeforeValidate = onTool("look", func(*errand.Call) error { return errand.Fail("closed") })
			}, call(1), "lead/shop", "+closed",
		},
		"a validator": {
			func(_, s *errand.Agent) {
				s.Tools[2].Validate = func(context.Context, json.RawMessage) error { return errand.Retry("too much") }
			}, call(3), "lead/shop", "+too much",
		},
		"an output validator": {
			func(a, _ *errand.Agent) {
				a.Output = errand.OutputOf(func(context.Context, string) error { return errand.Retry("too short") })
			}, request(5), "lead", "too short",
		},
		"an approval that is gone": {
			func(_, s *errand.Agent) { s.Tools[2].Approval = false }, call(3), "lead/shop", "+the body of refund runs",
		},
		"an approval that is new": {
			func(_, s *errand.Agent) { s.Tools[0].Approval = true }, call(1), "lead/shop", "+call parked (approval): look",
		},
		"a rule": {
			func(a, _ *errand.Agent) { a.Permissions.Deny = []string{"mail"} }, call(2), "lead/shop", "the rule mail forbids it",
		},
	} {
		t.Run(name, func(t *testing.T) {
			lead, shop := office()
			if d := differenceOf(t, lead, rec); d != nil {
				t.Fatal(d)
			}
			test.change(lead, shop)
			d := differenceOf(t, lead, rec)
			if d == nil || d.Step != test.step || d.Agent != test.agent || !strings.Contains(d.Diff, test.diff) {
				t.Errorf("want step %d in %s, with %q, but got %v", test.step, test.agent, test.diff, d)
			}
		})
	}
}

func TestAHookThatNoLongerAnswersOrRefusesIsCaught(t *testing.T) {
	agent := newShop().Agent
	agent.Hooks.BeforeTool = func(context.Context, *errand.Call) error { return errand.Skip("cached") }
	agent.Hooks.BeforeModel = func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
		if len(req.Messages) > 1 {
			return &chat.Reply{Parts: []chat.Part{chat.TextPart("enough")}}, nil
		}
		return nil, nil
	}
	rec, hooks := record(t, agent), agent.Hooks
	for step, without := range map[int]errand.Hooks{
		0: hooks, stepOf(rec, journal.CallStarted, 0): {BeforeModel: hooks.BeforeModel},
		stepOf(rec, journal.Requested, 1): {BeforeTool: hooks.BeforeTool},
	} {
		agent.Hooks = without
		if d := differenceOf(t, agent, rec); (d == nil) != (step == 0) || d != nil && d.Step != step {
			t.Errorf("want step %d: %v", step, d)
		}
	}
}

func TestAStopThatWasMendedIsNoDifferenceButOneThatWasNotIs(t *testing.T) {
	s := newShop()
	s.Agent.Limits.Requests, s.Agent.Tools[2].Approval = 2, false
	res, _ := s.Run(t.Context(), errand.Input{Prompt: "go"})
	stopped := export(t, s.Store, res.Run)
	if d := differenceOf(t, s.Agent, stopped); d != nil {
		t.Error(d)
	}
	s.Agent.Limits.Requests = 0
	if d := differenceOf(t, s.Agent, stopped); d == nil {
		t.Error("the raised limit was not noticed")
	}
	if _, err := s.Resume(t.Context(), res.Run); err != nil {
		t.Fatal(err)
	}
	report, err := replay.Run(t.Context(), s.Agent, export(t, s.Store, res.Run))
	if err != nil || report.Difference != nil || report.Output != "After refund of order 7" || report.Steps != 7 {
		t.Errorf("%v: %+v", err, report)
	}
}

// A counting toolset has a tool that needs approval, and instructions.
type counting struct{ opened, ran atomic.Int64 }

func (c *counting) Instructions() string { return "Deploy with care." }

func (c *counting) Open(context.Context) ([]errand.Tool, func(), error) {
	c.opened.Add(1)
	deploy := errand.NewTool("deploy", "Deploys", func(context.Context, struct{}) (string, error) {
		c.ran.Add(1)
		return "deployed", nil
	})
	deploy.Approval = true
	return []errand.Tool{deploy}, nil, nil
}

func TestToolsetsAreNotOpenedAndModelsNeedNoKey(t *testing.T) {
	set := new(counting)
	agent := &errand.Agent{
		Instructions: "Hi.",
		Toolsets:     []errand.Toolset{set},
		Model:        et.Script(et.Call("deploy", "{}"), et.Say("up")),
	}
	rec := record(t, agent)
	set.opened.Store(0)
	for _, model := range []chat.Model{agent.Model, nil, keyless{name: "errandtest:script"}} {
		agent.Model = model
		if d := differenceOf(t, agent, rec); d != nil || set.opened.Load() != 0 || set.ran.Load() != 1 {
			t.Errorf("%v, with the toolset opened %d times", d, set.opened.Load())
		}
	}
	agent.Instructions = "Hello."
	if d := differenceOf(t, agent, rec); d == nil || !strings.Contains(d.Diff, "+Hello.\n \n Deploy with care.") {
		t.Error(d)
	}
	agent.Instructions, agent.Toolsets = "Hi.", nil
	if d := differenceOf(t, agent, rec); d == nil || !strings.Contains(d.Diff, "-tool deploy:") {
		t.Error(d)
	}
}

type keyless struct {
	chat.Model
	name string
}

func (k keyless) String() string { return k.name }
func (keyless) Check() error     { return errors.New("no key") }

func TestCodeThatRunsInAReplayCanTellAndReachesNoModel(t *testing.T) {
	var asked, judged atomic.Int64
	var saw []string
	see := func(ctx context.Context, what string) {
		if errand.CallFrom(ctx).Replay {
			saw = append(saw, what)
		}
	}
	judge := &errand.Agent{Model: et.Then(func(*chat.Request) chat.Model { asked.Add(1); return et.Say("fine") })}
	check := errand.NewTool("check", "", func(context.Context, struct{}) (string, error) { judged.Add(1); return "", nil })
	agent := newShop().Agent
	agent.Model = et.Script(et.Call("look", order{7}), et.Say("done"))
	agent.MoreInstructions = func(ctx context.Context) (string, error) {
		see(ctx, "instructions")
		if errand.CallFrom(ctx).Replay {
			return "", replay.ErrAsRecorded
		}
		return "It is " + time.Now().String(), nil
	}
	agent.Tools[0].Validate = func(ctx context.Context, _ json.RawMessage) error { see(ctx, "validator"); return nil }
	agent.Output = errand.OutputOf(func(ctx context.Context, _ string) error { see(ctx, "output"); return nil })
	agent.Hooks.BeforeModel = func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		see(ctx, "model")
		res, _ := judge.Run(ctx, "Is it safe?")
		req.Instructions += res.Output
		return nil, nil
	}
	agent.Hooks.BeforeTool = func(ctx context.Context, call *errand.Call) error {
		if call.Tool == "check" {
			return nil
		}
		see(ctx, "tool")
		_, err := check.Call(ctx, struct{}{})
		return err
	}
	rec := record(t, agent)
	if d := differenceOf(t, agent, rec); d != nil || asked.Load() != 2 || judged.Load() != 1 ||
		fmt.Sprint(saw) != "[instructions model validator tool model output]" {
		t.Errorf("%v, with %d requests, %d calls and %v", d, asked.Load(), judged.Load(), saw)
	}
}

func TestAnOverflowReplaysWhetherOrNotItsProviderStatedTheWindow(t *testing.T) {
	for _, window := range []int{0, 600} {
		agent := newShop().Agent
		agent.Instructions, agent.Context.Window = strings.Repeat("Be kind. ", 4000), 7000 // which these do not fit
		overflow := et.Error(&chat.Error{Kind: chat.Overflow, Status: 400, Window: window})
		look := et.Call("look", order{7})
		model := et.InOrder(look, look, look, look, overflow, et.Say("done"))
		agent.Model = et.Then(func(req *chat.Request) chat.Model {
			if req.Compacting {
				return et.Say("So far.")
			}
			return model
		})
		agent.Tools[0] = errand.NewTool("look", "Looks", func(context.Context, order) (string, error) {
			return strings.Repeat("Found. ", 60), nil
		})
		rec := record(t, agent)
		end := rec.Events()[len(rec.Events())-1]
		if d := differenceOf(t, agent, rec); d != nil || (end.Status == journal.Completed) != (window == 0) {
			t.Errorf("with a window of %d, the run ended with %v: %v", window, end.Failure, d)
		}
	}
}

type conversation struct {
	*world
	runs []string
}

// realConversations has n worlds converse at once, on the real clock and in one SQLite file.
func realConversations(t *testing.T, first uint64, n int) (all []conversation) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "runs.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	done := make(chan conversation)
	for seed := range uint64(n) {
		go func() {
			c := conversation{world: newWorld(first+seed, 2*time.Millisecond)}
			defer func() { done <- c }()
			c.store.Store, c.name = store, fmt.Sprint("talk", seed)
			c.runs = c.converse(t, 1+int(seed%2))
		}()
	}
	for range n {
		all = append(all, <-done)
	}
	return all
}

func TestRealConcurrentRunsReplayToTheSameResult(t *testing.T) {
	seen := map[string]int{}
	const atOnce = 10
	for batch := range untilVaried(t, *worlds/10/atOnce, seen) {
		for _, c := range realConversations(t, batch*atOnce, atOnce) {
			for _, run := range c.runs {
				c.replaysTheSame(t, run, seen)
			}
		}
	}
}

func TestWhatAnAfterHookMadeOfAReplyIsTakenAsRecorded(t *testing.T) {
	script := func() *et.Model { return et.Script(et.Call("look", order{7}), et.Say("draft"), et.Say("final")) }
	onDraft := func(err error) func(context.Context, *chat.Reply) error {
		return func(_ context.Context, r *chat.Reply) error {
			if r.Message().Text() == "draft" {
				return err
			}
			return nil
		}
	}
	afterHooks := map[string]func(context.Context, *chat.Reply) error{
		"skips":      onDraft(errand.Skip("no answer today")),
		"sends back": onDraft(errand.Retry("be brief")),
		"fails":      onDraft(errors.New("the filter is down")),
		"rewrites": func(_ context.Context, r *chat.Reply) error {
			if call := r.Parts[0].Call; call != nil {
				call.Args = []byte(`{"order":8}`)
			}
			return nil
		},
	}
	for name, after := range afterHooks {
		for _, fromHook := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", fromHook), func(t *testing.T) {
				agent := newShop().Agent
				agent.Model, agent.Hooks.AfterModel = script(), after
				if fromHook {
					agent.Hooks.BeforeModel = script().Reply
				}
				agent.Output = errand.OutputOf(func(_ context.Context, answer string) error {
					if answer != "final" {
						return errand.Retry("that is not final")
					}
					return nil
				})
				if d := differenceOf(t, agent, record(t, agent)); d != nil {
					t.Error(d)
				}
			})
		}
	}
}

func TestAChangedReplyOfAHookIsCaughtBehindAnAfterHookThatOnlyWatches(t *testing.T) {
	agent := newShop().Agent
	agent.Hooks.BeforeModel = et.Say("yes").Reply
	agent.Hooks.AfterModel = func(context.Context, *chat.Reply) error { return nil }
	rec := record(t, agent)
	agent.Hooks.BeforeModel = et.Say("no").Reply
	if d := differenceOf(t, agent, rec); d == nil || !strings.Contains(d.Diff, "+no") {
		t.Error(d)
	}
}

func TestAHooksReplyIsMendedAsItWasInTheRun(t *testing.T) {
	agent := newShop().Agent
	agent.Hooks.BeforeModel = et.Script(et.Call("look", `{"order":"7"}`), et.Say("done")).Reply
	if d := differenceOf(t, agent, record(t, agent)); d != nil {
		t.Error(d)
	}
}

func TestAnAfterHookThatEditsArgumentsInPlaceLeavesAHooksReplyAlone(t *testing.T) {
	const given = `{"order":"7"}`
	canned := &chat.Call{ID: "c", Name: "look", Args: []byte(given)}
	agent := newShop().Agent
	agent.Hooks.BeforeModel = func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		if len(req.Messages) > 1 {
			return et.Say("done").Reply(ctx, req)
		}
		return &chat.Reply{Parts: []chat.Part{{Kind: chat.KindCall, Call: canned}}}, nil
	}
	agent.Hooks.AfterModel = func(_ context.Context, r *chat.Reply) error {
		for _, c := range r.Message().Calls() {
			c.Args[len(`{"order":"`)]++
		}
		return nil
	}
	if d := differenceOf(t, agent, record(t, agent)); d != nil {
		t.Error(d)
	}
	if string(canned.Args) != given {
		t.Errorf("the hook's own reply became %s", canned.Args)
	}
}

func TestWhatAnAfterHookMadeOfAHooksSummaryIsTakenAsRecorded(t *testing.T) {
	for _, verdict := range []error{nil, errand.Retry("no")} {
		agent := &errand.Agent{Model: et.Say(strings.Repeat("word ", 500))}
		agent.Hooks.BeforeModel = func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
			if !req.Compacting {
				return nil, nil
			}
			return et.Say("draft").Reply(ctx, req)
		}
		agent.Hooks.AfterModel = func(_ context.Context, r *chat.Reply) error {
			if r.Parts[0].Text != "draft" {
				return nil
			}
			r.Parts[0].Text = "It was said."
			return verdict
		}
		s := &shop{Runner: &errand.Runner{Agent: agent, Store: new(journal.Memory), Logger: quiet}}
		first := s.complete(t, errand.Input{Prompt: "go"})
		res := s.complete(t, errand.Input{Prompt: "more", Conversation: first.Conversation, Compact: true})
		if d := differenceOf(t, agent, export(t, s.Store, res.Run)); d != nil {
			t.Error(d)
		}
	}
}

func TestAHookThatNowAnswersForAModelThatWasOverruledIsADifference(t *testing.T) {
	agent := &errand.Agent{Model: et.Say("draft")}
	agent.Hooks.AfterModel = func(context.Context, *chat.Reply) error { return errand.Skip("final") }
	rec := record(t, agent)
	agent.Hooks.BeforeModel = et.Say("canned").Reply
	if d := differenceOf(t, agent, rec); d == nil || !strings.Contains(d.Diff, "+canned") {
		t.Error(d)
	}
}

func TestAnOverruledReplyOfAHookReplaysWithTheUsageThatItClaims(t *testing.T) {
	agent := newShop().Agent
	agent.Hooks.BeforeModel = et.Together(et.Say("cached"), et.Give(chat.Reply{Usage: chat.Usage{InputTokens: 9}})).Reply
	agent.Hooks.AfterModel = func(context.Context, *chat.Reply) error { return errand.Skip("final") }
	if d := differenceOf(t, agent, record(t, agent)); d != nil {
		t.Error(d)
	}
}

func TestAModelsCallThatHasTheIDOfAFunctionReplays(t *testing.T) {
	agent := newShop().Agent
	agent.Tools = append(agent.Tools, hosting("host", &agent.Tools[0]))
	call := &chat.Call{ID: journal.Function, Name: "host", Args: []byte(`{"order":7}`)}
	agent.Model = et.Script(et.Give(chat.Reply{Parts: []chat.Part{{Kind: chat.KindCall, Call: call}}}), et.Say("done"))
	if d := differenceOf(t, agent, record(t, agent)); d != nil {
		t.Error(d)
	}
}
