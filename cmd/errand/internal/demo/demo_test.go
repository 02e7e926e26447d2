package demo_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/demo"
	"github.com/errand-go/errand/journal"
)

func TestEveryRunMeetsEachFailureAndFollowsItsDecision(t *testing.T) {
	runner := &errand.Runner{Agent: demo.Agent(0), Store: new(journal.Memory), Logger: slog.New(slog.DiscardHandler)}
	var earlier *errand.Result
	for _, test := range []struct {
		decision errand.Decision
		answer   string
	}{
		{errand.Deny("", "too much"), "INV-17 is not paid"},
		{errand.Approve(""), "Paid $132.00 for INV-17, as entry 1"},
	} {
		res, err := runner.Run(t.Context(), errand.Input{Prompt: demo.Prompt, Continue: earlier})
		if len(res.Pending) != 1 || res.Pending[0].Agent != "lead/treasurer/payer" {
			t.Fatalf("%v, with %+v", err, res.Pending)
		}
		if clerk, broker := res.Tasks[0], res.Tasks[1]; clerk.Attempts != clerk.Usage.Requests+1 ||
			!strings.Contains(clerk.Output, "no INV-18") || broker.Status != journal.Failed {
			t.Errorf("the clerk: %+v\nthe broker: %+v", clerk, broker)
		}
		test.decision.ID = res.Pending[0].ID
		if earlier, err = runner.Resume(t.Context(), res.Run, test.decision); err != nil ||
			!strings.Contains(earlier.Output, test.answer) {
			t.Errorf("%v: %q", err, earlier.Output)
		}
	}
}
