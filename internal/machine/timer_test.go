package machine

import (
	"container/heap"
	"slices"
	"testing"
	"time"
)

func TestTimersForOneTimeFireInTheOrderInWhichTheyWereSet(t *testing.T) {
	var m Machine
	tasks := []*Task{new(Task), new(Task), new(Task), new(Task)}
	for _, task := range tasks {
		m.setTimer(timer{at: time.Unix(1, 0), task: task})
	}
	var fired []*Task
	for len(m.timers) > 0 {
		fired = append(fired, heap.Pop(&m.timers).(timer).task)
	}
	if !slices.Equal(fired, tasks) {
		t.Error("they fired in another order")
	}
}
