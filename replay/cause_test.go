package replay_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

// taking returns a tool that takes a second.
func taking(name string) errand.Tool {
	return errand.NewTool(name, "Takes a while", func(context.Context, order) (string, error) {
		time.Sleep(time.Second)
		return "done", nil
	})
}

func TestStepsThatEndOneByOneRecordNoCauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := func(name string, first chat.Model) *errand.Agent {
			model := after(time.Second, et.Script(first, et.Say("done")))
			return &errand.Agent{Name: name, Tools: []errand.Tool{taking("look")}, Model: model}
		}
		lead := agent("lead", et.Delegate("worker", "Look"))
		lead.Subagents = []errand.Subagent{{Agent: agent("worker", et.Call("look", order{7}))}}
		rec := record(t, lead)
		for _, e := range rec.Events() {
			if e.Causes != nil {
				t.Errorf("event %d (%s) has %v", e.Seq, e.Kind, e.Causes)
			}
		}
		if d := differenceOf(t, lead, rec); d != nil {
			t.Error(d)
		}
	})
}

func TestFewerSlotsAreADifferenceAndMoreAreNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		worker := &errand.Agent{Name: "worker", Model: after(time.Second, et.Say("done"))}
		part := et.Delegate("worker", "Do a part")
		lead := &errand.Agent{
			Subagents: []errand.Subagent{{Agent: worker}}, Budget: errand.Budget{Concurrency: 2},
			Model: et.Script(et.Together(part, part, part), et.Say("done")),
		}
		rec := record(t, lead)
		lead.Budget.Concurrency = 3
		if d := differenceOf(t, lead, rec); d != nil {
			t.Error(d)
		}
		lead.Budget.Concurrency = 1
		if d := differenceOf(t, lead, rec); d == nil || d.Step != stepOf(rec, journal.Requested, 2) ||
			!strings.Contains(d.Diff, "-requested") {
			t.Error(d)
		}
	})
}

func TestAStepThatComputesNothingNewIsNoDifference(t *testing.T) {
	for seed := range uint64(*worlds / 10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(*firstSeed+seed, 100*time.Millisecond)
				rec := export(t, w.store, w.converse(t, 1)[0])
				for _, a := range []*errand.Agent{w.agent, w.agent.Subagents[0].Agent, w.agent.Subagents[1].Agent} {
					if a.MoreInstructions == nil {
						a.MoreInstructions = func(context.Context) (string, error) { return "", nil }
					}
				}
				if d := differenceOf(t, w.agent, rec); d != nil {
					t.Fatalf("%v\n%s", d, listing(rec, d.Step))
				}
			})
		})
	}
}

func TestACallThatOutlivedItsOwnerReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &mortal{Store: new(journal.Memory)}
		agent := &errand.Agent{Tools: []errand.Tool{taking("pay")}, Model: et.Script(et.Call("pay", order{7}), et.Say("paid"))}
		runner := &errand.Runner{Agent: agent, Store: store, Logger: quiet}
		run, err := runner.Start(t.Context(), errand.Input{Prompt: "go"})
		if err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		store.dead.Store(true)
		_, _ = run.Wait() // it fails with its store
		store.dead.Store(false)

		worker, err := errand.NewWorker(t.Context(), runner)
		if err != nil {
			t.Fatal(err)
		}
		events := export(t, store, run.ID).Events()
		end, err := worker.Drive(t.Context(), run.ID, driver.Hooks{
			Execute: func(ctx context.Context, job *driver.Job, here driver.Execute) *machine.Outcome {
				return here(ctx, job)
			},
			Resumed: func(_ context.Context, m *machine.Machine, lease journal.Lease) (journal.Lease, error) {
				_, err := m.Adopt(machine.Ref{Task: journal.Root, Call: events[len(events)-1].Call, N: 1})
				return lease, err
			},
		})
		rec := export(t, store, run.ID)
		adopts := func(e journal.Event) bool { return e.Causes != nil && e.Causes[0].Kind == machine.StepAdopted }
		if err != nil || end.Status != journal.Completed || !slices.ContainsFunc(rec.Events(), adopts) {
			t.Fatalf("%v: %+v\n%s", err, end, listing(rec, 1))
		}
		if d := differenceOf(t, agent, rec); d != nil {
			t.Error(d)
		}
	})
}

func TestAnUnknownCauseIsDamageAndNoDifference(t *testing.T) {
	agent := newShop().Agent
	text := strings.Replace(textOf(t, record(t, agent)), `"replied",`, `"replied", "causes": [{"kind": "fate"}],`, 1)
	rec, err := replay.Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	_, err = replay.Run(t.Context(), agent, rec)
	if !errors.Is(err, journal.ErrDamaged) || !strings.Contains(err.Error(), `"fate"`) {
		t.Error(err)
	}
}
