package machine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// searching has an agent hold back some of its tools, as if a toolset gave them.
func (w *world) searching(a *Agent) {
	a.Context.ToolSearch = AlwaysSearch
	if a.Name != "made" { // which can have no toolset
		a.Supplied = &Supplied{From: w.rand.IntN(len(a.Tools))}
	}
}

// instructions returns the notes of a tool that may give some.
func (w *world) instructions() map[string]string {
	if !w.chance(15) {
		return nil
	}
	title := pick(w, "one", "two")
	return map[string]string{InstructionNote + title: "mind " + title}
}

// noteGiven keeps the books of the tools that a task has found and the instructions that it was given.
func (w *world) noteGiven(e *journal.Event, c *call) {
	if c.outer != nil || c.detached {
		return
	}
	given := w.book.given[e.Task]
	for _, tool := range simTools {
		if c.Name == toolSearch && strings.Contains(e.Result.Text, "\n- "+tool.Name+":") {
			given.tools = append(given.tools, tool.Name)
		}
	}
	for _, title := range []string{"one", "two"} {
		if strings.Contains(e.Result.Text, fmt.Sprintf(textInstructions, title, "mind "+title)) && !IsBuiltin(c.Name) {
			given.titles = append(given.titles, title)
		}
	}
	w.book.given[e.Task] = given
}

type given struct{ tools, titles []string }

// checkGiven checks that a request offers each tool that was found, no other that is held back, and
// all instructions, or else their titles.
func (w *world) checkGiven(s *Step) {
	given, text := w.book.given[s.Task()], encode(s.Messages)
	offers := func(name string) bool {
		return slices.ContainsFunc(s.Tools(), func(spec chat.ToolSpec) bool { return spec.Name == name })
	}
	for i, tool := range s.Scope.Tools {
		held := s.Scope.Supplied != nil && i >= s.Scope.Supplied.From &&
			!slices.Contains(strings.Fields(s.task.notes.Get(foundNote)), tool.Name)
		if offers(tool.Name) == held || held && (!offers(toolSearch) || slices.Contains(given.tools, tool.Name)) {
			w.fatalf("request of %s is wrong about tool %s", s.Task(), tool.Name)
		}
	}
	for _, title := range given.titles {
		_, left, _ := strings.Cut(text, "if you need them:")
		if !strings.Contains(text, "mind "+title) && !strings.Contains(left, title) {
			w.fatalf("request of %s lacks the instructions %q", s.Task(), title)
		}
	}
}
