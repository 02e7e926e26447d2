package errand_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

type labels = map[string]string

func user(ctx context.Context) string { return errand.CallFrom(ctx).Labels["user"] }

type opener func(context.Context) []errand.Tool

func (f opener) Open(ctx context.Context) ([]errand.Tool, func(), error) { return f(ctx), nil, nil }

func TestAllUserCodeKnowsWhomItsRunActsFor(t *testing.T) {
	bubble(t, func(t *testing.T) {
		refund := tool("refund", func(ctx context.Context, _ args) (string, error) {
			defer clear(errand.CallFrom(ctx).Labels) // they are a copy
			return "refunded " + user(ctx), nil
		})
		refund.Approval = true
		payer := agent("payer", et.Script(call("refund"), echoing))
		opened := 0
		payer.Toolsets = []errand.Toolset{opener(func(ctx context.Context) []errand.Tool {
			opened++
			equal(t, user(ctx), "alice")
			return []errand.Tool{refund.Tool}
		})}
		payer.MoreInstructions = func(ctx context.Context) (string, error) { equal(t, user(ctx), "alice"); return "", nil }
		a := over(agent("a", et.Script(et.Delegate("payer", "x"), echoing)), payer)
		a.Hooks.BeforeTool = func(_ context.Context, c *errand.Call) error { equal(t, c.Labels["user"], "alice"); return nil }
		a.Hooks.AfterModel = func(ctx context.Context, _ *chat.Reply) error { equal(t, user(ctx), "alice"); return nil }
		r := durable(a)
		s := suspended(t)(r.Run(t.Context(), errand.Input{ID: "r", Prompt: "go", Labels: labels{"user": "alice"}}))
		has(t, completed(t)(crashed(t, r).Resume(t.Context(), "r", errand.Approve(s.Pending[0].ID))).Output, "refunded alice")
		equal(t, opened, 2)
	})
}

func TestLaterTurnsInheritLabels(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := durable(agent("a", et.Say("done")))
		first := must(r.Run(t.Context(), errand.Input{
			Prompt: "go", Labels: labels{"user": "alice", "turn": "1", "errand.model": "m", "errand.ticket": "t"},
		}))
		next := must(r.Run(t.Context(), errand.Input{Prompt: "more", Continue: first, Labels: labels{"turn": "2"}}))
		equal(t, fmt.Sprint(next.Labels), "map[errand.model:m turn:2 user:alice]")
	})
}

func TestAnAgentInsideARunActsForTheSameParty(t *testing.T) {
	bubble(t, func(t *testing.T) {
		who := tool("who", func(ctx context.Context, _ args) (string, error) {
			return fmt.Sprint(errand.CallFrom(ctx).Labels), nil
		})
		inner := &errand.Runner{Agent: agent("inner", et.Script(call("who"), echoing), who)}
		checked := 0
		check := func(ctx context.Context) {
			checked++
			has(t, must(inner.Run(ctx, errand.Input{Prompt: "x", Labels: labels{"job": "7"}})).Output, "map[job:7 user:alice]")
			_, err := inner.Run(ctx, errand.Input{Prompt: "x", Labels: labels{"user": "bob"}})
			has(t, as[*errand.ConfigError](t, err).Error(), `label "user"`)
		}
		a := agent("a", thenDone(call("outer")),
			tool("outer", func(ctx context.Context, _ args) (string, error) { check(ctx); return "", nil }))
		a.MoreInstructions = func(ctx context.Context) (string, error) { check(ctx); return "", nil }
		completed(t)(durable(a).Run(t.Context(), errand.Input{Prompt: "go", Labels: labels{"user": "alice"}}))
		equal(t, checked, 2)
	})
}

func TestAnIDWithAnotherInputIsAConflictAndShowsNothing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := et.Script(et.Say("SECRET"))
		r := durable(agent("a", model))
		long := fmt.Sprintf("%0999d", 0)
		earlier := must(r.Run(t.Context(), errand.Input{Prompt: "earlier", Labels: labels{"user": "alice"}}))
		for id, in := range map[string]errand.Input{
			"plain":     {Prompt: long, Labels: labels{"user": "alice"}, History: []chat.Message{chat.UserMessage("before")}},
			"continued": {Prompt: long, Continue: earlier},
		} {
			in.ID = id
			first, asked := must(r.Run(t.Context(), in)), len(model.Requests())
			equal(t, must(r.Run(t.Context(), in)).Seq, first.Seq)
			for name, change := range map[string]func(*errand.Input, *errand.Runner){
				"labels":  func(in *errand.Input, _ *errand.Runner) { in.Labels = labels{"user": "bob"} },
				"prompt":  func(in *errand.Input, _ *errand.Runner) { in.Prompt += "1" },
				"files":   func(in *errand.Input, _ *errand.Runner) { in.Files = []chat.File{{URL: "x"}} },
				"history": func(in *errand.Input, _ *errand.Runner) { in.History, in.Continue = nil, nil },
				"agent":   func(_ *errand.Input, r *errand.Runner) { r.Agent = agent("b", model) },
			} {
				other, runner := in, *r
				change(&other, &runner)
				res, err := runner.Run(t.Context(), other)
				is(t, err, errand.ErrConflict)
				if res.Output != "" || res.Seq != 0 || len(model.Requests()) != asked {
					t.Errorf("%s, with other %s: got %+v", id, name, res)
				}
			}
		}
	})
}
