package errand_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// commands returns a tool like the built-in shell, whose argument s is commands with "; " between them.
func commands() *counted {
	c := returning("sh", "ran", nil)
	c.Approval, c.DefaultApproval = true, true
	c.Subject = func(_ context.Context, data json.RawMessage) (errand.Subject, error) {
		var in args
		err := json.Unmarshal(data, &in)
		subject := errand.Subject{Text: in.S}
		for command := range strings.SplitSeq(in.S, "; ") {
			target := errand.Target{Kind: journal.Command, Text: command, Opaque: command == "?"}
			if command == "cat key" {
				target.Sensitive = "It may hold a secret."
			}
			subject.Targets = append(subject.Targets, target)
		}
		return subject, err
	}
	return c
}

func sh(command string) chat.Model { return et.Call("sh", args{S: command}) }

// fate runs an agent whose last task makes one call, and returns "asked" or that call's outcome.
func fate(t *testing.T, a *errand.Agent) string {
	res, err := run(t, a)
	if _, asked := errors.AsType[*errand.Suspended](err); asked {
		return "asked"
	}
	messages := completed(t)(res, err).Messages
	if len(res.Tasks) > 0 {
		messages = res.Tasks[0].Messages
	}
	return string(results(messages)[0].Outcome)
}

func TestWhichRuleWins(t *testing.T) {
	type rules = errand.Permissions
	all, tests := []string{"sh"}, []string{"sh(go test *)"}
	unasked := func(t *errand.Tool) { t.Approval = false }
	authors := func(t *errand.Tool) { t.DefaultApproval = false }
	for name, c := range map[string]struct {
		parent, own rules
		change      func(*errand.Tool)
		command     string
		want        string
	}{
		"no rule":                           {want: "asked"},
		"an allow lifts a default":          {own: rules{Allow: tests}, want: "success"},
		"from above too":                    {parent: rules{Allow: tests}, want: "success"},
		"only for what it names":            {own: rules{Allow: tests}, command: "go test; rm x", want: "asked"},
		"rules add up":                      {parent: rules{Allow: []string{"sh(ls)"}}, own: rules{Allow: tests}, command: "go test; ls", want: "success"},
		"an allow lifts its agent's choice": {own: rules{Allow: tests}, change: authors, want: "success"},
		"but not one from below":            {parent: rules{Allow: tests}, change: authors, want: "asked"},
		"ask beats allow":                   {own: rules{Allow: all, Ask: tests}, want: "asked"},
		"also a subagent's":                 {parent: rules{Ask: tests}, own: rules{Allow: all}, want: "asked"},
		"deny beats ask":                    {parent: rules{Deny: tests}, own: rules{Ask: all, Allow: all}, want: "denied"},
		"deny looks inside":                 {own: rules{Deny: []string{"s*(rm *)"}}, change: unasked, command: "ls; rm x", want: "denied"},
		"ask needs no Approval":             {own: rules{Ask: tests}, change: unasked, want: "asked"},
		"what cannot be read is asked":      {own: rules{Deny: tests}, change: unasked, command: "?", want: "asked"},
		"a bare allow lifts no sensitivity": {own: rules{Allow: all}, command: "cat key", want: "asked"},
		"a pattern does":                    {own: rules{Allow: []string{"sh(cat key)"}}, command: "cat key", want: "success"},
		"Only lifts nothing":                {change: func(t *errand.Tool) { t.Only = []string{"go test:*"} }, want: "asked"},
		"Only limits":                       {own: rules{Allow: all}, change: func(t *errand.Tool) { t.Only = []string{"ls:*"} }, want: "denied"},
		"a validator still asks": {own: rules{Allow: all}, want: "asked", change: func(t *errand.Tool) {
			t.Validate = func(context.Context, json.RawMessage) error { return errand.NeedApproval(nil) }
		}},
	} {
		subtest(t, name, func(t *testing.T) {
			tool := commands()
			if c.change != nil {
				c.change(&tool.Tool)
			}
			child := agent("child", thenDone(sh(cmp.Or(c.command, "go test"))), tool)
			a := over(agent("a", thenDone(et.Delegate("child", "work"))), child)
			a.Permissions, child.Permissions = c.parent, c.own
			equal(t, fate(t, a), c.want)
			equal(t, tool.runs.Load() == 1, c.want == "success")
		})
	}
}

func TestADeniedCallNamesItsRule(t *testing.T) {
	bubble(t, func(t *testing.T) {
		tool := commands()
		a := agent("a", thenDone(et.Together(sh("rm x"), et.Delegate("child", "work"), sh("ls"))), tool)
		a.Permissions.Deny = []string{"sh(rm *)", "task(child)"}
		s := suspended(t)(run(t, over(a, agent("child", et.Say("hi")))))
		edit := errand.Approve(s.Pending[0].ID)
		edit.Args = json.RawMessage(`{"s":"rm y"}`)
		r := outcomes(t, completed(t)(s.Resume(t.Context(), edit)).Messages, "denied denied denied")
		has(t, r[0].Text, "sh(rm *)")
		has(t, r[1].Text, "task(child)")
		tool.ran(t, 0)

		a.Permissions.Deny = []string{"sh(rm"}
		has(t, fmt.Sprint(a.Check(t.Context())), `"sh(rm" is no rule`)
	})
}

func TestRulesHoldForNestedCallsAndAgents(t *testing.T) {
	bubble(t, func(t *testing.T) {
		inner := commands()
		host := tool("host", func(ctx context.Context, _ args) (string, error) {
			_, denied := inner.Call(ctx, args{S: "rm x"})
			res, err := agent("nested", thenDone(sh("rm y")), inner).Run(ctx, "go")
			restricted, _ := errand.Restricted(ctx, "sh", errand.Subject{Targets: []errand.Target{{Text: "rm z"}}})
			return fmt.Sprint(as[*errand.Signal](t, denied).Kind, " ", results(res.Messages)[0].Outcome, " ", restricted), err
		})
		a := agent("a", thenDone(call("host")), host)
		a.Permissions.Deny = []string{"sh(rm *)"}
		equal(t, results(completes(t, a).Messages)[0].Text, "denied denied true")
	})
}

func TestAnAllowedCallThatIsLostIsNotAskedAboutAsIfItHadNotRun(t *testing.T) {
	bubble(t, func(t *testing.T) {
		slow := sleeping("pay", time.Minute)
		slow.Approval = true
		r := durable(agent("a", thenDone(call("pay")), slow))
		r.Agent.Permissions.Allow = []string{"pay"}
		first := must(r.Start(t.Context(), begin))
		time.Sleep(time.Second)
		second := crashed(t, r)
		completed(t)(first.Wait())
		r.Agent.Permissions.Allow = nil
		outcomes(t, completed(t)(second.Resume(t.Context(), "r")).Messages, "interrupted")
		slow.ran(t, 1)
	})
}

func TestFiftySubagentsCostOneDecision(t *testing.T) {
	bubble(t, func(t *testing.T) {
		tool := commands()
		orders := map[string]chat.Model{
			"Test.": fanOut(50, et.Delegate("tester", "test")), "Other.": sh("go test ./other"),
		}
		tester := agent("tester", thenDone(sh("go test"), sh("go test")), tool)
		r := durable(over(agent("a", obeying(orders), tool), tester))
		r.Agent.Budget.Concurrency = 8
		say := func(conversation, prompt string) (*errand.Result, error) {
			return r.Run(t.Context(), errand.Input{Prompt: prompt, Conversation: conversation})
		}
		s := suspended(t)(say("c", "Test."))
		equal(t, fmt.Sprint(len(s.Pending), " ", s.Pending[0].Rule), "50 sh(go test)")
		always := errand.Always(s.Pending[7].ID)
		always.By = "ann"
		is(t, must(r.Attach(t.Context(), s.Run)).Decide(t.Context(), always), nil)
		first := completed(t)(r.Resume(t.Context(), s.Run))
		tool.ran(t, 100)

		completed(t)(say("c", "Test."))
		tool.ran(t, 200)
		_ = suspended(t)(say("c", "Other."))
		_ = suspended(t)(say("another", "Test."))
		_ = suspended(t)(r.Run(t.Context(), errand.Input{Prompt: "Test.", Continue: first})) // a branch

		grants := must(r.Grants(t.Context(), "c"))
		equal(t, fmt.Sprint(len(grants), " ", grants[0].Rule, " ", grants[0].By), "1 sh(go test) ann")
		completed(t)(say("c", "Hello."))
		is(t, r.Withdraw(t.Context(), "c", grants[0].ID), nil)
		is(t, r.Withdraw(t.Context(), "c", grants[0].ID), errand.ErrRefused)
		_ = suspended(t)(say("c", "Test."))
		tool.ran(t, 200)
	})
}

func TestAGrantIsNarrowUnlessItIsWidened(t *testing.T) {
	bubble(t, func(t *testing.T) {
		tool := commands()
		a := agent("a", thenDone(et.Together(sh("cd x; rm *"), sh("rm *"), sh("cd x; rm y"), sh("rm z"), sh("ls"))), tool)
		s := suspended(t)(run(t, a))
		s = suspended(t)(s.Resume(t.Context(), errand.Always(s.Pending[0].ID)))
		equal(t, len(s.Pending), 4)

		wide := errand.Always(s.Pending[2].ID)
		for _, wide.Rule = range []string{"sh(ls *)", "sh(", "other"} {
			_, err := s.Resume(t.Context(), wide)
			is(t, err, errand.ErrRefused)
		}
		wide.Rule = "sh(rm *)"
		equal(t, len(suspended(t)(s.Resume(t.Context(), wide)).Pending), 2)
		tool.ran(t, 3)
	})
}

func TestAGrantNeverAnswersAValidatorAHookOrABody(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var asks atomic.Value
		asking := func(who string) error {
			if asks.Load() == who {
				return errand.NeedApproval(who + " asks")
			}
			return nil
		}
		pay := tool("pay", func(ctx context.Context, _ args) (string, error) {
			if errand.CallFrom(ctx).Approved {
				return "paid", nil
			}
			return "paid", asking("body")
		})
		pay.Approval = true
		pay.Validate = func(context.Context, json.RawMessage) error { return asking("validator") }
		r := durable(agent("a", obeying(map[string]chat.Model{"Pay.": call("pay")}), pay))
		r.Agent.Hooks.BeforeTool = func(context.Context, *errand.Call) error { return asking("hook") }
		in := errand.Input{Prompt: "Pay.", Conversation: "c"}
		s := suspended(t)(r.Run(t.Context(), in))
		completed(t)(s.Resume(t.Context(), errand.Always(s.Pending[0].ID)))
		for _, who := range []string{"validator", "hook", "body"} {
			asks.Store(who)
			p := suspended(t)(r.Run(t.Context(), in))
			reason := p.Pending[0].Reasons[len(p.Pending[0].Reasons)-1]
			equal(t, fmt.Sprintf("%s %s", reason.From, reason.Metadata), fmt.Sprintf(`%s "%[1]s asks"`, who))
			_, err := p.Resume(t.Context(), errand.Always(p.Pending[0].ID))
			is(t, err, errand.ErrRefused)
			equal(t, completed(t)(p.Resume(t.Context(), errand.Approve(p.Pending[0].ID))).Output, "paid")
		}
	})
}

func TestAPersonSeesEveryReason(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := gated("pay")
		pay.Validate = func(context.Context, json.RawMessage) error { return errand.NeedApproval("too much") }
		a := agent("a", thenDone(call("pay")), pay)
		a.Permissions.Ask = []string{"p*"}
		a.Hooks.BeforeTool = func(context.Context, *errand.Call) error { return errand.NeedApproval("at night") }
		p := suspended(t)(run(t, a)).Pending[0]
		equal(t, asJSON(p.Reasons), `[{"from":"rule","text":"p*"},{"from":"tool","text":"The tool asks before it runs."},`+
			`{"from":"validator","metadata":"too much"},{"from":"hook","metadata":"at night"}]`)
		equal(t, string(p.Metadata), `"too much"`)
	})
}

func TestACallWhosePreviewNoLongerHoldsParksAnew(t *testing.T) {
	bubble(t, func(t *testing.T) {
		balance, pay := 100, gated("pay")
		pay.Preview = func(context.Context, json.RawMessage) (errand.Preview, error) {
			return errand.Preview{Text: fmt.Sprint("Leaves ", balance-7), Basis: fmt.Sprint(balance / 50)}, nil
		}
		s := suspended(t)(durable(agent("a", thenDone(call("pay")), pay)).Run(t.Context(), begin))
		equal(t, s.Pending[0].Preview.Text, "Leaves 93")
		balance = 10
		s = suspended(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		equal(t, s.Pending[0].Preview.Text, "Leaves 3")
		has(t, s.Pending[0].Note, "has changed")
		pay.ran(t, 0)

		balance = 11
		wrong := errand.Approve(s.Pending[0].ID)
		wrong.Args = json.RawMessage(`{"n":"many"}`)
		s = suspended(t)(s.Resume(t.Context(), wrong))
		completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		pay.ran(t, 1)
	})
}

func TestTheModelIsToldOfEditedArguments(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := thenDone(et.Call("pay", args{N: 500}))
		s := suspended(t)(run(t, agent("a", model, gated("pay"))))
		edit := errand.Approve(s.Pending[0].ID)
		edit.Args = json.RawMessage(`{"n":5}`)
		r := results(completed(t)(s.Resume(t.Context(), edit)).Messages)[0]
		equal(t, r.Text+string(r.Args), `did pay{"n":5}`)
		has(t, textOf(lastRequest(model)), `made with {"n":5}`, "did pay")
	})
}

func TestACallCanBeDeniedAfterItsToolIsGone(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := durable(agent("a", thenDone(et.Together(call("pay"), call("pay"))), gated("pay")))
		s := suspended(t)(r.Run(t.Context(), begin))
		r.Agent.Tools = nil
		_, err := s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))
		_ = as[*errand.ConfigError](t, err)
		s = suspended(t)(s.Resume(t.Context(), errand.Deny(s.Pending[0].ID, "")))
		outcomes(t, completed(t)(s.Resume(t.Context(), errand.Deny(s.Pending[0].ID, ""))).Messages, "denied denied")
	})
}

func TestTheHostIsToldOfEachParkedCall(t *testing.T) {
	setup := func(notify func(errand.Notice) error) *errand.Runner {
		r := durable(over(agent("a", thenDone(et.Delegate("payer", "pay"))), agent("payer", thenDone(call("pay")), gated("pay"))))
		r.Agent.Permissions.Notify = func(_ context.Context, n errand.Notice) error { return notify(n) }
		return r
	}
	subtest(t, "once, when it is durable", func(t *testing.T) {
		var told []errand.Notice
		var r *errand.Runner
		r = setup(func(n errand.Notice) error {
			told = append(told, n)
			equal(t, must(r.Store.Get(t.Context(), n.Run)).Pending[0].ID, n.ID)
			return nil
		})
		s := suspended(t)(r.Run(t.Context(), errand.Input{Prompt: "go", Conversation: "c", Labels: map[string]string{"k": "v"}}))
		_ = suspended(t)(s.Resume(t.Context()))
		equal(t, fmt.Sprint(len(told), told[0].Conversation, told[0].Labels, told[0].Agent), "1cmap[k:v]a/payer")
	})
	subtest(t, "again after a crash", func(t *testing.T) {
		var ids []string
		var r, survivor *errand.Runner
		r = setup(func(n errand.Notice) error {
			ids = append(ids, n.ID)
			if survivor == nil {
				survivor = crashed(t, r)
			}
			return nil
		})
		_ = suspended(t)(r.Run(t.Context(), begin))
		_ = suspended(t)(survivor.Resume(t.Context(), "r"))
		equal(t, len(ids) == 2 && ids[0] == ids[1], true)
	})
	subtest(t, "until it has heard", func(t *testing.T) {
		tries := 0
		r := setup(func(errand.Notice) error {
			tries++
			if tries < 5 {
				return errors.New("the mail is down")
			}
			return nil
		})
		_ = suspended(t)(r.Run(t.Context(), begin))
		equal(t, tries == 3 && !new(must(r.Store.Get(t.Context(), "r"))).Waits(time.Now()), true)
		_ = suspended(t)(r.Resume(t.Context(), "r"))
		equal(t, tries == 5 && new(must(r.Store.Get(t.Context(), "r"))).Waits(time.Now()), true)
	})
}

func TestARuleAboutASubagentHoldsWhenItsTaskIsContinued(t *testing.T) {
	bubble(t, func(t *testing.T) {
		again := et.Call("task", `{"continue_task":"last","description":"Again."}`)
		lead := agent("a", et.InOrder(et.Delegate("deploy", "Go."), et.Say("ok"), again, et.Say("ok")))
		r, in := durable(over(lead, agent("deploy", et.Say("shipped")))), errand.Input{Prompt: "x", Conversation: "c"}
		completed(t)(r.Run(t.Context(), in))
		lead.Permissions.Deny = []string{"task(deploy)"}
		equal(t, results(completed(t)(r.Run(t.Context(), in)).Messages)[1].Outcome, chat.Denied)
	})
}

func TestEveryAskRuleThatCatchesACallIsShownOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		unasked := commands()
		unasked.Approval = false
		child := agent("child", thenDone(sh("git push; rm x")), unasked)
		child.Permissions.Ask = []string{"sh(rm *)", "sh(git push)"}
		a := over(agent("a", thenDone(et.Delegate("child", "x"))), child)
		a.Permissions.Ask = []string{"sh(git push)", "sh(ls)"}
		equal(t, asJSON(suspended(t)(run(t, a)).Pending[0].Reasons),
			asJSON([]journal.Reason{{From: journal.AskedByRule, Text: "sh(git push)"}, {From: journal.AskedByRule, Text: "sh(rm *)"}}))
	})
}

func TestAWithdrawnGrantDoesNotCoverACallThatHasYetToStart(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := commands()
		r := durable(agent("a", thenDone(et.Together(sh("ls"), sh("rm x"))), c))
		s := suspended(t)(r.Run(t.Context(), errand.Input{Prompt: "x", Conversation: "c"}))
		all := errand.Always(s.Pending[0].ID)
		all.Rule = "sh"
		is(t, must(r.Attach(t.Context(), s.Run)).Decide(t.Context(), all), nil)
		is(t, r.Withdraw(t.Context(), "c", all.ID), nil)
		has(t, string(suspended(t)(r.Resume(t.Context(), s.Run)).Pending[0].Args), "rm x")
		c.ran(t, 1)
	})
}

func TestAGrantStaysWithTheLabelsOfItsCall(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := gated("pay")
		serve := tool("serve", func(ctx context.Context, in args) (string, error) {
			inner := errand.Runner{Agent: agent("inner", thenDone(call("pay")), pay)}
			res, err := inner.Run(ctx, errand.Input{Prompt: "go", Labels: map[string]string{"customer": in.S}})
			return res.Output, err
		}).idempotent()
		customers := et.Together(et.Call("serve", args{S: "1"}), et.Call("serve", args{S: "2"}), et.Call("serve", args{S: "1"}))
		s := suspended(t)(durable(agent("a", thenDone(customers), serve)).Run(t.Context(), begin))
		first := slices.IndexFunc(s.Pending, func(p errand.Pending) bool { return p.AddedLabels["customer"] == "1" })
		left := suspended(t)(s.Resume(t.Context(), errand.Always(s.Pending[first].ID))).Pending
		pay.ran(t, 2)
		equal(t, left[0].AddedLabels["customer"], "2")
	})
}

func TestAnApprovalDoesNotHoldForAnotherSubject(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c, target := gated("read"), errand.Target{Text: "a.log"}
		c.Subject = func(context.Context, json.RawMessage) (errand.Subject, error) {
			return errand.Subject{Text: target.Text, Targets: []errand.Target{target}}, nil
		}
		s := suspended(t)(run(t, agent("a", thenDone(call("read")), c)))
		target = errand.Target{Text: ".env", Sensitive: "It may hold a secret."}
		s = suspended(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		c.ran(t, 0)
		has(t, asJSON(s.Pending[0]), "It may hold a secret.", "has changed")
		completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		c.ran(t, 1)
	})
}
