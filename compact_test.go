package errand_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func TestAJobOutlastsItsWindow(t *testing.T) {
	for name, c := range map[string]struct {
		known, states bool
		author        int
		overflows     int
	}{
		"known":                   {known: true},
		"the author's":            {author: 8000},
		"named by the overflow":   {states: true, overflows: 1},
		"never named":             {overflows: 1},
		"smaller than was stated": {author: 100_000, overflows: 1},
	} {
		subtest(t, name, func(t *testing.T) {
			page := pager(2000)
			model := &narrow{window: 8000, known: c.known, states: c.states}
			model.work = reading(120, recall(`{"pattern":"DOOR code"}`), answerWithResult)
			r := durable(unbounded(agent("a", model, page)))
			r.Agent.Context.Window = c.author
			res := completed(t)(r.Run(t.Context(), begin))
			page.ran(t, 120)
			has(t, res.Output, fact, "[id p1]")
			equal(t, model.overflows, c.overflows)
			equal(t, len(results(res.Messages)), 121)
			if n := len(compactions(t, r, "r")); n < 8 || n > 18 || len(model.summaries) == 0 || len(model.summaries) >= n {
				t.Errorf("%d compactions with %d summaries", n, len(model.summaries))
			}
			for _, e := range compactions(t, r, "r") {
				if c := e.Compaction; c.After > c.Before*6/10 {
					t.Errorf("a compaction went from %d tokens to %d", c.Before, c.After)
				}
			}
		})
	}
}

func TestBetweenCompactionsRequestsOnlyGrow(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 8000, known: true, work: reading(80)}
		r := durable(unbounded(agent("a", model, pager(2000))))
		completed(t)(r.Run(t.Context(), begin))
		extends := func(next, last *chat.Request) bool {
			return len(next.Messages) > len(last.Messages) && asJSON(next.Tools) == asJSON(last.Tools) &&
				next.Instructions == last.Instructions && asJSON(next.Messages[:len(last.Messages)]) == asJSON(last.Messages)
		}
		breaks := 0
		for i := 1; i < len(model.requests); i++ {
			if !extends(model.requests[i], model.requests[i-1]) {
				breaks++
			}
		}
		equal(t, breaks, len(compactions(t, r, "r")))
		for _, summary := range model.summaries {
			equal(t, slices.ContainsFunc(model.requests, func(req *chat.Request) bool { return extends(summary, req) }), true)
		}
	})
}

func TestEachRequestIsShownAsItWasSentAfterCompactions(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 4000, known: true, work: et.Say(strings.Repeat("So it is. ", 150))}
		r := durable(agent("a", model))
		r.Agent.Instructions = "Be kind."
		var sent, summaries []string
		for turn := range 40 {
			res := completed(t)(r.Run(t.Context(), errand.Input{Prompt: fmt.Sprint("Turn ", turn), Conversation: "c"}))
			for _, req := range must(must(r.Attach(t.Context(), res.Run)).Requests(t.Context())) {
				equal(t, req.Instructions == "Be kind." || req.Compacting, true)
				if req.Compacting {
					summaries = append(summaries, asJSON(req.Messages))
				} else {
					sent = append(sent, asJSON(req.Messages))
				}
			}
		}
		equal(t, len(sent) == 40 && len(summaries) > 2, true)
		for i := range sent {
			equal(t, sent[i], asJSON(model.requests[i].Messages))
		}
		for i := range summaries {
			equal(t, summaries[i], asJSON(model.summaries[i].Messages))
		}
	})
}

var badSummaries = map[string]chat.Model{
	"fails":          et.Status(400),
	"is unavailable": et.Status(503),
	"has no key":     et.Status(401),
	"overflows":      et.Error(&chat.Error{Kind: chat.Overflow}),
	"is empty":       et.Say(" "),
	"is cut off":     et.Together(et.Say("So far"), et.Give(chat.Reply{Stop: chat.CutOff})),
	"calls a tool":   callPage(1),
	"is no smaller":  et.Say(strings.Repeat("and so on ", 4000)),
	"panics":         et.Then(func(*chat.Request) chat.Model { panic("oops") }),
}

func TestASummaryThatFailsDoesNotFailTheTask(t *testing.T) {
	for name, summary := range badSummaries {
		subtest(t, name, func(t *testing.T) {
			page := pager(2000)
			model := &narrow{window: 8000, known: true, summary: summary}
			model.work = reading(100, recall(`{"id":"p1"}`), answerWithResult)
			r := durable(unbounded(agent("a", model, page)))
			has(t, completed(t)(r.Run(t.Context(), begin)).Output, fact)
			page.ran(t, 100)
			has(t, textOf(model.last()), "in no notes")
			failed := slices.DeleteFunc(compactions(t, r, "r"), func(e errand.Event) bool { return e.Failure == nil })
			if len(failed) == 0 || len(model.summaries) > 3*len(failed) {
				t.Errorf("%d requests for %d failed summaries", len(model.summaries), len(failed))
			}
		})
	}
}

func TestAModelThatCalledAToolIsAskedForSummariesWithoutTools(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 8000, known: true, work: reading(150)}
		model.summary = et.Then(func(req *chat.Request) chat.Model {
			if len(req.Tools) > 0 {
				return callPage(1)
			}
			return et.Say("PLAIN SUMMARY")
		})
		completes(t, unbounded(agent("a", model, pager(2000))))
		has(t, textOf(model.last()), "PLAIN SUMMARY")
		equal(t, slices.IndexFunc(model.summaries[1:], func(req *chat.Request) bool { return len(req.Tools) > 0 }), -1)
	})
}

func TestWhatMustNotBeForgottenComesFromTheState(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay, slow, off := gated("pay"), sleeping("wire", time.Hour), returning("off", "", errand.Fail("no").AndDisable())
		slow.Timeout = time.Second
		note, page := returning("note", "noted", nil), pager(2000).idempotent()
		opening := et.InOrder(
			et.Together(et.Call("wire", `{"n":42}`), call("off"), et.Background("payer", "Pay the rent")),
			et.Together(slices.Repeat([]chat.Model{et.Call("note", `{"s":"one of many"}`)}, 40)...),
			callPage(1))
		model := &narrow{window: 8000, known: true, summary: et.Say("Nothing to add.")}
		pages := reading(100)
		model.work = et.Then(func(*chat.Request) chat.Model {
			if page.runs.Load() == 0 {
				return opening
			}
			return pages
		})
		r := durable(unbounded(over(agent("a", model, slow, off, note, page), agent("payer", thenDone(call("pay")), pay))))
		r.Agent.Instructions = "Never use tabs."
		prompt := "Read it all. " + strings.Repeat("Take care. ", 100)
		s := suspended(t)(r.Run(t.Context(), errand.Input{Prompt: prompt}))

		last := model.last()
		equal(t, last.Instructions, "Never use tabs.")
		equal(t, last.Messages[0].Text(), prompt)
		has(t, last.Messages[1].Text(),
			s.Pending[0].Task+" (payer, deferred): Pay the rent Waiting on: approval of pay",
			`wire {"n":42}: interrupted, and may have taken effect`,
			`note {"s":"one of many"}: success`, "earlier ones, which recall can find",
			"disabled until you next give your answer: off.")
		lacks(t, last.Messages[1].Text(), "page {")
		completed(t)(s.Resume(t.Context(), errand.Approve(s.Pending[0].ID)))
		pay.ran(t, 1)
	})
}

func TestAConversationKeepsItsFirstAndLatestMessages(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 8000, known: true, summary: et.Status(400), work: et.Say(strings.Repeat("Oui. ", 600))}
		r := durable(agent("a", model))
		for turn := range 60 {
			prompt := fmt.Sprintf("Question %d?", turn)
			if turn == 0 {
				prompt = "Always answer in French."
			}
			completed(t)(r.Run(t.Context(), errand.Input{Prompt: prompt, Conversation: "c"}))
			has(t, textOf(model.last()), "Always answer in French.", prompt)
			for earlier := max(1, turn-10); earlier < turn; earlier++ {
				has(t, textOf(model.last()), fmt.Sprintf("Question %d?", earlier))
			}
		}
	})
}

func TestASubagentIsCompactedAndItsParentHearsNothing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 8000, work: reading(40)}
		child := agent("child", model, pager(2000))
		twice := thenDone(et.Delegate("child", "read"), et.Delegate("child", "again"))
		res := completes(t, unbounded(over(agent("a", twice), child)))
		outcomes(t, res.Messages, "success success")
		equal(t, model.overflows, 1) // the second task knows the window from the first
	})
}

func TestASummaryCountsAgainstTheTreeButNotTheAgentsRequests(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 4000, known: true, work: reading(49)}
		a := agent("a", model, pager(2000))
		a.Prices = &errand.Prices{Input: 1e6}
		marked, after := 0, 0
		a.Hooks.BeforeModel = func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
			if req.Compacting {
				marked++
			}
			return nil, nil
		}
		a.Hooks.AfterModel = func(ctx context.Context, _ *chat.Reply) error {
			if errand.CallFrom(ctx).Compacting {
				after++
			}
			return nil
		}
		res, summaries, tokens := completes(t, a), len(model.summaries), 0
		for _, req := range slices.Concat(model.requests, model.summaries) {
			tokens += tokensOf(req)
		}
		equal(t, summaries > 0 && marked == summaries && after == summaries, true)
		equal(t, res.Usage.Requests, 50+summaries)
		equal(t, res.Usage.Cost, float64(tokens))

		a.Model, a.Budget.Requests = &narrow{window: 4000, known: true, work: reading(49)}, 50
		res, err := run(t, a)
		equal(t, as[*errand.LimitError](t, err).Limit, "requests")
		equal(t, res.Usage.Requests, 50)
	})
}

func TestACompactionSurvivesACrashAtAnyEvent(t *testing.T) {
	bubble(t, func(t *testing.T) {
		page := pager(2000).idempotent()
		for failAt := int32(1); ; failAt++ {
			model := &narrow{window: 3000, work: reading(24)}
			r := &errand.Runner{Agent: agent("a", model, page), Store: &disk{failAt: failAt}}
			if _, err := r.Run(t.Context(), begin); err == nil {
				equal(t, len(model.summaries) > 0, true)
				equal(t, model.overflows, 1)
				return
			}
			r = crashed(t, r)
			if !must(r.Store.Get(t.Context(), "r")).Resumable {
				continue
			}
			equal(t, len(results(completed(t)(r.Resume(t.Context(), "r")).Messages)), 24)
			written := ofKind(must(r.Store.Events(t.Context(), "r", 0)), journal.Summarized)
			if len(model.summaries) > len(written)+1 {
				t.Errorf("at append %d: %d requests for %d summaries", failAt, len(model.summaries), len(written))
			}
		}
	})
}

func TestWhatCannotFitIsAnErrorThatSaysSo(t *testing.T) {
	long := strings.Repeat("word ", 10_000)
	for name, c := range map[string]struct{ instructions, prompt, want string }{
		"instructions": {long, "go", "instructions and tools take about 12500 tokens"},
		"one message":  {"", long, "the message that set the task about 12504"},
	} {
		subtest(t, name, func(t *testing.T) {
			model := &narrow{window: 8000, work: et.Say("done")}
			r := durable(agent("a", model))
			r.Agent.Instructions = c.instructions
			res, err := r.Run(t.Context(), errand.Input{Prompt: c.prompt})
			has(t, fmt.Sprint(err), "does not fit", c.want)
			equal(t, as[*chat.Error](t, err).Kind, chat.Overflow)
			equal(t, res.Resumable && model.overflows == 1, true)

			model.window = 20_000
			completed(t)(r.Resume(t.Context(), res.Run))
			equal(t, len(compactions(t, r, res.Run)), 0)
		})
	}
	subtest(t, "a conversation goes on after it", func(t *testing.T) {
		model := &narrow{window: 8000, work: et.Say("done")}
		r := durable(agent("a", model))
		_, err := r.Run(t.Context(), errand.Input{Prompt: long, Conversation: "c"})
		has(t, fmt.Sprint(err), "does not fit")
		completed(t)(r.Run(t.Context(), errand.Input{Prompt: "Never mind.", Conversation: "c"}))
	})
}

func TestCompactionNeverLoops(t *testing.T) {
	bubble(t, func(t *testing.T) {
		page, asked := pager(2000), 0
		pages := reading(30)
		model := et.Then(func(req *chat.Request) chat.Model {
			if page.runs.Load() < 30 {
				return pages
			}
			asked++
			return et.Error(&chat.Error{Kind: chat.Overflow})
		})
		_, err := run(t, agent("a", model, page))
		has(t, fmt.Sprint(err), "does not fit")
		equal(t, asked > 1 && asked < 20, true)
	})
}

func TestAResultLargerThanTheWindowIsCutAndPaged(t *testing.T) {
	for _, known := range []bool{true, false} {
		subtest(t, fmt.Sprint("known ", known), func(t *testing.T) {
			model, read := &narrow{window: 4000, known: known}, ""
			model.work = et.Then(func(req *chat.Request) chat.Model {
				last := et.LastResults(req)
				if len(last) == 0 {
					return callPage(1)
				}
				if last[0].Name == "page" {
					has(t, last[0].Text, "bytes cut", `call recall with id "p1"`)
					return recall(`{"id":"p1"}`)
				}
				text, more, _ := strings.Cut(last[0].Text, "\n[Bytes ")
				read += text
				if more == "" {
					return et.Say("done")
				}
				return recall(`{"id":"p1","offset":` + strings.TrimSuffix(more[strings.LastIndex(more, " "):], ".]") + `}`)
			})
			res := completes(t, agent("a", model, pager(60_000)))
			has(t, read, results(res.Messages)[0].Text)
		})
	}
}

func TestAProvidersOwnPromptIsNotTakenForDenseText(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := et.Script(using(500, callPage(1)), et.Say("done")) // ten times the estimate
		a := agent("a", model, pager(80_000))
		a.Context.Window = 32_000
		completes(t, a)
		lacks(t, textOf(lastRequest(model)), "bytes cut")
	})
}

func TestAHistoryTooLargeForOneSummaryGoesInParts(t *testing.T) {
	for _, known := range []bool{true, false} {
		subtest(t, fmt.Sprint("known ", known), func(t *testing.T) {
			var history []chat.Message
			for i := range 100 {
				answer := chat.TextPart(fmt.Sprintf("<%d>%s", i, strings.Repeat("So it is. ", 200)))
				history = append(history, chat.UserMessage("And?"), chat.Message{Role: chat.Assistant, Parts: []chat.Part{answer}})
			}
			model := &narrow{window: 8000, known: known, work: et.Say("done")}
			completed(t)(durable(agent("a", model)).Run(t.Context(), errand.Input{Prompt: "go", History: history}))
			seen := textOf(model.last())
			has(t, seen, fmt.Sprint("SUMMARY ", len(model.summaries)))
			for i, req := range model.summaries {
				seen += textOf(req)
				if i > 0 {
					has(t, textOf(req), fmt.Sprint("SUMMARY ", i))
				}
			}
			for i := range 100 {
				has(t, seen, fmt.Sprintf("<%d>", i))
			}
		})
	}
}

func TestUsersChooseHowSummariesAreWritten(t *testing.T) {
	job := func(t *testing.T, c errand.Context) (*narrow, *errand.Result) {
		model := &narrow{window: 4000, known: true, work: reading(40)}
		child := agent("child", model, pager(2000))
		child.Settings.Reasoning = "high"
		a := over(agent("a", thenDone(et.Delegate("child", "read"))), child)
		a.Context = c
		return model, completes(t, a)
	}
	subtest(t, "instructions", func(t *testing.T) {
		model, _ := job(t, errand.Context{Instructions: "List every page number."})
		has(t, textOf(model.summaries[0]), "List every page number.")
	})
	subtest(t, "model", func(t *testing.T) {
		cheap := &narrow{window: 2000, known: true, summary: et.Say("CHEAP")}
		model, _ := job(t, errand.Context{Model: cheap})
		has(t, textOf(model.last()), "CHEAP")
		equal(t, len(model.summaries)+cheap.overflows, 0)
		equal(t, cheap.summaries[0].Settings.Reasoning, "")
	})
	subtest(t, "function", func(t *testing.T) {
		var given []string
		model, res := job(t, errand.Context{Summarize: func(_ context.Context, messages []chat.Message) (string, error) {
			given = append(given, asJSON(messages))
			return fmt.Sprint("OWN ", len(given)), et.CheckHistory(messages)
		}})
		has(t, given[1], "OWN 1")
		has(t, textOf(model.last()), fmt.Sprint("OWN ", len(given)))
		equal(t, res.Usage.Requests, 43)
	})
	subtest(t, "a function that fails", func(t *testing.T) {
		model, _ := job(t, errand.Context{Summarize: func(context.Context, []chat.Message) (string, error) {
			return "", errors.New("secret")
		}})
		has(t, textOf(model.last()), "in no notes")
		lacks(t, textOf(model.last()), "secret")
	})
}

func TestAnOutputTypeDoesNotHoldForASummary(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 4000, known: true, work: reading(40, et.Say(`{"n":40}`))}
		a := agent("a", model, pager(2000))
		a.Output = errand.OutputOf[args](nil)
		equal(t, completes(t, a).Output, `{"n":40}`)
		equal(t, len(model.summaries[0].Output), 0)
		has(t, textOf(model.last()), "SUMMARY")
	})
}

func TestCompactionCanBeAskedForAndTurnedOff(t *testing.T) {
	subtest(t, "for a turn", func(t *testing.T) {
		model := &narrow{window: 100_000, work: et.Say(strings.Repeat("So it is. ", 200))}
		r := durable(agent("a", model))
		for turn := range 6 {
			completed(t)(r.Run(t.Context(), errand.Input{Prompt: "And?", Conversation: "c", Compact: turn == 5}))
		}
		has(t, textOf(model.last()), "SUMMARY 1")
		equal(t, tokensOf(model.last()) < tokensOf(model.requests[4])/2, true)
	})
	subtest(t, "for a task of a suspended run", func(t *testing.T) {
		model := &narrow{window: 100_000, work: reading(10, call("pay"))}
		r := durable(agent("a", model, pager(2000), gated("pay")))
		s := suspended(t)(r.Run(t.Context(), begin))
		is(t, must(r.Attach(t.Context(), "r")).Compact(t.Context(), journal.Root), nil)
		completed(t)(r.Resume(t.Context(), "r", errand.Approve(s.Pending[0].ID)))
		equal(t, compactions(t, r, "r")[0].Compaction.Cause, journal.Asked)
	})
	subtest(t, "with nothing to compact", func(t *testing.T) {
		model := &narrow{window: 100_000, work: et.Say("done")}
		completed(t)(durable(agent("a", model)).Run(t.Context(), errand.Input{Prompt: "go", Compact: true}))
		equal(t, len(model.summaries), 0)
	})
	subtest(t, "off", func(t *testing.T) {
		a := agent("a", &narrow{window: 4000, known: true, work: reading(40)}, pager(2000))
		a.Context.NoCompact = true
		_, err := run(t, a)
		equal(t, as[*chat.Error](t, err).Kind, chat.Overflow)
	})
}

func TestAUsersToolNamedRecallKeepsItsName(t *testing.T) {
	bubble(t, func(t *testing.T) {
		own := returning("recall", "mine", nil)
		model := &narrow{window: 4000, known: true}
		model.work = reading(20, call("recall"), et.Call("recall_history", `{"pattern":"door"}`), answerWithResult)
		has(t, completes(t, agent("a", model, pager(2000), own)).Output, fact)
		own.ran(t, 1)
	})
}

func TestRecall(t *testing.T) {
	for name, c := range map[string]struct{ args, outcome, want string }{
		"a regular expression":  {`{"pattern":"code is \\d+"}`, "success", fact},
		"no regular expression": {`{"pattern":"(door"}`, "success", "Nothing matches"},
		"the prompt":            {`{"id":"m1"}`, "success", "user:\ngo"},
		"nothing":               {`{}`, "success", "[id p2] result of page (success): Page 2."},
		"a wrong id and a word": {`{"id":"none","pattern":"door"}`, "success", fact},
		"a wrong id":            {`{"id":"none"}`, "failed", "Search with pattern"},
		"past the end":          {`{"id":"p1","offset":99999}`, "failed", "offset must be between"},
	} {
		subtest(t, name, func(t *testing.T) {
			model := &narrow{window: 8000, known: true, work: reading(20, recall(c.args))}
			r := results(completes(t, agent("a", model, pager(2000))).Messages)[20]
			equal(t, string(r.Outcome), c.outcome)
			has(t, r.Text, c.want)
		})
	}
	subtest(t, "is not offered before it is needed", func(t *testing.T) {
		has(t, results(completes(t, agent("a", thenDone(call("recall")))).Messages)[0].Text, "Unknown tool")
	})
}

func TestChangedInstructionsDoNotCostASuspendedRun(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay := gated("pay")
		r := durable(agent("a", &narrow{window: 8000, work: thenDone(call("pay"))}, pay))
		s := suspended(t)(r.Run(t.Context(), errand.Input{Prompt: "go", Conversation: "c"}))
		r.Agent.Instructions = "Reworded."
		completed(t)(r.Resume(t.Context(), s.Run, errand.Approve(s.Pending[0].ID)))
		for _, instructions := range []string{"Reworded.", "Once more.", "Once more."} {
			r.Agent.Instructions = instructions
			res := completed(t)(r.Run(t.Context(), errand.Input{Prompt: "go", Conversation: "c"}))
			completed(t)((&errand.Runner{Agent: r.Agent}).Run(t.Context(), errand.Input{Prompt: "go", Continue: res}))
		}
		pay.ran(t, 1)
	})
}

func TestAFileThatTheModelRefusesGivesWayToANote(t *testing.T) {
	bubble(t, func(t *testing.T) {
		shot := errand.NewTool("shot", "", func(_ context.Context, in args) (chat.File, error) {
			return chat.File{MediaType: "image/png", Name: in.S, Data: []byte("image")}, nil
		})
		script, refusals := thenDone(et.Call("shot", `{"s":"good"}`), et.Call("shot", `{"s":"huge"}`)), 0
		model := et.Then(func(req *chat.Request) chat.Model {
			if strings.Contains(asJSON(req.Messages), `"name":"huge"`) {
				refusals++
				return et.Error(&chat.Error{Kind: chat.BadFile, Status: 400})
			}
			return script
		})
		r := durable(&errand.Agent{Model: model, Tools: []errand.Tool{shot}})
		for range 2 {
			res := completed(t)(r.Run(t.Context(), errand.Input{Prompt: "go", Conversation: "c"}))
			shown := results(lastRequest(script).Messages)
			equal(t, len(shown[0].Files) == 1 && len(shown[1].Files) == 0 && len(results(res.Messages)[1].Files) == 1, true)
			has(t, shown[1].Text, "The file huge is left out")
		}
		equal(t, refusals, 1)

		// A file in the prompt that cannot even be sent is the caller's mistake.
		r.Agent.Model = et.InOrder(et.Error(&chat.Error{Kind: chat.BadFile}), et.Say("done"))
		_, err := r.Run(t.Context(), errand.Input{Files: []chat.File{{MediaType: "application/zip"}}})
		equal(t, as[*chat.Error](t, err).Kind, chat.BadFile)
	})
}
