package agentfile

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// expand returns the agents that an item of subagents stands for. above are the files that lead to it.
func (l *loader) expand(item *agentSpec, above []string) (specs []*agentSpec) {
	if item.keys == nil { // its mistake has been reported
		return nil
	} else if !item.has("file") {
		return []*agentSpec{item}
	}
	at, mistakes := item.at("file"), len(l.mistakes)
	for _, src := range l.sources(item.File, at) {
		if slices.ContainsFunc(above, func(path string) bool { return sameFile(path, src.path) }) {
			if !src.found {
				l.fail(at, "%s is a subagent of itself", src.path)
			}
		} else if spec := l.read(src); spec != nil {
			specs = append(specs, overlay(spec, item))
		}
	}
	if len(specs) == 0 && len(l.mistakes) == mistakes {
		l.fail(at, "there is no agent file in %q", item.File)
	}
	return specs
}

// sources returns the files that a path, folder or glob names.
func (l *loader) sources(name string, at position) (sources []source) {
	if name == "" {
		return nil
	}
	dir, pattern := filepath.Dir(at.file), filepath.ToSlash(name)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(pattern, "~/") {
		dir, pattern = home, pattern[2:]
	} else if filepath.IsAbs(name) {
		dir = ""
	}
	path := filepath.Join(dir, pattern)
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		dir, pattern = path, "**"
	case err == nil || !strings.ContainsAny(pattern, "*?[{"):
		return []source{{path: path, from: at}}
	default:
		base, rest := doublestar.SplitPattern(pattern)
		dir, pattern = filepath.Join(dir, base), rest
	}
	l.guardFolder(dir) // where a new file would be an agent
	names, err := doublestar.Glob(os.DirFS(dir), pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden())
	if err != nil {
		l.fail(at, "%s: %w", name, err)
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		path, ext := filepath.Join(dir, name), strings.ToLower(filepath.Ext(name))
		if (isMarkdown(name) || ext == ".yaml" || ext == ".yml") && !isFolder(path) {
			sources = append(sources, source{path, at, true})
		}
	}
	return sources
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// overlay returns the agent of a file with the keys of the item that names it.
func overlay(file, item *agentSpec) *agentSpec {
	spec := *file
	spec.keys = maps.Clone(file.keys)
	for key, at := range item.keys {
		spec.keys[key] = at
		reflect.ValueOf(&spec).Elem().FieldByIndex(agentFields[key]).Set(
			reflect.ValueOf(item).Elem().FieldByIndex(agentFields[key]))
	}
	spec.inherit = spec.inherit && !item.has("tools")
	return &spec
}
