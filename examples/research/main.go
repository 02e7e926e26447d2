// Command research fans a question out to four background workers. One answers, one asks its
// parent a question, one fails and one is cancelled. The models are scripted, so it runs offline.
//
//	go run ./examples/research
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"syscall"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

type source struct {
	Name string `json:"name"`
}

func search(ctx context.Context, in source) (string, error) {
	switch in.Name {
	case "patents":
		return "", fmt.Errorf("dialling the patent office: %w", syscall.ECONNREFUSED) // ends this worker only
	case "archives":
		<-ctx.Done()
		return "", ctx.Err()
	}
	return "3 findings in " + in.Name, nil
}

func main() {
	worker := &errand.Agent{
		Name: "worker", Description: "Searches one source", Model: workerModel(),
		Tools: []errand.Tool{errand.NewTool("search", "Searches a source", search)},
	}
	lead := &errand.Agent{
		Name: "lead", Model: leadModel(),
		Subagents: []errand.Subagent{{Agent: worker, Mode: errand.Async, MaxQuestions: 1}},
	}
	runner := errand.Runner{Agent: lead, Logger: slog.New(slog.DiscardHandler)}
	res, err := runner.Run(context.Background(), errand.Input{Prompt: "What is known about solid-state batteries?"})
	if err != nil {
		log.Fatal(err)
	}
	for _, task := range res.Tasks {
		if task.Failure != nil {
			task.Output = task.Failure.Message
		}
		fmt.Printf("%-8s %-9s %s\n", task.Description, task.Status, task.Output)
	}
	fmt.Println(res.Output)
}

// leadModel starts the workers, answers the question, and gives up on the archives.
func leadModel() chat.Model {
	with := func(tool string, args func(ids []string) string) chat.Model {
		return et.Then(func(req *chat.Request) chat.Model { return et.Call(tool, args(et.TaskIDs(req))) })
	}
	return et.Script(
		et.Together(et.Delegate("worker", "papers"), et.Delegate("worker", "news"), et.Delegate("worker", "patents"),
			et.Delegate("worker", "archives")),
		et.Call("wait_tasks", nil), // returns early, with the question
		with("message_task", func(ids []string) string { return fmt.Sprintf(`{"task_id":%q,"message":"EU news"}`, ids[1]) }),
		with("wait_tasks", func(ids []string) string {
			return fmt.Sprintf(`{"task_ids":[%q,%q,%q]}`, ids[0], ids[1], ids[2])
		}),
		with("cancel_task", func(ids []string) string { return fmt.Sprintf(`{"task_id":%q,"force":true}`, ids[3]) }),
		et.Say("Six findings, from papers and EU news. Patents and archives are not covered."),
	)
}

// workerModel searches the source that its task names, but asks which news is meant.
func workerModel() chat.Model {
	return et.Then(func(req *chat.Request) chat.Model {
		name, last := req.Messages[0].Text(), et.LastResults(req)
		switch {
		case last == nil && name == "news":
			return et.Call("ask_parent", `{"question":"News from which region?"}`)
		case last == nil:
			return et.Call("search", source{name})
		case last[0].Name == "ask_parent":
			return et.Call("search", source{last[0].Text})
		}
		return et.Say(last[0].Text)
	})
}
