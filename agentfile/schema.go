package agentfile

import (
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema returns the JSON Schema of a YAML agent file, for editors to check and complete it.
func Schema() json.RawMessage {
	type schema = jsonschema.Schema
	either := func(s ...*schema) *schema { return &schema{AnyOf: s} }
	array := func(item *schema) *schema { return &schema{Type: "array", Items: item} }
	text := func() *schema { return &schema{Type: "string"} }
	scalar := func() *schema { return &schema{Types: []string{"string", "number", "boolean"}} }
	types := map[reflect.Type]*schema{
		reflect.TypeFor[list[agentSpec]](): either(text(), array(either(text(), &schema{Ref: "#"}))),
		reflect.TypeFor[[]toolSpec](): array(either(&schema{Type: "string", Examples: anys(builtinNames)},
			&schema{Ref: "#/$defs/tool"})),
		reflect.TypeFor[list[string]]():      either(text(), array(scalar())),
		reflect.TypeFor[[]string]():          array(scalar()),
		reflect.TypeFor[map[string]string](): {Type: "object", AdditionalProperties: scalar()},
		reflect.TypeFor[selection]():         either(&schema{Type: "boolean"}, text(), array(text())),
		reflect.TypeFor[object]():            {Type: "object"},
		reflect.TypeFor[count]():             {Type: "integer", Minimum: new(0.0)},
		reflect.TypeFor[bound](): either(&schema{Type: "integer", Minimum: new(1.0)},
			&schema{Enum: []any{"none"}}),
		reflect.TypeFor[positive](): {Type: "number", ExclusiveMinimum: new(0.0)},
		reflect.TypeFor[duration](): {Type: "string", Pattern: `^([0-9.]+(ns|us|µs|ms|s|m|h))+$`},
	}
	for _, e := range []enum{mode(""), effort(""), exhausted(""), onError(""), repeats("")} {
		types[reflect.TypeOf(e)] = &schema{Enum: anys(e.values())}
	}
	types[reflect.TypeFor[list[effort]]()] = either(&schema{Enum: anys(effort("").values())},
		array(&schema{Enum: anys(effort("").values())}))
	types[reflect.TypeFor[map[string]modelSpec]()] = &schema{
		Type: "object", AdditionalProperties: either(text(), &schema{Ref: "#/$defs/model"}),
	}
	// The types are fixed, and a test generates the schema: nothing here can fail.
	opts := &jsonschema.ForOptions{TypeSchemas: types}
	sandbox, _ := jsonschema.For[sandboxSpec](opts)
	types[reflect.TypeFor[sandboxSpec]()] = either(&schema{Type: "boolean"}, sandbox)
	agent, _ := jsonschema.For[agentSpec](opts)
	tool, _ := jsonschema.For[toolSpec](opts)
	model, _ := jsonschema.For[modelSpec](opts)
	agent.Schema = "https://json-schema.org/draft/2020-12/schema"
	agent.Title = "errand agent file"
	agent.Defs = map[string]*schema{"tool": tool, "model": model}
	out, _ := json.MarshalIndent(agent, "", "  ")
	return append(out, '\n')
}

func anys(values []string) (out []any) {
	for _, v := range values {
		out = append(out, v)
	}
	return out
}
