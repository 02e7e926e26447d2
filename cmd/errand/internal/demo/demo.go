// Package demo is the agent of "errand demo". Its models are scripted; all else is real.
package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

// Prompt is what the script answers.
const Prompt = "Settle INV-17 and INV-18."

// Introduction is what to say before the demo.
const Introduction = `The model in this demo is scripted, so it needs no key and no network.
The tools, retries, failures and approval are real; the money is not.`

// Recap is what to say after it.
const Recap = `Each failure went to the one party that could act on it:
  the rate limit      was retried, and no model saw it
  the failed tool     went to the clerk's model, which reported it
  the crashed broker  went to its parent, which used saved rates
  the payment         waited two levels down for approval, and went on in place`

// Agent returns a lead with subagents two levels deep, which can serve any number of runs.
// Its models take pace over each reply, so that a person can follow.
func Agent(pace time.Duration) *errand.Agent {
	script := func(turns ...chat.Model) chat.Model { return &model{pace: pace, turns: turns} }
	reader := errand.NewTool("read", "Reads a file of the books", read)
	reader.Idempotent = true
	pay := errand.NewTool("pay", "Pays an invoice", new(ledger).pay)
	pay.Approval = true

	clerk := &errand.Agent{Name: "clerk", Description: "Reads invoices", Tools: []errand.Tool{reader}, Model: script(
		rateLimitedOnce(errandtest.Together(errandtest.Call("read", fileArgs{"INV-17.json"}),
			errandtest.Call("read", fileArgs{"INV-18.json"}))),
		errandtest.Then(func(req *chat.Request) chat.Model {
			found := errandtest.LastResults(req)
			return errandtest.Say(found[0].Text + "As for the other, " + found[1].Text + ".")
		}),
	)}
	broker := &errand.Agent{Name: "broker", Description: "Gets exchange rates",
		Model: script(errandtest.Call("live_rates", "{}")),
		Tools: []errand.Tool{errand.NewTool("live_rates", "Reads the feed of rates", liveRates)},
	}
	payer := &errand.Agent{Name: "payer", Description: "Pays one invoice", Tools: []errand.Tool{pay}, Model: script(
		errandtest.Then(func(req *chat.Request) chat.Model {
			var p payment
			if _, err := fmt.Sscanf(req.Messages[0].Text(), "Pay %s $%f", &p.Invoice, &p.Dollars); err != nil {
				return errandtest.Error(err)
			}
			return errandtest.Call("pay", p)
		}),
		errandtest.Then(func(req *chat.Request) chat.Model {
			result := errandtest.LastResults(req)[0]
			if result.Outcome != chat.Success {
				return errandtest.Say("INV-17 is not paid. " + result.Text)
			}
			return errandtest.Say(result.Text)
		}),
	)}
	treasurer := &errand.Agent{Name: "treasurer", Description: "Sees to payments", Subagents: syncSubagents(payer),
		Model: script(
			errandtest.Then(func(req *chat.Request) chat.Model { return errandtest.Delegate("payer", req.Messages[0].Text()) }),
			errandtest.Then(func(req *chat.Request) chat.Model { return errandtest.Say(errandtest.LastResults(req)[0].Text) }),
		)}
	return &errand.Agent{
		Name: "lead", Instructions: "You settle invoices.", Tools: []errand.Tool{reader},
		Subagents: syncSubagents(clerk, broker, treasurer),
		Backoff:   errand.Backoff{Delay: max(3*pace, 50*time.Millisecond)},
		Model: script(
			errandtest.Together(errandtest.Delegate("clerk", "Read both invoices"),
				errandtest.Delegate("broker", "Get the rates")),
			errandtest.Call("read", fileArgs{"rates-saved.json"}),
			errandtest.Then(orderPayment),
			errandtest.Then(func(req *chat.Request) chat.Model {
				return errandtest.Say(errandtest.LastResults(req)[0].Text +
					"\nThe broker crashed, so I used the saved exchange rates.\nINV-18 is not in the books.")
			}),
		),
	}
}

func syncSubagents(agents ...*errand.Agent) (subagents []errand.Subagent) {
	for _, a := range agents {
		subagents = append(subagents, errand.Subagent{Agent: a, Mode: errand.Sync})
	}
	return subagents
}

// orderPayment converts the invoice that the clerk found at the rates that were just read.
func orderPayment(req *chat.Request) chat.Model {
	var invoice struct {
		ID, Currency string
		Amount       float64
	}
	var rates map[string]float64
	fromClerk := req.Messages[2].Results()[0].Text // the invoice, and then prose
	if err := json.NewDecoder(strings.NewReader(fromClerk)).Decode(&invoice); err != nil {
		return errandtest.Error(err)
	}
	if err := json.Unmarshal([]byte(errandtest.LastResults(req)[0].Text), &rates); err != nil {
		return errandtest.Error(err)
	}
	return errandtest.Delegate("treasurer",
		fmt.Sprintf("Pay %s $%.2f", invoice.ID, invoice.Amount*rates[invoice.Currency]))
}

func rateLimitedOnce(then chat.Model) chat.Model {
	return chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		if errand.CallFrom(ctx).Attempt == 1 {
			return errandtest.Status(http.StatusTooManyRequests).Reply(ctx, req)
		}
		return then.Reply(ctx, req)
	})
}

// A model plays its turns from the start for each prompt, whatever came before it.
type model struct {
	pace  time.Duration
	turns []chat.Model
}

func (m *model) String() string { return "demo:scripted" }

func (m *model) Reply(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	select {
	case <-time.After(m.pace):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	latest := *req
	for i, message := range slices.Backward(req.Messages) {
		if message.Role == chat.User {
			latest.Messages = req.Messages[i:]
			break
		}
	}
	return errandtest.Script(m.turns...).Reply(ctx, &latest)
}
