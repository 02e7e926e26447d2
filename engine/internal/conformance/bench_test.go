//go:build integration

package conformance_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// thinking is how long a slow model takes: enough that no engine's limit on its rate of steps is met.
const thinking = 400 * time.Millisecond

// The agent makes a request for each byte of its prompt, with a tool call between them.
// Neither takes time, unless the bytes are dots, which make the model slow.
func init() {
	scenarios["steps"] = scenario{needs: itsOwnTest, agent: func(ledger) *errand.Agent {
		nothing := errand.NewTool("nothing", "", func(context.Context, struct{}) (string, error) { return "", nil })
		return &errand.Agent{Tools: tools(nothing), Limits: errand.Limits{Requests: errand.None},
			Model: et.Then(func(req *chat.Request) chat.Model {
				prompt := req.Messages[0].Text()
				if prompt[0] == '.' {
					time.Sleep(thinking)
				}
				if len(req.Messages) > 2*len(prompt)-2 {
					return done
				}
				return call("nothing")
			})}
	}}
}

// BenchmarkBackend times runs of one request as their caller sees them, and the steps of longer runs as their
// journal does.
func BenchmarkBackend(b *testing.B) {
	for _, name := range []string{"memory", "sqlite", "postgres", "dbos", "temporal", "temporal+worker", "prefect"} {
		b.Run(name, func(b *testing.B) {
			backend, second := strings.CutSuffix(name, "+worker")
			r := newRig(b, backend, "steps")
			if second {
				r.spawn()
			}
			r.request(b, "x") // a worker has started
			if backend == "temporal" {
				b.Run("SlowModel", func(b *testing.B) { r.benchmarkSteps(b, "...........") })
			}
			for _, runs := range []int{1, 10} {
				b.Run(fmt.Sprint("RunsAtOnce=", runs), func(b *testing.B) { r.benchmarkRuns(b, runs) })
			}
			for _, steps := range []int{11, 101} {
				b.Run(fmt.Sprint("Steps=", steps), func(b *testing.B) { r.benchmarkSteps(b, strings.Repeat("x", (steps+1)/2)) })
			}
		})
	}
}

// request makes a run, and returns its id.
func (r *rig) request(b *testing.B, prompt string) string {
	res, err := r.client.Run(r.ctx, errand.Input{Prompt: prompt})
	if err != nil || res.Usage.Requests != len(prompt) {
		b.Error(res.Usage, err)
	}
	return res.Run
}

func (r *rig) benchmarkRuns(b *testing.B, atOnce int) {
	for b.Loop() {
		var runs sync.WaitGroup
		for range atOnce {
			runs.Go(func() { r.request(b, "x") })
		}
		runs.Wait()
	}
}

func (r *rig) benchmarkSteps(b *testing.B, prompt string) {
	var spent time.Duration
	for b.Loop() {
		events, err := r.client.Store.Events(r.ctx, r.request(b, prompt), 0)
		if err != nil {
			b.Fatal(err)
		}
		first := events[slices.IndexFunc(events, func(e journal.Event) bool { return e.Kind == journal.Requested })]
		spent += events[len(events)-1].Time.Sub(first.Time) - time.Duration(strings.Count(prompt, "."))*thinking
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(spent.Seconds()*1000/float64(b.N*(2*len(prompt)-1)), "ms/step")
}
