package form

import (
	"fmt"
	"testing"
)

func TestTypedLinesBecomeValues(t *testing.T) {
	const titled = `{"type":"string","oneOf":[{"const":"r","title":"Red"},{"const":"g","title":"Green"}]}`
	for _, c := range []struct{ schema, line, want string }{
		{`{"type":"string"}`, " 007 ", `"007"`},
		{`{"type":"string"}`, "", "error"},
		{`{"type":"string","default":"x"}`, "", `"x"`},
		{`{"type":"integer","maximum":9}`, "3", "3"},
		{`{"type":"integer","maximum":9}`, "10", "error"},
		{`{"type":"integer"}`, "three", "error"},
		{`{"type":"boolean"}`, "Y", "true"},
		{`{"type":"boolean"}`, "no", "false"},
		{`{"type":"boolean"}`, "2", "error"},
		{`{"anyOf":[{"type":"string"},{"type":"null"}]}`, "5", `"5"`},
		{titled, "green", `"g"`},
		{titled, "1", `"r"`},
		{titled, "blue", "error"},
		{`{"type":"string","enum":["a","b"],"enumNames":["Ant","Bee"]}`, "bee", `"b"`},
		{`{"type":"integer","enum":[2,5]}`, "2", "2"},
		{`{"type":"integer","enum":[2,5]}`, "1", "error"},
		{`{"type":"array","items":` + titled + `}`, "2, red", `["g","r"]`},
	} {
		fields := Fields(fmt.Appendf(nil, `{"properties":{"a":{},"z":%s},"required":["z"]}`, c.schema))
		got, err := fields[0].Parse(c.line)
		if err != nil {
			got = []byte("error")
		}
		if string(got) != c.want {
			t.Errorf("%q for %s is %s (%v), want %s", c.line, c.schema, got, err, c.want)
		}
		if left, err := fields[1].Parse(""); left != nil || err != nil {
			t.Errorf("an optional field that is left out is %s, %v", left, err)
		}
	}
}
