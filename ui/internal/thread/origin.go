package thread

import (
	"context"
	"strconv"

	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

func eventID(run string, seq int) string { return run + "-" + strconv.Itoa(seq) }

// taskIDs name each task by the event that started it, also in the turns that take it over.
type taskIDs struct {
	ctx   context.Context
	store journal.Store
	known map[taskStart]string
}

type taskStart struct{ run, task, call string }

func newTaskIDs(ctx context.Context, store journal.Store) *taskIDs {
	return &taskIDs{ctx, store, map[taskStart]string{}}
}

// of returns the id of a task in a run.
func (t *taskIDs) of(run string, n *tree.Node) (string, error) {
	if n.Origin == "" {
		return eventID(run, n.Seq), nil
	}
	start := taskStart{n.Origin, n.ID, n.Start.Call}
	if id, known := t.known[start]; known {
		return id, nil
	}
	events, err := t.store.Events(t.ctx, n.Origin, 0)
	for _, e := range events {
		if e.Kind == journal.TaskStarted {
			t.known[taskStart{n.Origin, e.Task, e.Start.Call}] = eventID(n.Origin, e.Seq)
		}
	}
	return t.known[start], err
}
