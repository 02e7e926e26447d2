package temporal

import (
	"log/slog"
	"os"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// The history is that of a run whose owner was killed while a tool worked on another worker. Runs in
// flight have histories like it, so keep it when the workflow changes. To record one more:
//
//	.ci/integration temporal ./engine/internal/conformance -- -run OutlivesTheOwner -record FILE
func TestARecordedHistoryReplays(t *testing.T) {
	file, err := os.Open("testdata/history.json")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	history, err := client.HistoryFromJSON(file, client.HistoryJSONOptions{})
	if err != nil {
		t.Fatal(err)
	}
	name := history.Events[0].GetWorkflowExecutionStartedEventAttributes().GetWorkflowType().GetName()
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(runWorkflow, workflow.RegisterOptions{Name: name})
	if err := replayer.ReplayWorkflowHistory(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history); err != nil {
		t.Fatal(err)
	}
}
