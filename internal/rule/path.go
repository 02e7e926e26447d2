package rule

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/errand-go/errand/journal"
)

// MaxChoices bounds the patterns that the braces of one pattern of paths stand for.
const MaxChoices = 256

func aboutPaths(s *journal.Subject) bool {
	return slices.ContainsFunc(s.Targets, func(t journal.Target) bool { return t.Kind == journal.Path })
}

// matchesPath reports whether a pattern matches a path, which is t's text, perhaps in lower case.
func matchesPath(pattern, text string, t *journal.Target, strict bool) bool {
	patterns := expand(pattern)
	if patterns == nil {
		return !strict
	}
	var spelled []journal.Span
	if strict {
		spelled = t.Spelled
	}
	for _, p := range patterns {
		if t.Hidden && path.IsAbs(text) && !path.IsAbs(p) {
			continue // the folders above the root are no part of a relative name
		}
		for _, reading := range readings(p, strict) {
			if match(tokenize(reading, true), text, spelled, true) {
				return true
			}
		}
	}
	return false
}

var brackets = regexp.MustCompile(`\[[^\]/]+\]`)

// readings returns the clean patterns that one without braces stands for.
func readings(pattern string, strict bool) []string {
	folder := strings.HasSuffix(pattern, "/")
	if name := strings.TrimRight(pattern, "/"); name != "" && name != "." && !strings.Contains(name, "/") {
		pattern = "**/" + name
	}
	pattern = path.Clean(pattern)
	patterns := []string{pattern}
	switch {
	case folder:
		patterns[0] = path.Join(pattern, "**")
	case !strict:
		patterns = append(patterns, path.Join(pattern, "**"), strings.TrimSuffix(pattern, "/**"))
	}
	if strict {
		return patterns
	}
	for _, p := range patterns {
		if fromRoot, found := strings.CutPrefix(p, "/"); found {
			patterns = append(patterns, fromRoot)
		}
	}
	for _, p := range patterns {
		if strings.Contains(p, "[") { // which is a part of a name, as in app/[id], or a class
			patterns = append(patterns, brackets.ReplaceAllString(p, "?"))
		}
	}
	return patterns
}

// expand returns the patterns that a pattern's braces stand for, or nil if they are over [MaxChoices].
func expand(pattern string) []string {
	patterns := []string{pattern}
	for i := 0; i < len(patterns); {
		choices := firstChoices(patterns[i])
		if choices == nil {
			i++
		} else if patterns = slices.Replace(patterns, i, i+1, choices...); len(patterns) > MaxChoices {
			return nil
		}
	}
	return patterns
}

// firstChoices returns a pattern with each choice in place of the first braces to close that
// have a comma of their own, or nil if it has none.
func firstChoices(pattern string) (patterns []string) {
	var open [][]int // for each open brace, where it and its commas are
	for i := 0; i < len(pattern); i++ {
		switch c, last := pattern[i], len(open)-1; {
		case c == '\\':
			i++
		case c == '{':
			open = append(open, []int{i})
		case last < 0:
		case c == ',':
			open[last] = append(open[last], i)
		case c == '}' && len(open[last]) == 1:
			open = open[:last]
		case c == '}':
			marks := append(open[last], i)
			for j := 1; j < len(marks); j++ {
				patterns = append(patterns, pattern[:marks[0]]+pattern[marks[j-1]+1:marks[j]]+pattern[i+1:])
			}
			return patterns
		}
	}
	return nil
}

// SamplePaths returns a plain path for each choice of the rule's pattern, or nil if those are over [MaxChoices].
func (r Rule) SamplePaths() (paths []string) {
	for _, pattern := range expand(r.Pattern) {
		var sample []byte
		for _, t := range tokenize(pattern, true) {
			switch {
			case t == folders:
				sample = append(sample, "x/"...)
			case t.wild():
				sample = append(sample, 'x')
			default:
				sample = append(sample, byte(t))
			}
		}
		if strings.HasSuffix(string(sample), "/") {
			sample = append(sample, 'x')
		}
		paths = append(paths, string(sample))
	}
	return paths
}
