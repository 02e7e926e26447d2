//go:build integration

package conformance_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/engine/temporal"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

var record = flag.String("record", "", "a file for the history of a workflow, to replay in package temporal")

const subagents = 500

func init() {
	backends["temporal"] = &backend{
		place: newSchema, open: openPostgres, serve: serveTemporal, shown: shownByTemporal,
		connect: func(r *rig, runner *errand.Runner) *errand.Runner {
			return temporal.NewRunner(temporalClient(r), r.ID, runner)
		},
		cancel: func(r *rig) { r.must(temporalClient(r).CancelWorkflow(r.ctx, "errand:"+r.ID, "")) },
	}
	own := func(name string, agent func(ledger) *errand.Agent) {
		scenarios[name] = scenario{needs: itsOwnTest, agent: agent}
	}
	own("wide", func(l ledger) *errand.Agent {
		pay := errand.NewTool("pay", "", func(ctx context.Context, _ struct{ To string }) (string, error) {
			l.write("paid", errand.CallFrom(ctx).Task)
			l.note("pay")
			return "", nil
		})
		payOwn := et.Then(func(req *chat.Request) chat.Model {
			return et.Call("pay", struct{ To string }{req.Messages[0].Text()})
		})
		return &errand.Agent{
			Model: et.Script(fanOut(subagents), done), Budget: errand.Budget{Limits: errand.Limits{Requests: errand.None}},
			Subagents: []errand.Subagent{
				{Agent: &errand.Agent{Name: "sub", Model: l.model("request", payOwn, done), Tools: tools(pay)}},
			},
		}
	})
	own("large", func(ledger) *errand.Agent {
		read := errand.NewTool("read", "", func(context.Context, struct{}) (string, error) {
			return strings.Repeat("x", 3<<20), nil
		})
		return &errand.Agent{Tools: tools(read), MaxResultBytes: errand.None, MaxTurnBytes: errand.None,
			Model: et.Script(call("read"), call("read"),
				et.Then(func(req *chat.Request) chat.Model {
					if size := len(req.Messages[2].Results()[0].Text) + len(req.Messages[4].Results()[0].Text); size != 6<<20 {
						return et.Say(fmt.Sprint("only ", size))
					}
					return done
				}))}
	})
	own("long", func(l ledger) *errand.Agent {
		return &errand.Agent{
			Tools: tools(l.tool("pay", nil)),
			Model: l.model("request", append(slices.Repeat([]chat.Model{call("pay")}, 8), done)...),
		}
	})
	own("adopted", func(l ledger) *errand.Agent {
		// "outer" is local, and so notes the owner. "pay" is retried until it is on the other worker, and "hang"
		// until it is not.
		elsewhere := func(ctx context.Context, _ int) error {
			if fmt.Sprint(os.Getpid()) == l.lines("outer")[0] {
				return errand.Transient(errors.New("not here"))
			}
			l.note("paying")
			return l.wait(ctx, "killed")
		}
		return &errand.Agent{
			Model:   et.Script(call("outer"), et.Together(call("pay"), call("hang")), done),
			Backoff: errand.Backoff{Retries: 1000, MaxDelay: 1},
			Tools: tools(l.tool("outer", func(ctx context.Context, _ int) error { return l.wait(ctx, "spawned") }),
				l.tool("pay", elsewhere),
				idempotent(l.tool("hang", func(ctx context.Context, _ int) error {
					if fmt.Sprint(os.Getpid()) == l.lines("outer")[0] {
						return l.hangsOnce(ctx, 1)
					} else if l.count("killed") == 0 {
						return errand.Transient(errors.New("not here"))
					}
					return nil
				}))),
		}
	})
	own("unlisted", func(l ledger) *errand.Agent {
		return &errand.Agent{Model: et.Script(call("nests"), done),
			Tools: tools(l.tool("nests", func(ctx context.Context, _ int) error {
				_, err := (&errand.Agent{Model: l.model("inner", done)}).Run(ctx, "go")
				return err
			}))}
	})
}

func dialTemporal(runner *errand.Runner) (client.Client, error) {
	return client.Dial(client.Options{
		HostPort: os.Getenv("ERRAND_TEST_TEMPORAL"), Logger: log.NewStructuredLogger(runner.Logger),
	})
}

func temporalClient(r *rig) client.Client {
	server(r, "TEMPORAL")
	c, err := dialTemporal(r.client)
	r.must(err)
	r.Cleanup(c.Close)
	return c
}

func serveTemporal(ctx context.Context, s setup, runner *errand.Runner) error {
	c, err := dialTemporal(runner)
	if err != nil {
		return err
	}
	defer c.Close()
	options := &temporal.Options{Local: []string{"outer"}}
	if s.Scenario == "long" {
		options.StepsPerWorkflow = 5
	}
	if s.Scenario == "slow inbox" {
		runner.Store = slowInbox{runner.Store, s.Ledger}
	}
	w := worker.New(c, s.ID, temporal.WorkerOptions())
	if err := temporal.Register(ctx, w, c, runner, options); err != nil {
		return err
	}
	if err := w.Start(); err != nil {
		return err
	}
	<-ctx.Done()
	w.Stop()
	return nil
}

// lastHistory returns that of the run's newest workflow, once it has ended.
func lastHistory(r *rig) *history.History {
	r.until("the workflow has ended", func() bool { return !r.inHand() })
	h := new(history.History)
	for events := temporalClient(r).GetWorkflowHistory(r.ctx, "errand:"+r.ID, "", false,
		enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		e, err := events.Next()
		r.must(err)
		h.Events = append(h.Events, e)
	}
	return h
}

func shownByTemporal(r *rig) (titles []string) {
	for _, e := range lastHistory(r).Events {
		var title string
		if summary := e.GetUserMetadata().GetSummary(); summary != nil {
			r.must(converter.GetDefaultDataConverter().FromPayload(summary, &title))
			titles = append(titles, title)
		}
	}
	return titles
}

func TestIntegrationTemporalFinishesManySubagentsThoughAWorkerIsKilled(t *testing.T) {
	r := newRig(t, "temporal", "wide")
	run := r.start()
	r.await("request") // so the first worker owns the run
	r.spawn()
	r.until("both workers have run tools", func() bool {
		return r.Ledger.count("pay") > 100 && len(slices.Compact(slices.Sorted(slices.Values(r.Ledger.lines("pay"))))) == 2
	})
	r.signal(0, syscall.SIGKILL)
	res, err := run.Wait()
	r.completed(res, err, slices.Repeat([]chat.Outcome{chat.Success}, subagents)...)
	paid := map[string]int{}
	for _, task := range r.Ledger.lines("paid") {
		paid[task]++
	}
	for _, task := range res.Tasks {
		if outcome := task.Messages[2].Results()[0].Outcome; paid[task.ID] > 1 ||
			paid[task.ID] == 0 && outcome != chat.Interrupted {
			t.Errorf("task %s paid %d times, and was told %s", task.ID, paid[task.ID], outcome)
		}
	}
	if want := 2*subagents + 2; res.Usage.Requests != want {
		t.Errorf("%d requests were counted; want %d", res.Usage.Requests, want)
	}
}

func TestIntegrationTemporalKeepsAToolThatOutlivesTheOwner(t *testing.T) {
	t.Parallel()
	r := newRig(t, "temporal", "adopted")
	run := r.start()
	r.await("outer")
	r.spawn()
	r.Ledger.note("spawned")
	r.await("paying")
	r.await("hanging")
	r.signal(0, syscall.SIGKILL)
	r.Ledger.note("killed")
	res, err := run.Wait()
	r.completed(res, err, chat.Success, chat.Success, chat.Success)
	r.ran(map[string]int{"paying": 1})
	if *record != "" {
		data, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(lastHistory(r))
		r.must(errors.Join(err, os.WriteFile(*record, data, 0o600)))
	}
}

func TestIntegrationTemporalPassesLargeContentByReference(t *testing.T) {
	t.Parallel()
	r := newRig(t, "temporal", "large")
	res, err := r.start().Wait()
	r.completed(res, err, chat.Success, chat.Success)
	if size := lastHistory(r).Size(); size > 50_000 {
		t.Errorf("the workflow's history has %d bytes", size)
	}
}

func TestIntegrationTemporalContinuesAsNew(t *testing.T) {
	t.Parallel()
	r := newRig(t, "temporal", "long")
	run := r.start()
	for e, err := range run.Events(r.ctx, 0) {
		r.must(err)
		if e.Kind == journal.RunEnded && e.Status != journal.Completed {
			t.Errorf("the run ended as %s on the way", e.Status)
		}
	}
	res, err := run.Wait()
	r.completed(res, err, slices.Repeat([]chat.Outcome{chat.Success}, 8)...)
	r.ran(map[string]int{"pay": 8, "request": 9})
	if lastHistory(r).Events[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId() == "" {
		t.Error("the workflow did not continue as new")
	}
}

func TestIntegrationTemporalRefusesNestingInAnActivity(t *testing.T) {
	t.Parallel()
	r := newRig(t, "temporal", "unlisted")
	_, err := r.start().Wait()
	if _, ok := errors.AsType[*errand.ConfigError](err); !ok || !strings.Contains(err.Error(), "Options.Local") {
		t.Errorf("got %v; want a setup error that names the option", err)
	}
	r.ran(map[string]int{"inner": 0})
}

func TestIntegrationTemporalTellsTheClientOfATerminatedWorkflow(t *testing.T) {
	t.Parallel()
	r := newRig(t, "temporal", "a cancellation reaches a running tool")
	run := r.start()
	r.await("hanging")
	r.must(temporalClient(r).TerminateWorkflow(r.ctx, "errand:"+r.ID, "", ""))
	if _, err := run.Wait(); !errors.Is(err, errand.ErrLeft) {
		t.Fatalf("got %v; want the run left", err)
	}
	res, err := r.client.Resume(r.ctx, r.ID)
	r.completed(res, err, chat.Interrupted)
	r.ran(map[string]int{"slow": 1})
}
