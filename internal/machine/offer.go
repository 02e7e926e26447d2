package machine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
)

// The machine's own tools.
const (
	toolTask    = "task"
	toolCheck   = "check_task"
	toolWait    = "wait_tasks"
	toolMessage = "message_task"
	toolCancel  = "cancel_task"
	toolAsk     = "ask_parent"
)

// taskTools are the built-in tools besides task itself.
var taskTools = []chat.ToolSpec{
	{
		Name:        toolCheck,
		Description: "Reports on one of your tasks, or on all of them, without waiting. Returns each task's id, status, and result, error or question.",
		Schema: json.RawMessage(
			`{"type":"object","properties":{"task_id":{"type":"string","description":"Leave out for all tasks"},"offset":{"type":"integer","description":"Where to go on reading a long result"}}}`),
	},
	{
		Name:        toolWait,
		Description: "Waits for background tasks, then reports each one's status and result. Returns early if a task has a question. A timeout cancels nothing.",
		Schema: json.RawMessage(
			`{"type":"object","properties":{"task_ids":{"type":"array","items":{"type":"string"},"description":"Leave out for all tasks"},"mode":{"type":"string","enum":["all","any"]},"timeout_seconds":{"type":"number"}}}`),
	},
	{
		Name:        toolMessage,
		Description: "Answers a task's question, or steers a running task. Returns a confirmation or, when it answers a sync task, that task's result.",
		Schema: json.RawMessage(
			`{"type":"object","properties":{"task_id":{"type":"string"},"message":{"type":"string"}},"required":["task_id","message"]}`),
	},
	{
		Name:        toolCancel,
		Description: "Stops a task that you no longer need: after its current step or, with force, at once. Returns its status.",
		Schema: json.RawMessage(
			`{"type":"object","properties":{"task_id":{"type":"string"},"force":{"type":"boolean"}},"required":["task_id"]}`),
	},
	{
		Name:        toolAsk,
		Description: "Asks the agent that gave you this task a question, when you cannot go on without the answer. Returns the answer.",
		Schema:      json.RawMessage(`{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}`),
	},
}

const taskDescription = "Hands a task to a subagent, which sees nothing but your description, so make it complete. Returns the subagent's answer, or why it failed. Call it several times in one turn to work in parallel."

// IsBuiltin reports whether the machine has a tool of that name.
func IsBuiltin(name string) bool {
	return name == toolTask || name == toolAsk || name == toolRecall || name == toolSearch || isManaging(name)
}

func isManaging(name string) bool {
	return name == toolCheck || name == toolWait || name == toolMessage || name == toolCancel
}

// Reserves reports whether the agent, given terms if it is a subagent, is offered a built-in tool of that name.
func (a *Agent) Reserves(name string, terms *Subagent) bool {
	switch name {
	case toolTask:
		return len(a.Subagents) > 0 || a.Improvise != nil
	case toolAsk:
		return terms != nil && terms.MaxQuestions > 0
	}
	return isManaging(name) && a.anyTerms(func(s *Subagent) bool { return s.Mode != Sync || s.MaxQuestions > 0 })
}

func (s *Scope) offered(name string) bool { return s.Reserves(name, s.Terms) }

func (a *Agent) anyTerms(match func(*Subagent) bool) bool {
	for i := range a.Subagents {
		if match(&a.Subagents[i]) {
			return true
		}
	}
	return a.Improvise != nil && match(&a.Improvise.Template)
}

// offer returns the tools that the scope's model is told of from the start.
func (s *Scope) offer() []chat.ToolSpec {
	specs := &s.offers[oneIf(s.offered(toolAsk))]
	if *specs != nil {
		return *specs
	}
	*specs = slices.Clip(s.Specs)
	if *specs == nil {
		*specs = []chat.ToolSpec{}
	}
	if s.offered(toolTask) {
		*specs = append(*specs, s.taskSpec())
	}
	for _, spec := range taskTools {
		if s.offered(spec.Name) {
			spec.Description = cmp.Or(s.Descriptions[spec.Name], spec.Description)
			*specs = append(*specs, spec)
		}
	}
	*specs = slices.Clip(*specs)
	return *specs
}

func (a *Agent) taskSpec() chat.ToolSpec {
	description := cmp.Or(a.Descriptions[toolTask], taskDescription)
	var names []string
	for i, sub := range a.Subagents {
		if i == 0 {
			description += "\n\nSubagents:"
		}
		names = append(names, sub.Agent.Name)
		description += "\n- " + sub.Agent.Name
		if sub.Mode == Async {
			description += " (always in the background)"
		}
		if sub.Description != "" {
			description += ": " + sub.Description
		}
	}
	subagent := `{"type":"string"` + enum(names) + `}`
	var more strings.Builder
	if a.anyTerms(func(s *Subagent) bool { return s.Mode == "" }) {
		more.WriteString(
			`,"mode":{"type":"string","enum":["sync","async"],"description":"sync, the default, waits for the answer; async returns a task id at once"}`)
	}
	if im := a.Improvise; im != nil {
		subagent = `{"type":"string","description":"An existing subagent, or a name for a new one"}`
		more.WriteString(
			`,"instructions":{"type":"string","description":"Makes a new subagent, which you can then use again by its name"}`)
		if tools := im.toolNames(); len(tools) > 0 {
			fmt.Fprintf(&more,
				`,"tools":{"type":"array","items":{"type":"string"%s},"description":"The new subagent's tools"}`, enum(tools))
		}
		if len(im.Models) > 0 {
			fmt.Fprintf(&more, `,"model":{"type":"string"%s,"description":"The new subagent's model"}`, enum(im.Models))
		}
	}
	return chat.ToolSpec{Name: toolTask, Description: description, Schema: fmt.Appendf(nil,
		`{"type":"object","properties":{"subagent_type":%s,"description":{"type":"string","description":"What to do, with all that is needed to do it"},`+
			`"continue_task":{"type":"string","description":"Leave out for new work. To go on with an ended task's history: its id, or last"}%s},"required":["subagent_type","description"]}`,
		subagent, more.String())}
}

func enum(values []string) string {
	data, _ := json.Marshal(values) // strings can be encoded
	return `,"enum":` + string(data)
}

func (im *Improvise) toolNames() (names []string) {
	for _, tool := range im.Template.Agent.Tools {
		names = append(names, tool.Name)
	}
	return names
}
