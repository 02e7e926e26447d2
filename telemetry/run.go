package telemetry

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// A run is the trace of one run in one process. Work that an earlier process began gets a
// span here when something first happens in it.
type run struct {
	*Tracer
	id   string
	now  time.Time
	tree tree.Tree
	root *operation
	// A call has a span until it parks or is settled, and another once it has been decided.
	open     map[*tree.Node]*operation
	requests map[*tree.Node]*operation // by task
	answers  map[*tree.Node]string     // each task's last reply, encoded
}

const linkKey = "traceparent"

func newRun(ctx context.Context, t *Tracer, id string, past []journal.Event) *run {
	r := &run{
		Tracer: t, id: id, now: time.Now(),
		open: map[*tree.Node]*operation{}, requests: map[*tree.Node]*operation{}, answers: map[*tree.Node]string{},
	}
	var earlier []trace.Link
	for i := range past {
		_, _ = r.tree.Apply(&past[i]) // the run's own machine has folded them
		if note := past[i].Trace; note != "" {
			linked := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{linkKey: note})
			earlier = []trace.Link{trace.LinkFromContext(linked)}
		}
	}
	// The root's span must exist for Link, before any event has named its agent.
	r.root = r.begin(ctx, "invoke_agent", []attribute.KeyValue{semconv.GenAIOperationNameInvokeAgent},
		trace.WithLinks(earlier...), trace.WithAttributes(runResumed.Bool(len(past) > 0)))
	return r
}

func (r *run) conversation() attribute.KeyValue {
	if r.tree.Run == nil {
		return semconv.GenAIConversationID(r.id)
	}
	return semconv.GenAIConversationID(cmp.Or(r.tree.Run.Conversation, r.id))
}

func (r *run) Link() string {
	note := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(r.root.ctx, note)
	return note[linkKey]
}

func (r *run) Context(ctx context.Context, taskID, callID string) context.Context {
	switch task, call := r.tree.Task(taskID), r.tree.Call(taskID, callID); {
	case call != nil && call.Result == nil:
		return trace.ContextWithSpan(ctx, r.callSpan(call).Span)
	case r.requests[task] != nil:
		return trace.ContextWithSpan(ctx, r.requests[task].Span)
	case task != nil && task.Ended.IsZero():
		return trace.ContextWithSpan(ctx, r.taskSpan(task).Span)
	}
	return ctx
}

func (r *run) Event(e *journal.Event) {
	if e.Time.After(r.now) {
		r.now = e.Time
	}
	_, _ = r.tree.Apply(e) // it refuses only the RunEnded that stands for a failed store
	switch task, call := r.tree.Task(e.Task), r.tree.Call(e.Task, e.Call); {
	case e.Origin != nil: // the turn in which it happened has reported it
	case e.Kind == journal.RunEnded, e.Kind == journal.RunQueued:
		r.finish(e)
	case call != nil:
		r.callEvent(e, call)
	case task != nil:
		r.taskEvent(e, task)
	}
}

// parentSpan returns the span of the call that n was started by, or of n's task once that call has its result.
func (r *run) parentSpan(n *tree.Node) *operation {
	if call := n.Parent; !call.IsTask() && call.Result == nil {
		return r.callSpan(call)
	}
	return r.taskSpan(n.ParentTask)
}

// finish ends the spans of the work that is left for a later process.
func (r *run) finish(e *journal.Event) {
	if root := r.tree.Root; root != nil && root.Ended.IsZero() {
		r.taskSpan(root)
	}
	for n := range r.open {
		switch {
		case !n.IsTask():
			r.endCall(n, string(journal.Suspended))
		case n == r.tree.Root && e.Status == journal.Failed: // also if the store failed, of which no journal knows
			r.endTask(n, journal.Failed, e.Failure)
		case n.Status == journal.Failed:
			r.endTask(n, journal.Failed, n.Failure)
		default:
			r.endTask(n, journal.Suspended, nil)
		}
	}
}
