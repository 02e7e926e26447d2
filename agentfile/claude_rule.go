package agentfile

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/rule"
)

var (
	// claudeRule is an item such as Bash(git diff:*), and patternGap what parts several patterns in one.
	claudeRule = regexp.MustCompile(`^\w+\(([^()]|\([^()]*\))*\)$`)
	patternGap = regexp.MustCompile(`,\s+|(\*),`)
)

// claudeRules returns a rule of Claude Code's as rules about the built-in tools, or nil if it is about none.
// Where it restricts, one about Edit holds for write too, as it does there.
func claudeRules(r rule.Rule, restricts bool) (rules rule.List) {
	name := strings.ToLower(r.Tool)
	tools := []string{claudeTools[name]}
	switch {
	case name == "task" || name == "agent":
		tools[0] = "task"
	case tools[0] == "":
		return nil
	case tools[0] == "edit" && restricts:
		tools = append(tools, "write")
	}
	for _, tool := range tools {
		for pattern := range strings.SplitSeq(patternGap.ReplaceAllString(r.Pattern, "$1\x00"), "\x00") {
			if pattern = strings.TrimSpace(pattern); fileTools[tool] != nil {
				pattern = claudePath(pattern)
			} else if tool == "fetch" {
				pattern = strings.TrimPrefix(pattern, "domain:")
			}
			text := tool + "(" + pattern + ")"
			if r.Pattern == "" || pattern == "*" {
				text = tool
			}
			if translated, err := rule.Parse(text); err == nil {
				rules = append(rules, translated)
			}
		}
	}
	return rules
}

// claudePath translates a pattern of paths, in which /a is under the project and //a is absolute.
func claudePath(pattern string) string {
	home, err := os.UserHomeDir()
	switch {
	case strings.HasPrefix(pattern, "//"):
		return pattern[1:]
	case strings.HasPrefix(pattern, "/"):
		return "." + pattern
	case strings.HasPrefix(pattern, "~/") && err == nil:
		return filepath.ToSlash(home) + pattern[1:]
	}
	return pattern
}

// partRules returns the rules of an item of a Markdown file that names some calls of a built-in tool, or nil.
func partRules(item string, restricts bool) rule.List {
	r, err := rule.Parse(item)
	if err != nil || !claudeRule.MatchString(item) {
		return nil
	}
	return claudeRules(r, restricts)
}

// limit narrows a tool to the calls that some patterns cover. Of a parent's limits it escapes none.
// It reports false if no call is left.
func limit(t *errand.Tool, patterns []string) bool {
	if t.Only != nil {
		patterns = slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return !slices.Contains(t.Only, p) })
	}
	t.Only = patterns
	return len(patterns) > 0
}
