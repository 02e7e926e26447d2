// Command refund is an HTTP backend whose subagent needs a manager's approval to pay. The customer can go on
// talking meanwhile, and it survives a restart at any point. Its models are scripted, so it runs offline.
// It believes the user name in a request, as if a proxy had checked it, so it listens on loopback only.
// It keeps its runs in refunds.db, in the current folder.
//
//	go run ./examples/refund
//	curl -u ann: localhost:8080/orders/order-7 -d 'Refund order-7'   # the log tells the manager RUN and ID
//	curl -u ann: localhost:8080/orders/order-7 -d 'Any news?'        # is answered, and denies nothing
//	curl -u manager: -X PUT localhost:8080/approvals/RUN/ID          # pays ann, once
//	curl -u ann: localhost:8080/orders/order-7                       # shows the outcome
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"strings"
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
func newAgent(pay func(key, customer, order string) error, tellManager func(errand.Notice) error) *errand.Agent {
	refund := errand.NewTool("refund", "Refunds an order", func(ctx context.Context, in payment) (string, error) {
		// The call runs in the manager's request, perhaps after a restart. Only the labels say whose refund it is.
		call := errand.CallFrom(ctx)
		return "refunded " + in.Order, pay(call.IdempotencyKey(), call.Labels["customer"], in.Order)
	})
	refund.Approval, refund.Expiry = true, 72*time.Hour
	payer := &errand.Agent{Name: "payer", Description: "Pays refunds", Tools: []errand.Tool{refund}, Model: payerModel}
	return &errand.Agent{
		Name: "support", Model: supportModel, Subagents: []errand.Subagent{{Agent: payer}},
		Permissions: errand.Permissions{Notify: func(_ context.Context, n errand.Notice) error { return tellManager(n) }},
	}
}

var (
	report = et.Then(func(req *chat.Request) chat.Model { return et.Say(et.LastResults(req)[0].Text) })

	payerModel = et.Script(
		et.Then(func(req *chat.Request) chat.Model { return et.Call("refund", payment{req.Messages[0].Text()}) }), report)

	supportModel = et.Then(func(req *chat.Request) chat.Model {
		last := req.Messages[len(req.Messages)-1]
		order, wanted := strings.CutPrefix(last.Text(), "Refund ")
		switch {
		case wanted:
			return et.Delegate("payer", order)
		case last.Role == chat.Tool:
			return report
		case last.Injected: // how a call from an earlier turn has ended
			return et.Say(last.Text()[strings.LastIndex(last.Text(), "\n")+1:])
		}
		return et.Say("I will tell you as soon as there is news.")
	})
)

// status is what a client is shown. It leaves out real errors, which are the operator's.
type status struct {
	Status journal.Status `json:"status"`
	Output string         `json:"output,omitempty"`
}

// manager may see every order, and alone approves refunds.
const manager = "manager"

var errForbidden = errors.New("forbidden")

// A backend has a conversation for each order.
type backend struct{ *errand.Runner }

func (b backend) say(ctx context.Context, user string, r *http.Request) (*errand.Run, error) {
	message, err := io.ReadAll(io.LimitReader(r.Body, 64<<10))
	if err != nil {
		return nil, err
	}
	return b.Start(ctx, errand.Input{
		Conversation: r.PathValue("order"), Prompt: string(message), Labels: map[string]string{"customer": user},
		KeepWaiting: true, // the customer's message decides nothing
	})
}

func (b backend) show(ctx context.Context, user string, r *http.Request) (*errand.Run, error) {
	latest, err := b.Store.List(ctx, journal.Filter{Conversation: r.PathValue("order"), Limit: 1})
	if err != nil || len(latest) == 0 || user != manager && user != latest[0].Labels["customer"] {
		return nil, cmp.Or(err, journal.ErrNotFound)
	}
	return b.Attach(ctx, latest[0].Run)
}

func (b backend) approve(ctx context.Context, user string, r *http.Request) (*errand.Run, error) {
	if user != manager {
		return nil, errForbidden
	}
	approval := errand.Approve(r.PathValue("call"))
	approval.By = user
	return b.Reopen(ctx, r.PathValue("run"), approval) // which finds the turn that has the call now
}

// serve answers a request with how the run that it opens comes out.
func serve(open func(ctx context.Context, user string, r *http.Request) (*errand.Run, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		user, _, _ := r.BasicAuth()
		if user == "" {
			http.Error(w, "say who you are", http.StatusUnauthorized)
			return
		}
		// A client that hangs up must not cancel the run.
		run, err := open(context.WithoutCancel(r.Context()), user, r)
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
			_ = json.NewEncoder(w).Encode(status{res.Status, res.Output}) // the client may have gone
		}
	}
}

func newHandler(runner *errand.Runner) http.Handler {
	b, mux := backend{runner}, http.NewServeMux()
	mux.Handle("POST /orders/{order}", serve(b.say))
	mux.Handle("GET /orders/{order}", serve(b.show))
	mux.Handle("PUT /approvals/{run}/{call}", serve(b.approve))
	return http.NewCrossOriginProtection().Handler(mux)
}

func main() {
	ctx := context.Background()
	store, err := sqlite.Open(ctx, "refunds.db")
	if err != nil {
		log.Fatal(err)
	}
	pay := func(key, customer, order string) error {
		log.Printf("paying %q for %q with key %q", customer, order, key)
		return nil
	}
	tellManager := func(n errand.Notice) error {
		log.Printf("manager: %q wants %s. To approve, PUT /approvals/%s/%s", n.Labels["customer"], n.Args, n.Run, n.ID)
		return nil
	}
	runner := &errand.Runner{Store: store, Agent: newAgent(pay, tellManager)}
	go func() { log.Fatal(runner.PickUp(ctx, nil)) }() // expires approvals, and resumes what crashed
	log.Fatal(http.ListenAndServe("localhost:8080", newHandler(runner)))
}
