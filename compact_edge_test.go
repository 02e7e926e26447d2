package errand_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/provider/fallback"
)

func numberedRules(n int) (text string) {
	for i := range n {
		text += fmt.Sprintf("Rule %d: always check twice before you write anything.\n", i)
	}
	return text
}

func TestWhatTheModelHasYetToReadIsNotDropped(t *testing.T) {
	subtest(t, "a long message", func(t *testing.T) {
		model := &narrow{window: 8000, known: true, work: reading(9, call("pay"))}
		r := durable(agent("a", model, pager(2000), gated("pay")))
		s := suspended(t)(r.Run(t.Context(), begin))
		is(t, must(r.Attach(t.Context(), "r")).Send(t.Context(), "root", numberedRules(300)), nil)
		completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		has(t, textOf(model.last()), numberedRules(300))
	})
	subtest(t, "the failure of a call with huge arguments", func(t *testing.T) {
		model := &narrow{window: 8000, known: true, work: thenDone(et.Call("write", args{S: numberedRules(900)}))}
		completes(t, agent("a", model, returning("write", "", errand.Fail("the disk is full"))))
		has(t, textOf(model.last()), "the disk is full")
	})
	for calls, want := range map[int]string{60: "Page 59.", 600: "The calls did run"} {
		subtest(t, fmt.Sprint(calls, " calls at once"), func(t *testing.T) {
			var pages []chat.Model
			for i := range calls {
				pages = append(pages, callPage(i))
			}
			model := &narrow{window: 8000, known: true, work: et.InOrder(et.Together(pages...), et.Say("done"))}
			completes(t, agent("a", model, pager(2000).idempotent()))
			has(t, textOf(model.last()), want)
		})
	}
}

func TestAnOverflowThatSaysNothingOfTheWindowLeavesItAlone(t *testing.T) {
	overflow := et.Error(&chat.Error{Kind: chat.Overflow})
	subtest(t, "for a large file", func(t *testing.T) {
		model := &narrow{window: 200_000, known: true}
		talking := obeying(map[string]chat.Model{"Fetch.": call("fetch")})
		model.work = et.Then(func(req *chat.Request) chat.Model {
			if strings.Contains(asJSON(req.Messages), "huge.pdf") {
				return overflow
			}
			return et.Together(et.Say("So. "), talking)
		})
		r := durable(agent("a", model))
		r.Agent.Tools = []errand.Tool{errand.NewTool("fetch", "", func(context.Context, args) (chat.File, error) {
			return chat.File{MediaType: "application/pdf", URL: "https://example.com/huge.pdf"}, nil
		})}
		talk(t, r, append([]string{"Fetch."}, chatter(20)...)...)
		equal(t, len(model.summaries), 0)
	})
	for name, outage := range map[string]int{"out of quota": 402, "down": 503} {
		subtest(t, "for the fallback of a model that is "+name, func(t *testing.T) {
			first := &narrow{window: 200_000, known: true, work: obeying(nil)}
			small := &narrow{window: 4000, states: true, work: obeying(nil)}
			r := durable(agent("a", fallback.New(first, small)))
			talk(t, r, chatter(20)...)
			first.work = et.Status(outage)
			talk(t, r, "And?")
			first.work, first.summaries = obeying(nil), nil
			talk(t, r, chatter(20)...)
			equal(t, len(first.summaries), 0)
		})
	}
}

func TestTheUsersWordsAreKeptWholeAndInOrder(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 200_000, known: true, work: obeying(nil)}
		r := durable(agent("a", model))
		talk(t, r, slices.Concat([]string{numberedRules(70)}, chatter(30), []string{"In French."}, chatter(9))...)
		model.work = reading(8, call("pay"))
		r.Agent.Tools = []errand.Tool{pager(8000).Tool, gated("pay").Tool}
		s := suspended(t)(r.Run(t.Context(), errand.Input{Prompt: "In German.", Conversation: "c"}))
		run := must(r.Attach(t.Context(), s.Run))
		is(t, run.Compact(t.Context(), "root"), nil)
		completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		text := textOf(model.last())
		has(t, text, "SUMMARY", numberedRules(70), "In French.")
		equal(t, strings.Index(text, "In French.") < strings.Index(text, "In German."), true)
	})
}

func TestRecallTellsApartCallsThatHadOneID(t *testing.T) {
	bubble(t, func(t *testing.T) {
		reads := 0
		balance := tool("page", func(context.Context, args) (string, error) {
			reads++
			return fmt.Sprint("balance ", reads), nil
		})
		orders := map[string]chat.Model{"Read.": callPage(1), "New.": recall(`{"id":"p1"}`), "Old.": recall(`{"id":"p1~2"}`)}
		r := durable(agent("a", &narrow{window: 4000, known: true, work: obeying(orders)}, balance))
		talk(t, r, slices.Concat([]string{"Read."}, chatter(20), []string{"Read."}, chatter(20))...)
		latest := talk(t, r, "New.").Output
		has(t, latest, "balance 2", "p1~2")
		lacks(t, latest, "balance 1")
		has(t, talk(t, r, "Old.").Output, "balance 1")
	})
}

func TestARequestForASummaryFitsTheAgentsSettings(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 32_000, known: true, work: obeying(nil)}
		r := durable(agent("a", model))
		r.Agent.Settings = chat.Settings{MaxTokens: 600, Stop: []string{"\n\n"}}
		talk(t, r, chatter(70)...)
		equal(t, len(model.summaries[0].Settings.Stop), 0)
		has(t, textOf(model.summaries[0]), "at most 200 words")
	})
}

func TestEachPartOfASummaryHasTheTask(t *testing.T) {
	bubble(t, func(t *testing.T) {
		cheap := &narrow{window: 2000, known: true}
		r := durable(unbounded(agent("a", &narrow{window: 4000, known: true, work: reading(80)}, pager(2000))))
		r.Agent.Context.Model = cheap
		completed(t)(r.Run(t.Context(), errand.Input{Prompt: "Find the door code."}))
		equal(t, len(cheap.summaries) > 2, true)
		for _, req := range cheap.summaries {
			has(t, textOf(req), "Find the door code.")
		}
	})
}

func TestWhatHooksAddIsNotTakenForDenseText(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 32_000, known: true, work: reading(60)}
		r := durable(unbounded(agent("a", model, pager(2000))))
		r.Agent.Hooks.BeforeModel = func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
			req.Instructions += strings.Repeat("word", 20_000)
			return nil, nil
		}
		completed(t)(r.Run(t.Context(), begin))
		equal(t, model.overflows == 0 && len(compactions(t, r, "r")) < 12, true)
	})
}

func TestAProgramThatKeepsItsOwnHistoryNeedNotCompactItAgain(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 8000, known: true, work: obeying(nil)}
		r := &errand.Runner{Agent: agent("a", model)}
		var history []chat.Message
		for range 50 {
			history = completed(t)(r.Run(t.Context(), errand.Input{Prompt: "And?", History: history})).Compacted()
			for i, m := range history { // which this model binds to the tools of their run
				history[i].Parts = slices.DeleteFunc(slices.Clone(m.Parts), func(p chat.Part) bool { return p.Native != nil })
			}
		}
		equal(t, len(model.summaries) > 0 && len(model.summaries) < 8, true)
	})
}
