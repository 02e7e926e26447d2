package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
)

// Prompted returns the request's instructions with its output schema spelled out.
func Prompted(req *chat.Request) string {
	if len(req.Output) == 0 {
		return req.Instructions
	}
	return strings.TrimLeft(req.Instructions+"\n\n", "\n") +
		"Give your final answer as JSON alone, with no code fence or other text. It must match this JSON Schema:\n" +
		string(req.Output)
}

// ToolSchema returns a tool's schema with the root that every API wants: a plain object
// with properties. What must leave the root is described there instead.
func ToolSchema(t chat.ToolSpec) (jsontext.Value, error) {
	var o Object
	if len(t.Schema) > 0 {
		if err := Unmarshal(t.Schema, &o); err != nil {
			return nil, fmt.Errorf("schema of tool %q: %w", t.Name, err)
		}
	}
	o.Set("type", Quote("object"))
	if o.Get("properties") == nil {
		o.Set("properties", jsontext.Value("{}"))
	}
	o.Describe(func(m Member) bool {
		return slices.Contains([]string{"oneOf", "anyOf", "allOf", "not", "enum"}, m.Name)
	})
	return Portable(o.JSON()), nil
}

// Portable returns a schema without the forms for which some server refuses the whole request:
// an array without items, and the keywords that older drafts used otherwise.
func Portable(schema jsontext.Value) jsontext.Value {
	portable, ok := Rewrite(schema, func(o *Object) bool {
		if items := o.Get("items"); items.Kind() == '[' {
			o.Delete("items")
			o.Set("prefixItems", items)
		}
		if strings.Contains(string(o.Get("type")), `"array"`) && !Present(o.Get("items")) {
			o.Set("items", jsontext.Value("{}"))
		}
		if o.Get("required").Kind() != '[' {
			o.Delete("required")
		}
		o.Describe(func(m Member) bool {
			return strings.HasPrefix(m.Name, "exclusiveM") && (m.Value.Kind() == 't' || m.Value.Kind() == 'f')
		})
		return true
	})
	if !ok {
		return schema
	}
	return portable
}

// Describe moves the chosen keywords of a schema into its description.
func (o *Object) Describe(chosen func(Member) bool) {
	var moved Object
	*o = slices.DeleteFunc(*o, func(m Member) bool {
		if chosen(m) {
			moved = append(moved, m)
			return true
		}
		return false
	})
	if len(moved) > 0 {
		o.Set("description", Quote(strings.TrimSpace(Text(o.Get("description"))+" Must also match "+string(moved.JSON()))))
	}
}

// Rewrite applies edit to a schema and every schema within it. It fails if edit does.
// The schema true is edited as {}.
func Rewrite(schema jsontext.Value, edit func(*Object) bool) (jsontext.Value, bool) {
	var o Object
	if schema.Kind() == 'f' {
		return schema, true
	}
	if schema.Kind() != 't' && Unmarshal(schema, &o) != nil || !edit(&o) {
		return nil, false
	}
	ok := true
	inner := func(v *jsontext.Value) {
		if ok {
			*v, ok = Rewrite(*v, edit)
		}
	}
	for i := range o {
		v := &o[i].Value
		switch o[i].Name {
		case "properties", "$defs", "definitions":
			var named Object
			ok = ok && Unmarshal(*v, &named) == nil
			for j := range named {
				inner(&named[j].Value)
			}
			*v = named.JSON()
		case "anyOf", "oneOf", "allOf", "prefixItems":
			var list []jsontext.Value
			ok = ok && Unmarshal(*v, &list) == nil
			for j := range list {
				inner(&list[j])
			}
			*v, _ = Marshal(list)
		case "items", "additionalProperties":
			inner(v)
		}
	}
	return o.JSON(), ok
}

// IsObjectSchema reports whether a schema's root is a plain object.
func IsObjectSchema(schema []byte) bool {
	var o Object
	return Unmarshal(schema, &o) == nil && Text(o.Get("type")) == "object" && o.Get("anyOf") == nil &&
		o.Get("oneOf") == nil && o.Get("allOf") == nil
}

// Rules are a vendor's demands on a strict schema.
type Rules int

// The rules.
const (
	OpenAIRules Rules = iota // references, but no optional properties
	ClaudeRules              // optional properties, but no recursion, so it is sent no references
)

// Strict rewrites an output schema for constrained decoding: objects are closed, and the
// keywords that some API refuses are described instead. It fails if the schema says what
// a strict one cannot, such as a map.
func Strict(schema []byte, rules Rules) (jsontext.Value, bool) {
	openAI := rules == OpenAIRules
	if !IsObjectSchema(schema) {
		return nil, false
	}
	return Rewrite(schema, func(o *Object) bool {
		o.Delete("$schema")
		if ref := o.Get("$ref"); ref != nil {
			*o = Object{{"$ref", ref}}
			return openAI
		}
		if choices := o.Get("oneOf"); choices != nil && o.Get("anyOf") == nil {
			o.Delete("oneOf")
			o.Set("anyOf", choices)
		}
		types := string(o.Get("type"))
		if types == "" && o.Get("anyOf") == nil || o.Get("allOf") != nil || o.Get("prefixItems") != nil ||
			o.Get("patternProperties") != nil ||
			strings.Contains(types, "array") && o.Get("items") == nil {
			return false
		}
		if strings.Contains(types, "object") && !closeObject(o, openAI) {
			return false
		}
		o.Describe(func(m Member) bool { return !slices.Contains(strictKeywords, m.Name) })
		return true
	})
}

var strictKeywords = []string{
	"type", "title", "description", "properties", "required", "additionalProperties", "items", "enum", "const", "anyOf",
	"$defs", "definitions",
}

func closeObject(o *Object, requireAll bool) bool {
	var properties Object
	var required []string
	if more := o.Get("additionalProperties"); more != nil && more.Kind() != 'f' ||
		Unmarshal(o.Get("properties"), &properties) != nil {
		return false
	}
	_ = Unmarshal(o.Get("required"), &required) // it may be absent
	o.Set("additionalProperties", jsontext.Value("false"))
	return !requireAll || !slices.ContainsFunc(properties, func(p Member) bool {
		return !slices.Contains(required, p.Name)
	})
}
