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
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

func TestSimulatedPlansReplayToTheSameResult(t *testing.T) {
	seen := map[string]int{}
	for seed := range untilVaried(t, *worlds/20, seen, "task_reopened") {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(seed, 100*time.Millisecond)
				w.plan()
				run := w.converse(t, 1)[0]
				w.replaysTheSame(t, run, seen)
				if again, err := w.runner().ReopenFailed(t.Context(), run); err == nil {
					w.finish(t, again, false)
					w.replaysTheSame(t, run, seen)
				}
			})
		})
	}
}

// A digest is a plan that has an agent read each word, and mails what it said.
type digest struct {
	prefix, instructions string
	mailed               []string
	replaying            bool
}

func (d *digest) agent() *errand.Agent {
	plan := errand.NewPlan("digest", func(ctx context.Context, words string) (string, error) {
		d.replaying = errand.CallFrom(ctx).Replay
		reader := &errand.Agent{Name: "reader", Instructions: d.instructions}
		items, err := errand.Map(
			ctx,
			"word",
			strings.Fields(words+" on"),
			1,
			func(ctx context.Context, word string) (string, error) {
				return errand.CallAgent[string](ctx, reader, d.prefix+word)
			},
		)
		if err != nil {
			return "", err
		}
		return errand.Do(ctx, "mail", items[0].Value+items[1].Value, func(_ context.Context, text string) (string, error) {
			d.mailed = append(d.mailed, text)
			return "mailed " + text, nil
		})
	})
	plan.Model = et.Script(
		et.Then(func(req *chat.Request) chat.Model { return et.Say("<" + req.Messages[0].Text() + ">") }),
	)
	return plan
}

func TestAPlansFunctionRunsInAReplayAndItsChangesAreCaught(t *testing.T) {
	rec := record(t, new(digest).agent())
	d := new(digest)
	agent := d.agent()
	report, err := replay.Run(t.Context(), agent, rec)
	if err != nil || report.Difference != nil || report.Output != "mailed <go><on>" || !d.replaying || d.mailed != nil ||
		len(agent.Model.(*et.Model).Requests()) > 0 {
		t.Fatalf("%v: %+v, with %+v", err, report, d)
	}
	synctest.Test(t, func(t *testing.T) {
		if d := differenceOf(t, (&digest{instructions: "Read."}).agent(), rec); d == nil ||
			d.Step != stepOf(rec, journal.Requested, 0) ||
			d.Agent != "digest/word/reader" ||
			!strings.Contains(d.Diff, "+Read.") {
			t.Error(d)
		}
		if d := differenceOf(t, (&digest{prefix: "do "}).agent(), rec); d == nil ||
			d.Step != stepOf(rec, journal.CallStarted, 1) ||
			d.Agent != "digest/word" ||
			!strings.Contains(d.Diff, "-go\n+do go") {
			t.Error(d)
		}
		lazy := errand.NewPlan("digest", func(context.Context, string) (string, error) { return "mailed <go><on>", nil })
		if d := differenceOf(t, lazy, rec); d == nil || !strings.Contains(d.Diff, "-task started") {
			t.Error(d)
		}
	})
	if report := live(t, agent, rec, nil); !report.Same() || d.mailed != nil || report.Live.Usage.Requests != 2 {
		t.Errorf("%+v, with %+v", report, d)
	}
}

func TestAPlanIsDrilledAndForked(t *testing.T) {
	d := new(digest)
	runner := &errand.Runner{Agent: d.agent(), Store: new(journal.Memory)}
	res, _ := runner.Run(t.Context(), errand.Input{Prompt: "go"})
	rec := export(t, runner.Store, res.Run)
	findings, err := replay.Drill(t.Context(), runner.Agent, rec)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range findings {
		got = append(got, fmt.Sprintf("%s %s, %s: %s %s, %s", f.Agent, f.Tool, f.Fault, f.HeardBy, f.Listener, f.Run))
	}
	for _, want := range []string{
		"digest/word/reader , rate limit: nobody , goes on", "digest/word/reader , process death: nobody , goes on",
		"digest/word/reader , rejected key: caller , stops", "digest/word/reader , outage: function digest/word, unknown",
		"digest do, tool error: function digest, unknown", "digest do, process death: person , suspends",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, strings.Join(got, "\n"))
		}
	}

	fork, err := replay.Fork(t.Context(), runner, res.Run, stepOf(rec, journal.Requested, 1), nil)
	if err != nil {
		t.Fatal(err)
	}
	if res, _ := fork.Wait(); len(res.Pending) != 1 || res.Pending[0].Tool != "do" || len(d.mailed) != 1 ||
		res.Usage.Requests != 2 {
		t.Errorf("%+v, with %+v", res, d)
	}
}

func TestAPlanReplaysWithStepsThatWereCalledOffOrHadDoneTheirWork(t *testing.T) {
	noop := func(context.Context, int) (int, error) { return 0, nil }
	plan := errand.NewPlan("plan", func(ctx context.Context, _ string) (int, error) {
		ended, cancel := context.WithCancel(ctx)
		cancel()
		_, _ = errand.Do(ended, "never", 0, noop)
		return errand.Do(ctx, "audited", 0, noop)
	})
	plan.Hooks.AfterTool = func(context.Context, *errand.Call, *errand.Content) error { return errors.New("down") }
	runner := &errand.Runner{Agent: plan, Store: new(journal.Memory)}
	res, _ := runner.Run(t.Context(), errand.Input{Prompt: "go"})
	res, _ = runner.ResumeFailed(t.Context(), res.Run)
	if len(res.Pending) != 1 {
		t.Fatalf("it waits for %v", res.Pending)
	}
	if d := differenceOf(t, plan, export(t, runner.Store, res.Run)); d != nil {
		t.Error(d)
	}
}
