package cli

import (
	"cmp"
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// heedful fails a read whose context has ended, as a database does.
type heedful struct{ journal.Memory }

func (h *heedful) Events(ctx context.Context, run string, after int) ([]journal.Event, error) {
	events, err := h.Memory.Events(ctx, run, after)
	return events, cmp.Or(ctx.Err(), err)
}

func TestASignalWhileAFollowerReadsItsRunEndsOnlyTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runner := &errand.Runner{Agent: &errand.Agent{Model: errandtest.Hang()}, Store: new(heedful)}
		owned, err := runner.Start(t.Context(), errand.Input{Prompt: "go"})
		if err != nil {
			t.Fatal(err)
		}
		ctx, interrupt := context.WithCancel(t.Context())
		interrupt()
		d := new(options).newDriver(&signals{interrupted: ctx, any: ctx, interrupt: interrupt}, runner)
		res, err := d.drive(func(ctx context.Context) (*errand.Run, error) { return runner.Attach(ctx, owned.ID) })
		if res.Status != journal.Running || !errors.Is(err, context.Canceled) {
			t.Errorf("the run reads as %s: %v", res.Status, err)
		}
	})
}
