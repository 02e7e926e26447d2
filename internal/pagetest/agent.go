// Package pagetest has the agent on which the operator's page is tested.
package pagetest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/toolbox"
)

// Markup is what a page must show as text.
const Markup = `<script>window.hacked=1</script><img src=x onerror="window.hacked=1">`

// A Bank keeps the payments that the agent has made.
type Bank struct {
	mu   sync.Mutex
	paid []string

	bells atomic.Int64
}

// Ring ends the essays that are being written. Until then they stream on, however slow a test is.
func (b *Bank) Ring() { b.bells.Add(1) }

// Paid returns the payments so far, as "5000 to ann".
func (b *Bank) Paid() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return append([]string{}, b.paid...)
}

type payment struct {
	Amount int64  `json:"amount"`
	To     string `json:"to"`
}

func (b *Bank) tool() errand.Tool {
	pay := errand.NewTool("pay", "Pays somebody", func(_ context.Context, p payment) (string, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.paid = append(b.paid, fmt.Sprint(p.Amount, " to ", p.To))
		return fmt.Sprint("paid ", p.Amount), nil
	})
	pay.Approval = true
	return pay
}

// Agent returns an agent that does what the first word of its prompt says, and otherwise counts its messages.
// Its file tools work in root.
func Agent(bank *Bank, root string) *errand.Agent {
	pay := bank.tool()
	rush := pay
	rush.Name, rush.Expiry = "rush", time.Second
	patch := fixed("patch", "patched", nil)
	patch.Approval = true
	patch.Preview = func(context.Context, json.RawMessage) (errand.Preview, error) {
		return errand.Preview{Format: "diff", Text: "@@ -1 +1 @@\n-old\r\n+" + Markup + "\n"}, nil
	}
	flaky := et.InOrder(et.Status(400), et.Say("mended"))
	shell, _ := toolbox.Shell(root, nil)
	return &errand.Agent{
		Name: "lead", Instructions: "You see to the books.", Prices: &errand.Prices{Input: 3, Output: 15},
		Budget: errand.Budget{Limits: errand.Limits{Requests: errand.None}}, Limits: errand.Limits{Requests: errand.None},
		Backoff: errand.Backoff{Delay: 10 * time.Millisecond},
		Context: errand.Context{Window: 1e6, Model: et.Say("They have talked at length.")},
		Tools: []errand.Tool{
			errand.RawTool("ask", "", nil, nil), errand.NewTool("book", "", book), pay, rush, patch,
			toolbox.Edit(root), toolbox.Write(root), shell,
		},
		Hooks: errand.Hooks{BeforeTool: func(_ context.Context, call *errand.Call) error {
			call.Args = bytes.ReplaceAll(call.Args, []byte(`"nickname"`), []byte(`"real name"`))
			return nil
		}},
		Permissions: errand.Permissions{Ask: []string{"patch"}}, Subagents: subagents(pay, bank.essay()),
		Model: et.Then(func(req *chat.Request) chat.Model {
			last := req.Messages[len(req.Messages)-1]
			if last.Role == chat.Tool && req.Messages[0].Text() == "travel" {
				return bank.essay()
			}
			if last.Role == chat.Tool {
				return repeat
			}
			word, rest, _ := strings.Cut(last.Text(), " ")
			if word == "flaky" {
				return flaky
			}
			if word == "essay" {
				return bank.essay()
			}
			if word == "ramble" { // with no usage, so that its size is estimated
				return et.Say(strings.Repeat("and so on ", 500))
			}
			if first := firstStep(word, rest); first != nil {
				return et.Together(first, spend)
			}
			return et.Together(et.Say(fmt.Sprint(len(req.Messages), " messages")), spend)
		}),
	}
}

func firstStep(word, rest string) chat.Model {
	switch word {
	case "pay":
		return et.Together(et.Delegate("reader", Markup), et.Delegate("broker", "Get the rates"), et.Delegate("payer", "Pay"))
	case "wire": // to each name, while a subagent writes
		return et.Together(et.Delegate("writer", "Write the report"), firstStep("owe", rest))
	case "owe": // to each name
		steps := []chat.Model{et.Say("The invoices are due today.")}
		for _, name := range strings.Fields(rest) {
			steps = append(steps, et.Call("pay", payment{5000, name}))
		}
		return et.Together(steps...)
	case "many":
		n, _ := strconv.Atoi(rest)
		return times(n, func(i int) chat.Model { return et.Call("pay", payment{int64(i), fmt.Sprint("payee ", i)}) })
	case "wide":
		return times(1000, func(i int) chat.Model { return et.Delegate("reader", fmt.Sprint("Read page ", i)) })
	case "crowd":
		return times(200, func(i int) chat.Model { return et.Delegate("worker", fmt.Sprint("Check ledger ", i)) })
	case "files":
		return et.Together(
			et.Call("edit", map[string]string{"path": "a.txt", "old_string": "two", "new_string": "2\n2.5"}),
			et.Call("write", map[string]string{"path": "b.txt", "content": "one\nthree\n"}),
			et.Call("shell", map[string]string{"command": "echo one\necho two"}))
	case "say":
		return et.Say(rest)
	case "both":
		return et.Together(et.Call("ask", "{}"), et.Delegate("sleeper", "Sleep"))
	case "curious":
		return et.Together(et.Background("asker", "Find out the colour"), et.Delegate("listener", "Wait for word"))
	case "travel": // and then write an essay
		return et.Together(et.Background("booker", "Book a seat"), et.Background("payer", "Pay the fare"))
	case "locked":
		return et.Delegate("locksmith", "Open the safe")
	case "hang":
		return et.Hang()
	case "rush":
		return et.Call("rush", payment{9, "ann"})
	case "ask", "book", "patch":
		return et.Call(word, "{}")
	}
	return nil
}

func subagents(pay errand.Tool, essay chat.Model) []errand.Subagent {
	sub := func(name string, model chat.Model, tools ...errand.Tool) errand.Subagent {
		return errand.Subagent{Agent: &errand.Agent{
			Name: name, Tools: tools, Model: model, Limits: errand.Limits{Requests: errand.None},
			Prices: &errand.Prices{Input: 1, Output: 5},
		}}
	}
	once := func(first chat.Model) chat.Model { // a script that lasted would keep every request
		return et.Then(func(*chat.Request) chat.Model { return et.Script(first, repeat) })
	}
	nap := errand.NewTool("nap", "", func(context.Context, struct{}) (string, error) {
		time.Sleep(500 * time.Millisecond)
		return "rested", nil
	})
	asker := sub("asker", once(et.Call("ask_parent", `{"question":"Which colour?"}`)))
	asker.MaxQuestions = 1
	return []errand.Subagent{
		sub("reader", once(et.Call("fetch", "{}")), fixed("fetch", Markup+strings.Repeat(" and so on", 500)+" THE END", nil)),
		sub("broker", once(et.Call("rates", "{}")), fixed("rates", "", errors.New("GET /rates?key=SECRET"))),
		sub("payer", once(et.Call("pay", payment{9007199254740993, "ann\u202e"})), pay),
		sub("booker", once(et.Call("book", "{}")), errand.NewTool("book", "", book)),
		sub("sleeper", et.Hang()), sub("writer", essay), sub("worker", chat.ModelFunc(work)),
		sub("locksmith", et.InOrder(et.Status(401), et.Say("It is open."))), sub("listener", et.Then(listen), nap), asker,
	}
}

func fixed(name, result string, err error) errand.Tool {
	return errand.NewTool(name, "", func(context.Context, struct{}) (string, error) { return result, err })
}

func times(n int, step func(i int) chat.Model) chat.Model {
	steps := make([]chat.Model, n)
	for i := range steps {
		steps[i] = step(i)
	}
	return et.Together(steps...)
}

var spend = et.Give(chat.Reply{Usage: chat.Usage{InputTokens: 900, OutputTokens: 40}})

// repeat answers with the last result.
var repeat = et.Then(func(req *chat.Request) chat.Model {
	results := et.LastResults(req)
	return et.Together(et.Say(results[len(results)-1].Text), spend)
})

// listen naps until it is sent a message.
func listen(req *chat.Request) chat.Model {
	if last := req.Messages[len(req.Messages)-1]; len(req.Messages) > 1 && last.Role == chat.User {
		return et.Say("Heard: " + last.Text())
	}
	return et.Call("nap", "{}")
}

// work crashes on three of 200 ledgers, and has its first request fail on 40 others.
func work(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	n, _ := strconv.Atoi(strings.TrimPrefix(req.Messages[0].Text(), "Check ledger "))
	switch {
	case n%70 == 51:
		return nil, fmt.Errorf("ledger %d is corrupt", n)
	case n%5 == 0 && errand.CallFrom(ctx).Attempt == 1:
		return et.Status(503).Reply(ctx, req)
	}
	return et.Together(et.Say("fine"), spend).Reply(ctx, req)
}

// essay streams sections of Markdown, at about five a second.
func (b *Bank) essay() chat.Model {
	return chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		var whole strings.Builder
		for i, bells := 0, b.bells.Load(); b.bells.Load() == bells; i++ {
			for _, piece := range []string{
				fmt.Sprintf("## Section %d\n\n", i), "The books are **in order**, ", "as `ledger.csv` shows.\n\n- one\n- two\n\n",
			} {
				select {
				case <-time.After(60 * time.Millisecond):
				case <-ctx.Done():
					return nil, ctx.Err()
				}
				whole.WriteString(piece)
				if req.OnDelta != nil {
					req.OnDelta(chat.Delta{Kind: chat.KindText, Text: piece})
				}
			}
		}
		return &chat.Reply{Parts: []chat.Part{chat.TextPart(whole.String())}}, nil
	})
}

func book(ctx context.Context, _ struct{}) (string, error) {
	a, err := errand.Ask(ctx, errand.Question{
		From: `MCP server "rail"`, Message: "Which day? " + Markup, URL: "https://example.com/terms",
		Schema: []byte(`{"required":["day"],"properties":{"day":{"type":"integer"},"name":{"type":"string"},
			"meal":{"type":"boolean","default":false},"stops":{"type":"array","items":{"enum":["a","b"]}}}}`),
	})
	return string(a.Value), err
}
