// Chat serves one agent to AG-UI and Vercel AI clients. Its model is scripted, so it needs no key.
//
//	go run ./examples/chat
//	curl -N -u ann:secret localhost:8080/api/chat --json \
//	  '{"id": "1", "messages": [{"id": "a", "role": "user", "parts": [{"type": "text", "text": "Refund order 7"}]}]}'
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui"
	"github.com/errand-go/errand/ui/agui"
	"github.com/errand-go/errand/ui/vercel"
)

type order struct {
	Number int `json:"number"`
}

func agent() *errand.Agent {
	refund := errand.NewTool("refund", "Refunds an order", func(_ context.Context, o order) (string, error) {
		return fmt.Sprintf("Order %d is refunded.", o.Number), nil
	})
	refund.Approval = true

	// script makes one call for each prompt, and then repeats its result.
	script := func(call chat.Model) chat.Model {
		return errandtest.Then(func(req *chat.Request) chat.Model {
			if results := req.Messages[len(req.Messages)-1].Results(); len(results) > 0 {
				return errandtest.Say(results[0].Text)
			}
			return call
		})
	}
	billing := &errand.Agent{
		Name: "billing", Description: "Makes refunds", Tools: []errand.Tool{refund},
		Model: script(errandtest.Call("refund", order{7})),
	}
	return &errand.Agent{
		Name: "support", Subagents: []errand.Subagent{{Agent: billing}},
		Model: script(errandtest.Delegate("billing", "Refund order 7")),
	}
}

// caller stands in for your application's login.
func caller(r *http.Request) string {
	if user, password, _ := r.BasicAuth(); password == "secret" {
		return user
	}
	return ""
}

func application() (http.Handler, *ui.Threads) {
	// With a SQLite or PostgreSQL store, threads and their approvals outlast the process.
	threads := ui.NewThreads(&errand.Runner{Agent: agent(), Store: new(journal.Memory), Stream: true}, caller, nil)
	mux := http.NewServeMux()
	for path, handler := range map[string]http.Handler{
		"/agui": agui.Handler(threads), "/api/chat": vercel.Handler(threads),
	} {
		mux.Handle(path, handler)
		mux.Handle(path+"/", handler)
	}
	return mux, threads
}

func main() {
	handler, threads := application()
	server := &http.Server{Addr: "localhost:8080", Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	serving, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	go func() {
		defer stop()
		log.Printf("serving /agui and /api/chat at http://%s", server.Addr)
		log.Print(server.ListenAndServe())
	}()
	<-serving.Done()

	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	for _, shutdown := range []func(context.Context) error{threads.Shutdown, server.Shutdown} {
		if err := shutdown(ctx); err != nil {
			log.Print(err)
		}
	}
}
