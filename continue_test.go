package errand_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

func continuing(subagent, task string) chat.Model {
	return et.Call("task", map[string]string{"subagent_type": subagent, "description": "x", "continue_task": task})
}

func TestLastNamesASubagentsLatestTask(t *testing.T) {
	bubble(t, func(t *testing.T) {
		counting := et.Script(et.Say("1"), et.Say("2"), et.Say("3"))
		model := thenDone(
			et.Together(continuing("b", "last"), continuing("b", "door_code")), // there is nothing to continue
			et.Delegate("c", "x"), continuing("b", "last"), continuing("b", "door_code"), continuing("b", "last"))
		res := completes(t, over(agent("a", model), agent("b", counting), agent("c", counting)))
		got := outcomes(t, res.Messages, "success success success success failed success")
		equal(t, got[3].Text+got[5].Text, "23")
		has(t, got[4].Text, `For new work, set "continue_task": "none"`, res.Tasks[1].ID)
	})
}

func TestAPlaceholderNamesNoTask(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := thenDone(
			et.Call("check_task", `{"task_id":"task_1"}`), et.Delegate("b", "x"), continuing("b", "None"),
			et.Background("b", "x"), et.Call("wait_tasks", `{"task_ids":["all"]}`), et.Call("check_task", `{"task_id":"null"}`))
		res := completes(t, over(agent("a", model), agent("b", et.Script(et.Say("afresh"), et.Say("continued")))))
		got := outcomes(t, res.Messages, "failed success success success success success")
		has(t, got[0].Text, "To start one, call task.")
		equal(t, got[2].Text, "afresh")
		has(t, got[4].Text, "Result: afresh")
		equal(t, strings.Count(got[5].Text, "Status: completed"), 3)
	})
}

func TestContinuingIsAdvisedOnlyWhereItCouldWork(t *testing.T) {
	for kind, advised := range map[chat.ErrorKind]bool{chat.Overflow: false, chat.Invalid: false, chat.Transient: true} {
		subtest(t, string(kind), func(t *testing.T) {
			a := over(agent("a", thenDone(et.Delegate("b", "x"))), agent("b", et.Error(&chat.Error{Kind: kind, Status: 408})))
			told := results(completes(t, a).Messages)[0].Text
			equal(t, strings.Contains(told, "continue_task"), advised)
		})
	}
}

func TestADeferredCallExpires(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a := agent("a", thenDone(call("ask")))
		a.Tools = []errand.Tool{errand.NewTool[args, string]("ask", "", nil)}
		a.Tools[0].Expiry = time.Hour
		s := suspended(t)(run(t, a))
		time.Sleep(time.Hour)
		_, err := s.Resume(t.Context(), errand.Supply(s.Pending[0].ID, "late", nil))
		is(t, err, errand.ErrRefused)
		has(t, outcomes(t, completed(t)(s.Resume(t.Context())).Messages, "failed")[0].Text, "expired")
	})
}

func TestJSONThatIsTooDeepToStoreCostsOnlyItsCall(t *testing.T) {
	bubble(t, func(t *testing.T) {
		deep := `{"a":` + strings.Repeat("[", 9996) + strings.Repeat("]", 9996) + `}`
		fails := returning("fails", "", errand.Fail("no").With(json.RawMessage(deep)))
		signed := et.Give(chat.Reply{
			Parts: []chat.Part{{Kind: chat.KindReasoning, Native: &chat.Native{Data: []byte(deep)}}},
		})
		a := agent("a", thenDone(et.Together(signed, et.Call("fails", deep), call("fails"))), fails)
		outcomes(t, completed(t)(durable(a).Run(t.Context(), begin)).Messages, "failed failed")
		fails.ran(t, 1)
	})
}

func TestACallIDWithControlCharactersIsReplaced(t *testing.T) {
	bubble(t, func(t *testing.T) {
		odd := et.Give(chat.Reply{Parts: []chat.Part{{Kind: chat.KindCall, Call: &chat.Call{ID: "a\x00b", Name: "t"}}}})
		equal(t, outcomes(t, completes(t, agent("a", thenDone(odd), returning("t", "", nil))).Messages,
			"success")[0].CallID, "call_1")
	})
}
