package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestSchemaAndDecoderAgree makes types of many shapes. A value's own JSON must be accepted, and
// whatever is written from the schema alone must be decoded with nothing lost.
func TestSchemaAndDecoderAgree(t *testing.T) {
	for seed := range uint64(1500) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		typ := g.structType(3)
		s := For(typ)
		if s.Err != nil {
			t.Fatalf("seed %d: %v: %v", seed, typ, s.Err)
		}
		document, _ := parse(s.Text)
		root := document.(map[string]any)
		for range 4 {
			value := reflect.New(typ)
			g.fill(value.Elem(), 4)
			own, err := json.Marshal(value.Interface())
			if err != nil {
				t.Fatal(err)
			}
			written, err := json.Marshal(g.instance(root, root, 4))
			if err != nil {
				t.Fatal(err)
			}
			for _, text := range [][]byte{own, written} {
				got := roundTrip(t, s, typ, text)
				sent, _ := parse(text)
				back, _ := parse(got)
				if !holds(back, sent) {
					t.Fatalf("seed %d: %v\nwas sent %s\nand holds %s", seed, typ, text, got)
				}
			}
		}
	}
}

// roundTrip checks and decodes text, and returns what package encoding/json finds in the value.
func roundTrip(t *testing.T, s *Schema, typ reflect.Type, text []byte) []byte {
	t.Helper()
	text, matches := s.Mend(text)
	if !matches {
		t.Fatalf("%v\n%s\nrefuses %s: %s", typ, s.Text, text, s.Check(text))
	}
	value := reflect.New(typ).Interface()
	if err := Decode(text, value); err != nil {
		t.Fatalf("%v\ncannot decode %s: %v", typ, text, err)
	}
	got, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// holds reports whether all that was sent is in back. Only what is empty can be missing, as by omitempty.
func holds(back, sent any) bool {
	switch sent := sent.(type) {
	case map[string]any:
		object, _ := back.(map[string]any)
		for name, value := range sent {
			if !holds(object[name], value) {
				return false
			}
		}
		return true
	case []any:
		array, _ := back.([]any)
		if back == nil {
			array = make([]any, len(sent))
		}
		return slices.EqualFunc(array, sent, holds)
	case json.Number:
		number, _ := back.(json.Number)
		a, _ := new(big.Rat).SetString(string(sent))
		b, ok := new(big.Rat).SetString(string(number))
		return ok && a.Cmp(b) == 0 || back == nil && a.Sign() == 0
	}
	return back == sent || back == nil && (sent == "" || sent == false)
}

type generator struct{ *rand.Rand }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

var leaves = []any{
	"", false, 0, int8(0), int32(0), uint16(0), uint64(0), 0.0, float32(0), []byte{}, [2]byte{}, json.Number(""),
	json.RawMessage{},
	time.Time{}, time.Duration(0), netip.Addr{}, new(big.Int), step{}, forest{}, checked{}, Address{},
}

func (g generator) anyType(depth int) reflect.Type {
	switch n := g.IntN(12); {
	case depth == 0 || n < 5:
		return reflect.TypeOf(pick(g, leaves...))
	case n == 5:
		return reflect.TypeFor[any]()
	case n == 6:
		return reflect.PointerTo(g.anyType(depth - 1))
	case n == 7:
		return reflect.SliceOf(g.anyType(depth - 1))
	case n == 8:
		return reflect.ArrayOf(g.IntN(3), g.anyType(depth-1))
	case n == 9:
		return reflect.MapOf(reflect.TypeOf(pick[any](g, "", 0, uint8(0))), g.anyType(depth-1))
	}
	return g.structType(depth - 1)
}

// structType draws names from a few, so that fields often hide each other.
func (g generator) structType(depth int) reflect.Type {
	var fields []reflect.StructField
	for _, i := range g.Perm(6)[:g.IntN(5)] {
		f := reflect.StructField{Name: string(rune('A' + i)), Type: g.anyType(depth)}
		if depth > 0 && g.IntN(3) == 0 {
			f.Anonymous, f.Type = true, g.structType(depth-1)
			f.Type = pick(g, f.Type, reflect.PointerTo(f.Type))
		}
		name := pick(g, "", "", "", "A", "B", "a", "x y", "-")
		f.Tag = reflect.StructTag(fmt.Sprintf("json:%q", name+pick(g, "", "", "", ",", ",omitempty", ",omitzero", ",string")))
		fields = append(fields, f)
	}
	return reflect.StructOf(fields)
}

// texts are strings that every type with a text form takes, as a model would know from a description.
const someTime, someAddress, someBytes = "2030-01-02T03:04:05Z", "127.0.0.1", "aGk="

func (g generator) fill(v reflect.Value, depth int) {
	if depth == 0 || g.IntN(5) == 0 {
		return
	}
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Unix(g.Int64N(2e9), 0).UTC()
		return
	case *netip.Addr:
		*p = netip.MustParseAddr(someAddress)
		return
	case *big.Int:
		p.Lsh(big.NewInt(g.Int64()), 20)
		return
	case *json.Number:
		*p = "12.5"
		return
	case *json.RawMessage:
		*p = json.RawMessage(`{"raw":[1]}`)
		return
	case *any:
		*p = pick[any](g, "text", g.Int64(), []any{0.25})
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		g.fill(v.Elem(), depth)
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		}
		for i := range v.Len() {
			g.fill(v.Index(i), depth-1)
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		g.fill(key, 1)
		g.fill(value, depth-1)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for i := range v.NumField() {
			g.fill(v.Field(i), depth-1)
		}
	case reflect.String:
		v.SetString(pick(g, "plain", "<é> \"\n"))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Float32, reflect.Float64:
		v.SetFloat(pick(g, 0.5, -3, 1e21))
	case reflect.Uint8, reflect.Uint16, reflect.Uint64:
		v.SetUint(g.Uint64())
	default:
		v.SetInt(int64(g.Uint64()))
	}
}

// instance writes a value from a schema, as a model would, without knowing the type.
func (g generator) instance(root, s map[string]any, depth int) any {
	if ref, ok := s["$ref"].(string); ok {
		s = root["$defs"].(map[string]any)[strings.TrimPrefix(ref, "#/$defs/")].(map[string]any)
	}
	part := func(schema any) any { return g.instance(root, schema.(map[string]any), depth-1) }
	choices, kind := s["anyOf"], s["type"]
	if list, ok := kind.([]any); ok {
		kind = list[min(max(depth, 0), g.IntN(4), 1)] // null comes first
	}
	switch {
	case choices != nil:
		return part(choices.([]any)[min(max(depth, 0), 1)])
	case kind == nil:
		return pick[any](g, "text", json.Number("9007199254740993"), map[string]any{"k": []any{true}})
	case kind == "object":
		return g.object(s, part)
	case kind == "array":
		length := int64(2)
		if fixed, ok := s["minItems"].(json.Number); ok {
			length, _ = fixed.Int64()
		}
		items := make([]any, length)
		for i := range items {
			items[i] = part(s["items"])
		}
		return items
	case kind == "string":
		return text(s)
	case kind == "integer" && s["maximum"] != nil:
		return pick(g, s["minimum"], s["maximum"], any(json.Number("5.0")))
	case kind == "integer":
		return pick[json.Number](g, "4611686018427387905", "7")
	case kind == "number":
		return pick[json.Number](g, "0.5", "1e3")
	case kind == "boolean":
		return true
	}
	return nil
}

func (g generator) object(s map[string]any, part func(any) any) map[string]any {
	object := map[string]any{}
	properties, _ := s["properties"].(map[string]any)
	required, _ := s["required"].([]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if g.IntN(3) > 0 || slices.Contains(required, any(name)) {
			object[name] = part(properties[name])
		}
	}
	if s["additionalProperties"] != false {
		object["12"] = part(s["additionalProperties"])
	}
	return object
}

func text(s map[string]any) string {
	switch pattern, _ := s["pattern"].(string); {
	case s["format"] == "date-time":
		return someTime
	case s["contentEncoding"] == "base64":
		return someBytes
	case strings.Contains(pattern, "true"):
		return "true"
	case strings.Contains(pattern, `"`):
		return `"quoted"`
	case pattern != "":
		return "12"
	}
	return someAddress
}
