package errand_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

var whichDay = errand.Question{
	Message: "Which day?", State: "seat 7",
	Schema: json.RawMessage(`{"type":"object","properties":{"day":{"type":"integer"}},"required":["day"]}`),
}

func told(a errand.Answer) string { return fmt.Sprintf("%s %v %s", a.Value, a.Declined, a.State) }

// returningQuestion parks with its question, and then gives the answer as its result.
func returningQuestion() *counted {
	return tool("book", func(ctx context.Context, _ args) (string, error) {
		if a := errand.CallFrom(ctx).Answer; a != nil {
			return told(*a), nil
		}
		return "", errand.NeedAnswer(whichDay)
	})
}

func waitingForAnswer() *counted {
	return tool("book", func(ctx context.Context, _ args) (string, error) {
		a, err := errand.Ask(ctx, whichDay)
		return told(a), err
	})
}

// twoDeep has a subagent call a tool.
func twoDeep(c *counted) *errand.Agent {
	return over(agent("lead", thenDone(et.Delegate("clerk", "work"))), agent("clerk", thenDone(call(c.Name)), c))
}

// live starts a run, and returns it once its tool waits for an answer.
func live(t *testing.T, r *errand.Runner) (*errand.Run, errand.Pending) {
	t.Helper()
	run := must(r.Start(t.Context(), errand.Input{ID: "r", Prompt: "go"}))
	synctest.Wait()
	res := must(run.Snapshot(t.Context()))
	if res.Status != journal.Running || len(res.Pending) != 1 || !res.Pending[0].Live {
		t.Fatalf("the run is %s with %+v", res.Status, res.Pending)
	}
	return run, res.Pending[0]
}

func TestQuestionFromASubagentSurvivesARestartAndKeepsItsApproval(t *testing.T) {
	bubble(t, func(t *testing.T) {
		book := returningQuestion()
		book.Approval = true
		r := durable(twoDeep(book))
		s := suspended(t)(r.Run(t.Context(), errand.Input{ID: "r", Prompt: "go"}))
		s = suspended(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		p := s.Pending[0]
		equal(t, s.Kind(), journal.NeedsAnswer)
		equal(t, p.Agent+": "+p.Question.Message, "lead/clerk: Which day?")
		r = crashed(t, r)
		for _, wrong := range []errand.Decision{
			errand.Approve(p.ID), errand.Supply(p.ID, "Monday", nil), errand.Supply(p.ID, nil, nil),
			errand.Supply(p.ID, map[string]string{"day": "Monday"}, nil), errand.Supply(p.ID, "null", nil),
		} {
			_, err := r.Resume(t.Context(), s.Run, wrong)
			is(t, err, errand.ErrRefused)
		}
		res := completed(t)(r.Resume(t.Context(), s.Run, errand.Supply(p.ID, map[string]int{"day": 3}, nil)))
		equal(t, outcomes(t, res.Tasks[0].Messages, "success")[0].Text, `{"day":3} false seat 7`)
		book.ran(t, 2)
	})
}

func TestToolIsToldOfADeclinedOrExpiredQuestion(t *testing.T) {
	for name, book := range map[string]func() *counted{"returned": returningQuestion, "live": waitingForAnswer} {
		subtest(t, name, func(t *testing.T) {
			r := &errand.Runner{Agent: twoDeep(book())}
			r.Answerer = func(_ context.Context, p errand.Pending) errand.Decision { return errand.Deny(p.ID, "") }
			res := completed(t)(r.Run(t.Context(), errand.Input{ID: "r", Prompt: "go"}))
			equal(t, results(res.Tasks[0].Messages)[0].Text, " true seat 7")

			slow := book()
			slow.Expiry, slow.Timeout = time.Minute, time.Minute
			r.Agent = twoDeep(slow)
			r.Answerer = func(ctx context.Context, _ errand.Pending) errand.Decision {
				<-ctx.Done()
				return errand.Decision{}
			}
			res = completed(t)(r.Run(t.Context(), errand.Input{ID: "r", Prompt: "go"}))
			equal(t, results(res.Tasks[0].Messages)[0].Text, " false seat 7")
		})
	}
}

func TestApproverIsNotAskedAQuestion(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := &errand.Runner{Agent: twoDeep(returningQuestion())}
		r.Approver = func(_ context.Context, p errand.Pending) errand.Decision { return errand.Deny(p.ID, "") }
		equal(t, suspended(t)(r.Run(t.Context(), errand.Input{Prompt: "go"})).Kind(), journal.NeedsAnswer)
	})
}

func TestCallThatIsLeftAtItsQuestionIsNotRepeatedUnasked(t *testing.T) {
	bubble(t, func(t *testing.T) {
		book := returningQuestion()
		r := durable(agent("lead", thenDone(call("book"), call("book")), book))
		res, _ := r.Run(t.Context(), errand.Input{ID: "r", Prompt: "go"})
		res, err := r.Run(t.Context(), errand.Input{Prompt: "never mind", Continue: res})
		equal(t, suspended(t)(res, err).Pending[0].Repeat, true)
		has(t, results(res.Messages)[0].Text, "did not finish")
		book.ran(t, 1)
	})
}

func TestLiveQuestionIsAnsweredWhileItsToolWaits(t *testing.T) {
	bubble(t, func(t *testing.T) {
		book := waitingForAnswer()
		run, p := live(t, durable(twoDeep(book)))
		equal(t, p.Agent, "lead/clerk")
		is(t, run.Decide(t.Context(), errand.Supply(p.ID, `{"day":"x"}`, nil)), errand.ErrRefused)
		is(t, run.Decide(t.Context(), errand.Supply(p.ID, `{"day":3}`, nil)), nil)
		equal(t, results(completed(t)(run.Wait()).Tasks[0].Messages)[0].Text, `{"day":3} false seat 7`)
		book.ran(t, 1)
	})
}

func TestLiveQuestionWithNobodyToAnswerDoesNotWait(t *testing.T) {
	bubble(t, func(t *testing.T) {
		equal(t, results(completes(t, twoDeep(waitingForAnswer())).Tasks[0].Messages)[0].Text, " false seat 7")
	})
}

func TestLiveQuestionEndsWithItsProcess(t *testing.T) {
	bubble(t, func(t *testing.T) {
		book := waitingForAnswer()
		r := durable(twoDeep(book))
		run, p := live(t, r)
		res := completed(t)(crashed(t, r).Resume(t.Context(), run.ID, errand.Supply(p.ID, `{"day":3}`, nil)))
		outcomes(t, res.Tasks[0].Messages, "interrupted")

		run.Leave() // which lets the tool finish without its answer
		res, err := run.Wait()
		is(t, err, errand.ErrLeft)
		equal(t, outcomes(t, res.Tasks[0].Messages, "success")[0].Text, " false seat 7")
		equal(t, len(res.Pending), 0)
		book.ran(t, 1)
	})
}

func TestStopKeepsTheCallForTheResumeAtAnyDepth(t *testing.T) {
	lapsed := errors.New("log in again")
	hosted := func(run func(context.Context) error) *errand.Agent {
		host := tool("host", func(ctx context.Context, _ args) (string, error) { return "", run(ctx) })
		return twoDeep(host.idempotent())
	}
	for name, tree := range map[string]func(*counted) *errand.Agent{
		"root":     func(c *counted) *errand.Agent { return agent("lead", thenDone(call("pay")), c) },
		"subagent": twoDeep,
		"background": func(c *counted) *errand.Agent {
			a := twoDeep(c)
			a.Model, a.Subagents[0].Mode = thenDone(et.Delegate("clerk", "work"), et.Say("waiting")), errand.Async
			return a
		},
		"raw call": func(c *counted) *errand.Agent {
			return hosted(func(ctx context.Context) error { _, err := c.Call(ctx, args{}); return err })
		},
		"nested agent": func(c *counted) *errand.Agent {
			inner := agent("inner", thenDone(call("pay")), c)
			return hosted(func(ctx context.Context) error { _, err := inner.Run(ctx, "go"); return err })
		},
	} {
		subtest(t, name, func(t *testing.T) {
			cause, paid := lapsed, 0
			pay := tool("pay", func(context.Context, args) (string, error) {
				if cause == nil {
					paid++
				}
				return "", errand.Stop(cause)
			})
			r := durable(tree(pay))
			res, err := r.Run(t.Context(), errand.Input{ID: "r", Prompt: "go"})
			for range 7 { // more often than a transient failure is retried
				is(t, as[*errand.ConfigError](t, err), lapsed)
				equal(t, res.Resumable, true)
				res, err = r.Resume(t.Context(), res.Run)
			}
			cause = nil
			completed(t)(crashed(t, r).Resume(t.Context(), res.Run))
			equal(t, paid, 1)
		})
	}
}

func TestStopInsideAToolThatCannotStartAgainIsASetupMistake(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := returning("pay", "", errand.Stop(errors.New("log in again")))
		host := tool("host", func(ctx context.Context, _ args) (string, error) {
			_, err := pay.Call(ctx, args{})
			return "", err
		})
		res, err := durable(twoDeep(host)).Run(t.Context(), errand.Input{ID: "r", Prompt: "go"})
		has(t, as[*errand.ConfigError](t, err).Error(), "log in again")
		equal(t, res.Resumable, false)
		host.ran(t, 1)
	})
}
