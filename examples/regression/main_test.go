package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

func neverPays(order) error { return errors.New("a test paid") }

// The regression test. It fails, with a diff, once the agents would ask or do anything else.
func TestTheRefundGoesAsItDidInProduction(t *testing.T) {
	errandtest.Replay(t, "testdata/refund.json", newAgent(neverPays), emails)
}

func TestNoFaultHangsTheRefundOrPaysItTwice(t *testing.T) {
	errandtest.Drill(
		t,
		"testdata/refund.json",
		newAgent(neverPays),
		errandtest.NoFaultHangsTheRun,
		errandtest.NeverRepeats("refund"),
	)
}

// Somebody makes refunds quicker, and the recording notices.
func Example_regression() {
	agent := newAgent(neverPays)
	agent.Subagents[0].Agent.Tools[1].Approval = false

	rec, err := replay.ReadFile("testdata/refund.json")
	if err != nil {
		panic(err)
	}
	report, err := replay.Run(context.Background(), agent, rec)
	if err != nil {
		panic(err)
	}
	d := report.Difference
	fmt.Printf("step %d, in %s: %s\n", d.Step, d.Agent, d.What)
	// Output: step 16, in support/payer: the tool would run
}

func TestAFreshRunBecomesARecordingWithoutItsCustomer(t *testing.T) {
	store, file := new(journal.Memory), filepath.Join(t.TempDir(), "refund.json")
	var text bytes.Buffer
	err := errors.Join(
		serve(t.Context(), store),
		export(t.Context(), store, &text),
		os.WriteFile(file, text.Bytes(), 0o600),
	)
	if err != nil || bytes.Contains(text.Bytes(), []byte("ann@")) {
		t.Fatalf("%v:\n%s", err, &text)
	}
	if report := errandtest.Replay(t, file, newAgent(neverPays)); report.Output != "Refunded $40." {
		t.Errorf("%+v", report)
	}
}
