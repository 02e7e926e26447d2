package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"time"
)

// An inference makes the schema of one type. A type that contains itself goes into $defs.
type inference struct {
	open  map[reflect.Type]bool   // types whose schemas are being made
	names map[reflect.Type]string // in $defs
	defs  members
}

func infer(t reflect.Type) (json.RawMessage, error) {
	in := inference{open: map[reflect.Type]bool{}, names: map[reflect.Type]string{}}
	t = indirect(t)
	root, err := in.of(t)
	if err != nil {
		return nil, err
	}
	if root.Ref != "" { // providers want to see the root's type
		root = new(*in.defs.find(in.names[t]))
	}
	if slices.Contains(root.Type, "object") {
		root.Type = types{"object"}
	}
	root.Defs = in.defs
	return root.encode()
}

func (in *inference) of(t reflect.Type) (*node, error) {
	if in.open[t] && in.names[t] == "" {
		in.names[t] = fmt.Sprint(notInName.ReplaceAllString(t.Name(), "_"), len(in.names)+1)
	}
	if in.names[t] == "" {
		in.open[t] = t.Name() != ""
		n, err := in.build(t)
		in.open[t] = false
		if err != nil || in.names[t] == "" {
			return n, err
		}
		in.defs = append(in.defs, member{in.names[t], n})
	}
	return &node{Ref: "#/$defs/" + in.names[t]}, nil
}

var notInName = regexp.MustCompile(`\W`)

func (in *inference) build(t reflect.Type) (*node, error) {
	if n := ownFormat(t); n != nil {
		return n, nil
	}
	switch t.Kind() {
	case reflect.Bool:
		return typed("boolean"), nil
	case reflect.String:
		return typed("string"), nil
	case reflect.Float32, reflect.Float64:
		return typed("number"), nil
	case reflect.Pointer:
		n, err := in.of(t.Elem())
		return orNull(n), err
	case reflect.Slice, reflect.Array:
		return in.list(t)
	case reflect.Map:
		return in.dictionary(t)
	case reflect.Struct:
		return in.object(t)
	}
	switch zero := reflect.Zero(t); {
	case zero.CanInt() || zero.CanUint():
		return integer(t), nil
	case t.Kind() == reflect.Interface && t.NumMethod() == 0:
		return new(node), nil
	}
	return nil, fmt.Errorf("JSON cannot be read into a %v", t)
}

// integer leaves out the bounds of 64 bits, which would cost tokens in most schemas. Decoding checks them.
func integer(t reflect.Type) *node {
	n, bits := typed("integer"), t.Bits()
	if reflect.Zero(t).CanUint() {
		n.Minimum = new(int64(0))
		if bits < 64 {
			n.Maximum = new(int64(1)<<bits - 1)
		}
	} else if bits < 64 {
		n.Minimum, n.Maximum = new(-int64(1)<<(bits-1)), new(int64(1)<<(bits-1)-1)
	}
	return n
}

func (in *inference) list(t reflect.Type) (n *node, err error) {
	if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !writesItself(t.Elem()) {
		return &node{Type: types{"null", "string"}, ContentEncoding: "base64"}, nil
	}
	n = typed("null", "array")
	if t.Kind() == reflect.Array {
		n.Type, n.MinItems, n.MaxItems = types{"array"}, new(t.Len()), new(t.Len())
	}
	n.Items, err = in.of(t.Elem())
	return n, err
}

// The spellings of numbers in strings.
const (
	unsignedPattern = `^(0|[1-9][0-9]*)$`
	signedPattern   = `^(0|-?[1-9][0-9]*)$`
	floatPattern    = `^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$`
)

func (in *inference) dictionary(t reflect.Type) (n *node, err error) {
	n = typed("null", "object")
	switch key := reflect.Zero(t.Key()); {
	case key.Kind() == reflect.String || implements[encoding.TextUnmarshaler](t.Key()):
	case key.CanInt():
		n.PropertyNames = &node{Pattern: signedPattern}
	case key.CanUint():
		n.PropertyNames = &node{Pattern: unsignedPattern}
	default:
		return nil, fmt.Errorf("JSON cannot be read into a %v, because of its keys", t)
	}
	n.Additional, err = in.of(t.Elem())
	return n, err
}

func (in *inference) object(t reflect.Type) (*node, error) {
	n := &node{Type: types{"object"}, Additional: &node{never: true}}
	for _, f := range fieldsOf(t) {
		if f.unreachable {
			return nil, fmt.Errorf("%v embeds a pointer to an unexported struct, so JSON cannot be read into its field %s",
				t, f.Name)
		}
		if f.optional && f.Type.Kind() == reflect.Interface && f.Type.NumMethod() > 0 {
			continue // JSON cannot fill it, and need not
		}
		value, err := in.field(f)
		if choices, set := f.Tag.Lookup("enum"); set && err == nil {
			err = value.limitTo(choices)
		}
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		value.Description = f.Tag.Get("jsonschema")
		n.Properties = append(n.Properties, member{f.member, value})
		if !f.optional {
			n.Required = append(n.Required, f.member)
		}
	}
	return n, nil
}

func (in *inference) field(f field) (*node, error) {
	t, n := indirect(f.Type), typed("string")
	switch zero := reflect.Zero(t); {
	case !f.quoted || writesItself(t):
		return in.of(f.Type)
	case zero.CanInt():
		n.Pattern = signedPattern
	case zero.CanUint():
		n.Pattern = unsignedPattern
	case zero.CanFloat(), t == reflect.TypeFor[json.Number]():
		n.Pattern = floatPattern
	case t.Kind() == reflect.Bool:
		n.Pattern = `^(true|false)$`
	case t.Kind() == reflect.String:
		n.Pattern = `^"([^"\\]|\\.)*"$`
	default:
		return in.of(f.Type)
	}
	if t != f.Type {
		n = orNull(n)
	}
	return n, nil
}

// ownFormat returns the schema of a type whose JSON does not follow from its kind, or nil.
func ownFormat(t reflect.Type) *node {
	text := implements[encoding.TextUnmarshaler](t)
	switch {
	case t == reflect.TypeFor[time.Time]():
		return &node{Type: types{"string"}, Format: "date-time"}
	case t == reflect.TypeFor[big.Int]():
		return typed("integer")
	case t == reflect.TypeFor[json.Number]():
		return typed("number")
	case !implements[json.Unmarshaler](t) && text:
		return typed("string")
	case !implements[json.Unmarshaler](t), t.Kind() == reflect.Struct && !writesItself(t):
		return nil
	}
	if !writesItself(t) {
		return new(node)
	}
	// Only the type's code knows its format. Its zero value shows the usual cases: text, and a struct that checks
	// its fields.
	switch sample := zeroJSON(t).(type) {
	case string:
		if text {
			return typed("string")
		}
	case map[string]any:
		if t.Kind() != reflect.Struct || !hasMembers(t, sample) {
			return typed("object")
		}
		return nil
	}
	return new(node)
}

// zeroJSON returns the decoded JSON of a type's zero value, or nil if it has none.
func zeroJSON(t reflect.Type) (sample any) {
	defer func() { _ = recover() }() // the zero value may be unfit for the type's methods
	if text, err := json.Marshal(reflect.New(t).Interface()); err == nil {
		sample, _ = parse(text)
	}
	return sample
}

// hasMembers reports whether an object has just the members that a struct's fields would give it.
func hasMembers(t reflect.Type, object map[string]any) bool {
	fields, found := fieldsOf(t), 0
	for _, f := range fields {
		if _, ok := object[f.member]; ok {
			found++
		} else if !f.optional {
			return false
		}
	}
	return found == len(object) && len(fields) > 0
}

func writesItself(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t)
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}
