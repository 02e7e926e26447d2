// Package tree is the read model of a run: its tasks and calls, as its events so far leave them.
// The terminal, the web page, the UI protocols and traces all show this tree.
//
// It adds only structure. Statuses, usage and answers come from the machine's state, as those of a Result do.
package tree

import (
	"cmp"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A Tree is one run. The zero value is empty.
type Tree struct {
	Run   *journal.RunStart
	Root  *Node
	Nodes []*Node // oldest first

	state   machine.State
	tasks   map[string]*Node
	calls   map[callKey]*Node
	stopped *Node // the task that met what stops the run
}

type callKey struct{ task, call string }

// Task returns the latest node of the task with an id, or nil.
func (t *Tree) Task(id string) *Node { return t.tasks[id] }

// Call returns the node of one of a task's calls, or nil.
func (t *Tree) Call(task, call string) *Node { return t.calls[callKey{task, call}] }

// Pending returns the parked calls.
func (t *Tree) Pending() []journal.Pending { return t.state.Pending() }

// Grants returns those in force, oldest first.
func (t *Tree) Grants() []journal.Grant { return t.state.Grants() }

// Answer returns the root's answer, which a turn that still waits for calls that it took over can have too.
func (t *Tree) Answer() string {
	if t.Root == nil {
		return ""
	}
	output, _ := t.state.Answer()
	return output
}

// Usage returns what the whole run has spent.
func (t *Tree) Usage() chat.Usage {
	if t.Root == nil {
		return chat.Usage{}
	}
	return t.state.Usage()
}

// Apply brings the tree up to date with the run's next event. It returns the nodes that the event
// added or changed, which for an event of a task or a call begin with that one.
func (t *Tree) Apply(e *journal.Event) (changed []*Node, err error) {
	if e.Kind == journal.Streamed {
		return nil, nil
	}
	if err := t.state.Apply(e); err != nil {
		return nil, err
	}
	task, call := t.tasks[e.Task], t.calls[callKey{e.Task, e.Call}]
	switch {
	case e.Kind == journal.RunStarted:
		t.Run, t.tasks, t.calls = e.Run, map[string]*Node{}, map[callKey]*Node{}
	case e.Kind == journal.TaskStarted:
		changed = []*Node{t.addTask(e)}
	case e.Kind == journal.CallNested:
		nested := chat.Call{ID: e.Call, Name: e.Nested.Tool, Args: e.Nested.Args}
		changed = []*Node{t.addCall(e, cmp.Or(t.Call(e.Task, e.Nested.In), task), &nested)}
	case e.Call == journal.Function && t.state.IsPlan(e.Task): // its call has no node, so all that is nested is the task's
		task.Plan = true
		task.applyToTask(e)
		changed = []*Node{task}
	case e.Kind == journal.CallCarried:
		changed = []*Node{t.addCall(e, task, &chat.Call{ID: e.Call, Name: e.Nested.Tool, Args: e.Nested.Args})}
	case e.Kind == journal.RunStopping:
		t.stopped = task
		changed = t.stoppedTasks()
	case e.Kind.Restarts(), e.Kind == journal.RunEnded:
		changed = t.stoppedTasks()
	case e.Kind == journal.CallParked && t.state.GrantFor(e.Pending, e.Time) != nil: // nobody is asked
		call.Args = e.Pending.Args
		changed = []*Node{call, task}
	case call != nil:
		call.applyToCall(e)
		changed = []*Node{call, task}
	case task != nil:
		task.applyToTask(e)
		changed = append([]*Node{task}, t.addCalls(e, task)...)
	}
	for _, n := range changed {
		if n.IsTask() {
			n.update(t.state.Standing(n.ID))
		}
	}
	return changed, nil
}

// stoppedTasks returns the task that met what stops the run, if any, and those above it up to the root.
func (t *Tree) stoppedTasks() (tasks []*Node) {
	for task := t.stopped; task != nil && task != t.Root; task = task.ParentTask {
		tasks = append(tasks, task)
	}
	return append(tasks, t.Root)
}

// addTask adds a task. One that is continued gets a new node, under the call that continues it.
func (t *Tree) addTask(e *journal.Event) *Node {
	start := e.Start
	n := &Node{
		ID: e.Task, Name: start.Agent, Path: start.Agent, Start: start, ParentTask: t.tasks[start.Parent], Began: e.Time,
	}
	if len(start.Messages) > 0 {
		n.Description = start.Messages[len(start.Messages)-1].Text()
	}
	t.tasks[n.ID] = n
	if n.ParentTask == nil {
		t.Root = n
		return t.add(e, nil, n)
	}
	n.Path = n.ParentTask.Path + "/" + n.Name
	call := t.Call(start.Parent, start.Call)
	if call == nil {
		return t.add(e, n.ParentTask, n)
	}
	if nested := start.Key != ""; !nested {
		call.Delegate = n
	}
	return t.add(e, call, n)
}

// addCalls adds the calls of a reply.
func (t *Tree) addCalls(e *journal.Event, task *Node) (calls []*Node) {
	if e.Kind == journal.Replied {
		for _, call := range e.Reply.Message().Calls() {
			calls = append(calls, t.addCall(e, task, call))
		}
	}
	return calls
}

func (t *Tree) addCall(e *journal.Event, parent *Node, call *chat.Call) *Node {
	task := t.tasks[e.Task]
	n := &Node{
		ID: call.ID, Name: call.Name, Path: task.Path, ParentTask: task, Status: journal.Queued, Call: call, Args: call.Args,
	}
	t.calls[callKey{task.ID, n.ID}] = n
	return t.add(e, parent, n)
}

func (t *Tree) add(e *journal.Event, parent, n *Node) *Node {
	n.Index, n.Seq, n.Parent = len(t.Nodes), e.Seq, parent
	if e.Origin != nil {
		n.Origin = e.Origin.Run
	}
	t.Nodes = append(t.Nodes, n)
	if parent != nil {
		parent.Children = append(parent.Children, n)
	}
	return n
}
