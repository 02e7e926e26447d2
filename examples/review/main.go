// Command review has agents, written as Markdown files, review a repository. From the root of the clone:
//
//	go run ./examples/review [FOLDER]
//
// It needs no key: the model is scripted, while the agent files, the delegation and the tools
// are real. For a review by a real model:
//
//	errand run examples/review/review.yaml --root FOLDER --model PROVIDER:MODEL "Review this repository"
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/errand-go/errand/agentfile"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

func main() {
	root := "examples/review/testdata/shop"
	if len(os.Args) > 1 {
		root = os.Args[1]
	}
	report, err := review(context.Background(), "examples/review/review.yaml", root)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprintln(os.Stderr, "The model is scripted: each reviewer runs one search and reports what it finds.")
	fmt.Println(report)
}

func review(ctx context.Context, file, root string) (string, error) {
	lead, err := agentfile.Load(file, &agentfile.Options{
		Root:      root,
		OpenModel: func(string) (chat.Model, error) { return errandtest.Then(play), nil }, // or provider.Open
	})
	if err != nil {
		return "", err
	}
	res, err := lead.Run(ctx, "Review this repository")
	return res.Output, err
}

// play is the scripted model. It knows each agent by its instructions.
func play(req *chat.Request) chat.Model {
	var found []string
	for _, result := range errandtest.LastResults(req) {
		found = append(found, result.Text)
	}
	part := func(title, pattern string) chat.Model {
		return errandtest.Script(errandtest.Call("grep", map[string]string{"pattern": pattern}),
			errandtest.Say(title+":\n"+strings.Join(found, "\n")))
	}
	switch {
	case strings.Contains(req.Instructions, "security faults"):
		return part("Queries built from text", `(SELECT|INSERT|UPDATE|DELETE) .*" *\+`)
	case strings.Contains(req.Instructions, "unfinished work"):
		return part("Unfinished work", `\b(TODO|FIXME)\b`)
	}
	return errandtest.Script(
		errandtest.Together(errandtest.Delegate("security", "Review the repository"),
			errandtest.Delegate("loose-ends", "Review the repository")),
		errandtest.Say(strings.Join(found, "\n\n")),
	)
}
