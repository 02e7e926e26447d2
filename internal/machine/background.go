package machine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// ownTask returns a task that c's agent started. For any other id it fails c and returns nil.
func (m *Machine) ownTask(c *call, id string) *Task {
	if t := m.tasks[id]; t != nil && t.parent == c.task && t.host == nil {
		return t
	}
	var ids []string
	for _, t := range c.task.tasks() {
		ids = append(ids, t.ID)
	}
	if len(ids) == 0 {
		m.refuseCall(c, fmt.Sprintf(textNoTaskYet, id))
	} else {
		m.refuseCall(c, fmt.Sprintf(textNoTask, id, list(ids[max(0, len(ids)-20):])))
	}
	return nil
}

// tasks returns the tasks that t has delegated, but for those that a call is still waiting for.
func (t *Task) tasks() []*Task {
	return slices.DeleteFunc(slices.Clone(t.children), func(t *Task) bool { return t.host != nil || t.awaiter != nil })
}

func (t *Task) collected() bool { return t.phase == ended && t.reported }

func (t *Task) uncollected() []*Task { return slices.DeleteFunc(t.tasks(), (*Task).collected) }

// newQuestion reports whether one of t's tasks has a question that t has not been shown.
func (t *Task) newQuestion() bool {
	return slices.ContainsFunc(t.asking, func(t *Task) bool { return !t.reported && t.awaiter == nil })
}

// meansAllTasks reports whether an optional id picks out no one task.
func meansAllTasks(id string) bool {
	return namesNoTask(id) || strings.EqualFold(id, "all") || id == "*"
}

type checkArgs struct {
	ID     string `json:"task_id"`
	Offset int    `json:"offset"`
}

func (m *Machine) checkTaskTool(c *call, args checkArgs) (mistake string) {
	if meansAllTasks(args.ID) {
		m.settleReports(c, c.task.tasks(), "")
	} else if t := m.ownTask(c, args.ID); t != nil && t.historyUnloaded && t.phase == ended {
		m.readHistory(c.task, c, t)
	} else if t != nil {
		if args.Offset < 0 || args.Offset > len(t.answer()) {
			return fmt.Sprintf("offset must be between 0 and %d.", len(t.answer()))
		}
		m.settleReport(c, t, args.Offset)
	}
	return ""
}

type waitArgs struct {
	IDs     []string `json:"task_ids"`
	Mode    string   `json:"mode"`
	Seconds *float64 `json:"timeout_seconds"`
}

// Bounds on a timeout, in seconds. In the journal zero means none, and a time.Duration holds little more.
const minWait, maxWait = 1e-6, 1e9

func (m *Machine) waitTasksTool(c *call, args waitArgs) (mistake string) {
	if args.Mode != "" && args.Mode != "all" && args.Mode != "any" {
		return `mode must be "all" or "any".`
	}
	w := &journal.TasksWait{Any: args.Mode == "any"}
	if args.Seconds != nil {
		if *args.Seconds < 0 {
			return "timeout_seconds cannot be negative."
		}
		w.Seconds = min(max(*args.Seconds, minWait), maxWait)
	}
	if len(args.IDs) == 1 && meansAllTasks(args.IDs[0]) {
		args.IDs = nil
	}
	for _, id := range args.IDs {
		if m.ownTask(c, id) == nil {
			return ""
		}
		if !slices.Contains(w.IDs, id) {
			w.IDs = append(w.IDs, id)
		}
	}
	m.beginWait(c, &journal.Wait{Tasks: w})
	return ""
}

// advanceTasksWait ends a wait when its tasks have, when a task has a question, or when its time is up.
func (m *Machine) advanceTasksWait(c *call) {
	t, w := c.task, c.wait.Tasks
	live, unread, asked := t.unawaited, t.unread, len(t.asking)
	var tasks []*Task
	if len(w.IDs) > 0 {
		live, unread, asked = 0, 0, 0
		for _, id := range w.IDs {
			if task := m.tasks[id]; task != nil {
				tasks = append(tasks, task)
				live += oneIf(task.phase != ended)
				unread += oneIf(task.phase == ended && !task.reported)
				asked += oneIf(task.question != nil && task.ending == nil)
			}
		}
	}
	note := ""
	switch {
	case live == 0 || w.Any && unread > 0 || asked > 0 || t.newQuestion():
	case w.Seconds > 0 && m.dueOrSetTimer(timer{at: c.waitDeadline.Add(m.timeStopped), call: c}, &c.mem.timer):
		note = textWaitTimedOut
	default:
		if !slices.Contains(t.mem.waiters, c) {
			t.mem.waiters = append(t.mem.waiters, c)
		}
		return
	}
	t.mem.waiters = slices.DeleteFunc(t.mem.waiters, func(other *call) bool { return other == c })
	if len(w.IDs) == 0 {
		tasks = t.uncollected()
	}
	for _, asker := range t.asking {
		if !asker.reported && asker.awaiter == nil && !slices.Contains(tasks, asker) {
			tasks = append(tasks, asker)
		}
	}
	m.settleReports(c, tasks, note)
}

type messageArgs struct {
	ID      string `json:"task_id"`
	Message string `json:"message"`
}

func (m *Machine) messageTaskTool(c *call, args messageArgs) (mistake string) {
	if strings.TrimSpace(args.Message) == "" {
		return "message is empty."
	}
	switch t := m.ownTask(c, args.ID); {
	case t == nil:
	case t.phase == ended:
		m.refuseCall(c, fmt.Sprintf(textTaskEnded, t.ID, t.Status))
	case t.ending != nil:
		m.refuseCall(c, fmt.Sprintf(textTaskEnded, t.ID, t.ending.Status))
	case t.question == nil:
		m.message(t, args.Message)
		m.succeedCall(c, fmt.Sprintf(textSteered, t.ID), nil)
	case t.Background || t.awaiter != nil:
		m.message(t, args.Message)
		m.succeedCall(c, fmt.Sprintf(textAnswered, t.ID), nil)
	default: // this call stands in for the one that started the task
		m.message(t, args.Message)
		m.beginWait(c, &journal.Wait{Task: t.ID})
		m.tellParent(t) // a wait for all tasks no longer covers it
	}
	return ""
}

type cancelArgs struct {
	ID    string `json:"task_id"`
	Force bool   `json:"force"`
}

func (m *Machine) cancelTaskTool(c *call, args cancelArgs) (mistake string) {
	force := journal.Soft
	if args.Force {
		force = journal.Hard
	}
	switch t := m.ownTask(c, args.ID); {
	case t == nil:
	case args.Force || t.treeLoad.work == 0: // it will end at once
		m.cancelTask(t, force)
		m.beginWait(c, &journal.Wait{Tasks: &journal.TasksWait{IDs: []string{t.ID}}})
	default:
		m.cancelTask(t, force)
		m.succeedCall(c, fmt.Sprintf(textCancelling, t.ID), nil)
	}
	return ""
}

type askArgs struct {
	Question string `json:"question"`
}

func (m *Machine) askParentTool(c *call, args askArgs) (mistake string) {
	switch t := c.task; {
	case strings.TrimSpace(args.Question) == "":
		return "question is empty."
	case t.question != nil:
		m.refuseCall(c, textOneQuestion)
	case t.questions >= m.scope(t).Terms.MaxQuestions:
		m.refuseCall(c, fmt.Sprintf(textNoMoreQuestions, t.questions))
	default:
		m.beginWait(c, &journal.Wait{Question: args.Question})
		m.tellParent(t)
	}
	return ""
}

// settleReport answers c with a report of one task, giving its result even if it was given before.
func (m *Machine) settleReport(c *call, t *Task, offset int) {
	r := chat.Result{Outcome: chat.Success, Text: m.report(t, offset, m.room(c.task), m.errorForModel)}
	if t.Status == journal.Failed {
		c.mem.public = m.report(t, offset, m.room(c.task), forEndUsers)
		r.Outcome = chat.Failed
	}
	m.settle(c, r, journal.Effect{}, t.Failure, t.ID)
}

func (m *Machine) settleReports(c *call, tasks []*Task, note string) {
	text, reported, failure := m.reports(c.task, tasks, m.errorForModel)
	if slices.ContainsFunc(tasks, func(t *Task) bool { return t.Status == journal.Failed }) {
		public, _, _ := m.reports(c.task, tasks, forEndUsers)
		c.mem.public = note + public
	}
	r := chat.Result{Outcome: chat.Success, Text: note + text}
	if failure != nil {
		r.Outcome = chat.Failed
	}
	m.settle(c, r, journal.Effect{}, failure, reported...)
}
