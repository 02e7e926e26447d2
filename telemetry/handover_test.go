package telemetry_test

import (
	"context"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

func TestWorkThatIsTakenOverIsReportedOnceAndAGrantIsNoWait(t *testing.T) {
	pay := tool("pay", nil)
	pay.Approval = true
	lead := delegating(errand.Subagent{Agent: &errand.Agent{
		Tools: []errand.Tool{tool("look", nil), pay}, Model: errandtest.Script(call("look"), call("pay"), call("pay"), done),
	}})
	lead.Permissions.Notify = func(context.Context, errand.Notice) error { return nil }
	lead.Model = errandtest.InOrder(errandtest.Delegate("helper", "pay"), chat.ModelFunc(done.Reply))
	b := newBench(t, lead)
	first := b.run()
	b.want(`
invoke_agent lead suspended
  chat
  execute_tool task suspended
    invoke_agent helper suspended
      chat script
      execute_tool look success
      chat script
      execute_tool pay pending_approval`)

	_, _ = b.Run(t.Context(), errand.Input{Prompt: "news?", Continue: first, KeepWaiting: true}) // it suspends
	b.want(`
invoke_agent lead suspended
  chat`)

	if _, err := b.Resume(t.Context(), first.Run, errand.Always(first.Pending[0].ID)); err != nil {
		t.Fatal(err)
	}
	granted := 0
	for _, span := range b.want(`
invoke_agent lead completed
  execute_tool task success
    invoke_agent helper completed
      execute_tool pay success
      chat script
      execute_tool pay success
      chat script
  chat`) {
		if attr(span, "errand.decision.grant") != "" {
			granted++
		}
	}
	if granted != 1 {
		t.Errorf("%d spans name a grant", granted)
	}
}
