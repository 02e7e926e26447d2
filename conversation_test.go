package errand_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// echo answers with all that its agent has been told.
var echo = et.Then(func(req *chat.Request) chat.Model {
	var told []string
	for _, m := range req.Messages {
		if m.Role == chat.User {
			told = append(told, m.Text())
		}
	}
	return et.Say(strings.Join(told, " "))
})

func turn(t *testing.T, r *errand.Runner, conversation, prompt string) *errand.Result {
	t.Helper()
	return completed(t)(r.Run(t.Context(), errand.Input{Conversation: conversation, Prompt: prompt}))
}

// journalText returns a run's journal as JSON.
func journalText(t *testing.T, store journal.Store, run string) string {
	return string(must(json.Marshal(must(store.Events(t.Context(), run, 0)))))
}

func TestAConversationGoesOnFromItsID(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := &errand.Runner{Agent: agent("lead", et.Say("ok")), Store: new(journal.Memory)}
		r.Agent.Instructions = "Be brief."
		first := turn(t, r, "c", "one")
		turn(t, r, "other", "elsewhere")
		second := turn(t, r, "c", "two")
		equal(t, len(second.Messages), 4)
		equal(t, second.Conversation, "c")
		equal(t, second.Usage.Requests, 1)
		has(t, journalText(t, r.Store, first.Run), `"one"`, "Be brief.")
		lacks(t, journalText(t, r.Store, second.Run), `"one"`)
		lacks(t, journalText(t, r.Store, second.Run), "Be brief.")

		r.Agent.Model = echo
		equal(t, turn(t, r, "c", "three").Output, "one two three")
		branch := completed(t)(r.Run(t.Context(), errand.Input{Continue: first, Prompt: "fork"}))
		equal(t, branch.Output, "one fork")
		equal(t, turn(t, r, branch.Conversation, "leaf").Output, "one fork leaf")
		equal(t, turn(t, r, "c", "four").Output, "one two three four")
	})
}

func TestTurnsThatStartAtOnceNeverFork(t *testing.T) {
	r := &errand.Runner{Agent: agent("lead", echo), Store: new(journal.Memory)}
	var starts sync.WaitGroup
	var taken atomic.Int32
	for range 50 {
		starts.Go(func() {
			_, err := r.Run(t.Context(), errand.Input{Conversation: "c", Prompt: "x"})
			if err == nil {
				taken.Add(1)
			} else if !errors.Is(err, errand.ErrRefused) {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	equal(t, len(strings.Fields(turn(t, r, "c", "x").Output)), int(taken.Load())+1)
	equal(t, len(must(r.Store.List(t.Context(), journal.Filter{}))), int(taken.Load())+1)
}

func TestATurnKeepsItsConversationsLabels(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := &errand.Runner{Agent: agent("lead", echo), Store: new(journal.Memory)}
		completed(t)(r.Run(t.Context(), errand.Input{
			Conversation: "c", Prompt: "mine", Labels: map[string]string{"user": "1"},
		}))
		equal(t, turn(t, r, "c", "more").Labels["user"], "1")
		res, err := r.Run(t.Context(), errand.Input{
			Conversation: "c", Prompt: "theirs", Labels: map[string]string{"user": "2"},
		})
		is(t, err, errand.ErrConflict)
		lacks(t, asJSON(res.Messages), "mine")
	})
}

func TestALaterTurnResumesWithItsPastAndContinuesAnOldTask(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := gated("pay")
		sub := agent("sub", et.Script(et.Say("first answer"), call("pay"), echo), pay)
		again := et.Call("task", map[string]string{"subagent_type": "sub", "description": "second", "continue_task": "last"})
		report := et.Then(func(req *chat.Request) chat.Model { return et.Say(et.LastResults(req)[0].Text) })
		lead := over(agent("lead", et.Script(et.Delegate("sub", "first"), et.Say("a"), et.Say("b"), again, report)), sub)
		r := &errand.Runner{Agent: lead, Store: new(journal.Memory)}
		turn(t, r, "c", "one")
		turn(t, r, "c", "two")
		res, err := r.Run(t.Context(), errand.Input{Conversation: "c", Prompt: "three"})
		waiting := suspended(t)(res, err)
		res = completed(t)(r.Resume(t.Context(), res.Run, errand.Approve(waiting.Pending[0].ID)))
		has(t, res.Output, "first second")
		lacks(t, journalText(t, r.Store, res.Run), "first answer")
		pay.ran(t, 1)
	})
}

func TestANewTurnEndsOneThatWaits(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := gated("pay")
		r := &errand.Runner{Agent: agent("lead", thenDone(call("pay")), pay), Store: new(journal.Memory)}
		first, err := r.Run(t.Context(), errand.Input{Conversation: "c", Prompt: "pay"})
		waiting := suspended(t)(first, err)
		outcomes(t, turn(t, r, "c", "never mind").Messages, "denied")
		_, err = r.Resume(t.Context(), first.Run, errand.Approve(waiting.Pending[0].ID))
		is(t, err, errand.ErrRefused)
		pay.ran(t, 0)
	})
}

func TestAgeIsThatOfAConversationsLastTurn(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := &errand.Runner{Agent: agent("lead", echo), Store: new(journal.Memory)}
		old := turn(t, r, "old", "x")
		turn(t, r, "lively", "x")
		source := turn(t, r, "source", "x")
		turn(t, r, "source", "y")
		time.Sleep(time.Hour)
		turn(t, r, "lively", "y")
		completed(t)(r.Run(t.Context(), errand.Input{Continue: source, Prompt: "branch"}))
		removed := must(journal.Remove(t.Context(), r.Store, journal.Removal{OlderThan: time.Now().Add(-time.Minute)}))
		equal(t, strings.Join(removed, " "), old.Run)
	})
}

func TestRequestsAreWhatTheModelGot(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model, subModel := et.Script(call("look"), et.Delegate("sub", "dig"), et.Say("a"), call("look"),
			et.Say("b")), et.Script(et.Say("dug"))
		lead := over(agent("lead", model, returning("look", "seen", nil)), agent("sub", subModel))
		var n int
		lead.MoreInstructions = func(context.Context) (string, error) { n++; return fmt.Sprint("call ", n/2), nil }
		lead.Hooks = errand.Hooks{BeforeModel: func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
			if len(req.Messages) > 2 {
				req.Messages = append([]chat.Message{chat.UserMessage("a summary")}, req.Messages[1:]...)
				req.Instructions += " and more"
			}
			return nil, nil
		}}
		r := &errand.Runner{Agent: lead, Store: new(journal.Memory)}
		var got, want []string
		for _, prompt := range []string{"one", "two"} {
			run := must(r.Attach(t.Context(), turn(t, r, "c", prompt).Run))
			for _, req := range must(run.Requests(t.Context())) {
				got = append(got, string(must(json.Marshal([]any{req.Instructions, req.Tools, req.Messages}))))
				equal(t, req.Model, "errandtest:script")
			}
		}
		for _, req := range slices.Insert(model.Requests(), 2, subModel.Requests()...) {
			want = append(want, string(must(json.Marshal([]any{req.Instructions, req.Tools, req.Messages}))))
		}
		equal(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
	})
}

func TestANoteLastsThroughSuspensionsAndTurns(t *testing.T) {
	bubble(t, func(t *testing.T) {
		count := tool("count", func(ctx context.Context, in args) (string, error) {
			tally := errand.Note(ctx, "tally") + "|"
			errand.SetNote(ctx, "tally", tally)
			if in.N > 0 {
				return "", errand.Fail("no")
			}
			return tally, nil
		})
		script := et.Script(call("count"), et.Call("count", args{N: 1}), call("pay"), call("count"), et.Say("a"),
			call("count"), et.Say("b"))
		r := &errand.Runner{Agent: agent("lead", script, count, gated("pay")), Store: new(journal.Memory)}
		res, err := r.Run(t.Context(), errand.Input{Conversation: "c", Prompt: "one"})
		completed(t)(r.Resume(t.Context(), res.Run, errand.Approve(suspended(t)(res, err).Pending[0].ID)))
		all := results(turn(t, r, "c", "two").Messages)
		equal(t, all[len(all)-1].Text, "|||")
	})
}

func TestANoteLastsThroughTurnsWithoutAStore(t *testing.T) {
	bubble(t, func(t *testing.T) {
		count := tool("count", func(ctx context.Context, _ args) (string, error) {
			errand.SetNote(ctx, "tally", errand.Note(ctx, "tally")+"|")
			return errand.Note(ctx, "tally"), nil
		})
		a := agent("lead", et.Script(call("count"), et.Say("a"), call("count"), et.Say("b")), count)
		res := completed(t)((&errand.Runner{Agent: a}).Run(t.Context(), errand.Input{
			Prompt: "two", Continue: completes(t, a),
		}))
		equal(t, results(res.Messages)[1].Text, "|")
	})
}

func TestAChangedLabelBranches(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := &errand.Runner{Agent: agent("lead", echo), Store: new(journal.Memory)}
		first := completed(t)(r.Run(t.Context(), errand.Input{Conversation: "c", Prompt: "one", Labels: labels{"user": "1"}}))
		completed(t)(r.Run(t.Context(), errand.Input{Continue: first, Prompt: "theirs", Labels: labels{"user": "2"}}))
		equal(t, turn(t, r, "c", "two").Output, "one two")
	})
}

func TestATurnThatDidNotStartIsContinuedInItsConversation(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := &errand.Runner{Agent: agent("lead", echo), Store: new(journal.Memory)}
		turn(t, r, "c", "one")
		broken := &errand.Runner{Agent: agent("lead", nil), Store: r.Store}
		failed, err := broken.Run(t.Context(), errand.Input{Conversation: "c", Prompt: "two"})
		_ = as[*errand.ConfigError](t, err)
		res := completed(t)(r.Run(t.Context(), errand.Input{Continue: failed, Prompt: "three"}))
		equal(t, res.Conversation, "c")
		equal(t, strings.Join(strings.Fields(res.Output), " "), "one two three")
	})
}

func TestAStoredRunInsideAToolIsRemovedWithItsCustomer(t *testing.T) {
	bubble(t, func(t *testing.T) {
		store := new(journal.Memory)
		inner := tool("inner", func(ctx context.Context, _ args) (string, error) {
			res, err := (&errand.Runner{Agent: agent("inner", echo), Store: store}).Run(ctx, errand.Input{Prompt: "x"})
			return res.Output, err
		})
		r := &errand.Runner{Agent: agent("lead", thenDone(call("inner")), inner), Store: store}
		completed(t)(r.Run(t.Context(), errand.Input{Prompt: "go", Labels: labels{"user": "1"}}))
		equal(t, len(must(journal.Remove(t.Context(), store, journal.Removal{Labels: labels{"user": "1"}}))), 2)
	})
}

func TestExtraSettingsAreStoredWithoutCredentials(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := durable(agent("lead", echo))
		r.Agent.Settings.Extra = []byte(`{"aws_secret_access_key":"HUSH","auth":"HUSH","top_k":7,"max_tokens":9,
			"tools":[{"server_url":"https://u:HUSH@127.0.0.1/mcp?a=HUSH&b=HUSH","private_key":"HUSH"}]}`)
		text := journalText(t, r.Store, turn(t, r, "c", "one").Run)
		has(t, text, `"top_k":7`, `"max_tokens":9`, "127.0.0.1/mcp")
		lacks(t, text, "HUSH")
	})
}

func TestEditingAResultDoesNotChangeLaterTurns(t *testing.T) {
	model := et.Script(et.Say("one"), et.Say("two"), et.Say("three"))
	r := durable(agent("a", model))
	for range 3 {
		res := must(r.Run(t.Context(), errand.Input{Prompt: "go", Conversation: "c"}))
		for _, m := range res.Messages {
			m.Parts[0].Text = "edited"
		}
		lacks(t, asJSON(lastRequest(model).Messages[:len(res.Messages)-2]), "edited")
	}
}
