package replay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A hearing follows a fault through the events that come after it.
type hearing struct {
	finished  bool
	touched   map[string]bool   // tasks that the fault has reached
	failed    map[string]bool   // those of them that it has ended
	news      map[string]string // what each is to be told of it
	offScript map[string]bool   // tasks that have been told anything that the recording lacks
	inBody    map[lane]bool     // calls whose tools were at work when it happened
	failure   *journal.Failure  // with which the run ends or stops
	passedUp  bool              // a parent ended because its subagent did
}

func newHearing(task string) hearing {
	return hearing{
		touched: map[string]bool{task: true}, failed: map[string]bool{}, news: map[string]string{},
		offScript: map[string]bool{}, inBody: map[lane]bool{},
	}
}

// noteUnsaid is the note wherever a model hears of a fault.
const noteUnsaid = "The recording cannot say what the model would do next."

func (t *trial) hear(events []journal.Event) {
	for i := range events {
		e := &events[i]
		if i+1 < len(events) && events[i+1].Kind == journal.CallReopened { // its result is taken back at once
			continue
		}
		t.count(e)
		if h, ok := heardIn(e); ok && !t.drill.heard[h] {
			t.offScript[e.Task] = true
		}
		if text := t.newsIn(e); text != "" {
			t.touched[e.Task], t.news[e.Task] = true, text
		}
		if t.Run == "" {
			t.judge(e)
		}
		t.finished = t.finished || e.Kind == journal.RunEnded
	}
}

// count notes work that an event repeats or gives up.
func (t *trial) count(e *journal.Event) {
	l := lane{task: e.Task, call: e.Call}
	switch {
	case e.Kind == journal.CallReopened:
		t.inBody[l] = false // it asks first
	case e.Kind == journal.CallStarted && t.inBody[l]:
		t.Repeated = append(t.Repeated, t.paths[e.Task]+": "+t.drill.tools[l])
	case e.Kind == journal.CallSettled && e.Result.Outcome == chat.Interrupted && !machine.IsBuiltin(e.Result.Name) &&
		e.Call != journal.Function && !t.drill.heard[heard{l, e.Result.Text}] && !machine.NeverRan(e.Result):
		t.Lost = append(t.Lost, t.paths[e.Task]+": "+e.Result.Name)
	case e.Kind == journal.TaskEnded && e.Status == journal.Cancelled && len(t.failed) > 0:
		t.Lost = append(t.Lost, t.paths[e.Task])
	}
}

// newsIn returns what an event has for its task's model about the fault.
func (t *trial) newsIn(e *journal.Event) string {
	reports := slices.ContainsFunc(e.Reported, func(id string) bool { return t.failed[id] })
	switch l := (lane{task: e.Task, call: e.Call}); {
	case e.Kind == journal.CallSettled && (l == t.target || reports):
		return cmp.Or(e.Result.Text, string(e.Result.Outcome))
	case e.Kind == journal.TaskTold && reports:
		return e.Text
	case e.Kind == journal.Compacted && l == t.target && e.Failure != nil:
		return machine.GapNotice()
	}
	return ""
}

// judge decides the finding, if an event does.
func (t *trial) judge(e *journal.Event) {
	switch {
	case e.Kind == journal.Requested && t.news[e.Task] != "", e.Kind == journal.SummaryRequested && t.news[e.Task] != "":
		t.HeardBy, t.Listener, t.Told = Parent, t.paths[e.Task], t.news[e.Task]
		if e.Task == t.target.task {
			t.HeardBy = Model
		}
		t.Run, t.Note, t.finished = GoesOn, noteUnsaid, true
	case e.Kind == journal.CallSettled && t.news[e.Task] != "" && t.m.IsPlan(e.Task):
		t.tellFunction(e.Task, cmp.Or(e.Failure, &journal.Failure{Message: e.Result.Text}))
	case e.Kind == journal.TaskEnded && t.failed[e.Task] && t.m.IsPlan(t.parents[e.Task]):
		t.tellFunction(t.parents[e.Task], e.Failure)
	case e.Kind == journal.CallParked && t.target == lane{task: e.Task, call: e.Call}:
		t.HeardBy, t.Run, t.finished = Person, Suspends, true
		t.Told = cmp.Or(e.Pending.Note, string(e.Pending.Metadata))
	case e.Kind == journal.RunStopping && t.touched[e.Task]:
		t.tellCaller(Stops, e.Failure)
	case e.Kind == journal.TaskEnding && e.Status == journal.Failed && t.causes(e):
		t.touched[e.Task], t.failed[e.Task] = true, true
		t.passedUp = t.passedUp || e.Task != t.target.task && e.Failure.Agent != t.paths[e.Task]
		if e.Task == journal.Root {
			t.tellCaller(Ends, e.Failure)
		}
	case e.Kind == journal.RunEnded && e.Status == journal.Completed:
		t.HeardBy, t.Run, t.Note = Nobody, GoesOn, "The run completes without that task, whose failure is only logged."
	}
}

// causes reports whether the fault is why a task fails: it has reached the task, or has used up its time.
func (t *trial) causes(e *journal.Event) bool {
	return t.touched[e.Task] || e.Failure.Kind == journal.TimeoutFailure && t.m.IsUnder(t.target.task, e.Task)
}

// tellCaller has the trial go on until the run has wound down, to see what that loses.
func (t *trial) tellCaller(fate Fate, f *journal.Failure) {
	t.HeardBy, t.Run, t.Told, t.failure = Caller, fate, f.Error(), f
}

func (t *trial) tellFunction(task string, f *journal.Failure) {
	t.HeardBy, t.Listener, t.Told = Function, t.paths[task], f.Error()
	t.Run, t.Note, t.finished = Unknown, "The recording cannot say what the function would do with that error.", true
}

// passed ends the trial once the step that failed is taken again, or its task goes on without it.
func (t *trial) passed(s *machine.Step) {
	if t.Run != "" {
		return
	}
	t.HeardBy, t.Run, t.finished = Nobody, GoesOn, true
	switch {
	case t.Fault == ProcessDeath:
		t.Note = "The step is taken again once the run is resumed."
	case t.Fault == Overflow && !t.summary:
		t.Note = "The history is compacted. " + noteUnsaid
	case s.Attempt > 1:
		t.Note = "The step is tried again."
	}
}

func (t *trial) giveUp(note string) {
	t.HeardBy, t.Run, t.Note, t.finished = Unheard, Unknown, note, true
}

// conclude decides the finding of a trial in which nothing more can happen.
func (t *trial) conclude() {
	switch {
	case t.Run != "":
	case t.hanging != nil && len(t.offScript) == 0:
		t.HeardBy, t.Run, t.Note = Nobody, Hangs, "Neither the tool nor any agent above it has a timeout."
	case t.over && t.m.Failure() != nil:
		t.giveUp("The run fails for another reason before anybody hears of it.")
	case len(t.offScript) > 0:
		t.giveUp("A model is told something new before anybody hears of it. " + noteUnsaid)
	default:
		t.giveUp("The recording ends before anybody hears of it.")
	}
}

// setting returns what would change the finding.
func (t *trial) setting() string {
	var settings []string
	add := func(applies bool, setting string) {
		if applies {
			settings = append(settings, setting)
		}
	}
	crashed, harm := t.failed[t.target.task], t.Run == Ends || t.Run == Stops
	switch t.Fault {
	case RateLimit, CutStream:
		add(t.HeardBy != Nobody, "Backoff.Retries (retry) has it tried again")
	case Outage:
		add(t.HeardBy != Nobody, "a fallback model (fallback), or a longer Backoff (retry), rides it out")
	case RejectedKey, SpentQuota:
		add(harm, "no setting hides it: mend the account, and resume the run")
	case Overflow:
		add(t.HeardBy != Nobody, "Context (context) compacts the history, if it is on and there is enough to drop")
	case ToolError, ToolPanic:
		add(crashed, "return Fail from the tool, or from Hooks.OnToolError, to tell its model instead")
	case ToolTimeout:
		add(t.Run == Hangs || crashed, "Tool.Timeout (timeout) tells its model instead")
	}
	if t.failure != nil {
		add(
			t.passedUp && machine.IsRecoverable(t.failure),
			"Crashes: Contain (contain_errors) or OnFailure (on_failure) tells the parent",
		)
		add(
			strings.Contains(t.failure.Public, "no retries left"),
			"Retries (retries), OnFailure or FailWhenSpent lets the model go on",
		)
		add(
			t.failure.Kind == journal.LimitFailure && t.failure.Limit != "quota",
			"higher Limits or Budget leave room to recover",
		)
	}
	unknownEffect := (t.Fault == ToolTimeout || t.Fault == ProcessDeath) && t.Tool != "" && t.HeardBy == Model &&
		slices.Contains(t.Lost, t.Agent+": "+t.Tool)
	add(unknownEffect, "Tool.Idempotent (idempotent) lets it run again unasked, if that is harmless")
	add(t.HeardBy == Nobody && crashed, "without CancelTasks the parent is told before it answers")
	return strings.Join(settings, "; ")
}
