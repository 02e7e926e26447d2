package telemetry

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A run is the trace of one run in one process. Work that an earlier process began gets a
// span here when something first happens in it.
type run struct {
	*Tracer
	id           string
	conversation string
	now          time.Time
	root         *operation
	tasks        map[string]*task // those that have not ended
	calls        map[callKey]*call
}

type callKey struct{ task, call string }

const linkKey = "traceparent"

func newRun(ctx context.Context, t *Tracer, id string, past []journal.Event) *run {
	r := &run{Tracer: t, id: id, now: time.Now(), tasks: map[string]*task{}, calls: map[callKey]*call{}}
	var earlier []trace.Link
	for i := range past {
		r.learn(&past[i])
		r.forget(&past[i])
		if note := past[i].Trace; note != "" {
			earlier = []trace.Link{trace.LinkFromContext(propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{linkKey: note}))}
		}
	}
	// The root's span must exist for Link, before any event has named its agent.
	r.root = r.begin(ctx, "invoke_agent", []attribute.KeyValue{semconv.GenAIOperationNameInvokeAgent},
		trace.WithLinks(earlier...), trace.WithAttributes(runResumed.Bool(len(past) > 0)))
	return r
}

func (r *run) Link() string {
	note := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(r.root.ctx, note)
	return note[linkKey]
}

func (r *run) Context(ctx context.Context, task, call string) context.Context {
	switch t, c := r.tasks[task], r.calls[callKey{task, call}]; {
	case c != nil:
		return trace.ContextWithSpan(ctx, r.callSpan(c).Span)
	case t != nil && t.request != nil:
		return trace.ContextWithSpan(ctx, t.request.Span)
	case t != nil:
		return trace.ContextWithSpan(ctx, r.taskSpan(t).Span)
	}
	return ctx
}

func (r *run) Event(e *journal.Event) {
	if e.Time.After(r.now) {
		r.now = e.Time
	}
	r.learn(e)
	switch t, c := r.tasks[e.Task], r.calls[callKey{e.Task, e.Call}]; {
	case e.Kind == journal.RunEnded:
		r.finish(e)
	case c != nil:
		r.callEvent(e, c)
	case t != nil:
		r.taskEvent(e, t)
	}
	r.forget(e)
}

// learn notes the tasks and calls that an event brings.
func (r *run) learn(e *journal.Event) {
	switch t := r.tasks[e.Task]; e.Kind {
	case journal.RunStarted:
		r.conversation = cmp.Or(e.Run.Conversation, r.id)
	case journal.TaskStarted:
		t = &task{id: e.Task, start: e.Start, path: e.Start.Agent, parent: r.tasks[e.Start.Parent], via: r.calls[callKey{e.Start.Parent, e.Start.Call}]}
		if t.agent, t.model = r.settings(e.Start, t.parent); t.parent != nil {
			t.path = t.parent.path + "/" + t.path
		}
		r.tasks[e.Task] = t
	case journal.Replied:
		for _, c := range e.Reply.Message().Calls() {
			r.calls[callKey{e.Task, c.ID}] = &call{Call: *c, task: t}
		}
	case journal.CallNested:
		r.calls[callKey{e.Task, e.Call}] = &call{
			Call: chat.Call{ID: e.Call, Name: e.Nested.Tool, Args: e.Nested.Args}, task: t, outer: r.calls[callKey{e.Task, e.Nested.In}],
		}
	case journal.CallDecided:
		if c := r.calls[callKey{e.Task, e.Call}]; c != nil {
			c.decision = e.Decision
		}
	}
}

// forget drops the task or call that an event ends.
func (r *run) forget(e *journal.Event) {
	switch key := (callKey{e.Task, e.Call}); e.Kind {
	case journal.TaskEnded:
		delete(r.tasks, e.Task)
	case journal.CallSettled:
		if c := r.calls[key]; c != nil {
			c.settled = true
		}
		delete(r.calls, key)
	}
}

// finish ends the spans of the work that is left for a later process.
func (r *run) finish(e *journal.Event) {
	if root := r.tasks[journal.Root]; root != nil {
		r.taskSpan(root)
		root.stopped = e.Failure
	}
	for _, c := range r.calls {
		if c.span != nil {
			r.endCall(c, string(journal.Suspended))
		}
	}
	for _, t := range r.tasks {
		switch {
		case t.span == nil:
		case t.stopped != nil && e.Status == journal.Failed:
			r.endTask(t, journal.Failed, t.stopped)
		default:
			r.endTask(t, journal.Suspended, nil)
		}
	}
}
