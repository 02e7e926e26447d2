package telemetry

import (
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

func (r *run) taskSpan(task *tree.Node) *operation {
	if span := r.open[task]; span != nil {
		return span
	}
	name, span := "invoke_agent "+task.Name, r.root
	if task == r.tree.Root {
		span.SetName(name)
		span.SetAttributes(r.conversation())
	} else {
		span = r.begin(r.parentSpan(task).ctx, name, []attribute.KeyValue{semconv.GenAIOperationNameInvokeAgent})
	}
	span.label(semconv.GenAIAgentName(task.Name))
	span.SetAttributes(agentPath.String(task.Path), taskID.String(task.ID))
	if a := r.agentOf(task); a != nil && a.Description != "" {
		span.SetAttributes(semconv.GenAIAgentDescription(valid(a.Description)))
	}
	if r.Content {
		span.SetAttributes(semconv.GenAIInputMessagesKey.String(encodeMessages("", task.Start.Messages...)))
	}
	r.open[task] = span
	return span
}

// agentOf returns a task's agent, if it is the tracer's or was delegated to from there, and otherwise nil.
func (r *run) agentOf(task *tree.Node) *errand.Agent {
	if task.ParentTask == nil {
		return r.Agent
	}
	parent := r.agentOf(task.ParentTask)
	if parent == nil || task.Start.Key != "" {
		return nil
	}
	for _, sub := range parent.Subagents {
		if sub.Agent != nil && sub.Agent.Name == task.Name {
			return sub.Agent
		}
	}
	return nil
}

func (r *run) taskEvent(e *journal.Event, task *tree.Node) {
	switch e.Kind {
	case journal.TaskStarted:
		r.taskSpan(task)
	case journal.Requested:
		r.beginRequest(task, task.Model)
	case journal.SummaryRequested:
		if e.Sent.Summary.Ask != "" { // or else no model writes it
			r.beginRequest(task, e.Sent.Model)
			r.requests[task].SetAttributes(compacting.Bool(true))
		}
	case journal.Replied, journal.RequestFailed, journal.Summarized:
		r.endRequest(e, task)
	case journal.Compacted:
		c := e.Compaction
		r.taskSpan(task).AddEvent("errand.compaction", trace.WithTimestamp(r.now), trace.WithAttributes(
			compactionCause.String(string(c.Cause)), tokensBefore.Int(c.Before), tokensAfter.Int(c.After)))
	case journal.TaskEnded:
		span := r.taskSpan(task)
		if answer := r.answers[task]; answer != "" && task.Status == journal.Completed {
			span.SetAttributes(semconv.GenAIOutputMessagesKey.String(answer))
		}
		r.endTask(task, task.Status, task.Failure)
	}
}

func (r *run) beginRequest(task *tree.Node, model string) {
	name, labels := describeModel(model)
	labels = append(labels, semconv.GenAIOperationNameChat, semconv.GenAIAgentName(task.Name))
	r.requests[task] = r.begin(r.taskSpan(task).ctx, "chat "+name, labels, trace.WithSpanKind(trace.SpanKindClient))
}

func (r *run) endRequest(e *journal.Event, task *tree.Node) {
	o := r.requests[task]
	if o == nil { // an earlier process sent it
		return
	}
	delete(r.requests, task)
	if e.Kind == journal.Replied {
		reason := finishReason(e.Reply)
		o.SetAttributes(semconv.GenAIResponseFinishReasons(reason))
		if e.Reply.Model != "" {
			o.label(semconv.GenAIResponseModel(valid(e.Reply.Model)))
		}
		if r.Content {
			r.answers[task] = encodeMessages(reason, e.Reply.Message())
			o.SetAttributes(semconv.GenAIOutputMessagesKey.String(r.answers[task]))
		}
	}
	if e.Reply != nil {
		r.countTokens(o, e.Reply.Usage)
	}
	if e.Retry != nil {
		o.SetAttributes(retried.Bool(true))
	}
	r.fail(o, e.Failure)
	r.end(o)
}

func (r *run) endTask(task *tree.Node, status journal.Status, f *journal.Failure) {
	if request := r.requests[task]; request != nil { // the store failed under it
		r.end(request)
	}
	span := r.open[task]
	_, model := describeModel(task.Model)
	span.label(append(model, taskStatus.String(string(status)))...)
	r.fail(span, f)
	r.end(span)
	delete(r.open, task)
	delete(r.requests, task)
	delete(r.answers, task)
}
