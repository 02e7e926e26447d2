package errand_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

var stages = []string{"before-validate", "validator", "before-tool", "body", "after"}

// staged returns an agent whose one call passes every stage, and returns err from one of them.
func staged(at string, err error, passed *[]string) *errand.Agent {
	pass := func(stage string) error {
		*passed = append(*passed, stage)
		if stage == at {
			return err
		}
		return nil
	}
	x := tool("x", func(context.Context, args) (string, error) { return "body", pass("body") })
	x.Validate = errand.Validator(func(context.Context, args) error { return pass("validator") })
	a := agent("a", thenDone(call("x")), x)
	a.Hooks = errand.Hooks{
		BeforeValidate: func(context.Context, *errand.Call) error { return pass("before-validate") },
		BeforeTool:     func(context.Context, *errand.Call) error { return pass("before-tool") },
		AfterTool:      func(context.Context, *errand.Call, *errand.Content) error { return pass("after") },
		OnToolError:    func(context.Context, *errand.Call, error) error { return pass("on-error") },
	}
	return a
}

func TestSignalsMeanTheSameAtEveryStage(t *testing.T) {
	for i, stage := range stages {
		for outcome, signals := range map[string][]error{
			"failed": {errand.Fail("said"), errand.Retry("said")}, "success": {errand.Skip("said")},
		} {
			for _, signal := range signals {
				subtest(t, stage, func(t *testing.T) {
					var passed []string
					has(t, outcomes(t, completes(t, staged(stage, signal, &passed)).Messages, outcome)[0].Text, "said")
					equal(t, strings.Join(passed, " "), strings.Join(stages[:i+1], " "))
				})
			}
		}
	}
}

func TestParkingOutOfPlaceIsASetupMistake(t *testing.T) {
	for _, c := range []struct {
		stage  string
		signal error
	}{
		{"before-validate", errand.NeedApproval(nil)}, {"before-validate", errand.Defer(nil)},
		{"after", errand.NeedApproval(nil)}, {"after", errand.Defer(nil)}, {"after", errand.Transient(errors.New("x"))},
	} {
		subtest(t, c.stage, func(t *testing.T) {
			var passed []string
			_, err := run(t, staged(c.stage, c.signal, &passed))
			has(t, as[*errand.ConfigError](t, err).Error(), "tool 'x'")
			equal(t, strings.Count(strings.Join(passed, " "), "body") <= 1, true)
		})
	}
}

func TestHooksReplaceArgumentsAndResults(t *testing.T) {
	bubble(t, func(t *testing.T) {
		mark := func(name string) errand.Hooks {
			return errand.Hooks{
				BeforeTool: func(_ context.Context, c *errand.Call) error {
					if c.Tool == "echo" {
						c.Args = json.RawMessage(strings.Replace(string(c.Args), `"}`, " "+name+`"}`, 1))
					}
					return nil
				},
				AfterTool: func(_ context.Context, c *errand.Call, r *errand.Content) error {
					r.Text += " " + name + ":" + c.Tool
					return nil
				},
			}
		}
		child := agent("child", thenDone(et.Call("echo", `{"s":"hi`)),
			tool("echo", func(_ context.Context, in args) (string, error) { return in.S, nil }))
		a := over(agent("a", thenDone(et.Delegate("child", "work"))), child)
		a.Hooks, child.Hooks = mark("outer"), mark("inner")
		child.Hooks.BeforeValidate = func(_ context.Context, c *errand.Call) error {
			c.Args = append(c.Args, `"}`...)
			return nil
		}
		res := completes(t, a)
		equal(t, results(res.Tasks[0].Messages)[0].Text, "hi outer inner inner:echo outer:echo")
		equal(t, results(res.Messages)[0].Text, "done outer:task")
	})
}

func TestAHookCanGateADelegation(t *testing.T) {
	bubble(t, func(t *testing.T) {
		child := et.Script(et.Say("hi"))
		a := over(agent("a", thenDone(et.Delegate("child", "work"))), agent("child", child))
		a.Hooks.BeforeTool = func(context.Context, *errand.Call) error { return errand.NeedApproval(nil) }
		s := suspended(t)(run(t, a))
		equal(t, len(child.Requests()), 0)
		equal(t, results(completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))).Messages)[0].Text, "hi")
	})
}

func TestOnToolError(t *testing.T) {
	cause := errors.New("cause")
	for name, c := range map[string]struct {
		from, to error
		outcome  string
		ends     bool
	}{
		"to a failure":         {cause, errand.Fail("soft"), "failed", false},
		"to a value":           {cause, errand.Skip("stand-in"), "success", false},
		"left alone":           {cause, nil, "failed", true},
		"a spent transient":    {errand.Transient(cause), errand.Skip("stand-in"), "success", false},
		"not for a limit":      {&errand.LimitError{Limit: "quota"}, errand.Skip("stand-in"), "failed", true},
		"not for a plain fail": {errand.Fail("no"), errand.Skip("stand-in"), "failed", false},
	} {
		subtest(t, name, func(t *testing.T) {
			a := agent("a", thenDone(call("x")), returning("x", "", c.from))
			a.Hooks.OnToolError = func(context.Context, *errand.Call, error) error { return c.to }
			res, err := run(t, a)
			outcomes(t, res.Messages, c.outcome)
			equal(t, err != nil, c.ends)
		})
	}
}

func TestModelHooks(t *testing.T) {
	subtest(t, "supply the reply", func(t *testing.T) {
		model := thenDone()
		a := agent("a", model)
		a.Hooks.BeforeModel = et.Say("cached").Reply
		equal(t, completes(t, a).Output, "cached")
		equal(t, len(model.Requests()), 0)
	})
	subtest(t, "change the request only", func(t *testing.T) {
		model := thenDone()
		a := agent("a", model)
		a.Hooks.BeforeModel = func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
			req.Messages[0] = chat.UserMessage("changed")
			return nil, nil
		}
		equal(t, completes(t, a).Messages[0].Text(), "go")
		equal(t, lastRequest(model).Messages[0].Text(), "changed")
	})
	subtest(t, "skip completes a subagent", func(t *testing.T) {
		child := agent("child", et.Script(call("never")))
		child.Hooks.AfterModel = func(context.Context, *chat.Reply) error { return errand.Skip("enough") }
		equal(t, outcomes(t, completes(t, over(agent("a", thenDone(et.Delegate("child", "work"))), child)).Messages,
			"success")[0].Text, "enough")
	})
	subtest(t, "an error keeps the reply and runs none of it", func(t *testing.T) {
		x := returning("x", "", nil)
		a := agent("a", thenDone(call("x")), x)
		a.Hooks.AfterModel = func(context.Context, *chat.Reply) error { return errand.Fail("guard") }
		res, err := run(t, a)
		has(t, err.Error(), "AfterModel", "guard")
		outcomes(t, res.Messages, "interrupted")
		x.ran(t, 0)
	})
}

func TestCodeThatScribblesOnArgumentsLeavesTheHistoryAlone(t *testing.T) {
	scribble := func(args []byte) { copy(args, `{"n":9}`) }
	x := tool("x", func(ctx context.Context, in args) (string, error) {
		scribble(errand.CallFrom(ctx).Args)
		return fmt.Sprint(in.N), nil
	})
	x.Validate = func(_ context.Context, args json.RawMessage) error { scribble(args); return nil }
	a := agent("a", thenDone(et.Call("x", `{"n":1}`)), x)
	a.Hooks.AfterTool = func(_ context.Context, call *errand.Call, _ *errand.Content) error {
		scribble(call.Args)
		return nil
	}
	res := completes(t, a)
	equal(t, string(res.Messages[1].Calls()[0].Args), `{"n":1}`)
	equal(t, results(res.Messages)[0].Text, "1")
}
