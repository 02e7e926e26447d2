package telemetry

import (
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

type task struct {
	id, path string
	start    *journal.TaskStart
	parent   *task
	via      *call // that started it
	agent    *errand.Agent
	model    chat.Model

	span, request *operation
	answer        string
	stopped       *journal.Failure // what it met that stops the run
}

func (r *run) taskSpan(t *task) *operation {
	if t.span != nil {
		return t.span
	}
	name, operation := "invoke_agent "+t.start.Agent, []attribute.KeyValue{semconv.GenAIOperationNameInvokeAgent}
	switch {
	case t.parent == nil:
		t.span = r.root
		t.span.SetName(name)
		t.span.SetAttributes(semconv.GenAIConversationID(r.conversation))
	case t.via != nil && !t.via.settled:
		t.span = r.begin(r.callSpan(t.via).ctx, name, operation)
	default:
		t.span = r.begin(r.taskSpan(t.parent).ctx, name, operation)
	}
	_, model := describeModel(t.model)
	t.span.label(append(model, semconv.GenAIAgentName(t.start.Agent))...)
	t.span.SetAttributes(agentPath.String(t.path), taskID.String(t.id))
	if r.Content {
		t.span.SetAttributes(semconv.GenAIInputMessagesKey.String(encodeMessages("", t.start.Messages...)))
	}
	return t.span
}

func (r *run) taskEvent(e *journal.Event, t *task) {
	switch e.Kind {
	case journal.TaskStarted:
		r.taskSpan(t)
	case journal.Requested:
		name, labels := describeModel(t.model)
		labels = append(labels, semconv.GenAIOperationNameChat, semconv.GenAIAgentName(t.start.Agent))
		t.request = r.begin(r.taskSpan(t).ctx, "chat "+name, labels, trace.WithSpanKind(trace.SpanKindClient))
	case journal.Replied, journal.RequestFailed:
		r.endRequest(e, t)
	case journal.RunStopping:
		for ; t != nil; t = t.parent {
			t.stopped = e.Failure
		}
	case journal.TaskEnded:
		if span := r.taskSpan(t); r.Content && e.Status == journal.Completed && t.answer != "" {
			span.SetAttributes(semconv.GenAIOutputMessagesKey.String(t.answer))
		}
		r.endTask(t, e.Status, e.Failure)
	}
}

func (r *run) endRequest(e *journal.Event, t *task) {
	o := t.request
	if t.request = nil; o == nil { // an earlier process sent it
		return
	}
	if e.Kind == journal.Replied {
		reason := finishReason(e.Reply)
		if o.SetAttributes(semconv.GenAIResponseFinishReasons(reason)); e.Reply.Model != "" {
			o.label(semconv.GenAIResponseModel(valid(e.Reply.Model)))
		}
		if r.Content {
			t.answer = encodeMessages(reason, e.Reply.Message())
			o.SetAttributes(semconv.GenAIOutputMessagesKey.String(t.answer))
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

func (r *run) endTask(t *task, status journal.Status, f *journal.Failure) {
	if t.request != nil { // the store failed under it
		r.end(t.request)
	}
	t.span.label(taskStatus.String(string(status)))
	r.fail(t.span, f)
	r.end(t.span)
}
