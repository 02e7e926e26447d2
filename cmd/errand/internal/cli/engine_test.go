package cli

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// An elsewhere is an engine whose worker has a store of its own.
type elsewhere struct{ worker *errand.Worker }

func (elsewhere) Has(context.Context, string, string) (bool, error) { return false, nil }

func (e elsewhere) Add(ctx context.Context, _, run string) error {
	_, _ = e.worker.Work(ctx, run, nil) // an engine keeps the error in its own view
	return nil
}

func TestClientAndWorkerBothSayThatTheirStoresDiffer(t *testing.T) {
	t.Setenv("ELSEWHERE", "here")
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		agent := &errand.Agent{Name: "a", Model: errandtest.Say("hello")}
		worker, err := errand.NewWorker(t.Context(),
			&errand.Runner{Agent: agent, Store: new(journal.Memory), Logger: slog.New(slog.NewTextHandler(&log, nil))})
		if err != nil {
			t.Fatal(err)
		}
		kind := engines["prefect"]
		kind.variable = "ELSEWHERE"
		kind.connect = func(context.Context, string, string, *slog.Logger) (*engine, error) {
			return &engine{close: func() {}, client: func(r *errand.Runner) *errand.Runner {
				r.Engine = elsewhere{worker}
				return r
			}}, nil
		}
		engines["elsewhere"] = kind
		defer delete(engines, "elsewhere")

		d := new(options).newDriver(&signals{interrupted: t.Context(), any: t.Context()},
			&errand.Runner{Agent: agent, Store: new(journal.Memory)})
		_, err = engineName("elsewhere").drive(d, func(ctx context.Context) (*errand.Run, error) {
			return d.runner.Start(ctx, errand.Input{Prompt: "go"})
		})
		if !errors.Is(err, errand.ErrLeft) || !strings.Contains(err.Error(), "same store") {
			t.Errorf("the client got %v", err)
		}
		if !strings.Contains(log.String(), "same store") {
			t.Errorf("the worker logged %q", log.String())
		}
	})
}
