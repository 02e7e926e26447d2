package telemetry

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// An operation is an open span, and the measurement of its duration.
type operation struct {
	trace.Span
	ctx   context.Context
	began time.Time
	// labels are the span's attributes that have few values, and so go on metrics too.
	labels []attribute.KeyValue
}

func (r *run) begin(
	ctx context.Context, name string, labels []attribute.KeyValue, options ...trace.SpanStartOption,
) *operation {
	options = append(options, trace.WithTimestamp(r.now), trace.WithAttributes(labels...),
		trace.WithAttributes(runID.String(r.id), r.conversation()))
	ctx, span := r.spans.Start(ctx, strings.TrimSpace(name), options...)
	return &operation{Span: span, ctx: ctx, began: r.now, labels: slices.Clip(labels)}
}

func (o *operation) label(labels ...attribute.KeyValue) {
	o.SetAttributes(labels...)
	o.labels = append(o.labels, labels...)
}

// end ends a request to a model, or an agent's task.
func (r *run) end(o *operation) {
	o.End(trace.WithTimestamp(r.now))
	r.meters.clientDuration.Record(o.ctx, r.now.Sub(o.began).Seconds(), withProvider(o.labels))
}

// fail gives an operation error status, unless it was only cancelled or left.
func (r *run) fail(o *operation, f *journal.Failure) {
	if f == nil || f.Kind == journal.Cancellation || f.Kind == journal.Departure {
		return
	}
	o.label(semconv.ErrorTypeKey.String(string(f.Kind)))
	o.SetStatus(codes.Error, r.message(f))
}

// message returns as much of a failure's text as may be recorded.
func (r *run) message(f *journal.Failure) string {
	if r.Content {
		return valid(f.Message)
	}
	return valid(f.Public)
}

func (r *run) countTokens(o *operation, u chat.Usage) {
	if u.InputTokens+u.OutputTokens == 0 {
		return
	}
	labels := withProvider(o.labels)
	r.meters.tokens.Record(o.ctx, int64(u.InputTokens), labels, metric.WithAttributes(semconv.GenAITokenTypeInput))
	r.meters.tokens.Record(o.ctx, int64(u.OutputTokens), labels, metric.WithAttributes(semconv.GenAITokenTypeOutput))
	o.SetAttributes(
		semconv.GenAIUsageInputTokens(u.InputTokens), semconv.GenAIUsageOutputTokens(u.OutputTokens),
		semconv.GenAIUsageCacheReadInputTokens(u.CacheReadTokens),
		semconv.GenAIUsageCacheCreationInputTokens(u.CacheWriteTokens),
		semconv.GenAIUsageReasoningOutputTokens(u.ReasoningTokens),
	)
	if u.Estimated > 0 {
		o.SetAttributes(estimated.Bool(true))
	}
	if u.Cost > 0 {
		o.SetAttributes(cost.Float64(u.Cost))
	}
}

// valid mends text that an exporter would refuse, along with its whole batch.
func valid(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
