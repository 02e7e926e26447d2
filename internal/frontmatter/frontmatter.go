// Package frontmatter reads the YAML at the top of Markdown files, as people write it.
//
// Front matter is often not valid YAML, or is valid and means something else: " #" in a
// description begins a comment. So it is cut into entries by its lines, and each is parsed alone.
package frontmatter

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An Entry is a key of the front matter, with all that follows it up to the next.
type Entry struct {
	Key   string
	Line  int
	Lines []string // the first is what follows the colon
}

// ErrNone is the error of a text that has no front matter.
var ErrNone = errors.New("it has no front matter: its first line must be ---")

var (
	errUnclosed = errors.New("its front matter has no closing ---")

	keyLine = regexp.MustCompile(`^["']?([A-Za-z_][\w.-]*)["']?[ \t]*:(.*)$`)
	// A restriction that is indented by mistake must not become part of the plain value above it.
	plainValue       = regexp.MustCompile(`^\s*[^\s|>\[{#&]`)
	strayRestriction = regexp.MustCompile(`^[\s\x{A0}]+(tools|disallowedTools|permissionMode):(.*)$`)
	exampleTag       = regexp.MustCompile(`</?example>`)
	// dialogue is what begins a line of the examples in a description.
	dialogue = []string{"user", "assistant", "commentary", "example", "examples", "note", "http", "https"}
)

// Split returns the lines between the fences, the number of the first of them, and the body.
func Split(text string) (front []string, first int, body string, err error) {
	lines := strings.Split(text, "\n")
	isFence := func(line string) bool { return strings.TrimRight(line, " \t") == "---" }
	open := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	if open < 0 || strings.TrimSpace(lines[open]) != "---" {
		return nil, 0, "", ErrNone
	}
	lines = lines[open+1:]
	end := slices.IndexFunc(lines, isFence)
	if end < 0 {
		return nil, 0, "", errUnclosed
	}
	return lines[:end], open + 2, strings.TrimSpace(strings.Join(lines[end+1:], "\n")), nil
}

// Entries cuts front matter into entries, and returns the numbers of any stray lines before them.
// A key for which binding is true always begins one;
// others can be part of the examples in a description.
func Entries(front []string, first int, binding func(key string) bool) (entries []Entry, stray []int) {
	indent, inExample := "", false
	for i, line := range front {
		if len(entries) == 0 {
			indent = line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		}
		line = strings.TrimPrefix(line, indent)
		if rest := strings.TrimLeft(line, "\t"); rest != line { // YAML forbids tabs there
			line = strings.Repeat("  ", len(line)-len(rest)) + rest
		}
		match := keyLine.FindStringSubmatch(line)
		if match == nil && len(entries) > 0 && plainValue.MatchString(entries[len(entries)-1].Lines[0]) {
			match = strayRestriction.FindStringSubmatch(line)
		}
		if match != nil && len(entries) > 0 && entries[len(entries)-1].Key == "description" && !binding(match[1]) &&
			(inExample || match[1] == "Context" || slices.Contains(dialogue, strings.ToLower(match[1]))) {
			match = nil
		}
		switch text := strings.TrimSpace(line); {
		case match != nil:
			entries = append(entries, Entry{match[1], first + i, []string{match[2]}})
			inExample = false
		case len(entries) > 0:
			entries[len(entries)-1].Lines = append(entries[len(entries)-1].Lines, line)
		case text != "" && text[0] != '#':
			stray = append(stray, first+i)
		}
		if tags := exampleTag.FindAllString(line, -1); tags != nil {
			inExample = tags[len(tags)-1] == "<example>"
		}
	}
	return entries, stray
}

// Parse returns the entry's value as YAML reads it.
func (e Entry) Parse() (*yaml.Node, error) {
	doc, err := ParseYAML("key: " + strings.Join(e.Lines, "\n") + "\n")
	if err != nil {
		return nil, err
	}
	if doc == nil || len(doc.Content) != 2 {
		return nil, errors.New("the lines after " + e.Key + " must be indented")
	}
	var shift func(n *yaml.Node)
	shift = func(n *yaml.Node) {
		n.Line += e.Line - 1
		for _, child := range n.Content {
			shift(child)
		}
	}
	shift(doc)
	return doc.Content[1], nil
}

var (
	blockHeader = regexp.MustCompile(`^[|>][+-]?$`)
	escapedEnd  = regexp.MustCompile(`\\n(\\n|<)`)
)

// Prose returns the entry's value as text: YAML's if it is quoted or a block, and else as it is written.
func (e Entry) Prose() string {
	if n, err := e.Parse(); err == nil && n.Kind == yaml.ScalarNode && n.Style&^yaml.TaggedStyle != 0 {
		return strings.TrimSpace(n.Value)
	}
	var b strings.Builder
	last := ""
	for i, line := range e.Lines {
		text := strings.TrimSpace(line)
		switch {
		case i == 0 && blockHeader.MatchString(text), i > 0 && strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "##"):
			continue
		case text != "" && last != "" && line[0] == ' ':
			b.WriteByte(' ') // as YAML folds it
		default:
			b.WriteByte('\n')
		}
		b.WriteString(text)
		last = text
	}
	text := strings.TrimSpace(b.String())
	if len(text) > 1 && (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0] {
		text = text[1 : len(text)-1]
	}
	if escapedEnd.MatchString(text) { // a lone \n may be in a path
		text = strings.ReplaceAll(text, `\n`, "\n")
	}
	return text
}
