package schema

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A field is a member of the JSON object of a struct.
type field struct {
	reflect.StructField // with the Index of the whole way to it
	member              string
	named               bool // by its tag
	optional            bool
	quoted              bool
	unreachable         bool // behind an unexported pointer, which a decoder cannot set
}

// fieldsOf returns a struct's members by the rules of package encoding/json, in the order of the source.
func fieldsOf(t reflect.Type) (fields []field) {
	taken, visited := map[string]bool{}, map[reflect.Type]bool{}
	for level := []field{{StructField: reflect.StructField{Type: t}}}; len(level) > 0; {
		var found []field
		found, level = openLevel(level, visited)
		for _, f := range found {
			if !taken[f.member] && !hasRival(f, found) {
				fields = append(fields, f)
			}
		}
		for _, f := range found {
			taken[f.member] = true
		}
	}
	slices.SortFunc(fields, func(a, b field) int { return slices.Compare(a.Index, b.Index) })
	return fields
}

// hasRival reports whether another field at f's depth has as good a claim to its name.
func hasRival(f field, level []field) bool {
	claims := 0
	for _, other := range level {
		if other.member == f.member && (other.named || !f.named) {
			claims++
		}
	}
	return claims > 1
}

// openLevel returns the fields of the structs that are embedded at one depth, and those embedded in them.
func openLevel(level []field, visited map[reflect.Type]bool) (found, embedded []field) {
	opened := map[reflect.Type]bool{}
	for _, outer := range level {
		t := indirect(outer.Type)
		again := opened[t]
		if visited[t] && !again {
			continue
		}
		visited[t], opened[t] = true, true
		for i := range t.NumField() {
			f, ok := newField(t.Field(i), outer)
			switch {
			case !ok:
			case !f.Anonymous || f.named || indirect(f.Type).Kind() != reflect.Struct:
				found = append(found, f)
			case !again:
				f.optional = outer.optional || f.Type.Kind() == reflect.Pointer
				embedded = append(embedded, f)
			}
		}
	}
	return found, embedded
}

func newField(sf reflect.StructField, outer field) (_ field, ok bool) {
	tag := sf.Tag.Get("json")
	if tag == "-" || !sf.IsExported() && (!sf.Anonymous || indirect(sf.Type).Kind() != reflect.Struct) {
		return field{}, false
	}
	options := strings.Split(tag, ",")
	name, options := options[0], options[1:]
	if strings.ContainsFunc(name, unfitForName) {
		name = ""
	}
	sf.Index = slices.Concat(outer.Index, sf.Index)
	return field{
		StructField: sf, member: cmp.Or(name, sf.Name), named: name != "",
		optional:    outer.optional || slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero"),
		quoted:      slices.Contains(options, "string"),
		unreachable: outer.unreachable || !sf.IsExported() && sf.Type.Kind() == reflect.Pointer,
	}, true
}

func unfitForName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r)
}

// indirect returns what a plain pointer points to, and any other type as it is.
func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer && t.Name() == "" {
		return t.Elem()
	}
	return t
}
