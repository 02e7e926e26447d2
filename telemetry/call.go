package telemetry

import (
	"cmp"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A call has a span until it parks or is settled, and another once it has been decided.
type call struct {
	chat.Call
	task     *task
	outer    *call // whose tool made it
	decision *journal.Decision
	settled  bool
	span     *operation
}

func (r *run) callSpan(c *call) *operation {
	if c.span != nil {
		return c.span
	}
	var parent *operation
	if c.outer != nil && !c.outer.settled {
		parent = r.callSpan(c.outer)
	} else {
		parent = r.taskSpan(c.task)
	}
	name := valid(c.Name)
	c.span = r.begin(parent.ctx, "execute_tool "+name,
		[]attribute.KeyValue{semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(name), semconv.GenAIAgentName(c.task.start.Agent)},
		trace.WithAttributes(semconv.GenAIToolCallID(valid(c.ID)), semconv.GenAIToolType("function")))
	args := c.Args
	if d := c.decision; d != nil {
		if c.span.SetAttributes(pendingID.String(d.ID), verdict.String(string(d.Verdict))); d.By != "" {
			c.span.SetAttributes(decidedBy.String(valid(d.By)))
		}
		if d.Args != nil {
			args = d.Args
		}
	}
	if r.Content {
		c.span.SetAttributes(semconv.GenAIToolCallArgumentsKey.String(valid(string(args))))
	}
	return c.span
}

func (r *run) callEvent(e *journal.Event, c *call) {
	switch e.Kind {
	case journal.CallStarted:
		r.callSpan(c)
	case journal.CallRetrying:
		why := cmp.Or(e.Failure, new(journal.Failure))
		r.callSpan(c).AddEvent("retry", trace.WithTimestamp(r.now), trace.WithAttributes(semconv.ExceptionMessage(r.message(why))))
	case journal.CallParked:
		r.callSpan(c).SetAttributes(pendingID.String(e.Pending.ID))
		r.endCall(c, "pending_"+string(e.Pending.Kind))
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

func (r *run) endCall(c *call, outcome string) {
	c.span.label(toolOutcome.String(outcome))
	r.end(c.span)
	c.span = nil
}
