package errand_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// onTask calls a tool with the id of the first task in place of ID.
func onTask(tool, args string) chat.Model {
	return et.Then(func(req *chat.Request) chat.Model {
		return et.Call(tool, strings.ReplaceAll(args, "ID", et.TaskIDs(req)[0]))
	})
}

var (
	wait   = call("wait_tasks")
	spawn  = et.Background("child", "work")
	answer = onTask("message_task", `{"task_id":"ID","message":"eu"}`)
	ask    = et.Call("ask_parent", `{"question":"which region?"}`)
)

func asker(parent, child chat.Model, questions int) *errand.Agent {
	a := agent("a", parent)
	a.Subagents = []errand.Subagent{{Agent: agent("child", child), MaxQuestions: questions}}
	return a
}

func TestABackgroundTaskParksWhileItsParentWorksOn(t *testing.T) {
	bubble(t, func(t *testing.T) {
		read, write, child := returning("read", "", nil), gated("write"), et.Script(call("read"), call("write"),
			et.Say("saved"))
		r := durable(over(agent("a", thenDone(spawn, call("own"), call("check_task"),
			et.Call("wait_tasks", `{"timeout_seconds":5}`)), sleeping("own", time.Second)), agent("child", child, read, write)))
		res, err := r.Run(t.Context(), begin)
		s := suspended(t)(res, err)
		has(t, outcomes(t, res.Messages, "success success success")[2].Text, "Status: deferred",
			"Waiting on: approval of write")
		time.Sleep(time.Hour)
		res = completed(t)(crashed(t, r).Resume(t.Context(), "r", errand.Approve(s.Pending[0].ID)))
		has(t, results(res.Messages)[3].Text, "Status: completed", "Result: saved")
		read.ran(t, 1)
		write.ran(t, 1)
		equal(t, len(child.Requests()), 3)
	})
}

func TestABackgroundCrashReportNamesWhatItsTaskHadDone(t *testing.T) {
	bubble(t, func(t *testing.T) {
		book, charge := returning("book", "booked", nil), sleeping("charge", time.Hour)
		child := agent("child", et.Script(call("book"), call("charge")), book, charge)
		child.Timeout = time.Minute
		res := completes(t, over(agent("a", thenDone(spawn, wait)), child))
		has(t, results(res.Messages)[1].Text, "Status: failed", "succeeded: book.", "may have taken effect: charge.",
			"continue_task")
	})
}

func TestCancellationReachesEveryLevel(t *testing.T) {
	bubble(t, func(t *testing.T) {
		block := sleeping("block", time.Hour)
		leaf := agent("child", call("block"), block)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		start := time.Now()
		res, err := over(agent("a", et.Together(spawn, et.Delegate("mid", "x"))), leaf,
			over(agent("mid", et.Delegate("child", "x")), leaf)).Run(ctx, "go")
		is(t, err, context.Canceled)
		valid(t, res)
		equal(t, time.Since(start), time.Second)
		equal(t, [2]int{res.Usage.Requests, len(res.Tasks)}, [2]int{4, 3})
		for _, task := range res.Tasks {
			equal(t, task.Status, journal.Cancelled)
			outcomes(t, task.Messages, "interrupted")
		}
	})
}

// slowly answers after as many seconds as its description says.
var slowly = et.Then(func(req *chat.Request) chat.Model {
	return after(must(time.ParseDuration(req.Messages[0].Text())), et.Say("took "+req.Messages[0].Text()+"."))
})

func jobs(durations ...string) chat.Model {
	var calls []chat.Model
	for _, d := range durations {
		calls = append(calls, et.Background("child", d))
	}
	return et.Together(calls...)
}

func TestResultsThatArriveWhileTheParentIsBusy(t *testing.T) {
	bubble(t, func(t *testing.T) {
		durations := []string{"1s", "2s", "3s", "4s", "1h"}
		res := completes(t,
			over(agent("a", thenDone(jobs(durations...), after(time.Minute, et.Say("early")))), agent("child", slowly)))
		for _, d := range durations {
			equal(t, strings.Count(asJSON(res.Messages), "took "+d), 1)
		}
		equal(t, res.Output, "done")
	})
}

func TestAnAgentCanCancelItsTasksWhenItAnswers(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a := over(agent("a", et.Script(jobs("1h"), et.Say("early"))), agent("child", slowly))
		a.CancelTasks = true
		res := completes(t, a)
		equal(t, fmt.Sprint(res.Output, " ", res.Tasks[0].Status, " ", len(res.Messages)), "early cancelled 4")
	})
}

func TestGivingUpAWaitStopsNothing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		first := et.Call("wait_tasks", `{"mode":"any"}`)
		res := completes(t,
			over(agent("a", thenDone(jobs("1s", "2s", "3s"), et.Call("wait_tasks", `{"timeout_seconds":0.05}`), first, wait,
				wait)), agent("child", slowly)))
		r := outcomes(t, res.Messages, "success success success success success success success")[3:]
		equal(t, strings.Count(r[0].Text, "Status: running"), 3)
		equal(t, strings.Count(r[1].Text, "Status: completed"), 1)
		has(t, r[2].Text, "took 2s", "took 3s")
		lacks(t, r[2].Text, "took 1s")
		has(t, r[3].Text, "no tasks")
	})
}

func TestAWaitOfNoSecondsOnlyLooks(t *testing.T) {
	bubble(t, func(t *testing.T) {
		res := completes(t,
			over(agent("a", thenDone(jobs("1h"), et.Call("wait_tasks", `{"timeout_seconds":0}`))), agent("child", slowly)))
		has(t, results(res.Messages)[1].Text, "Status: running")
	})
}

func TestEveryBackgroundFailureIsSoft(t *testing.T) {
	for _, status := range []int{400, 401, 402, 503} {
		bubble(t, func(t *testing.T) {
			a := agent("a", thenDone(spawn, onTask("wait_tasks", `{"task_ids":["ID"]}`),
				onTask("check_task", `{"task_id":"ID"}`)))
			a.Crashes, a.Subagents = errand.Propagate, []errand.Subagent{{Agent: agent("child", et.Error(&chat.Error{
				Kind: as[*chat.Error](t, errOf(et.Status(status))).Kind, Status: status, Message: "SECRET",
			})), OnFailure: "Do without."}}
			res := completed(t)(durable(a).Run(t.Context(), begin))
			report := outcomes(t, res.Messages, "success failed failed")[2].Text
			has(t, report, "Task: "+res.Tasks[0].ID+"\nSubagent: child\nStatus: failed\nDescription: work\nError: ")
			equal(t, strings.Contains(report, "Do without."), status == 400 || status == 503)
			lacks(t, asJSON(res.Messages), "SECRET")
		})
	}
}

func errOf(m chat.Model) error {
	_, err := m.Reply(context.Background(), new(chat.Request))
	return err
}

func TestARetryingTaskSaysSoAndNoMore(t *testing.T) {
	bubble(t, func(t *testing.T) {
		flaky := et.InOrder(et.Error(&chat.Error{Kind: chat.Transient, Message: "SECRET", RetryAfter: time.Minute}),
			after(time.Minute, et.Say("ok")))
		check := call("check_task")
		r := results(completes(t, over(agent("a", thenDone(spawn, after(time.Second, check), after(time.Minute, check))),
			agent("child", flaky))).Messages)
		has(t, r[1].Text, "Status: retrying")
		lacks(t, r[1].Text, "SECRET")
		has(t, r[2].Text, "Status: running")
	})
}

func TestQuestions(t *testing.T) {
	child := func() chat.Model { return et.Script(after(time.Second, ask), echoing) }
	subtest(t, "wake a wait", func(t *testing.T) {
		start, long := time.Now(), et.Call("wait_tasks", `{"timeout_seconds":600}`)
		r := outcomes(t, completes(t, asker(thenDone(spawn, long, long, answer, long), child(), 1)).Messages,
			"success success success success success")
		has(t, r[1].Text, "Status: waiting_for_answer", "Question: which region?")
		has(t, r[2].Text, "Question: which region?") // even one asked earlier
		has(t, r[4].Text, "Result: got eu")
		equal(t, time.Since(start), time.Second)
	})
	subtest(t, "of a sync task come back as its result", func(t *testing.T) {
		r := outcomes(t, completes(t, asker(thenDone(et.Delegate("child", "work"), answer), child(), 1)).Messages,
			"success success")
		has(t, r[0].Text, "Question: which region?")
		equal(t, r[1].Text, "got eu")
	})
	subtest(t, "and the answer stands in for the task call", func(t *testing.T) {
		res := completes(t, asker(thenDone(et.Delegate("child", "work"), answer), et.Script(ask, et.Status(400)), 1))
		has(t, outcomes(t, res.Messages, "success failed")[1].Text, "Subagent 'child' crashed")
		_, err := run(t, asker(thenDone(et.Delegate("child", "work"), answer), et.Script(ask, et.Status(401)), 1))
		_ = as[*errand.ConfigError](t, err)
	})
	subtest(t, "that are passed over do not hang", func(t *testing.T) {
		has(t, completes(t, asker(thenDone(spawn), child(), 1)).Tasks[0].Output, "did not answer")
	})
	subtest(t, "are limited afresh for each task", func(t *testing.T) {
		again := onTask("task", `{"continue_task":"ID","description":"more"}`)
		res := completes(t, asker(thenDone(et.Delegate("child", "work"), answer, again, answer),
			et.Script(ask, ask, et.Say("one"), ask, et.Say("two")), 1))
		has(t, outcomes(t, res.Tasks[0].Messages, "success failed success")[1].Text, "all of your 1 question")
	})
	subtest(t, "can be answered by the host", func(t *testing.T) {
		r := must(asker(thenDone(spawn, after(time.Hour, wait)), child(), 1).Start(t.Context(), "go"))
		time.Sleep(time.Millisecond)
		task := must(r.WaitTask(t.Context(), must(r.Snapshot(t.Context())).Tasks[0].ID))
		equal(t, task.Path+" "+task.Question, "a/child which region?")
		equal(t, r.Send(t.Context(), task.ID, "us"), nil)
		equal(t, must(r.WaitTask(t.Context(), task.ID)).Output, "got us")
		completed(t)(r.Wait())
	})
}

func TestSteeringLandsAfterTheResults(t *testing.T) {
	bubble(t, func(t *testing.T) {
		res := completes(t, over(agent("a", thenDone(spawn, after(time.Second, answer), wait, answer)),
			agent("child", thenDone(call("x")), sleeping("x", time.Minute))))
		equal(t, res.Tasks[0].Messages[3].Text(), "eu")
		has(t, outcomes(t, res.Messages, "success success success failed")[3].Text, "is over (completed)", "continue_task")
	})
}

func TestCancelTask(t *testing.T) {
	for force, outcome := range map[bool]string{false: "success", true: "interrupted"} {
		subtest(t, outcome, func(t *testing.T) {
			child := et.Script(call("x"))
			cancel := onTask("cancel_task", fmt.Sprintf(`{"task_id":"ID","force":%v}`, force))
			res := completes(t,
				over(agent("a", thenDone(spawn, after(time.Second, cancel), onTask("wait_tasks", `{"task_ids":["ID"]}`))),
					agent("child", child, sleeping("x", time.Minute))))
			has(t, outcomes(t, res.Messages, "success success success")[2].Text, "Status: cancelled")
			outcomes(t, res.Tasks[0].Messages, outcome)
			equal(t, len(child.Requests()), 1)
		})
	}
	subtest(t, "too late", func(t *testing.T) {
		res := completes(t,
			over(agent("a", thenDone(jobs("1s"), after(time.Minute, onTask("cancel_task", `{"task_id":"ID","force":true}`)))),
				agent("child", slowly)))
		has(t, results(res.Messages)[1].Text, "Status: completed", "took 1s")
	})
}

func TestAnAgentReachesOnlyItsOwnTasks(t *testing.T) {
	for tool, args := range map[string]string{
		"check_task": `{"task_id":"ID"}`, "wait_tasks": `{"task_ids":["ID"]}`,
		"message_task": `{"task_id":"ID","message":"x"}`,
		"cancel_task":  `{"task_id":"ID"}`, "task": `{"continue_task":"ID","description":"x"}`,
	} {
		subtest(t, tool, func(t *testing.T) {
			child := agent("child", slowly)
			try := et.Then(func(req *chat.Request) chat.Model {
				return et.Together(et.Call(tool, strings.ReplaceAll(args, "ID", req.Messages[0].Text())),
					et.Call(tool, strings.ReplaceAll(args, "ID", "00000000")))
			})
			res := completes(t,
				over(agent("a", thenDone(jobs("1h"), onTask("task", `{"subagent_type":"spy","description":"ID"}`))), child,
					over(agent("spy", thenDone(try)), child)))
			r := outcomes(t, res.Tasks[1].Messages, "failed failed")
			equal(t, strings.ReplaceAll(r[0].Text, res.Tasks[0].ID, "00000000"), r[1].Text)
			equal(t, res.Tasks[0].Status, journal.Completed)
		})
	}
}

func TestALongResultCanBePaged(t *testing.T) {
	bubble(t, func(t *testing.T) {
		text := strings.Repeat("é", 3000) + "END"
		a := over(agent("a", thenDone(spawn, wait, onTask("check_task", `{"task_id":"ID","offset":3600}`))),
			agent("child", et.Say(text)))
		a.MaxResultBytes = 5000
		r := results(completes(t, a).Messages)
		has(t, r[1].Text, "of 6003", "check_task", "offset 3600")
		equal(t, strings.HasSuffix(r[2].Text, "Result: "+text[3600:]), true)
	})
}

func TestManyResultsAreAllDelivered(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := thenDone(fanOut(200, spawn))
		completes(t, over(agent("a", model), agent("child", after(time.Second, et.Say("BEGIN"+strings.Repeat("x", 50_000))))))
		told := asJSON(lastRequest(model).Messages)
		equal(t, strings.Count(told, "BEGIN"), 200)
		equal(t, strings.Count(told, "For the rest, call check_task"), 200)
		equal(t, len(told) < 200_000, true)
	})
}

func TestATaskIsContinuedWithItsHistory(t *testing.T) {
	worker := func() (*errand.Agent, *counted) {
		save := returning("save", "", nil)
		return agent("child", et.Script(call("save"), et.InOrder(et.Status(400), et.Say("finished"))), save), save
	}
	again := onTask("task", `{"subagent_type":"child","continue_task":"ID","description":"go on"}`)
	subtest(t, "in its run", func(t *testing.T) {
		child, save := worker()
		res := completes(t, over(agent("a", thenDone(spawn, wait, again)), child))
		equal(t, outcomes(t, res.Messages, "success failed success")[2].Text, "finished")
		equal(t, fmt.Sprint(len(res.Tasks), res.Tasks[0].Usage.Requests, res.Tasks[0].Failure), "1 3 <nil>")
		save.ran(t, 1)
	})
	subtest(t, "in a later run", func(t *testing.T) {
		child, save := worker()
		r := durable(over(agent("a", thenDone(spawn, wait, et.Say("sorry"), et.Say("still sorry"), again)), child))
		res := completed(t)(r.Run(t.Context(), begin))
		for range 2 {
			res = completed(t)(r.Run(t.Context(), errand.Input{Continue: res, Prompt: "try again"}))
		}
		equal(t, outcomes(t, res.Messages, "success failed success")[2].Text, "finished")
		save.ran(t, 1)
	})
	subtest(t, "but not while it is deferred", func(t *testing.T) {
		res, _ := run(t,
			over(agent("a", thenDone(spawn, after(time.Second, again))), agent("child", call("pay"), gated("pay"))))
		has(t, outcomes(t, res.Messages, "success failed")[1].Text, "it is deferred")
	})
}

func TestSubagentsMadeOnTheSpot(t *testing.T) {
	improviser := func(turns ...chat.Model) (*errand.Agent, *et.Model) {
		small := thenDone(call("pay"))
		a := agent("a", et.Then(func(req *chat.Request) chat.Model {
			if req.Messages[0].Text() != "go" {
				return et.Say("with " + toolNames(req))
			}
			return thenDone(turns...)
		}))
		a.Improvise = &errand.Improvise{
			Tools: []errand.Tool{gated("pay").Tool, gated("other").Tool}, Models: map[string]chat.Model{"small": small},
			Max: 1, GeneralPurpose: true, MaxQuestions: 1,
		}
		return a, small
	}
	make := et.Call("task",
		`{"subagent_type":"payer","description":"x","instructions":"Pay.","tools":["pay"],"model":"small"}`)
	subtest(t, "are reused by name, across a restart", func(t *testing.T) {
		a, small := improviser(make, et.Delegate("payer", "again"), et.Delegate("general-purpose", "x"))
		r := durable(a)
		res, err := r.Run(t.Context(), begin)
		for range 2 {
			res, err = r.Resume(t.Context(), "r", errand.Approve(suspended(t)(res, err).Pending[0].ID))
		}
		equal(t, outcomes(t, completed(t)(res, err).Messages, "success success success")[2].Text, "with pay other ask_parent")
		equal(t, lastRequest(small).Instructions+" "+toolNames(lastRequest(small)), "Pay. pay ask_parent")
	})
	for text, args := range map[string]string{
		"tool 'shell' is not allowed": `"subagent_type":"x","instructions":"i","tools":["shell"]`,
		"model 'big' is not allowed":  `"subagent_type":"x","instructions":"i","model":"big"`,
		"already exists":              `"subagent_type":"general-purpose","instructions":"i"`,
		"ASCII":                       `"subagent_type":"é","instructions":"i"`,
		"needs instructions":          `"subagent_type":"x","tools":["pay"]`,
		"no subagent 'payer'":         `"subagent_type":"payer"`,
	} {
		subtest(t, text, func(t *testing.T) {
			a, _ := improviser(et.Call("task", `{"description":"x",`+args+`}`))
			has(t, outcomes(t, completes(t, a).Messages, "failed")[0].Text, text)
		})
	}
	subtest(t, "are limited in number", func(t *testing.T) {
		a, _ := improviser(make)
		a.Improvise.Max = errand.None
		has(t, outcomes(t, completes(t, a).Messages, "failed")[0].Text, "no more subagents")
	})
}

func TestWhatTheModelIsOffered(t *testing.T) {
	const managing = "task check_task wait_tasks message_task cancel_task"
	for _, c := range []struct {
		terms         errand.Subagent
		parent, child string
	}{
		{errand.Subagent{}, managing, ""},
		{errand.Subagent{Mode: errand.Sync}, "task", ""},
		{errand.Subagent{Mode: errand.Sync, MaxQuestions: 1}, managing, "ask_parent"},
	} {
		bubble(t, func(t *testing.T) {
			parent, child := thenDone(spawn), thenDone()
			a := agent("a", parent)
			c.terms.Agent = &errand.Agent{Name: "child", Description: "Does things", Model: child}
			a.Subagents, a.ToolDescriptions = []errand.Subagent{c.terms}, map[string]string{"task": "Mine."}
			equal(t, completes(t, a).Tasks[0].Background, c.terms.Mode == "")
			equal(t, toolNames(lastRequest(parent))+"|"+toolNames(lastRequest(child)), c.parent+"|"+c.child)
			equal(t, lastRequest(parent).Tools[0].Description, "Mine.\n\nSubagents:\n- child: Does things")
			for _, spec := range lastRequest(parent).Tools {
				equal(t, json.Valid(spec.Schema), true)
			}
		})
	}
}
