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

// catches reports whether any of the rules names a call of a tool.
func (l ruleList) catches(tool string, s *journal.Subject) bool {
	return slices.ContainsFunc(l.texts, func(text string) bool {
		r, _ := rule.Parse(text) // the file has loaded
		_, caught := rule.List{r}.For(tool).Catch(s)
		return caught
	})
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
			if err := r.check(ctx, parsed, list); err != nil {
				mistakes = append(mistakes, &errand.ConfigError{
					Err: fmt.Errorf("agent %s: the %s rule %s %w", cmp.Or(a.Name, machine.Unnamed), list.kind, text, err),
				})
			}
		}
	}
	return r, mistakes
}

// ruleless are the built-in tools that rules do not govern.
var ruleless = []string{
	"check_task", "wait_tasks", "message_task", "cancel_task", "ask_parent", "recall", "search_tools",
}

// check returns why a rule of a list can match no call, or nil.
func (r reach) check(ctx context.Context, about rule.Rule, list ruleList) error {
	err := errors.New("can match no tool of this agent or of one below it")
	if slices.Contains(ruleless, about.Tool) {
		err = errors.New("can match no tool: of those for tasks, history and search, rules govern only task")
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
			if err = checkPattern(ctx, about, &r.tools[i], list); err == nil {
				return nil
			}
		}
	}
	return err
}

// checkPattern tries a rule on the plainest call that its pattern describes.
func checkPattern(ctx context.Context, r rule.Rule, tool *errand.Tool, list ruleList) error {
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
	if tool.Name == "skill" {
		return nil
	}
	if tool.Name == "fetch" {
		return checkHostPattern(ctx, r, tool)
	}
	if tool.Name == "shell" {
		if list.kind != "allow" {
			return nil // it is also matched against commands as they were written
		}
		return checkShellPattern(ctx, r, tool)
	}
	samples := r.SamplePaths()
	if samples == nil {
		return fmt.Errorf("has braces that stand for over %d patterns", rule.MaxChoices)
	}
	for _, sample := range samples {
		if err := checkPath(ctx, r, tool, list, sample); err != nil {
			return err
		}
	}
	return nil
}

// checkHostPattern tries a rule on the plainest host that its pattern describes.
func checkHostPattern(ctx context.Context, r rule.Rule, tool *errand.Tool) error {
	for _, filler := range []string{"x", "1"} { // of a name, or of an address or port
		subject, err := sampleSubject(ctx, tool, strings.ReplaceAll(r.Pattern, "*", filler))
		if _, caught := (rule.List{r}).Catch(&subject); err == nil && caught {
			return nil
		}
	}
	return errors.New("can match no call: a pattern for fetch is a host, as in fetch(*.go.dev)")
}

// checkShellPattern tries an allow rule on the plainest command that its pattern describes.
func checkShellPattern(ctx context.Context, r rule.Rule, tool *errand.Tool) error {
	sample := strings.NewReplacer(`\\`, `\`, `\*`, "*", "**", "x", "*", "x").Replace(r.Pattern)
	if strings.HasSuffix(r.Pattern, ":*") {
		sample = strings.TrimSuffix(sample, ":x")
	}
	subject, err := sampleSubject(ctx, tool, sample)
	if err != nil || (rule.List{r}).Cover(&subject) {
		return err
	}
	if slices.ContainsFunc(subject.Targets, func(t journal.Target) bool { return t.Opaque && !t.Hidden }) {
		return errors.New("can match no call: no wildcard allows a command that could run anything")
	}
	if slices.Equal(shownTargets(subject), []string{sample}) {
		return nil // it covers other calls, such as "find" with no -exec
	}
	return seenOtherwise(sample, subject)
}

// checkPath tries a rule of a list on a path that its pattern describes.
func checkPath(ctx context.Context, r rule.Rule, tool *errand.Tool, list ruleList, sample string) error {
	if strings.HasPrefix(sample, "~/") {
		return errors.New("can match no call: paths are relative to the root, and ~ is not expanded")
	}
	subject, err := sampleSubject(ctx, tool, sample)
	if err != nil && list.kind != "allow" { // in which a leading slash also stands for the root
		subject, err = sampleSubject(ctx, tool, strings.TrimLeft(sample, "/"))
	}
	if err != nil || (rule.List{r}).Cover(&subject) {
		return err
	}
	if _, caught := (rule.List{r}).Catch(&subject); !caught || list.kind == "allow" {
		return seenOtherwise(sample, subject)
	}
	// The rule may have caught only the name of a link.
	direct, err := sampleSubject(ctx, tool, subject.Text)
	if err == nil && !list.catches(tool.Name, &direct) {
		return fmt.Errorf("names a link, but not where it leads: add a rule that matches %q", subject.Text)
	}
	return nil
}

// sampleSubject returns how rules see a tool's call with a command or a path.
func sampleSubject(ctx context.Context, tool *errand.Tool, sample string) (journal.Subject, error) {
	args, _ := json.Marshal(map[string]string{"command": sample, "path": sample, "url": sample}) // texts always can be
	subject, err := tool.Subject(ctx, args)
	if err != nil {
		return subject, errors.New("can match no call: it is outside the root folder")
	}
	return subject, nil
}

func shownTargets(s journal.Subject) (texts []string) {
	for _, t := range s.Targets {
		if !t.Hidden {
			texts = append(texts, t.Text)
		}
	}
	return texts
}

func seenOtherwise(sample string, s journal.Subject) error {
	return fmt.Errorf("can match no call: rules see one such as %q as %q", sample, shownTargets(s))
}
