package journal

import "context"

// A Tracer watches runs as they happen, for telemetry.
type Tracer interface {
	// Trace is called when a process starts or resumes a run. past holds the events so far,
	// which for a new run are none.
	Trace(ctx context.Context, run string, past []Event) Trace
}

// A Trace follows one run in one process. Its methods are called from one goroutine at a
// time and hold the run up, so they must be quick. If one panics, the run goes on untraced.
type Trace interface {
	// Link returns a note that is kept as the Trace of the RunStarted or RunResumed event,
	// by which a later trace can refer to this one.
	Link() string
	// Event is given each event once it is durable, and must not keep the pointer. RunEnded or RunQueued is the last.
	Event(e *Event)
	// Context returns the context for a step that is about to run: a call, or if call is
	// empty the task's model request. The event that started the step has been given.
	Context(ctx context.Context, task, call string) context.Context
}
