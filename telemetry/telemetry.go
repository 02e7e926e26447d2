// Package telemetry reports runs to OpenTelemetry, as spans and metrics under the GenAI conventions.
//
//	runner := &errand.Runner{Agent: lead, Tracer: new(telemetry.Tracer)}
//
// Agents, model requests and tool calls each get a span, nested as the work is. The context
// that a tool or a model is given is inside its span. See docs/telemetry.md for the attributes.
package telemetry

import (
	"context"
	"strings"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

const scope = "github.com/errand-go/errand/telemetry"

// The attributes that the conventions have no name for.
const (
	runID           = attribute.Key("errand.run.id")
	runResumed      = attribute.Key("errand.run.resumed")
	agentPath       = attribute.Key("errand.agent.path")
	taskID          = attribute.Key("errand.task.id")
	taskStatus      = attribute.Key("errand.task.status")
	toolOutcome     = attribute.Key("errand.tool.outcome")
	pendingID       = attribute.Key("errand.pending.id")
	verdict         = attribute.Key("errand.decision.verdict")
	decidedBy       = attribute.Key("errand.decision.by")
	grantID         = attribute.Key("errand.decision.grant")
	retried         = attribute.Key("errand.request.retried")
	compacting      = attribute.Key("errand.request.compacting")
	estimated       = attribute.Key("errand.usage.estimated")
	compactionCause = attribute.Key("errand.compaction.cause")
	tokensBefore    = attribute.Key("errand.compaction.tokens_before")
	tokensAfter     = attribute.Key("errand.compaction.tokens_after")
	cost            = attribute.Key("errand.usage.cost")
)

// A Tracer is a [journal.Tracer] for [errand.Runner]. Its zero value uses the global providers
// and records no content. It serves any number of runs, and must not be changed after the first.
type Tracer struct {
	// Agent, if set, is the runner's. The spans of it and its subagents then have their descriptions.
	Agent          *errand.Agent
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	// Content records prompts, replies, arguments, results and the real text of errors.
	Content bool

	once   sync.Once
	spans  trace.Tracer
	meters meters
}

// Trace implements [journal.Tracer].
func (t *Tracer) Trace(ctx context.Context, id string, past []journal.Event) journal.Trace {
	t.once.Do(func() {
		spans, meters := t.TracerProvider, t.MeterProvider
		if spans == nil {
			spans = otel.GetTracerProvider()
		}
		if meters == nil {
			meters = otel.GetMeterProvider()
		}
		t.spans = spans.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL))
		t.meters = newMeters(meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL)))
	})
	return newRun(ctx, t, id, past)
}

// providerNames has the providers that the conventions spell otherwise.
var providerNames = map[string]string{"openai-chat": "openai", "google": "gcp.gen_ai", "bedrock": "aws.bedrock"}

// describeModel returns a model's name and the attributes that identify it, if it has a name.
func describeModel(model string) (string, []attribute.KeyValue) {
	if model == "" {
		return "", nil
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(model, "fallback:"), ",")
	provider, name, ok := strings.Cut(first, ":")
	if !ok {
		return first, []attribute.KeyValue{semconv.GenAIRequestModel(first)}
	}
	if usual, ok := providerNames[provider]; ok {
		provider = usual
	}
	return name, []attribute.KeyValue{semconv.GenAIProviderNameKey.String(provider), semconv.GenAIRequestModel(name)}
}
