package schema

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func parsed(t *testing.T, text string) *Schema {
	t.Helper()
	s := Parse(json.RawMessage(text))
	if s.Err != nil {
		t.Fatal(s.Err)
	}
	return s
}

func TestASchemaThatLeadsToItselfIsRefused(t *testing.T) {
	for _, text := range []string{
		`{"$ref":"#"}`,
		`{"properties":{"a":{"$ref":"#/properties/a"}}}`,
		`{"items":{"$ref":"#/$defs/a"},"$defs":{"a":{"anyOf":[{"$ref":"#/$defs/b"}]},"b":{"not":{"$ref":"#/$defs/a"}}}}`,
		`{"$dynamicAnchor":"a","allOf":[{"$dynamicRef":"#a"}]}`,
		`{"dependentSchemas":{"a":{"$ref":"#"}}}`,
	} {
		if err := Parse(json.RawMessage(text)).Err; err == nil || !strings.Contains(err.Error(), "refers to itself") {
			t.Errorf("%s: error %v", text, err)
		}
	}
}

func TestASchemaReadsNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(path, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	err := Parse(fmt.Appendf(nil, `{"$ref":%q}`, "file://"+filepath.ToSlash(path))).Err
	if err == nil || !strings.Contains(err.Error(), "another document") {
		t.Errorf("error %v", err)
	}
}

// query has a choice at each level, whose wrong branches all descend before they fail.
func query(more string) string {
	var choices []string
	for _, op := range []string{"or", "not", "any", "and"} {
		choices = append(choices, `{"type":"object","properties":{"args":{"items":{"$ref":"#/$defs/e"}},"op":{"const":"`+op+
			`"}}`+more+`}`)
	}
	return `{"$ref":"#/$defs/e","$defs":{"e":{"oneOf":[` + strings.Join(choices, ",") + `,{"type":"string"}]}}}`
}

func nested(depth int, leaf string) []byte {
	return []byte(strings.Repeat(`{"op":"and","args":[`, depth) + leaf + strings.Repeat(`]}`, depth))
}

func TestARecursiveChoiceIsCheckedAtAnyDepth(t *testing.T) {
	s := parsed(t, query(""))
	if got := s.Check(nested(60, `"x"`)); got != "" {
		t.Errorf("got %q", got)
	}
	if got := s.Check(nested(60, `7`)); !strings.Contains(got, "must be a string, not 7") || len(got) > 2000 {
		t.Errorf("got %q", got)
	}
}

func TestACheckThatCannotBeShortenedIsBounded(t *testing.T) {
	s := parsed(t, query(`,"unevaluatedProperties":false`))
	if got := s.Check(nested(40, `"x"`)); !strings.Contains(got, "too complex") {
		t.Errorf("got %q", got)
	}
	if got := s.Check(nested(3, `"x"`)); got != "" {
		t.Errorf("afterwards, got %q", got)
	}
}

type (
	Address struct {
		City string `json:"city"`
	}
	hidden struct{ Depth int }
	step   struct {
		Name  string `json:"name"`
		Steps []step `json:"steps,omitempty"`
		Next  *step  `json:"next"`
		Tree  forest `json:"tree"`
	}
	forest map[string]forest
	// level is a number that is written as a word.
	level int
	// checked only adds a check to the usual decoding.
	checked struct{ N int }
)

func (l level) MarshalJSON() ([]byte, error) { return json.Marshal(strings.Repeat("!", int(l))) }
func (l *level) UnmarshalJSON(text []byte) error {
	*l = level(strings.Count(string(text), "!"))
	return nil
}

func (c *checked) UnmarshalJSON(text []byte) error {
	type plain checked
	return json.Unmarshal(text, (*plain)(c))
}

func TestAValuesOwnJSONComesBackWhole(t *testing.T) {
	for _, value := range []any{
		struct {
			Address `json:"address"`
			hidden
		}{Address{"Oslo"}, hidden{2}},
		struct {
			Addr  netip.Addr
			IP    net.IP
			Big   *big.Int
			When  time.Time
			Level level
			ID    int64 `json:"id,string"`
			Any   any
		}{netip.MustParseAddr("127.0.0.1"), net.IPv6loopback, big.NewInt(1<<62 +
			1), time.Unix(1e9, 0).UTC(), 3, 7, []any{1<<62 + 1, 0.5}},
		step{"a", []step{{Name: "b"}}, &step{Name: "c"}, forest{"x": forest{"y": nil}}},
		checked{4},
	} {
		text, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		s := For(reflect.TypeOf(value))
		if s.Err != nil || !s.IsObject() {
			t.Fatalf("%T: %s, with error %v", value, s.Text, s.Err)
		}
		if got := roundTrip(t, s, reflect.TypeOf(value), text); string(got) != string(text) {
			t.Errorf("%s came back as %s", text, got)
		}
	}
}

func TestTheSchemaOfAPlainStruct(t *testing.T) {
	type args struct {
		Path  string   `json:"path" jsonschema:"a <file>"`
		Tags  []string `json:"tags,omitempty"`
		Small *uint8   `json:"small,omitzero"`
	}
	const want = `{"type":"object","properties":{"path":{"type":"string","description":"a <file>"},` +
		`"tags":{"type":["null","array"],"items":{"type":"string"}},"small":{"type":["null","integer"],"minimum":0,"maximum":255}},` +
		`"required":["path"],"additionalProperties":false}`
	if got := For(reflect.TypeFor[*args]()).Text; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestTypesThatJSONCannotFillAreRefused(t *testing.T) {
	for _, value := range []any{
		struct{ F func() }{}, struct{ R fmt.Stringer }{}, struct{ M map[Address]int }{}, struct{ *hidden }{},
	} {
		if s := For(reflect.TypeOf(value)); s.Err == nil {
			t.Errorf("%T has the schema %s", value, s.Text)
		}
	}
}

func TestOnlyAnIntegerThatWouldBeRoundedIsNoFloat(t *testing.T) {
	var into struct{ M map[string]any }
	err := Decode([]byte(`{"M":{"id":9007199254740993,"n":[3]}}`), &into)
	if want := (map[string]any{"id": json.Number("9007199254740993"), "n": []any{3.0}}); err != nil ||
		!reflect.DeepEqual(into.M, want) {
		t.Errorf("got %#v, with error %v", into.M, err)
	}
}

func TestANumberThatDoesNotFitIsNamed(t *testing.T) {
	var into struct{ N int64 }
	if err := Decode([]byte(`{"N":1e30}`), &into); err == nil ||
		!strings.HasPrefix(err.Error(), "N cannot be the number 1") {
		t.Errorf("error %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(query(""), string(nested(3, `"x"`)))
	f.Add(`{"properties":{"a":{"$ref":"#"}},"minimum":1e9}`, `{"a":{"a":1.0}}`)
	f.Fuzz(func(t *testing.T, schema, value string) {
		s := Parse(json.RawMessage(schema))
		if s.Err == nil && s.Check([]byte(value)) == "" && !json.Valid([]byte(value)) {
			t.Errorf("%q was accepted", value)
		}
	})
}

func TestNullKeywordsAndRepeatedNamesSayNothing(t *testing.T) {
	s := parsed(t, `{"required":["a","a"],"items":null,"properties":{"a":{"description":null,"const":{"x":null}},"const":{"enum":null}}}`)
	for text, fits := range map[string]bool{`{"a":{"x":null}}`: true, `{"a":{}}`: false, `{}`: false} {
		if mismatch := s.Check([]byte(text)); (mismatch == "") != fits {
			t.Errorf("%s: mismatch %q", text, mismatch)
		}
	}
}

type readsText int

func (r *readsText) UnmarshalJSON(text []byte) error {
	*r = readsText(len(text))
	return nil
}

func TestATypeThatReadsItselfIsNotHeldToItsKind(t *testing.T) {
	s := For(reflect.TypeFor[struct {
		D readsText
		S fmt.Stringer `json:",omitempty"`
	}]())
	if s.Err != nil || s.Check([]byte(`{"D":"5s"}`)) != "" {
		t.Errorf("the schema is %s: %v", s.Text, s.Err)
	}
}

func TestAnEnumTagLimitsAField(t *testing.T) {
	s := For(reflect.TypeFor[struct {
		Size *string `json:",omitempty" enum:"small, large"`
		Days []int   `json:",omitempty" enum:"1,7"`
	}]())
	for text, fits := range map[string]bool{
		`{"Size":"large","Days":[7,1]}`: true, `{"Size":null}`: true, `{"Size":"huge"}`: false, `{"Days":[2]}`: false,
	} {
		if mismatch := s.Check([]byte(text)); (mismatch == "") != fits {
			t.Errorf("%s: mismatch %q", text, mismatch)
		}
	}
	for _, value := range []any{
		struct {
			N int `enum:"one"`
		}{},
		struct {
			B bool `enum:"true"`
		}{},
	} {
		if s := For(reflect.TypeOf(value)); s.Err == nil {
			t.Errorf("%T has the schema %s", value, s.Text)
		}
	}
}
