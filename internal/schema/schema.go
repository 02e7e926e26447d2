// Package schema makes JSON Schemas from Go types, checks what a model wrote against a schema
// in bounded time, mends what has one clear reading, and decodes it. Its mismatches are worded for the model.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A Schema is ready to use, unless it has an Err. It is safe for concurrent use.
type Schema struct {
	Text json.RawMessage // compact
	Err  error

	compiled *jsonschema.Schema
	parts    map[string]*jsonschema.Schema // by the location that an error gives
	names    map[string]bool               // of the properties of all its parts
	refs     *references                   // nil if it has none
	object   bool
}

// For returns the schema of the JSON that package encoding/json reads into a t.
func For(t reflect.Type) *Schema {
	if s, known := byType.Load(t); known {
		return s.(*Schema)
	}
	text, err := infer(t)
	if err != nil {
		return &Schema{Err: err}
	}
	s := Parse(text)
	byType.Store(t, s)
	return s
}

// byType holds the schemas of types, since a plan asks for one with each call of an agent.
var byType sync.Map

// Parse reads a schema. What only another dialect allows is rewritten for 2020-12.
// References to other documents are not followed, and formats are not checked.
func Parse(text json.RawMessage) *Schema {
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return &Schema{Err: err}
	}
	given := compact.Bytes()
	if _, err := parse(given); err != nil {
		return &Schema{Err: err}
	}
	upgraded := upgrade(given)
	if bytes.Equal(upgraded, given) {
		if s := load(given, jsonschema.Draft2020); s.compiled != nil {
			return s
		}
	}
	s := load(withoutDialect(upgraded), jsonschema.Draft2020)
	if s.compiled == nil { // many schemas are written in draft 7 without saying so
		if older := load(given, jsonschema.Draft7); older.compiled != nil {
			return older
		}
	}
	return s
}

// load makes a Schema of valid JSON, in the given draft unless it names its own.
func load(text []byte, draft *jsonschema.Draft) *Schema {
	document, err := parse(text)
	if err != nil {
		return &Schema{Err: err}
	}
	compiled, err := compile(document, draft)
	if err != nil {
		return &Schema{Err: err}
	}
	s := &Schema{
		Text: text, compiled: compiled, parts: map[string]*jsonschema.Schema{}, names: map[string]bool{},
	}
	members, _ := document.(map[string]any)
	s.object = members["type"] == "object"
	parts := reachable(compiled)
	for _, part := range parts {
		s.parts[part.Location] = part
		for name := range part.Properties {
			s.names[name] = true
		}
		wantPlainIntegers(part)
	}
	s.refs, s.Err = prepare(parts)
	return s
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
		return nil, errors.New(explain(invalid.Err, document, nil))
	}
	if unread, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("it refers to another document, %.200q", unread.URL)
	}
	return compiled, err
}

// IsObject reports whether the schema's type is "object".
func (s *Schema) IsObject() bool { return s.object }

// Check returns why a JSON text does not match, or "". If some faults can be mended and others
// cannot, it tells only of the others: a model may have no control over how its values are quoted.
func (s *Schema) Check(text []byte) (mismatch string) {
	first := s.judge(text)
	if p := s.planFor(first); first.err == nil || p.whole && p.countBesides(plainer) == 0 { // 5.0 is an integer
		return ""
	}
	if last := s.mend(first); last.err != nil {
		return explain(last.err, last.value, s.parts)
	}
	return explain(first.err, first.value, s.parts)
}

// A verdict is a text, its value, and what is wrong with it.
type verdict struct {
	text  []byte
	value any
	err   error
}

func (s *Schema) judge(text []byte) verdict {
	value, err := parse(text)
	switch {
	case err != nil:
		err = fmt.Errorf("not valid JSON: %w", err)
	case s.refs != nil:
		err = s.refs.validate(s.compiled, value)
	default:
		err = s.compiled.Validate(value)
	}
	return verdict{text, value, err}
}
