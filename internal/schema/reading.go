package schema

import (
	"encoding/json"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// reading returns the edit that gives a refused value its one clear reading, if it has one.
func (m *mender) reading(e *jsonschema.ValidationError) (change edit, ok bool) {
	value := valueAt(m.value, e.InstanceLocation)
	switch k := e.ErrorKind.(type) {
	case *notPlain:
		return edit{plainer, k.want}, true
	case *kind.Enum:
		change, ok = asChoice(value, k.Want)
	case *kind.Const:
		change, ok = asChoice(value, []any{k.Want})
	case *kind.Type:
		if value == "None" && !slices.Contains(k.Want, "null") { // Python's, since no text is wanted
			value = nil
		}
		change, ok = asType(value, k.Want)
	}
	if !ok && isPlaceholder(value) && m.isProperty(e.InstanceLocation) {
		return edit{op: drop}, true
	}
	return change, ok
}

// isPlaceholder reports whether a value only stands for the lack of one. "none", 0 and [] may mean more than that.
func isPlaceholder(value any) bool {
	return value == nil || value == "" || value == "null" || value == "undefined"
}

// isProperty reports whether a path leads to a property that the schema names, rather than into an array or a map.
func (m *mender) isProperty(path []string) bool {
	if len(path) == 0 {
		return false
	}
	_, inObject := valueAt(m.value, path[:len(path)-1]).(map[string]any)
	return inObject && m.names[path[len(path)-1]]
}

// asChoice reads a value as the one choice that differs from it only in quotes or case.
func asChoice(value any, choices []any) (edit, bool) {
	choice, ok := only(slices.Values(choices), value, func(a, b any) bool { return strings.EqualFold(bare(a), bare(b)) })
	isClear := bare(choice) == bare(value) || word.MatchString(bare(choice))
	return edit{replace, spell(choice)}, ok && isClear && value != nil
}

// word matches the choices whose case means nothing. That of a unit or a flag does, as in 1M, mW and -D.
var word = regexp.MustCompile(`\pL{3}`)

func bare(value any) string {
	if text, ok := value.(string); ok {
		return strings.TrimSpace(text)
	}
	return spell(value)
}

var (
	// exactInteger matches the numbers that no server can have respelt or rounded on their way here.
	exactInteger = regexp.MustCompile(`^-?[0-9]{1,15}$`)
	// oneItem matches the strings that cannot be a list in disguise.
	oneItem = regexp.MustCompile(`^[^\s,;|\[\]{}]+$`)
)

// asType reads a value as one of the wanted types.
func asType(value any, want []string) (edit, bool) {
	single := !isPlaceholder(value)
	switch v := value.(type) {
	case string:
		if text, inner, ok := unquoted(v); ok && (hasType(inner, want) || isContainer(inner) && wantsContainer(want)) {
			return edit{replace, string(text)}, true
		}
		single = single && oneItem.MatchString(v) && !strings.EqualFold(v, "none")
	case json.Number:
		if slices.Contains(want, "string") && exactInteger.MatchString(string(v)) {
			return edit{replace, string(quote(string(v)))}, true
		}
		single = v != "0" // which may stand for no items
	case bool:
		single = v
	case []any:
		return edit{op: unwrap}, len(v) == 1 && v[0] != nil && hasType(v[0], want)
	case map[string]any:
		single = len(v) > 0
	}
	return edit{op: wrap}, single && slices.Contains(want, "array")
}

// unquoted returns the JSON that a string holds, and its value.
func unquoted(quoted string) (text []byte, value any, ok bool) {
	quoted = strings.TrimSpace(quoted)
	if strings.EqualFold(quoted, "true") || strings.EqualFold(quoted, "false") {
		quoted = strings.ToLower(quoted)
	}
	text, value, ok = lenient(quoted)
	if inner, twice := value.(string); twice {
		return unquoted(inner)
	}
	return text, value, ok
}

// hasType reports whether a value has one of the types. Whether a number is whole is left to the validator.
func hasType(value any, types []string) bool {
	return slices.Contains(types, typeOf(value)) || typeOf(value) == "number" && slices.Contains(types, "integer")
}

func isContainer(value any) bool { return wantsContainer([]string{typeOf(value)}) }

func wantsContainer(types []string) bool {
	return slices.Contains(types, "array") || slices.Contains(types, "object")
}

func typeOf(value any) string {
	switch value.(type) {
	case bool:
		return "boolean"
	case json.Number:
		return "number"
	case string:
		return "string"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "null"
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// sameName reports whether two names differ only in style.
func sameName(a, b string) bool {
	return strings.EqualFold(separators.Replace(a), separators.Replace(b))
}

// only returns the candidate that is like the given value, if exactly one is.
func only[T any](candidates iter.Seq[T], given T, like func(a, b T) bool) (found T, ok bool) {
	count := 0
	for candidate := range candidates {
		if like(candidate, given) {
			found = candidate
			count++
		}
	}
	return found, count == 1
}
