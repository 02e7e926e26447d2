package cli

import (
	"context"
	"encoding/json"
	"os"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
)

// A requestReport is a model request as --json prints it.
type requestReport struct {
	Step         int             `json:"step"`
	Agent        string          `json:"agent"`
	Task         string          `json:"task"`
	Model        string          `json:"model"`
	Instructions string          `json:"instructions"`
	Tools        []chat.ToolSpec `json:"tools"`
	Output       json.RawMessage `json:"output,omitempty"`
	Settings     chat.Settings   `json:"settings"`
	Messages     []chat.Message  `json:"messages"`
	Compacting   bool            `json:"compacting"`
}

func (o *options) showRequests(ctx context.Context, s journal.Store, id string) error {
	run, err := (&errand.Runner{Store: s}).Attach(ctx, id)
	if err != nil {
		return err
	}
	requests, err := run.Requests(ctx)
	if err != nil {
		return err
	}
	if !o.json {
		return view.Requests(os.Stdout, requests)
	}
	reports := make([]requestReport, len(requests))
	for i, r := range requests {
		reports[i] = requestReport{
			Step: r.Step, Agent: r.Agent, Task: r.Task, Model: r.Model, Instructions: r.Instructions,
			Tools: orEmpty(r.Tools), Output: r.Output, Settings: r.Settings, Messages: orEmpty(r.Messages),
			Compacting: r.Compacting,
		}
	}
	return printJSON(reports)
}
