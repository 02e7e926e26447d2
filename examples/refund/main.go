// Command refund is an HTTP backend whose subagent needs approval to pay, and which survives a restart at any
// point. Its models are scripted, so it runs offline. It believes the user name in a request, as if a proxy
// had checked it, so it listens on loopback only. It keeps its runs in refunds.db, in the current folder.
//
//	go run ./examples/refund
//	curl -u ann: -X PUT localhost:8080/refunds/order-7                    # asks for a refund, once
//	curl -u ann: localhost:8080/refunds/order-7                           # shows the pending call's id
//	curl -u manager: -X PUT localhost:8080/refunds/order-7/approvals/ID   # pays ann, once
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"time"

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
func newAgent(pay func(key, customer, order string) error) *errand.Agent {
	refund := errand.NewTool("refund", "Refunds an order", func(ctx context.Context, in payment) (string, error) {
		// The call runs in the manager's request, perhaps after a restart. Only the labels say whose refund it is.
		call := errand.CallFrom(ctx)
		return "refunded " + in.Order, pay(call.IdempotencyKey(), call.Labels["customer"], in.Order)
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

// manager may see every refund, and alone approves them.
const manager = "manager"

var errForbidden = errors.New("forbidden")

func newHandler(runner *errand.Runner) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, open func(ctx context.Context, user, order, call string) (*errand.Run, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			user, _, _ := r.BasicAuth()
			if user == "" {
				http.Error(w, "say who you are", http.StatusUnauthorized)
				return
			}
			// A client that hangs up must not cancel the run.
			run, err := open(context.WithoutCancel(r.Context()), user, r.PathValue("order"), r.PathValue("call"))
			switch {
			case errors.Is(err, journal.ErrNotFound):
				http.NotFound(w, r)
			case errors.Is(err, errForbidden):
				http.Error(w, err.Error(), http.StatusForbidden)
			case errors.Is(err, errand.ErrRefused): // also for an order that another customer has asked about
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
	handle("PUT /refunds/{order}", func(ctx context.Context, user, order, _ string) (*errand.Run, error) {
		return runner.Start(ctx, errand.Input{ID: order, Prompt: order, Labels: map[string]string{"customer": user}})
	})
	handle("GET /refunds/{order}", func(ctx context.Context, user, order, _ string) (*errand.Run, error) {
		own, err := runner.Store.List(ctx, journal.Filter{ID: order, Labels: map[string]string{"customer": user}})
		if err != nil || len(own) == 0 && user != manager {
			return nil, cmp.Or(err, journal.ErrNotFound)
		}
		return runner.Attach(ctx, order)
	})
	handle("PUT /refunds/{order}/approvals/{call}",
		func(ctx context.Context, user, order, call string) (*errand.Run, error) {
			if user != manager {
				return nil, errForbidden
			}
			approval := errand.Approve(call)
			approval.By = user
			return runner.Reopen(ctx, order, approval)
		})
	return http.NewCrossOriginProtection().Handler(mux)
}

// pickUp resumes the runs that were at work when the last process ended.
func pickUp(ctx context.Context, runner *errand.Runner) error {
	runs, err := runner.Store.List(ctx, journal.Filter{Resumable: true})
	for _, run := range runs {
		if run.Status == journal.Running {
			go func() {
				if run.MayHaveOwner() { // it may only be cut off from the store, with results in hand
					time.Sleep(journal.Patience)
				}
				if _, err := runner.Reopen(ctx, run.Run); err != nil {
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
	runner := &errand.Runner{Store: store, Agent: newAgent(func(key, customer, order string) error {
		log.Printf("paying %q for %q with key %q", customer, order, key)
		return nil
	})}
	if err := pickUp(ctx, runner); err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe("localhost:8080", newHandler(runner)))
}
