package telemetry

import (
	"cmp"

	"github.com/errand-go/errand/internal/tree"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

func (r *run) callSpan(c *tree.Node) *operation {
	if span := r.open[c]; span != nil {
		return span
	}
	name := valid(c.Name)
	labels := []attribute.KeyValue{
		semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(name), semconv.GenAIAgentName(c.ParentTask.Name),
	}
	span := r.begin(r.parentSpan(c).ctx, "execute_tool "+name, labels,
		trace.WithAttributes(semconv.GenAIToolCallID(valid(c.ID)), semconv.GenAIToolType("function")))
	if c.Decision != nil {
		span.decided(c.Decision)
	}
	if r.Content {
		span.SetAttributes(semconv.GenAIToolCallArgumentsKey.String(valid(string(c.Args))))
	}
	r.open[c] = span
	return span
}

func (o *operation) decided(d *journal.Decision) {
	o.SetAttributes(pendingID.String(d.ID), verdict.String(string(d.Verdict)))
	if d.By != "" {
		o.SetAttributes(decidedBy.String(valid(d.By)))
	}
	if d.Grant != "" {
		o.SetAttributes(grantID.String(d.Grant))
	}
}

func (r *run) callEvent(e *journal.Event, c *tree.Node) {
	switch e.Kind {
	case journal.CallStarted:
		r.callSpan(c)
	case journal.CallRetrying:
		why := cmp.Or(e.Failure, new(journal.Failure))
		r.callSpan(c).AddEvent("retry", trace.WithTimestamp(r.now),
			trace.WithAttributes(semconv.ExceptionMessage(r.message(why))))
	case journal.CallParked:
		r.callSpan(c).SetAttributes(pendingID.String(e.Pending.ID))
		if c.Pending != nil { // or else a grant answers it, and its span goes on
			r.endCall(c, "pending_"+string(e.Pending.Kind))
		}
	case journal.CallDecided:
		if span := r.open[c]; span != nil {
			span.decided(e.Decision)
		}
	case journal.CallSettled:
		span := r.callSpan(c)
		if r.Content {
			span.SetAttributes(semconv.GenAIToolCallResultKey.String(valid(e.Result.Text)))
		}
		if e.Result.Outcome == chat.Failed {
			f := e.Failure
			if f == nil || f.Kind == journal.Cancellation {
				f = &journal.Failure{Kind: journal.ToolFailure, Message: e.Result.Text, Public: "the call failed"}
			}
			r.fail(span, f)
		}
		r.endCall(c, string(e.Result.Outcome))
	}
}

func (r *run) endCall(c *tree.Node, outcome string) {
	span := r.open[c]
	span.label(toolOutcome.String(outcome))
	span.End(trace.WithTimestamp(r.now))
	r.meters.toolDuration.Record(span.ctx, r.now.Sub(span.began).Seconds(), metric.WithAttributes(span.labels...))
	delete(r.open, c)
}
