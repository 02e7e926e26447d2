// Command refund is an HTTP backend whose subagent needs approval to pay, and which survives
// a restart at any point. Its models are scripted, so it runs offline. It has no authentication,
// so it listens on loopback only. It keeps its runs in refunds.db, in the current folder.
//
//	go run ./examples/refund
//	curl -X PUT localhost:8080/refunds/order-7                  # asks for a refund, once
//	curl localhost:8080/refunds/order-7                         # shows the pending call's id
//	curl -X PUT localhost:8080/refunds/order-7/approvals/ID     # pays, once
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/sqlite"
)

type payment struct {
	Order string `json:"order"`
}

// newAgent returns the agents. pay is given a key by which a payment provider can spot a repeat.
func newAgent(pay func(key, order string) error) *errand.Agent {
	refund := errand.NewTool("refund", "Refunds an order", func(ctx context.Context, in payment) (string, error) {
		return "refunded " + in.Order, pay(errand.CallFrom(ctx).IdempotencyKey(), in.Order)
	})
	refund.Approval = true
	report := et.Then(func(req *chat.Request) chat.Model { return et.Say(et.LastResults(req)[0].Text) })
	payer := &errand.Agent{Name: "payer", Description: "Pays refunds", Tools: []errand.Tool{refund}, Model: et.Script(
		et.Then(func(req *chat.Request) chat.Model { return et.Call("refund", payment{req.Messages[0].Text()}) }), report)}
	return &errand.Agent{Name: "support", Subagents: []errand.Subagent{{Agent: payer}}, Model: et.Script(
		et.Then(func(req *chat.Request) chat.Model { return et.Delegate("payer", req.Messages[0].Text()) }), report)}
}

// status is what a client is shown. It leaves out real errors, which are the operator's.
type status struct {
	Status  journal.Status   `json:"status"`
	Output  string           `json:"output,omitempty"`
	Pending []errand.Pending `json:"pending,omitempty"`
}

func newHandler(runner *errand.Runner) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, open func(ctx context.Context, order, call string) (*errand.Run, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			// A client that hangs up must not cancel the run.
			run, err := open(context.WithoutCancel(r.Context()), r.PathValue("order"), r.PathValue("call"))
			switch {
			case errors.Is(err, journal.ErrNotFound):
				http.NotFound(w, r)
			case errors.Is(err, errand.ErrRefused):
				http.Error(w, err.Error(), http.StatusConflict)
			case err != nil:
				log.Print(err)
				http.Error(w, "internal error", http.StatusInternalServerError)
			default:
				res, err := run.Wait()
				if res.Status == journal.Failed {
					log.Print(err)
				}
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(status{res.Status, res.Output, res.Pending}) // the client may have gone
			}
		})
	}
	handle("PUT /refunds/{order}", func(ctx context.Context, order, _ string) (*errand.Run, error) {
		return runner.Start(ctx, errand.Input{ID: order, Prompt: order})
	})
	handle("GET /refunds/{order}", func(ctx context.Context, order, _ string) (*errand.Run, error) {
		return runner.Attach(ctx, order)
	})
	handle("PUT /refunds/{order}/approvals/{call}", func(ctx context.Context, order, call string) (*errand.Run, error) {
		return runner.Reopen(ctx, order, errand.Approve(call))
	})
	return http.NewCrossOriginProtection().Handler(mux)
}

// pickUp resumes the runs that were at work when the last process ended.
func pickUp(ctx context.Context, runner *errand.Runner) error {
	runs, err := runner.Store.List(ctx, journal.Filter{Resumable: true})
	for _, run := range runs {
		if run.Status == journal.Running {
			go func() {
				// A dead owner's lease takes a few seconds to run out.
				err := runner.Store.Wait(ctx, run.Run, run.Seq)
				if err == nil {
					_, err = runner.Reopen(ctx, run.Run)
				}
				if err != nil {
					log.Printf("run %s: %v", run.Run, err)
				}
			}()
		}
	}
	return err
}

func main() {
	ctx := context.Background()
	store, err := sqlite.Open(ctx, "refunds.db")
	if err != nil {
		log.Fatal(err)
	}
	runner := &errand.Runner{Store: store, Agent: newAgent(func(key, order string) error {
		log.Printf("paying for %q with key %q", order, key)
		return nil
	})}
	if err := pickUp(ctx, runner); err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe("localhost:8080", newHandler(runner)))
}
