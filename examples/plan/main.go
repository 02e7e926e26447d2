// Command plan has an agent read each document and another write a report, which it then saves.
// Run it again after a crash or a failure: it repeats nothing that was finished.
//
//	OPENAI_API_KEY=… go run ./examples/plan RUN_ID FILE...
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/provider/openai"
	"github.com/errand-go/errand/store/sqlite"
)

func read(ctx context.Context, path string) (risks []string, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err // which fails only this item
	}
	return errand.CallAgent[[]string](ctx, &errand.Agent{Name: "reader", Instructions: "List the risks."}, string(text))
}

func review(ctx context.Context, paths []string) (report string, err error) {
	risks, err := errand.Map(ctx, "read", paths, 8, read)
	if err == nil {
		report, err = errand.CallAgent[string](ctx, &errand.Agent{Name: "writer", Instructions: "Write a report."}, risks)
	}
	if err != nil {
		return "", err
	}
	return report, os.WriteFile("report.txt", []byte(report), 0o600) // harmless to repeat, so it needs no errand.Do
}

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: plan RUN_ID FILE...")
	}
	ctx, id := context.Background(), os.Args[1]
	store, err := sqlite.Open(ctx, "runs.db")
	if err != nil {
		log.Fatal(err)
	}
	plan := errand.NewPlan("review", review)
	plan.Model = openai.Chat("gpt-5.5")
	runner := &errand.Runner{Agent: plan, Store: store}
	if _, unknown := store.Get(ctx, id); unknown != nil {
		_, err = runner.Run(ctx, errand.Input{ID: id, Value: os.Args[2:]})
	} else {
		_, err = runner.ResumeFailed(ctx, id)
	}
	if err := errors.Join(err, store.Close()); err != nil {
		log.Fatal(err)
	}
}
