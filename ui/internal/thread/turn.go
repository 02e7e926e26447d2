package thread

import (
	"context"
	"iter"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui/internal/public"
)

// A Turn is what one response shows: runs of a thread from their start, less what the client has.
// So one path serves a new message, a decision, a reload and a request that is sent twice.
type Turn struct {
	ctx    context.Context
	thread *thread
	runs   []journal.Summary
	run    *errand.Run // a handle on the last of runs, if the request made one
	has    public.Has
	// prompts says to show what the user said too, except for the first run if hasPrompt is set.
	prompts, hasPrompt bool
	stored             bool // only what is on record, without waiting for more
	err                error
}

func (t *thread) turn(ctx context.Context, runs []journal.Summary, has public.Has) *Turn {
	return &Turn{ctx: ctx, thread: t, runs: runs, has: has}
}

// Thread returns the id that the client gave its thread.
func (t *Turn) Thread() string { return t.thread.id }

// Context ends when the client has gone or the service has shut down.
func (t *Turn) Context() context.Context { return t.ctx }

// Play writes the turn as it happens, and always ends it.
func (t *Turn) Play(w public.Writer) {
	end := public.End{Status: public.Completed}
	ids := newTaskIDs(t.ctx, t.thread.runner.Store)
	announced := map[string]bool{}
	for i := range t.runs {
		v := newView(t.thread, &t.runs[i], t.has, w)
		v.ids, v.announced = ids, announced
		v.prompts = t.prompts && (i > 0 || !t.hasPrompt)
		for e, err := range t.events(i) {
			if err == nil {
				err = v.apply(&e)
			}
			if err != nil {
				t.err = err
				break
			}
		}
		if t.err != nil {
			v.broke(t.ctx, t.err)
		}
		end = v.finish()
		if t.err != nil {
			break
		}
	}
	if n := len(t.runs); t.stored && n > 0 && t.runs[n-1].Live && end.Code == string(journal.Departure) {
		end = public.End{Status: public.Running}
	}
	w.End(end)
}

func (t *Turn) events(i int) iter.Seq2[errand.Event, error] {
	s, last := t.thread.Service, i == len(t.runs)-1
	if last && t.run != nil {
		return t.run.Events(t.ctx, 0)
	}
	var events []errand.Event
	var err error
	if !last || t.stored || !t.runs[i].Live {
		events, err = s.runner.Store.Events(t.ctx, t.runs[i].Run, 0)
	} else if t.run, err = s.runs.Attach(t.ctx, s.runner, t.runs[i].Run); err == nil {
		return t.run.Events(t.ctx, 0)
	}
	return func(yield func(errand.Event, error) bool) {
		for _, e := range events {
			if !yield(e, nil) {
				return
			}
		}
		if err != nil {
			yield(errand.Event{}, err)
		}
	}
}
