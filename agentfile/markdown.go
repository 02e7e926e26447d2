package agentfile

import (
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/errand-go/errand/internal/frontmatter"
)

// isReadme reports whether a file only documents its folder. README.md may have the front matter of a
// web page, while readme-writer.md with any is an agent.
func isReadme(path, text string) bool {
	stem, _, _ := strings.Cut(strings.ToLower(filepath.Base(path)), ".")
	front, _, _, err := frontmatter.Split(text)
	if stem == "readme" {
		return !slices.ContainsFunc(front, func(line string) bool { return strings.HasPrefix(line, "name:") })
	}
	return strings.HasPrefix(stem, "readme") && errors.Is(err, frontmatter.ErrNone)
}

// markdown reads an agent from front matter and a body. A file that was only found in a folder need not be one.
func (d decoder) markdown(text string, found bool) *agentSpec {
	front, first, body, err := frontmatter.Split(text)
	switch whole := (position{file: d.file}); {
	case errors.Is(err, frontmatter.ErrNone) && found:
		d.warn(whole, "skipped, since %v", err)
		return nil
	case err != nil:
		d.fail(whole, "%w", err)
		return nil
	}
	spec := &agentSpec{place: place{position{d.file, first - 1}, map[string]position{}}, markdown: true, inherit: true}
	entries, stray := frontmatter.Entries(front, first, func(key string) bool {
		return agentFields[key] != nil || slices.Contains(claudeKeys, looseKey(key)) ||
			misspeltRestriction(key) != "" && !strings.EqualFold(key, "tool")
	})
	for _, line := range stray {
		d.fail(position{d.file, line}, "expected a key and a colon, as in name: reviewer")
	}
	lines := map[string]int{}
	var claude []frontmatter.Entry
	for _, e := range entries {
		at, key := position{d.file, e.Line}, strings.ToLower(e.Key)
		if loose := strings.TrimPrefix(looseKey(key), "allowed"); slices.Contains(claudeKeys, loose) {
			key = loose
		} else if meant := misspeltRestriction(key); meant != "" {
			d.fail(at, "unknown key %.80q; if it means %s, ignoring it would let the agent do more", e.Key, meant)
			continue
		} else if agentFields[key] == nil {
			d.warn(at, "%.80q has no meaning here, and is ignored", e.Key)
			continue
		}
		if lines[key] != 0 {
			d.fail(at, "%q is already set on line %d", e.Key, lines[key])
		} else if lines[key] = e.Line; slices.Contains(claudeKeys, key) {
			claude = append(claude, frontmatter.Entry{Key: key, Line: e.Line, Lines: e.Lines})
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
func (d decoder) ownKey(spec *agentSpec, key string, e frontmatter.Entry) {
	at, field := position{d.file, e.Line}, reflect.ValueOf(spec).Elem().FieldByIndex(agentFields[key])
	n, err := e.Parse()
	switch {
	case key == "description" || key == "on_failure" || err != nil && field.Type() == reflect.TypeFor[string]():
		field.SetString(e.Prose())
	case key == "skills":
		spec.Skills = splitTools(strings.Join(e.Lines, "\n"))
	case err != nil:
		d.syntaxError(err, strings.Join(e.Lines, "\n"), e.Line-1)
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
