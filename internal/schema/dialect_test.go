package schema

import (
	"encoding/json"
	"testing"
)

func TestOtherDialectsAreSentAndCheckedAs202012(t *testing.T) {
	for _, c := range []struct{ name, given, sent, fits, misfits string }{
		{
			"draft 4's bounds, under any name",
			`{"$schema":"https://json-schema.org/draft/2020-12/schema","exclusiveMinimum":true,"minimum":0,"maximum":9,"exclusiveMaximum":false}`,
			`{"exclusiveMinimum":0,"maximum":9}`, `9`, `0`,
		},
		{
			"a draft that is not kept to",
			`{"$schema":"http://json-schema.org/draft-04/schema#","exclusiveMinimum":0}`, `{"exclusiveMinimum":0}`, `1`, `0`,
		},
		{
			"an unknown dialect",
			`{"$schema":"https://spec.openapis.org/oas/3.1/dialect/base","type":"string"}`, `{"type":"string"}`, `"a"`, `true`,
		},
		{
			"draft 3's required",
			`{"properties":{"required":{"type":"any","required":true},"b":{"required":false}}}`,
			`{"properties":{"required":{},"b":{}},"required":["required"]}`, `{"required":1}`, `{"b":1}`,
		},
		{
			"draft 7's tuple",
			`{"items":[{"type":"string"}],"additionalItems":false}`, `{"prefixItems":[{"type":"string"}],"items":false}`,
			`["a"]`, `["a","b"]`,
		},
		{
			"OpenAPI's nullable",
			`{"type":"string","enum":["a"],"nullable":true}`, `{"type":["string","null"],"enum":["a",null]}`, `null`, `"b"`,
		},
		{
			"Gemini's and Python's types",
			`{"type":"OBJECT","properties":{"type":{"type":["int","bool"],"default":{"type":"X"}}}}`,
			`{"type":"object","properties":{"type":{"type":["integer","boolean"],"default":{"type":"X"}}}}`,
			`{"type":1}`, `{"type":0.5}`,
		},
		{
			name:  "a reference into a tuple",
			given: `{"items":[{"type":"string"},{"$ref":"#/items/0"}]}`, fits: `["a","b"]`, misfits: `["a",true]`,
		},
		{
			name: "a draft that needs no change",
			given: `{"$schema":"http://json-schema.org/draft-07/schema#","title":"\u003c","default":null,` +
				`"dependencies":{"a":["b"]},"properties":{"a":{"multipleOf":0.010}}}`,
			fits: `{"a":19.99,"b":1}`, misfits: `{"a":1}`,
		},
	} {
		s := Parse(json.RawMessage(c.given))
		if c.sent == "" {
			c.sent = c.given
		}
		if s.Err != nil || string(s.Text) != c.sent {
			t.Errorf("%s: it is sent as %s, with error %v", c.name, s.Text, s.Err)
		} else if mismatch := s.Check([]byte(c.fits)); mismatch != "" || s.Check([]byte(c.misfits)) == "" {
			t.Errorf("%s: it takes %s, or refuses %s: %s", c.name, c.misfits, c.fits, mismatch)
		}
	}
}
