package errand_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// A pool is an engine that is written with the API alone. Its first worker is stopped after a second.
type pool struct {
	worker *errand.Worker
	busy   atomic.Int32
	mu     sync.Mutex
	shown  []string
}

func (p *pool) Has(context.Context, string, string) (bool, error) { return p.busy.Load() > 0, nil }

func (p *pool) Add(_ context.Context, _, run string) error {
	p.busy.Add(1)
	go func() {
		defer p.busy.Add(-1)
		first, stop := context.WithTimeout(context.Background(), time.Second)
		defer stop()
		if must(p.worker.Work(first, run, p.show)).Status == journal.Running {
			time.Sleep(time.Minute)
			must(p.worker.Work(context.Background(), run, p.show))
		}
	}()
	return nil
}

func (p *pool) show(_ context.Context, step errand.Step) (func(string, bool), error) {
	return func(outcome string, _ bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.shown = append(p.shown, step.Title+" "+outcome)
	}, nil
}

func TestAnEngineNeedsOnlyTheAPI(t *testing.T) {
	bubble(t, func(t *testing.T) {
		pay, slow := gated("pay"), sleeping("slow", 3*time.Second)
		r := durable(agent("a", et.Script(call("slow"), call("pay"), et.Say("done"), echo), slow, pay))
		engine := &pool{worker: must(errand.NewWorker(t.Context(), r))}
		client := &errand.Runner{Agent: &errand.Agent{Name: "a"}, Store: r.Store, Engine: engine}
		waiting := suspended(t)(client.Run(t.Context(), errand.Input{ID: "r", Conversation: "c", Prompt: "one"}))
		completed(t)(client.Resume(t.Context(), "r", errand.Approve(waiting.Pending[0].ID)))
		equal(t, turn(t, client, "c", "two").Output, "one two")
		pay.ran(t, 1)
		slow.ran(t, 1)
		synctest.Wait()
		has(t, strings.Join(engine.shown, ", "),
			"a: slow success, a: model request success, a: pay needs approval, a: pay success")

		var kinds []string
		for _, e := range must(r.Store.Events(t.Context(), "r", 0)) {
			if kind, ofRun := strings.CutPrefix(string(e.Kind), "run_"); ofRun {
				kinds = append(kinds, kind)
			}
		}
		equal(t, strings.Join(kinds, " "), "started resumed stopping queued resumed ended queued resumed ended")

		_, err := (&errand.Runner{Agent: client.Agent, Engine: engine}).Run(t.Context(), begin)
		has(t, as[*errand.ConfigError](t, err).Error(), "needs a Store")
	})
}
