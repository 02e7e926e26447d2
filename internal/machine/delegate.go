package machine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// delegation is how the task tool looks to hooks.
var delegation = Tool{Name: toolTask, Idempotent: true}

// ValidName reports whether a tool or subagent has a name that every provider accepts.
func ValidName(name string) bool {
	return name != "" && len(name) <= 64 && name[0] > '9' && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	})
}

type taskArgs struct {
	Subagent     string   `json:"subagent_type"`
	Description  string   `json:"description"`
	Mode         Mode     `json:"mode"`
	Continue     string   `json:"continue_task"`
	Instructions string   `json:"instructions"`
	Tools        []string `json:"tools"`
	Model        string   `json:"model"`
}

func (mode Mode) known() bool { return mode == "" || mode == Sync || mode == Async }

// delegate carries out a call of "task". A mistake in its arguments is returned, and costs the model a
// retry. Otherwise delegate starts the task, or refuses the call itself, which costs none.
func (m *Machine) delegate(c *call, args taskArgs) (mistake string) {
	t := c.task
	if strings.TrimSpace(args.Description) == "" {
		return "description must say what the subagent is to do."
	}
	if !args.Mode.known() {
		return `mode must be "sync" or "async".`
	}
	continued, refusal := m.taskToContinue(t, args)
	if refusal != "" {
		m.refuseCall(c, refusal)
		return ""
	}
	id, made := "", t.madeAgent(args.Subagent)
	if continued != nil {
		id = continued.ID
		switch {
		case continued.phase != ended || continued.awaiter != nil:
			m.refuseCall(c, fmt.Sprintf(textNotEnded, id, continued.Status))
			return ""
		case args.Subagent != "" && args.Subagent != continued.Agent:
			return fmt.Sprintf("task %s belongs to subagent '%s'.", id, continued.Agent)
		}
		args.Subagent, made = continued.Agent, continued.Made
	} else if args.Instructions != "" || len(args.Tools) > 0 || args.Model != "" {
		if made, mistake = m.makeSubagent(t, args); mistake != "" {
			return mistake
		}
	}
	sub := m.scope(t).sub(args.Subagent, made)
	if sub == nil && args.Subagent == "" {
		return fmt.Sprintf("subagent_type must name a subagent. Available: %s.", list(m.subagentNames(t)))
	} else if sub == nil {
		return fmt.Sprintf("there is no subagent '%s'. Available: %s.", args.Subagent, list(m.subagentNames(t)))
	}
	if text, deep := m.tooDeep(t); deep {
		m.refuseCall(c, text)
		return ""
	}
	if id == "" {
		id = m.idFor(c)
	}
	fromEarlierTurn := continued != nil && continued.earlierRuns != nil && !continued.listed
	child := m.startTask(id, &journal.TaskStart{
		Agent: args.Subagent, Parent: t.ID, Call: c.ID, Made: made, Earlier: fromEarlierTurn,
		Background: cmp.Or(sub.Terms.Mode, args.Mode) == Async, Messages: []chat.Message{chat.UserMessage(args.Description)},
	})
	if child.Background {
		m.succeedCall(c, m.statusReport(child), nil)
	} else {
		m.beginWait(c, &journal.Wait{Task: child.ID})
	}
	return ""
}

// lastTask, as continue_task, names the subagent's latest task.
const lastTask = "last"

// namesNoTask reports whether an optional id is left out, or filled in with a way of saying so.
func namesNoTask(id string) bool {
	switch strings.ToLower(id) {
	case "", "none", "null", "nil", "undefined", "n/a", "no", "false", "new":
		return true
	}
	return false
}

// taskToContinue returns the task of t's that continue_task names, if any. Models fill that argument
// in even when the subagent has no task to continue, and it is then ignored.
func (m *Machine) taskToContinue(t *Task, args taskArgs) (earlier *Task, refusal string) {
	if namesNoTask(args.Continue) {
		return nil, ""
	}
	if named := m.tasks[args.Continue]; named != nil && named.parent == t && named.host == nil {
		return named, ""
	}
	var latest *Task
	anyEnded := false
	for _, child := range t.children {
		if child.host != nil || args.Subagent != "" && child.Agent != args.Subagent {
			continue
		}
		anyEnded = anyEnded || child.phase == ended && child.awaiter == nil
		// The startSeq of every task of an earlier turn is 0, so among those the one that ended last wins.
		if latest == nil || cmp.Or(child.startSeq-latest.startSeq, child.Ended.Compare(latest.Ended)) >= 0 {
			latest = child
		}
	}
	switch {
	case !anyEnded:
		return nil, ""
	case args.Continue == lastTask:
		return latest, ""
	}
	return nil, fmt.Sprintf(textNotContinued, args.Continue, latest.ID)
}

// withSubagent names the subagent in the arguments of a delegation that only continues a task, so that
// rules, hooks and people see who would run.
func (m *Machine) withSubagent(t *Task, data json.RawMessage) json.RawMessage {
	var args taskArgs
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &args) != nil || json.Unmarshal(data, &members) != nil || args.Subagent != "" {
		return data
	}
	continued, _ := m.taskToContinue(t, args)
	if continued == nil {
		return data
	}
	members["subagent_type"] = json.RawMessage(encode(continued.Agent))
	return json.RawMessage(encode(members))
}

func (m *Machine) subagentNames(t *Task) (names []string) {
	for _, sub := range m.scope(t).Subagents {
		names = append(names, sub.Agent.Name)
	}
	for _, first := range t.madeAgents {
		names = append(names, first.Agent)
	}
	return names
}

// makeSubagent defines a subagent from what the author allows.
func (m *Machine) makeSubagent(t *Task, args taskArgs) (made *journal.Made, mistake string) {
	s, name := m.scope(t), args.Subagent
	made = &journal.Made{Instructions: args.Instructions, Model: args.Model}
	made.Tools = append(made.Tools, args.Tools...)
	earlier := t.madeAgent(name)
	switch {
	case s.Improvise == nil:
		return nil, "instructions, tools and model cannot be given here."
	case earlier != nil && earlier.Instructions == made.Instructions && earlier.Model == made.Model &&
		slices.Equal(earlier.Tools, made.Tools):
		return earlier, ""
	case earlier != nil || s.subagent(name) != nil:
		return nil, fmt.Sprintf(
			"subagent '%s' already exists. Use it without instructions, tools and model, or choose another name.", name)
	case !ValidName(name):
		return nil, "subagent_type must be a short name of ASCII letters, digits, '-' and '_'."
	case strings.TrimSpace(made.Instructions) == "":
		return nil, "a new subagent needs instructions."
	case made.Model != "" && !slices.Contains(s.Improvise.Models, made.Model):
		return nil, fmt.Sprintf("model '%s' is not allowed. Allowed: %s.", made.Model, list(s.Improvise.Models))
	case len(t.madeAgents) >= countOrDefault(s.Improvise.Max, defaultMade):
		return nil, fmt.Sprintf("no more subagents can be made. Available: %s.", list(m.subagentNames(t)))
	}
	for _, tool := range made.Tools {
		if s.Improvise.Template.Agent.tool(tool) == nil {
			return nil, fmt.Sprintf("tool '%s' is not allowed. Allowed: %s.", tool, list(s.Improvise.toolNames()))
		}
	}
	return made, ""
}

func (m *Machine) beginWait(c *call, w *journal.Wait) {
	m.emit(c.task, c, journal.Event{Kind: journal.CallWaiting, Wait: w})
	m.touchCall(c)
}

func (m *Machine) advanceWait(c *call) {
	switch child := c.child; {
	case c.wait.Tasks != nil:
		m.advanceTasksWait(c)
	case child == nil: // a question, which its answer settles
	case child.phase == ended:
		m.settleDelegation(c, child)
	case child.question != nil && child.ending == nil:
		m.settle(c, chat.Result{Outcome: chat.Success, Text: m.statusReport(child)}, journal.Effect{}, nil)
	}
}

// settleDelegation hands the end of a sync task to the call that waits for it.
func (m *Machine) settleDelegation(c *call, child *Task) {
	t, f := c.task, child.Failure
	s, sub := m.scope(t), m.scope(child)
	switch {
	case child.Status == journal.Cancelled:
		m.interruptCall(c, fmt.Sprintf(textTaskCancelled, child.Agent)+child.progress())
	case child.Status == journal.Completed && s != nil && !s.hooked:
		m.succeedCall(c, child.answer(), nil)
	case child.Status == journal.Completed && (!m.attached(t) || t.force == journal.Hard):
		m.interruptUnhooked(c)
	case child.Status == journal.Completed:
		if m.Stop == nil || t.ending != nil {
			m.launch(t, c, &Step{Op: AfterTask, Tool: &delegation, Args: c.Args, Text: child.answer(), Attempt: 1})
		}
	case !IsRecoverable(f) || sub == nil || sub.Terms.propagatesCrashes(s):
		m.failCallAndTask(c, f)
	case sub.Terms.OnFailure != "":
		m.out.Warn = append(m.out.Warn, child.Task)
		m.failCall(c, chat.Result{Text: sub.Terms.OnFailure}, journal.Effect{}, f)
	default:
		m.out.Warn = append(m.out.Warn, child.Task)
		crashed := func(cause string) string {
			return fmt.Sprintf(textTaskCrashed, child.Agent, strings.TrimSuffix(cause, ".")) + child.progress()
		}
		c.mem.public = crashed(f.Public)
		m.askForRetry(c, crashed(m.errorForModel(child, f)), m.retryKeyOf(c), f)
	}
}

// propagatesCrashes reports whether the subagent's crash ends its parent, which has the given scope.
func (sub *Subagent) propagatesCrashes(parent *Scope) bool {
	return sub.OnFailure == "" && cmp.Or(sub.Crashes, parent.crashes) == Propagate
}

// interruptUnhooked interrupts a call whose task has an answer that its hooks can no longer be shown.
func (m *Machine) interruptUnhooked(c *call) {
	m.interruptCall(c, fmt.Sprintf(textTaskUnseen, c.child.Agent)+c.child.progress())
}

// IsRecoverable reports whether a failure is one that a parent can work round.
func IsRecoverable(f *journal.Failure) bool {
	return f.Kind != journal.ConfigFailure && f.Kind != journal.LimitFailure
}

func (t *Task) answer() string {
	if t.Partial {
		return textPartial + t.Output
	}
	return t.Output
}

// progress tells a parent what a task that did not finish had done, and how to go on from there.
func (t *Task) progress() string {
	if t.historyUnloaded {
		return fmt.Sprintf(textProgressUnread, t.ID)
	}
	done, unsure := map[string]int{}, map[string]int{}
	for _, m := range t.Messages {
		for _, r := range m.Results() {
			if r.Outcome == chat.Success {
				done[r.Name]++
			} else if t.unsureCalls[r.CallID] {
				unsure[r.Name]++
			}
		}
	}
	text := fmt.Sprintf(textProgress, listCounted(done))
	if len(unsure) > 0 {
		text += fmt.Sprintf(textProgressUnsure, listCounted(unsure))
	}
	if t.Failure != nil && t.Failure.BadHistory {
		return text + fmt.Sprintf(textStartAfresh, t.ID)
	}
	return text + fmt.Sprintf(textContinueTask, t.ID)
}

// listCounted lists tools by name, with how often each was called if that was more than once.
func listCounted(calls map[string]int) string {
	tools := slices.Sorted(maps.Keys(calls))
	for i, name := range tools {
		if calls[name] > 1 {
			tools[i] = fmt.Sprintf("%s (%d times)", name, calls[name])
		}
	}
	return list(tools)
}
