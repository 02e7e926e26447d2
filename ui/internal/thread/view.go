package thread

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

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

	seq    int
	behind bool // the client has been found to lack something, and so lacks all that follows
	tasks  map[string]*task
	calls  map[callKey]*public.Call // until they are settled
	parked map[string]parked        // by the id that decides them
	veil   veil
	end    public.End
}

type callKey struct{ task, call string }

type parked struct {
	*journal.Pending
	seq int
}

type task struct {
	*public.Task    // nil for the root
	parent          *task
	announced       bool
	reply           string // the id of the reply that is being written
	reasoning, text text
	answer          string
}

func newView(t *thread, run *journal.Summary, has public.Has, w public.Writer) *view {
	return &view{
		thread: t, run: run, has: has, w: w, tasks: map[string]*task{}, calls: map[callKey]*public.Call{}, parked: map[string]parked{},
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

func (v *view) id(seq int) string { return v.run.Run + "-" + strconv.Itoa(seq) }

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
	if t.Task != nil && !t.announced {
		t.announced = true
		v.announce(t.parent)
		v.w.Write(public.Event{Kind: public.TaskStarted, Task: t.Task})
	}
}

func (v *view) apply(e *journal.Event) {
	t := v.tasks[e.Task]
	v.seq = e.Seq
	v.veil.learn(e)
	v.spend(e.Tokens())
	if t == nil && e.Task != "" && e.Kind != journal.TaskStarted {
		return
	}
	switch e.Kind {
	case journal.RunStarted, journal.RunResumed:
		v.unfinished()
	case journal.RunEnded:
		v.end.Status, v.end.Code, v.end.Message = public.Status(e.Status), "", ""
		if f := e.Failure; f != nil {
			v.end.Code, v.end.Message = string(f.Kind), f.Public
		}
		if e.Status == journal.Suspended && e.Failure != nil {
			v.unfinished()
		}
	case journal.TaskStarted:
		v.taskStarted(e)
	case journal.TaskEnded:
		v.taskEnded(t, e)
	case journal.Requested:
		v.drop(t) // what a process that died was writing
		v.open(t, v.id(e.Seq))
		v.end.Partial = v.end.Partial || e.Last && t.Task == nil
	case journal.Streamed:
		v.streamed(t, e.Delta)
	case journal.RequestFailed:
		v.drop(t)
	case journal.Replied:
		v.replied(t, e)
	case journal.CallNested:
		v.calls[callKey{e.Task, e.Call}] = &public.Call{ID: nestedID(v.run.Run, e.Task, e.Call), Name: e.Nested.Tool, Args: e.Nested.Args}
	case journal.CallParked:
		v.parked[e.Pending.ID] = parked{e.Pending, e.Seq}
	case journal.CallDecided:
		delete(v.parked, e.Decision.ID)
	case journal.CallSettled:
		v.settled(t, e)
	}
}

func (v *view) unfinished() {
	v.end.Status, v.end.Code, v.end.Message = public.Failed, string(journal.Departure), "the run was left unfinished, and can be resumed"
}

func (v *view) spend(tokens chat.Usage) {
	v.end.Total.Add(tokens)
	if v.isNews() {
		v.end.Usage.Add(tokens)
	}
}

func (v *view) taskStarted(e *journal.Event) {
	t, start := &task{parent: v.tasks[e.Start.Parent]}, e.Start
	v.tasks[e.Task] = t
	if t.parent == nil {
		if v.prompts {
			if v.run.Previous == "" {
				public.Replay(start.Messages[:len(start.Messages)-1], v.run.Run+"-history-", v.w.Write)
			}
			text, files := prompt(start)
			v.w.Write(public.Event{Kind: public.Prompted, ID: v.run.Labels[labelMessage], Text: text, Files: files})
		}
		v.w.Write(public.Event{Kind: public.Replying, ID: v.run.Run})
		return
	}
	t.Task = &public.Task{ID: v.id(e.Seq), Parent: t.parent.Task, Agent: start.Agent, Path: v.run.Agent + "/" + start.Agent}
	if t.Parent != nil {
		t.Path = t.Parent.Path + "/" + start.Agent
	}
	if call := v.calls[callKey{start.Parent, start.Call}]; call != nil {
		t.Call = call.ID
	}
	if n := len(start.Messages); n > 0 && start.Key == "" { // the prompt of an agent that a tool runs is the program's
		t.Description = start.Messages[n-1].Text()
	}
	if _, known := v.has.Tasks[t.ID]; v.lacks(known) {
		v.announce(t)
	}
}

func (v *view) taskEnded(t *task, e *journal.Event) {
	if v.drop(t); t.Task == nil || !t.announced && !v.lacks(v.has.Tasks[t.ID]) {
		return
	}
	ended := public.Event{Kind: public.TaskEnded, Status: public.Status(e.Status), Text: t.answer}
	if e.Status != journal.Completed {
		ended.Text = string(e.Status)
	}
	if e.Failure != nil {
		ended.Text = cmp.Or(e.Failure.Public, ended.Text)
	}
	v.write(t, ended)
}

func (v *view) replied(t *task, e *journal.Event) {
	m, reply := e.Reply.Message(), t.reply
	if e.Failure != nil {
		v.drop(t)
	} else {
		t.answer = cmp.Or(e.Text, m.Text())
		v.complete(t, &t.reasoning, public.Reasoning(m))
		v.complete(t, &t.text, m.Text())
		v.open(t, "")
	}
	for _, c := range m.Calls() {
		call := &public.Call{ID: callID(e.Task, c.ID), Name: c.Name, Args: c.Args}
		if v.calls[callKey{e.Task, c.ID}] = call; !v.has.Calls[call.ID] {
			v.write(t, public.Event{Kind: public.Called, Reply: reply, Call: call})
		}
	}
}

func (v *view) settled(t *task, e *journal.Event) {
	key := callKey{e.Task, e.Call}
	call := v.calls[key]
	if delete(v.calls, key); call == nil || v.has.Results[call.ID] {
		return
	}
	result := v.veil.result(e)
	if call.ID != callID(e.Task, e.Call) { // a tool made it
		if !v.has.Calls[call.ID] { // it is shown only to be decided
			return
		}
		result = &chat.Result{Outcome: result.Outcome, Text: string(result.Outcome)} // no model saw it either
	}
	v.write(t, public.Event{Kind: public.Settled, Call: call, Result: result})
}

// broke ends the view of a run whose events cannot be had.
func (v *view) broke(ctx context.Context, err error) {
	v.end.Status, v.end.Code, v.end.Message = public.Failed, string(journal.Departure), "the server is shutting down"
	if ctx.Err() == nil {
		v.thread.logger().ErrorContext(ctx, "a run could not be read for a chat client", "run", v.run.Run, "error", err)
		v.end.Code, v.end.Message = string(journal.StoreFailure), "the run's store failed"
	}
}

// finish closes what is open, and says how the run stands.
func (v *view) finish() public.End {
	for _, t := range v.tasks {
		v.pause(t, &t.reasoning)
		v.pause(t, &t.text)
	}
	if v.end.Status == public.Suspended && len(v.parked) == 0 {
		v.unfinished()
	}
	if v.end.Status != public.Suspended {
		return v.end
	}
	for _, p := range slices.SortedFunc(maps.Values(v.parked), func(a, b parked) int { return a.seq - b.seq }) {
		if t := v.tasks[p.Task]; v.thread.mayDecide(*p.Pending) {
			v.announce(t)
			v.end.Asks = append(v.end.Asks, public.Ask{
				ID: p.ID, Approval: p.Kind == journal.NeedsApproval, Task: t.Task, Agent: p.Agent,
				Call:     public.Call{ID: v.calls[callKey{p.Task, p.Call}].ID, Name: p.Tool, Args: p.Args},
				Metadata: p.Metadata, Note: p.Note, Expires: p.Expires,
			})
		}
	}
	if len(v.end.Asks) == 0 {
		v.end.Status, v.end.Code, v.end.Message = public.Failed, string(public.Suspended), "the run waits for a decision from somebody else"
	}
	return v.end
}
