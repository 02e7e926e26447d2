package telemetry_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/telemetry"
)

type bench struct {
	*errand.Runner
	t       *testing.T
	tracer  *telemetry.Tracer
	spans   *tracetest.SpanRecorder
	metrics *metric.ManualReader
}

func newBench(t *testing.T, agent *errand.Agent) *bench {
	agent.Name, agent.Backoff = "lead", errand.Backoff{Delay: time.Microsecond}
	b := &bench{t: t, spans: tracetest.NewSpanRecorder(), metrics: metric.NewManualReader()}
	b.tracer = &telemetry.Tracer{
		TracerProvider: sdk.NewTracerProvider(sdk.WithSpanProcessor(b.spans)),
		MeterProvider:  metric.NewMeterProvider(metric.WithReader(b.metrics)),
	}
	b.Runner = &errand.Runner{
		Agent: agent, Tracer: b.tracer, Store: new(journal.Memory), Logger: slog.New(slog.DiscardHandler),
	}
	return b
}

func (b *bench) run() *errand.Result {
	res, _ := b.Run(b.t.Context(), errand.Input{Prompt: "secret prompt"})
	return res
}

func attr(s sdk.ReadOnlySpan, key attribute.Key) string {
	set := attribute.NewSet(s.Attributes()...)
	if v, ok := set.Value(key); ok {
		return v.String()
	}
	return ""
}

// want compares the spans since the last call with a tree that has each one's name, outcome and error.
func (b *bench) want(tree string) []sdk.ReadOnlySpan {
	b.t.Helper()
	started, ended := b.spans.Started(), b.spans.Ended()
	b.spans.Reset()
	if len(started) != len(ended) {
		b.t.Errorf("%d spans started and %d ended", len(started), len(ended))
	}
	var got strings.Builder
	var draw func(parent trace.SpanID, indent string)
	draw = func(parent trace.SpanID, indent string) {
		for _, s := range started {
			if s.Parent().SpanID() == parent {
				line := []string{s.Name(), attr(s, "errand.tool.outcome"), attr(s, "errand.task.status")}
				if s.Status().Code == codes.Error {
					line = append(line, "ERROR", attr(s, "error.type"))
				}
				fmt.Fprintf(&got, "\n%s%s", indent, strings.Join(strings.Fields(strings.Join(line, " ")), " "))
				draw(s.SpanContext().SpanID(), indent+"  ")
			}
		}
	}
	draw(trace.SpanID{}, "")
	if got.String() != tree {
		b.t.Errorf("got:%s\nwant:%s", &got, tree)
	}
	return ended
}

func tool(name string, err error) errand.Tool {
	return errand.NewTool(name, name, func(context.Context, struct{}) (string, error) { return "secret result", err })
}

func call(name string) chat.Model { return errandtest.Call(name, "{}") }

var done = errandtest.Say("secret answer")

func delegating(sub errand.Subagent) *errand.Agent {
	sub.Agent.Name = "helper"
	return &errand.Agent{
		Model: errandtest.Script(errandtest.Delegate("helper", "secret task"), done), Subagents: []errand.Subagent{sub},
	}
}

func TestSpansNestAcrossSubagentsAndToolsRunInsideTheirs(t *testing.T) {
	inside := func(ctx context.Context, name string) {
		_, span := trace.SpanFromContext(ctx).TracerProvider().Tracer("test").Start(ctx, name)
		span.End()
	}
	query := errand.NewTool("query", "Queries", func(ctx context.Context, _ struct{}) (string, error) {
		inside(ctx, "SELECT")
		return "", nil
	})
	post := chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		inside(ctx, "POST")
		return done.Reply(ctx, req)
	})
	b := newBench(t, delegating(errand.Subagent{Agent: &errand.Agent{
		Tools: []errand.Tool{query, tool("fetch", errand.Fail("down"))},
		Model: errandtest.Script(errandtest.InOrder(errandtest.Status(429), call("query")), call("fetch"), call("unknown"),
			post),
	}}))
	b.run()
	b.want(`
invoke_agent lead completed
  chat script
  execute_tool task success
    invoke_agent helper completed
      chat script ERROR model
      chat script
      execute_tool query success
        SELECT
      chat script
      execute_tool fetch failed ERROR tool
      chat script
      execute_tool unknown failed ERROR tool
      chat script
        POST
  chat script`)
}

func TestAFailureBehindOnFailureStillShows(t *testing.T) {
	b := newBench(t, delegating(errand.Subagent{
		OnFailure: "Do without.", Agent: &errand.Agent{Model: errandtest.Script(errandtest.Status(400))},
	}))
	b.run()
	b.want(`
invoke_agent lead completed
  chat script
  execute_tool task failed ERROR model
    invoke_agent helper failed ERROR model
      chat script ERROR model
  chat script`)
}

func TestParkedAndDeniedCallsAreNoErrorsAndAResumedRunLinksBack(t *testing.T) {
	pay := tool("pay", nil)
	pay.Approval = true
	b := newBench(t, delegating(errand.Subagent{
		Agent: &errand.Agent{Tools: []errand.Tool{pay}, Model: errandtest.Script(call("pay"), call("pay"), done)},
	}))
	res := b.run()
	root := func(spans []sdk.ReadOnlySpan) sdk.ReadOnlySpan {
		return spans[slices.IndexFunc(spans, func(s sdk.ReadOnlySpan) bool { return !s.Parent().IsValid() })]
	}
	earlier := root(b.want(`
invoke_agent lead suspended
  chat script
  execute_tool task suspended
    invoke_agent helper suspended
      chat script
      execute_tool pay pending_approval`))

	for _, step := range []struct {
		decision errand.Decision
		tree     string
	}{{errand.Deny("", "no"), `
invoke_agent lead suspended
  execute_tool task suspended
    invoke_agent helper suspended
      execute_tool pay denied
      chat script
      execute_tool pay pending_approval`}, {errand.Approve(""), `
invoke_agent lead completed
  execute_tool task success
    invoke_agent helper completed
      execute_tool pay success
      chat script
  chat script`}} {
		step.decision.ID, step.decision.By = res.Pending[0].ID, "the test"
		res, _ = b.Resume(t.Context(), res.Run, step.decision)
		spans := b.want(step.tree)
		links := root(spans).Links()
		if len(links) != 1 || links[0].SpanContext.SpanID() != earlier.SpanContext().SpanID() ||
			links[0].SpanContext.TraceID() != earlier.SpanContext().TraceID() {
			t.Errorf("links: %v", links)
		}
		earlier = root(spans)
		if attr(spans[0], "errand.decision.by") != "the test" {
			t.Errorf("%s has %v", spans[0].Name(), spans[0].Attributes())
		}
	}
}

func TestAnAgentRunByHandIsInsideItsTool(t *testing.T) {
	inner := &errand.Agent{Name: "inner", Model: done}
	consult := errand.NewTool("consult", "Consults", func(ctx context.Context, _ struct{}) (string, error) {
		res, err := inner.Run(ctx, "think")
		return res.Output, err
	})
	b := newBench(t, &errand.Agent{Tools: []errand.Tool{consult}, Model: errandtest.Script(call("consult"), done)})
	b.run()
	b.want(`
invoke_agent lead completed
  chat script
  execute_tool consult success
    invoke_agent inner completed
      chat
  chat script`)
}

func TestAStopIsAnErrorAndACancellationIsNot(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelling := errandtest.Then(func(*chat.Request) chat.Model { cancel(); return errandtest.Hang() })
	b := newBench(t, delegating(errand.Subagent{
		Agent: &errand.Agent{Model: errandtest.InOrder(errandtest.Status(401), cancelling)},
	}))
	res := b.run()
	b.want(`
invoke_agent lead failed ERROR config
  chat script
  execute_tool task suspended
    invoke_agent helper failed ERROR config
      chat ERROR config`)
	if _, err := b.Resume(ctx, res.Run); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	b.want(`
invoke_agent lead cancelled
  execute_tool task interrupted
    invoke_agent helper cancelled
      chat`)
}

func TestContentIsOffByDefault(t *testing.T) {
	for _, content := range []bool{false, true} {
		b := newBench(t, delegating(errand.Subagent{Agent: &errand.Agent{
			Tools: []errand.Tool{
				tool("works", nil), tool("fails", errand.Fail("secret failure")),
				tool("breaks", errand.Transient(errors.New("secret error"))),
				errand.RawTool("takes", "Takes", nil, func(context.Context, json.RawMessage) (errand.Content, error) {
					return errand.Content{}, nil
				}),
			},
			Model: errandtest.Script(call("works"), call("fails"), errandtest.Call("takes", `{"x": "secret argument"}`),
				call("breaks")),
		}}))
		b.tracer.Content = content
		b.run()
		var all strings.Builder
		for _, s := range b.spans.Ended() {
			attrs := s.Attributes()
			for _, e := range s.Events() {
				attrs = append(attrs, e.Attributes...)
			}
			for _, a := range attrs {
				fmt.Fprintln(&all, a.Value.String())
			}
			fmt.Fprintln(&all, s.Name(), s.Status().Description)
		}
		for _, secret := range []string{"prompt", "task", "argument", "result", "failure", "error", "answer"} {
			if found := strings.Contains(all.String(), "secret "+secret); found != content {
				t.Errorf("with Content %v, the %s was recorded: %v", content, secret, found)
			}
		}
	}
}

func TestUsageAndMetrics(t *testing.T) {
	spend := errandtest.Give(chat.Reply{Usage: chat.Usage{InputTokens: 30, OutputTokens: 4}})
	b := newBench(t, &errand.Agent{
		Tools: []errand.Tool{tool("fetch", errand.Fail("down"))},
		Model: errandtest.Script(errandtest.Together(call("fetch"), spend), errandtest.Together(done, spend)),
	})
	b.run()
	request := b.spans.Ended()[0]
	for key, want := range map[attribute.Key]string{
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "errandtest", "gen_ai.request.model": "script",
		"gen_ai.usage.input_tokens": "30", "gen_ai.usage.output_tokens": "4", "gen_ai.agent.name": "lead",
	} {
		if got := attr(request, key); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}

	var data metricdata.ResourceMetrics
	if err := b.metrics.Collect(t.Context(), &data); err != nil {
		t.Fatal(err)
	}
	var got []string
	label := func(set attribute.Set, key attribute.Key) string { v, _ := set.Value(key); return v.AsString() }
	for _, m := range data.ScopeMetrics[0].Metrics {
		switch h := m.Data.(type) {
		case metricdata.Histogram[int64]:
			for _, p := range h.DataPoints {
				got = append(got, fmt.Sprintln(m.Name, label(p.Attributes, "gen_ai.operation.name"),
					label(p.Attributes, "gen_ai.token.type"), p.Sum))
			}
		case metricdata.Histogram[float64]:
			for _, p := range h.DataPoints {
				got = append(got, fmt.Sprintln(m.Name, label(p.Attributes, "gen_ai.operation.name"),
					label(p.Attributes, "errand.tool.outcome"), p.Count))
				if strings.HasPrefix(m.Name, "gen_ai.client.") && label(p.Attributes, "gen_ai.provider.name") == "" {
					t.Errorf("%s names no provider: %v", m.Name, p.Attributes.ToSlice())
				}
			}
		}
	}
	const want = `gen_ai.client.operation.duration chat  2
gen_ai.client.operation.duration invoke_agent  1
gen_ai.client.token.usage chat input 60
gen_ai.client.token.usage chat output 8
gen_ai.execute_tool.duration execute_tool failed 1
`
	slices.Sort(got)
	if strings.Join(got, "") != want {
		t.Errorf("got:\n%s", strings.Join(got, ""))
	}
}

func TestTheZeroTracerWorks(t *testing.T) {
	var log strings.Builder
	runner := &errand.Runner{
		Agent: delegating(errand.Subagent{Agent: &errand.Agent{Model: done}}), Tracer: new(telemetry.Tracer),
		Logger: slog.New(slog.NewTextHandler(&log, nil)),
	}
	if _, err := runner.Run(t.Context(), errand.Input{Prompt: "go"}); err != nil || log.Len() > 0 {
		t.Errorf("%v, and logged %s", err, &log)
	}
}

func TestAgentsSpansHaveTheirDescriptions(t *testing.T) {
	namesake := &errand.Agent{Name: "helper", Description: "Is run by a tool", Model: done}
	nest := errand.NewTool("nest", "Nests", func(ctx context.Context, _ struct{}) (string, error) {
		res, err := namesake.Run(ctx, "go")
		return res.Output, err
	})
	lead := delegating(errand.Subagent{Agent: &errand.Agent{Description: "Helps", Model: done}})
	lead.Description, lead.Tools = "Leads", []errand.Tool{nest}
	lead.Model = errandtest.Script(errandtest.Delegate("helper", "help"), call("nest"), done)
	b := newBench(t, lead)
	b.tracer.Agent = lead
	b.run()
	var got []string
	for _, s := range b.spans.Ended() {
		if strings.HasPrefix(s.Name(), "invoke_agent") {
			got = append(got, attr(s, "gen_ai.agent.description"))
		}
	}
	if want := []string{"Helps", "", "Leads"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
