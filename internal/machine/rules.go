package machine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/internal/rule"
	"github.com/errand-go/errand/journal"
)

// Rules are an agent's rules about calls.
type Rules struct{ Allow, Ask, Deny rule.List }

func (r Rules) after(parent Rules) Rules {
	return Rules{
		Allow: slices.Concat(parent.Allow, r.Allow),
		Ask:   slices.Concat(parent.Ask, r.Ask),
		Deny:  slices.Concat(parent.Deny, r.Deny),
	}
}

// lifting returns the allow rules that can lift a tool's Approval: any for a default, and otherwise those of
// the agent that has the tool. A subagent that a model made has its tools from its parent.
func (s *Scope) lifting(tool *Tool) rule.List {
	switch {
	case tool.DefaultApproval:
		return s.rules.Allow.For(tool.Name)
	case s.Made != nil:
		return s.Parent.Rules.Allow.For(tool.Name)
	}
	return s.Rules.Allow.For(tool.Name)
}

// subjectOf returns a call as rules see it. given is what its tool says, and may be nil.
func subjectOf(tool string, args json.RawMessage, given *journal.Subject) *journal.Subject {
	if given != nil {
		return given
	}
	text := sortedJSON(args)
	var delegation taskArgs
	if tool == toolTask && json.Unmarshal(args, &delegation) == nil && delegation.Subagent != "" {
		return &journal.Subject{Text: text, Targets: []journal.Target{{Text: delegation.Subagent}}}
	}
	return &journal.Subject{Text: text, Targets: []journal.Target{{Text: text}}}
}

// applyRules returns why a call is denied or, if it is not, why rules or its tool ask about it.
func (s *Step) applyRules(checks Checks) (denial string, reasons []journal.Reason) {
	tool, rules := s.Tool, s.Scope.rules
	ask, deny := rules.Ask.For(tool.Name), rules.Deny.For(tool.Name)
	if len(ask)+len(deny)+len(tool.Only) == 0 && !tool.Approval && checks.Subject == nil {
		return "", nil
	}
	subject := subjectOf(tool.Name, checks.Args, checks.Subject)
	if r, caught := deny.Catch(subject); caught {
		return fmt.Sprintf(textRuleDenies, r.Text), nil
	}
	if len(tool.Only) > 0 && !tool.Only.Cover(subject) {
		return fmt.Sprintf(textNotCovered, ruleTexts(tool.Only)), nil
	}
	for _, r := range ask {
		if _, caught := (rule.List{r}).Catch(subject); caught {
			reasons = mergeReasons(reasons, []journal.Reason{{From: journal.AskedByRule, Text: r.Text}})
		}
	}
	if suspects := slices.Concat(deny, ask).Suspect(subject); reasons == nil && len(suspects) > 0 {
		text := fmt.Sprintf(textOpaque, ruleTexts(suspects))
		reasons = append(reasons, journal.Reason{From: journal.AskedByRule, Text: text})
	}
	if tool.Approval && (!s.waived || !s.Scope.lifting(tool).Cover(subject)) {
		reasons = append(reasons, journal.Reason{From: journal.AskedByTool, Text: textAlwaysAsks})
	}
	for _, target := range subject.Targets {
		if target.Sensitive != "" && !rules.Allow.For(tool.Name).WithPatterns().Cover(subject) {
			return "", append(reasons, journal.Reason{From: journal.AskedByTool, Text: target.Sensitive})
		}
	}
	return "", reasons
}

func ruleTexts(rules rule.List) string {
	texts := make([]string, len(rules))
	for i, r := range rules {
		texts[i] = r.Text
	}
	return list(texts)
}

// Permits reports whether another call of the step's tool would run unasked, and whether an allow or ask
// rule with no wildcard names it.
func (s *Step) Permits(subject *journal.Subject) (unasked, named bool) {
	other := Step{Scope: s.Scope, Tool: s.Tool, waived: true}
	denial, reasons := other.applyRules(Checks{Subject: subject})
	rules := slices.Concat(s.Scope.rules.Allow, s.Scope.rules.Ask).For(s.Tool.Name).WithPatterns()
	rules = slices.DeleteFunc(rules, func(r rule.Rule) bool { return strings.Contains(r.Pattern, "*") })
	return denial == "" && reasons == nil, rules.Cover(subject)
}

// Restricts reports whether a deny rule catches a call of a tool, and whether an ask rule does.
func (s *Scope) Restricts(tool string, subject *journal.Subject) (denied, asked bool) {
	_, denied = s.rules.Deny.For(tool).Catch(subject)
	_, asked = s.rules.Ask.For(tool).Catch(subject)
	return denied, asked
}
