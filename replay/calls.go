package replay

import (
	"encoding/json"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// A callKey names the calls that one agent makes of a tool with the same arguments.
type callKey struct{ agent, identity string }

// A recordedCall is what a live replay can serve.
type recordedCall struct {
	approval *journal.Decision // the last
	settled  *journal.Event
	added    []journal.AddedTool // with its result
}

// decision returns what to do with a live call that has parked. It has no verdict if the recorded one still waits.
// An approval runs nothing, since the result is served.
func (c *recordedCall) decision(p *journal.Pending) journal.Decision {
	d := journal.Decision{ID: p.ID, By: "the recording"}
	switch {
	case c.settled == nil:
	case p.Kind == journal.NeedsApproval && c.approval != nil && c.approval.Verdict == journal.Deny:
		d.Verdict, d.Text = journal.Deny, c.approval.Text
	case p.Kind == journal.NeedsApproval:
		d.Verdict = journal.Approve
		if c.approval != nil {
			d.Args = c.approval.Args
		}
	case p.Kind == journal.NeedsAnswer:
		d.Verdict = journal.Deny
	case c.settled.Result.Outcome == chat.Success:
		d.Verdict, d.Text, d.Files = journal.Supply, c.settled.Result.Text, c.settled.Result.Files
	default:
		d.Verdict, d.Text, d.Details = journal.Fail, c.settled.Result.Text, c.settled.Result.Details
	}
	return d
}

// resultOf returns how a recorded run ended, and the calls that its models made.
func resultOf(rec *Recording) (*Result, map[callKey][]*recordedCall, error) {
	var run tree.Tree
	var added []journal.AddedTool
	res, byNode := &Result{Status: journal.Running, Calls: []string{}}, map[*tree.Node]*recordedCall{}
	calls := map[callKey][]*recordedCall{}
	index := func(n *tree.Node, args json.RawMessage) {
		key := callKey{n.Path, machine.Identity(n.Name, args)}
		if !slices.Contains(calls[key], byNode[n]) {
			calls[key] = append(calls[key], byNode[n])
		}
	}
	events := rec.Events()
	for i := range events {
		e := &events[i]
		n := run.Call(e.Task, e.Call)
		if n != nil && byNode[n] == nil {
			byNode[n] = new(recordedCall)
			index(n, n.Call.Args)
		}
		switch {
		case e.Kind == journal.ToolsAdded:
			added = e.Added
		case e.Kind == journal.RunEnded:
			res.Status, res.Failure = e.Status, e.Failure
		case n == nil:
		case e.Kind == journal.CallParked: // with the arguments that hooks left
			index(n, e.Pending.Args)
		case e.Kind == journal.CallDecided && n.Pending != nil && n.Pending.Kind == journal.NeedsApproval:
			byNode[n].approval = e.Decision
		case e.Kind == journal.CallSettled:
			byNode[n].settled, byNode[n].added, added = e, added, nil
		}
		if _, err := run.Apply(e); err != nil {
			return nil, nil, err
		}
	}
	for _, n := range run.Nodes {
		if line := callLine(n); line != "" {
			res.Calls = append(res.Calls, line)
		}
	}
	slices.Sort(res.Calls)
	res.Output, res.Usage = run.Answer(), run.Usage()
	return res, calls, nil
}

// callLine describes a delegation or a model's call of a tool. For any other node it returns "". The wording of a
// task, and the ids and timing of those in the background, are never the same twice.
func callLine(n *tree.Node) string {
	for above := n; above != nil; above = above.Parent {
		if above.IsNested() {
			return ""
		}
	}
	switch {
	case n.Delegate != nil:
		return n.Path + ": task " + n.Delegate.Name
	case n.IsTask(), machine.IsBuiltin(n.Name):
		return ""
	}
	return n.Path + ": " + n.Name + " " + machine.SortedJSON(n.Call.Args)
}
