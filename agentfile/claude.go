package agentfile

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/errand-go/errand/internal/frontmatter"
)

var (
	// claudeKeys are Claude Code's keys that have a meaning here, as looseKey spells them.
	claudeKeys = []string{"tools", "allowedtools", "disallowedtools", "maxturns", "background", "effort", "permissionmode"}
	// claudeTools are the built-in tools, by Claude Code's names in lower case.
	claudeTools = map[string]string{
		"read": "read", "glob": "glob", "ls": "glob", "grep": "grep", "write": "write", "edit": "edit", "multiedit": "edit",
		"bash": "shell", "shell": "shell", "webfetch": "fetch", "fetch": "fetch", "skill": "skill",
	}
	toolWord = regexp.MustCompile(`\w+\([^()]*\)|\S+`)
	toolRule = regexp.MustCompile(`\([^)]*\)?`)
)

func looseKey(key string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key))
}

// misspeltRestriction returns the key that limits an agent's tools, if key looks like a slip for it.
func misspeltRestriction(key string) string {
	switch key = looseKey(key); {
	case len(key) > 64 || slices.Contains(claudeKeys, key):
	case levenshtein.ComputeDistance(key, "tools") <= 1 || key == "tolos" || key == "toosl" ||
		levenshtein.ComputeDistance(key, "allowedtools") <= 2:
		return "tools"
	case levenshtein.ComputeDistance(key, "disallowedtools") <= 3 || key == "deniedtools" || key == "denytools" ||
		key == "disallowed":
		return "disallowedTools"
	case levenshtein.ComputeDistance(key, "permissionmode") <= 2:
		return "permissionMode"
	}
	return ""
}

// claudeKey decodes one of claudeKeys.
func (d decoder) claudeKey(spec *agentSpec, e frontmatter.Entry) {
	at := position{d.file, e.Line}
	n, err := e.Parse()
	if err != nil {
		n = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: e.Prose(), Line: e.Line}
	}
	switch {
	case e.Key == "tools":
		spec.keys["tools"] = at
		d.allowedTools(spec, n, at)
	case isNull(n):
	case e.Key == "disallowedtools":
		for _, t := range d.toolList(n) {
			if rules := partRules(t.Name, true); rules != nil {
				spec.deniedCalls = append(spec.deniedCalls, rules...)
				continue
			}
			// Where the part of a tool cannot be understood, deny it all.
			for name := range strings.FieldsSeq(toolRule.ReplaceAllString(t.Name, " ")) {
				spec.denied = append(spec.denied, serverPattern(name), claudeTools[strings.ToLower(name)])
			}
		}
	case e.Key == "maxturns":
		if !spec.Limits.has("requests") {
			d.value(n, reflect.ValueOf(&spec.Limits.Requests).Elem(), "maxTurns")
		}
	case e.Key == "background":
		var background bool
		d.value(n, reflect.ValueOf(&background).Elem(), "background")
		if background && spec.Mode == "" {
			spec.Mode = "async"
		}
	case e.Key == "effort" && slices.Contains(effort("").values(), n.Value):
		spec.Settings.Reasoning = effort(n.Value)
	case e.Key == "effort":
		d.warn(at, "effort %.80q has no meaning here, and is ignored", n.Value)
	case strings.EqualFold(n.Value, "plan"):
		spec.readOnly = true
	case n.Value != "default":
		d.warn(at, "permissionMode %.80q is ignored: what needs approval still does", n.Value)
	}
}

func (d decoder) allowedTools(spec *agentSpec, n *yaml.Node, at position) {
	spec.inherit = false
	if isNull(n) {
		d.warn(at, "tools is empty, so the agent has none; leave the key out to give it its parent's")
		return
	}
	for _, t := range d.toolList(n) {
		rules := partRules(t.Name, false)
		if builtin := claudeTools[strings.ToLower(t.Name)]; builtin != "" && t.keys == nil {
			t.Name = builtin
		} else if rules != nil && rules[0].Tool != "task" && t.keys == nil {
			t.Name = rules[0].Tool
			if len(rules.WithPatterns()) == len(rules) {
				for _, r := range rules {
					t.only = append(t.only, r.Pattern)
				}
			}
		}
		switch i := slices.IndexFunc(spec.Tools, func(named toolSpec) bool { return named.Name == t.Name }); {
		case t.Name == "*":
			spec.inherit = true
		case t.keys != nil || i < 0:
			spec.Tools = append(spec.Tools, t)
		case t.only == nil || spec.Tools[i].only == nil: // one of them names the whole tool
			spec.Tools[i].only = nil
		default:
			spec.Tools[i].only = append(spec.Tools[i].only, t.only...)
		}
	}
}

// toolList reads a list of tools, or text that names several.
func (d decoder) toolList(n *yaml.Node) (tools []toolSpec) {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	} else if !d.is(n, yaml.ScalarNode, "this", "a list of tools") {
		return nil
	}
	for _, item := range items {
		if item = resolved(item); item.Kind != yaml.ScalarNode {
			var t toolSpec
			d.value(item, reflect.ValueOf(&t).Elem(), "a tool")
			tools = append(tools, t)
			continue
		}
		for _, name := range splitTools(item.Value) {
			tools = append(tools, toolSpec{place: place{position: d.at(item)}, Name: name})
		}
	}
	return tools
}

// splitTools splits text at the commas that are outside parentheses, and drops comments.
func splitTools(text string) (names []string) {
	depth, comment := 0, false
	var marked strings.Builder // with NUL, which no file holds, between the names
	for _, r := range text {
		switch {
		case comment || r == '#' && depth == 0:
			comment, r = r != '\n', 0
		case r == '(':
			depth++
		case r == ')':
			depth = max(depth-1, 0)
		case depth == 0 && strings.ContainsRune(",;[]\n", r):
			r = 0
		}
		marked.WriteRune(r)
	}
	for item := range strings.SplitSeq(marked.String(), "\x00") {
		item = strings.Trim(strings.TrimPrefix(strings.TrimSpace(item), "- "), ` "'`)
		// "Read Bash(ls *)" is two tools, but "all but Bash" must not grant one.
		if words := toolWord.FindAllString(item, -1); !slices.ContainsFunc(words, func(w string) bool {
			return claudeTools[strings.ToLower(w)] == "" && partRules(w, false) == nil
		}) {
			names = append(names, words...)
		} else {
			names = append(names, item)
		}
	}
	return names
}
