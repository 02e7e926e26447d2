package agentfile

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/errand-go/errand"
)

// A decoder fills the types of spec.go from one file's YAML. Unlike the library's, it finds every
// mistake, words it for the file's author, and records where each key was.
type decoder struct {
	*report
	file string
}

func (d decoder) at(n *yaml.Node) position { return position{d.file, n.Line} }

type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's entries, with those that "<<" merges in.
func (d decoder) pairs(n *yaml.Node) []pair {
	var own, merged []pair
	lines := map[string]int{}
	for entry := range slices.Chunk(n.Content, 2) {
		switch key, value := resolved(entry[0]), resolved(entry[1]); {
		case key.ShortTag() == "!!merge":
			sources := []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				sources = value.Content
			}
			for _, source := range sources {
				if source = resolved(source); d.is(source, yaml.MappingNode, "<<", "a mapping") {
					merged = append(merged, d.pairs(source)...)
				}
			}
		case key.Kind != yaml.ScalarNode:
			d.fail(d.at(key), "a key must be text")
		case lines[key.Value] != 0:
			d.fail(d.at(key), "%.80q is already set on line %d", key.Value, lines[key.Value])
		default:
			own = append(own, pair{key, value})
			lines[key.Value] = key.Line
		}
	}
	for _, p := range merged {
		if lines[p.key.Value] == 0 {
			own = append(own, p)
			lines[p.key.Value] = p.key.Line
		}
	}
	return own
}

func (d decoder) is(n *yaml.Node, kind yaml.Kind, key, want string) bool {
	return d.check(n.Kind == kind, n, key, want)
}

func (d decoder) check(ok bool, n *yaml.Node, key, want string) bool {
	switch {
	case ok:
	case n.Kind == yaml.MappingNode && n.Style == yaml.FlowStyle && want == "text":
		d.fail(d.at(n), "%s must be text: put what begins with { in quotes", key)
	case n.Kind == yaml.MappingNode:
		d.fail(d.at(n), "%s must be %s, not a mapping", key, want)
	case n.Kind == yaml.SequenceNode:
		d.fail(d.at(n), "%s must be %s, not a list", key, want)
	default:
		d.fail(d.at(n), "%s must be %s, not %.80q", key, want, n.Value)
	}
	return ok
}

// value decodes n, the value of key, into v.
func (d decoder) value(n *yaml.Node, v reflect.Value, key string) {
	n = resolved(n)
	if d.special(n, v.Addr().Interface(), key) {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(n, v.Elem(), key)
	case reflect.Struct:
		if d.is(n, yaml.MappingNode, key, "a mapping") {
			d.fields(n, v)
		}
	case reflect.Map:
		if d.is(n, yaml.MappingNode, key, "a mapping") {
			v.Set(reflect.MakeMap(v.Type()))
			for _, p := range d.pairs(n) {
				item := reflect.New(v.Type().Elem()).Elem()
				d.value(p.value, item, strconv.Quote(p.key.Value))
				v.SetMapIndex(reflect.ValueOf(p.key.Value), item)
			}
		}
	case reflect.Slice:
		items := n.Content
		if _, isList := v.Interface().(interface{ takesOne() }); isList && n.Kind == yaml.ScalarNode {
			items = []*yaml.Node{n}
		} else if !d.is(n, yaml.SequenceNode, key, "a list") {
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			d.value(item, v.Index(i), "an item of "+key)
		}
	case reflect.String:
		e, isEnum := v.Interface().(enum)
		if isEnum && d.check(slices.Contains(e.values(), n.Value), n, key, "one of "+strings.Join(e.values(), ", ")) ||
			!isEnum && d.is(n, yaml.ScalarNode, key, "text") {
			v.SetString(n.Value)
		}
	case reflect.Bool:
		d.check(!isNull(n) && n.Decode(v.Addr().Interface()) == nil, n, key, "true or false")
	case reflect.Float64:
		f, ok := number(n)
		d.check(ok, n, key, "a number, 0 or more")
		v.SetFloat(f)
	default:
		i, ok := whole(n)
		d.check(ok, n, key, "a whole number, 0 or more")
		v.SetUint(uint64(i))
	}
}

func (list[T]) takesOne()   {}
func (selection) takesOne() {}

// special decodes the types that have rules of their own.
func (d decoder) special(n *yaml.Node, target any, key string) bool {
	switch t := target.(type) {
	case *agentSpec:
		if n.Kind == yaml.ScalarNode {
			t.position, t.File = d.at(n), n.Value
			t.keys = map[string]position{"file": t.position}
		}
		return n.Kind == yaml.ScalarNode
	case *modelSpec:
		t.position, t.Model = d.at(n), n.Value
		return n.Kind == yaml.ScalarNode
	case *toolSpec:
		t.position, t.Name = d.at(n), n.Value
		return n.Kind == yaml.ScalarNode
	case *sandboxSpec:
		on := true
		if n.Kind != yaml.MappingNode {
			d.check(n.Decode(&on) == nil, n, key, "true, false or a mapping")
		}
		t.off = !on
		return n.Kind != yaml.MappingNode
	case *selection:
		var all bool
		if n.Kind != yaml.ScalarNode || n.Decode(&all) != nil {
			return false
		} else if all {
			*t = selection{"*"}
		}
	case *object:
		if d.is(n, yaml.MappingNode, key, "a mapping") {
			*t = d.appendJSON(nil, n)
		}
	case *count:
		i, ok := whole(n)
		*t = count(i)
		if d.check(ok, n, key, "a whole number, 0 or more") && i == 0 {
			*t = errand.None
		}
	case *bound:
		i, ok := whole(n)
		*t = bound(i)
		if d.check(ok && i > 0 || n.Value == "none", n, key, "a whole number above 0, or none") && !ok {
			*t = errand.None
		}
	case *positive:
		f, ok := number(n)
		d.check(ok && f > 0, n, key, "a number above 0")
		*t = positive(f)
	case *duration:
		length, err := time.ParseDuration(n.Value)
		d.check(err == nil && length > 0, n, key, "a duration above 0 with its unit, such as 30s or 2m")
		*t = duration(length)
	default:
		return false
	}
	return true
}

// number reads a decimal that is not negative. YAML would take 010 for eight.
func number(n *yaml.Node) (float64, bool) {
	f, err := strconv.ParseFloat(strings.ReplaceAll(n.Value, "_", ""), 64)
	if err != nil || !(f >= 0) || math.IsInf(f, 0) {
		return 0, false
	}
	return f, true
}

func whole(n *yaml.Node) (int, bool) {
	f, ok := number(n)
	// 1.000 may well mean a thousand.
	if !ok || f != math.Trunc(f) || f > math.MaxInt32 || strings.HasSuffix(n.Value, ".000") {
		return 0, false
	}
	return int(f), true
}

var _, agentFields = keysOf(reflect.TypeFor[agentSpec]())

// keysOf returns the keys of a type of spec.go in order, and their fields.
func keysOf(t reflect.Type) (keys []string, fields map[string][]int) {
	fields = map[string][]int{}
	for _, f := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" {
			keys = append(keys, key)
			fields[key] = f.Index
		}
	}
	return keys, fields
}

func (d decoder) fields(n *yaml.Node, v reflect.Value) {
	keys, fields := keysOf(v.Type())
	p := v.Addr().Interface().(interface{ where() *place }).where()
	p.position, p.keys = d.at(n), map[string]position{}
	for _, entry := range d.pairs(n) {
		key := entry.key.Value
		if index, ok := fields[key]; !ok {
			d.fail(d.at(entry.key), "unknown key %.80q; the nearest known key is %q", key, nearest(key, keys))
		} else if field := v.FieldByIndex(index); !isNull(entry.value) {
			p.keys[key] = d.at(entry.key)
			d.value(entry.value, field, key)
		} else if _, chooses := field.Interface().(interface{ takesOne() }); key == "approval" || key == "sandbox" ||
			key == "tools" && chooses {
			d.fail(d.at(entry.key), "%s has no value", key) // to take that for unset would allow the most
		}
	}
}

func (d decoder) appendJSON(out []byte, n *yaml.Node) []byte {
	switch n = resolved(n); n.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		for i, p := range d.pairs(n) {
			if i > 0 {
				out = append(out, ',')
			}
			key, _ := json.Marshal(p.key.Value)
			out = d.appendJSON(append(append(out, key...), ':'), p.value)
		}
		return append(out, '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range n.Content {
			if i > 0 {
				out = append(out, ',')
			}
			out = d.appendJSON(out, item)
		}
		return append(out, ']')
	}
	var value any = n.Value // a date, too, stays as it was written
	if slices.Contains([]string{"!!null", "!!bool", "!!int", "!!float"}, n.ShortTag()) && n.Decode(&value) != nil {
		value = math.NaN()
	}
	text, err := json.Marshal(value)
	if !d.check(err == nil, n, "this", "a value that JSON has") {
		return append(out, "null"...)
	}
	return append(out, text...)
}
