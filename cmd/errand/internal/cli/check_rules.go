package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/internal/rule"
	"github.com/errand-go/errand/journal"
)

// A ruleList is an agent's rules of one kind.
type ruleList struct {
	kind  string
	texts []string
}

func rulesOf(a *errand.Agent) []ruleList {
	return []ruleList{{"deny", a.Permissions.Deny}, {"ask", a.Permissions.Ask}, {"allow", a.Permissions.Allow}}
}

// A reach is the tools of an agent and of those below it.
type reach struct {
	tools     []errand.Tool
	subagents []string
	improvise bool
	partial   bool // a server gave no tools, so that it may have others
}

// checkRules reports the rules of an agent, and of those below it, that can match no call.
func checkRules(ctx context.Context, a *errand.Agent) (r reach, mistakes []error) {
	r.tools, r.improvise = slices.Clone(a.Tools), a.Improvise != nil
	for _, set := range a.Toolsets {
		r.tools = append(r.tools, set.(*notedToolset).tools...)
		r.partial = r.partial || len(set.(*notedToolset).tools) == 0
	}
	if r.improvise {
		r.tools = append(r.tools, a.Improvise.Tools...)
	}
	for _, sub := range a.Subagents {
		below, theirs := checkRules(ctx, sub.Agent)
		r.tools, mistakes = append(r.tools, below.tools...), append(mistakes, theirs...)
		r.subagents = append(append(r.subagents, sub.Agent.Name), below.subagents...)
		r.improvise, r.partial = r.improvise || below.improvise, r.partial || below.partial
	}
	for _, list := range rulesOf(a) {
		for _, text := range list.texts {
			parsed, _ := rule.Parse(text) // the file has loaded
			if err := r.check(ctx, parsed, list.kind == "allow"); err != nil {
				mistakes = append(mistakes, &errand.ConfigError{
					Err: fmt.Errorf("agent %s: the %s rule %s %w", cmp.Or(a.Name, machine.Unnamed), list.kind, text, err),
				})
			}
		}
	}
	return r, mistakes
}

// ruleless are the built-in tools that rules do not govern.
var ruleless = []string{"check_task", "wait_tasks", "message_task", "cancel_task", "ask_parent", "recall"}

// check returns why a rule can match no call, or nil.
func (r reach) check(ctx context.Context, about rule.Rule, allows bool) error {
	err := errors.New("can match no tool of this agent or of one below it")
	if slices.Contains(ruleless, about.Tool) {
		err = errors.New("can match no tool: of those for tasks and history, rules govern only task")
	}
	if r.partial && (strings.Contains(about.Tool, "__") || strings.Contains(about.Tool, "*")) {
		return nil
	}
	if about.Names("task") && (r.improvise || len(r.subagents) > 0) {
		s := new(journal.Subject)
		for _, name := range r.subagents {
			s.Targets = append(s.Targets, journal.Target{Text: name})
		}
		if _, caught := (rule.List{about}).Catch(s); caught || r.improvise {
			return nil
		}
		err = errors.New("can match no call: its pattern names no subagent")
	}
	for i := range r.tools {
		if about.Names(r.tools[i].Name) {
			if err = checkPattern(ctx, about, &r.tools[i], allows); err == nil {
				return nil
			}
		}
	}
	return err
}

// checkPattern tries a rule on the plainest call that its pattern describes.
func checkPattern(ctx context.Context, r rule.Rule, tool *errand.Tool, allows bool) error {
	switch {
	case r.Pattern == "":
		return nil
	case tool.Subject == nil:
		if strings.Contains("{*", r.Pattern[:1]) && strings.Contains("}*", r.Pattern[len(r.Pattern)-1:]) {
			return nil
		}
		return fmt.Errorf(`can match no call: a pattern for %s is about its arguments as JSON, as in *"name":"value"*`,
			tool.Name)
	}
	if tool.Name == "shell" && !allows {
		return nil // which is also matched against commands as they were written
	}
	sample := strings.NewReplacer(`\\`, `\`, `\*`, "*", "**", "x", "*", "x").Replace(r.Pattern)
	if tool.Name == "shell" && strings.HasSuffix(r.Pattern, ":*") {
		sample = strings.TrimSuffix(sample, ":x")
	} else if tool.Name != "shell" && strings.HasSuffix(sample, "/") {
		sample += "x"
	}
	if strings.HasPrefix(sample, "~/") && tool.Name != "shell" {
		return errors.New("can match no call: paths are relative to the root, and ~ is not expanded")
	} else if strings.HasPrefix(r.Pattern, "/") && !allows {
		return nil // the root may be under it
	}
	args, _ := json.Marshal(map[string]string{"command": sample, "path": sample}) // texts always can be
	subject, err := tool.Subject(ctx, args)
	if err != nil {
		return errors.New("can match no call: it is outside the root folder")
	}
	if _, caught := (rule.List{r}).Catch(&subject); caught && !allows || (rule.List{r}).Cover(&subject) {
		return nil
	}
	var seen []string
	for _, t := range subject.Targets {
		if t.Opaque && !t.Hidden {
			return errors.New("can match no call: no wildcard allows a command that could run anything")
		} else if !t.Hidden {
			seen = append(seen, t.Text)
		}
	}
	if tool.Name == "shell" && len(seen) == 1 && seen[0] == sample {
		return nil // it covers other calls, such as "find" with no -exec
	}
	return fmt.Errorf("can match no call: rules see one such as %q as %q", sample, seen)
}
