package replay

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// setups is what a recording shows of its agents.
type setups struct {
	rootModel string
	// supplied has, by an agent's path, the setups of its requests in the run that have toolsets' tools.
	supplied map[string][]*journal.Setup
}

// piecesOf returns what the requests of a conversation hold, by ID.
func piecesOf(rec *Recording) map[string]*journal.Piece {
	pieces := map[string]*journal.Piece{}
	for _, events := range rec.turns {
		for i := range events {
			if p := events[i].Piece; p != nil {
				pieces[p.ID] = p
			}
		}
	}
	return pieces
}

// pathsOf returns the path of each task's agent.
func pathsOf(events []journal.Event) map[string]string {
	paths := map[string]string{}
	for i := range events {
		if e := &events[i]; e.Kind == journal.TaskStarted {
			paths[e.Task] = path.Join(paths[e.Start.Parent], e.Start.Agent)
		}
	}
	return paths
}

func readSetups(rec *Recording) *setups {
	s := &setups{supplied: map[string][]*journal.Setup{}}
	pieces, events := piecesOf(rec), rec.Events()
	paths := pathsOf(events)
	for i := range events {
		e := &events[i]
		if e.Kind != journal.Requested && e.Kind != journal.SummaryRequested || e.Sent == nil {
			continue
		}
		if e.Kind == journal.Requested && s.rootModel == "" { // the root's own, or else one that a plan hands down
			s.rootModel = e.Sent.Model
		}
		p, agent := pieces[e.Sent.Setup], paths[e.Task]
		if p != nil && p.Setup != nil && p.Setup.Supplied != nil && !slices.Contains(s.supplied[agent], p.Setup) {
			s.supplied[agent] = append(s.supplied[agent], p.Setup)
		}
	}
	return s
}

// toolset returns what the toolsets of an agent supplied. One that is in the tree twice may have worked
// only in its other place.
func (s *setups) toolset(agent string, own []errand.Tool) *toolset {
	recorded := s.supplied[agent]
	for _, other := range slices.Sorted(maps.Keys(s.supplied)) {
		if recorded == nil && path.Base(other) == path.Base(agent) {
			recorded = s.supplied[other]
		}
	}
	set := &toolset{added: map[string]journal.SuppliedTool{}}
	for _, setup := range recorded {
		specs := map[string]chat.ToolSpec{}
		for _, spec := range slices.Concat(setup.Tools, setup.Supplied.Held) {
			specs[spec.Name] = spec
		}
		for _, t := range own {
			delete(specs, t.Name)
		}
		first := len(set.tools) == 0
		for _, t := range setup.Supplied.Tools {
			if spec, ok := specs[t.Name]; t.Added {
				set.added[t.Name] = t
			} else if ok && first {
				set.tools = append(set.tools, suppliedTool(spec, t))
			}
		}
		if first {
			set.instructions = setup.Supplied.Instructions
		}
	}
	return set
}

// A toolset stands in for all those of one agent.
type toolset struct {
	instructions string
	tools        []errand.Tool
	added        map[string]journal.SuppliedTool
}

func (s *toolset) Open(context.Context) ([]errand.Tool, func(), error) { return s.tools, nil, nil }
func (s *toolset) Instructions() string                                { return s.instructions }
func (s *toolset) Grows(errand.Toolset) bool                           { return len(s.added) > 0 }
func (s *toolset) Added(context.Context) []journal.AddedTool           { return nil }

func (s *toolset) Tool(added journal.AddedTool) (errand.Tool, bool) {
	settings, ok := s.added[added.Name]
	return suppliedTool(added.ToolSpec, settings), ok
}

func suppliedTool(spec chat.ToolSpec, s journal.SuppliedTool) errand.Tool {
	body := func(context.Context, json.RawMessage) (errand.Content, error) { return errand.Content{}, errServed }
	if s.Deferred {
		body = nil
	}
	t := errand.RawTool(spec.Name, spec.Description, spec.Schema, body)
	t.Approval, t.DefaultApproval, t.Idempotent, t.Alone = s.Approval, s.DefaultApproval, s.Idempotent, s.Alone
	t.Retries, t.FailWhenSpent, t.DisableAfter = s.Retries, s.FailWhenSpent, s.DisableAfter
	t.Timeout, t.Expiry = time.Duration(s.Timeout), time.Duration(s.Expiry)
	if s.Checked {
		t.Validate = func(context.Context, json.RawMessage) error { return ErrAsRecorded }
	}
	return t
}
