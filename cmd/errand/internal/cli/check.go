package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/provider/catalog"
)

func checkCommand() *cobra.Command {
	var s source
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate an agent file and print its tree",
		Long: `Find every mistake that a run would find before its first request, a missing key
included, and every rule that can match no call. Print the tree of agents with their rules,
then each model's window and prices. MCP servers are started, to list their tools. No model
is asked.`,
		Args:              arguments(1, 1),
		ValidArgsFunction: completeAgentFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			s.file = args[0]
			agent, err := s.load()
			if err != nil {
				return err
			}
			noteToolsets(agent, map[*errand.Agent]bool{})
			ctx := watchSignals(cmd.Context()).any
			mistakes := agent.Check(ctx)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			_, idle := checkRules(ctx, agent)
			o := outline{seen: map[*errand.Agent]bool{}}
			o.agent(errand.Subagent{Agent: agent}, "", "")
			o.listModels()
			_, err = os.Stdout.WriteString(o.String())
			return errors.Join(mistakes, errors.Join(idle...), err)
		},
	}
	s.bindAgent(cmd)
	return cmd
}

// A notedToolset remembers its tools, so that checking and listing open it only once.
type notedToolset struct {
	errand.Toolset
	tools []errand.Tool
}

func (n *notedToolset) Open(ctx context.Context) (_ []errand.Tool, release func(), err error) {
	n.tools, release, err = n.Toolset.Open(ctx)
	return n.tools, release, err
}

func noteToolsets(a *errand.Agent, seen map[*errand.Agent]bool) {
	if seen[a] {
		return
	}
	seen[a], a.Toolsets = true, slices.Clone(a.Toolsets)
	for i, set := range a.Toolsets {
		a.Toolsets[i] = &notedToolset{Toolset: set}
	}
	for _, sub := range a.Subagents {
		noteToolsets(sub.Agent, seen)
	}
}

// An outline is a tree of agents and their tools, as text.
type outline struct {
	strings.Builder
	seen   map[*errand.Agent]bool
	models []string // a line for each
}

func (o *outline) agent(sub errand.Subagent, branch, indent string) {
	a := sub.Agent
	line := []string{cmp.Or(a.Name, machine.Unnamed)}
	if model, ok := a.Model.(fmt.Stringer); ok {
		line = append(line, model.String())
	}
	if sub.Mode != "" {
		line = append(line, "("+string(sub.Mode)+")")
	}
	if a.Context.Window > 0 {
		line = append(line, "("+describeWindow(a.Context.Window)+")")
	}
	if o.seen[a] {
		fmt.Fprintf(o, "%s%s  (as above)\n", branch, view.Line(a.Name))
		return
	}
	o.seen[a] = true
	o.noteModels(a)
	if a.Description != "" {
		line = append(line, view.Brief(a.Description, 70))
	}
	fmt.Fprintf(o, "%s%s\n", branch, view.Line(strings.Join(line, "  ")))

	tools := a.Tools
	for _, set := range a.Toolsets {
		tools = slices.Concat(tools, set.(*notedToolset).tools)
	}
	var lines []string
	for _, list := range rulesOf(a) {
		for _, text := range list.texts {
			lines = append(lines, list.kind+" "+text)
		}
	}
	for _, tool := range tools {
		line := "tool " + tool.Name
		if tool.Approval {
			line += "  (needs approval)"
		}
		if tool.Only != nil {
			line += "  (only " + strings.Join(tool.Only, ", ") + ")"
		}
		lines = append(lines, line)
	}
	for i, line := range lines {
		branch, _ := view.Branch(indent, i == len(lines)-1 && len(a.Subagents) == 0)
		fmt.Fprintf(o, "%s%s\n", branch, view.Line(line))
	}
	for i, sub := range a.Subagents {
		branch, indent := view.Branch(indent, i == len(a.Subagents)-1)
		o.agent(sub, branch, indent)
	}
}

// noteModels notes each model that an agent names.
func (o *outline) noteModels(a *errand.Agent) {
	o.noteModel(a.Model, a.Prices)
	o.noteModel(a.Context.Model, nil)
	if a.Improvise != nil {
		for _, name := range slices.Sorted(maps.Keys(a.Improvise.Models)) {
			o.noteModel(a.Improvise.Models[name], nil)
		}
	}
}

// noteModel notes a model's window and prices. The agent's own prices, if any, replace the model's.
func (o *outline) noteModel(m chat.Model, prices *errand.Prices) {
	if chain, ok := m.(interface{ Models() []chat.Model }); ok {
		for _, inner := range chain.Models() {
			o.noteModel(inner, prices)
			prices = nil
		}
		return
	}
	name, ok := m.(fmt.Stringer)
	if !ok {
		return
	}
	info := chat.Describe(m)
	if prices != nil {
		info.Tiers = []chat.Tier{{Prices: *prices}}
	}
	line := view.Line(name.String()) + "  " + describeWindow(info.Window) + "; " + describeTiers(info.Tiers)
	if !slices.Contains(o.models, line) {
		o.models = append(o.models, line)
	}
}

func (o *outline) listModels() {
	fmt.Fprintf(o, "\nModels, with prices per million tokens (catalog: %s)\n", catalog.Source())
	for _, line := range o.models {
		fmt.Fprintf(o, "  %s\n", line)
	}
}

func describeWindow(tokens int) string {
	if tokens == 0 {
		return "window unknown"
	}
	return fmt.Sprintf("window %d", tokens)
}

func describeTiers(tiers []chat.Tier) string {
	var parts []string
	for _, t := range tiers {
		part := fmt.Sprintf("$%g in, $%g out", t.Input, t.Output)
		if t.CacheRead > 0 {
			part += fmt.Sprintf(", $%g cache read", t.CacheRead)
		}
		if t.CacheWrite > 0 {
			part += fmt.Sprintf(", $%g cache write", t.CacheWrite)
		}
		if t.Above > 0 {
			part = fmt.Sprintf("above %d tokens %s", t.Above, part)
		}
		parts = append(parts, part)
	}
	return cmp.Or(strings.Join(parts, "; "), "prices unknown")
}
