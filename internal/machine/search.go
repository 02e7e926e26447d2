package machine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// Tools whose declarations would crowd the window are held back behind a search tool. The names of
// those that a task has found are one of its notes, so they last through restarts, turns and compactions.

const (
	toolSearch = "search_tools"
	foundNote  = "errand.found" // names, parted by spaces, the latest last

	heldPercent  = 10  // of the window, which declarations must pass to be held back
	foundPercent = 20  // of the window, beyond which the earliest found tools are held back again
	maxOwnTools  = 20  // an agent's own tools are held back only if it has more than these
	searchTokens = 150 // about the least that the search tool itself takes
	maxFound     = 5   // by one search
)

// ToolSearch says when tools are held back. Zero inherits, and at the root decides by their size.
type ToolSearch int

// The values of [ToolSearch].
const (
	AlwaysSearch ToolSearch = iota + 1
	NeverSearch
)

var searchSchema = json.RawMessage(`{"type":"object","properties":{"query":{"type":"string",` +
	`"description":"A few words for what you want to do, or the names of tools"}},"required":["query"]}`)

const (
	textSearch = "Finds tools that you have but are not shown yet, and makes them ready to call. " +
		"Search before you say that you cannot do something. There are %d: %s"
	textFound    = "You can now call these tools:"
	textNotFound = "No tool matches. Try other words. There are: %s"
)

// A shelf is the tools that a scope holds back, at one size of its window.
type shelf struct {
	window int
	held   []chat.ToolSpec
	index  *toolIndex // made at the first search
}

// shelf returns what t's model has to search for, or nil if it is offered every tool.
func (m *Machine) shelf(t *Task) *shelf {
	s := m.scope(t)
	window := cmp.Or(least(s.statedWindow(), m.learnedWindow(t)), unknownRoom)
	if s.shelf.window != window {
		s.shelf = shelf{window: window, held: s.toolsToHold(window)}
	}
	if s.shelf.held == nil {
		return nil
	}
	return &s.shelf
}

// toolsToHold returns the tools of the scope's toolsets or, if its own are many, all.
func (s *Scope) toolsToHold(window int) (held []chat.ToolSpec) {
	always, limit := s.context.ToolSearch == AlwaysSearch, window*heldPercent/100
	if s.context.ToolSearch == NeverSearch || !always && specTokens(s.Specs...) <= limit {
		return nil
	}
	own := len(s.Specs)
	if s.Supplied != nil {
		own = s.Supplied.From
	}
	held = s.Specs[own:]
	if own > maxOwnTools && (always || specTokens(s.Specs[:own]...) > limit) {
		held = s.Specs
	}
	if len(held) == 0 || !always && specTokens(held...) <= 2*searchTokens {
		return nil
	}
	return held
}

func specTokens(specs ...chat.ToolSpec) int { return setupTokens(&journal.Setup{Tools: specs}) }

func (s *shelf) spec(name string) *chat.ToolSpec {
	if i := slices.IndexFunc(s.held, func(spec chat.ToolSpec) bool { return spec.Name == name }); i >= 0 {
		return &s.held[i]
	}
	return nil
}

// searchName returns the name of the search tool. A tool of the user's keeps its own.
func (a *Agent) searchName() string {
	name := toolSearch
	for a.tool(name) != nil {
		name += "_"
	}
	return name
}

func (m *Machine) isSearch(c *call) bool {
	return strings.HasPrefix(c.Name, toolSearch) && c.Name == m.scope(c.task).searchName() && m.shelf(c.task) != nil
}

// offer returns the tools of a request: those that are not held back, the search tool, and those that were found.
func (s *shelf) offer(scope *Scope, found string) []chat.ToolSpec {
	specs := slices.DeleteFunc(slices.Clone(scope.offer()), func(spec chat.ToolSpec) bool {
		return s.spec(spec.Name) != nil
	})
	description := cmp.Or(scope.Descriptions[toolSearch], fmt.Sprintf(textSearch, len(s.held), s.contents()))
	specs = append(specs, chat.ToolSpec{Name: scope.searchName(), Description: description, Schema: searchSchema})
	for name := range strings.FieldsSeq(found) {
		if spec := s.spec(name); spec != nil {
			specs = append(specs, *spec)
		}
	}
	return specs
}

// contents names some of the tools of each server, in a small part of what their declarations would take.
func (s *shelf) contents() string {
	var servers []string
	names := map[string][]string{}
	for _, spec := range s.held {
		server, _, found := strings.Cut(spec.Name, "__")
		if !found {
			server = ""
		}
		if names[server] == nil {
			servers = append(servers, server)
		}
		names[server] = append(names[server], spec.Name)
	}
	size := max(min(specTokens(s.held...)/30, s.window/100)*bytesPerToken, 300) / len(servers)
	for i, server := range servers {
		all, shown := names[server], 1
		for used := len(all[0]); shown < len(all) && used+len(all[shown]) < size; shown++ {
			used += len(all[shown]) + len(", ")
		}
		servers[i] = list(all[:shown])
		if shown < len(all) {
			servers[i] += fmt.Sprintf(" and %d more", len(all)-shown)
		}
	}
	return strings.Join(servers, "; ") + "."
}

type searchArgs struct {
	Query string `json:"query"`
}

func (m *Machine) searchTool(c *call, args searchArgs) (mistake string) {
	s := m.shelf(c.task)
	if s.index == nil {
		s.index = newToolIndex(s.held)
	}
	var names []string
	text := textFound
	for _, i := range s.index.search(args.Query, maxFound) {
		names = append(names, s.held[i].Name)
		text += "\n- " + s.held[i].Name + ": " + beginning(s.held[i].Description, 100)
	}
	if names == nil {
		text = fmt.Sprintf(textNotFound, s.contents())
	} else {
		c.mem.notes = map[string]string{foundNote: s.withFound(c.task, names)}
	}
	m.succeedCall(c, text, nil)
	return ""
}

// withFound returns t's note of found tools with more names. The earliest give way if all would take too much
// room, but not the results of the last two searches.
func (s *shelf) withFound(t *Task, more []string) string {
	names := strings.Fields(t.notes.Get(foundNote))
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	room := s.window * foundPercent / 100
	for i := len(names) - 1; i >= 0; i-- {
		if spec := s.spec(names[i]); spec != nil {
			room -= specTokens(*spec)
		}
		if room < 0 && len(names)-i > 2*maxFound && !slices.Contains(more, names[i]) {
			names = slices.Delete(names, i, i+1)
		}
	}
	return strings.Join(names, " ")
}

// noteCalled returns a call's notes, with its tool among those found if the model called it without a search.
// Whatever became of the call, the model then has its schema.
func (m *Machine) noteCalled(c *call, notes map[string]string) map[string]string {
	if c.outer != nil || c.detached || m.tool(c) == nil {
		return notes
	}
	if s := m.shelf(c.task); s != nil && s.spec(c.Name) != nil {
		if found := s.withFound(c.task, []string{c.Name}); found != c.task.notes.Get(foundNote) {
			setKey(&notes, foundNote, found)
		}
	}
	return notes
}
