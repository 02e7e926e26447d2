package agentfile

import (
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// isReadme reports whether a file only documents its folder. README.md may have the front matter of a
// web page, while readme-writer.md with any is an agent.
func isReadme(path, text string) bool {
	stem, _, _ := strings.Cut(strings.ToLower(filepath.Base(path)), ".")
	front, _, _, err := splitFrontMatter(text)
	if stem == "readme" {
		return !slices.ContainsFunc(front, func(line string) bool { return strings.HasPrefix(line, "name:") })
	}
	return strings.HasPrefix(stem, "readme") && errors.Is(err, errNoFrontMatter)
}

// markdown reads an agent from front matter and a body. A file that was only found in a folder need not be one.
func (d decoder) markdown(text string, found bool) *agentSpec {
	front, first, body, err := splitFrontMatter(text)
	switch whole := (position{file: d.file}); {
	case errors.Is(err, errNoFrontMatter) && found:
		d.warn(whole, "skipped, since %v", err)
		return nil
	case err != nil:
		d.fail(whole, "%w", err)
		return nil
	}
	spec := &agentSpec{place: place{position{d.file, first - 1}, map[string]position{}}, markdown: true, inherit: true}
	entries := d.entries(front, first, func(key string) bool {
		return agentFields[key] != nil || slices.Contains(claudeKeys, looseKey(key)) ||
			misspeltRestriction(key) != "" && !strings.EqualFold(key, "tool")
	})
	lines := map[string]int{}
	var claude []entry
	for _, e := range entries {
		at, key := position{d.file, e.line}, strings.ToLower(e.key)
		if loose := strings.TrimPrefix(looseKey(key), "allowed"); slices.Contains(claudeKeys, loose) {
			key = loose
		} else if meant := misspeltRestriction(key); meant != "" {
			d.fail(at, "unknown key %.80q; if it means %s, ignoring it would let the agent do more", e.key, meant)
			continue
		} else if agentFields[key] == nil {
			d.warn(at, "%.80q has no meaning here, and is ignored", e.key)
			continue
		}
		if lines[key] != 0 {
			d.fail(at, "%q is already set on line %d", e.key, lines[key])
		} else if lines[key] = e.line; slices.Contains(claudeKeys, key) {
			claude = append(claude, entry{key, e.line, e.lines})
		} else {
			d.ownKey(spec, key, e)
		}
	}
	for _, e := range claude { // last, since they set parts of the others
		d.claudeKey(spec, e)
	}
	if body != "" {
		d.reject(&spec.place, "beside a body, which is the instructions", "instructions")
		spec.Instructions = body
	}
	return spec
}

// ownKey decodes a key that YAML agent files have too.
func (d decoder) ownKey(spec *agentSpec, key string, e entry) {
	at, field := position{d.file, e.line}, reflect.ValueOf(spec).Elem().FieldByIndex(agentFields[key])
	n, err := e.parse()
	switch {
	case key == "description" || key == "on_failure" || err != nil && field.Type() == reflect.TypeFor[string]():
		field.SetString(e.prose())
	case err != nil:
		d.syntaxError(err, strings.Join(e.lines, "\n"), e.line-1)
		return
	case isNull(n):
		return
	default:
		// Other programs give some of these names another meaning.
		trial := decoder{&report{seen: map[string]bool{}}, d.file}
		trial.value(n, field, key)
		if key == "mode" && trial.mistakes != nil {
			d.warn(at, "mode %.80q has no meaning here, and is ignored", n.Value)
			return
		}
		d.mistakes = append(d.mistakes, trial.mistakes...)
	}
	spec.keys[key] = at
}
