package errand_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

// A catalogue is a toolset with that many tools, of which the first few are told apart by their words.
type catalogue int

func (n catalogue) Open(context.Context) (tools []errand.Tool, _ func(), _ error) {
	about := [][2]string{
		{"shop__refundOrder", "Gives a customer their money back."},
		{"shop__list_categories", "Lists the kinds of goods."},
		{"sky__forecast", "Tells tomorrow's weather in a city."},
		{"sky__tenki", "明日の天気を調べる"},
	}
	for i := len(about); i < int(n); i++ {
		name := fmt.Sprint("desk__record_", i)
		about = append(about, [2]string{name, "Reads a record of the office, with all of its fields."})
	}
	schema := json.RawMessage(`{"type":"object","properties":{"id":{"type":"integer","description":"Which one"}}}`)
	for _, tool := range about[:n] {
		tools = append(tools, errand.RawTool(tool[0], tool[1], schema,
			func(context.Context, json.RawMessage) (errand.Content, error) {
				return errand.Content{Text: "ran " + tool[0]}, nil
			}))
	}
	return tools, nil, nil
}

func searchFor(query string) chat.Model {
	return et.Call("search_tools", map[string]string{"query": query})
}

func offered(req *chat.Request) string {
	var names []string
	for _, spec := range req.Tools {
		names = append(names, spec.Name)
	}
	return strings.Join(names, " ")
}

func withCatalogue(model chat.Model, tools catalogue, c errand.Context) *errand.Agent {
	a := agent("a", model, returning("own", "", nil))
	a.Toolsets, a.Context = []errand.Toolset{tools}, c
	return a
}

func TestToolsAreHeldBackOnceTheyPassATenthOfTheWindow(t *testing.T) {
	for name, c := range map[string]struct {
		tools   catalogue
		context errand.Context
		held    bool
	}{
		"just under":          {100, errand.Context{Window: 42_000}, false},
		"just over":           {100, errand.Context{Window: 40_000}, true},
		"unknown window":      {300, errand.Context{}, true},
		"too few to be worth": {4, errand.Context{Window: 1000}, false},
		"never":               {300, errand.Context{ToolSearch: errand.NeverSearch}, false},
		"always":              {1, errand.Context{ToolSearch: errand.AlwaysSearch}, true},
	} {
		subtest(t, name, func(t *testing.T) {
			model := thenDone()
			completes(t, withCatalogue(model, c.tools, c.context))
			equal(t, offered(lastRequest(model)) == "own search_tools", c.held)
			equal(t, len(lastRequest(model).Tools) == int(c.tools)+1, !c.held || c.tools == 1)
		})
	}
}

func TestAnAgentsOwnToolsAreHeldBackIfTheyAreMany(t *testing.T) {
	for tools, want := range map[catalogue]int{20: 20, 21: 1} {
		model := thenDone()
		a := &errand.Agent{Model: model, Context: errand.Context{Window: 4000}}
		a.Tools, _, _ = tools.Open(t.Context())
		completes(t, a)
		equal(t, len(lastRequest(model).Tools), want)
	}
}

func TestASearchFindsToolsByTheirWords(t *testing.T) {
	for query, want := range map[string]string{
		"refund an order":                 "shop__refundOrder",
		"Refunding":                       "shop__refundOrder",
		"category":                        "shop__list_categories",
		"what is the weather in the city": "sky__forecast",
		"天気":                              "sky__tenki",
		"record 77":                       "desk__record_77",
		"desk__record_8, sky__forecast":   "sky__forecast desk__record_8",
	} {
		model := thenDone(searchFor(query))
		completes(t, withCatalogue(model, 300, errand.Context{}))
		found := strings.Fields(offered(lastRequest(model)))[2:]
		if len(found) > 5 || len(found) == 0 || found[0] != want && strings.Join(found, " ") != want {
			t.Errorf("%q finds %v", query, found)
		}
	}
	model := thenDone(searchFor("zebra"))
	res := completes(t, withCatalogue(model, 300, errand.Context{}))
	has(t, results(res.Messages)[0].Text, "No tool matches", "sky__forecast")
	equal(t, offered(lastRequest(model)), "own search_tools")
}

func TestAHeldToolCanBeCalledByNameAndObeysRules(t *testing.T) {
	model := thenDone(et.Call("sky__forecast", `{"id":"Oslo"}`), call("sky__forecast"), call("shop__refundOrder"))
	a := withCatalogue(model, 300, errand.Context{})
	a.Permissions.Deny = []string{"shop__*"}
	outcomes(t, completes(t, a).Messages, "failed success denied")
	equal(t, offered(model.Requests()[1]), "own search_tools sky__forecast")
}

func TestFoundToolsOutlastACrashACompactionAndATurn(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 8000, known: true, work: et.InOrder(
			et.Together(searchFor("sky__forecast"), searchFor("shop__refundOrder")), call("gate"), reading(30))}
		a, gate := withCatalogue(model, 300, errand.Context{}), gated("gate")
		a.Tools = []errand.Tool{gate.Tool, pager(2000).Tool}
		r := durable(unbounded(a))
		in := begin
		in.Conversation = "c"
		_, err := r.Run(t.Context(), in)
		id := as[*errand.Suspended](t, err).Pending[0].ID
		r = crashed(t, r)
		model.work = et.InOrder(callPage(1), reading(30))
		completed(t)(r.Resume(t.Context(), "r", errand.Approve(id)))
		equal(t, len(compactions(t, r, "r")) > 1, true)
		model.work = et.Say(strings.Repeat("so ", 500))
		for range 3 {
			completed(t)(r.Run(t.Context(), errand.Input{Prompt: "more", Conversation: "c", Compact: true}))
		}
		lacks(t, asJSON(model.requests[len(model.requests)-1].Messages), "You can now call")
		for _, req := range model.requests[1:] {
			has(t, offered(req), "search_tools sky__forecast shop__refundOrder")
		}
	})
}

func TestTheEarliestFoundToolsGiveWay(t *testing.T) {
	var steps []chat.Model
	for i := 10; i < 50; i++ {
		steps = append(steps, searchFor(fmt.Sprint("desk__record_", i)))
	}
	model := thenDone(steps...)
	completes(t, withCatalogue(model, 300, errand.Context{Window: 4000, NoCompact: true}))
	tools := strings.Fields(offered(lastRequest(model)))
	equal(t, len(tools) < 25 && slices.Contains(tools, "desk__record_49"), true)
	equal(t, !slices.Contains(tools, "desk__record_10"), true)
}

func TestAnOverflowThatShowsTheWindowHoldsToolsBack(t *testing.T) {
	for _, states := range []bool{true, false} {
		model := &narrow{window: 4000, states: states, work: et.Say("done")}
		completes(t, withCatalogue(model, 200, errand.Context{}))
		equal(t, model.overflows, 1)
	}
}

func TestAUsersToolKeepsTheNameOfTheSearchTool(t *testing.T) {
	own := returning("search_tools", "mine", nil)
	model := thenDone(call("search_tools"), et.Call("search_tools_", `{"query":"sky__forecast"}`))
	a := withCatalogue(model, 300, errand.Context{})
	a.Tools = []errand.Tool{own.Tool}
	completes(t, a)
	own.ran(t, 1)
	equal(t, offered(lastRequest(model)), "search_tools search_tools_ sky__forecast")
}

func teaching(text string) *counted {
	return tool("learn", func(ctx context.Context, _ args) (string, error) {
		errand.Instruct(ctx, "the handbook", text)
		return "learned", nil
	})
}

func TestInstructionsComeOnceAndOutlastCompactions(t *testing.T) {
	const rule = "Always answer in Latin."
	model := &narrow{window: 8000, known: true, work: et.InOrder(
		et.Together(call("learn"), call("learn")), et.Call("learn", `{"n":2}`), callPage(1), reading(60))}
	r := durable(unbounded(agent("a", model, teaching(rule), pager(2000))))
	completed(t)(r.Run(t.Context(), errand.Input{ID: "r", Prompt: "go", Conversation: "c"}))
	equal(t, len(model.summaries) > 0, true)
	model.work = et.Say(strings.Repeat("so ", 500))
	for range 3 {
		completed(t)(r.Run(t.Context(), errand.Input{Prompt: "more", Conversation: "c", Compact: true}))
	}
	lacks(t, asJSON(model.requests[len(model.requests)-1].Messages), "learned")
	for _, req := range model.requests[1:] {
		equal(t, strings.Count(asJSON(req.Messages), rule), 1)
	}
}

func TestInstructionsThatDoNotFitAreNamedAndComeAgain(t *testing.T) {
	rule := strings.Repeat("Always answer in Latin. ", 400)
	model := &narrow{window: 8000, known: true, work: et.InOrder(call("learn"), callPage(1), reading(20, call("learn")))}
	completes(t, unbounded(agent("a", model, teaching(rule), pager(2000))))
	before, last := model.requests[len(model.requests)-2], model.requests[len(model.requests)-1]
	has(t, asJSON(before.Messages), "if you need them: the handbook")
	has(t, asJSON(last.Messages), rule)
}
