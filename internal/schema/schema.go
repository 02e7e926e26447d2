// Package schema makes JSON Schemas from Go types, checks what a model wrote against a schema
// in bounded time, and decodes it. Its mismatches are worded for the model.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A Schema is ready to use, unless it has an Err. It is safe for concurrent use.
type Schema struct {
	Text json.RawMessage // compact
	Err  error

	compiled *jsonschema.Schema
	refs     *references // nil if it has none
	object   bool
}

// For returns the schema of the JSON that package encoding/json reads into a t.
func For(t reflect.Type) *Schema {
	text, err := infer(t)
	if err != nil {
		return &Schema{Err: err}
	}
	return Parse(text)
}

// Parse reads a schema. References to other documents are not followed, and formats are not checked.
func Parse(text json.RawMessage) *Schema {
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return &Schema{Err: err}
	}
	document, err := parse(compact.Bytes())
	if err != nil {
		return &Schema{Err: err}
	}
	members, _ := document.(map[string]any)
	s := &Schema{Text: compact.Bytes(), object: members["type"] == "object"}
	dropEmpty(document)
	s.compiled, s.Err = compile(document, jsonschema.Draft2020)
	if s.Err != nil { // many schemas are written in draft 7 without saying so
		if older, err := compile(document, jsonschema.Draft7); err == nil {
			s.compiled, s.Err = older, nil
		}
	}
	if s.Err == nil {
		s.refs, s.Err = prepare(s.compiled)
	}
	return s
}

// dropEmpty takes out what says nothing but is not allowed: keywords that are null, as
// nil slices and maps are written, and names that are required twice.
func dropEmpty(schema any) {
	switch schema := schema.(type) {
	case []any:
		for _, item := range schema {
			dropEmpty(item)
		}
	case map[string]any:
		for keyword, value := range schema {
			names, isList := value.([]any)
			named, _ := value.(map[string]any)
			switch {
			case keyword == "const" || keyword == "enum" && isList: // their values are data
			case value == nil:
				delete(schema, keyword)
			case keyword == "required" && isList:
				seen := map[string]bool{}
				schema[keyword] = slices.DeleteFunc(names, func(item any) bool {
					name, isName := item.(string)
					twice := isName && seen[name]
					seen[name] = true
					return twice
				})
			case keyword == "properties":
				dropEmpty(slices.Collect(maps.Values(named)))
			default:
				dropEmpty(value)
			}
		}
	}
}

const location = "errand:///schema"

func compile(document any, draft *jsonschema.Draft) (*jsonschema.Schema, error) {
	c := jsonschema.NewCompiler()
	c.DefaultDraft(draft)
	c.UseLoader(jsonschema.SchemeURLLoader{}) // by default it would read files
	if err := c.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := c.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, errors.New(explain(invalid.Err))
	}
	if unread, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("it refers to another document, %.200q", unread.URL)
	}
	return compiled, err
}

// IsObject reports whether the schema's type is "object".
func (s *Schema) IsObject() bool { return s.object }

// Check returns why a JSON text does not match, or "".
func (s *Schema) Check(text []byte) (mismatch string) {
	value, err := parse(text)
	if err != nil {
		return "not valid JSON: " + err.Error()
	}
	if s.refs != nil {
		err = s.refs.validate(s.compiled, value)
	} else {
		err = s.compiled.Validate(value)
	}
	if err != nil {
		return explain(err)
	}
	return ""
}
