package driver

import (
	"context"
	"log/slog"

	"github.com/errand-go/errand/journal"
)

// Trace begins a trace that cannot harm its run: after a panic it is logged and dropped.
// With no tracer it returns nil.
func Trace(
	ctx context.Context, tracer journal.Tracer, run string, past []journal.Event, logger *slog.Logger,
) journal.Trace {
	if tracer == nil {
		return nil
	}
	g := &guarded{logger: logger}
	g.try(func() { g.trace = tracer.Trace(ctx, run, past) })
	return g
}

type guarded struct {
	trace  journal.Trace
	logger *slog.Logger
	failed bool
}

func (g *guarded) try(f func()) {
	defer func() {
		if p := recover(); p != nil {
			g.failed = true
			g.logger.Error("tracer panicked; the run goes on untraced", "panic", p)
		}
	}()
	if !g.failed {
		f()
	}
}

func (g *guarded) Link() (link string) {
	g.try(func() { link = g.trace.Link() })
	return link
}

func (g *guarded) Event(e *journal.Event) { g.try(func() { g.trace.Event(e) }) }

func (g *guarded) Context(ctx context.Context, task, call string) context.Context {
	g.try(func() { ctx = g.trace.Context(ctx, task, call) })
	return ctx
}
