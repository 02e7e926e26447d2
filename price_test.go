package errand_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/provider/fallback"
)

// A described model knows its prices.
type described struct {
	chat.Model
	tiers []chat.Tier
}

func (d *described) Info() chat.Info { return chat.Info{Tiers: d.tiers} }

// atPrice returns a model that costs so many dollars for each input token.
func atPrice(dollars float64, model chat.Model) chat.Model {
	return &described{model, []chat.Tier{{Prices: chat.Prices{Input: dollars * 1e6}}}}
}

func using(inputTokens int, step chat.Model) chat.Model {
	return et.Together(step, et.Give(chat.Reply{Usage: chat.Usage{InputTokens: inputTokens}}))
}

func TestCostUsesTheTierOfEachRequest(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &described{et.Script(using(100, call("t")), using(101, et.Say("done"))), []chat.Tier{
			{Prices: chat.Prices{Input: 1e6}}, {Above: 100, Prices: chat.Prices{Input: 2e6}},
		}}
		a := agent("a", model, returning("t", "", nil))
		a.Budget.Cost = 1000
		equal(t, completes(t, a).Usage.Cost, 100+2*101)
		a.Prices = &errand.Prices{Input: 3e6}
		equal(t, completes(t, a).Usage.Cost, 3*201)
	})
}

func TestAFallbackIsBilledAtItsOwnPrices(t *testing.T) {
	bubble(t, func(t *testing.T) {
		broken := et.Error(&chat.Error{Kind: chat.Transient, Usage: chat.Usage{InputTokens: 7}})
		a := agent("a", fallback.New(atPrice(100, broken), atPrice(1, using(10, et.Say("done")))))
		equal(t, completes(t, a).Usage.Cost, 710)
		a.Prices = &errand.Prices{Input: 1000e6}
		equal(t, completes(t, a).Usage.Cost, 7010)

		a.Model = fallback.New(broken, using(10, et.Say("done")))
		usage := completes(t, a).Usage
		equal(t, fmt.Sprint(usage.Cost, usage.Unpriced), "7000 1")
		a.Limits.Cost = 1
		has(t, fmt.Sprint(a.Check(t.Context())), "a cost limit needs prices for each fallback")
	})
}

func TestASubagentWithoutPricesIsNotFree(t *testing.T) {
	bubble(t, func(t *testing.T) {
		lead := atPrice(1, et.Script(using(10, et.Delegate("child", "work")), using(10, et.Say("done"))))
		res := completes(t, over(agent("a", lead), agent("child", using(500, et.Say("ok")))))
		equal(t, fmt.Sprint(res.Usage.Cost, res.Usage.Unpriced, res.Tasks[0].Usage.Unpriced), "20 1 1")
	})
}

func TestUsageThatIsNotReportedIsEstimatedAndLimitsHold(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a := agent("a", call("t"), returning("t", strings.Repeat("word ", 400), nil))
		a.Budget.TotalTokens = 3000
		res, err := run(t, a)
		equal(t, as[*errand.LimitError](t, err).Limit, "total_tokens")
		equal(t, fmt.Sprint(res.Usage.Requests, res.Usage.Estimated), "4 4")

		a.Hooks.BeforeModel = func(context.Context, *chat.Request) (*chat.Reply, error) {
			return &chat.Reply{Parts: []chat.Part{chat.TextPart("cached")}}, nil
		}
		equal(t, completes(t, a).Usage, chat.Usage{Requests: 1})
	})
}
