package web_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/cmd/errand/internal/web"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/telemetry"
)

// randomAgent returns a tree whose models delegate, call tools, fail and answer at random.
func randomAgent(seed uint64) *errand.Agent {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	draw := func(n int) int {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(n)
	}
	tool := func(name string, err error) errand.Tool {
		return errand.NewTool(name, "", func(context.Context, struct{}) (string, error) { return "ok", err })
	}
	pay := tool("pay", nil)
	pay.Approval = true
	usage := et.Give(chat.Reply{Usage: chat.Usage{InputTokens: 10, OutputTokens: 1}})
	steps := []chat.Model{
		et.Delegate("sub", "work"), et.Delegate("sub", "work"), et.Background("sub", "work"), et.Call("nest", nil),
		et.Call("fine", nil), et.Call("refuse", nil), et.Call("crash", nil), et.Call("pay", nil),
	}
	model := et.Then(func(*chat.Request) chat.Model {
		time.Sleep(time.Duration(draw(1000)) * time.Millisecond)
		switch n := draw(20); {
		case n < 8:
			return et.Together(et.Say("done"), usage)
		case n < 11:
			return et.Status([]int{503, 503, 400, 401}[draw(4)])
		}
		return et.Together(steps[draw(len(steps))], steps[draw(len(steps))], usage)
	})
	tools := []errand.Tool{tool("fine", nil), tool("refuse", errand.Fail("no")), tool("crash", errors.New("broken")), pay}
	nest := errand.NewTool("nest", "", func(ctx context.Context, _ struct{}) (string, error) {
		res, err := (&errand.Agent{Name: "inner", Model: model, Tools: tools}).Run(ctx, "work")
		return res.Output, err
	})
	nest.Idempotent = true
	all := append(slices.Clone(tools), nest)
	sub := &errand.Agent{
		Name: "sub", Tools: all, Subagents: []errand.Subagent{{Agent: &errand.Agent{Name: "sub", Tools: tools}}},
	}
	return &errand.Agent{
		Name: "lead", Model: model, Tools: all, Subagents: []errand.Subagent{{Agent: sub}},
		Budget: errand.Budget{Limits: errand.Limits{Requests: 3 + draw(30)}},
	}
}

// A reading is what one view says of a run's subagents, a line for each.
type reading []string

// add notes a task. The protocols and traces have one status for all that have not ended.
func (r *reading) add(path, status string) {
	if !slices.Contains([]string{"completed", "failed", "cancelled"}, status) {
		status = "unfinished"
	}
	if strings.Contains(path, "/") {
		*r = append(*r, path+" "+status)
	}
}

// decodeLines decodes each event of a stream.
func decodeLines[T any](t *testing.T, stream string) (events []T) {
	for line := range strings.Lines(stream) {
		if data, ok := strings.CutPrefix(line, "data: {"); ok {
			events = append(events, *new(T))
			if err := json.Unmarshal([]byte("{"+data), &events[len(events)-1]); err != nil {
				t.Fatal(err)
			}
		}
	}
	return events
}

func readAGUI(t *testing.T, stream string) (r reading) {
	paths, statuses := map[string]string{"": "lead"}, map[string]string{}
	for _, e := range decodeLines[struct {
		Type, Name, Code, SubagentRunID, ParentSubagentRunID string
		Outcome                                              struct{ Type string }
	}](t, stream) {
		switch id := e.SubagentRunID; {
		case e.Type == "SUBAGENT_STARTED":
			paths[id] = paths[e.ParentSubagentRunID] + "/" + e.Name
		case e.Type == "SUBAGENT_ERROR":
			statuses[id] = e.Code
		case e.Type == "SUBAGENT_FINISHED" && e.Outcome.Type == "success":
			statuses[id] = "completed"
		}
	}
	for id, path := range paths {
		r.add(path, statuses[id])
	}
	return r
}

func readVercel(t *testing.T, body string) (r reading) {
	var messages []struct {
		Parts []struct {
			Type string
			Data struct{ Path, Status string }
		}
	}
	if err := json.Unmarshal([]byte(body), &messages); err != nil {
		t.Fatal(err)
	}
	for _, m := range messages {
		for _, p := range m.Parts {
			if p.Type == "data-subagent" {
				r.add(p.Data.Path, p.Data.Status)
			}
		}
	}
	return r
}

type drawnRun struct {
	Usage chat.Usage
	Rows  []struct {
		Task, Status string
		Usage        chat.Usage
	}
}

func readPage(t *testing.T, s *web.Server, run string) (drawn drawnRun) {
	if err := json.Unmarshal([]byte(call(t, s, 200, "GET /api/run?run="+run, "")), &drawn); err != nil {
		t.Fatal(err)
	}
	return drawn
}

func readTrace(spans []sdk.ReadOnlySpan) (r reading) {
	for _, span := range spans {
		attributes := attribute.NewSet(span.Attributes()...)
		path, _ := attributes.Value("errand.agent.path")
		status, _ := attributes.Value("errand.task.status")
		if strings.HasPrefix(span.Name(), "invoke_agent") {
			r.add(path.AsString(), status.AsString())
		}
	}
	return r
}

var terminalTask = regexp.MustCompile(`(?m) (?:work|go)  (\w+).*\(task (\w+), (\d+) request`)

// Turns take over whatever waits, and it is then approved. Each task and token must be shown once.
func TestViewsAgreeAcrossTurnsThatTakeCallsOver(t *testing.T) {
	tookOver := 0
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			spans := tracetest.NewSpanRecorder()
			runner := &errand.Runner{
				Agent: randomAgent(seed), Store: new(journal.Memory), Logger: slog.New(slog.DiscardHandler),
				Tracer: &telemetry.Tracer{TracerProvider: sdk.NewTracerProvider(sdk.WithSpanProcessor(spans))},
			}
			s := web.New(web.Config{Runner: runner, Token: token})
			defer s.Shutdown(t.Context()) //nolint:errcheck // its runs are over
			var runs []journal.Summary
			for turn := 0; turn < 3 && (turn == 0 || len(runs[0].Pending) > 0); turn++ {
				call(t, s, 200, "POST /agui", fmt.Sprintf(
					`{"threadId":"t","forwardedProps":{"keepWaiting":true},
					"messages":[{"id":"%d","role":"user","content":"go"}]}`, turn))
				runs, _ = runner.Store.List(t.Context(), journal.Filter{})
			}
			if len(runs) == 1 {
				return
			}
			tookOver++
			for _, p := range runs[0].Pending {
				_, _ = runner.Resume(t.Context(), runs[len(runs)-1].Run, errand.Approve(p.ID)) // it ends in any way
			}

			reloaded := call(t, s, 200, "POST /agui", `{"threadId":"t"}`) // which resumes a run that was stopped
			var want reading
			listed, tokens := map[string]bool{}, 0
			for _, summary := range runs {
				run, _ := runner.Attach(t.Context(), summary.Run)
				res, _ := run.Snapshot(t.Context())
				tokens += res.Usage.InputTokens
				for _, task := range res.Tasks {
					if !listed[task.ID] {
						want.add(task.Path, string(task.Status))
					}
					listed[task.ID] = true
				}
				if got := readPage(t, s, run.ID).Usage; got != res.Usage {
					t.Errorf("seed %d: the page has %+v, and the result %+v", seed, got, res.Usage)
				}
			}
			for _, span := range spans.Ended() {
				attributes := attribute.NewSet(span.Attributes()...)
				spent, _ := attributes.Value("gen_ai.usage.input_tokens")
				tokens -= int(spent.AsInt64())
			}
			open := slices.ContainsFunc(spans.Started(), func(span sdk.ReadWriteSpan) bool {
				return span.EndTime().IsZero() && span.Name() != "invoke_agent" // that of a refused resume is never sent
			})
			if tokens != 0 || open {
				t.Errorf("seed %d: the trace is off by %d tokens, or has an open span", seed, tokens)
			}
			slices.Sort(want)
			for view, got := range map[string]reading{
				"AG-UI":  readAGUI(t, reloaded),
				"Vercel": readVercel(t, call(t, s, 200, "GET /vercel/t/messages", "")),
			} {
				if slices.Sort(got); !slices.Equal(got, want) {
					t.Errorf("seed %d: %s has\n%q, and the results\n%q", seed, view, got, want)
				}
			}
		})
	}
	if tookOver < 20 {
		t.Errorf("only %d conversations took calls over", tookOver)
	}
}

func TestEveryViewAgreesWithTheResult(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			spans := tracetest.NewSpanRecorder()
			runner := &errand.Runner{
				Agent: randomAgent(seed), Store: new(journal.Memory), Logger: slog.New(slog.DiscardHandler),
				Tracer: &telemetry.Tracer{TracerProvider: sdk.NewTracerProvider(sdk.WithSpanProcessor(spans))},
			}
			s := web.New(web.Config{Runner: runner, Token: token})
			defer s.Shutdown(t.Context()) //nolint:errcheck // its one run is over
			stream := call(t, s, 200, "POST /agui",
				`{"threadId":"t","runId":"r","messages":[{"id":"m","role":"user","content":"go"}]}`)
			runs, _ := runner.Store.List(t.Context(), journal.Filter{})
			run, err := runner.Attach(t.Context(), runs[0].Run)
			if err != nil {
				t.Fatal(err)
			}
			res, _ := run.Snapshot(t.Context())
			same := func(view string, got, want []string) {
				if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
					t.Errorf("seed %d, %s: %s has\n%q, and the result\n%q", seed, res.Status, view, got, want)
				}
			}

			var coarse reading
			var exact, terminal, page []string
			for _, task := range res.Tasks {
				coarse.add(task.Path, string(task.Status))
				exact = append(exact, fmt.Sprint(task.ID, " ", task.Status, " ", task.Usage.Requests))
				seen[fmt.Sprint(task.Status, " ", res.Resumable)] = true
			}
			same("AG-UI", readAGUI(t, stream), coarse)
			same("Vercel", readVercel(t, call(t, s, 200, "GET /vercel/t/messages", "")), coarse)
			same("the trace", readTrace(spans.Ended()), coarse)

			var drawn view.Tree
			for e, err := range run.Events(t.Context(), 0) {
				if err := cmp.Or(err, drawn.Apply(&e)); err != nil {
					t.Fatal(err)
				}
			}
			for _, match := range terminalTask.FindAllStringSubmatch(drawn.Whole(nil), -1)[1:] {
				terminal = append(terminal, match[2]+" "+match[1]+" "+match[3])
			}
			same("the terminal", terminal, exact)

			update := readPage(t, s, run.ID)
			for _, row := range update.Rows[1:] {
				if row.Task != "" {
					page = append(page, fmt.Sprint(row.Task, " ", row.Status, " ", row.Usage.Requests))
				}
			}
			same("the page", page, exact)
			same("the page's usage", []string{fmt.Sprint(update.Usage)}, []string{fmt.Sprint(res.Usage)})
		})
	}
	for _, kind := range []string{"completed false", "failed false", "cancelled false", "failed true", "deferred true"} {
		if !seen[kind] {
			t.Errorf("no run had a task whose status and resumability are %s", kind)
		}
	}
}
