// Command durable measures errand with a store, and plain DBOS steps beside it. Its models take no time.
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/bench/workload"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/store/postgres"
	"github.com/errand-go/errand/store/sqlite"
)

var ctx = context.Background()

func main() {
	map[string]func(string){"conversation": conversation, "steps": errandSteps, "dbos": dbosSteps}[os.Args[1]](os.Args[2])
}

// agent calls its tool until done says otherwise.
func agent(result, answer string, done func([]chat.Message) bool) *errand.Agent {
	fetch := errand.NewTool("fetch", workload.Desc,
		func(context.Context, workload.Fetch) (string, error) { return result, nil })
	model := chat.ModelFunc(func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
		if done(req.Messages) {
			return &chat.Reply{Parts: []chat.Part{chat.TextPart(answer)}}, nil
		}
		call := &chat.Call{ID: fmt.Sprint("call_", len(req.Messages)), Name: "fetch", Args: []byte(`{"n":1}`)}
		return &chat.Reply{Parts: []chat.Part{{Kind: chat.KindCall, Call: call}}}, nil
	})
	return &errand.Agent{Instructions: workload.System, Model: model, Tools: []errand.Tool{fetch}}
}

// conversation has 200 turns, each of a 1 kB prompt, a 4 kB result and a 1 kB answer. The model is sent them all.
func conversation(path string) {
	const turns = 200
	store, sent := workload.Must(sqlite.Open(ctx, path)), 0
	hasResult := func(history []chat.Message) bool {
		sent = len(history)
		return history[sent-1].Role == chat.Tool
	}
	runner := &errand.Runner{Store: store, Agent: agent(workload.Prose(4000), workload.Prose(1000), hasResult)}
	before := workload.CPU()
	for range turns {
		workload.Must(runner.Run(ctx, errand.Input{Prompt: workload.Prose(1000), Conversation: "c"}))
	}
	workload.Check(store.Close())
	if sent != 4*turns-1 {
		log.Fatalf("the last request had %d messages", sent)
	}
	fmt.Println((workload.CPU() - before).Seconds(), float64(workload.Must(os.Stat(path)).Size())/1e6)
}

const atOnce, stepsEach, runsEach = 64, 21, 8

// timeSteps makes runs of 21 steps, 64 at a time, after a round to warm up.
func timeSteps(run func()) {
	round := func(runs int) {
		var all sync.WaitGroup
		for range atOnce {
			all.Go(func() {
				for range runs {
					run()
				}
			})
		}
		all.Wait()
	}
	round(1)
	began, before := time.Now(), workload.CPU()
	round(runsEach)
	const steps = atOnce * stepsEach * runsEach
	fmt.Println(steps/time.Since(began).Seconds(), (workload.CPU()-before).Seconds()*1000/steps)
}

func errandSteps(url string) {
	store := workload.Must(postgres.Open(ctx, url))
	defer store.Close()
	result := workload.Prose(200)
	runner := &errand.Runner{
		Store: store, Agent: agent(result, result, func(history []chat.Message) bool { return len(history) == stepsEach }),
	}
	timeSteps(func() {
		if u := workload.Must(runner.Run(ctx, errand.Input{Prompt: "go"})).Usage; u.Requests+u.ToolCalls != stepsEach {
			log.Fatalf("a run used %+v", u)
		}
	})
}

func dbosSteps(url string) {
	config := dbos.Config{AppName: "bench", DatabaseURL: url, Logger: slog.New(slog.DiscardHandler)}
	c := workload.Must(dbos.NewContext(ctx, config))
	result := workload.Prose(200)
	workflow := func(c dbos.Context, _ string) (last string, err error) {
		for i := 0; i < stepsEach && err == nil; i++ {
			last, err = dbos.RunAsStep(c, func(context.Context) (string, error) { return result, nil })
		}
		return last, err
	}
	dbos.RegisterWorkflow(c, workflow)
	workload.Check(dbos.Launch(c))
	timeSteps(func() { workload.Must(workload.Must(dbos.RunWorkflow(c, workflow, "go")).GetResult()) })
	workload.Check(dbos.Shutdown(c, 5*time.Second))
}
