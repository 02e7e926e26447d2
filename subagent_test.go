package errand_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func crasher() *errand.Agent {
	return agent("child", thenDone(call("save"), call("fetch")), returning("save", "", nil),
		returning("fetch", "", syscall.ECONNRESET))
}

func toolNames(req *chat.Request) string {
	var names []string
	for _, spec := range req.Tools {
		names = append(names, spec.Name)
	}
	return strings.Join(names, " ")
}

func TestASubagentStartsFromItsDescriptionAlone(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var seen *chat.Request
		model := et.Then(func(req *chat.Request) chat.Model {
			if req.Instructions == "Child." {
				seen = req
				return after(time.Second, et.Say("answer"))
			}
			return thenDone(et.Delegate("child", "the job"))
		})
		child := agent("child", nil, returning("own", "", nil))
		child.Instructions = "Child."
		res := completes(t, over(agent("a", model, returning("parents", "", nil)), child))
		equal(t, asJSON(seen.Messages), asJSON([]chat.Message{chat.UserMessage("the job")}))
		equal(t, toolNames(seen), "own")
		equal(t, outcomes(t, res.Messages, "success")[0].Text, "answer")
		task := res.Tasks[0]
		equal(t, asJSON([]any{task.Path, task.Parent, task.Description, task.Status, task.Output, task.Usage.Requests,
			task.Attempts}), `["a/child","root","the job","completed","answer",1,1]`)
		equal(t, task.Ended.Sub(task.Started), time.Second)
		equal(t, task.Created.Location(), time.UTC)
	})
}

func TestACrashIsContainedAndLoggedOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var log bytes.Buffer
		r := errand.Runner{
			Agent:  over(agent("a", thenDone(et.Delegate("child", "work"))), crasher()),
			Logger: slog.New(slog.NewTextHandler(&log, nil)),
		}
		res := completed(t)(r.Run(t.Context(), begin))
		has(t, outcomes(t, res.Messages, "failed")[0].Text, "Subagent 'child' crashed: connection reset by peer. ",
			"recoverable", "evidence", "succeeded: save.", res.Tasks[0].ID)
		is(t, res.Tasks[0].Failure, syscall.ECONNRESET)
		equal(t, strings.Count(log.String(), "level=WARN"), 1)

		log.Reset()
		r.Agent = over(agent("a", thenDone(et.Background("child", "work"))),
			agent("child", call("x"), tool("x", func(context.Context, args) (string, error) { panic("boom") })))
		completed(t)(r.Run(t.Context(), begin))
		equal(t, strings.Count(log.String(), "level=WARN"), 1)
		has(t, log.String(), "boom", "subagent_test.go")
	})
}

func TestACrashReportNamesToolsThatMayHaveTakenEffect(t *testing.T) {
	for _, c := range []struct {
		name   string
		charge *counted
		hook   error
		named  bool
	}{
		{"its hook broke", returning("charge", "paid", nil), errors.New("audit is down"), true},
		{"its hook withheld the result", returning("charge", "paid", nil), errand.Fail("Withheld."), true},
		{"it was in flight", sleeping("charge", time.Hour), nil, true},
		{"it is idempotent", sleeping("charge", time.Hour).idempotent(), nil, false},
		{"it said that it failed", returning("charge", "", errand.Fail("Declined.")), nil, false},
	} {
		subtest(t, c.name, func(t *testing.T) {
			child := agent("child", et.Script(call("charge"), et.Status(400)), c.charge)
			child.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error { return c.hook }
			child.Timeout = time.Minute
			a := over(agent("a", thenDone(et.Delegate("child", "work"))), child)
			report := outcomes(t, completes(t, a).Messages, "failed")[0].Text
			has(t, report, "succeeded: none.")
			equal(t, strings.Contains(report, "may have taken effect: charge."), c.named)
			c.charge.ran(t, 1)
		})
	}
}

func TestEachSubagentHasItsOwnCrashBudget(t *testing.T) {
	bubble(t, func(t *testing.T) {
		one, two := et.Delegate("child", "work"), et.Delegate("other", "work")
		completes(t, over(agent("a", thenDone(one, two, one, two)), crasher(), agent("other", et.Status(400))))
		res, err := run(t, over(agent("a", et.Script(one)), crasher()))
		is(t, err, syscall.ECONNRESET)
		has(t, err.Error(), "subagent 'child' has no retries left")
		equal(t, len(res.Tasks), 3)
	})
}

func TestOnFailureIsAFailedResultThatSpendsNothing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		again := et.Delegate("child", "work")
		a := agent("a", thenDone(again, again, again, again))
		a.Crashes, a.Subagents = errand.Propagate, []errand.Subagent{{Agent: crasher(), OnFailure: "Do without."}}
		res := completes(t, a)
		equal(t, outcomes(t, res.Messages, "failed failed failed failed")[0].Text, "Do without.")
		equal(t, res.Tasks[0].Status, journal.Failed)
		is(t, res.Tasks[0].Failure, syscall.ECONNRESET)
	})
}

func TestContainmentCanBeTurnedOff(t *testing.T) {
	for _, c := range []struct {
		parent, sub errand.Crashes
		ends        bool
	}{{errand.Propagate, 0, true}, {0, errand.Propagate, true}, {errand.Propagate, errand.Contain, false}} {
		bubble(t, func(t *testing.T) {
			a := agent("a", thenDone(et.Delegate("child", "work")))
			a.Crashes, a.Subagents = c.parent, []errand.Subagent{{Agent: crasher(), Crashes: c.sub}}
			res, err := run(t, a)
			outcomes(t, res.Messages, "failed")
			equal(t, err != nil, c.ends)
			if c.ends {
				is(t, err, syscall.ECONNRESET)
				has(t, err.Error(), "a/child: ")
			}
		})
	}
}

func TestSetupAndLimitErrorsPassThroughEveryParent(t *testing.T) {
	config, limit := &errand.ConfigError{Err: errors.New("no key")}, &errand.LimitError{Limit: "quota"}
	for _, cause := range []error{config, limit} {
		bubble(t, func(t *testing.T) {
			mid := agent("mid", thenDone(et.Delegate("child", "work")))
			mid.Subagents = []errand.Subagent{
				{Agent: agent("child", call("x"), returning("x", "", cause)), OnFailure: "Do without."},
			}
			res, err := run(t, over(agent("a", thenDone(et.Delegate("mid", "work"))), mid))
			is(t, err, cause)
			outcomes(t, res.Messages, "failed")
			equal(t, res.Tasks[0].Status, journal.Failed)
			equal(t, strings.HasPrefix(res.Tasks[1].Failure.Message, "usage limit exceeded: "), errors.Is(cause, limit))
		})
	}
}

func TestAChildsProviderFailureIsNoEmptySuccess(t *testing.T) {
	bubble(t, func(t *testing.T) {
		all, res, _ := events(t, over(agent("a", thenDone(et.Delegate("child", "work"))), agent("child", et.Status(400))))
		has(t, outcomes(t, res.Messages, "failed")[0].Text, "HTTP 400")
		settled := ofKind(all, journal.CallSettled)[0]
		equal(t, settled.Result.Outcome, chat.Failed)
		equal(t, settled.Failure.Kind, journal.ModelFailure)
	})
}

func TestOneChildFailsAndTwoSucceed(t *testing.T) {
	bubble(t, func(t *testing.T) {
		res := completes(t,
			over(agent("root", thenDone(et.Together(et.Delegate("a", "x"), et.Delegate("b", "x"), et.Delegate("c", "x")))),
				agent("a", et.Say("A")), agent("b", after(time.Second, et.Status(400))), agent("c",
					after(time.Minute, et.Say("C")))))
		r := outcomes(t, res.Messages, "success failed success")
		equal(t, r[0].Text+r[2].Text, "AC")
	})
}

func TestASubagentsTimeoutIsACrash(t *testing.T) {
	bubble(t, func(t *testing.T) {
		child, start := agent("child", call("x"), sleeping("x", time.Hour)), time.Now()
		child.Timeout = time.Minute
		res := completes(t, over(agent("a", thenDone(et.Delegate("child", "work"))), child))
		has(t, outcomes(t, res.Messages, "failed")[0].Text, "crashed: timed out after 1m0s")
		equal(t, time.Since(start), time.Minute)
	})
}

func TestACancelledSyncTaskIsInterrupted(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := must(over(agent("a", thenDone(et.Delegate("child", "work"))), agent("child", et.Hang())).Start(t.Context(),
			"go"))
		time.Sleep(time.Second)
		equal(t, r.Cancel(t.Context(), must(r.Snapshot(t.Context())).Tasks[0].ID, true), nil)
		res := completed(t)(r.Wait())
		outcomes(t, res.Messages, "interrupted")
		equal(t, res.Tasks[0].Status, journal.Cancelled)
	})
}

func TestBadDelegationsAreSentBack(t *testing.T) {
	for text, args := range map[string]string{
		"no subagent 'nobody'. Available: child": `{"subagent_type":"nobody","description":"x"}`,
		"subagent_type must name a subagent":     `{"description":"x"}`,
		"description must say":                   `{"subagent_type":"child"}`,
		"mode must be":                           `{"subagent_type":"child","description":"x","mode":"auto"}`,
		"cannot be given here":                   `{"subagent_type":"child","description":"x","tools":["shell"]}`,
		"not a valid JSON object":                `{"subagent_type":"chi`,
		`no field "prompt"`:                      `{"prompt":"x"}`,
		"description must be a string":           `{"description":true}`,
	} {
		bubble(t, func(t *testing.T) {
			res := completes(t, over(agent("a", thenDone(et.Call("task", args))), crasher()))
			has(t, outcomes(t, res.Messages, "failed")[0].Text, text)
			equal(t, len(res.Tasks), 0)
		})
	}
}

type keyless struct{ chat.Model }

func (keyless) Check() error { return errors.New("THE_KEY is not set") }

type toolset struct {
	tools []errand.Tool
	err   error
	open  int
}

func (s *toolset) Open(context.Context) ([]errand.Tool, func(), error) {
	if s.err != nil {
		return nil, nil, s.err
	}
	s.open++
	return s.tools, func() { s.open-- }, nil
}

func TestAllSetupMistakesAreReportedBeforeAnyRequest(t *testing.T) {
	model, healthy := thenDone(), new(toolset)
	child := agent("child", keyless{model}, returning("x", "", nil), returning("x", "", nil),
		returning("bad name", "", nil))
	child.Limits.Cost = 1
	child.Tools = append(child.Tools, errand.Tool{Name: "bare"},
		errand.RawTool("raw", "", json.RawMessage(`{"type":"objekt"}`), nil),
		errand.NewTool[string, string]("text", "", nil))
	child.Toolsets = []errand.Toolset{healthy, &toolset{err: errors.New("server docs is down")}}
	res, err := over(agent("a", nil, returning("task", "", nil)), child, child, nil, agent("", model)).Run(t.Context(),
		"go")
	has(t, as[*errand.ConfigError](t, err).Error(), "agent a: it has no model", "agent a/child: THE_KEY",
		`two tools named "x"`, `"bad name"`,
		`"bare" was not made`, `"raw" has a bad schema`, `"text" has a bad schema`, "needs prices", "server docs is down",
		`two subagents named "child"`, "subagent 3 has no Agent", "subagent 4 has no name",
		`"task" has the name of a built-in`)
	equal(t, res.Status, journal.Failed)
	equal(t, len(model.Requests())+healthy.open, 0)
}

func TestToolsetsAreOpenOnlyDuringARun(t *testing.T) {
	bubble(t, func(t *testing.T) {
		set := &toolset{tools: []errand.Tool{gated("pay").Tool}}
		s := suspended(t)(run(t, &errand.Agent{Model: thenDone(call("pay")), Toolsets: []errand.Toolset{set}}))
		equal(t, set.open, 0)
		_, err := s.Resume(t.Context(), errand.Approve("nonesuch"))
		is(t, err, errand.ErrRefused)
		outcomes(t, completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID))).Messages, "success")
		equal(t, set.open, 0)
	})
}

func TestADelegationThatSucceedsResetsTheBudgetForBadOnes(t *testing.T) {
	bubble(t, func(t *testing.T) {
		bad, good := et.Delegate("nobody", "job"), et.Delegate("b", "job")
		res := completes(t, over(agent("a", thenDone(bad, good, bad, good, bad, good)), agent("b", thenDone())))
		outcomes(t, res.Messages, "failed success failed success failed success")
	})
}

func TestToolsCanBeChangedBetweenRuns(t *testing.T) {
	model := thenDone(call("y"))
	a := agent("a", model, returning("x", "", nil), returning("y", "first", nil))
	equal(t, results(completes(t, a).Messages)[0].Text, "first")

	a.Tools[1] = returning("y", "second", nil).Tool
	equal(t, results(completes(t, a).Messages)[0].Text, "second")
	a.Tools[1].Description = "new"
	completes(t, a)
	equal(t, lastRequest(model).Tools[1].Description, "new")
	a.Tools[1] = errand.RawTool("y", "new", json.RawMessage(`{"type":"object"}`),
		func(context.Context, json.RawMessage) (errand.Content, error) { return errand.Content{}, nil })
	completes(t, a)
	equal(t, string(lastRequest(model).Tools[1].Schema), `{"type":"object"}`)
	a.Tools[1].Approval = true
	equal(t, suspended(t)(run(t, a)).Pending[0].Tool, "y")
	a.Tools[1].Name = "x"
	has(t, a.Check(t.Context()).Error(), "two tools")
}

func TestASubagentsTypedAnswerIsDecoded(t *testing.T) {
	bubble(t, func(t *testing.T) {
		sub := agent("sub", et.Say("```json\n{\"n\":7}\n```"))
		sub.Output = errand.OutputOf[args](nil)
		turn := et.Together(et.Delegate("sub", "count"), et.Delegate("broken", "count"))
		res := completes(t, over(agent("lead", thenDone(turn)), sub, agent("broken", et.Status(400))))
		equal(t, must(errand.DecodeTask[args](res.Tasks[0])).N, 7)
		_, err := errand.DecodeTask[args](res.Tasks[1])
		has(t, fmt.Sprint(err), "has no answer, since it is failed")
	})
}
