package thread

import (
	"cmp"
	"context"
	"slices"

	"github.com/errand-go/errand/internal/tree"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui/internal/public"
)

// A view turns one run's journal into public events. Their ids follow from the journal,
// so they are the same in every stream and every process.
type view struct {
	thread  *thread
	run     *journal.Summary // its Seq is where the run stood when the request came
	has     public.Has
	w       public.Writer
	prompts bool
	// These are shared by the views of one stream, since a task can go on from one run to the next.
	ids       *taskIDs
	announced map[string]bool

	seq        int
	behind     bool // the client has been found to lack something, and so lacks all that follows
	tree       tree.Tree
	tasks      map[*tree.Node]*task
	parked     map[*tree.Node]*journal.Pending // each call's last
	mask       errorMask
	handedOver bool
	end        public.End
}

// A task is what this stream has said of a task.
type task struct {
	*public.Task    // nil for the root
	parent          *task
	reply           string // the id of the reply that is being written
	reasoning, text text
}

func newView(t *thread, run *journal.Summary, has public.Has, w public.Writer) *view {
	return &view{
		thread: t, run: run, has: has, w: w, tasks: map[*tree.Node]*task{}, parked: map[*tree.Node]*journal.Pending{},
	}
}

// callID makes a call's id unique in its thread: in a journal it is so only within its task.
func callID(task, call string) string {
	if task == journal.Root {
		return call
	}
	return task + ":" + call
}

// nestedID is the id of a call that a tool made, which is in no history.
func nestedID(run, task, call string) string { return public.Aside(run + ":" + task + ":" + call) }

func (v *view) call(c *tree.Node) *public.Call {
	id := callID(c.ParentTask.ID, c.ID)
	if c.IsNested() {
		id = nestedID(cmp.Or(c.Origin, v.run.Run), c.ParentTask.ID, c.ID)
	}
	return &public.Call{ID: id, Name: c.Name, Args: c.Call.Args}
}

func (v *view) id(seq int) string { return eventID(v.run.Run, seq) }

func (v *view) isNews() bool { return v.seq > v.run.Seq }

// lacks reports whether the client has yet to hear of a task's start or end. One that keeps
// tasks' states has said whether it knows; for any other, it follows from what came before.
func (v *view) lacks(knows bool) bool {
	if v.has.Tasks != nil {
		return !knows
	}
	return v.behind || v.isNews()
}

func (v *view) write(t *task, e public.Event) {
	v.announce(t)
	v.behind, e.Task = true, t.Task
	v.w.Write(e)
}

// announce starts a task in this stream, after those above it.
func (v *view) announce(t *task) {
	if t.Task != nil && !v.announced[t.ID] {
		v.announced[t.ID] = true
		v.announce(t.parent)
		v.w.Write(public.Event{Kind: public.TaskStarted, Task: t.Task})
	}
}

func (v *view) apply(e *journal.Event) error {
	if _, err := v.tree.Apply(e); err != nil {
		return err
	}
	node := v.tree.Task(e.Task)
	t := v.tasks[node]
	v.seq = e.Seq
	v.mask.learn(e)
	v.spend(e.Tokens())
	switch {
	case e.Kind == journal.TaskStarted:
		return v.taskStarted(node)
	case e.Kind == journal.CallParked:
		v.parked[v.tree.Call(e.Task, e.Call)] = e.Pending
	case e.Origin == nil: // or else its own turn has shown it
		v.show(e, t, node)
	}
	return nil
}

func (v *view) show(e *journal.Event, t *task, node *tree.Node) {
	switch e.Kind {
	case journal.RunStarted, journal.RunResumed, journal.RunQueued, journal.RunOrphaned:
		v.unfinished()
	case journal.RunEnded:
		v.end.Status, v.end.Code, v.end.Message = public.Status(e.Status), "", ""
		if f := e.Failure; f != nil {
			v.end.Code, v.end.Message = string(f.Kind), f.Public
		}
		if e.Status == journal.Suspended && e.Failure != nil {
			v.unfinished()
		}
	case journal.RunHandedOver:
		v.handedOver = true
	case journal.TaskEnded:
		v.taskEnded(t, node)
	case journal.Requested:
		v.drop(t) // what a process that died was writing
		v.open(t, v.id(e.Seq))
		v.end.Partial = v.end.Partial || v.tree.Root.Partial
	case journal.Streamed:
		v.streamed(t, e.Delta)
	case journal.RequestFailed:
		v.drop(t)
	case journal.Replied:
		v.replied(t, e)
	case journal.Compacted:
		if v.isNews() {
			v.write(t, public.Event{Kind: public.Compacted, ID: v.id(e.Seq)})
		}
	case journal.CallSettled:
		if v.tree.Call(e.Task, e.Call) != nil { // or else it is a plan's function
			v.settled(t, e)
		}
	}
}

func (v *view) unfinished() {
	v.fail(string(journal.Departure), "the run was left unfinished, and can be resumed")
}

func (v *view) fail(code, message string) {
	v.end.Status, v.end.Code, v.end.Message = public.Failed, code, message
}

func (v *view) spend(tokens chat.Usage) {
	v.end.Total.Add(tokens)
	if v.isNews() {
		v.end.Usage.Add(tokens)
	}
}

func (v *view) taskStarted(n *tree.Node) error {
	t, start := &task{parent: v.tasks[n.ParentTask]}, n.Start
	v.tasks[n] = t
	if t.parent == nil {
		if v.prompts && len(start.Messages) > 0 {
			if v.tree.Run.Earlier == nil {
				public.Replay(start.Messages[:len(start.Messages)-1], v.run.Run+"-history-", v.w.Write)
			}
			text, files := prompt(start)
			v.w.Write(public.Event{Kind: public.Prompted, ID: messageID(v.run), Text: text, Files: files})
		}
		v.w.Write(public.Event{Kind: public.Replying, ID: v.run.Run})
		return nil
	}
	id, err := v.ids.of(v.run.Run, n)
	t.Task = &public.Task{ID: id, Parent: t.parent.Task, Agent: n.Name, Path: n.Path}
	if !n.Parent.IsTask() {
		t.Call = v.call(n.Parent).ID
	} else if n.Origin != "" { // in the background, so that its call has stayed behind
		t.Call = callID(start.Parent, start.Call)
	}
	if !n.IsNested() { // the prompt of an agent that a tool runs is the program's
		t.Description = n.Description
	}
	if _, known := v.has.Tasks[t.ID]; n.Origin == "" && v.lacks(known) {
		v.announce(t)
	}
	return err
}

func (v *view) taskEnded(t *task, n *tree.Node) {
	v.drop(t)
	if n.Plan && n == v.tree.Root && n.Output != "" { // its answer is in no reply
		v.open(t, v.id(v.seq))
		v.complete(t, &t.text, n.Output)
		v.open(t, "")
	}
	if t.Task == nil || v.has.Ended[t.ID] || !v.announced[t.ID] && !v.lacks(v.has.Tasks[t.ID]) {
		return
	}
	ended := public.Event{Kind: public.TaskEnded, Status: public.Status(n.Status), Text: n.Output}
	if n.Status != journal.Completed {
		ended.Text = string(n.Status)
	}
	if n.Failure != nil {
		ended.Text = cmp.Or(n.Failure.Public, ended.Text)
	}
	v.write(t, ended)
}

func (v *view) replied(t *task, e *journal.Event) {
	m, reply := e.Reply.Message(), t.reply
	if e.Failure != nil {
		v.drop(t)
	} else {
		v.complete(t, &t.reasoning, public.Reasoning(m))
		v.complete(t, &t.text, m.Text())
		v.open(t, "")
	}
	for _, c := range m.Calls() {
		if call := v.call(v.tree.Call(e.Task, c.ID)); !v.has.Calls[call.ID] {
			v.write(t, public.Event{Kind: public.Called, Reply: reply, Call: call})
		}
	}
}

func (v *view) settled(t *task, e *journal.Event) {
	node := v.tree.Call(e.Task, e.Call)
	call := v.call(node)
	earlier := node.Origin != ""
	if v.has.Results[call.ID] || earlier && v.has.Ended[call.ID] {
		return
	}
	result := v.mask.result(e)
	if p := v.parked[node]; result.Args != nil && (p == nil || !v.thread.mayDecide(*p)) { // somebody else's edit
		result.Args = nil
	}
	if node.IsNested() {
		if !v.has.Calls[call.ID] { // it is shown only to be decided
			return
		}
		result = &chat.Result{Outcome: result.Outcome, Text: string(result.Outcome)} // no model saw it either
	}
	v.write(t, public.Event{Kind: public.Settled, Call: call, Result: result, Earlier: earlier})
}

// broke ends the view of a run whose events cannot be had.
func (v *view) broke(ctx context.Context, err error) {
	v.fail(string(journal.Departure), "the server is shutting down")
	if ctx.Err() == nil {
		v.thread.logger().ErrorContext(ctx, "a run could not be read for a chat client", "run", v.run.Run, "error", err)
		v.fail(string(journal.StoreFailure), "the run's store failed")
	}
}

// finish closes what is open, and says how the run stands.
func (v *view) finish() public.End {
	for _, n := range slices.Backward(v.tree.Nodes) {
		t := v.tasks[n]
		if t == nil {
			continue
		}
		v.pause(t, &t.reasoning)
		v.pause(t, &t.text)
		if t.Task != nil && n.Status == journal.Failed && n.Ended.IsZero() { // it stopped the run
			v.taskEnded(t, n)
		}
	}
	if v.handedOver { // its work goes on in the next turn
		v.end.Status, v.end.Code, v.end.Message = public.Completed, "", ""
	}
	parked := v.tree.Pending()
	if v.end.Status == public.Suspended && len(parked) == 0 {
		v.unfinished()
	}
	if v.end.Status != public.Suspended {
		return v.end
	}
	for _, p := range parked {
		if t := v.tasks[v.tree.Task(p.Task)]; v.thread.mayDecide(p) && p.Question == nil { // no chat protocol has a form
			v.announce(t)
			v.end.Asks = append(v.end.Asks, v.ask(t, p))
		}
	}
	switch {
	case len(v.end.Asks) > 0:
	case v.tree.Answer() != "":
		v.end.Status = public.Completed
	default:
		v.fail(string(public.Suspended), "the run waits for a decision from somebody else")
	}
	return v.end
}

// ask returns a call that the caller may decide.
func (v *view) ask(t *task, p journal.Pending) public.Ask {
	node := v.tree.Call(p.Task, p.Call)
	a := public.Ask{
		ID: p.ID, Approval: p.Kind == journal.NeedsApproval, Task: t.Task, Agent: p.Agent,
		Call:     public.Call{ID: v.call(node).ID, Name: p.Tool, Args: p.Args},
		Metadata: p.Metadata, Note: p.Note, Expires: p.Expires, Earlier: node.Origin != "",
	}
	if p.Preview != nil {
		a.Preview = &public.Preview{Format: p.Preview.Format, Text: p.Preview.Text}
	}
	for _, r := range p.Reasons {
		a.Reasons = append(a.Reasons, public.Reason{From: string(r.From), Text: r.Text, Metadata: r.Metadata})
	}
	if v.thread.mayGrant(p) {
		a.Rule = p.Rule
	}
	return a
}
