package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// upgrade rewrites what 2020-12 would refuse or misread in a schema, or in a list of them. It knows the older
// drafts, OpenAPI 3.0, Gemini's schemas, and what generators leave behind. The rest stays as it is spelt.
func upgrade(schema jsontext.Value) jsontext.Value {
	if schema.Kind() == '[' {
		items := split(schema)
		for i, item := range items {
			items[i] = upgrade(item)
		}
		return joinArray(items)
	}
	if schema.Kind() != '{' {
		return schema
	}
	o := splitObject(schema)
	o = slices.DeleteFunc(o, func(e entry) bool { // nil slices and maps are written so
		return e.value.Kind() == 'n' && e.name != "const" && e.name != "default"
	})
	o.upgradeRequired()
	o.upgradeType()
	o.upgradeBound("exclusiveMinimum", "minimum")
	o.upgradeBound("exclusiveMaximum", "maximum")
	o.upgradeTuple()
	for i, e := range o {
		switch {
		case slices.Contains(dataKeywords, e.name):
		case slices.Contains(namingKeywords, e.name) && e.value.Kind() == '{':
			o[i].value = upgradeNamed(splitObject(e.value))
		default:
			o[i].value = upgrade(e.value)
		}
	}
	return o.join()
}

var (
	dataKeywords = []string{"const", "enum", "default", "example", "examples"}
	// The values of these keywords have names for keys, and not keywords.
	namingKeywords = []string{
		"properties", "patternProperties", "$defs", "definitions", "dependencies", "dependentSchemas", "dependentRequired",
	}
)

func upgradeNamed(schemas object) jsontext.Value {
	for i, e := range schemas {
		schemas[i].value = upgrade(e.value)
	}
	return schemas.join()
}

// upgradeRequired lists each required property once, those that draft 3 marks with "required": true included.
func (o *object) upgradeRequired() {
	var names []jsontext.Value
	switch required := o.get("required"); required.Kind() {
	case 't', 'f': // the object that holds this schema has read it
		o.take("required")
	case '[':
		names = split(required)
	case '"', '0', '{': // a mistake, which compiling reports
		return
	}
	if properties := o.get("properties"); properties.Kind() == '{' {
		for _, p := range splitObject(properties) {
			if p.value.Kind() == '{' && splitObject(p.value).get("required").Kind() == 't' {
				names = append(names, p.quoted)
			}
		}
	}
	if names != nil {
		o.set("required", joinArray(distinct(names)))
	}
}

func distinct(values []jsontext.Value) []jsontext.Value {
	seen := map[string]bool{}
	return slices.DeleteFunc(values, func(value jsontext.Value) bool {
		twice := seen[string(value)]
		seen[string(value)] = true
		return twice
	})
}

// typeNames holds Python's names for types.
var typeNames = map[string]string{
	"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object",
}

var null = jsontext.Value("null")

// upgradeType gives types their standard names, and makes "nullable" one of them.
func (o *object) upgradeType() {
	given, nullable := o.get("type"), o.get("nullable").Kind() == 't'
	types := []jsontext.Value{given}
	if given.Kind() == '[' {
		types = split(given)
	}
	for i, t := range types {
		if t.Kind() != '"' {
			return
		}
		name := strings.ToLower(unquote(t))
		if name == "any" {
			o.take("type")
			return
		}
		types[i] = quote(cmp.Or(typeNames[name], name))
	}
	if nullable {
		o.take("nullable")
		types = append(types, quote("null"))
		if enum := o.get("enum"); enum.Kind() == '[' {
			o.set("enum", joinArray(distinct(append(split(enum), null))))
		}
	}
	if given.Kind() == '"' && !nullable {
		o.set("type", types[0])
	} else {
		o.set("type", joinArray(distinct(types)))
	}
}

// upgradeBound replaces the flag by which draft 4 makes a bound exclusive.
func (o *object) upgradeBound(exclusive, bound string) {
	switch flag := o.get(exclusive).Kind(); {
	case flag == 't' && o.get(bound) != nil:
		limit := o.take(bound)
		o.set(exclusive, limit)
	case flag == 't', flag == 'f':
		o.take(exclusive)
	}
}

// upgradeTuple moves a list of "items" to "prefixItems".
func (o *object) upgradeTuple() {
	if o.get("items").Kind() != '[' {
		return
	}
	if first := o.take("items"); len(split(first)) > 0 {
		o.set("prefixItems", first)
	}
	if rest := o.take("additionalItems"); rest != nil {
		o.set("items", rest)
	}
}

// withoutDialect returns a schema without its "$schema".
func withoutDialect(schema jsontext.Value) jsontext.Value {
	if schema.Kind() != '{' {
		return schema
	}
	o := splitObject(schema)
	o.take("$schema")
	return o.join()
}
