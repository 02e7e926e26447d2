package errand_test

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

type page struct {
	URL string `json:"url" jsonschema:"the page to fetch"`
}

func ExampleFail() {
	fetch := errand.NewTool("fetch", "Fetches a page", func(_ context.Context, in page) (string, error) {
		return "", errand.Fail("%s is unavailable", in.URL)
	})
	agent := &errand.Agent{
		Model: errandtest.Script(errandtest.Call("fetch", page{"example.com"}), errandtest.Say("The page is down.")),
		Tools: []errand.Tool{fetch},
	}
	res, err := agent.Run(context.Background(), "Read example.com")
	seen := res.Messages[2].Results()[0]
	fmt.Println(seen.Outcome, seen.Text)
	fmt.Println(res.Output, err)
	// Output:
	// failed example.com is unavailable
	// The page is down. <nil>
}

func ExampleSubagent() {
	fetch := errand.NewTool("fetch", "Fetches a page", func(context.Context, page) (string, error) {
		return "", syscall.ECONNRESET
	})
	scraper := &errand.Agent{
		Name: "scraper", Model: errandtest.Call("fetch", page{"example.com"}), Tools: []errand.Tool{fetch},
	}
	lead := &errand.Agent{
		Model: errandtest.Script(errandtest.Delegate("scraper", "Read example.com"),
			errandtest.Say("I could not read it.")),
		Subagents: []errand.Subagent{{Agent: scraper, OnFailure: "The scraper is down. Answer from what you have."}},
	}
	res, _ := lead.Run(context.Background(), "What does example.com say?")
	fmt.Println(res.Messages[2].Results()[0].Text)
	fmt.Println(res.Tasks[0].Status, errors.Is(res.Tasks[0].Failure, syscall.ECONNRESET))
	// Output:
	// The scraper is down. Answer from what you have.
	// failed true
}

func ExampleSuspended() {
	publish := errand.NewTool("publish", "Publishes a page", func(_ context.Context, in page) (string, error) {
		fmt.Println("publishing", in.URL)
		return "published", nil
	})
	publish.Approval = true
	agent := &errand.Agent{
		Model: errandtest.Script(errandtest.Call("publish", page{"example.com"}), errandtest.Say("It is live.")),
		Tools: []errand.Tool{publish},
	}
	ctx := context.Background()
	res, err := agent.Run(ctx, "Publish the page")
	if s, ok := errors.AsType[*errand.Suspended](err); ok {
		fmt.Printf("approve %s %s?\n", s.Pending[0].Tool, s.Pending[0].Args)
		res, _ = s.Resume(ctx, errand.Approve(s.Pending[0].ID))
		_, err = s.Resume(ctx, errand.Approve(s.Pending[0].ID))
	}
	fmt.Println(res.Output, errors.Is(err, errand.ErrRefused))
	// Output:
	// approve publish {"url":"example.com"}?
	// publishing example.com
	// It is live. true
}

func ExampleOutputOf() {
	agent := &errand.Agent{
		Model:  errandtest.Script(errandtest.Say("It is example.com."), errandtest.Say(`{"url":"example.com"}`)),
		Output: errand.OutputOf[page](nil),
	}
	res, _ := agent.Run(context.Background(), "Which page?")
	fmt.Println(errand.Decode[page](res))
	// Output: {example.com} <nil>
}

func ExampleRun_Events() {
	ctx := context.Background()
	runner := errand.Runner{Agent: &errand.Agent{Model: errandtest.Say("Hello there")}, Stream: true}
	run, err := runner.Start(ctx, errand.Input{Prompt: "Hi"})
	if err != nil {
		return
	}
	for e, err := range run.Events(ctx, 0) {
		if err != nil {
			return
		}
		switch e.Kind {
		case journal.Streamed:
			fmt.Printf("%q\n", e.Delta.Text)
		case journal.RunEnded:
			fmt.Println(e.Status)
		}
	}
	// Output:
	// "Hello "
	// "there"
	// completed
}

func ExampleRunner_Run() {
	ctx := context.Background()
	runner := errand.Runner{
		Agent: &errand.Agent{Model: errandtest.Script(errandtest.Say("Paris."), errandtest.Say("Rome."))},
	}
	first, _ := runner.Run(ctx, errand.Input{Prompt: "The capital of France?"})
	second, _ := runner.Run(ctx, errand.Input{Prompt: "And of Italy?", Continue: first})
	fmt.Println(len(second.Messages), second.Output)
	// Output: 4 Rome.
}
