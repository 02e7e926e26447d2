package machine

import (
	"slices"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

func TestWorkThatAToolStartsDoesNotStandForTheRequestOfAFunction(t *testing.T) {
	for _, e := range []journal.Event{
		{Kind: journal.CallNested, Task: "b", Call: "c/1", Nested: &journal.Nested{In: "c"}},
		{Kind: journal.TaskStarted, Task: "d", Start: &journal.TaskStart{Parent: "b", Call: "c", Key: "k"}},
	} {
		var cs causes
		cs.note(Asked, "a", "")
		if got := cs.take(&e); !slices.Equal(got, []journal.EventCause{{Kind: Asked, Task: "a"}}) {
			t.Errorf("%s has %v", e.Kind, got)
		}
	}
}

func TestCallsStartInOneOrderWhicheverBecameReadyFirst(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}, {2, 0, 3, 1}} {
		m, task := New(nil, Config{}), new(Task)
		calls := []*call{
			{task: task, detached: true}, {task: task, detached: true, place: 1}, {task: task}, {task: task, place: 1},
		}
		for _, i := range order {
			m.makeReady(calls[i])
		}
		if !slices.Equal(task.mem.ready, calls) {
			t.Errorf("they are out of order after %v", order)
		}
	}
}

func TestItemsTakeTheirTurnsInOneOrderHoweverTheyAreAdvanced(t *testing.T) {
	m, b := New(nil, Config{}), &batch{next: 2}
	var functions []*call
	for i := range 3 {
		task := new(Task)
		task.function = &call{Call: &chat.Call{ID: journal.Function}, task: task}
		task.mem.item = &NestedRequest{Index: i, batch: b}
		b.items, functions = append(b.items, task.mem.item), append(functions, task.function)
	}
	for _, i := range []int{2, 1, 0, 1} {
		m.requeue(functions[i])
	}
	if !slices.Equal(b.decided, b.items[:2]) { // the last has yet to have its first turn
		t.Errorf("%+v", b.decided)
	}
}
