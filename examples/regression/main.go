// Command regression shows a production run becoming a regression test. It serves one customer, finds that run
// in its store, and writes its recording with the customer's address masked. main_test.go then replays and drills
// such a recording, with no model and no side effect. Its model is scripted, so it runs offline.
//
//	go run ./examples/regression > examples/regression/testdata/refund.json
//	go test ./examples/regression
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"regexp"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

type order struct {
	Email string `json:"email"`
	Order int    `json:"order"`
}

// newAgent returns the agents that are in production. pay is their side effect.
func newAgent(pay func(order) error) *errand.Agent {
	find := errand.NewTool("find", "Finds an order", func(_ context.Context, o order) (string, error) {
		return "A kettle for $40, sent to " + o.Email, nil
	})
	find.Idempotent, find.Timeout = true, 10*time.Second
	refund := errand.NewTool("refund", "Refunds an order", func(_ context.Context, o order) (string, error) {
		return "Refunded $40.", pay(o)
	})
	refund.Approval, refund.Timeout = true, 30*time.Second

	anns := order{"ann@example.com", 7}
	report := et.Then(func(req *chat.Request) chat.Model { return et.Say(et.LastResults(req)[0].Text) })
	payer := &errand.Agent{
		Name: "payer", Description: "Pays refunds", Instructions: "Find the order.\nThen refund it, once.",
		Tools: []errand.Tool{find, refund}, Model: et.Script(et.Call("find", anns), et.Call("refund", anns), report),
	}
	return &errand.Agent{
		Name: "support", Instructions: "You help customers.", Subagents: []errand.Subagent{{Agent: payer, Mode: errand.Sync}},
		Model: et.Script(et.Delegate("payer", "Refund order 7 of ann@example.com"), report),
	}
}

var emails = regexp.MustCompile(`[\w.+-]+@[\w-]+(?:\.[\w-]+)+`)

// serve is production: a run that waits for a manager's approval, and then pays.
func serve(ctx context.Context, store journal.Store) error {
	pay := func(o order) error {
		log.Printf("refunding order %d", o.Order)
		return nil
	}
	runner := &errand.Runner{Agent: newAgent(pay), Store: store}
	_, err := runner.Run(ctx, errand.Input{ID: "ticket-1041", Prompt: "I am ann@example.com, and order 7 came broken."})
	if waiting, ok := errors.AsType[*errand.Suspended](err); ok {
		_, err = runner.Resume(ctx, waiting.Run, errand.Approve(waiting.Pending[0].ID))
	}
	return err
}

// export is what "errand export ticket-1041 --redact PATTERN" does.
func export(ctx context.Context, store journal.Store, w io.Writer) error {
	rec, err := replay.Export(ctx, store, "ticket-1041")
	if err != nil {
		return err
	}
	rec, err = rec.Redact(emails)
	if err != nil {
		return err
	}
	_, err = rec.WriteTo(w)
	return err
}

func main() {
	ctx, store := context.Background(), new(journal.Memory)
	if err := serve(ctx, store); err != nil {
		log.Fatal(err)
	}
	if err := export(ctx, store, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
