package page_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

func failing(name string, err error) errand.Tool {
	return errand.NewTool(name, "", func(context.Context, struct{}) (string, error) { return "", err })
}

func hanging(name string, timeout time.Duration) errand.Tool {
	tool := errand.NewTool(name, "", func(ctx context.Context, _ struct{}) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	})
	tool.Timeout = timeout
	return tool
}

func TestTheListAndARunAgreeOnItsFailures(t *testing.T) {
	agent := func(name string, first chat.Model, subagents ...errand.Subagent) *errand.Agent {
		return &errand.Agent{
			Name: name, Model: et.Script(first, et.Say("done"), et.Say("done")), Subagents: subagents,
			Tools: []errand.Tool{
				failing("find", errand.Fail("not found")), failing("boom", errors.New("boom")),
				hanging("slow", time.Second), hanging("hang", time.Hour),
			},
		}
	}
	call := func(name string) chat.Model { return et.Call(name, "{}") }
	above := func(name string, below *errand.Agent) *errand.Agent {
		return agent(name, et.Delegate(below.Name, "go"), errand.Subagent{Agent: below})
	}
	passing := func(name string, below *errand.Agent) *errand.Agent {
		a := above(name, below)
		a.Subagents[0].Crashes = errand.Propagate
		return a
	}
	planOf := func(below *errand.Agent) *errand.Agent {
		return errand.NewPlan("plan", func(ctx context.Context, in string) (string, error) {
			return errand.CallAgent[string](ctx, below, in)
		})
	}
	crasher := func() *errand.Agent { return agent("low", call("boom")) }
	locked := func() *errand.Agent { return agent("low", et.InOrder(et.Status(401), et.Say("open"))) }
	resume := func(d *desk) { d.call(200, "POST /api/resume?run=r", "{}") }
	cancel := func(d *desk) { d.confirmed("POST /api/cancel?run=r", `{"task":"root"}`) }
	write := func(d *desk) {
		id := get[struct{ Conversation string }](d, "run?run=r").Conversation
		d.confirmed("POST /api/send?", `{"conversation":"`+id+`","text":"more"}`)
	}
	cancelTask := func(d *desk) {
		task := get[struct{ Task string }](d, "row?run=r&row=1").Task
		d.call(200, "POST /api/cancel?run=r", `{"task":"`+task+`"}`)
	}
	for name, c := range map[string]struct {
		agent *errand.Agent
		then  func(*desk)
		want  int
	}{
		"a failed call":              {agent("lead", call("find")), nil, 1},
		"a timeout":                  {agent("lead", call("slow")), nil, 1},
		"a retry":                    {agent("lead", et.InOrder(et.Status(503), et.Say("done"))), nil, 0},
		"the root's crash":           {crasher(), nil, 1},
		"two errors in one crash":    {agent("lead", et.Together(call("boom"), call("boom"))), nil, 1},
		"a contained crash":          {above("lead", crasher()), nil, 1},
		"a crash that is passed up":  {above("lead", passing("mid", crasher())), nil, 1},
		"a crash passed to the top":  {passing("lead", passing("mid", crasher())), nil, 1},
		"a crash in a plan":          {planOf(crasher()), nil, 1},
		"a stop":                     {above("lead", locked()), nil, 1},
		"a stop that is resumed":     {above("lead", locked()), resume, 1},
		"a stop that is cancelled":   {above("lead", locked()), cancel, 1},
		"a stop that a message ends": {above("lead", locked()), write, 1},
		"a cancelled call":           {agent("lead", call("hang")), cancel, 0},
		"a cancelled task":           {above("lead", agent("low", call("hang"))), cancelTask, 0},
	} {
		t.Run(name, func(t *testing.T) {
			atDesk(t, c.agent, func(d *desk) {
				d.call(200, "POST /api/send", `{"id":"r","text":"go"}`)
				time.Sleep(time.Minute)
				if c.then != nil {
					c.then(d)
					time.Sleep(time.Minute)
				}
				listed := get[struct{ Conversations []struct{ Failures int } }](d, "conversations").Conversations[0].Failures
				filtered := len(get[struct{ Conversations []struct{} }](d, "conversations?status=failures").Conversations)
				shown := get[struct{ Failures int }](d, "run?run=r").Failures
				if listed != c.want || shown != c.want || filtered != min(c.want, 1) {
					d.Errorf("the list has %d and the run %d, not %d, and the filter finds %d: %s",
						listed, shown, c.want, filtered, d.troubles("r"))
				}
			})
		})
	}
}
