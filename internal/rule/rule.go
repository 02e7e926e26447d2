// Package rule reads rules such as "shell(go test *)", and matches them against calls.
// Which rule wins is for the machine to say.
package rule

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-go/errand/journal"
)

// A Rule names some tools and, if it has a pattern, some of their calls.
type Rule struct {
	Text    string // as it was written
	Tool    string // in which * stands for any text
	Pattern string // in which a backslash makes the next * or backslash, or in a path ? or {, stand for itself
}

// maxWildPattern bounds a pattern that has wildcards, and with it the work of a match.
const maxWildPattern = 1000

// Parse reads "TOOL" or "TOOL(PATTERN)".
func Parse(text string) (Rule, error) {
	r := Rule{Text: strings.TrimSpace(text)}
	tool, rest, hasPattern := strings.Cut(r.Text, "(")
	pattern, closed := strings.CutSuffix(rest, ")")
	r.Tool, r.Pattern = strings.TrimSpace(tool), strings.TrimSpace(pattern)
	var err error
	switch {
	case r.Tool == "" || strings.ContainsFunc(r.Tool, notInName):
		err = errors.New("it must begin with a tool's name")
	case hasPattern && !closed:
		err = errors.New("its pattern must end with )")
	case hasPattern && r.Pattern == "":
		err = errors.New("its pattern is empty")
	case len(r.Pattern) > maxWildPattern && slices.ContainsFunc(tokenize(r.Pattern, false), token.wild):
		err = fmt.Errorf("its pattern has wildcards and is over %d bytes", maxWildPattern)
	}
	if err != nil {
		return Rule{}, fmt.Errorf("%.200q is no rule: %w", text, err)
	}
	return r, nil
}

func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_-*", r)
}

var (
	escaper     = strings.NewReplacer(`\`, `\\`, `*`, `\*`)
	pathEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `{`, `\{`)
)

// Narrowest returns the rule that names one call and no other.
func Narrowest(tool string, s *journal.Subject) string {
	if aboutPaths(s) {
		return tool + "(" + pathEscaper.Replace(s.Text) + ")"
	}
	return tool + "(" + escaper.Replace(s.Text) + ")"
}

// Names reports whether the rule is about a tool.
func (r Rule) Names(tool string) bool {
	return r.Tool == tool || strings.Contains(r.Tool, "*") && match(tokenize(r.Tool, false), tool, nil, false)
}

// A List is rules of one kind.
type List []Rule

// For returns the rules that are about a tool.
func (l List) For(tool string) (rules List) {
	for _, r := range l {
		if r.Names(tool) {
			rules = append(rules, r)
		}
	}
	return rules
}

// WithPatterns returns the rules that name only some calls.
func (l List) WithPatterns() List {
	return slices.DeleteFunc(slices.Clone(l), func(r Rule) bool { return r.Pattern == "" })
}

// Cover reports whether the rules, which are about the call's tool, certainly name all that the call does.
func (l List) Cover(s *journal.Subject) bool {
	if slices.ContainsFunc(l, func(r Rule) bool { return r.Pattern == "" || r.spells(s) }) {
		return true
	}
	covered := false
	for i := range s.Targets {
		if t := &s.Targets[i]; !t.Hidden {
			covered = !t.Opaque && slices.ContainsFunc(l, func(r Rule) bool { return r.matches(t, true) })
			if !covered {
				return false
			}
		}
	}
	return covered
}

// Catch returns the first of the rules, which are about the call's tool, that names anything that the call does.
func (l List) Catch(s *journal.Subject) (Rule, bool) {
	for _, r := range l {
		caught := r.Pattern == "" || r.spells(s) ||
			slices.ContainsFunc(s.Targets, func(t journal.Target) bool {
				return (!t.Hidden || !t.Opaque) && r.matches(&t, false)
			})
		if caught {
			return r, true
		}
	}
	return Rule{}, false
}

// Suspect returns the rules, which are about the call's tool, that could name what an opaque target turns out to be.
func (l List) Suspect(s *journal.Subject) List {
	return slices.DeleteFunc(slices.Clone(l), func(r Rule) bool {
		return !slices.ContainsFunc(s.Targets, func(t journal.Target) bool {
			return t.Opaque && (!t.Hidden || r.mayBegin(t.Text))
		})
	})
}

// mayBegin reports whether the pattern could match a command that begins with a text.
func (r Rule) mayBegin(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(commandPatterns(strings.ToLower(r.Pattern)), func(pattern string) bool {
		tokens := append(tokenize(pattern, false), ' ') // the rest of the command may be nothing
		for i, t := range tokens {
			if i == len(text) || t.wild() {
				return true
			} else if t != token(text[i]) {
				return false
			}
		}
		return len(tokens) == len(text)
	})
}

// spells reports whether the rule's pattern is a subject's text, with no wildcard.
func (r Rule) spells(s *journal.Subject) bool {
	tokens := tokenize(r.Pattern, aboutPaths(s))
	return slices.EqualFunc(tokens, []byte(s.Text), func(t token, b byte) bool { return t == token(b) })
}

// matches reports whether the pattern matches a target. Unless strict is set it errs towards yes: it
// ignores case, lets wildcards stand for anything, and takes a folder for all that is in it.
func (r Rule) matches(t *journal.Target, strict bool) bool {
	pattern, text, spelled := r.Pattern, t.Text, t.Spelled
	if !strict {
		pattern, text, spelled = strings.ToLower(pattern), strings.ToLower(text), nil
	}
	patterns := []string{pattern}
	switch t.Kind {
	case journal.Command:
		patterns = commandPatterns(pattern)
	case journal.Path:
		return matchesPath(pattern, text, t, strict)
	}
	return slices.ContainsFunc(patterns, func(p string) bool { return match(tokenize(p, false), text, spelled, false) })
}

func commandPatterns(pattern string) []string {
	for _, more := range []string{":*", " *"} { // in which no backslash can come before the wildcard
		if words, found := strings.CutSuffix(pattern, more); found {
			return []string{words, words + " *"}
		}
	}
	return []string{pattern}
}
