package errand_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

func TestEveryoneSeesTheArgumentsThatTheToolGets(t *testing.T) {
	for _, given := range []string{`{"n":"2","s":null}`, `{"n":2.0}`, `"{\"n\":\"2\"}"`, `{"arguments":{"N":2},}`} {
		for _, onEngine := range []bool{false, true} {
			subtest(t, fmt.Sprint(given, onEngine), func(t *testing.T) {
				const want = `{"n":2}`
				pay := tool("pay", func(_ context.Context, in args) (string, error) { return asJSON(in), nil })
				pay.Approval = true
				a := agent("a", et.Script(et.Call("pay", given), echoing), pay)
				var hooked []string
				a.Hooks.BeforeValidate = func(_ context.Context, c *errand.Call) error {
					hooked = append(hooked, string(c.Args))
					return nil
				}
				r := durable(a)
				if onEngine {
					r = &errand.Runner{Agent: a, Store: r.Store, Engine: &pool{worker: must(errand.NewWorker(t.Context(), r))}}
				}
				p := suspended(t)(r.Run(t.Context(), begin)).Pending[0]
				equal(t, string(p.Args), want)
				if !onEngine {
					r = crashed(t, r)
				}
				res := completed(t)(r.Resume(t.Context(), "r", errand.Approve(p.ID)))
				equal(t, res.Output, "got "+want)
				equal(t, fmt.Sprint(hooked), fmt.Sprint([]string{want, want}))
				equal(t, asJSON(res.Messages[1].Parts[0].Call), `{"id":"call_0","name":"pay","args":`+want+`}`)
			})
		}
	}
}

func TestARawToolGetsAPlainIntegerAndItsOtherNumbersAsTheyWere(t *testing.T) {
	bubble(t, func(t *testing.T) {
		raw := errand.RawTool("x", "", json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer"}}}`),
			func(_ context.Context, in json.RawMessage) (errand.Content, error) {
				return errand.Content{Text: string(in)}, nil
			})
		a := agent("a", et.Script(et.Call("x", `{"price":5.00,"n":5.0}`), echoing), &counted{Tool: raw})
		equal(t, completes(t, a).Output, `got {"price":5.00,"n":5}`)
	})
}

func TestARepeatIsKnownHoweverItIsQuoted(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := slowPayment()
		res := completes(t, agent("a", thenDone(et.Call("pay", `{"n":1}`), et.Call("pay", `{"n":"1"}`)), pay))
		outcomes(t, res.Messages, "interrupted denied")
		pay.ran(t, 1)
	})
}

func TestWhatAHookChangesIsCheckedAgain(t *testing.T) {
	bubble(t, func(t *testing.T) {
		x := returning("x", "ran", nil)
		a := agent("a", thenDone(et.Call("x", `{"n":1}`)), x)
		a.Hooks.BeforeValidate = func(_ context.Context, c *errand.Call) error {
			copy(c.Args, `{"m"`)
			return nil
		}
		has(t, outcomes(t, completes(t, a).Messages, "failed")[0].Text, `there is no field "m" (use only n and s)`)
		x.ran(t, 0)
	})
}

func TestTheArgumentsOfBuiltInToolsAreMended(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := thenDone(
			et.Call("task", `{"subagentType":"Child","description":"x","mode":"ASYNC","continue_task":null}`),
			et.Then(func(req *chat.Request) chat.Model {
				return et.Call("wait_tasks", fmt.Sprintf(`{"task_ids":%q,"mode":null,"timeout_seconds":"9"}`, et.TaskIDs(req)[0]))
			}),
			et.Call("check_task", `"{\"task_id\":null,\"offset\":0.0}"`),
			et.Call("check_task", `{"offset":1e30}`),
		)
		res := completes(t, over(agent("a", model), agent("child", et.Say("found"))))
		results := outcomes(t, res.Messages, "success success success failed")
		has(t, results[1].Text, "Result: found")
		has(t, results[3].Text, "offset is out of range.")
		equal(t, string(res.Messages[1].Parts[0].Call.Args), `{"subagent_type":"child","description":"x","mode":"async"}`)
	})
}

func TestATypedAnswerIsMended(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a := agent("a", et.Script(et.Say("Here it is:\n```json\n{\"n\":\"4\",\"s\":null}\n```")))
		a.Output = errand.OutputOf[args](nil)
		res := completes(t, a)
		equal(t, res.Output, `{"n":4}`)
		equal(t, must(errand.Decode[args](res)), args{N: 4})
	})
}
